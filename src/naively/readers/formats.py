"""Recognising a file by its content, and handing it to the reader of its format."""

import csv
import gzip
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

import pyarrow as pa

from naively.columns.table import fold_name
from naively.errors import InputError, listing
from naively.readers.arff import is_arff, read_arff
from naively.readers.columnar import read_arrow_stream, read_feather, read_old_feather, read_parquet
from naively.readers.delimited import Opener, read_delimited, text_sample
from naively.readers.documents import is_mail, read_documents
from naively.readers.folders import read_folder
from naively.readers.json_records import is_json, read_json, starts_with_object
from naively.readers.labelled_lines import is_fasttext, is_libsvm, read_fasttext, read_libsvm
from naively.readers.lines import numbered_lines
from naively.readers.request import Request, Rows
from naively.readers.sheets import read_sheet
from naively.readers.signatures import START_BYTES, Binary, binary_format, refuse_foreign
from naively.readers.typed_in import as_rows
from naively.unpacking import damage, unpacked

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_COLUMNAR = {
    Binary.PARQUET: read_parquet,
    Binary.FEATHER: read_feather,
    Binary.OLD_FEATHER: read_old_feather,
    Binary.ARROW_STREAM: read_arrow_stream,
}


def read_rows(path: Path, request: Request) -> Iterator[Rows]:
    return read_folder(path, request, _read_member) if path.is_dir() else _read_file(path, request)


def _read_member(path: Path, request: Request) -> Iterator[Rows]:
    """One of a folder's files. Its faults are InputErrors, so that the folder can say which file has them."""
    try:
        yield from _read_file(path, request)
    except UnicodeError:
        raise InputError("part of the text is not in the encoding of the rest. Give --encoding.") from None
    except _UNREADABLE as error:
        raise InputError(str(error)) from None


def _read_file(path: Path, request: Request) -> Iterator[Rows]:
    with path.open("rb") as file:
        start = file.read(START_BYTES)
    if kind := binary_format(start):
        return _read_binary(kind, path, request)
    members = _zip_members(path) if start.startswith(b"PK\x03\x04") else []
    if start.startswith(_OLD_EXCEL) or {"[Content_Types].xml", "mimetype"} & set(members):
        return read_sheet(path, request)
    if len(members) > 1:
        raise InputError(f"it holds several files: {listing(members)}. Unpack it, and name those to read.")
    with _opened(path, members) as file:
        content = file.read(START_BYTES)
    if kind := binary_format(content):
        raise InputError(f"it is {kind}, compressed as a whole. Unpack it first.")
    refuse_foreign(content, may_be_any_text=bool(request.text_column or request.names or request.delimiter))
    if (
        is_mail(content)
        and not members
        and path.suffix.lower() not in (".csv", ".tsv")
        and not (request.text_column and path.suffix == ".txt")
    ):
        return read_documents(path, request)
    return _read_text(lambda: _opened(path, members), members[0] if members else path.name, request)


def _read_binary(kind: Binary, path: Path, request: Request) -> Iterator[Rows]:
    if kind in _COLUMNAR:
        return _COLUMNAR[kind](path)
    from naively.readers.sqlite import read_sqlite

    return read_sqlite(path, request)


@contextmanager
def _opened(path: Path, members: list[str]) -> Iterator[BinaryIO]:
    with zipfile.ZipFile(path).open(members[0]) if members else path.open("rb") as file:
        yield unpacked(file)


def _zip_members(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        return [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]


def _read_text(open_file: Opener, name: str, request: Request) -> Iterator[Rows]:
    sample, encoding, is_whole = text_sample(open_file, request)

    @contextmanager
    def open_text() -> Iterator[TextIO]:
        with open_file() as raw, io.TextIOWrapper(raw, "utf-8-sig" if encoding == "utf-8" else encoding) as file:
            yield file

    may_be_labelled = not (request.names or request.delimiter or request.is_lines)
    if may_be_labelled and is_fasttext(sample):
        return read_fasttext(open_text, request)
    if request.text_column and (request.is_lines or _are_plain_lines(sample, name, request)):
        request.tell("was read as one text a line.")
        rows = ((number, [line]) for number, line in numbered_lines(open_text))
        return as_rows([request.text_column], rows, texts=(request.text_column,))
    if is_json(sample, name):
        return read_json(open_text, request)
    if is_arff(sample):
        return read_arff(numbered_lines(open_text))
    if may_be_labelled and is_libsvm(sample):
        return read_libsvm(open_text, request)
    return read_delimited(open_file, sample, encoding, is_whole, request)


def _are_plain_lines(sample: str, name: str, request: Request) -> bool:
    """For a model of one text column: a file that is not called a table, and has no header that names the column."""
    if (
        request.names
        or request.delimiter
        or re.search(r"(?i)\.(csv|tsv|tab|arff|jsonl?|ndjson)\b", name)
        or starts_with_object(sample)
        or is_arff(sample)
    ):
        return False
    return fold_name(request.text_column) not in {
        fold_name(cell.strip('"')) for cell in re.split(r"[,;\t|]", sample.partition("\n")[0].strip())
    }


# What the readers and their libraries raise on a file that is cut short or is not what it seems.
DAMAGE = damage(InputError, csv.Error, gzip.BadGzipFile, zipfile.BadZipFile, pa.ArrowException, RecursionError)
_UNREADABLE = damage(*DAMAGE, OSError)
