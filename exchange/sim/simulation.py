"""The run loop."""

import gc
import shlex
import traceback
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.refusals import Rejected
from ..errors import AgentError, InputError, ShortForecast
from .agenda import Agenda
from .agent import Forecaster, Population, Sceptic
from .evidence.against_quotes import QuotedEvidence
from .evidence.ideal_twin import IdealTwin
from .evidence.keeper import EvidenceKeeper, ScepticRecord
from .evidence.traded import TradedEvidence
from .holdings import StartingHoldings
from .line import delay
from .newsroom import Newsroom
from .open_question import OpenQuestion
from .recorded import RecordedQuotes, find_recording, pace
from .records import Records
from .rounding import TIME_A_STEP, to_amount, to_time
from .scheduler import Actor, Scheduler
from .seat import Hooks, Seat, SeatTerms
from .setup import Participant, Planned, Setup, most_open
from .sponsor import Sponsor
from .spool import Spool
from .turn_order import TurnOrder
from .world import World

USUAL_CASH = 1000.0
ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


class Simulation:
    """It is built with no agent's turn taken, started with the first forecasts, and stepped until it is `finished`."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.recording = find_recording(setup)
        self.desk = setup.desk
        self.world = World(setup.desk, setup.seed, setup.calendar)
        self.exchange = self.world.exchange
        self.exchange.keep_log_in(Spool())
        self.participants = participants = setup.participants
        self._by_name = {each.name: each for each in participants}
        self.forecasters = {each.name: each.agent for each in participants if isinstance(each.agent, Forecaster)}
        self._sceptics = [each for each in participants if each.sceptic]
        contracts = most_open(setup.questions, Planned.contracts) if self.forecasters else 1
        self.sponsor = Sponsor(self.exchange, contracts, len(self.forecasters), len(self._sceptics))
        self.scheduler = Scheduler(self.world)
        self.evidence = EvidenceKeeper(self.world, self.scheduler)
        self._order = TurnOrder(participants)
        self._hooks = Hooks(self.scheduler.rouse, self.evidence.revise, self.evidence.around_transfer)
        self.seats = {each.name: self._seat(each) for each in participants}
        self.actors = {each.name: self._actor(each) for each in participants}
        self._by_account = {self.seats[each.name].account: each for each in participants}
        self._woken_by_reveals = [each.name for each in participants if "reveal" in each.timing.wake_on]
        self.newsroom = Newsroom(setup.news, self.evidence, self.seats, self._order.news, self._after_news)
        self.agenda = Agenda(setup, self.scheduler, self.seats, self.newsroom.follow)
        self.agenda.open_due()
        self._holdings = StartingHoldings(self.world, participants, self.seats)
        self.quotes = Records(1, np.int64, 5)  # at each step's close, keyed by the step
        self.closes: Sequence[int] = range(1, setup.steps + 1)  # the step at which each call of `step` ends
        self.started, self.steps_done = False, 0

    def view(self, name: str, question: str | None = None) -> Any:
        """An agent's view, by default on the oldest of the open questions that it trades."""
        questions = self.seats[name].questions
        return questions[next(iter(questions)) if question is None else question].views[name]

    @property
    def finished(self) -> bool:
        return self.steps_done == self.setup.steps

    def start(self) -> None:
        """The first step does this, if nobody has."""
        if not self.started:
            self.started = True
            with self.blaming():
                self.evidence.start([self.seats[name] for name in self.forecasters], map(self._test, self._sceptics))
                self._holdings.give()
            self._schedule()

    def finish(self) -> None:
        while not self.finished:
            self.step()

    def step(self) -> None:
        # Python's collector would scan every account and order again and again as the books grow.
        thresholds = gc.get_threshold()
        gc.set_threshold(thresholds[0] and max(thresholds[0], ALLOCATIONS_BETWEEN_COLLECTIONS), *thresholds[1:])
        try:
            for _ in self.play_step():
                pass
        finally:
            gc.set_threshold(*thresholds)

    def play_step(self) -> Iterator[Actor]:
        """Play one step, pausing whenever an agent that is driven from outside wakes."""
        if self.finished:
            raise RuntimeError(f"the run has finished its {self.steps_done:,} steps")
        self.start()
        setup, step = self.setup, self.world.step
        with self.blaming():
            trading = step <= setup.last_trading_step
            self._open(step, trading)
            if trading:
                end = to_time(step + 1)
                yield from self.scheduler.run_until(end - 1)
                self.exchange.advance(end - 1)
                self._review()
                self.world.mechanism.clear()
                yield from self.scheduler.run_until(end)
            self.evidence.close()
            self.quotes.add(self.world.mechanism.quotes(), step)
            if step == setup.steps and setup.final is not None:
                self.evidence.settle(self.world.first, setup.final)
            else:
                self.evidence.end_period(self.agenda.end_step())
            self.desk.cover_defaults(self._profit_units)
            self.evidence.record(last=step == setup.steps)
            self.steps_done = step

    def blaming(self) -> "Blame":
        return Blame(self)

    def when(self) -> str:
        return f"at step {self.world.step}"

    def _open(self, step: int, trading: bool) -> None:
        exchange = self.exchange
        exchange.advance(to_time(step))
        self.evidence.open()
        self._holdings.give()
        if exchange.rules.stake_limit < 1:
            for seat in self.seats.values():
                for account in seat.accounts:
                    capital = max(0.0, self.world.value(account, seat.forecaster))
                    exchange.assess(account, to_amount(exchange.grid, capital))
        if not trading:
            exchange.halt()
            return
        exchange.resume()
        for name in self._woken_by_reveals:
            for question in self.agenda.woken_by_reveals(self.seats[name]):
                self.scheduler.rouse(name, "reveal", question)

    def _schedule(self) -> None:
        setup, clock, order, clear = self.setup, self.world.clock, self._order, self.world.mechanism.clear
        for moment in sorted({0, *(to_time(news.at) for news in setup.news if not news.poisson)}):
            for rank in order.between_forecasters:
                clock.every(TIME_A_STEP + moment, TIME_A_STEP, rank, clear)
            if self.desk.leveraged():
                clock.every(TIME_A_STEP + moment, TIME_A_STEP, order.margin_desk, self._review)
        for number in range(1, setup.auctions):
            clock.every(to_time(1 + number / setup.auctions), TIME_A_STEP, order.auction, clear)
        self.newsroom.schedule(self.agenda.draws)
        if self.recording is not None:
            pace(*self.recording, self.evidence, self.actors, order.news)
        self.scheduler.start([self.actors[name] for name in order.agents])

    def _after_news(self) -> None:
        """What `_schedule` arranges for each set time of news, at a random one."""
        clock, now = self.world.clock, self.exchange.time
        for rank in self._order.between_forecasters:
            clock.at(now, rank, self.world.mechanism.clear)
        if self.desk.leveraged():
            clock.at(now, self._order.margin_desk, self._review)

    def _review(self) -> None:
        self.desk.review(self._margin_call)

    def _margin_call(self, account: int) -> None:
        if (each := self._by_account.get(account)) is not None and not isinstance(each.agent, Population):
            seat = self.seats[each.name]
            for index, question in enumerate(seat.questions.values()):
                if index == 0:  # the call is on the account, so one copy answers it
                    self.scheduler.current, self.scheduler.question = each.name, question
                    question.agents[each.name].on_margin_call(question.views[each.name])
                self.scheduler.rouse(each.name, "margin_call", question)

    def _profit_units(self, account: int) -> int:
        """The sponsor and a dealer stand outside the sharing of losses."""
        if account <= self.sponsor.account:
            return 0
        if (each := self._by_account.get(account)) is not None:
            profit = self.seats[each.name].profit()
        else:
            profit = self.world.gain(account, next(iter(self.forecasters), None))
        return round(profit * self.exchange.grid.scale)

    def _seat(self, each: Participant) -> Seat:
        forecaster = each.name in self.forecasters
        cash = each.cash if each.cash is not None or forecaster else self._stake(each) or USUAL_CASH
        margin = each.margin or self.exchange.margin
        if margin == "leveraged" and each.margin is None and isinstance(each.agent, Sceptic):
            margin = "full"  # or rounding a solvent target up by one lot would cost it its e-value
        against = each.name if forecaster else each.against or next(iter(self.forecasters), None)
        distance = delay(self.world, each.name, "orders", each.timing.latency, each.timing.jitter)
        terms = SeatTerms(
            each.name,
            cash,
            margin,
            each.reserve,
            each.members,
            against,
            self._order.agents[each.name],
            each.across_questions,
            each.questions is None,
            each.members_cash,
        )
        return Seat(self.world, self.sponsor, terms, distance, self._hooks)

    def _actor(self, each: Participant) -> Actor:
        twin_acts = partial(self.evidence.twin_acts, each.name) if self._has_twin(each) else None
        return Actor(self.seats[each.name], each.timing, each.driven, twin_acts)

    def _has_twin(self, each: Participant) -> bool:
        rival = self.forecasters.get(each.against or "")
        return isinstance(each.agent, Sceptic) and not isinstance(rival, RecordedQuotes)

    def _stake(self, each: Participant) -> float | None:
        """The capital that a sceptic is kept at, unless its means or the market's depth are finite."""
        if each.stake is not None or each.cash is not None or not isinstance(each.agent, Sceptic):
            return each.stake
        assert each.against is not None
        rival = self._by_name[each.against]
        rules = self.exchange.rules
        limits = rival.cash, self.forecasters[each.against].size, rules.position_limit, rules.cost_limit
        finite = self.world.mechanism.finite_depth or any(limit is not None for limit in limits)
        return None if finite else self.sponsor.usual_stake

    def _test(self, each: Participant) -> ScepticRecord:
        seat, twin = self.seats[each.name], None
        if isinstance(rival := self.forecasters.get(each.against or ""), RecordedQuotes):
            return ScepticRecord(QuotedEvidence(seat, rival), None)
        if isinstance(each.agent, Sceptic):
            self.scheduler.current = each.name
            twin = IdealTwin(seat, each.agent)
        return ScepticRecord(TradedEvidence(seat, self._stake(each)), twin)


class Blame:
    """Reports a failure as that of whoever's code was running, with only that code's frames."""

    def __init__(self, run: Simulation) -> None:
        self.run = run

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, frames: object) -> None:
        # Whoever asks for the last of the memory need not have used it.
        if not isinstance(error, (Exception, SystemExit)) or isinstance(error, (AgentError, InputError, MemoryError)):
            return
        run, question = self.run, self.run.scheduler.question
        if isinstance(error, Rejected) and error.reason == "interest":
            raise InputError(f"market.fees.interest: at step {run.world.step}, {error}") from None
        on = "" if question is None or question.listed.main else f" on the question {question.name!r}"
        where = f"{run.scheduler.current} failed{on} {run.when()} (seed {run.world.seed})"
        if isinstance(error, ShortForecast) and question is not None:
            raise AgentError(f"{where}: {error}.\n{self._at_horizon_one(question)}") from error
        raise AgentError(f"{where}:\n{own_traceback(error)}") from error

    def _at_horizon_one(self, question: OpenQuestion) -> str:
        setup = self.run.setup
        group = next(each.group for each in setup.questions if each.name == question.name)
        keys = ["market.horizon" if group.main else f"questions.{group.name}.horizon"]
        far = (each for each in setup.participants if isinstance(each.agent, Sceptic) and each.agent.lookahead > 1)
        keys += dict.fromkeys(f"agents.{each.table}.lookahead" for each in far)
        return "To test it on the next outcome alone, add " + " ".join(f"--set {shlex.quote(key)}=1" for key in keys)


def own_traceback(error: BaseException) -> str:
    package = str(Path(__file__).parents[1])
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((package, "exchange/", "<frozen")) and "contextlib" not in frame.filename
    ]
    return "".join(traceback.format_list(frames) + traceback.format_exception_only(error)).rstrip()
