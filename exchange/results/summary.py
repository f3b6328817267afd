"""A run's result in plain words."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import words
from ..scenario.scenario import Scenario
from ..sim.setup import most_open
from ..sim.simulation import Simulation
from ..theory.evidence import e_value

MOST_AGENTS = 12
CAUSES = {  # of refusals, by their reasons
    "bad_price": "for a price that is not allowed",
    "bad_quantity": "for a quantity that is not allowed",
    "bad_time": "for having expired",
    "closed": "because trading had stopped",
    "insufficient_collateral": "for lack of collateral",
    "insufficient_liquidity": "for lack of offers",
    "insufficient_position": "for lack of contracts to sell",
    "insufficient_reserve": "for lack of reserve",
    "not_reducing": "for not reducing a position",
    "old_price": "because the recorded price was too old",
    "position_limit": "for passing the position limit",
    "too_late": "for arriving too late",
    "unknown_contract": "for a contract that was not open",
    "unknown_order": "for an order that was not resting",
    "would_trade": "for being post-only and crossing the book",
}


class Finding(NamedTuple):
    sceptic: str
    against: str
    log_evidence: float  # NaN if there is no e-value
    ideal_log_evidence: float
    rejected_at: int | None
    ideal_rejected_at: int | None
    profit: float
    from_outcomes: float  # these three add up to the log evidence
    from_revisions: float
    from_costs: float
    lapsed: str | None  # why there is no e-value


class Line(NamedTuple):
    """The agents of one table in the scenario."""

    name: str
    accounts: int
    profit: float
    endowed: float  # the part of it that starting holdings would have made with no trading
    members: Sequence[float] = ()  # each account's profit, less that part
    is_population: bool = False


def summarise(
    scenario: Scenario,
    refuted: dict[str, tuple[int, str]],
    findings: list[Finding],
    verdicts: list[Finding],
    agents: list[Line],
    groups: list[Line],
    market: dict[str, float],
    notes: list[str],
) -> str:
    """All but the title: the verdicts, who gained and lost, the market's measures, and the notes.

    `agents` are the `groups` or, where there is only one of those, its members.
    """
    lines = []
    for verdict in verdicts:
        rivals = [each for each in findings if each.against == verdict.against]
        lines += ["", *_verdict(verdict, len(rivals), scenario, refuted.get(verdict.against)), "", *_table(rivals)]
        lines += [
            f"{each.sceptic}'s log evidence is {each.from_outcomes:z.3f} from outcomes, {each.from_revisions:.3f} from "
            f"revised forecasts and {each.from_costs:z.3f} from costs."
            for each in rivals
            if abs(each.from_revisions) >= 0.0005
        ]
        lines += [
            f"{each.sceptic} has no e-value: {each.lapsed}." for each in rivals if each.lapsed and not verdict.lapsed
        ]
    lines += ["", *_profits(agents, groups)] if agents else []
    return "\n".join([*lines, "", *_market(market, any(each.noise is None for each in scenario.news)), *notes])


def notes(scenario: Scenario, simulation: Simulation, rescaled: set[str]) -> list[str]:
    found = [*_house(simulation, scenario.market.insurance), *refusals(simulation), *_thin_books(simulation)]
    found += [*_assumptions(simulation), *_unresolved(simulation)]
    if left_out := scenario.questions.left_out:
        early = f"{words.count(left_out, 'question')} resolved before the first step that could ask them"
        found.append(f"{early}, and are left out. A smaller `days` keeps more.")
    if rescaled and len(rescaled) < len(simulation.seats):
        found.append("Rescaled sceptics and their forecasters have no profit shown, since their stakes are arbitrary.")
    return found


def warnings(simulation: Simulation, recorded: bool) -> dict[str, str]:
    """By kind, the notes that bear on a comparison of runs."""
    endowed = any(each.holdings for each in simulation.participants)
    kinds = {
        "refusals": refusals(simulation),
        "unresolved": _unresolved(simulation, recorded),
        "thin_books": _thin_books(simulation),
        "assumptions": _assumptions(simulation),
        "holdings": ["Profit and its inventory part include what starting holdings gained."] * endowed,
    }
    return {kind: " ".join(texts) for kind, texts in kinds.items() if texts}


def _profits(agents: list[Line], groups: list[Line]) -> list[str]:
    endowed = any(abs(each.endowed) >= 0.005 for each in agents)
    ranked = sorted(agents, key=lambda each: each.endowed - each.profit)
    best, worst = ranked[0], ranked[-1]
    gain, loss = best.profit - best.endowed, worst.endowed - worst.profit
    moves = [f"{best.name} gained the most, {gain:,.2f}"] if gain >= 0.005 else []
    moves += [f"{worst.name} lost the most, {loss:,.2f}"] if loss >= 0.005 else []
    how = "Apart from starting holdings, " * endowed
    varied = [each for each in groups if (each.is_population or not moves) and max(map(abs, each.members)) >= 0.005]
    within = [line for each in varied[:MOST_AGENTS] for line in _among(each, how)]
    if not moves:
        return within or [f"{how}nobody gained or lost.".capitalize()]
    if len(ranked) == 1:
        return [f"{how}{moves[0].replace(' the most,', '')}.", *within]
    rows = [("agent", "accounts", *("from trading", "from starting holdings") * endowed, "profit")]
    for each in ranked:
        amounts = *(each.profit - each.endowed, each.endowed) * endowed, each.profit
        rows.append((each.name, f"{each.accounts:,}", *(f"{amount:z,.2f}" for amount in amounts)))
    if (more := len(ranked) - MOST_AGENTS) > 0:
        rows[1 + MOST_AGENTS // 2 : -MOST_AGENTS // 2] = [(f"({more:,} more)", *[""] * (len(rows[0]) - 1))]
    table = rows if any(each.accounts > 1 for each in ranked) else [(row[0], *row[2:]) for row in rows]
    return [how + ", and ".join(moves) + ".", *within, "", *words.aligned(table)]


def _among(agent: Line, how: str) -> list[str]:
    """A total says nothing of what members won from each other."""
    profits = agent.members
    gained, lost = sum(each >= 0.005 for each in profits), sum(each <= -0.005 for each in profits)
    return [
        f"{how}{gained:,} of the {agent.accounts:,} members of {agent.name} gained, and {lost:,} lost.",
        f"Their profits ran from {min(profits):z,.2f} to {max(profits):z,.2f}, with a median of "
        f"{statistics.median(profits):z,.2f} and a total of {sum(profits):z,.2f}.",
    ]


def _market(market: dict[str, float], signals: bool) -> list[str]:
    """The true probability takes no account of `signals`, so with those the price is held against the outcome."""
    volume = f"{market['volume']:,.0f}" if market["volume"] >= 100 else f"{market['volume']:g}"
    trades = words.count(int(market["trades"]), "trade")
    amount = trades if math.isnan(market["volume"]) else f"{volume} contracts, in {trades}"
    lines = [f"The volume was {amount}." if market["trades"] else "Nothing traded."]
    spread = [f"the spread was {market['spread']:.3g}"] if not math.isnan(market["spread"]) else []
    gap = [f"the price was {market['gap']:.3f} from the true probability"]
    if signals or math.isnan(market["gap"]):
        price = market["outcome_price"]
        gap = [] if math.isnan(price) else [f"the outcome that then came was priced at {price:.3f}"]
    if not math.isnan(market["efficiency"]):
        lines.append(
            f"Allocative efficiency was {market['efficiency']:.1%}: that share of the gains from trade was made."
        )
    return lines + ([f"On average at a step's close, {' and '.join(spread + gap)}."] if spread or gap else [])


def _verdict(verdict: Finding, sceptics: int, scenario: Scenario, refuted: tuple[int, str] | None) -> list[str]:
    name, alpha, calendar = verdict.against, scenario.top.alpha, scenario.questions.calendar

    def when(step: int) -> str:
        return f"at step {step:,}" + ("" if calendar is None else f" ({calendar.at(step):%Y-%m-%d})")

    if refuted is not None:
        step, question = refuted
        where = f"in {question} " if question else ""
        lines = [f"{name} is refuted outright: it gave probability 0 to what happened {where}{when(step)}."]
    elif verdict.rejected_at is not None:
        lines = [words.verdict(name, alpha, when(verdict.rejected_at))]
    elif verdict.lapsed:
        return [f"{name} could not be tested to the end, and there is no e-value: {verdict.lapsed}."]
    else:
        lines = [words.verdict(name, alpha, None), f"{words.NOT_SHOWN_RIGHT}."]
        if (together := most_open(scenario.questions.planned)) > 1:
            lines.append(
                f"Up to {together:,} questions were open together. They share one bankroll, so evidence compounds "
                "only as they resolve in turn. If they are independent, `exchange audit --independent` tests harder."
            )
    if verdict.lapsed:
        return [*lines, f"There is no final e-value: {verdict.lapsed}."]
    whose = f", averaged over {sceptics} sceptics," if sceptics > 1 else ""
    final = f"The final e-value{whose} is {e_value(verdict.log_evidence)} on the exchange"
    if not math.isnan(verdict.ideal_log_evidence):
        final += f" and {e_value(verdict.ideal_log_evidence)} in the ideal market"
    fell = verdict.rejected_at is not None and verdict.log_evidence < -math.log(alpha)
    return [*lines, final + ".", *["A rejection stands even if the evidence then falls."] * fell]


def _table(findings: list[Finding]) -> list[str]:
    rows = [("sceptic", "log evidence", "ideal", "rejects at step", "ideal")]
    for each in findings:
        logs = ["-" if math.isnan(log) else f"{log:z.3f}" for log in (each.log_evidence, each.ideal_log_evidence)]
        steps = ["-" if step is None else f"{step:,}" for step in (each.rejected_at, each.ideal_rejected_at)]
        rows.append((each.sceptic, logs[0], logs[1], steps[0], steps[1]))
    return words.aligned(rows)


def _house(simulation: Simulation, insurance: float) -> list[str]:
    """Fees, margin calls and defaults."""
    exchange, notes = simulation.exchange, []
    sheet = {key: exchange.grid.currency(units) for key, units in exchange.balance_sheet().items()}
    if sheet["fees"]:
        notes.append(f"The exchange took {sheet['fees']:z,.2f} in fees, net of rebates and interest.")
    if events := Counter(each.event for each in simulation.desk.events):
        notes.append(
            f"Margin calls: {events['call']:,}. Met: {events['met']:,}. Liquidations: {events['liquidation']:,}. "
            f"Defaults: {events['default']:,}."
        )
    if events["default"]:
        debt = exchange.grid.currency(sum(each.units for each in simulation.desk.events if each.event == "default"))
        insured, deficit = insurance - sheet["insurance"], abs(sheet["deficit"])
        notes.append(
            f"The defaults came to {debt:,.2f}: insurance paid {insured:,.2f}, winners paid "
            f"{abs(debt - insured - deficit):,.2f}, and {deficit:,.2f} is the exchange's deficit."
        )
    return notes


def _thin_books(simulation: Simulation) -> list[str]:
    """A forecaster's own code can quote small sizes, which the choice of a sceptic's stake knows nothing of."""
    return [
        f"{name} took all that a book offered in {seat.shallow_turns / seat.trading_turns:.0%} of the turns in "
        f"which it traded, so its stake of {test.traded.stake:,.0f} is too large here. Give it a smaller `cash`."
        for name, test in simulation.evidence.tests.items()
        if test.traded.stake is not None and 2 * (seat := test.traded.seat).shallow_turns > seat.trading_turns
    ]


def _assumptions(simulation: Simulation) -> list[str]:
    """What profits against a price history rest on, where the file does not say."""
    if simulation.recording is None:
        return []
    name, recording = simulation.recording
    notes = (
        [f"{name} has no `size`, so profits assume that any quantity was on offer."] if recording.size is None else []
    )
    if recording.closes is not None and not recording.spread:
        notes.append(f"{name} has no `spread`, so profits assume that its closes could be traded at.")
    return notes


def _unresolved(simulation: Simulation, recorded: bool = False) -> list[str]:
    waiting = sum(not each.public.rolling for each in simulation.world.questions.values())
    if not waiting:
        return []
    value = "at the last prices" if recorded else "at the last forecast" if simulation.forecasters else "at their worst"
    return [f"The run ended with {words.count(waiting, 'question')} unresolved. Positions there are valued {value}."]


def absences(served: dict[str, Any] | None) -> list[str]:
    if served is None:
        return []
    notes = [f"{name} missed {count:,} of its turns." for name, count in served["missed_turns"].items()]
    for name, steps in served["restarts"].items():
        again = f" and {len(steps) - 1:,} more times" if len(steps) > 1 else ""
        notes.append(f"{name} was restarted at step {steps[0]:,}{again}, and lost whatever it had in memory.")
    return notes


def refusals(simulation: Simulation) -> list[str]:
    """So that an agent whose orders all fail does not pass unnoticed."""
    seats = [seat for seat in simulation.seats.values() if seat.refusals]
    if not seats:
        return []
    reasons: Counter[str] = sum((seat.refusals for seat in seats), Counter())
    most = max(seats, key=lambda seat: seat.refusals.total())
    causes = [(count, CAUSES.get(reason, f"as {reason!r}")) for reason, count in reasons.most_common()]
    why = f" {causes[0][1]}" if len(causes) == 1 else ": " + ", ".join(f"{count:,} {cause}" for count, cause in causes)
    total = f"{words.count(reasons.total(), 'order')} {'was' if reasons.total() == 1 else 'were'} refused{why}."
    whose = f"{most.name} had the most, and was last told" if len(seats) > 1 else f"{most.name} was last told"
    return [f'{total} {whose} "{most.last_refusal}".']
