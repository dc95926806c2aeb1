"""Reading columns of a table as the kind of data that a family takes."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively import threads
from naively.arrays import Array, as_numpy
from naively.columns.cells import single_array, spell_number, to_arrow
from naively.columns.checks import BadValue, refuse_negative
from naively.columns.dates import MILLISECONDS_A_SECOND, are_compact_dates, are_milliseconds, parse_dates
from naively.columns.numbers import UnreadableCell, cast_or_none, parse_numbers
from naively.columns.spans import Spans, null_mask
from naively.columns.table import Name, Reading, Table
from naively.errors import InputError

# Making a sparse matrix dense is refused above this many cells.
MOST_DENSE_CELLS = 500_000_000
_FEW_ROWS = 2000
_TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_NUMERALS = Spans.of_bytes(b"%d" % number for number in range(1000))


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    COUNTS = "counts"
    CATEGORY = "category"
    TEXT = "text"


class Source(NamedTuple):
    """Some columns, as a tuple or a range, and the kind that they are read as."""

    columns: Sequence[Name]
    kind: Kind


@contextmanager
def naming_cells(table: Table, source: Source) -> Iterator[None]:
    """Turns a BadValue into an error that points at its cell."""
    try:
        yield
    except BadValue as bad:
        raise table.fault(source.columns[bad.column], bad.row, str(bad)) from None


def read_all(table: Table, sources: Mapping[Source, str]) -> dict[Source, Any]:
    """The data of each source. Beside it stands the name of a family that takes only counts from it, or nothing."""
    is_long = table.n_rows > threads.WORTH_MANY_CALLS and table.matrix is None
    found = threads.run(lambda source: read(table, *source), list(sources), table.n_rows * len(sources) * is_long)
    data = dict(zip(sources, found, strict=True))
    for source, family in sources.items():
        if family:
            with naming_cells(table, source):
                refuse_negative(data[source], family)
    return data


def read(table: Table, names: Sequence[Name], kind: Kind) -> Any:
    """Spans for a category or a text. Otherwise a rows-by-columns matrix, with NaN for gaps and dates in seconds."""
    if kind is Kind.CATEGORY and isinstance(table.matrix, np.ndarray) and table.matrix.dtype.kind in "iu":
        # Categories that are numbered from 0 have their spellings ready.
        codes = table.matrix[:, table.positions[names[0]]].astype(np.int64)
        if codes.view(np.uint64).max(initial=0) < len(_NUMERALS):
            return _NUMERALS[codes]
    if kind is Kind.CATEGORY:
        column = table.column(names[0])
        if table.origin.is_file:
            table.readings_shown[names[0]] = Reading(is_typed_in=True)
        return _categories(table.respell(names[0], column) if table.respell else column)
    if kind is Kind.TEXT:
        return _spans(table.column(names[0]))
    if table.matrix is not None and kind is not Kind.DATE:
        if len(names) == len(table.names) and (names == table.names or list(names) == list(table.names)):
            return _dense(table.matrix) if kind is Kind.NUMBER else table.matrix
        if all(name in table.positions for name in names):
            positions = [table.positions[name] for name in names]
            chosen = table.matrix[:, slice(positions[0], positions[0] + 1) if len(names) == 1 else positions]
            return _dense(chosen) if kind is Kind.NUMBER else chosen
    if len(names) == 1:
        return _numbers(table, names[0], kind)[:, None]
    matrix = np.empty((len(names), table.n_rows))
    threads.run(lambda at: np.copyto(matrix[at], _numbers(table, names[at], kind)), range(len(names)), matrix.size)
    return matrix.T


def _dense(matrix: Any) -> Array:
    if isinstance(matrix, np.ndarray):
        return matrix
    if matrix.shape[0] * matrix.shape[1] > MOST_DENSE_CELLS:
        raise InputError(
            f"A sparse matrix of shape {matrix.shape} is too large to read as plain numbers. "
            'Use a family for counts, such as "multinomial".'
        )
    dense: Array = matrix.toarray()
    return dense


def is_string(kind: pa.DataType) -> bool:
    return bool(pa.types.is_large_string(kind) or pa.types.is_string(kind))


def is_date(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def _numbers(table: Table, name: Name, kind: Kind) -> Array:
    column = table.column(name)
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    try:
        if kind is Kind.DATE and (numbers := _as_numbers(column)) is not None and are_milliseconds(numbers):
            return numbers / MILLISECONDS_A_SECOND
        if is_string(column.type):
            column = _parsed(table, name, column, kind)
        elif pa.types.is_temporal(column.type):
            if kind is not Kind.DATE and is_date(column.type) and column.null_count < len(column):
                row = int(null_mask(column).argmin())
                raise UnreadableCell(row, f"{column[row]} is a date, but the model reads numbers. Convert the column.")
            column = _seconds(column)
        elif kind is Kind.DATE:
            numbers = floats(column)
            for row in np.flatnonzero(~np.isnan(numbers) & ~are_compact_dates(numbers))[:1].tolist():
                raise UnreadableCell(row, f"{column[row]} is not a date, as the model expects. Convert the column.")
            column = _parsed(table, name, spelled(column), kind)
        return floats(column)
    except UnreadableCell as cell:
        other = f" If these are labels, use {table.origin.choose_family(name, 'categorical')} when training."
        raise table.fault(name, cell.row, f"{cell}{other * cell.may_be_label}") from None
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise table.fault(name, 0, f"values of type {column.type} are not numbers. Convert the column.") from None


def _as_numbers(column: pa.Array) -> Array | None:
    """If it holds plain numbers, or strings that spell them."""
    if pa.types.is_temporal(column.type) or pa.types.is_boolean(column.type):
        return None
    numbers = cast_or_none(column, pa.float64()) if is_string(column.type) else column
    return None if numbers is None else floats(numbers)


def _parsed(table: Table, name: Name, strings: pa.Array, kind: Kind) -> pa.Array:
    """What the user says of the spelling comes first, then what training found, and last what the file suggests."""
    origin, trained = table.origin, table.readings.get(name, Reading())
    if kind is Kind.DATE:
        is_trained = origin.day_first is None and trained.day_first is not None
        day_first = trained.day_first if is_trained else origin.day_first
        year_first = trained.year_first if origin.year_first is None else origin.year_first
        values, table.readings_shown[name] = parse_dates(strings, day_first, is_trained, trained.language, year_first)
    else:
        is_trained = not origin.is_decimal_given and trained.decimal is not None
        decimal = trained.decimal if is_trained else origin.decimal
        values, table.readings_shown[name] = parse_numbers(strings, decimal, is_trained, trained)
    return values


def floats(column: pa.Array) -> Array:
    """A numeric array as float64, with NaN for null."""
    if column.type != pa.float64():
        column = column.cast(pa.float64(), safe=False)
    values = np.frombuffer(column.buffers()[1] or b"", np.float64, len(column), 8 * column.offset * bool(len(column)))
    return np.where(null_mask(column), np.nan, values) if column.null_count else values


def _seconds(column: pa.Array) -> pa.Array:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    ticks = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
    return pc.divide(ticks.cast(pa.float64(), safe=False), _TICKS_A_SECOND[column.type.unit])


def _spans(column: pa.Array) -> Spans:
    """Any column as strings. Values of other types are spelled once each."""
    if column.type == pa.large_string():
        return Spans.of_arrow(column)
    if column.null_count == len(column):
        return Spans.of_arrow(pa.nulls(len(column), pa.large_string()))
    if pa.types.is_integer(column.type) and len(column) < _FEW_ROWS:
        return Spans.of_arrow(column.cast(pa.large_string()))
    if pa.types.is_float16(column.type):
        column = column.cast(pa.float32())
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    levels = Spans.of_arrow(spell_levels(encoded.dictionary))
    if not encoded.null_count:
        return levels[as_numpy(encoded.indices)]
    return levels[as_numpy(encoded.indices.fill_null(0))].without(null_mask(encoded.indices))


def spelled(column: pa.Array) -> pa.Array:
    """Any column as `large_string`, with null for an empty cell."""
    spans = Spans.joined([_spans(column)])
    return pc.if_else(pa.array(spans.lengths == 0), None, spans.to_arrow())


def spell_levels(levels: pa.Array) -> pa.Array:
    """Distinct values of any type as `large_string`."""
    if pa.types.is_floating(levels.type) or pa.types.is_decimal(levels.type):
        values = levels.to_numpy(zero_copy_only=False)
        return pa.array([None if value != value else spell_number(value) for value in values], pa.large_string())
    if pa.types.is_binary(levels.type) or pa.types.is_large_binary(levels.type):
        return pa.array([value.decode(errors="replace") for value in levels.to_pylist()], pa.large_string())
    if pa.types.is_temporal(levels.type) or isinstance(levels.type, pa.BaseExtensionType):
        return to_arrow([str(value).removesuffix(" 00:00:00") for value in levels.to_pylist()], "")
    return single_array(levels.cast(pa.large_string()))


def _categories(column: pa.Array) -> Spans:
    spans = _spans(column)
    # Only combining marks and later code points, whose UTF-8 starts at 0xCC, can change under composition.
    if len(spans.data) and spans.data.max() >= 0xCC:
        encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
        # Arrow's own `utf8_normalize` does not compose before version 26.
        levels = spell_levels(encoded.dictionary).to_pylist()
        composed = to_arrow([level and unicodedata.normalize("NFC", level) for level in levels], "")
        return _spans(pa.DictionaryArray.from_arrays(encoded.indices, composed))
    return spans
