"""The rolling tree of prefix contracts, as arithmetic: nothing is stored for a contract."""

from collections.abc import Hashable, Sequence
from typing import Any, Final, final

from librt.vecs import vec
from mypy_extensions import i64

from .codes import MAX_LEAVES, NEVER
from .refusals import Rejected

Label = Any  # an outcome: usually text, but anything hashable will do


@final
class Tree:
    """Numbers the contracts.

    A contract's id is its maturity step times `leaves`, plus the last `horizon` outcomes of its path read as
    digits. So an id never changes and is never reused, and the contracts at one depth have consecutive ids.
    """

    def __init__(self, outcomes: Sequence[Label], horizon: int) -> None:
        labels = tuple(outcomes)
        if isinstance(outcomes, str) or len(labels) < 2 or len(set(labels)) < len(labels):
            raise ValueError("outcomes must be a list of two or more different labels")
        if horizon < 1:
            raise ValueError(f"horizon must be at least 1; got {horizon}")
        if horizon > 40 or len(labels) ** horizon > MAX_LEAVES:
            raise ValueError(f"horizon {horizon} with {len(labels)} outcomes gives more than 2**40 paths")
        self.outcomes: Final = labels
        self.numbers: Final[dict[object, int]] = {label: number for number, label in enumerate(labels)}
        self.arity: Final[i64] = len(labels)
        self.horizon: Final[i64] = horizon
        self.widths: Final[list[int]] = [len(labels) ** depth for depth in range(horizon + 1)]
        self.leaves: Final[i64] = len(labels) ** horizon
        self.path: Final[list[int]] = []
        self.recent: i64 = 0  # the last `horizon` outcomes, as digits
        self.firsts: Final = vec[i64]([depth * len(labels) ** horizon for depth in range(horizon + 1)])

    def first(self, depth: i64) -> i64:
        """The lowest id at a depth. Depth 0 is the root, which stands for the realised path."""
        return self.firsts[depth]

    def depth(self, contract: i64) -> i64:
        """How many steps ahead a contract reaches; 0 unless it is listed."""
        depth = contract // self.leaves - len(self.path)
        if depth < 1 or depth > self.horizon or not 0 <= contract - self.first(depth) < self.widths[depth]:
            return 0
        return depth

    def parent(self, contract: i64, depth: i64) -> i64:
        return self.first(depth - 1) + (contract - self.first(depth)) // self.arity

    def first_child(self, contract: i64, depth: i64) -> i64:
        return self.first(depth + 1) + (contract - self.first(depth)) * self.arity

    def number(self, outcome: object) -> i64:
        number = self.numbers.get(outcome) if type(outcome) is str or isinstance(outcome, Hashable) else None
        if number is None:
            known = ", ".join([repr(label) for label in self.outcomes[:10]])
            raise Rejected("unknown_outcome", f"unknown outcome {outcome!r}; the outcomes are {known}")
        return number

    def check_length(self, depth: i64) -> i64:
        if not 1 <= depth <= self.horizon:
            raise Rejected("unknown_contract", f"a contract names 1 to {self.horizon} outcomes; got {depth}")
        return depth

    def contract(self, prefix: tuple[object, ...]) -> i64:
        depth = self.check_length(len(prefix))
        offset: i64 = 0
        for outcome in prefix:
            offset = offset * self.arity + self.number(outcome)
        return self.first(depth) + offset

    def prefix(self, contract: i64, depth: i64) -> tuple[Label, ...]:
        """The last `depth` outcomes of a contract's path."""
        digits = int(contract)
        return tuple([self.outcomes[digits // self.widths[d] % int(self.arity)] for d in range(depth)][::-1])

    def most_steps(self) -> i64:
        """How many reveals fit before the ids run out."""
        return NEVER // self.leaves - self.horizon - 2

    def roll(self, outcome: i64) -> None:
        self.path.append(outcome)
        self.recent = self.recent % (self.leaves // self.arity) * self.arity + outcome
        for depth in range(self.horizon + 1):
            width: i64 = self.widths[depth]
            self.firsts[depth] = (len(self.path) + depth) * self.leaves + self.recent % (self.leaves // width) * width
