"""CSV, TSV and their kin. Every cell is read as a string: what a column holds is decided later, and once."""

import codecs
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import chardet
import numpy as np
import pyarrow as pa
from pyarrow import csv

from naively.errors import InputError
from naively.files.layout import Layout, find_layout
from naively.files.request import Request, Rows

LONGEST_ROW = 1 << 22
_SAMPLE = 1 << 20


def text_sample(open_file: Callable[[], BinaryIO], request: Request) -> tuple[str, str, bool]:
    """The start of a file as text, its encoding, and whether that is all of it."""
    with open_file() as file:
        sample = file.read(_SAMPLE)
        is_whole = not file.read(1)
    if not is_whole:
        end = sample.rfind(b"\n") if b"\n" in sample else sample.rfind(b" ")
        sample = sample[: end - end % 4 * (b"\0" in sample)]
    if (encoding := request.encoding) is None:
        guess = chardet.detect(sample, max_bytes=_SAMPLE, compat_names=False)["encoding"]
        encoding = "utf-8" if guess is None or guess in ("ascii", "utf-8-sig") else guess
        if encoding != "utf-8":
            request.tell(
                f"was read as {codecs.lookup(encoding).name}. If that is wrong, name its encoding with --encoding."
            )
    return sample.decode(encoding).removeprefix("\ufeff"), encoding, is_whole


def read_delimited(
    open_file: Callable[[], BinaryIO], sample: str, encoding: str, is_whole: bool, request: Request
) -> Iterator[Rows]:
    layout = find_layout(sample, is_whole, request)
    if titles := layout.header.titles:
        request.tell(f"has {titles} line(s) above the table, which were skipped.")
    with open_file() as file:
        stream = pa.transcoding_input_stream(pa.PythonFile(file, "r"), encoding, "utf8")
        before = sample[: layout.characters_before].encode()
        if before and stream.read(len(before)).startswith(codecs.BOM_UTF8):
            stream.read(len(codecs.BOM_UTF8))
        yield from _rows(stream, layout, is_empty=is_whole and not sample[layout.characters_before :].strip())


def _rows(stream: Any, layout: Layout, is_empty: bool) -> Iterator[Rows]:
    schema = pa.schema([(name, pa.large_string()) for name in layout.header.names])
    if is_empty:
        yield Rows(schema.empty_table(), np.empty(0, np.int64))
        return
    blank: list[int] = []
    ragged: list[Any] = []

    def judge(row: Any) -> str:
        is_blank = not row.text.strip(f"{layout.delimiter} \t\x1a")
        (blank if is_blank else ragged).append(row.number if is_blank else row)
        return "skip" if is_blank else "error"

    parsing = csv.ParseOptions(
        delimiter=layout.delimiter,
        quote_char='"' if layout.is_quoted else False,
        escape_char=layout.escape or False,
        newlines_in_values=layout.is_quoted,
        ignore_empty_lines=False,
        invalid_row_handler=judge,
    )
    # Arrow numbers the rows only when it reads on one thread.
    reading = csv.ReadOptions(column_names=layout.header.names, block_size=LONGEST_ROW, use_threads=False)
    try:
        done = 0
        for batch in csv.open_csv(stream, reading, parsing, csv.ConvertOptions(column_types=schema)):
            places = np.arange(done, done + len(batch)) + 1
            places += np.searchsorted(np.array(blank, np.int64) - np.arange(len(blank)), places, "right")
            done += len(batch)
            decimal = None if layout.delimiter == ";" else "."
            yield Rows(pa.table(batch), places + layout.header.rows_before, are_typed_in=True, decimal=decimal)
    except pa.ArrowInvalid as error:
        raise _explained(error, ragged, layout) from None


def _explained(error: Exception, ragged: list[Any], layout: Layout) -> Exception:
    if ragged:
        row = ragged[0]
        cause = (
            "Put quotes around cells that hold the separator"
            if layout.is_quoted
            else "Look for a quote that is not closed"
        )
        return InputError(
            f"row {row.number + layout.header.rows_before} has {row.actual_columns} cell(s), but there are "
            f"{row.expected_columns} columns, separated by {layout.delimiter!r}: {row.text[:80]!r}. "
            f"{cause}, complete or remove the row, or give --delimiter."
        )
    if "UTF8" in str(error):
        return UnicodeError()
    if "straddl" in str(error):
        return InputError(
            f"a row is longer than the limit of {LONGEST_ROW >> 20} MB. Look for a quote that is not closed."
        )
    return error
