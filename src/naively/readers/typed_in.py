"""Python values as the cells of a clean CSV file, so that every format reads alike."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from naively.columns.cells import spell, spell_number
from naively.readers.request import Rows, in_pieces

ROWS_A_PIECE = 8192


def as_cell(value: Any) -> str:
    if type(value) is str and value.isascii():
        return value
    if type(value) is float and value == value:
        return spell_number(value)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return as_cell(" ".join(value))
    if isinstance(value, list | dict):
        return json.dumps(value)
    return str(value.total_seconds()) if hasattr(value, "total_seconds") else spell(value) or ""


def _as_column(values: Sequence[Any]) -> pa.Array:
    if set(map(type, values)) <= {str, type(None)}:
        with suppress(UnicodeError):
            return pa.array(values, pa.large_string()).fill_null("")
    return pa.array(list(map(as_cell, values)), pa.large_string())


def columns_as_rows(
    names: Sequence[str], columns: Iterable[Sequence[Any]], numbers: Sequence[int], **traits: Any
) -> Rows:
    return Rows(pa.table(list(map(_as_column, columns)), list(names)), np.array(numbers, np.int64), True, **traits)


def as_rows(names: Sequence[str], rows: Iterable[tuple[int, Sequence[Any]]], **traits: Any) -> Iterator[Rows]:
    """From each row's number and values."""
    for piece in in_pieces(iter(rows), ROWS_A_PIECE):
        columns = ([row[at] for _, row in piece] for at in range(len(names)))
        yield columns_as_rows(names, columns, [number for number, _ in piece], **traits)
