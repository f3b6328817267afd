"""A backtest's result in plain words."""

import math
from datetime import UTC, datetime, timedelta
from typing import Any

from .. import words
from ..theory.evidence import e_value
from .traders import PARTS

Facts = dict[str, Any]


def summarise(recording: Facts, agents: dict[str, Facts], alpha: float, refusals: list[str]) -> str:
    start = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=recording["first_second"])
    end = start + timedelta(seconds=recording["seconds"] - 1)
    size = f"{words.count(recording['questions'], 'question')} and {words.count(recording['rows'], 'row')}"
    lines = [f"Backtest on {size}, from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC"]
    if len(agents) > 1:
        best = max(agents, key=lambda name: _total(agents[name]))
        lines += ["", f"Of {len(agents):,} agents, {best} did best: it {_gain(_total(agents[best]))} after fees."]
    for name, facts in agents.items():
        lines += ["", *(_agent(name, facts, recording, alpha) if facts["fills"] else [f"{name} had no fills."])]
    return "\n".join([*lines, "", *refusals, *_assumptions(recording)])


def _agent(name: str, facts: Facts, recording: Facts, alpha: float) -> list[str]:
    columns = {key: facts[key] for key in ("resolved", "open") if facts[key]["questions"]}
    lines = []
    if resolved := columns.get("resolved"):
        where = words.count(resolved["questions"], "resolved question")
        where += " that it traded" * (resolved["questions"] < recording["questions"] - recording["unresolved"])
        lines.append(f"{name} {_gain(resolved['profit'])} after fees, on {where}.")
    if waiting := columns.get("open"):
        where = words.count(waiting["questions"], "question")
        amounts = f"{waiting['profit']:z,.2f} at the last prices, and {waiting['at_worst']:z,.2f} at worst"
        lines.append(f"On {where} with no result, {name}'s profit is {amounts}.")
    rows = [(part.replace("_", " "), *(f"{each[part]:z,.2f}" for each in columns.values())) for part in PARTS[:-1]]
    total = ("profit", *(f"{each['profit']:z,.2f}" for each in columns.values()))
    made = f"{facts['made'] / facts['fills']:.0%} of them as the maker"
    resting = facts["most_on_order"]
    return [
        *lines,
        _luck(facts, recording["tried"], alpha),
        "",
        *words.aligned([("", *columns), *rows, total]),
        "",
        f"{name} had {words.count(facts['fills'], 'fill')}, {made}, for a volume of {facts['volume']:,.10g}.",
        f"Its positions tied up {facts['most_tied_up']:,.2f} at most, and {facts['mean_tied_up']:,.2f} on average "
        "while it had any.",
        *[f"Its resting orders need collateral too, and came to {resting:,.2f} at most."] * (resting > 0),
        f"Its largest drawdown was {facts['drawdown']:,.2f}.",
        *_reruns(facts, recording["queue"]),
    ]


def _total(facts: Facts) -> float:
    """With open positions at the last prices."""
    return float(facts["resolved"]["profit"] + facts["open"]["profit"]) if facts["fills"] else 0.0


def _gain(profit: float) -> str:
    return f"{'lost' if profit <= -0.005 else 'made'} {abs(profit):,.2f}"


def _luck(facts: Facts, tried: int, alpha: float) -> str:
    if facts["untestable"]:
        return f"This recording cannot tell an edge from luck: {facts['untestable']}."
    if not facts["resolved"]["questions"] and facts["e_value"] < 1 / alpha:
        return "With no results, it cannot be told whether that is luck."
    value = f"the e-value is {e_value(math.log(facts['e_value']) if facts['e_value'] else -math.inf)}"
    value += f", after dividing by {tried:,} tries" if tried > 1 else ""
    if facts["e_value"] >= 1 / alpha:
        return f"That is more than luck, at level {alpha:g}: {value}."
    verdict = "That could be luck" if _total(facts) > 0 else "That shows no edge"
    return f"{verdict}: {value}, and it takes {1 / alpha:.4g} to rule luck out at level {alpha:g}."


def _reruns(facts: Facts, queue: str) -> list[str]:
    total, lines = _total(facts), []
    whose = "the profit at the last prices" if facts["open"]["questions"] else "the profit"
    for change, rerun in facts["reruns"].items():
        what = (
            f"a latency of {_seconds(rerun['latency'])} in place of {_seconds(facts['latency'])}"
            if change == "latency"
            else f"the {'proportional' if queue == 'cautious' else 'cautious'} queue rule"
        )
        left = f", which is {rerun['profit'] / total:.0%} of it" if total >= 0.005 and rerun["profit"] >= 0 else ""
        lines.append(f"With {what}, {whose} would be {rerun['profit']:z,.2f}{left}.")
    return lines


def _seconds(time: float) -> str:
    return f"{time:g} s" if time >= 1 else f"{round(time * 1000, 3):g} ms"


def _assumptions(recording: Facts) -> list[str]:
    def some(key: str) -> str:
        count = recording[key]
        return "The recording has" if count == recording["questions"] else f"{count:,} of the questions had"

    venue, spread = recording["venue"], recording["spread"]
    fees = ", ".join(f"{key} {rate:g}" for key, rate in recording["fees"].items())
    whose = f"The venue is {venue}" if venue else "No venue is set"
    lines = [f"{whose}, and the fees are {fees}." if fees else f"{whose}, and there are no fees."]
    if rates := recording.get("stated_commissions"):
        stated = f"{rates[0]:g}" + f" to {rates[-1]:g}" * (len(rates) > 1)
        own = "If your account pays another, set market.fees.commission."
        lines.append(f"Each market is charged the commission that its file states: {stated}. {own}")
    if recording["unresolved"]:
        lines.append(f"{some('unresolved')} no result. Results can come from a table of outcomes.")
    if recording["quotes_only"]:
        why = "A resting order fills only when a quote or a trade crosses it, so makers are undercounted."
        lines.append(f"{some('quotes_only')} best prices only, and no queue. {why}")
    if recording["trades_only"]:
        around = "a tick" if spread is None else f"{spread / 2:g}"
        why = f"The bid and the ask are taken to be {around} from the last one, and makers are undercounted."
        lines.append(f"{some('trades_only')} past trades only. {why}")
    if recording["unsized"]:
        lines.append(f"{some('unsized')} no sizes, so the profit assumes that any quantity was on offer.")
    return lines + [f"{what[0].upper()}{what[1:]}: {count:,}." for what, count in recording["repairs"].items() if count]
