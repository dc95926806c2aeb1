"""Python values as the cells of a clean CSV file, so that every format reads alike."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.columns.cells import spell, spell_number
from naively.columns.numbers import decimal_mark, looks_like_number, without_blanks
from naively.readers.request import Rows, in_pieces

ROWS_A_PIECE = 8192
# JSON's numbers come as the bytes that were typed.
_FRACTIONS = frozenset({float, bytes})
_NUMBERS = _FRACTIONS | {int}
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def as_cell(value: Any) -> str:
    if type(value) is str and value.isascii():
        return value
    if type(value) is float and value == value:
        return spell_number(value)
    if isinstance(value, list) and all(isinstance(item, str | bytes) for item in value):
        return " ".join(map(as_cell, value))
    if isinstance(value, list | dict):
        return json.dumps(value, default=bytes.decode)
    return str(value.total_seconds()) if hasattr(value, "total_seconds") else spell(value) or ""


def _as_column(values: Sequence[Any]) -> tuple[pa.Array, bool]:
    """The cells, and whether all that have a value were numbers."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        with suppress(UnicodeError):
            column = pa.array(values, pa.large_string()).fill_null("")
            return column, not pc.any(pc.not_equal(column, "")).as_py()
    cells = [value and value.decode() for value in values] if kinds == {bytes} else list(map(as_cell, values))
    if kinds <= _NUMBERS:
        return pa.array(cells, pa.large_string()).fill_null(""), True
    others = (cell for value, cell in zip(values, cells, strict=True) if type(value) not in _NUMBERS)
    texts = without_blanks(pa.array(others, pa.large_string())).drop_null()
    if kinds & _FRACTIONS and len(texts):
        cells = _spelled_like(texts, values, cells)
    return pa.array(cells, pa.large_string()), not len(texts)


def _spelled_like(texts: pa.Array, values: Sequence[Any], cells: list[str]) -> list[str]:
    """Numbers that share a column with some typed as text take their decimal mark, and never look like thousands."""
    amounts = texts.filter(looks_like_number(texts))
    if 2 * (len(texts) - len(amounts)) > sum(map(bool, cells)):
        return cells
    mark = decimal_mark([amounts]) or "."
    return [
        (cell + "0" * bool(_LIKE_THOUSANDS.fullmatch(cell))).replace(".", mark) if type(value) in _FRACTIONS else cell
        for value, cell in zip(values, cells, strict=True)
    ]


def columns_as_rows(
    names: Sequence[str], columns: Iterable[Sequence[Any]], numbers: Sequence[int], **traits: Any
) -> Rows:
    converted = list(map(_as_column, columns))
    cells = pa.table([column for column, _ in converted], list(names))
    numeric = frozenset(name for name, (_, is_numeric) in zip(names, converted, strict=True) if is_numeric)
    return Rows(cells, np.array(numbers, np.int64), True, numeric=numeric, **traits)


def as_rows(names: Sequence[str], rows: Iterable[tuple[int, Sequence[Any]]], **traits: Any) -> Iterator[Rows]:
    """From each row's number and values."""
    for piece in in_pieces(iter(rows), ROWS_A_PIECE):
        columns = ([row[at] for _, row in piece] for at in range(len(names)))
        yield columns_as_rows(names, columns, [number for number, _ in piece], **traits)
