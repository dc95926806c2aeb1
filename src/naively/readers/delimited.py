"""CSV, TSV and their kin. Every cell is read as a string: what a column holds is decided later, and once."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, BinaryIO

import chardet
import numpy as np
import pyarrow as pa
from pyarrow import csv

from naively.errors import InputError
from naively.readers.dialect import Block, Dialect
from naively.readers.footers import find_footer, without_rows
from naively.readers.layout import TableLayout, find_layout
from naively.readers.request import Request, Rows
from naively.readers.swallowed import find_swallowed

Opener = Callable[[], AbstractContextManager[BinaryIO]]
LONGEST_ROW = 1 << 22
_SAMPLE = 1 << 20
# Ordinary ASCII, such as "Car+Bus-Pass" or "~{name~}", is often valid in these.
_LIKE_ASCII = ("utf-7", "hz")
# So much of a block waits for the next, so that the last has the whole footer and rows to compare it with.
_SHARE_HELD_BACK = 1 / 16
_END_OF_FILE_MARK = "\x1a"
_CHARACTERS_SHOWN = 80


def guess_encoding(data: bytes) -> str:
    found = chardet.detect(data, max_bytes=len(data) + 1, compat_names=False, exclude_encodings=_LIKE_ASCII)
    return found["encoding"] or "utf-8"


def text_sample(open_file: Opener, request: Request) -> tuple[str, str, bool]:
    """The start of a file as text, its encoding, and whether that is all of it."""
    with open_file() as file:
        sample = file.read(_SAMPLE)
        is_whole = not file.read(1)
    if not is_whole:
        end = sample.rfind(b"\n") if b"\n" in sample else sample.rfind(b" ")
        sample = sample[: end - end % 4 * (b"\0" in sample)]
    if (encoding := request.encoding) is None:
        guess = guess_encoding(sample)
        encoding = "utf-8" if guess in ("ascii", "utf-8-sig") else guess
        if encoding != "utf-8":
            request.tell(
                f"was read as {codecs.lookup(encoding).name}. If that is wrong, name its encoding with --encoding."
            )
    return sample.decode(encoding).removeprefix("\ufeff"), encoding, is_whole


def read_delimited(open_file: Opener, sample: str, encoding: str, is_whole: bool, request: Request) -> Iterator[Rows]:
    # Finding the layout is most of the cost of a small file.
    if request.survey and sample.startswith(tuple(request.survey)):
        return
    layout = find_layout(sample, is_whole, request)
    if request.survey is not None and (header := sample[: layout.characters_before]).endswith("\n"):
        request.survey.add(header)
    with open_file() as file:
        stream = (
            file if encoding == "utf-8" else pa.transcoding_input_stream(pa.PythonFile(file, "r"), encoding, "utf8")
        )
        before = sample[: layout.characters_before].encode()
        if before and stream.read(len(before)).startswith(codecs.BOM_UTF8):
            stream.read(len(codecs.BOM_UTF8))
        yield from _rows(stream, layout, request)


def _rows(stream: Any, layout: TableLayout, request: Request) -> Iterator[Rows]:
    """Blocks are cut here, since Arrow's own streaming reads far ahead and can hang at exit after an error."""
    dialect = layout.dialect
    held_back = int(LONGEST_ROW * _SHARE_HELD_BACK)
    # One buffer serves every block: fresh memory for each would cost a third as much as the parsing.
    buffer = bytearray(LONGEST_ROW + held_back)
    rest: Block = b""
    done = layout.header.rows_before
    is_last = False
    while not is_last:
        buffer[: len(rest)] = rest
        size = len(rest) + stream.readinto(memoryview(buffer)[len(rest) :])
        is_last = size < len(buffer)
        block = dialect.unpadded(_ended(buffer[:size]) if is_last else buffer)
        cut = dialect.whole_rows(block, len(block) if is_last else max(len(block) - held_back, 0))
        rest = block[cut:]
        is_stuck = bool(rest) if is_last else len(rest) == len(buffer)
        is_first = done == layout.header.rows_before
        rows, ragged = _parse(block, cut, layout, done)
        done += len(rows.numbers) + len(ragged)
        if dialect.is_quoted and request.quotes is None and b'"' in block:
            _refuse_swallowed(rows, dialect, "\n" if b"\n" in block else "\r")
        if is_last and not is_stuck:
            rows, ragged = _without_footer(rows, ragged, dialect, request, is_first)
        rows = _with_empty_rows(rows, ragged, dialect)
        if is_stuck:
            raise InputError(f"row {done + 1} {_why_stuck(rest, dialect, is_last)}")
        yield rows


def _ended(block: bytearray) -> bytearray:
    """A file's last block, in which the last row ends as the others do."""
    block = block.removesuffix(_END_OF_FILE_MARK.encode())
    return block + b"\n" if block and not block.endswith(b"\n") else block


def _parse(block: Block, cut: int, layout: TableLayout, done: int) -> tuple[Rows, dict[int, str]]:
    """The rows before `cut`; and by their number, the texts of those with too few or too many cells."""
    names, dialect = layout.header.names, layout.dialect
    schema = pa.schema(dict.fromkeys(names, pa.large_string()))
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[done + row.number] = row.text
        return "skip"

    if not block.isascii():
        str(memoryview(block)[:cut], "utf-8")  # Python's error is the one that the caller explains
    table = pa.Table.from_batches([], schema)
    if cut:
        table = csv.read_csv(
            pa.BufferReader(memoryview(block)[:cut]),
            # Arrow numbers the rows only when it reads on one thread.
            csv.ReadOptions(column_names=names, block_size=cut + 1, use_threads=False),
            csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char='"' if dialect.is_quoted else False,
                escape_char=dialect.escape or False,
                newlines_in_values=dialect.is_quoted,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=schema, check_utf8=False),
        )
    numbers = np.arange(done + 1, done + 1 + table.num_rows + len(ragged))
    numbers = np.delete(numbers, [number - done - 1 for number in ragged])
    decimal = None if dialect.delimiter == ";" else "."
    return Rows(table, numbers, are_typed_in=True, decimal=decimal, headers=layout.header.rows), ragged


def _without_footer(
    rows: Rows, ragged: dict[int, str], dialect: Dialect, request: Request, is_whole: bool
) -> tuple[Rows, dict[int, str]]:
    cells = {number: next(dialect.records(text), ([], 0))[0] for number, text in ragged.items()}
    footer = find_footer(rows, cells, request, is_whole)
    # A note may run over several lines, but so do the rows that a stray quote has joined.
    if request.footer_rows is None:
        footer -= {number for number, text in ragged.items() if _holds_rows(text, dialect, rows.cells.num_columns)}
    return without_rows(rows, footer), {number: text for number, text in ragged.items() if number not in footer}


def _holds_rows(text: str, dialect: Dialect, width: int) -> bool:
    return sum(line.count(dialect.delimiter) == width - 1 for line in text.splitlines()) > 1


def _with_empty_rows(rows: Rows, ragged: dict[int, str], dialect: Dialect) -> Rows:
    """A row of another width is an error, unless it holds nothing. Then it is counted with the other empty ones."""
    for number, text in ragged.items():
        if text.strip(f"{dialect.delimiter} \t{_END_OF_FILE_MARK}"):
            raise InputError(f"row {number} {_why_ragged(text, dialect, rows.cells.num_columns)}")
    return replace(rows, n_empty=len(ragged))


def _why_ragged(text: str, dialect: Dialect, width: int) -> str:
    cells, _ = next(dialect.records(text))
    if dialect.is_quoted and len(text.splitlines()) > 1:
        cure = "It runs over several lines, so look for a stray quote"
    elif not dialect.is_quoted and '"' in text:
        cure = "If its cells are quoted, give --quotes double. Or else look for a stray quote"
    elif len(cells) > width:
        cure = "Put quotes around cells that hold the separator, remove the row, or give --delimiter"
    else:
        cure = "Complete or remove the row, give --delimiter, or skip the file's last rows with --footer-rows"
    return (
        f"has {len(cells)} cell(s), but there are {width} columns, separated by {dialect.delimiter!r}: "
        f"{text[:_CHARACTERS_SHOWN]!r}. {cure}."
    )


def _why_stuck(rest: Block, dialect: Dialect, is_last: bool) -> str:
    start = rest[:_CHARACTERS_SHOWN].splitlines()[0].decode(errors="ignore")
    cure = "If no cell of the file is quoted, give --quotes none."
    if not dialect.is_unfinished(rest):
        return f"has a stray quote: {start!r}. Remove it, or double it within a quoted cell. {cure}"
    if is_last:
        return f"has a quote that is never closed: {start!r}. Close or remove it. {cure}"
    return f"is longer than the limit of {LONGEST_ROW >> 20} MB, or has a quote that is not closed within it."


def _refuse_swallowed(rows: Rows, dialect: Dialect, line_end: str) -> None:
    if found := find_swallowed(rows.cells, dialect.delimiter, line_end):
        place, lines = found
        raise InputError(
            f"row {rows.numbers[place]} has a quote that makes one cell of {lines:,} lines, which look like rows. "
            f"If they are, remove the quote or give --quotes none. If not, give --quotes {dialect.quotes}."
        )
