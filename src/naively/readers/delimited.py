"""CSV, TSV and their kin. Every cell is read as a string: what a column holds is decided later, and once."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

import chardet
import numpy as np
import pyarrow as pa
from pyarrow import csv

from naively.errors import InputError
from naively.readers.layout import Layout, find_layout
from naively.readers.request import Request, Rows

Opener = Callable[[], AbstractContextManager[BinaryIO]]
LONGEST_ROW = 1 << 22
_SAMPLE = 1 << 20
_CLOSING = "\x02end of block\x03"


def text_sample(open_file: Opener, request: Request) -> tuple[str, str, bool]:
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


def read_delimited(open_file: Opener, sample: str, encoding: str, is_whole: bool, request: Request) -> Iterator[Rows]:
    layout = find_layout(sample, is_whole, request)
    if titles := layout.header.titles:
        request.tell(f"has {titles} line(s) above the table, which were skipped.")
    with open_file() as file:
        stream = pa.transcoding_input_stream(pa.PythonFile(file, "r"), encoding, "utf8")
        before = sample[: layout.characters_before].encode()
        if before and stream.read(len(before)).startswith(codecs.BOM_UTF8):
            stream.read(len(codecs.BOM_UTF8))
        yield from _rows(stream, layout)


def _rows(stream: Any, layout: Layout) -> Iterator[Rows]:
    """Blocks are cut here, since Arrow's own streaming reads far ahead and can hang at exit after an error."""
    waiting, done, is_last = b"", layout.header.rows_before, False
    while not is_last:
        waiting += (more := stream.read(LONGEST_ROW))
        is_last = len(more) < LONGEST_ROW
        for cut in [len(waiting)] if is_last else _cuts(waiting, layout.is_quoted):
            if parsed := _parse(memoryview(waiting)[:cut], layout, done):
                break
        else:
            problem = (
                "has a quote that is never closed" if is_last else f"is longer than the limit of {LONGEST_ROW >> 20} MB"
            )
            raise InputError(f"a row after row {done} {problem}.")
        rows, done = parsed
        waiting = waiting[cut:]
        yield rows


def _cuts(block: bytes, is_quoted: bool) -> Iterator[int]:
    """Where the block's last whole row may end. Counting quotes nearly always tells, but a stray one misleads."""
    line_end = b"\n" if b"\n" in block else b"\r"
    last = block.rfind(line_end) + 1
    for wanted in (0, 1) if is_quoted else ():
        cut, quotes = last, np.count_nonzero(np.frombuffer(block, np.uint8, last) == ord('"'))
        while cut and quotes % 2 != wanted:
            cut, before = block.rfind(line_end, 0, cut - 1) + 1, cut
            quotes -= block.count(b'"', cut, before)
        yield from [cut] * bool(cut)
    yield from [last] * bool(last)


def _parse(rows: memoryview, layout: Layout, done: int) -> tuple[Rows, int] | None:
    """The rows, and the number of the last one; or None if the block ends within quotes."""
    names, skipped = layout.header.names, []

    def skip(row: Any) -> str:
        skipped.append(row)
        return "skip"

    # An open quote swallows this closing row.
    closing = "\n" * (bytes(rows[-1:]) not in b"\r\n") + _CLOSING + layout.delimiter * (len(names) - 1) + "\n"
    block = b"".join([rows, closing.encode()])
    if not block.isascii():
        block.decode()  # Python's error is the one that the caller explains
    table = csv.read_csv(
        pa.BufferReader(block),
        # Arrow numbers the rows only when it reads on one thread.
        csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False),
        csv.ParseOptions(
            delimiter=layout.delimiter,
            quote_char='"' if layout.is_quoted else False,
            escape_char=layout.escape or False,
            newlines_in_values=layout.is_quoted,
            ignore_empty_lines=False,
            invalid_row_handler=skip,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    if not table.num_rows or table.column(0)[-1].as_py() != _CLOSING:
        return None
    for row in skipped:
        if row.text.strip(f"{layout.delimiter} \t\x1a"):
            cause = "Put quotes around cells that hold the separator" if layout.is_quoted else "Look for a stray quote"
            raise InputError(
                f"row {done + row.number} has {row.actual_columns} cell(s), but there are {row.expected_columns} "
                f"columns, separated by {layout.delimiter!r}: {row.text[:80]!r}. "
                f"{cause}, complete or remove the row, or give --delimiter."
            )
    total = table.num_rows - 1 + len(skipped)
    numbers = done + 1 + np.delete(np.arange(total), [row.number - 1 for row in skipped])
    return Rows(table[:-1], numbers, are_typed_in=True, decimal=None if layout.delimiter == ";" else "."), done + total
