"""Several columns counted as one category."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from naively.additions.addition import Addition, Data, Description, Fetch, digest
from naively.additions.axes import describe_axis, restore_axis
from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.families.blended.lookup import no_rows
from naively.families.family import check_amount
from naively.kernels import counting, joining
from naively.scoring.encoders import Categories, Codes
from naively.scoring.joint import TIMES, Axis, Joined, JoinTerm, SideBySide
from naively.scoring.term import Term
from naively.tallies.tally import ROUNDING, moved, require, stored_counts

MOST_AXES = 5

# Rows' worth of smoothing: of a cell, of its parents, and of its lift over them for each root of the classes.
_CELL_SHRINK, _PARENT_SHRINK, _LIFT_SHRINK = 2.0, 2.0, 3.0


@dataclass(frozen=True, eq=False)
class Join(Addition):
    name = "join"
    components = ("together", "beyond its parts")
    most_kept = 200

    encoder: Joined
    # (cells, classes)
    counts: Array
    # What a row weighs.
    unit: float

    @classmethod
    def of(cls, axes: Sequence[Axis], cells: Array, labels: Labels, unit: float) -> Self:
        encoder = Joined(tuple(axes))
        counts = np.zeros((math.prod(encoder.shape), labels.n_classes))
        counting.count_codes(cells, labels.codes, labels.weights, counts)
        return cls(encoder, counts, unit)

    @cached_property
    def id(self) -> str:
        return f"{self.name} {digest(*(axis.id.encode() for axis in self.encoder.axes))}"

    @property
    def sources(self) -> Sequence[Source]:
        return [axis.source for axis in self.encoder.axes]

    def class_sizes(self) -> Array:
        sizes: Array = self.counts.sum(axis=0)
        return sizes

    @cached_property
    def _with_margins(self) -> Array:
        """The counts, where level 0 of an axis has all its levels together."""
        joining.add_margins((counts := self.counts.copy()).ravel(), np.array(self.encoder.shape))
        return frozen(counts)

    def _cells(self, data: Data) -> Array:
        return self.encoder.keys(SideBySide([data[source] for source in self.sources]))

    def read(self, cells: Array, labels: Labels) -> Array:
        """`held_out`, for rows in these cells."""
        smoothing = self.unit * np.array([_CELL_SHRINK, _PARENT_SHRINK, _LIFT_SHRINK * math.sqrt(labels.n_classes)])
        ratios = np.empty((len(cells), labels.n_classes, len(self.components)), np.float32)
        rows = cells, labels.codes, labels.weights
        joining.read_cells(self._with_margins, self.encoder.shape[-1], *rows, smoothing, ratios)
        logs: Array = np.log(ratios, out=ratios)
        return logs

    def held_out(self, data: Data, labels: Labels) -> Array:
        return self.read(self._cells(data), labels)

    def terms(self, weights: Array) -> list[Term]:
        n_cells, n_classes = self.counts.shape
        features = self.read(frozen(np.arange(n_cells), np.int32), no_rows(n_cells, n_classes))
        # A table term ends with a row for a gap, which here is a level of each axis.
        scores, rows = np.zeros((n_cells + 1, n_classes)), np.zeros(n_cells + 1)
        scores[:-1] = (features.reshape(-1, len(weights)) @ weights).reshape(n_cells, n_classes)
        rows[:-1] = self.counts @ np.ones(n_classes)
        source = Source((TIMES.join(axis.name for axis in self.encoder.axes),), Kind.CATEGORY)
        return [JoinTerm(source=source, encoder=self.encoder, scores=scores, rows=rows, is_centred=True)]

    def _counts_of(self, data: Data, labels: Labels) -> Array:
        return self.of(self.encoder.axes, self._cells(data), labels, self.unit).counts

    def with_rows(self, data: Data, labels: Labels) -> Self:
        return replace(self, counts=self.counts + self._counts_of(data, labels))

    def without_rows(self, data: Data, labels: Labels) -> Self | None:
        """It may never have counted the rows, so it takes what is there."""
        left = self.counts - self._counts_of(data, labels)
        left[left < ROUNDING * self.counts.max()] = 0
        rows = (left @ np.ones(left.shape[1])).reshape(self.encoder.shape)
        for place, axis in enumerate(self.encoder.axes):
            by_level = np.moveaxis(rows, place, 0).reshape(axis.size, -1).sum(axis=1)
            if isinstance(axis.encoder, Categories | Codes) and not by_level[1 : 1 + axis.n_keys].all():
                return None  # it names a value that only those rows had
        return replace(self, counts=left)

    def plus(self, other: Self) -> Self:
        return replace(self, counts=self.counts + other.counts)

    def with_classes(self, places: Array, n_classes: int) -> Self:
        return replace(self, counts=moved(self.counts, places, n_classes, axis=1))

    def describe(self) -> Description:
        return {"axes": list(map(describe_axis, self.encoder.axes)), "counts": self.counts.ravel(), "unit": self.unit}

    @classmethod
    def restore(cls, stored: Mapping[str, Any], fetch: Fetch, n_classes: int) -> Self:
        encoder = Joined(tuple(restore_axis(axis, fetch) for axis in stored["axes"]))
        require(1 < len(encoder.axes) <= MOST_AXES, "a join has too few or too many columns")
        require(check_amount("unit", stored["unit"]) > 0, "a row weighs nothing")
        counts = stored_counts(fetch(stored["counts"])).reshape(math.prod(encoder.shape), n_classes)
        return cls(encoder, counts, float(stored["unit"]))
