"""Opens a run's questions when they are due, seats the agents in them, and reveals them."""

from collections.abc import Callable, Iterable
from typing import final

from .agent import Population
from .draws import Draws
from .open_question import OpenQuestion
from .scheduler import Scheduler
from .seat import Seat
from .setup import Planned, Setup, families
from .views.crowd import CrowdView
from .views.trading import View


@final
class Agenda:
    def __init__(
        self, setup: Setup, scheduler: Scheduler, seats: dict[str, Seat], on_open: Callable[[Draws], None]
    ) -> None:
        self.setup, self.scheduler, self.seats, self.on_open = setup, scheduler, seats, on_open
        self.world, self.exchange = scheduler.world, scheduler.exchange
        self.draws: dict[Draws, list[OpenQuestion]] = {}  # for the open questions
        self.revealed: dict[OpenQuestion, int] = {}  # at the end of the latest step, with their outcomes
        self._choosy = [seat for seat in seats.values() if seat.questions is not self.world.questions]
        self._waiting = families(setup.questions)
        self._next = next(self._waiting, None)

    def open_due(self) -> None:
        while self._next is not None and self._next[0].opens <= min(self.world.step, self.setup.steps):
            questions = [self.open(planned) for planned in self._next]
            self.scheduler.current, self.scheduler.question = "reality", questions[0]
            draws = Draws(self.world.seed, self._next, [each.public for each in questions])
            self.draws[draws] = questions
            self.on_open(draws)
            self._next = next(self._waiting, None)

    def end_step(self) -> dict[OpenQuestion, int]:
        """Reveal what is due, and open the next step's questions. Returns the outcomes."""
        world, exchange = self.world, self.exchange
        for question in self.revealed:
            if question.listed.closed:  # its agents were kept for a step, so that a run's last ones can be looked at
                question.agents, question.views = {}, {}
        self.revealed = {}
        for draws, questions in list(self.draws.items()):
            if draws.planned.group.rolling or draws.planned.resolves == world.step:
                self.scheduler.current, self.scheduler.question = "reality", questions[0]
                for index, outcome in enumerate(draws.outcomes(world.step)):
                    self.revealed[questions[index]] = outcome
                if not draws.planned.group.rolling:
                    del self.draws[draws]
        if not self.setup.questions[0].group.main:
            exchange.pay_interest()
        for question, outcome in self.revealed.items():
            if exchange.rules.implied and question.public.rolling:
                exchange.halt(question.listed)  # orders that persist must not match until portfolios are revalued
            world.reveal(question, outcome)
            if question.listed.closed:
                self.note_closed(question)
        world.step += 1
        self.open_due()
        return self.revealed

    def note_closed(self, question: OpenQuestion) -> None:
        """Take the agents out of a question that the world has removed."""
        self.scheduler.listings += 1
        for seat in self._choosy:
            seat.questions.pop(question.name, None)

    def woken_by_reveals(self, seat: Seat) -> Iterable[OpenQuestion]:
        """A copy hears of its own question's reveals, and an agent across questions of them all."""
        return seat.questions.values() if seat.across_questions and self.revealed else self.revealed

    def open(self, planned: Planned) -> OpenQuestion:
        group, exchange = planned.group, self.exchange
        terms = group.outcomes, group.horizon, group.rolling, group.tick, group.fees
        listed = exchange.question() if group.main else exchange.add_question(planned.name, *terms)
        question = self.world.add(planned.public(), listed)
        self.scheduler.listings += 1
        for each in self.setup.participants:
            if each.questions is None or planned.among(each.questions):
                seat = self.seats[each.name]
                seat.questions[question.name] = question
                question.agents[each.name] = each.agent if each.make is None else each.make(question.public)
                question.views[each.name] = (CrowdView if isinstance(each.agent, Population) else View)(seat, question)
        return question
