"""What tuning decided."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from naively.arrays import Array
from naively.families import Family
from naively.tuning.quadratic import Quadratic


@dataclass(frozen=True)
class Choice:
    """For one part: its family with the open options filled in, and a weight for each of its features."""

    family: Family
    weights: Array


@dataclass(frozen=True)
class Memory:
    """What tuning keeps of some rows, in place of the rows themselves."""

    loss: Quadratic
    # The weight of those rows, and what the rows that were scored for them came to.
    rows: float = 0.0
    scored: float = 0.0
    # Means over those rows: how often the held-out answer was right, and the factor that calibrated it best.
    accuracy: float | None = None
    sharpness: float = 1.0
    # What one of those rows weighed on average, and what a heavy one did.
    unit: float = 1.0
    heavy: float = 1.0
    # How much each feature tells alone, where weights are shared.
    merits: Mapping[str, Array] = field(default_factory=dict)

    def among(self, class_weights: Array, is_new: Array) -> "Memory":
        """Beside classes that its rows never had to be told from, its accuracy says nothing."""
        return replace(self, accuracy=None) if class_weights[is_new].sum() > 0.1 * class_weights.sum() else self

    def __add__(self, other: "Memory") -> "Memory":
        if not (self.scored and other.scored):
            return self if self.scored else other
        rows, scored = self.rows + other.rows, self.scored + other.scored
        mine, theirs = self.rows / rows, other.rows / rows
        # Each side speaks for its share of the rows, however many of them were scored.
        loss = self.loss * (mine * scored / self.scored) + other.loss * (theirs * scored / other.scored)
        accuracy = None
        if self.accuracy is not None and other.accuracy is not None:
            accuracy = mine * self.accuracy + theirs * other.accuracy
        merits = {**self.merits, **other.merits}
        merits |= {
            key: own + merits[key]
            for key, own in self.merits.items()
            if key in other.merits and own.shape == merits[key].shape
        }
        sharpness = mine * self.sharpness + theirs * other.sharpness
        larger = self if mine > theirs else other
        return Memory(loss, rows, scored, accuracy, sharpness, larger.unit, larger.heavy, merits)


@dataclass(frozen=True)
class Tuning:
    choices: list[Choice]
    # Added to the log-prior of a row that has any evidence.
    biases: Array
    memory: Memory
    # The weight that the model had learned when it was tuned.
    learned: float
