"""The rows of a file of JSON as a table."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from naively.errors import InputError
from naively.readers.json_shapes import Runs, Shape, find_shape
from naively.readers.labelled_lines import label_column
from naively.readers.layout import unique_names
from naively.readers.lines import MOST_COLUMNS, PIECE_SIZE, TextOpener
from naively.readers.request import Request, Rows
from naively.readers.typed_in import as_cell, columns_as_rows

# Every row gets a cell for every key. Beyond all three of these, a small file would take minutes and gigabytes.
_MOST_RARE_KEYS = 1000
_MOST_CELLS_A_VALUE = 20
_FEW_CELLS = 2_000_000


def starts_with_object(sample: str) -> bool:
    return re.match(r'\s*(\[\s*)?\{\s*["}]', sample) is not None


def is_json(sample: str, name: str) -> bool:
    """A table's title or header may start with a bracket too, so a bracket alone needs the word of the file's name."""
    if re.search(r"(?i)\.(nd)?jsonl?\b", name) and re.search(r"(?m)^[ \t]*+[\[{]", sample):
        return True
    return re.match(r'\s*(\{\s*["}]|\[\s*([{\["\]]|\Z))', sample) is not None


def read_json(open_text: TextOpener, request: Request) -> Iterator[Rows]:
    shape = find_shape(open_text, request)
    first: Any = next(chain.from_iterable(shape.runs()), {})
    return _read_lists(shape, first, request) if isinstance(first, list) else _read_objects(shape, request)


def _read_objects(shape: Shape, request: Request) -> Iterator[Rows]:
    """A key may first turn up in the last row, so the keys get a pass of their own."""
    keys: dict[str, None] = {}
    n_values = 0
    listed: set[str] = set()
    for numbers, records in _numbered(shape.runs(), dict):
        keys |= dict.fromkeys(chain.from_iterable(records))
        n_values += sum(map(len, records))
        n_cells = len(keys) * numbers[-1]
        if len(keys) > _MOST_RARE_KEYS and n_cells > max(_FEW_CELLS, _MOST_CELLS_A_VALUE * n_values):
            raise InputError(
                f"its first {numbers[-1]:,} rows have {len(keys):,} different keys, and each row has few of them. "
                'If the keys are words or tags, list them under one key, as in {"words": ["a", "b"]}.'
            )
        _check_width(len(keys))
        listed |= {key for key in filter(request.is_target, keys) if _has_several(row.get(key) for row in records)}
    if not keys:
        raise InputError("it is empty.")
    names = unique_names(list(keys))
    places = [at for at, key in enumerate(keys) if key in listed]
    for numbers, records in _numbered(shape.runs(), dict, PIECE_SIZE // len(keys)):
        yield _as_rows(names, ([record.get(key) for record in records] for key in keys), numbers, places)


def _read_lists(shape: Shape, first: list[Any], request: Request) -> Iterator[Rows]:
    """As in a CSV file, the first row is the header unless the names are given."""
    given = request.names or shape.header
    _check_width(len(given or first))
    names = unique_names([as_cell(name) for name in given or first])
    if not names:
        raise InputError("its first row is empty.")
    targets = [at for at, name in enumerate(names) if request.is_target(name)]
    places = [at for at in targets if _has_several(_values_at(at, shape))]
    for numbers, rows in _numbered(shape.runs(), list):
        for number, row in zip(numbers, rows, strict=True):
            if len(row) != len(names):
                raise InputError(f"row {number} has {len(row)} value(s), but there are {len(names)} columns.")
        start = int(not given and numbers[0] == 1)
        columns = ([row[at] for row in rows[start:]] for at in range(len(names)))
        yield _as_rows(names, columns, numbers[start:], places)


def _values_at(place: int, shape: Shape) -> Iterator[Any]:
    return (row[place] for _, rows in _numbered(shape.runs(), list) for row in rows if place < len(row))


def _has_several(labels: Iterable[Any]) -> bool:
    return any(type(own) is list and len(own) > 1 for own in labels)


def _as_rows(names: Sequence[str], columns: Iterable[list[Any]], numbers: Sequence[int], places: list[int]) -> Rows:
    """The columns at `places` have several labels in some row of the file, and so are lists in every row."""
    columns = list(columns)
    rows = columns_as_rows(names, columns, numbers)
    for at in places:
        lists = ([own] if type(own) is not list else own for own in columns[at])
        labels = [list(filter(None, map(as_cell, own))) for own in lists]
        cells = rows.cells.set_column(at, names[at], label_column(labels, has_several=True))
        rows = replace(rows, cells=cells, numeric=rows.numeric - {names[at]})
    return rows


def _check_width(n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise InputError(f"it has more columns than the limit of {MOST_COLUMNS:,} for JSON. Save it as Parquet or CSV.")


def _numbered(runs: Runs, kind: type, most: int = PIECE_SIZE) -> Iterator[tuple[Sequence[int], list[Any]]]:
    done = 0
    for rows in (run[start : start + most] for run in runs for start in range(0, len(run), most)):
        numbers = range(done + 1, done + 1 + len(rows))
        if set(map(type, rows)) != {kind}:
            row = next(number for number, row in zip(numbers, rows, strict=True) if type(row) is not kind)
            raise InputError(f"row {row} is not a JSON {'object' if kind is dict else 'list'}.")
        yield numbers, rows
        done += len(rows)
