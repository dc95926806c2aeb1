"""What tuning decided."""

from dataclasses import dataclass, field
from functools import cached_property

from naively.arrays import Array
from naively.families.family import Family
from naively.scoring.term import Term
from naively.tuning.blend import Blend
from naively.tuning.lots import Lot, mean_blend, outgrown, pooled
from naively.tuning.sieve import Additions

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
    # Their weights are in the lots.
    additions: Additions = field(default_factory=dict)

    @property
    def accuracy(self) -> float | None:
        """The estimate. That of much smaller models says little of this one."""
        if (accuracy := pooled(self.lots).accuracy) is None or outgrown(self.lots, self.learned) >= _MOSTLY:
            return None
        return min(max(accuracy + self.blend.gain, 0.0), 1.0)

    @cached_property
    def blend(self) -> Blend:
        return mean_blend(self.lots)

    def added_terms(self) -> list[Term]:
        return [term for name, own in self.blend.weights.items() for term in self.additions[name].addition.terms(own)]
