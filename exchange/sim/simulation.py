"""The run loop."""

import gc
import traceback
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ..core.refusals import Rejected
from ..errors import AgentError, InputError
from ..theory.layout import Integers
from .agent import Forecaster, Population, Replay, Sceptic
from .crowd import CrowdView
from .examiner import Examiner, Test
from .nature import Nature
from .replaying import find_replay, pace
from .rounding import TIME_A_STEP, to_amount, to_time
from .scheduler import Actor, Scheduler
from .seat import Seat
from .setup import News, Participant, Setup
from .shadow import Shadow
from .sponsor import Sponsor
from .spool import Spool
from .trackers import Traded, Twin
from .view import View
from .world import World

USUAL_CASH = 1000.0
NEWS_RANK = -1
ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


class Simulation:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.replay = find_replay(setup)
        self.desk = setup.desk
        self.world = World(setup.desk, setup.seed)
        self.exchange = self.world.exchange
        self.exchange.keep_log_in(Spool())
        self.participants = participants = setup.participants
        self._by_name = {each.name: each for each in participants}
        self.forecasters = {each.name: each.agent for each in participants if isinstance(each.agent, Forecaster)}
        sceptics = [each for each in participants if each.sceptic]
        contracts = self.world.layout.size if self.forecasters else 1
        self.sponsor = Sponsor(self.exchange, contracts, len(self.forecasters), len(sceptics))
        self.seats = {each.name: self._seat(each) for each in participants}
        self.nature = Nature(self.world, setup.reality)
        self.scheduler = Scheduler(self.world)
        self.examiner = Examiner(self.world, self.scheduler, {self.seats[k]: v for k, v in self.forecasters.items()})
        self.actors = {each.name: self._actor(each) for each in participants}
        self.quotes: list[Integers] = []  # at each step's close
        self.steps_done = 0
        self._by_account = {self.seats[each.name].account: each for each in participants}
        if setup.on_seated is not None:
            setup.on_seated(self)
        with self.blaming():
            self.examiner.announce()
            self.examiner.tests = {each.name: self._test(each) for each in sceptics}
        self._schedule()

    def finish(self) -> None:
        while self.steps_done < self.setup.steps:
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
        setup, step = self.setup, self.exchange.step
        with self.blaming():
            trading = step <= setup.last_trading_step
            self._open(step, trading)
            if trading:
                yield from self.scheduler.run_until(to_time(step + 1) - 1)
                self.exchange.advance(to_time(step + 1) - 1)
                self._review()
                self.world.mechanism.clear()
                yield from self.scheduler.run_until(to_time(step + 1))
            self.examiner.close()
            self.quotes.append(self.world.mechanism.quotes())
            if step == setup.steps and setup.final is not None:
                self.examiner.settle(setup.final)
            else:
                self.scheduler.current = "reality"
                self.examiner.reveal(self.nature.outcome(step))
            self.desk.cover_defaults(self._profit_units)
            self.examiner.record(last=step == setup.steps)
            self.steps_done = step

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """Report a failure as that of whoever's code was running, with only that code's frames."""
        try:
            yield
        except (AgentError, InputError, MemoryError):  # whoever asks for the last of the memory need not have used it
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, Rejected) and error.reason == "interest":
                raise InputError(f"market.fees.interest: at step {self.exchange.step}, {error}") from None
            where = f"{self.scheduler.current} failed at step {self.exchange.step} (seed {self.world.seed})"
            raise AgentError(f"{where}:\n{own_traceback(error)}") from error

    def _open(self, step: int, trading: bool) -> None:
        exchange = self.exchange
        exchange.advance(to_time(step))
        self.examiner.open()
        if exchange.rules.stake_limit < 1:
            for seat in self.seats.values():
                for account in seat.accounts:
                    capital = max(0.0, self.world.value(account, seat.forecaster))
                    exchange.assess(account, to_amount(exchange.grid, capital))
        if not trading:
            exchange.halt()
            return
        exchange.resume()
        for actor in self._revealed if step > 1 else []:
            self.scheduler.rouse(actor, "reveal")

    def _schedule(self) -> None:
        """At one time: news, the forecasters, the margin desk, the traders, and then the sceptics, who so see all.

        With several forecasters, each one's sceptics bet before the next can displace its quotes.
        """
        clock, mechanism = self.world.clock, self.world.mechanism
        turns: list[list[Participant]] = []
        moments = sorted({0, *(to_time(news.at) for news in self.setup.news)})
        sceptics: dict[str | None, list[Participant]] = defaultdict(list)
        for each in self.participants:
            if each.sceptic:
                sceptics[each.against].append(each)
        for name in self.forecasters:
            turns += [self._by_name[name]], sceptics[name]
        last_sceptics = turns.pop() if turns else []
        traders = [each for each in self.participants if not each.sceptic and each.name not in self.forecasters]
        for rank, turn in enumerate([*turns, traders, last_sceptics]):
            for each in turn:
                self.seats[each.name].rank = 2 * rank + 1
        for moment in moments:
            for rank in range(2, len(turns), 2):
                clock.every(TIME_A_STEP + moment, TIME_A_STEP, 2 * rank, mechanism.clear)
            if self.desk.leveraged():
                clock.every(TIME_A_STEP + moment, TIME_A_STEP, 2 * len(turns), self._review)
        for number in range(1, self.setup.auctions):
            clock.every(to_time(1 + number / self.setup.auctions), TIME_A_STEP, NEWS_RANK - 1, mechanism.clear)
        for number, news in enumerate(self.setup.news):
            clock.every(to_time(1 + news.at), TIME_A_STEP, NEWS_RANK, partial(self._break_news, number, news))
        if self.replay is not None:
            pace(*self.replay, self.examiner, self.actors, NEWS_RANK)
        self._revealed = [actor for actor in self.actors.values() if "reveal" in actor.timing.wake_on]
        self.scheduler.start(sorted(self.actors.values(), key=lambda actor: actor.seat.rank))

    def _break_news(self, number: int, news: News) -> None:
        self.scheduler.current = "reality"
        if self.nature.tell(number, news, [self.seats[name] for name in news.to]):
            for name in news.to:
                if name in self.forecasters:
                    self.examiner.revise(name)
                self.scheduler.rouse(self.actors[name], "news")

    def _review(self) -> None:
        self.desk.review(self._margin_call)

    def _margin_call(self, account: int) -> None:
        if (each := self._by_account.get(account)) is not None and not isinstance(each.agent, Population):
            self.scheduler.current = each.name
            each.agent.on_margin_call(self.actors[each.name].view)
            self.scheduler.rouse(self.actors[each.name], "margin_call")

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
        seat = Seat(self.world, self.sponsor, each.name, cash, margin, each.reserve, each.members)
        seat.forecaster = each.name if forecaster else each.against or next(iter(self.forecasters), None)
        return seat

    def _actor(self, each: Participant) -> Actor:
        seat = self.seats[each.name]
        actor = Actor(seat, each.timing, None, None if each.driven else each.agent.act)
        actor.view = CrowdView(seat) if isinstance(each.agent, Population) else View(seat)
        return actor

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

    def _test(self, each: Participant) -> Test:
        seat, twin = self.seats[each.name], None
        if isinstance(rival := self.forecasters.get(each.against or ""), Replay):
            return Test(Shadow(seat, rival), None)
        if isinstance(each.agent, Sceptic):
            self.scheduler.current = each.name
            twin = Twin(seat, each.agent)
            self.actors[each.name].on_observe = twin.act
        return Test(Traded(seat, self._stake(each)), twin)


def own_traceback(error: BaseException) -> str:
    package = str(Path(__file__).parents[1])
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((package, "exchange/", "<frozen")) and "contextlib" not in frame.filename
    ]
    return "".join(traceback.format_list(frames) + traceback.format_exception_only(error)).rstrip()
