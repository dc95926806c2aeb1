"""Additions count the rows of a sample. A stored one goes on choosing rows by the same rule, so it can forget them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from naively.additions.addition import Addition, Data
from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.tuning.sample import Sample, moved_thresholds


@dataclass(frozen=True, eq=False)
class Sieve:
    # A sample's, and what a row weighs.
    thresholds: Array
    unit: float

    @property
    def key(self) -> tuple[float, ...]:
        """The same for sieves that let the same rows through."""
        return (self.unit, *self.thresholds.tolist())

    def labels(self, sample: Sample) -> Labels:
        """For entries that passed. An ordinary row counts as one, and a heavy one as many as would have passed."""
        thresholds = self.thresholds[sample.classes]
        amounts = np.maximum(sample.weights, 1 / thresholds) * np.minimum(thresholds * self.unit, 1)
        return Labels(frozen(sample.classes, np.int32), len(self.thresholds), frozen(amounts))

    def held_out(self, sample: Sample, rows: Array, labels: Labels) -> Labels:
        """Some rows of a sample with amounts to hold out, as far as they were counted."""
        has_passed = sample.priorities < self.thresholds[sample.classes]
        scales = has_passed * self.labels(sample).weights / sample.weights
        return replace(labels, weights=frozen(labels.weights * scales[rows]))

    def rows(self, batch: Sample) -> tuple[Data, Labels]:
        passed = Sample.joined([replace(batch, thresholds=self.thresholds)])
        return passed.data, self.labels(passed)


class Sieved(NamedTuple):
    addition: Addition
    sieve: Sieve

    def with_classes(self, places: Array, n_classes: int) -> Self:
        sieve = replace(self.sieve, thresholds=moved_thresholds(self.sieve.thresholds, places, n_classes))
        return type(self)(self.addition.with_classes(places, n_classes), sieve)


# By the id of the addition.
Additions = Mapping[str, Sieved]


def sieves_of(additions: Additions) -> dict[tuple[float, ...], Sieve]:
    """The different ones, by key."""
    return {sieve.key: sieve for _, sieve in additions.values()}


def revised(
    additions: Additions, batch: Sample, revise: Callable[[Addition, Data, Labels], Addition | None]
) -> Additions:
    """Each as changed by the rows of a batch that pass its sieve, but for those that give None."""
    passed = {key: sieve.rows(batch) for key, sieve in sieves_of(additions).items()}
    result = {}
    for name, (addition, sieve) in additions.items():
        data, labels = passed[sieve.key]
        if changed := revise(addition, data, labels) if len(labels) else addition:
            result[name] = Sieved(changed, sieve)
    return result


def united(of_models: Iterable[Additions]) -> Additions:
    """Equal additions are added together, unless they sieved their rows differently. Then the first stands for all."""
    result: dict[str, Sieved] = {}
    for additions in of_models:
        for name, other in additions.items():
            if (known := result.setdefault(name, other)) is not other and known.sieve.key == other.sieve.key:
                result[name] = Sieved(known.addition.plus(other.addition), known.sieve)
    return result
