"""Rows at the end of a table that are not data: totals, balances and notes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from naively.errors import InputError, listing
from naively.readers.likeness import Likeness, is_empty, is_figure, likenesses, values_in
from naively.readers.request import Request, Rows
from naively.readers.totals import Sums, names_total

_MOST_ROWS = 50
_ROWS_TO_JUDGE = 200
_ROWS_SHOWN = 3
# As in "Total for March". More make a text.
_MOST_WORDS_OF_TOTAL = 3
# "# end", "(60 rows)", "Source: sales" or three words, but not "New York".
_LIKE_A_REMARK = re.compile(r"^[#(*©]|: |\S \S+ \S")


@dataclass(frozen=True)
class _LateRow:
    """One of a table's last rows, beside what its columns usually hold."""

    number: int
    cells: Sequence[str]
    values: dict[int, str]
    columns: Sequence[Likeness]
    follows_empty_row: bool

    @property
    def place(self) -> int:
        """That of its first value, which is where a footer says what it is."""
        return min(self.values, default=0)

    @property
    def lead(self) -> str:
        return self.values.get(self.place, "")

    @property
    def column(self) -> Likeness:
        return self.columns[self.place] if self.place < len(self.columns) else Likeness(())

    @property
    def is_ragged(self) -> bool:
        return len(self.cells) != len(self.columns)

    @property
    def gaps(self) -> int:
        """Its empty cells, in columns that seldom have one."""
        cells = dict(enumerate(self.cells))
        return sum(not cells.get(at, "").strip() and column.is_filled for at, column in enumerate(self.columns))

    @property
    def has_only_figures(self) -> bool:
        """Apart from its lead."""
        return all(is_figure(cell) for at, cell in self.values.items() if at != self.place)

    @property
    def is_out_of_place(self) -> bool:
        return not is_figure(self.lead) and not self.column.has(self.lead) and self.column.holds_figures

    def is_total(self, sums: Sums) -> bool:
        """The word is not enough: Total also sells petrol."""
        if self.is_ragged or not (self.gaps or self.has_only_figures):
            return False
        if not names_total(self.lead):
            is_new = not any(self.columns[at].has(cell) for at, cell in self.values.items())
            return is_new and self.has_only_figures and bool(self.gaps) and sums.add_up_to(self.number)
        if self.number in sums.named_totals(self.number, self.place) or sums.add_up_to(self.number):
            return True
        is_bare = self.gaps and self.has_only_figures and not self.column.has(self.lead)
        return bool(is_bare) and sums.is_largest(self.number)

    def would_spoil(self, sums: Sums) -> bool:
        """Whether it is named like a total, and as data would bring a class of its own or the largest figure."""
        is_named = names_total(self.lead) and len(self.lead.split()) <= _MOST_WORDS_OF_TOTAL
        if not is_named or self.is_ragged or not sums.has_figures(self.number):
            return False
        return sums.has_new_label(self.number) or sums.is_largest(self.number)

    @property
    def may_be_note(self) -> bool:
        if not self.values or self.column.fits(self.lead):
            return False
        return bool(self.is_ragged or self.gaps) or self.is_out_of_place or names_total(self.lead)

    @property
    def is_note(self) -> bool:
        """A row of data that is cut short or has a slip in it is not one, so that an error can name it."""
        if not self.may_be_note:
            return False
        is_sparse = self.gaps > 1 or (self.gaps == 1 and self.has_only_figures)
        if self.is_out_of_place:
            return is_sparse or self.is_ragged or names_total(self.lead)
        if self.follows_empty_row:
            return is_sparse or self.is_ragged or (names_total(self.lead) and self.has_only_figures)
        if self.is_ragged and names_total(self.lead):
            return self.has_only_figures
        is_among_texts = self.column.holds_phrases and (self.place > 0 or not self.column.holds_categories)
        return len(self.values) == 1 and bool(_LIKE_A_REMARK.search(self.lead)) and not is_among_texts


def find_footer(rows: Rows, ragged: Mapping[int, Sequence[str]], request: Request, is_whole: bool = True) -> set[int]:
    """The numbers of the rows to skip, of which the user is told.

    `rows` end the table, and are all of it if it `is_whole`. `ragged` has those of another width, by their number.
    """
    last = _last_rows(rows, ragged, (request.footer_rows or _MOST_ROWS) + _ROWS_TO_JUDGE)
    if request.footer_rows is not None:
        footer = [number for number in reversed(last) if not is_empty(last[number])][: request.footer_rows]
        if footer:
            request.tell(f"has {len(footer):,} row(s) below the table, which were skipped.")
        return set(footer)
    footer, subtotals = _guess_footer(rows, last, Sums(rows, request, is_whole))
    if footer:
        shown = listing((" ".join(" ".join(last[number]).split()) for number in footer), _ROWS_SHOWN)
        request.tell(
            f"has {len(footer):,} row(s) of totals or notes below the table, from row {footer[0]}, which were skipped: "
            f"{shown}. If they are data, give --footer-rows 0."
        )
    if subtotals:
        request.tell(f"has {len(subtotals):,} subtotal(s), the first in row {min(subtotals)}, which were skipped.")
    return {*footer, *subtotals}


def _last_rows(rows: Rows, ragged: Mapping[int, Sequence[str]], count: int) -> dict[int, Sequence[str]]:
    """The last that are not empty, and the empty ones among them. A sheet may have thousands of those after them."""
    end = len(rows.numbers)
    found: dict[int, Sequence[str]] = {}
    while end and all(map(is_empty, found.values())):
        start = max(end - count, 0)
        cells = zip(*(column.to_pylist() for column in rows.cells[start:end].columns), strict=True)
        found = dict(zip(rows.numbers[start:end].tolist(), cells, strict=True))
        end = start
    return dict(sorted({**found, **ragged}.items()))


def _guess_footer(rows: Rows, last: Mapping[int, Sequence[str]], sums: Sums) -> tuple[list[int], set[int]]:
    width = rows.cells.num_columns
    # In a list of texts, any line may be one of them.
    if width == 1:
        return [], set()
    filled = [number for number, cells in last.items() if not is_empty(cells)]
    whole = [number for number in filled if len(last[number]) == width]
    # The small print under a short statement can have more lines than the table.
    whole = [number for number in whole if not is_empty(last[number][1:])] or whole
    body = whole[: len(whole) - min(len(whole) // 2, _MOST_ROWS)]
    columns = likenesses([last[number] for number in body], width)
    after_empty = {number + 1 for number, cells in last.items() if is_empty(cells)}
    # Some programs leave an empty line after every row.
    if 2 * len(after_empty.intersection(body)) > len(body) - 1 > 0:
        after_empty = set()
    late = (
        _LateRow(number, last[number], values_in(last[number]), columns, number in after_empty)
        for number in filled[:0:-1][:_MOST_ROWS]
    )
    suspects = list(takewhile(lambda row: row.may_be_note or row.is_total(sums), late))[::-1]
    start = next((at for at, row in enumerate(suspects) if row.is_note or row.is_total(sums)), len(suspects))
    for row in suspects[:start][-1:]:
        if row.would_spoil(sums):
            n_below = len(suspects) - start
            raise InputError(
                f'row {row.number} has "{row.lead[:60]}", and may be a total or data. '
                f"If it is a total, give --footer-rows {n_below + 1}. If not, give --footer-rows {n_below}."
            )
    footer = [row.number for row in suspects[start:]]
    totals = [row for row in suspects[start:] if names_total(row.lead) and not row.is_ragged]
    return footer, {number for row in totals for number in sums.named_totals(row.number, row.place)}.difference(footer)


def without_rows(rows: Rows, numbers: set[int]) -> Rows:
    return rows.take(np.flatnonzero(~np.isin(rows.numbers, list(numbers)))) if numbers else rows
