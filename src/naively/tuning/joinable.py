"""The columns of a model that may be joined, and their axes."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal, NamedTuple

from naively.additions.axes import axes_of
from naively.arrays import Array
from naively.columns.labels import Labels
from naively.columns.reading import Kind
from naively.columns.table import Name
from naively.errors import InputError, listing
from naively.families.blended import BlendedCategories, BlendedNumbers
from naively.families.blended.lookup import BlendedLookup
from naively.families.part import Part
from naively.scoring.joint import Axis
from naively.tallies import Histogram
from naively.tuning.ids import part_id
from naively.tuning.sample import Sample, draws_of
from naively.tuning.state import Choice

# Whether to look for joins; or those to make, by the model's own names for their columns.
Joins = Literal["auto"] | Sequence[Sequence[Name]]

# Of a wider table, only the columns with the most weight are searched.
_MOST_COLUMNS = 128
# With fewer rows than this for each column, some join always fits by luck.
_ROWS_A_COLUMN = 4
# The most cells times classes of a join that the user names.
_MOST_SCORES = 1 << 22


class Column(NamedTuple):
    part: Part
    family: BlendedLookup
    tally: Any
    weight: float


def _heaviest(columns: list[Column], most: int) -> list[Column]:
    """In their own order."""
    return [columns[at] for at in sorted(heapq.nlargest(most, range(len(columns)), lambda at: columns[at].weight))]


@dataclass(frozen=True)
class Joinable:
    parts: Sequence[Part]
    tallies: Sequence[Any]
    choices: Sequence[Choice]
    sample: Sample
    # Of the sample's rows.
    labels: Labels
    unit: float

    @cached_property
    def columns(self) -> list[Column]:
        """Those that tuning reads as it likes, in an order that does not depend on the table's."""
        found = [
            Column(part, choice.family, tally, sum(choice.weights.tolist()))
            for part, choice, tally in zip(self.parts, self.choices, self.tallies, strict=True)
            if isinstance(choice.family, BlendedLookup) and part.source in self.sample.data
        ]
        return sorted(_heaviest(found, _MOST_COLUMNS), key=lambda column: part_id(column.part))

    def axes_to_search(self, n_rows: float) -> list[Axis]:
        if n_rows < _ROWS_A_COLUMN * len(self.columns):
            return []
        with_gaps = {part.source for part, family, _, _ in self.columns if family.gaps}
        axes = [
            axis
            for part, family, tally, _ in self.columns
            for axis in axes_of(part.source, family, tally, part.source in with_gaps)
        ]
        return axes if len({axis.name for axis in axes}) > 1 else []

    def numbers(self, most: int) -> dict[Name, Histogram]:
        """Those that have more than two values, or the `most` that have the most weight."""
        found = [
            one
            for one in self.columns
            if one.part.kind is Kind.NUMBER and isinstance(one.tally, Histogram) and len(one.tally.knots) > 2
        ]
        return {one.part.columns[0]: one.tally for one in _heaviest(found, most)}

    def draws(self, rows: Array) -> Array:
        """A number from 0 to 1 for each of these rows of the sample, which no change of units can alter."""
        data = {}
        for part, family, tally, _ in self.columns:
            values = self.sample.data[part.source][rows]
            if isinstance(tally, Histogram):
                data[part.source] = family.encoder(tally).keys(values)[:, None]
            elif part.kind is Kind.CATEGORY:
                data[part.source] = values
        return draws_of(data, self.sample.classes[rows])

    def axes_of_named(self, joins: Sequence[Sequence[Name]]) -> Iterator[list[Axis]]:
        """Each join as finely as it can be afforded; and once for each part of a date that it has."""
        for names in joins:
            for views in product(*map(self._views_of, names)):
                axes, coarsest = [view[-1] for view in views], [view[0] for view in views]
                for place in sorted(range(len(axes)), key=lambda place: axes[place].size):
                    if self._n_scores(axes) > _MOST_SCORES:
                        axes[place] = coarsest[place]
                if self._n_scores(axes) > _MOST_SCORES:
                    raise InputError(f"The join of {listing(names)} has too many combinations. Join fewer columns.")
                yield axes

    def _n_scores(self, axes: Sequence[Axis]) -> int:
        return math.prod(axis.size for axis in axes) * self.labels.n_classes

    def _views_of(self, name: Name) -> list[list[Axis]]:
        views = []
        for part, choice, tally in zip(self.parts, self.choices, self.tallies, strict=True):
            if name not in part.columns or part.source not in self.sample.data:
                continue
            if not isinstance(family := choice.family, BlendedLookup):
                family = (BlendedCategories if part.kind is Kind.CATEGORY else BlendedNumbers)(unit=self.unit)
                tally = family.tally(self.sample.data[part.source], self.labels)
            views.append(axes_of(part.source, family, tally, family.gaps))
        return list(filter(None, views))
