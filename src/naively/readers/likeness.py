"""What a column's cells are usually like, by which a row of data is told from a heading or a footer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from naively.columns.numbers import BLANKS, without_blanks
from naively.columns.table import fold_name

# A sign, a currency or a month may come before the first digit. "Q1" and "m2" are words.
_START_OF_FIGURE = re.compile(r"\W*(?:[^\W\d]{1,3}\W+)?\d")
_LETTERS_OF_A_UNIT = 4
_MOSTLY_FILLED = 0.75
_ROWS_A_CATEGORY = 3
_BLANKS = frozenset(map(fold_name, BLANKS))


def is_figure(cell: str) -> bool:
    """Whether it has the look of a number, an amount or a date, in whatever spelling."""
    if not _START_OF_FIGURE.match(cell):
        return False
    return sum(map(str.isalpha, cell)) <= max(_LETTERS_OF_A_UNIT, sum(map(str.isdigit, cell)))


def values_in(row: Sequence[str]) -> dict[int, str]:
    """By their place, the cells that hold more than a mark for a missing value."""
    cells = without_blanks(pa.array(row, pa.large_string())).to_pylist()
    return {at: cell for at, cell in enumerate(cells) if cell}


def is_empty(row: Sequence[str]) -> bool:
    return not any(cell.strip() for cell in row)


@dataclass(frozen=True)
class Likeness:
    # From rows that are taken for data. A few of them may not be, so nothing here asks for all to agree.
    cells: Sequence[str]

    @cached_property
    def _values(self) -> list[str]:
        return [value for value in map(fold_name, self.cells) if value not in _BLANKS]

    @cached_property
    def _distinct(self) -> set[str]:
        return set(self._values)

    def has(self, cell: str) -> bool:
        return fold_name(cell) in self._distinct

    @cached_property
    def holds_figures(self) -> bool:
        return 2 * sum(map(is_figure, self._values)) > len(self._values)

    @cached_property
    def holds_categories(self) -> bool:
        return 0 < _ROWS_A_CATEGORY * len(self._distinct) <= len(self._values) and not self.holds_figures

    @cached_property
    def holds_phrases(self) -> bool:
        return any(" " in value for value in self._distinct)

    @cached_property
    def is_filled(self) -> bool:
        return sum(bool(cell.strip()) for cell in self.cells) > _MOSTLY_FILLED * len(self.cells)

    def fits(self, cell: str) -> bool:
        """Whether there is a reason to think that this cell is one of the column's."""
        return self.has(cell) or (is_figure(cell) and self.holds_figures)


def likenesses(rows: Sequence[Sequence[str]], width: int) -> list[Likeness]:
    """One for each column, from those of the rows that are whole."""
    whole = [row for row in rows if len(row) == width and not is_empty(row)]
    return [Likeness(cells) for cells in (zip(*whole, strict=True) if whole else [()] * width)]
