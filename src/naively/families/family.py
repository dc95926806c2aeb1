"""What every family can do."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from naively.arrays import Array
from naively.columns.labels import Labels
from naively.columns.reading import Kind
from naively.errors import InputError
from naively.tallies import Tally
from naively.terms import Term


class BadValue(ValueError):
    """A family cannot take a value. The model knows the names, and words the message."""

    def __init__(self, row: int, column: int, problem: str) -> None:
        super().__init__(problem)
        self.row, self.column = row, column


class RowWeights(NamedTuple):
    """What one row weighs, which a tally alone cannot tell."""

    # On average; and in each class, as much as nearly any row does.
    unit: float
    heavy: Array


@dataclass(frozen=True, kw_only=True, repr=False)
class Family(ABC):
    name: ClassVar[str]
    # Whether its numeric columns share one tally.
    pools_columns: ClassVar[bool] = False
    # How far from the usual its weights are expected to end up.
    spread: ClassVar[float] = 0.7
    # The names of its features, if it reads a tally in several ways.
    ways: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:  # noqa: B027
        """Check the options."""

    @abstractmethod
    def reads(self, kind: Kind) -> Kind:
        """How to read a column that looks like this kind."""

    @abstractmethod
    def tally(self, data: Any, labels: Labels) -> Tally: ...

    @abstractmethod
    def term(self, tally: Any) -> Term: ...

    @abstractmethod
    def restore(self, arrays: Any, n_classes: int, kind: Kind, width: int) -> Tally:
        """A stored tally, checked to be one that this family could have made from `width` columns of that kind."""

    @abstractmethod
    def held_out(self, tally: Any, data: Any, labels: Labels) -> Array:
        """The (rows, classes, features) scores of rows that are in the tally, each as if it were not.

        `labels.weights` says how much of each row to take out. Tuning gives each feature a weight.
        """

    def bounded(self, tally: Any) -> Any:
        """The tally, or a smaller one if it would otherwise grow with the data for ever."""
        return tally

    def rivals(self, tally: Any, row: RowWeights) -> list[Self]:
        """The ways in which tuning may fill in the options that the user left open."""
        return [self]

    def usual_weights(self, width: int) -> Array:
        """What each feature weighs before any tuning, for a part of that many columns."""
        return np.ones(1)

    def weighted_term(self, tally: Any, weights: Array) -> Term:
        return self.term(tally).weighted(weights)

    def check(self, data: Any) -> None:  # noqa: B027
        """Raise BadValue for a value that cannot be scored."""

    def with_alpha(self, alpha: float) -> Self:
        """With this smoothing, unless it has its own or needs none."""
        return self

    def with_unit(self, unit: float) -> Self:
        """For rows of this weight, if it measures its smoothing in rows."""
        return self

    def settled(self) -> Self:
        """With whatever it takes from other libraries written out, so that a stored model cannot drift."""
        return self

    def options(self) -> dict[str, Any]:
        """Those that differ from the defaults."""
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) != field.default}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.options().items())})"


def check_amount(option: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value) or value < 0:
        raise InputError(f"{option} is {value!r}. Give a number from 0 up.")
    return float(value)


def refuse_where(is_bad: Any, matrix: Any, problem: str) -> None:
    """Raise BadValue for the first value that a test holds for, in a dense or CSR matrix."""
    if isinstance(matrix, np.ndarray):
        for row, column in np.argwhere(is_bad(matrix))[:1]:
            raise BadValue(int(row), int(column), f"{matrix[row, column]} {problem}")
    else:
        for at in np.flatnonzero(is_bad(matrix.data))[:1]:
            row = np.searchsorted(matrix.indptr, at, "right") - 1
            raise BadValue(int(row), int(matrix.indices[at]), f"{matrix.data[at]} {problem}")


def refuse_negative(matrix: Any, family: str) -> None:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if values.size and values.dtype.kind in "fi" and not values.min() >= 0:
        cure = f'is not a count. Negative values in data do not suit "{family}": use "gaussian" or "binned".'
        refuse_where(lambda values: values < 0, matrix, cure)


def refuse_huge(matrix: Any, limit: float) -> None:
    cure = f"is too large to learn from (the limit is {limit:g}). Rescale it, or make it a missing value."
    refuse_where(lambda values: np.abs(values, dtype=np.float64) > limit, matrix, cure)
