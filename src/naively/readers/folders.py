"""A folder as one table, if it holds tables; otherwise as documents."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from naively.columns.table import fold_name
from naively.errors import InputError, listing
from naively.readers.documents import LABEL, TEXT, read_documents
from naively.readers.request import Request, Rows
from naively.readers.signatures import START_BYTES, is_binary_table

FileReader = Callable[[Path, Request], Iterator[Rows]]

# The last two are what Hadoop, Spark and Hive call the files that they write.
_TABLE_NAME = re.compile(
    r"(?i).*\.(csv|tsv|tab|arff|jsonl?|ndjson|xls[xmb]?|ods|parquet|feather|arrow|libsvm|svm)(\.(gz|bz2|xz|zst|zip))?"
    r"|part-([mr]-)?\d{5}[^.]*(\.(gz|bz2|zst))?|\d{6}_\d+"
)
_ABOUT_THE_DATA = re.compile(r"(?i)readme|licen[sc]e|.*\.naively$")
_PARTITION = re.compile(r"(\w[^=]*)=(.*)")
# As Hive and Spark, and as DuckDB, write a partition whose value is missing.
_NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")
# These keep the files of deleted and rewritten rows, and only their logs tell which are which.
_LOGGED_TABLES = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


def read_folder(folder: Path, request: Request, read_file: FileReader) -> Iterator[Rows]:
    """`read_file` raises an InputError for anything that is wrong with a file."""
    files = list(_files_in(folder))
    tables = _tables_among(folder, files)
    others = sorted(set(files).difference(tables))
    if not tables or len(tables) < sum(not _ABOUT_THE_DATA.match(file.name) and not _is_json(file) for file in others):
        return read_documents(folder, request, files)
    if reason := _why_documents(folder, tables, request, read_file):
        request.tell(f"was read as documents, one a file, and not as tables. {reason}")
        return read_documents(folder, request, files)
    if others:
        names = listing(file.relative_to(folder) for file in others)
        request.tell(f"has {len(others):,} file(s) beside its tables, which were skipped: {names}.")
    return _read_tables(folder, tables, request, read_file)


def _files_in(folder: Path) -> Iterator[Path]:
    """Without what is hidden or empty, or is a writer's own, such as _SUCCESS and _temporary."""
    for log, kind in _LOGGED_TABLES.items():
        if any(folder.glob(log)):
            raise InputError(
                f"{folder.name or 'it'} is {kind} table, whose files may hold rows that were deleted. "
                "Export its present rows as Parquet."
            )
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or (path.name.startswith("_") and _is_writers_own(path)):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _files_in(path)
        elif not path.is_file() or path.stat().st_size:
            yield path


def _is_writers_own(path: Path) -> bool:
    return "=" not in path.name and not _TABLE_NAME.fullmatch(path.name)


def _is_json(file: Path) -> bool:
    return file.suffix == ".json"


def _is_binary(file: Path) -> bool:
    with file.open("rb") as content:
        return is_binary_table(content.read(START_BYTES))


def _tables_among(folder: Path, files: Sequence[Path]) -> list[Path]:
    tables = [file for file in files if file.is_file() and (_TABLE_NAME.fullmatch(file.name) or _is_binary(file))]
    # Beside tables of another format, or above them all, JSON describes them.
    homes = {file.parent for file in tables if not _is_json(file)}
    described = homes | {folder} if homes else homes
    return [file for file in tables if not (_is_json(file) and file.parent in described)]


def _why_documents(folder: Path, tables: Sequence[Path], request: Request, read_file: FileReader) -> str | None:
    """Files of CSV or JSON may be the things to classify, if the command asks for no more than documents have."""
    first = tables[0]
    needed = set(map(fold_name, [request.text_column] if request.text_column else request.wanted))
    could_be = request.text_column or (needed <= {TEXT, LABEL} and first.parent != folder)
    if not could_be or _is_binary(first) or all(_partitions(file.relative_to(folder)) for file in tables):
        return None
    try:
        names = next(read_file(first, replace(request, tell=lambda _: None))).cells.column_names
    except InputError as error:
        return f"In {first.relative_to(folder)}, {error}"
    absent = needed.difference(map(fold_name, names))
    return f"{first.relative_to(folder)} has no column {listing(sorted(absent))}." if absent else None


def _partitions(file: Path) -> dict[str, str | None]:
    found = filter(None, map(_PARTITION.fullmatch, file.parent.parts))
    return {unquote(part[1]): None if part[2] in _NULL_PARTITIONS else unquote(part[2]) for part in found}


def _read_tables(folder: Path, files: Sequence[Path], request: Request, read_file: FileReader) -> Iterator[Rows]:
    # Files with one header still differ in their columns if they are partitioned differently.
    surveys: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for file in files:
        name = file.relative_to(folder)
        partitions = _partitions(name)
        survey = None if request.survey is None else surveys[tuple(partitions)]
        about_file = replace(request, tell=partial(_tell_about, request, name), survey=survey)
        try:
            for rows in islice(read_file(file, about_file), None if survey is None else 1):
                cells = _with_partitions(rows.cells, partitions, rows.are_typed_in)
                yield replace(rows, cells=cells, source=str(file))
        except InputError as error:
            raise InputError(f"in {name}, {error}") from None


def _tell_about(request: Request, name: Path, note: str) -> None:
    request.tell(f"holds {name}, which {note}")


def _with_partitions(cells: pa.Table, partitions: dict[str, str | None], are_typed_in: bool) -> pa.Table:
    """Some writers keep a partition's column in the file as well."""
    own = set(map(fold_name, cells.column_names))
    for name, value in partitions.items():
        if fold_name(name) not in own:
            cell = pa.scalar((value or "") if are_typed_in else value, pa.large_string())
            cells = cells.append_column(name, pa.repeat(cell, len(cells)))
    return cells
