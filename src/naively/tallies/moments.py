"""The weight, mean and variance of some numeric columns in each class."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, Self

import numpy as np

from naively import threads
from naively.arrays import LARGEST_VALUE, Array, frozen, safe_ratio
from naively.columns.labels import Labels
from naively.kernels import moments
from naively.tallies.tally import CannotForget, Tally, moved, remainder, require

# A variance this small beside the mean's square is rounding: the column is constant.
_NOISE = 1e-26
_CELLS_A_PIECE = 1 << 19


def _aligned_zeros(n_classes: int, width: int) -> Array:
    """Sums whose every row starts a cache line, so that no vector store straddles two."""
    shape = n_classes, 6, width + -width % 8
    memory = np.zeros(math.prod(shape) + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)


class Summary(NamedTuple):
    """Each of shape (classes, columns)."""

    weights: Array
    means: Array
    variances: Array

    def without(self, values: Array, amounts: Array) -> "Summary":
        """With a value of some weight taken out of each. The arguments broadcast."""
        left = np.where(self.weights > amounts * (1 + 1e-9), self.weights - amounts, 0.0)
        means = self.means - safe_ratio(amounts * (values - self.means), left)
        scatter = self.weights * self.variances
        remaining = scatter - amounts * (values - self.means) * (values - means)
        return Summary(left, means, safe_ratio(np.where(remaining > 1e-12 * scatter, remaining, 0.0), left))


@dataclass(frozen=True)
class Moments(Tally):
    sums: Array

    @classmethod
    def of(cls, matrix: Array, labels: Labels) -> Self:
        dtype = np.float32 if matrix.dtype == np.float32 else np.float64

        def tally(share: slice) -> Array:
            sums = _aligned_zeros(labels.n_classes, matrix.shape[1])
            rows, of_rows = matrix[share], labels[share]
            # Rows that need converting are converted a few at a time, while they are in the cache.
            is_ready = rows.flags.c_contiguous and rows.dtype == dtype
            for piece in threads.even_slices(len(rows), 1 if is_ready else 1 + rows.size // _CELLS_A_PIECE):
                of_piece = of_rows[piece]
                moments.add_rows(frozen(rows[piece], dtype), of_piece.codes, of_piece.weights, sums)
            return sums[:, :, : matrix.shape[1]].copy()

        shares = threads.even_slices(len(matrix), threads.shares(matrix.size))
        return reduce(cls.plus, map(cls, threads.run(tally, shares)))

    @property
    def is_bounded(self) -> bool:
        """Whether all values were finite and of a size that is safe to square."""
        return bool((self.sums[:, moments.SQUARE] <= LARGEST_VALUE**2 * self.sums[:, moments.WEIGHT]).all())

    @cached_property
    def by_class(self) -> Summary:
        means, variances = np.zeros((2, len(self.sums), self.sums.shape[2]))
        moments.summarise(frozen(self.sums), means, variances)
        variances[variances <= _NOISE * means**2 + 1e-280] = 0
        return Summary(self.sums[:, moments.WEIGHT] + self.sums[:, moments.WEIGHT + 1], means, variances)

    @cached_property
    def overall(self) -> Summary:
        """The same for all classes together, of shape (1, columns)."""
        pooled = np.zeros((1, *self.sums.shape[1:]))
        moments.add_sums(pooled, frozen(self.sums), 1.0)
        return Moments(pooled).by_class

    def _combined(self, other: Self, sign: float) -> Array:
        sums = self.sums.copy()
        moments.add_sums(sums, frozen(other.sums), sign)
        return sums

    def plus(self, other: Self) -> Self:
        return type(self)(self._combined(other, 1.0))

    def minus(self, other: Self) -> Self:
        is_left = remainder(self.by_class.weights, other.by_class.weights) > 0
        sums = self._combined(other, -1.0) * is_left[:, None]
        means, variances = np.zeros((2, *is_left.shape))
        moments.summarise(frozen(sums), means, variances)
        scatter, noise = variances * sums[:, moments.WEIGHT], _NOISE * self.sums[:, moments.SQUARE]
        if (scatter < -noise).any():
            raise CannotForget("they hold values that were never learned")
        # Squares that are left within the rounding were zeros, or have been lost. The other classes show the scale.
        is_faint, column_total = is_left & (sums[:, moments.SQUARE] < noise), sums[:, moments.SQUARE].sum(axis=0)
        were_zeros = (column_total < noise) & (sums[:, moments.VALUE] ** 2 <= 1e-36 * noise)
        if (is_faint & (noise > 1e-9 * column_total) & ~were_zeros).any():
            raise CannotForget("their values were so large that they drowned the rest; train again without them")
        sums[:, moments.VALUE :] *= ~is_faint[:, None]
        return type(self)(sums)

    def with_classes(self, places: Array, n_classes: int) -> Self:
        return type(self)(moved(self.sums, places, n_classes))

    def class_sizes(self) -> Array:
        sizes: Array = self.by_class.weights.sum(axis=1)
        return sizes

    def arrays(self) -> dict[str, Array]:
        return {"sums": self.sums.ravel()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], n_classes: int) -> Self:
        tally = cls(arrays["sums"].reshape(n_classes, 6, -1))
        require(tally.sums.dtype == np.float64 and np.isfinite(tally.sums).all(), "a sum is not finite")
        require(tally.is_bounded and (tally.by_class.weights >= 0).all(), "a sum is out of range")
        for _, means, variances in (tally.by_class, tally.overall):
            require((np.sqrt(variances) + np.abs(means) <= 4 * LARGEST_VALUE).all(), "a mean is out of range")
        return tally
