"""Parquet, and Arrow's own files and streams."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.readers.layout import unique_names
from naively.readers.request import Rows
from naively.readers.typed_in import ROWS_A_PIECE

# Control characters other than tabs and line ends, and bytes that are not UTF-8.
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\udc80-\udcff]")
_BUFFER_BYTES = 1 << 20
# The index that pandas writes is no column of the user's.
_PANDAS_INDEX = "__index_level_"


def read_parquet(path: Path) -> Iterator[Rows]:
    from pyarrow.parquet import ParquetFile

    # In nanoseconds, the default, an INT96 date after 2262 wraps around.
    with ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False, coerce_int96_timestamp_unit="us") as file:
        yield from _as_rows(file.schema_arrow, file.iter_batches(ROWS_A_PIECE) if file.metadata.num_rows else [])


def read_feather(path: Path) -> Iterator[Rows]:
    with pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_file(file)
        yield from _as_rows(reader.schema, map(reader.get_batch, range(reader.num_record_batches)))


def read_old_feather(path: Path) -> Iterator[Rows]:
    from pyarrow.feather import read_table

    table = read_table(path)
    return _as_rows(table.schema, table.to_batches())


def read_arrow_stream(path: Path) -> Iterator[Rows]:
    with pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_stream(file)
        yield from _as_rows(reader.schema, reader)


def spell_bytes(value: bytes) -> str:
    """As text if that is what it is, as a code of fixed width may be; otherwise in hexadecimal."""
    text = value.decode(errors="surrogateescape")
    return value.hex() if _NOT_TEXT.search(text) else text


def _as_rows(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[Rows]:
    names = unique_names(schema.names)
    asides = tuple(name for name in names if name.startswith(_PANDAS_INDEX))
    done = 0
    for batch in batches:
        # Arrow takes a file's offsets on trust, and so do the kernels.
        batch.validate(full=True)
        for start in range(0, len(batch), ROWS_A_PIECE):
            cells = pa.table(list(map(_plain, batch.slice(start, ROWS_A_PIECE).columns)), names)
            yield Rows(cells, np.arange(len(cells)) + done + 1, asides=asides)
            done += len(cells)
    if not done:
        yield Rows(pa.table([_plain(pa.nulls(0, kind)) for kind in schema.types], names), np.arange(0), asides=asides)


def _plain(column: pa.Array) -> pa.Array:
    """In a type that can be both learned from and written out."""
    kind = column.type
    if kind == pa.uuid():
        return pa.array([cell and str(UUID(bytes=cell)) for cell in column.storage.to_pylist()], pa.large_string())
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(column.storage)
    if pa.types.is_fixed_size_binary(kind):
        return pa.array([cell and spell_bytes(cell) for cell in column.to_pylist()], pa.large_string())
    if pa.types.is_run_end_encoded(kind):
        return _plain(pc.run_end_decode(column))
    if pa.types.is_dictionary(kind) and pa.types.is_fixed_size_binary(kind.value_type):
        return _plain(column.dictionary_decode())
    # Narrow codes would overflow once they are joined with those of other files.
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(column.indices.cast(pa.int32()), _plain(column.dictionary))
    # A slice of views holds on to the text of the whole column.
    if pa.types.is_string_view(kind):
        return column.cast(pa.large_string())
    if pa.types.is_binary_view(kind):
        return column.cast(pa.large_binary())
    return column
