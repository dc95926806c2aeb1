"""What tuning decided."""

from dataclasses import dataclass

from naively.arrays import Array
from naively.families.family import Family
from naively.tuning.lots import Lot, outgrown, pooled

_MOSTLY = 0.5


@dataclass(frozen=True)
class Choice:
    """For one part: its family with the open options filled in, and a weight for each of its features."""

    family: Family
    weights: Array


@dataclass(frozen=True)
class Tuning:
    choices: list[Choice]
    # Added to the log-prior of a row that has any evidence.
    biases: Array
    lots: tuple[Lot, ...]
    # The weight that the model had learned when it was tuned.
    learned: float

    @property
    def accuracy(self) -> float | None:
        """The estimate. That of much smaller models says little of this one."""
        return pooled(self.lots).accuracy if outgrown(self.lots, self.learned) < _MOSTLY else None
