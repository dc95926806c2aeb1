"""Reading a user's data as batches of rows, the same way for every command."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import as_numpy
from naively.columns.cells import to_arrow
from naively.columns.numbers import BLANKS, decimal_mark
from naively.columns.reading import is_string
from naively.columns.table import Origin, Table
from naively.errors import InputError
from naively.files.delimited import read_delimited
from naively.files.documents import is_mail, read_documents
from naively.files.layout import unique_names
from naively.files.request import Request, Rows

_BYTES_A_BATCH = 1 << 25
_ROWS_TO_JUDGE = 1000


@dataclass(frozen=True)
class Batch:
    table: Table
    # The same rows as the file has them, for copying to the output.
    raw: pa.Table


def read_batches(path: str, request: Request) -> Iterator[Batch]:
    """At least one batch, though it may have no rows."""
    about_file = replace(request, tell=lambda note: request.tell(f"{path} {note}"))
    decimal, skipped = request.decimal, 0
    try:
        for rows in _joined(_read_rows(Path(path), about_file)):
            kept = _without_empty_rows(rows)
            skipped += len(rows.numbers) - len(kept.numbers)
            if decimal is None and kept.are_typed_in:
                decimal = decimal_mark(column[:_ROWS_TO_JUDGE].combine_chunks() for column in kept.cells.columns)
            yield _as_batch(kept, Origin(path, kept.numbers, True, decimal or kept.decimal, request.day_first))
    except UnicodeError:
        encoding = request.encoding or "the encoding that it starts in"
        raise InputError(
            f"Cannot read {path}: part of it is not text in {encoding}. If it is text, give --encoding."
        ) from None
    except (InputError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    if skipped:
        about_file.tell(f"has {skipped:,} empty row(s), which were skipped.")


def _read_rows(path: Path, request: Request) -> Iterator[Rows]:
    if path.is_dir():
        return read_documents(path, request)
    with path.open("rb") as file:
        start = file.read(8192)
    if is_mail(start):
        return read_documents(path, request)
    return _read_parquet(path) if start.startswith(b"PAR1") else read_delimited(lambda: path.open("rb"), request)


def _read_parquet(path: Path) -> Iterator[Rows]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        names, done = unique_names(file.schema_arrow.names), 0
        for batch in file.iter_batches(8192) if file.metadata.num_rows else [file.schema_arrow.empty_table()]:
            yield Rows(pa.table(batch).rename_columns(names), np.arange(done, done + len(batch)) + 1)
            done += len(batch)


def _joined(pieces: Iterator[Rows]) -> Iterator[Rows]:
    """Small pieces as batches that are large enough to keep the threads busy."""

    def join() -> Rows:
        cells = pa.concat_tables([rows.cells for rows in waiting])
        return replace(waiting[0], cells=cells, numbers=np.concatenate([rows.numbers for rows in waiting]))

    waiting: list[Rows] = []
    size = 0
    for rows in pieces:
        waiting.append(rows)
        if (size := size + rows.cells.nbytes) >= _BYTES_A_BATCH:
            yield join()
            waiting, size = [], 0
    if waiting:
        yield join()


def _without_empty_rows(rows: Rows) -> Rows:
    if not rows.are_typed_in:
        return rows
    first, *others = rows.cells.columns
    suspects = as_numpy(pc.indices_nonzero(pc.match_substring_regex(first, r"^\s*$").combine_chunks()))
    if not len(suspects):
        return rows
    tests = (pc.match_substring_regex(column.take(suspects), r"^\s*$") for column in [first, *others])
    empty = suspects[as_numpy(pc.indices_nonzero(reduce(pc.and_, tests).combine_chunks()))]
    kept = np.delete(np.arange(len(rows.numbers)), empty)
    return replace(rows, cells=rows.cells.take(kept), numbers=rows.numbers[kept])


def _as_batch(rows: Rows, origin: Origin) -> Batch:
    def fetch(position: int) -> pa.Array:
        column = to_arrow(rows.cells.column(names[position]), names[position])
        if not is_string(column.type) or names[position] in rows.texts:
            return column
        trimmed = pc.utf8_trim_whitespace(column)
        is_blank = pc.is_in(trimmed, pa.array(BLANKS if rows.are_typed_in else [""], trimmed.type))
        return pc.if_else(is_blank, None, trimmed) if is_blank.true_count else trimmed

    names = [name for name in rows.cells.column_names if name not in rows.asides]
    return Batch(Table(names, len(rows.numbers), fetch, texts=rows.texts, origin=origin), rows.cells)
