"""Finding the table in a file of delimited text or a sheet: its separator, its quoting and its header."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, islice, product
from statistics import mode

from naively.columns.table import fold_name
from naively.errors import InputError
from naively.readers.dialect import Dialect, Quotes
from naively.readers.likeness import is_empty
from naively.readers.request import Request
from naively.readers.subheaders import count_subheaders, with_parts_named

# In order of preference: a comma is the likeliest to be part of a value.
_DELIMITERS = "\t;|,"
ROWS_TO_JUDGE = 200
MOST_TITLE_ROWS = 50
# A writer that puts a space after its separators does so from the first row.
_CHARACTERS_FOR_PADDING = 1 << 14


@dataclass(frozen=True)
class HeaderRow:
    names: list[str]
    # Above the first row of data: all rows, and those that are neither blank nor the header.
    rows_before: int
    titles: int
    # How well it fits: the wanted columns that it has, then the share of rows that are as wide as it.
    fit: tuple[int, bool, float]
    # The rows of the header, as the file spells them.
    rows: tuple[Sequence[str], ...] = ()


@dataclass(frozen=True)
class TableLayout:
    dialect: Dialect
    header: HeaderRow
    # Before the first row of data.
    characters_before: int


def find_header(rows: Sequence[Sequence[str]], request: Request) -> HeaderRow:
    """Which of a file's first rows make its header. The user is told of all that is skipped but the names."""
    header = _row_of_names(rows, request)
    if not header.names:
        raise InputError("it is empty.")
    if header.titles:
        request.tell(f"has {header.titles} line(s) above the table, which were skipped.")
    below = rows[header.rows_before :]
    if request.header_rows is None:
        count = count_subheaders(header.names, below)
    else:
        count = max(request.header_rows - len(header.rows), 0)
    names = header.names
    if subheaders := below[:count]:
        cure = f" If they are data, give --header-rows {len(header.rows)}." * (request.header_rows is None)
        request.tell(
            f"has {len(subheaders)} more row(s) of header, from row {header.rows_before + 1}, which were skipped.{cure}"
        )
        # A model may know these columns by their places.
        if set(request.wanted).isdisjoint(_unnamed(place) for place in range(len(names))):
            names = with_parts_named(names, subheaders[0])
    return replace(
        header,
        names=unique_names(names),
        rows_before=header.rows_before + len(subheaders),
        rows=tuple([*row, *[""] * len(names)][: len(names)] for row in (*header.rows, *subheaders)),
    )


def _row_of_names(rows: Sequence[Sequence[str]], request: Request) -> HeaderRow:
    filled = [(at, row) for at, row in enumerate(rows) if not is_empty(row)]
    if not filled:
        return HeaderRow([], 0, 0, (-1, False, 0.0))
    wanted = {fold_name(name) for name in request.names or request.wanted}
    matches, first = max(
        (len(wanted.intersection(map(fold_name, row))), -place)
        for place, (_, row) in enumerate(filled[:MOST_TITLE_ROWS])
    )
    own_rows: tuple[Sequence[str], ...] = ()
    if request.names is not None and matches < len(wanted):
        width, names = len(request.names), list(request.names)
        first = next((place for place, (_, row) in enumerate(filled) if len(row) == width), 0)
        at, row = filled[first]
        # The user may be renaming a few of the file's own columns.
        if 2 * sum(fold_name(cell) == fold_name(name) for cell, name in zip(row, names, strict=False)) >= width:
            own_rows = (row,)
        body, rows_before = filled[first + len(own_rows) :], at + len(own_rows)
        matches, titles = 0, first
    else:
        if not matches:
            sizes = [sum(bool(cell.strip()) for cell in row) for _, row in filled]
            middle = sorted(sizes)[len(sizes) // 2]
            first = -next(place for place, size in enumerate(sizes) if 2 * size > middle)
        at, header = filled[-first]
        body, rows_before, titles = filled[1 - first :], at + 1, -first
        # A separator at the end of the header alone, or of every other row, adds no column.
        width = Counter(len(row) for _, row in body).most_common(1)[0][0] if body else len(header)
        spare = list(header[width:]) + [cell for _, row in body if len(row) == width for cell in row[len(header) :]]
        width = width if is_empty(spare) else len(header)
        names = [*header, *[""] * width][:width]
        own_rows = (header,)
    share = sum(len(row) == width for _, row in body) / len(body) if body else 1.0
    return HeaderRow(names, rows_before, titles, (matches, width > 1 and share > 0.5, share), own_rows)


def _unnamed(place: int) -> str:
    return f"unnamed {place + 1}"


def unique_names(names: Sequence[str]) -> list[str]:
    tidy = [name.strip().lstrip("\ufeff") or _unnamed(place) for place, name in enumerate(names)]
    if repeated := [name for name, count in Counter(tidy).items() if count > 1]:
        raise InputError(
            f'its header has "{repeated[0][:60]}" more than once. Give each column its own name, '
            "in the file or with --names. If the file has no header, list its columns with --names."
        )
    return tidy


def find_layout(sample: str, is_whole: bool, request: Request) -> TableLayout:
    def first_records(dialect: Dialect) -> list[tuple[list[str], int]]:
        return list(islice(dialect.records(sample), ROWS_TO_JUDGE))

    def fit(dialect: Dialect) -> tuple[int, bool, float]:
        return _row_of_names([row for row, _ in first_records(dialect)], request).fit

    dialect = max(_dialects(sample, request), key=fit)
    dialect = replace(dialect, quotes=request.quotes or _quotes(sample, is_whole, dialect, request))
    records = first_records(dialect)
    header = find_header([row for row, _ in records], request)
    return TableLayout(dialect, header, records[header.rows_before - 1][1] if header.rows_before else 0)


def _dialects(sample: str, request: Request) -> Iterator[Dialect]:
    """Enough of them to show the separator, even where a stray quote would hide the rows."""
    # The first is tried in any case, so that a file of one column has a dialect.
    others = [delimiter for delimiter in _DELIMITERS[1:] if delimiter in sample]
    for delimiter in request.delimiter or [_DELIMITERS[0], *others]:
        ways: list[Quotes] = ["double", "none"] if '"' in sample else ["none"]
        paddings = [False, True] if delimiter == " " else [_has_spaces_before_quotes(sample, delimiter)]
        for quotes, is_padded in product([request.quotes] if request.quotes else ways, paddings):
            yield Dialect(delimiter, quotes, is_padded)


def _has_spaces_before_quotes(sample: str, delimiter: str) -> bool:
    start = sample[:_CHARACTERS_FOR_PADDING].encode()
    return f'{delimiter} "'.encode() in start and Dialect(delimiter, is_padded=True).unpadded(start) != start


def _quotes(sample: str, is_whole: bool, dialect: Dialect, request: Request) -> Quotes:
    """The rule that every row of the file will be held to."""
    if '"' not in sample:
        # Tab-separated files mostly do without quoting, so a quote later on is likelier to be just a character.
        return "none" if dialect.delimiter == "\t" else "double"
    ways: list[Quotes] = ["double"]
    if '\\"' in sample:
        ways = ["backslash", "double"] if dialect.shows_backslashes(sample) else ["double", "backslash"]
    for quotes in ways:
        quoted = replace(dialect, quotes=quotes)
        block = quoted.unpadded(f"{sample}\n".encode())
        rest = block[quoted.whole_rows(block, len(block)) :]
        if not rest or (not is_whole and quoted.is_unfinished(rest)):
            return quotes
    if _relies_on_quotes(block.decode(), dialect):
        return ways[0]
    request.tell("has a stray quote, so its quotes were all read as ordinary characters.")
    return "none"


def _relies_on_quotes(sample: str, dialect: Dialect) -> bool:
    """Whether its writer quotes cells, so that a stray quote is damage to one row and not the file's way."""
    cells = dialect.quoted_cells(sample)
    lines = sample.splitlines()
    if 2 * len(cells) >= len(lines) or dialect.quoted_cells(lines[0]) or any('""' in cell for cell in cells):
        return True
    # Quotes that hide a separator or a line's end leave rows of another width once they are mere characters.
    widths = [(line.count(dialect.delimiter), '"' in line) for line in lines if line]
    usual = mode(width for width, _ in widths)
    return any(has_quote and width != usual for width, has_quote in dropwhile(lambda line: line[0] != usual, widths))
