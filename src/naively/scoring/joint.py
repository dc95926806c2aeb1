"""A term that looks up several columns together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from naively.arrays import Array, frozen
from naively.columns.reading import Source
from naively.columns.table import Name
from naively.display import number
from naively.kernels import joining
from naively.scoring.encoders import DatePart, Encoder
from naively.scoring.table import MISSING, TableTerm
from naively.scoring.term import Effect, value_of

TIMES = " × "
ANY = "(any)"
LEVEL_TYPE = np.uint16


@dataclass(frozen=True, eq=False)
class Axis:
    """One column of a join. Its levels are 0 for a value that it does not know, then its keys, then any gap."""

    source: Source
    encoder: Encoder
    n_keys: int
    has_gap: bool
    # The same for axes that give the same levels.
    id: str

    @property
    def size(self) -> int:
        return 1 + self.n_keys + self.has_gap

    @property
    def name(self) -> str:
        (column,) = self.source.columns
        return f"{column} ({self.encoder.cycle})" if isinstance(self.encoder, DatePart) else str(column)

    def levels(self, data: Any) -> Array:
        keys = self.encoder.keys_or_gap(data, self.n_keys) if self.has_gap else self.encoder.keys(data)
        return (keys + 1).astype(LEVEL_TYPE)

    @cached_property
    def level_names(self) -> list[str]:
        return [ANY, *self.encoder.names(np.arange(self.n_keys)), *[MISSING] * self.has_gap]

    def shown(self, data: Any, row: int) -> str:
        """One row's value."""
        value = value_of(data, self.source.kind, row)
        if value is not None and isinstance(self.encoder, DatePart):
            return self.level_names[int(self.levels(data[row : row + 1])[0])]
        return MISSING if value is None else number(value) if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class SideBySide:
    """The data of several sources, which is sliced as one."""

    columns: Sequence[Any]

    def __getitem__(self, rows: slice) -> Self:
        return type(self)([column[rows] for column in self.columns])


def cells_of(levels: Array, sizes: Sequence[int]) -> Array:
    """Each row's place in the table, from its (axes, rows) levels."""
    cells = np.empty(levels.shape[1], np.int32)
    joining.find_cells(frozen(levels), frozen(np.array(sizes)), frozen(np.arange(len(sizes))), cells)
    return frozen(cells)


@dataclass(frozen=True)
class Joined(Encoder):
    axes: tuple[Axis, ...]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    def keys(self, data: SideBySide) -> Array:
        levels = [axis.levels(column) for axis, column in zip(self.axes, data.columns, strict=True)]
        return cells_of(np.array(levels), self.shape)

    def names(self, keys: Array) -> list[str]:
        by_axis = zip(self.axes, np.unravel_index(keys, self.shape), strict=True)
        names = ([axis.level_names[level] for level in levels] for axis, levels in by_axis)
        return [", ".join(of_key) for of_key in zip(*names, strict=True)]


@dataclass(frozen=True, kw_only=True)
class JoinTerm(TableTerm):
    """Its source is only its name. Where a value is unknown, the others are scored without it."""

    encoder: Joined
    scores: Array

    @property
    def inputs(self) -> Sequence[Source]:
        return [axis.source for axis in self.encoder.axes]

    def data_in(self, data: Mapping[Source, Any]) -> SideBySide:
        return SideBySide([data[source] for source in self.inputs])

    def behind(self, column: int) -> tuple[Name, ...]:
        return tuple(source.columns[0] for source in self.inputs)

    def value(self, data: SideBySide, row: int, column: int) -> str | None:
        shown = [axis.shown(values, row) for axis, values in zip(self.encoder.axes, data.columns, strict=True)]
        return None if set(shown) == {MISSING} else ", ".join(shown)

    def table(self, column: int, most: int | None) -> Effect:
        if len(self.encoder.axes) != 2:
            return super().table(column, most)
        return super().table(column, most)._replace(grid=self._grid)

    @cached_property
    def _grid(self) -> tuple[list[str], list[str], Array]:
        first, second = self.encoder.axes
        scores = np.where(self.rows[:-1, None] > 0, self.scores[:-1], np.nan).reshape(first.size, second.size, -1)
        return first.level_names[1:], second.level_names[1:], scores[1:, 1:]


class Joins:
    """The tables of many joins end to end, so that each axis is read once and one pass scores them all."""

    def __init__(self, terms: Sequence[JoinTerm]) -> None:
        axes = {axis.id: axis for term in terms for axis in term.encoder.axes}
        places = {name: place for place, name in enumerate(axes)}
        self._axes, self._sizes = list(axes.values()), frozen(np.array([axis.size for axis in axes.values()]))
        self._joins = padded([[places[axis.id] for axis in term.encoder.axes] for term in terms])
        self._starts = np.cumsum([0, *(len(term.scores) for term in terms)])
        self._scores = np.concatenate([term.scores for term in terms])
        own = np.split(self._scores, self._starts[1:-1])
        self.terms = [replace(term, scores=scores) for term, scores in zip(terms, own, strict=True)]

    def add_scores(self, data: Mapping[Source, Any], rows: slice, scores: Array) -> None:
        levels = np.array([axis.levels(data[axis.source][rows]) for axis in self._axes])
        joining.add_joins(frozen(levels), self._sizes, self._joins, self._starts, self._scores, scores)


def padded(joins: Sequence[Sequence[int]]) -> Array:
    """The axes of some joins as a matrix, as the kernels take them."""
    width = max(1, *map(len, joins))
    return frozen(np.array([[*join, *[-1] * (width - len(join))] for join in joins]))
