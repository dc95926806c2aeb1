"""Plain-text tables that users' data cannot break."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from html import escape
from typing import Any

from rich.cells import cell_len, set_cell_size

from naively.errors import printable

_WIDEST_CELL = 48
_ROWS_SHOWN = 10
# The seconds since 1970 that a date can have.
_EARLIEST, _LATEST = -6e10, 2.5e11
_IS_NUMBER = re.compile(r"[-+]?[\d,.]+(e[-+]?\d+)?%?|-?inf|")


class ByRow(list[Any]):
    """A list of results that each take several lines. It shows the first few."""

    def _rest(self) -> list[str]:
        return [f"and {len(self) - _ROWS_SHOWN:,} more rows"] * (len(self) > _ROWS_SHOWN)

    def __repr__(self) -> str:
        return "\n\n".join([*(f"[{row}] {result!r}" for row, result in enumerate(self[:_ROWS_SHOWN])), *self._rest()])

    def _repr_html_(self) -> str:
        shown = [
            result._repr_html_() if hasattr(result, "_repr_html_") else f"<pre>{escape(repr(result))}</pre>"
            for result in self[:_ROWS_SHOWN]
        ]
        return "<hr>".join([*shown, *self._rest()])


def one_line(value: object, width: int = _WIDEST_CELL) -> str:
    text = re.sub(r"[\t\n\r]", " ", printable(value))
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def number(value: float) -> str:
    """As people would write it: whole if it is, and otherwise with six significant digits."""
    return str(int(value)) if abs(value) < 1e15 and float(value).is_integer() else f"{value:.6g}"


def spell_date(seconds: float) -> str:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=int(min(max(seconds, _EARLIEST), _LATEST)))
    return str(moment.replace(tzinfo=None)).removesuffix(" 00:00:00")


def text_table(rows: Iterable[Sequence[object]], header: Sequence[object] = (), width: int = _WIDEST_CELL) -> list[str]:
    """Aligned lines. A column of numbers is set to the right."""
    body = [[one_line(cell, width) for cell in row] for row in rows]
    lines = [[one_line(cell) for cell in header], *body] if header else body
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    to_right = [all(_IS_NUMBER.fullmatch(row[place]) for row in body) for place in range(len(widths))]

    def padded(cell: str, place: int) -> str:
        space = " " * (widths[place] - cell_len(cell))
        return space + cell if to_right[place] else cell + space

    return ["  ".join(padded(cell, place) for place, cell in enumerate(line)).rstrip() for line in lines]
