"""Recognising a file by its content, and reading the formats that are not delimited text."""

import csv
import gzip
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from naively.columns.cells import spell
from naively.columns.table import fold_name
from naively.errors import InputError, listing, suggest
from naively.files.delimited import LONGEST_ROW, Opener, read_delimited, text_sample
from naively.files.documents import is_mail, read_documents
from naively.files.layout import find_header, unique_names
from naively.files.request import Request, Rows, in_pieces
from naively.unpacking import damage, unpacked

_ROWS_A_PIECE = 8192
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_ARFF_VALUE = r"""\s*('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^,]*?)\s*(?:,|$)"""


def read_rows(path: Path, request: Request) -> Iterator[Rows]:
    if path.is_dir():
        return read_documents(path, request)
    with path.open("rb") as file:
        start = file.read(8192)
    with _opened(path, []) as file:
        content = file.read(8192)
    if start.startswith(b"PAR1"):
        return _read_parquet(path)
    members = _zip_members(path) if start.startswith(b"PK\x03\x04") else []
    if start.startswith(_OLD_EXCEL) or {"[Content_Types].xml", "mimetype"} & set(members):
        return _read_sheet(path, request)
    if len(members) > 1:
        raise InputError(f"it holds several files: {listing(members)}. Unpack it, and name those to read.")
    if (
        is_mail(content)
        and path.suffix.lower() not in (".csv", ".tsv")
        and not (request.text_column and path.suffix == ".txt")
    ):
        return read_documents(path, request)
    return _read_text(lambda: _opened(path, members), members[0] if members else path.name, request)


@contextmanager
def _opened(path: Path, members: list[str]) -> Iterator[BinaryIO]:
    with zipfile.ZipFile(path).open(members[0]) if members else path.open("rb") as file:
        yield unpacked(file)


def _zip_members(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        return [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]


def _read_text(open_file: Opener, name: str, request: Request) -> Iterator[Rows]:
    sample, encoding, is_whole = text_sample(open_file, request)

    def lines() -> Iterator[tuple[int, str]]:
        with open_file() as raw, io.TextIOWrapper(raw, "utf-8-sig" if encoding == "utf-8" else encoding) as file:
            for number, line in enumerate(iter(lambda: file.readline(LONGEST_ROW), ""), 1):
                if len(line) == LONGEST_ROW:
                    raise InputError(f"line {number} is longer than the limit of {LONGEST_ROW >> 20} MB.")
                yield number, line.rstrip("\n")

    if request.text_column and (request.is_lines or _are_plain_lines(sample, name, request)):
        request.tell("was read as one text a line.")
        return _as_rows(
            [request.text_column], ((number, [line]) for number, line in lines()), texts=(request.text_column,)
        )
    if re.match(r'\s*(\{\s*["}]|\[\s*\{)', sample):
        return _read_json(lines, is_list=sample.lstrip().startswith("["))
    if re.match(r"(?i)(?:\s|%.*+)*+@relation\s", sample):
        return _read_arff(lines())
    return read_delimited(open_file, sample, encoding, is_whole, request)


def _are_plain_lines(sample: str, name: str, request: Request) -> bool:
    """For a model of one text column: a file that is not called a table, and has no header that names the column."""
    if (
        request.names
        or request.delimiter
        or re.search(r"(?i)\.(csv|tsv|tab|arff|jsonl?|ndjson)\b", name)
        or sample.startswith('{"')
    ):
        return False
    return fold_name(request.text_column) not in {
        fold_name(cell.strip('"')) for cell in re.split(r"[,;\t|]", sample.partition("\n")[0].strip())
    }


def _as_rows(names: Sequence[str], rows: Iterable[tuple[int, Sequence[str]]], **traits: Any) -> Iterator[Rows]:
    for piece in in_pieces(iter(rows), _ROWS_A_PIECE):
        columns = [pa.array([row[at] for _, row in piece], pa.large_string()) for at in range(len(names))]
        yield Rows(pa.table(columns, list(names)), np.array([number for number, _ in piece], np.int64), True, **traits)


def _cell(value: Any) -> str:
    """A typed cell as a clean CSV would have it, so that every format reads alike."""
    if type(value) is str and value.isascii():
        return value
    if isinstance(value, list | dict):
        return (
            " ".join(value)
            if all(isinstance(item, str) for item in value) and isinstance(value, list)
            else json.dumps(value)
        )
    return str(value.total_seconds()) if hasattr(value, "total_seconds") else spell(value) or ""


def _read_parquet(path: Path) -> Iterator[Rows]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        names, done = unique_names(file.schema_arrow.names), 0
        # The index that pandas writes is no column of the user's.
        asides = tuple(name for name in names if name.startswith("__index_level_"))
        for batch in file.iter_batches(_ROWS_A_PIECE) if file.metadata.num_rows else [file.schema_arrow.empty_table()]:
            yield Rows(pa.table(batch).rename_columns(names), np.arange(done, done + len(batch)) + 1, asides=asides)
            done += len(batch)


def _read_sheet(path: Path, request: Request) -> Iterator[Rows]:
    from python_calamine import CalamineError, CalamineWorkbook

    def cells_of(sheet: str, most: int | None = None) -> list[list[str]]:
        rows = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False, nrows=most)
        return [list(map(_cell, row)) for row in rows]

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets, wanted = book.sheet_names, set(map(fold_name, request.wanted))
        if request.sheet is not None and request.sheet not in sheets:
            raise InputError(f'it has no sheet "{request.sheet}". {suggest(request.sheet, sheets)}')
        sheet = request.sheet or max(
            sheets, key=lambda name: len(wanted & {fold_name(cell) for row in cells_of(name, 50) for cell in row})
        )
        rows = cells_of(sheet)
    except CalamineError as error:
        raise InputError(f"it is not a spreadsheet that can be read ({error}).") from None
    if len(sheets) > 1 and not request.sheet:
        request.tell(f'has {len(sheets)} sheets, and "{sheet}" was read. Choose another with --sheet.')
    header = find_header(rows[:200], request)
    if header.titles:
        request.tell(f"has {header.titles} row(s) above the table, which were skipped.")
    return _as_rows(header.names, enumerate(rows[header.rows_before :], header.rows_before + 1))


def _read_json(lines: Callable[[], Iterator[tuple[int, str]]], is_list: bool) -> Iterator[Rows]:
    # Numbers stay as they were typed, like the cells of a CSV file.
    decode = json.JSONDecoder(parse_float=str, parse_int=str).decode

    def records() -> Iterator[tuple[int, Any]]:
        for number, line in [(1, "\n".join(line for _, line in lines()))] if is_list else lines():
            try:
                found = decode(line if line.strip() else "{}")
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"line {number} is not JSON ({error}). Write one object a line, or one list of them."
                ) from None
            for place, record in enumerate(found, 1) if is_list else [(number, found)]:
                if not isinstance(record, dict):
                    raise InputError(f"row {place} is not a JSON object.")
                yield place, record

    # A key may first turn up in the last row, so the keys get a pass of their own.
    keys = list({key: None for _, record in records() for key in record})
    if not keys:
        raise InputError("it is empty.")
    return _as_rows(
        unique_names(keys), ((number, [_cell(record.get(key)) for key in keys]) for number, record in records())
    )


def _unquoted(value: str) -> str:
    if value[:1] not in ("'", '"'):
        return value
    return re.sub(r"\\(.)", lambda found: {"n": "\n", "t": "\t", "r": "\r"}.get(found[1], found[1]), value[1:-1])


def _read_arff(lines: Iterator[tuple[int, str]]) -> Iterator[Rows]:
    kinds: dict[str, str] = {}
    for _, line in lines:
        if found := re.match(r"""(?i)\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)""", line):
            kinds[_unquoted(found[1])] = found[2]
        elif line.strip().lower().startswith("@data"):
            break
    # What a sparse row leaves out is 0, or a nominal attribute's first value.
    zeros = [
        _unquoted(re.findall(_ARFF_VALUE, kind[1:].partition("}")[0])[0]) if kind[:1] == "{" else "0"
        for kind in kinds.values()
    ]

    def rows() -> Iterator[tuple[int, list[str]]]:
        for number, line in lines:
            if (line := line.strip())[:1] == "{":
                given = dict(re.findall(r"(\d+)\s" + _ARFF_VALUE, line[1:].rpartition("}")[0]))
                yield number, [_unquoted(given[str(at)]) if str(at) in given else zero for at, zero in enumerate(zeros)]
            elif line and line[0] != "%":
                is_plain = "'" not in line and '"' not in line
                cells = line.split(",") if is_plain else list(map(_unquoted, re.findall(_ARFF_VALUE, line)[:-1]))
                if len(cells) != len(kinds):
                    raise InputError(f"line {number} has {len(cells)} values, but there are {len(kinds)} attributes.")
                yield number, cells

    nominal = tuple(name for name, kind in kinds.items() if kind[:1] == "{")
    return _as_rows(unique_names(list(kinds)), rows(), categories=nominal)


# What the readers and their libraries raise on a file that is cut short or is not what it seems.
DAMAGE = damage(InputError, csv.Error, gzip.BadGzipFile, zipfile.BadZipFile, pa.ArrowException)
