"""Reading a user's data as batches of rows, the same way for every command."""

import glob
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, reduce
from pathlib import Path
from typing import IO, BinaryIO, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.columns.cells import to_arrow
from naively.columns.numbers import BLANKS, decimal_mark, without_blanks
from naively.columns.reading import is_string
from naively.columns.table import Origin, Table, fold_name
from naively.columns.tidying import tidied, where
from naively.errors import InputError
from naively.readers.formats import DAMAGE, read_rows
from naively.readers.request import Request, Rows

Item = TypeVar("Item")

_ROWS_TO_JUDGE = 1000
# In bytes, with its currency and any padding. Longer cells are not searched for a decimal mark.
_LONGEST_AMOUNT = 64


@dataclass(frozen=True)
class Batch:
    table: Table
    # The same rows as the file has them, for copying to the output.
    raw: pa.Table


def expand(patterns: Sequence[str]) -> Iterator[str]:
    """The files that some names and globs stand for."""
    for pattern in patterns:
        is_glob = not Path(pattern).exists() and any(sign in pattern for sign in "*?[")
        yield from (sorted(glob.glob(pattern, recursive=True)) if is_glob else None) or [pattern]  # noqa: PTH207


@cache
def _spooled(stream: BinaryIO) -> IO[bytes]:
    """A pipe as a file, since finding a layout and cross-validating both read their input twice."""
    file = tempfile.NamedTemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(stream, file)
    file.flush()
    return file


@cache
def _readable(path: str) -> BinaryIO:
    return Path(path).open("rb")


def _ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made on another thread while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def read_batches(path: str, request: Request) -> Iterator[Batch]:
    """At least one batch, though it may have no rows."""
    name, file = "stdin" if path == "-" else path, Path(path)
    if path == "-" or file.is_fifo() or file.is_char_device():
        file = Path(_spooled(sys.stdin.buffer if path == "-" else _readable(path)).name)
    about_file = replace(request, tell=lambda note: request.tell(f"{name} {note}"))
    skipped = 0
    # The decimal mark that each file has shown so far.
    decimals: dict[str | None, str | None] = {}
    try:
        for rows in _ahead(_joined(read_rows(file, about_file), request.batch_bytes)):
            kept = _without_empty_rows(rows)
            skipped += rows.n_empty + len(rows.numbers) - len(kept.numbers)
            decimal = request.decimal or decimals.get(kept.source)
            if decimal is None and kept.are_typed_in and (kept.source not in decimals or kept.decimal is None):
                typed = kept.cells[:_ROWS_TO_JUDGE].drop_columns(list(kept.numeric))
                decimal = decimal_mark(column.combine_chunks() for column in typed.columns if not _is_prose(column))
            decimals[kept.source] = decimal
            spelling = decimal or kept.decimal, request.day_first, request.decimal is not None
            yield _as_batch(kept, Origin(kept.source or name, kept.numbers, True, *spelling), request)
            if request.advance:
                request.advance(len(kept.numbers))
    except UnicodeError:
        encoding = request.encoding or "the encoding that it starts in"
        raise InputError(
            f"Cannot read {name}: part of it is not text in {encoding}. If it is text, give --encoding."
        ) from None
    except DAMAGE as error:
        raise InputError(f"Cannot read {name}: {error}") from None
    if skipped:
        about_file.tell(f"has {skipped:,} empty row(s), or copies of its header, which were skipped.")


def _joined(pieces: Iterator[Rows], batch_bytes: int) -> Iterator[Rows]:
    """Small pieces as batches that are large enough to keep the threads busy."""

    def join() -> Rows:
        # Columns are made contiguous here, on the reading thread, so that their user need not wait for it.
        cells = pa.concat_tables([rows.cells for rows in waiting]).combine_chunks()
        return replace(
            waiting[0],
            cells=cells,
            numbers=np.concatenate([rows.numbers for rows in waiting]),
            numeric=frozenset.intersection(*(rows.numeric for rows in waiting)),
            n_empty=sum(rows.n_empty for rows in waiting),
        )

    waiting: list[Rows] = []
    size = 0
    for rows in pieces:
        if waiting and (rows.source != waiting[0].source or _clash(rows, waiting[0])):
            yield join()
            waiting, size = [], 0
        waiting.append(rows)
        if (size := size + rows.cells.nbytes) >= batch_bytes:
            yield join()
            waiting, size = [], 0
    if waiting:
        yield join()


def _is_prose(column: pa.ChunkedArray) -> bool:
    return bool((pc.mean(pc.binary_length(column)).as_py() or 0) > _LONGEST_AMOUNT)


def _clash(rows: Rows, other: Rows) -> bool:
    """Whether one has fractions as numbers in a column that the other has as text, perhaps with another mark."""
    return any(
        _has_points((rows if name in rows.numeric else other).cells.column(name))
        for name in rows.numeric ^ other.numeric
    )


def _has_points(column: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring(column, ".")).as_py())


def _without_empty_rows(rows: Rows) -> Rows:
    if not rows.are_typed_in:
        return rows
    columns = rows.cells.columns
    # Joining files end to end leaves their headers among the rows. In a lone column, its name may be a value.
    headers = [rows.cells.column_names, *rows.headers] if len(columns) > 1 else []
    unwanted = [[cell.strip() for cell in row] for row in ([""] * len(columns), *headers)]
    smallest = int(np.argmin([column.nbytes for column in columns]))
    marks = pa.array({row[smallest] for row in unwanted}, pa.large_string())
    suspects = where(pc.is_in(pc.utf8_trim_whitespace(columns[smallest]), marks))
    if not len(suspects):
        return rows
    cells = [pc.utf8_trim_whitespace(column.take(suspects)) for column in columns]
    is_unwanted = reduce(pc.or_, (reduce(pc.and_, map(pc.equal, cells, row)) for row in unwanted))
    dropped = suspects[where(is_unwanted)]
    return rows.take(np.delete(np.arange(len(rows.numbers)), dropped)) if len(dropped) else rows


def _as_batch(rows: Rows, origin: Origin, request: Request) -> Batch:
    def fetch(position: int) -> pa.Array:
        name = names[position]
        column = to_arrow(rows.cells.column(name), name)
        if not is_string(column.type) or name in rows.texts:
            return column
        is_target = request.target is not None and fold_name(name) == fold_name(request.target)
        # Where the file declares its values, "NA" among them is one.
        is_declared = name in rows.categories or not rows.are_typed_in
        if request.missing is not None:
            column = tidied(column, ["", *request.missing])
        elif fold_name(name) in request.untidied:
            return column
        elif is_declared:
            column = tidied(column, [""])
        else:
            column = tidied(column, ["", *(mark for mark in BLANKS if not (is_target and mark in request.labels))])
        if name in rows.numeric and name not in rows.categories and not is_target and _has_points(column):
            return without_blanks(column).cast(pa.float64())
        return column

    names = [name for name in rows.cells.column_names if name not in rows.asides]
    return Batch(
        Table(names, len(rows.numbers), fetch, texts=rows.texts, categories=rows.categories, origin=origin), rows.cells
    )
