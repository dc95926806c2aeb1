"""What a command knows before it reads a data file, and what a format's reader hands back."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self, TypeVar

from naively.arrays import Array
from naively.columns.table import fold_name
from naively.readers.dialect import Quotes

Item = TypeVar("Item")


@dataclass(frozen=True)
class Request:
    # Columns that the command will look for. They show which row is the header.
    wanted: Sequence[str] = ()
    # The columns of a file that has no header.
    names: Sequence[str] | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    year_first: bool | None = None
    sheet: str | None = None
    # The column of a model that reads one text alone, and whether the file is surely plain lines of it.
    text_column: str | None = None
    is_lines: bool = False
    # The folded names of columns whose cells are not to be tidied, since a model knows how it spells them.
    untidied: Container[str] = ()
    # The column of labels, and those that a model knows already.
    target: str | None = None
    labels: Container[str] = ()
    # What stands between the labels of a cell that holds several.
    label_separator: str | None = None
    # What is guessed unless it is given: the quoting, and how many rows the header and the footer have.
    quotes: Quotes | None = None
    header_rows: int | None = None
    footer_rows: int | None = None
    # The marks for a missing value, in place of the usual ones. An empty cell is always one.
    missing: Sequence[str] | None = None
    # The different sets of columns that the files have, as Arrow schemas. None until they have been surveyed.
    schemas: Sequence[Any] | None = None
    # Only in that survey, which takes the first piece of each file: the headers of delimited text that it has met.
    survey: set[str] | None = None
    batch_bytes: int = 7 << 20
    # (i, n) takes every nth batch from the ith.
    share: tuple[int, int] = (0, 1)
    # Called with the number of rows in each batch.
    advance: Callable[[int], None] | None = None
    # Called with each thing that the user should know.
    tell: Callable[[str], None] = lambda _: None

    def is_target(self, name: str) -> bool:
        return self.target is not None and fold_name(name) == fold_name(self.target)


@dataclass(frozen=True)
class Rows:
    """Some rows of a file as an Arrow table, with the number by which the user would find each."""

    cells: Any
    numbers: Array
    # Whether the cells are strings as someone typed them, not values with types of their own.
    are_typed_in: bool = False
    # The decimal mark to assume if the cells do not show it. None means that it is anyone's guess.
    decimal: str | None = "."
    # Columns that are text or categories whatever they look like, and columns that are only for copying to the output.
    texts: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    asides: tuple[str, ...] = ()
    # The file that the rows came from, which a format's reader need not say.
    source: str = ""
    # Columns that the file holds as numbers, so that their cells have a decimal point whatever the others have.
    numeric: frozenset[str] = frozenset()
    # The rows of the header as the file spells them, by which their copies are known.
    headers: Sequence[Sequence[str]] = ()
    # Empty lines that were met among these rows, and have no cells here.
    n_empty: int = 0
    # The value of a column that the file leaves out, where that is no gap.
    absent: float | None = None

    def take(self, places: Array) -> Self:
        return replace(self, cells=self.cells.take(places), numbers=self.numbers[places])


def in_pieces(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    """At least one, though it may be empty."""
    yield list(islice(items, size))
    yield from iter(lambda: list(islice(items, size)), [])
