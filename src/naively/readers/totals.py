"""Checking by arithmetic whether a row is the total of others."""

import re
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import Array
from naively.columns.cells import single_array
from naively.columns.numbers import UnreadableCell, looks_like_number, parse_numbers
from naively.columns.reading import floats
from naively.columns.tidying import where
from naively.readers.likeness import is_figure
from naively.readers.request import Request, Rows

# A total in another language is still found if it leaves a cell empty, or stands among numbers or dates.
_SUM = re.compile(
    r"\b(?:(?:sub)?tota(?:l|ls|le|li|les|is|al|lt|ux)|sum|suma|summa|summe|somme|soma|\w*gesamt\w*|\w+summe"
    r"|razem|celkem|összesen|yhteensä|toplam|итого|всего)\b|合計|合计|总计|小計|小计|합계",
    re.IGNORECASE,
)
_MEAN = re.compile(r"\b(?:average|mean)\b", re.IGNORECASE)
# Cells are often shown with fewer digits than were added up.
_TOLERANCE = 1e-3
# One row is its own sum, so an equal one after it shows nothing.
_FEWEST_ADDED = 2
# Where the sum is all the evidence: 1, 2, 3 is ordinary data.
_FEWEST_BEYOND_CHANCE = 5


def names_total(cell: str) -> bool:
    return bool(_SUM.search(cell) or _MEAN.search(cell))


class Sums:
    """Answers for rows by their number. A column is parsed only if a question needs it."""

    def __init__(self, rows: Rows, request: Request, is_whole: bool) -> None:
        self._rows = rows
        self._is_whole = is_whole
        self._decimal = request.decimal or rows.decimal or ","
        self._labels = [at for at, name in enumerate(rows.cells.column_names) if request.is_target(name)]
        self._column = cache(self._parse)
        self.named_totals = cache(self._find_named_totals)

    def add_up_to(self, number: int) -> bool:
        """Whether each of the row's numbers is the sum of all those above it."""
        row = self._place(number)
        places = self._figures_in(row)
        return (
            row >= _FEWEST_BEYOND_CHANCE and bool(places) and all(self._is_sum(self._column(at), row) for at in places)
        )

    def _is_sum(self, values: Array, row: int) -> bool:
        if self._is_whole:
            return bool(_is_near(values[row], np.nansum(values[:row])))
        # The start of a long file is gone, but no ordinary row outweighs the thousands that are still here.
        return bool(abs(values[row]) > np.nansum(np.abs(values[:row])) > 0)

    def is_largest(self, number: int) -> bool:
        """Whether one of the row's numbers is beyond all those above it."""
        row = self._place(number)
        sizes = (np.nan_to_num(np.abs(self._column(at))) for at in self._figures_in(row))
        return any(size[row] > size[:row].max(initial=0) for size in sizes)

    def _find_named_totals(self, number: int, place: int) -> set[int]:
        """Of this row and those like it above, the ones that sum up their section or the whole table so far."""
        last = self._place(number)
        names = single_array(self._rows.cells.column(place))[: last + 1]
        named = pa.array(filter(names_total, pc.unique(names).to_pylist()), names.type)
        rows = where(pc.is_in(names, named))
        for column in self._rows.cells.columns:
            if not column[last].as_py().strip():
                rows = rows[where(pc.equal(column.take(rows), column[last]))]
        places = self._figures_in(last)
        if not places:
            return set()
        values = np.column_stack([self._column(at) for at in places])
        # Row i has the sums of the rows before row i.
        running = np.cumsum(np.vstack([np.zeros(len(places)), np.nan_to_num(values)]), axis=0)
        totals: list[int] = []
        counted_twice = np.zeros(len(places))
        for row in rows.tolist():
            section = running[row] - running[totals[-1] + 1 if totals else 0]
            so_far = running[row] - counted_twice
            count = row - len(totals)
            expected = [so_far / max(count, 1)] if _MEAN.search(names[row].as_py()) else [section, so_far]
            agree = _is_near(values[row], np.array(expected)).any(axis=0)
            # A running balance or a rate is not added up.
            if (
                count >= _FEWEST_ADDED
                and agree.any()
                and 2 * agree.sum() >= np.count_nonzero(np.nan_to_num(values[row]))
            ):
                totals.append(row)
                counted_twice += np.nan_to_num(values[row])
        return set(self._rows.numbers[totals].tolist())

    def _place(self, number: int) -> int:
        return int(np.searchsorted(self._rows.numbers, number))

    def has_figures(self, number: int) -> bool:
        return bool(self._figures_in(self._place(number)))

    def has_new_label(self, number: int) -> bool:
        row = self._place(number)
        return any(self._rows.cells[at][row].as_py().strip() and self._is_new(at, row) for at in self._labels)

    def _is_new(self, place: int, row: int) -> bool:
        column = self._rows.cells.column(place)
        return bool(pc.index(column, column[row]).as_py() == row)

    def _figures_in(self, row: int) -> list[int]:
        """A label that other rows have is none: "a total joy,1" may well follow just one other 1."""
        columns = self._rows.cells.columns
        known = [at for at in self._labels if not self._is_new(at, row)]
        return [at for at, column in enumerate(columns) if at not in known and is_figure(column[row].as_py())]

    def _parse(self, place: int) -> Array:
        """NaN for whatever is not a number."""
        strings = single_array(self._rows.cells.column(place))
        try:
            return floats(parse_numbers(pc.if_else(looks_like_number(strings), strings, None), self._decimal)[0])
        except UnreadableCell:
            return np.full(len(strings), np.nan)


def _is_near(value: Array, expected: Array) -> Array:
    """Zero is the sum of too many things to be a sign of one."""
    near: Array = np.isclose(value, expected, rtol=_TOLERANCE, atol=0) & (value != 0)
    return near
