"""A text file as numbered lines, and pieces of it that are small however wide its rows are."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import TextIO

from naively.errors import InputError
from naively.readers.delimited import LONGEST_ROW

TextOpener = Callable[[], AbstractContextManager[TextIO]]
Line = tuple[int, str]

# The most characters in a piece, or cells where most of them are left unwritten.
PIECE_SIZE = 1 << 20
# Where a file makes columns merely by mentioning them. Each takes about 40 KB of memory to learn.
MOST_COLUMNS = 10_000


def numbered_lines(open_text: TextOpener) -> Iterator[Line]:
    with open_text() as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_ROW), ""), 1):
            if len(line) == LONGEST_ROW:
                raise InputError(f"line {number} is longer than the limit of {LONGEST_ROW >> 20} MB.")
            yield number, line.rstrip("\n")


def line_pieces(lines: Iterable[Line], n_columns: int) -> Iterator[list[Line]]:
    """At least one, though it may be empty."""
    piece: list[Line] = []
    size = 0
    for line in lines:
        if size >= PIECE_SIZE:
            yield piece
            piece, size = [], 0
        piece.append(line)
        size += max(len(line[1]), n_columns)
    yield piece
