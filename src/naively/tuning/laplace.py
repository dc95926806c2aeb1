"""A summary of some rows' held-out loss."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from naively.arrays import Array
from naively.tuning.quadratic import Quadratic


@dataclass(frozen=True)
class Laplace:
    """What tuning keeps in place of some rows: a Laplace approximation of their loss, and a few means."""

    loss: Quadratic
    # The weight of those rows, and what the rows that were scored for them came to.
    rows: float = 0.0
    scored: float = 0.0
    # Means over those rows: how often the held-out answer was right, and the factor that calibrated it best.
    accuracy: float | None = None
    inverse_temperature: float = 1.0
    # What one of those rows weighed on average, and what a heavy one did.
    unit: float = 1.0
    heavy: float = 1.0
    # How much each feature tells alone, where weights are shared.
    score_statistics: Mapping[str, Array] = field(default_factory=dict)

    def among(self, class_weights: Array, is_new: Array) -> "Laplace":
        """Beside classes that its rows never had to be told from, its accuracy says nothing."""
        return replace(self, accuracy=None) if class_weights[is_new].sum() > 0.1 * class_weights.sum() else self

    def share(self, share: float) -> "Laplace":
        """Of that share of its rows, if they are like the rest."""
        if share == 1:
            return self
        statistics = {key: share * totals for key, totals in self.score_statistics.items()}
        rows, scored = share * self.rows, share * self.scored
        return replace(self, loss=self.loss * share, rows=rows, scored=scored, score_statistics=statistics)

    def __add__(self, other: "Laplace") -> "Laplace":
        if not (self.scored and other.scored):
            return self if self.scored else other
        rows, scored = self.rows + other.rows, self.scored + other.scored
        mine, theirs = self.rows / rows, other.rows / rows
        # Each side speaks for its share of the rows, however many of them were scored.
        loss = self.loss * (mine * scored / self.scored) + other.loss * (theirs * scored / other.scored)
        accuracy = None
        if self.accuracy is not None and other.accuracy is not None:
            accuracy = mine * self.accuracy + theirs * other.accuracy
        score_statistics = {**self.score_statistics, **other.score_statistics}
        score_statistics |= {
            key: own + score_statistics[key]
            for key, own in self.score_statistics.items()
            if key in other.score_statistics and own.shape == score_statistics[key].shape
        }
        inverse_temperature = mine * self.inverse_temperature + theirs * other.inverse_temperature
        larger = self if mine > theirs else other
        return Laplace(loss, rows, scored, accuracy, inverse_temperature, larger.unit, larger.heavy, score_statistics)
