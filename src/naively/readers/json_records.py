"""JSON Lines, and a JSON list of objects."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from naively.errors import InputError
from naively.readers.layout import unique_names
from naively.readers.request import Rows, in_pieces
from naively.readers.typed_in import ROWS_A_PIECE, columns_as_rows

Lines = Callable[[], Iterator[tuple[int, str]]]
# Some rows' numbers, and their objects.
Piece = tuple[Sequence[int], list[Any]]
# Numbers stay as they were typed, like the cells of a CSV file.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)


def _decode(number: int, text: str) -> Any:
    try:
        return _DECODER.decode(text if text.strip() else "{}")
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"line {number} is not JSON ({error}). Write one object a line, or one list of them."
        ) from None


def _decode_lines(numbers: Sequence[int], lines: Sequence[str]) -> list[Any]:
    # One call for them all is faster. A string cannot hold a line end, so none can reach into the next line.
    with suppress(ValueError, RecursionError):
        if len(records := _DECODER.decode("[" + ",\n".join(lines) + "]")) == len(lines):
            return list(records)
    return list(map(_decode, numbers, lines))


def _pieces(lines: Lines, is_list: bool) -> Iterator[Piece]:
    found = enumerate(_decode(1, "\n".join(line for _, line in lines())), 1) if is_list else lines()
    for piece in in_pieces(found, ROWS_A_PIECE):
        numbers, items = [number for number, _ in piece], [item for _, item in piece]
        records = items if is_list else _decode_lines(numbers, items)
        if set(map(type, records)) - {dict}:
            row = next(number for number, record in zip(numbers, records, strict=True) if type(record) is not dict)
            raise InputError(f"row {row} is not a JSON object.")
        yield numbers, records


def read_json(lines: Lines, is_list: bool) -> Iterator[Rows]:
    """A key may first turn up in the last row, so the keys get a pass of their own."""
    keys: dict[str, None] = {}
    for _, records in _pieces(lines, is_list):
        keys |= dict.fromkeys(chain.from_iterable(records))
    if not keys:
        raise InputError("it is empty.")
    names = unique_names(list(keys))
    for numbers, records in _pieces(lines, is_list):
        yield columns_as_rows(names, ([record.get(key) for record in records] for key in keys), numbers)
