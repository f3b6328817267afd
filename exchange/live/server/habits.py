"""The queries that a seat makes at the start of its turns. Their answers can go with the turn, and save round trips."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from ...core.refusals import Rejected
from .. import protocol as ops
from .remote_seat import MISTAKES, RemoteSeat, attempt

MOST_HABITS = 12  # in each kind of turn
MOST_CONTRACTS = 16  # in a question, for a query on one to be answered for all
MOST_LEVELS = 10
MOST_BYTES = 2**16  # in a turn. A larger one takes longer to make than a round trip does
NEVER_AHEAD = ops.Trades, ops.TakerFee, ops.LastRefusal


class Habits:
    def __init__(self, remote: RemoteSeat) -> None:
        self.remote = remote
        self.queries: dict[str, list[Any]] = {}  # by kind of turn, with no question or contract

    def note(self, kind: str, query: Any) -> None:
        """It came in the seat's turn, before any command."""
        question, known = self.remote.question, self.queries.setdefault(kind, [])
        if not isinstance(query, ops.ViewQuery | ops.Situation) or isinstance(query, NEVER_AHEAD):
            return
        if query.question not in (None, question) or getattr(query, "levels", 0) > MOST_LEVELS:
            return
        habit = _with(replace(query, id=0, run=None, step=None, question=None), contract=0, questions=[])
        if getattr(query, "questions", [question]) == [question] and habit not in known and len(known) < MOST_HABITS:
            known.append(habit)

    def answers(self, kind: str) -> list[dict[str, Any]]:
        """On the question of its turn. A query that would be refused is left out."""
        view, found = self.remote.view(), []
        question = view._question
        for habit in self.queries.get(kind, ()):
            if not hasattr(habit, "contract"):
                query = _with(habit, questions=[question.name]) if isinstance(habit, ops.Situation) else habit
                if "result" in (outcome := attempt(self.remote.query, query)):
                    found.append({"query": ops.as_asked(query), **outcome})
            elif question.layout.size <= MOST_CONTRACTS:
                asked = ops.as_asked(habit)
                op, _, *others = asked.values()  # the contract comes first
                method = getattr(view, op)
                with suppress(Rejected, *MISTAKES):
                    found += [
                        {"query": {**asked, "contract": each}, "result": ops.plain(method(each, *others))}
                        for each in question.contracts
                    ]
        return found


def _with(query: Any, **fields: Any) -> Any:
    """With those of the fields that it has."""
    return replace(query, **{key: value for key, value in fields.items() if hasattr(query, key)})
