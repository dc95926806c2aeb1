"""Cells as people type them: with stray spaces, in any case, and with marks for missing."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import Array, as_numpy
from naively.columns.cells import single_array
from naively.columns.spans import Spans

_BEYOND_ASCII = 0x80
_BYTES = 0x100


def where(condition: pa.Array | pa.ChunkedArray) -> Array:
    return as_numpy(pc.indices_nonzero(single_array(condition)))


def tidied(column: pa.Array, blanks: Sequence[str]) -> pa.Array:
    """Trimmed, with nulls for blanks. Long texts that need neither are not read through."""
    cells = Spans.of_arrow(column)
    filled = cells[cells.lengths > 0]
    edges = np.concatenate([filled.data[filled.starts], filled.data[filled.stops - 1]])
    if ((edges <= ord(" ")) | (edges >= _BEYOND_ASCII)).any():
        cells = Spans.of_arrow(column := pc.utf8_trim_whitespace(column))
    short = np.flatnonzero(cells.lengths <= max(map(len, blanks)))
    is_blank = np.zeros(len(column), bool)
    is_blank[short[where(pc.is_in(column.take(short), pa.array(blanks, column.type)))]] = True
    return pc.if_else(pa.array(is_blank), None, column) if is_blank.any() else column


def places_of(column: pa.Array, values: Collection[str]) -> Array:
    """Where cells are one of these once trimmed. Most are ruled out by their first byte."""
    cells = Spans.of_arrow(column)
    may_start = np.ones(_BYTES, bool)
    may_start[ord(" ") + 1 : _BEYOND_ASCII] = False
    may_start[[value.encode()[0] for value in values if value]] = True
    is_suspect = cells.lengths == 0
    if len(cells.data):
        is_suspect |= may_start.take(cells.data.take(cells.starts, mode="clip"))
    suspects = np.flatnonzero(is_suspect)
    trimmed = pc.utf8_trim_whitespace(column.take(suspects))
    found: Array = suspects[where(pc.is_in(trimmed, pa.array(values, column.type)))]
    return found


def folded(strings: pa.Array) -> pa.Array:
    """What the spellings of one value share."""
    if Spans.of_arrow(strings).data.max(initial=0) < _BEYOND_ASCII:  # many times as fast
        return pc.ascii_lower(pc.ascii_trim_whitespace(strings))
    return pc.utf8_lower(pc.utf8_normalize(pc.utf8_trim_whitespace(strings), "NFKC"))


def as_any_front_gives(strings: pa.Array) -> pa.Array:
    """Folded, and without the zeros that a code loses or gains by being read as a number."""
    strings = folded(strings)
    has_zeros = pc.or_(pc.starts_with(strings, "0"), pc.ends_with(strings, "0")).fill_null(False)
    bare = pc.replace_substring_regex(strings.filter(has_zeros), r"^0*(\d+)(?:\.0+)?$", r"\1")
    return pc.replace_with_mask(strings, has_zeros, bare)
