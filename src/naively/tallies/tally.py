"""What every tally can do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Self

import numpy as np

from naively.arrays import Array

# What a subtraction leaves of fractional weights, relative to them, is rounding below this.
ROUNDING = 1e-11
_MOST_SLACK = 1e-6


class CannotForget(ValueError):
    """A subtraction would leave a tally that no data could have made."""


class Tally(ABC):
    @abstractmethod
    def plus(self, other: Self) -> Self:
        """The tally of both. It may reuse this one's memory, and never the other's."""

    def snapshot(self) -> Self:
        """This tally as it stands, which no later `plus` changes."""
        return self

    @abstractmethod
    def minus(self, other: Self) -> Self:
        """A new tally without the other's rows."""

    @abstractmethod
    def with_classes(self, places: Array, n_classes: int) -> Self:
        """The same tally with class c at `places[c]`. Only an empty class may be dropped, by -1."""

    @abstractmethod
    def class_sizes(self) -> Array:
        """How much each class holds."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """Everything, as flat arrays to store."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, Array], n_classes: int) -> Self:
        """The inverse of `arrays`. The kernels trust a tally, so anything amiss raises ValueError or KeyError."""


def moved(by_class: Array, places: Array, n_classes: int, axis: int = 0) -> Array:
    """An array with its classes at new places, and zeros for the new ones."""
    result = np.zeros((*by_class.shape[:axis], n_classes, *by_class.shape[axis + 1 :]))
    kept = places >= 0
    np.moveaxis(result, axis, 0)[places[kept]] = np.moveaxis(by_class, axis, 0)[kept]
    return result


def remainder(amounts: Array, removed: Array) -> Array:
    """The difference of two arrays of counts, cleared of rounding."""
    left = amounts - removed
    # A count also carries the rounding of the larger amounts that have come and gone.
    slack = np.clip(ROUNDING * amounts.max(initial=0), ROUNDING * removed, _MOST_SLACK * removed)
    if (left < -_MOST_SLACK * removed).any():
        raise CannotForget("they hold more than was learned")
    return np.where(left > slack, left, 0.0)


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)


def stored_counts(array: Array) -> Array:
    require(array.dtype == np.float64 and np.isfinite(array).all() and (array >= 0).all(), "a count is not valid")
    return array


def stored_offsets(array: Array, total: int) -> Array:
    is_valid = array.dtype == np.int64 and len(array) and array[0] == 0 and array[-1] == total
    require(is_valid and (array[:-1] <= array[1:]).all(), "offsets are out of order")
    return array
