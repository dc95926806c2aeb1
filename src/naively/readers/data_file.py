"""Reading a user's data as batches of rows, the same way for every command."""

import glob
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, reduce
from pathlib import Path
from typing import IO, BinaryIO, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.columns.cells import single_array, to_arrow
from naively.columns.numbers import BLANKS, decimal_mark, without_blanks
from naively.columns.reading import is_string
from naively.columns.table import Origin, Table, fold_name
from naively.columns.tidying import places_of, tidied, where
from naively.errors import InputError
from naively.readers.formats import DAMAGE, read_rows
from naively.readers.joining import has_points, joined
from naively.readers.request import Request, Rows
from naively.readers.uniting import columns_of, united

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


def read_batches(paths: str | Iterable[str], request: Request) -> Iterator[Batch]:
    """At least one batch, though it may have no rows. Small files that are alike share one."""
    paths = [paths] if isinstance(paths, str) else list(paths)
    request = surveyed(paths, request)
    pieces: Iterable[Rows] = (rows for path in paths for rows in _pieces_of(path, request))
    if request.schemas:
        pieces = united(pieces, request)
    given = Origin(
        is_file=True,
        day_first=request.day_first,
        year_first=request.year_first,
        is_decimal_given=request.decimal is not None,
    )
    for rows, files in _ahead(joined(pieces, request.batch_bytes)):
        origin = replace(given, name=rows.source, row_numbers=rows.numbers, row_files=files, decimal=rows.decimal)
        yield _as_batch(rows, origin, request)
        if request.advance:
            request.advance(len(rows.numbers))


def surveyed(paths: Sequence[str], request: Request) -> Request:
    """With the `schemas` of the files, if they differ. A column may first turn up in the last of them."""
    if request.schemas is not None or (len(paths) == 1 and not Path(paths[0]).is_dir()):
        return request
    schemas: dict[frozenset[str], pa.Schema] = {}
    quiet = replace(request, survey=set(), tell=lambda _: None)
    for path in paths:
        # The reading proper reports a fault, after the notices that may explain it.
        with suppress(*DAMAGE, UnicodeError):
            for rows in read_rows(_on_disk(path), quiet):
                schemas.setdefault(frozenset((schema := columns_of(rows)).names), schema)
                if not rows.source:  # only a folder's tables have one
                    break
    return replace(request, schemas=list(schemas.values()) if len(schemas) > 1 else ())


def _on_disk(path: str) -> Path:
    if path == "-" or Path(path).is_fifo() or Path(path).is_char_device():
        return Path(_spooled(sys.stdin.buffer if path == "-" else _readable(path)).name)
    return Path(path)


def _pieces_of(path: str, request: Request) -> Iterator[Rows]:
    """Without their empty rows, and with their file's name and decimal mark."""
    name, file = "stdin" if path == "-" else path, _on_disk(path)
    about_file = replace(request, tell=lambda note: request.tell(f"{name} {note}"))
    skipped = 0
    # The decimal mark that each file has shown so far.
    decimals: dict[str, str | None] = {}
    try:
        for rows in read_rows(file, about_file):
            kept = _without_empty_rows(rows)
            skipped += rows.n_empty + len(rows.numbers) - len(kept.numbers)
            decimal = request.decimal or decimals.get(kept.source)
            if decimal is None and kept.are_typed_in and (kept.source not in decimals or kept.decimal is None):
                decimal = _decimal_shown(kept)
            decimals[kept.source] = decimal
            yield replace(kept, source=kept.source or name, decimal=decimal or kept.decimal)
    except UnicodeError:
        encoding = request.encoding or "the encoding that it starts in"
        raise InputError(
            f"Cannot read {name}: part of it is not text in {encoding}. If it is text, give --encoding."
        ) from None
    except DAMAGE as error:
        raise InputError(f"Cannot read {name}: {error}") from None
    if skipped:
        about_file.tell(f"has {skipped:,} empty row(s), or copies of its header, which were skipped.")


def _decimal_shown(rows: Rows) -> str | None:
    columns = rows.cells[:_ROWS_TO_JUDGE].drop_columns(list(rows.numeric)).columns
    return decimal_mark(one.combine_chunks() for one in columns if is_string(one.type) and not _is_prose(one))


def _is_prose(column: pa.ChunkedArray) -> bool:
    return bool((pc.mean(pc.binary_length(column)).as_py() or 0) > _LONGEST_AMOUNT)


def _without_empty_rows(rows: Rows) -> Rows:
    if not rows.are_typed_in or not all(map(is_string, rows.cells.schema.types)):
        return rows
    columns = rows.cells.columns
    # Joining files end to end leaves their headers among the rows. In a lone column, its name may be a value.
    headers = [rows.cells.column_names, *rows.headers] if len(columns) > 1 else []
    unwanted = [[cell.strip() for cell in row] for row in ([""] * len(columns), *headers)]
    smallest = int(np.argmin([column.nbytes for column in columns]))
    suspects = places_of(single_array(columns[smallest]), {row[smallest] for row in unwanted})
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
        is_target = request.is_target(name)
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
        if name in rows.numeric and name not in rows.categories and not is_target and has_points(column):
            return without_blanks(column).cast(pa.float64())
        return column

    names = [name for name in rows.cells.column_names if name not in rows.asides]
    return Batch(
        Table(names, len(rows.numbers), fetch, texts=rows.texts, categories=rows.categories, origin=origin), rows.cells
    )
