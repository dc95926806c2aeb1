"""Recognising a file by its content, and handing it to the reader of its format."""

import csv
import gzip
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from naively.columns.table import fold_name
from naively.errors import InputError, listing
from naively.readers.arff import read_arff
from naively.readers.delimited import LONGEST_ROW, Opener, read_delimited, text_sample
from naively.readers.documents import is_mail, read_documents
from naively.readers.json_records import read_json
from naively.readers.layout import unique_names
from naively.readers.request import Request, Rows
from naively.readers.sheets import read_sheet
from naively.readers.typed_in import ROWS_A_PIECE, as_rows
from naively.unpacking import damage, unpacked

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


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
        return read_sheet(path, request)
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
        return as_rows(
            [request.text_column], ((number, [line]) for number, line in lines()), texts=(request.text_column,)
        )
    if re.match(r'\s*(\{\s*["}]|\[\s*\{)', sample):
        return read_json(lines, is_list=sample.lstrip().startswith("["))
    if re.match(r"(?i)(?:\s|%.*+)*+@relation\s", sample):
        return read_arff(lines())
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


def _read_parquet(path: Path) -> Iterator[Rows]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        names, done = unique_names(file.schema_arrow.names), 0
        # The index that pandas writes is no column of the user's.
        asides = tuple(name for name in names if name.startswith("__index_level_"))
        for batch in file.iter_batches(ROWS_A_PIECE) if file.metadata.num_rows else [file.schema_arrow.empty_table()]:
            yield Rows(pa.table(batch).rename_columns(names), np.arange(done, done + len(batch)) + 1, asides=asides)
            done += len(batch)


# What the readers and their libraries raise on a file that is cut short or is not what it seems.
DAMAGE = damage(InputError, csv.Error, gzip.BadGzipFile, zipfile.BadZipFile, pa.ArrowException)
