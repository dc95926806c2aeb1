"""Two stray quotes in one column make a well-formed cell of all the rows between them."""

import numpy as np
import pyarrow as pa

from naively.arrays import Array
from naively.columns.cells import single_array
from naively.columns.spans import Spans
from naively.readers.likeness import Likeness

_ROWS_TO_JUDGE = 200
# Among many texts of several lines, one line will start like a row by chance.
_CELLS_BEYOND_CHANCE = 2


def find_swallowed(cells: pa.Table, delimiter: str, line_end: str) -> tuple[int, int] | None:
    """The place of a row with a cell whose lines are rows of this table, and how many lines it has."""
    width = cells.num_columns
    for place, column in enumerate(map(single_array, cells.columns if width > 1 else [])):
        spans = Spans.of_arrow(column)
        if not len(breaks := np.flatnonzero(spans.data[: spans.stops.max(initial=0)] == ord(line_end))):
            continue
        suspects, n_broken = _split_like_rows(spans, breaks, delimiter, place, width)
        columns = [Likeness(other[:_ROWS_TO_JUDGE].to_pylist()) for other in cells.columns] if len(suspects) else []
        for row, cell in zip(suspects.tolist(), column.take(suspects).to_pylist(), strict=True):
            text = delimiter * place + cell + delimiter * (width - 1 - place)
            lines = [line.split(delimiter) for line in text.split(line_end) if line.strip()]
            whole = [line for line in lines if len(line) == width]
            if 2 * len(whole) <= len(lines):
                continue
            fitting = sum(columns[at].fits(line[at]) for line in whole for at in range(width) if at != place)
            if 2 * fitting >= len(whole) - 1 and fitting >= min(_CELLS_BEYOND_CHANCE, n_broken):
                return row, len(lines)
    return None


def _split_like_rows(spans: Spans, breaks: Array, delimiter: str, place: int, width: int) -> tuple[Array, int]:
    """The cells whose first line would end a row and whose last would start one; and how many have several lines."""
    owners = np.searchsorted(spans.stops, breaks, side="right")
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    lasts = np.append(firsts[1:], len(breaks)) - 1
    rows = owners[firsts]
    delimiters = np.flatnonzero(spans.data == ord(delimiter))

    def count(starts: Array, stops: Array) -> Array:
        return np.searchsorted(delimiters, stops) - np.searchsorted(delimiters, starts)

    ends_row = count(spans.starts[rows], breaks[firsts]) == width - 1 - place
    starts_row = count(breaks[lasts], spans.stops[rows]) == place
    return rows[ends_row & starts_row], len(rows)
