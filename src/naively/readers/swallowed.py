"""Two stray quotes in one column make a well-formed cell of all the rows between them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import Array
from naively.columns.cells import single_array
from naively.columns.spans import Spans
from naively.readers.bitmaps import bitmap, places
from naively.readers.likeness import Likeness

_ROWS_TO_JUDGE = 200
# Among many texts of several lines, one line will start like a row by chance.
_CELLS_BEYOND_CHANCE = 2


def find_swallowed(cells: pa.Table, delimiter: str, line_end: str) -> tuple[int, int] | None:
    """The place of a row with a cell whose lines are rows of this table, and how many lines it has."""
    width = cells.num_columns
    for place, column in enumerate(map(single_array, cells.columns if width > 1 else [])):
        spans = Spans.of_arrow(column)
        if spans.data.min(initial=ord(" ")) > ord(line_end):
            continue
        start = column[:_ROWS_TO_JUDGE]
        # Where most cells are quoted, a stray quote soon meets another cell's, which is an error in itself.
        if 2 * pc.sum(pc.match_substring(start, line_end), min_count=0).as_py() > _ROWS_TO_JUDGE:
            spans = Spans.of_arrow(pa.concat_arrays([start]))
        suspects, n_broken = _split_like_rows(spans, delimiter, line_end, place, width)
        if not len(suspects):
            continue
        columns = [Likeness(other[:_ROWS_TO_JUDGE].to_pylist()) for other in cells.columns]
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


def _split_like_rows(spans: Spans, delimiter: str, line_end: str, place: int, width: int) -> tuple[Array, int]:
    """The cells whose first line would end a row and whose last would start one; and how many have several lines."""
    marks = places(bitmap(spans.data, (line_end + delimiter).encode()))
    is_break = spans.data[marks] == ord(line_end)
    # Cell i holds the marks from bounds[i] up to bounds[i + 1], and before[i] counts the breaks ahead of it.
    bounds = np.searchsorted(marks, np.append(spans.starts[:1], spans.stops))
    before = np.append(0, np.cumsum(is_break))[bounds]
    rows = np.flatnonzero(np.diff(before))
    breaks = np.flatnonzero(is_break)
    ends_row = breaks[before[rows]] - bounds[rows] == width - 1 - place
    starts_row = bounds[rows + 1] - breaks[before[rows + 1] - 1] - 1 == place
    return rows[ends_row & starts_row], len(rows)
