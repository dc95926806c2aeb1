"""Each class's mean and covariance of some numbers, read as a linear discriminant and as a quadratic one."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from naively import threads
from naively.additions.addition import Addition, Data, Description, Fetch, digest
from naively.arrays import Array, frozen, safe_ratio
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.columns.table import Name
from naively.families.family import check_amount
from naively.kernels.discriminating import leave_out
from naively.scoring.discriminant import DiscriminantTerm, Standard, filled, student
from naively.scoring.term import Term
from naively.tallies import Histogram
from naively.tallies.tally import ROUNDING, moved, require

# The share of the rows at each end of a number that is held at a limit, so that a wild value sways nothing.
_TAIL = 0.002
# For each column: rows' worth of the pooled covariance in a class's own, and of independence in the pooled one.
_POOLING, _INDEPENDENCE = 0.5, 0.25
# Added to the pooled variances, so that copies of a column leave the matrix invertible.
_FLOOR = 1e-3
# A guess from other numbers leans this far towards the mean.
_GUESS_RIDGE = 0.1
_CELLS_A_PIECE = 1 << 21


def standard_of(tallies: Sequence[Histogram]) -> Standard:
    measures = []
    for tally in tallies:
        shares = tally.table.sum(axis=1) / tally.table.sum()
        low, high = tally.knots.take(np.searchsorted(np.cumsum(shares), [_TAIL, 1 - _TAIL]), mode="clip")
        low, high = (low, high) if low < high else tally.knots[[0, -1]]
        places = (np.clip(tally.knots, low, high) - low) / (high - low)
        mean = places @ shares
        measures.append((low, high, low + (high - low) * mean, (high - low) * np.sqrt((places - mean) ** 2 @ shares)))
    return Standard(*np.array(measures).T.copy())


@dataclass(frozen=True, eq=False)
class Covariance(Addition):
    name = "covariance"
    components = ("linear", "quadratic")
    most_kept = 4

    columns: tuple[Name, ...]
    standard: Standard
    guesses: Array
    # (classes, 1 + columns, 1 + columns): the sums of products of 1 and the standardised values.
    sums: Array
    # What a row weighs.
    unit: float

    @classmethod
    def of(cls, columns: Sequence[Name], standard: Standard, data: Data, labels: Labels, unit: float) -> Self:
        width = len(columns)
        blank = cls(tuple(columns), standard, np.zeros((width, width)), np.zeros((labels.n_classes, 1, 1)), unit)
        sums = blank._sums_of(data, labels)
        precision = np.linalg.inv(sums.sum(axis=0)[1:, 1:] / sums[:, 0, 0].sum() + _GUESS_RIDGE * np.eye(width))
        guessing = replace(blank, guesses=np.eye(width) - precision / np.diag(precision))
        has_gaps = any(np.isnan(data[source]).any() for source in blank.sources)
        return replace(guessing, sums=guessing._sums_of(data, labels) if has_gaps else sums)

    @cached_property
    def id(self) -> str:
        return f"{self.name} {digest(repr(self.columns).encode(), self.standard.centres.tobytes())}"

    @property
    def sources(self) -> Sequence[Source]:
        return [Source((name,), Kind.NUMBER) for name in self.columns]

    def class_sizes(self) -> Array:
        return self.sums[:, 0, 0]

    def _values(self, data: Data) -> tuple[Array, Array | float]:
        return filled(self.standard(np.hstack([data[source] for source in self.sources])), self.guesses)

    def _sums_of(self, data: Data, labels: Labels) -> Array:
        values, trust = self._values(data)
        roots = np.sqrt(labels.weights[:, None] * trust)
        ends = np.cumsum(np.bincount(labels.codes, minlength=labels.n_classes))
        by_class = np.split(np.hstack([roots, roots * values])[labels.order], ends[:-1])
        return np.array([rows.T @ rows for rows in by_class])

    @cached_property
    def _means(self) -> Array:
        return safe_ratio(self.sums[:, 0, 1:], self.sums[:, 0, :1])

    @cached_property
    def _spreads(self) -> tuple[Array, Array, float]:
        """The whitener of each class's scatter, and last of the pooled one; their weights; and the pooled share."""
        sizes, width = self.class_sizes(), len(self.columns)
        scatters = self.sums[:, 1:, 1:] - self.sums[:, 1:, :1] * self._means[:, None]
        pooled, total = scatters.sum(axis=0), sizes.sum()
        pooled += np.diag((np.diag(pooled) / total + _FLOOR) * (_INDEPENDENCE * width * self.unit + _FLOOR * total))
        share = _POOLING * width * self.unit / total
        roots = np.linalg.cholesky(np.concatenate([scatters + share * pooled, pooled[None]]))
        return np.linalg.inv(roots).transpose(0, 2, 1), np.append(sizes + share * total, total), share

    def held_out(self, data: Data, labels: Labels) -> Array:
        (values, trust), (whiteners, weights, share) = self._values(data), self._spreads
        sizes, width = self.class_sizes()[labels.codes], len(self.columns)
        amounts = np.minimum(labels.weights * np.ravel(trust), sizes * (1 - _FLOOR))
        # Without a row, its class's mean is farther from it by this factor.
        farther = safe_ratio(sizes, sizes - amounts, 1.0)
        narrow, means = values.astype(np.float32), self._means.astype(np.float32)
        features = np.empty((len(self.components), labels.n_classes, len(labels)))
        distances, left = np.empty((2, len(labels)))
        for label, mean in enumerate(means):
            is_own, offsets = labels.codes == label, narrow - mean
            for component, (spread, part) in enumerate([(-1, 1.0), (label, share + is_own)]):
                whitener = (whiteners[spread] * np.sqrt(weights[spread])).astype(np.float32)
                pulls = amounts * farther * part / weights[spread]
                leave_out(offsets @ whitener, (means - mean) @ whitener, labels.codes, frozen(pulls), distances, left)
                kept = 1 - amounts * part / weights[spread]
                distances *= kept * np.where(is_own, farther**2, 1)
                volume = np.log(np.diag(whitener)).sum() - (np.log(left) - width * np.log(kept)) / 2
                features[component, label] = volume + student(distances, width) if component else -distances / 2
        is_gap = np.hstack([np.isnan(data[source]) for source in self.sources])
        with_gaps = np.flatnonzero(is_gap.any(axis=1))
        for rows in (
            threads.even_slices(len(with_gaps), 1 + len(with_gaps) * means.size // _CELLS_A_PIECE)
            if len(with_gaps)
            else ()
        ):
            for scores, alone in zip(features, np.eye(len(features)), strict=True):
                scores[:, with_gaps[rows]] += (
                    self._term(alone).for_gaps(values[with_gaps[rows]], is_gap[with_gaps[rows]]).T
                )
        features -= features.max(axis=1, keepdims=True)
        return np.ascontiguousarray((features * np.ravel(trust)).T, np.float32)

    def terms(self, weights: Array) -> list[Term]:
        return [self._term(weights)]

    def _term(self, weights: Array) -> DiscriminantTerm:
        (linear, quadratic), (whiteners, sizes, _) = weights.tolist(), self._spreads
        whiteners = whiteners * np.sqrt(sizes)[:, None, None]
        precision = linear * whiteners[-1] @ whiteners[-1].T
        volumes = np.log(np.einsum("kcc->kc", whiteners[:-1])).sum(axis=1)
        return DiscriminantTerm(
            source=Source(self.columns, Kind.NUMBER),
            standard=self.standard,
            guesses=self.guesses,
            constants=quadratic * volumes - (self._means @ precision * self._means).sum(axis=1) / 2,
            precision=precision,
            curvature=quadratic,
            whiteners=whiteners[:-1],
            class_means=self._means,
            rows=self.class_sizes(),
            is_centred=True,
        )

    def with_rows(self, data: Data, labels: Labels) -> Self:
        return replace(self, sums=self.sums + self._sums_of(data, labels))

    def without_rows(self, data: Data, labels: Labels) -> Self | None:
        sums = self.sums - self._sums_of(data, labels)
        sums[sums[:, 0, 0] <= ROUNDING * self.class_sizes()] = 0
        return replace(self, sums=sums) if _could_be_sums(sums) else None

    def plus(self, other: Self) -> Self:
        return replace(self, sums=self.sums + other.sums)

    def with_classes(self, places: Array, n_classes: int) -> Self:
        return replace(self, sums=moved(self.sums, places, n_classes))

    def describe(self) -> Description:
        arrays = {"standard": np.array(astuple(self.standard)), "guesses": self.guesses, "sums": self.sums}
        return {"columns": list(self.columns), "unit": self.unit} | {name: one.ravel() for name, one in arrays.items()}

    @classmethod
    def restore(cls, stored: Mapping[str, Any], fetch: Fetch, n_classes: int) -> Self:
        width = len(columns := tuple(stored["columns"]))
        arrays = [fetch(stored[name]) for name in ("standard", "guesses", "sums")]
        require(all(one.dtype == np.float64 and np.isfinite(one).all() for one in arrays), "a sum is not finite")
        standard = Standard(*arrays[0].reshape(len(fields(Standard)), width))
        sums = arrays[2].reshape(n_classes, 1 + width, 1 + width)
        require(width > 1 and (standard.scales > 0).all() and _could_be_sums(sums), "a covariance is not valid")
        require(check_amount("unit", stored["unit"]) > 0, "a row weighs nothing")
        return cls(columns, standard, arrays[1].reshape(width, width), sums, float(stored["unit"]))


def _could_be_sums(sums: Array) -> bool:
    return bool(sums.any() and np.linalg.eigvalsh(sums).min() >= -ROUNDING * sums.max())
