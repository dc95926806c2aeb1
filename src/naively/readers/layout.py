"""Finding the table in a file of delimited text: its separator, its quoting and its header."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from naively.columns.table import fold_name
from naively.errors import InputError
from naively.readers.request import Request

# In order of preference: a comma is the likeliest to be part of a value.
_DELIMITERS = "\t;|,"
_ROWS_TO_JUDGE = 200
MOST_TITLE_ROWS = 50


@dataclass(frozen=True)
class HeaderRow:
    names: list[str]
    # Above the first row of data: all rows, and those that are neither blank nor the header.
    rows_before: int
    titles: int
    # How well it fits: the wanted columns that it has, then the share of rows that are as wide as it.
    fit: tuple[int, bool, float]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    is_quoted: bool
    escape: str | None
    header: HeaderRow
    # Before the first row of data.
    characters_before: int


def _records(text: str, delimiter: str, is_quoted: bool, escape: str | None) -> Iterator[tuple[list[str], int]]:
    """Each row, and the place in the text at which it ends."""
    stream = io.StringIO(text, newline="")
    quoting = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    for row in csv.reader(stream, delimiter=delimiter, quoting=quoting, escapechar=escape):  # type: ignore[arg-type]
        yield row, stream.tell()


def find_header(rows: Sequence[Sequence[str]], request: Request) -> HeaderRow:
    """Which of a file's first rows names the columns. Rows above it are titles."""
    filled = [(at, row) for at, row in enumerate(rows) if any(cell.strip() for cell in row)]
    if not filled:
        raise InputError("it is empty.")
    wanted = {fold_name(name) for name in request.names or request.wanted}
    matches, first = max(
        (len(wanted.intersection(map(fold_name, row))), -place)
        for place, (_, row) in enumerate(filled[:MOST_TITLE_ROWS])
    )
    if request.names is not None and matches < len(wanted):
        width, names = len(request.names), list(request.names)
        first = next((place for place, (_, row) in enumerate(filled) if len(row) == width), 0)
        body, rows_before, matches, titles = filled[first:], filled[first][0], 0, first
    else:
        if not matches:
            sizes = [sum(bool(cell.strip()) for cell in row) for _, row in filled]
            first = -next(place for place, size in enumerate(sizes) if 2 * size > sorted(sizes)[len(sizes) // 2])
        at, header = filled[-first]
        body, rows_before, titles = filled[1 - first :], at + 1, -first
        # A separator at the end of the header alone, or of every other row, adds no column.
        width = Counter(len(row) for _, row in body).most_common(1)[0][0] if body else len(header)
        spare = list(header[width:]) + [cell for _, row in body for cell in row[len(header) :]]
        width = len(header) if any(cell.strip() for cell in spare) else width
        names = [*header, *[""] * width][:width]
    share = sum(len(row) == width for _, row in body) / len(body) if body else 1.0
    return HeaderRow(unique_names(names), rows_before, titles, (matches, width > 1 and share > 0.5, share))


def unique_names(names: Sequence[str]) -> list[str]:
    tidy = [name.strip().lstrip("\ufeff") or f"unnamed {place + 1}" for place, name in enumerate(names)]
    if repeated := [name for name, count in Counter(tidy).items() if count > 1]:
        raise InputError(
            f'its header has "{repeated[0][:60]}" more than once. Give each column its own name. '
            "If the file has no header, list its columns with --names."
        )
    return tidy


def find_layout(sample: str, is_whole: bool, request: Request) -> Layout:
    csv.field_size_limit(max(csv.field_size_limit(), len(sample)))
    found: list[tuple[tuple[int, bool, float], Layout]] = []
    refusal = None
    for delimiter in [request.delimiter] if request.delimiter else _DELIMITERS:
        if delimiter not in sample and found:
            continue
        for is_quoted, escape in _quotings(sample, delimiter, is_whole):
            records = list(islice(_records(sample, delimiter, is_quoted, escape), _ROWS_TO_JUDGE))
            try:
                header = find_header([row for row, _ in records], request)
            except InputError as error:
                refusal = error
                continue
            start = records[header.rows_before - 1][1] if header.rows_before else 0
            found.append((header.fit, Layout(delimiter, is_quoted, escape, header, start)))
    if refusal and not any(fit[0] or fit[1] for fit, _ in found):
        raise refusal
    return max(found, key=lambda candidate: candidate[0])[1]


def _quotings(sample: str, delimiter: str, is_whole: bool) -> Iterator[tuple[bool, str | None]]:
    """The ways of quoting under which the sample is well formed. A stray quote would otherwise swallow rows."""
    if '"' not in sample:
        # Tab-separated files mostly do without quoting, so a quote later on is likelier to be just a character.
        yield delimiter != "\t", None
        return
    for escape in (None, "\\") if '\\"' in sample else (None,):
        try:
            for _ in csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, escapechar=escape, strict=True):
                pass
        except csv.Error as error:
            if is_whole or "end of data" not in str(error):
                continue
        yield True, escape
        return
    yield False, None
