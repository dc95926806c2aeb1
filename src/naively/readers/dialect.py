"""How a file of delimited text sets its cells apart, and how far some text keeps to that."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from naively.readers.bitmaps import after_last, beside, between_pairs, bitmap

# How a quote is written within a quoted cell: doubled or after a backslash. With "none", no cell is quoted.
Quotes = Literal["double", "backslash", "none"]
Block = bytes | bytearray

_INSIDE_QUOTES = r'[^"]*+(?:""[^"]*+)*+'
_INSIDE_ONE_LINE = r'[^"\r\n]*+(?:""[^"\r\n]*+)*+'
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotes: Quotes = "double"
    # Whether spaces are put in for looks: to line up columns that spaces separate, or before an opening quote.
    is_padded: bool = False

    @property
    def is_quoted(self) -> bool:
        return self.quotes != "none"

    @property
    def escape(self) -> str | None:
        return "\\" if self.quotes == "backslash" else None

    @property
    def _within_cell(self) -> str:
        """A pattern for any character that does not end a cell."""
        return rf"[^{re.escape(self.delimiter)}\r\n]"

    def records(self, text: str) -> Iterator[tuple[list[str], int]]:
        """Each row, and the place in the text at which it ends. A stray quote is let pass."""
        end = 0

        def lines() -> Iterator[str]:
            nonlocal end
            for line in _LINE.finditer(text):
                end = line.end()
                yield self.unpadded(line[0].encode()).decode() if self.is_padded else line[0]

        csv.field_size_limit(max(csv.field_size_limit(), len(text)))
        for row in csv.reader(
            lines(),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE,
            escapechar=self.escape,
        ):
            yield row, end

    def quoted_cells(self, text: str) -> list[str]:
        """What lies between the quotes of each cell that is properly quoted on one line."""
        return re.findall(rf'"(?<!{self._within_cell}")({_INSIDE_ONE_LINE})"(?!{self._within_cell})', text)

    def shows_backslashes(self, text: str) -> bool:
        """Whether a quoted cell has a quote after a backslash, and none has a doubled one."""
        escaped = rf'"(?<!{self._within_cell}")(?:[^"\\]|\\[^"])*+\\"'
        return bool(re.search(escaped, text)) and not re.search(rf'""(?<={self._within_cell}"")(?<![\\"]"")', text)

    def unpadded(self, block: Block) -> Block:
        """The block starts with a row, and may end anywhere."""
        if not self.is_padded:
            return block
        if self.delimiter == " ":
            padding = r"(?<![^\r\n]) +| +(?=[ \r\n])"
        else:
            padding = rf'(?<!{self._within_cell}) +(?="{_INSIDE_ONE_LINE}" *[{re.escape(self.delimiter)}\r\n])'
        if not self.is_quoted:
            return re.sub(padding.encode(), b"", block)
        inside = r'(?:[^"\\]++|\\.?)*+' if self.escape else _INSIDE_QUOTES
        return re.sub(rf'(?s)((?<!{self._within_cell})"{inside}"?)|{padding}'.encode(), rb"\1", block)

    def whole_rows(self, block: Block, end: int) -> int:
        """The length of the rows before `end` that are whole, up to the first that misplaces a quote."""
        block = self._without_escapes(block)
        cut = _after_last_line(block, end)
        if not self.is_quoted or block.find(b'"', 0, cut) < 0:
            return cut
        data = np.frombuffer(block, np.uint8, cut)
        quotes = bitmap(data, b'"')
        inside = between_pairs(quotes)
        line_ends = bitmap(data, b"\r\n" if b"\r" in block else b"\n")
        bare = ~(inside | quotes | line_ends | bitmap(data, self.delimiter.encode()))
        # Where no quote touches text outside quotes, as in a clean file, no pattern need walk through the cells.
        if not (bare & beside(quotes)).any():
            return after_last(line_ends & ~inside)
        rows = re.compile(rf"(?:{self._cells}(?:\r\n?|\n))*+".encode()).match(block, 0, cut)
        return rows.end() if rows else 0

    def is_unfinished(self, rest: Block) -> bool:
        """Whether this is the start of a row with nothing wrong but that more must follow."""
        pattern = rf'{self._cells}(?:"{_INSIDE_QUOTES})?\r?'
        return not self.is_quoted or bool(re.fullmatch(pattern.encode(), self._without_escapes(rest)))

    @property
    def _cells(self) -> str:
        """A pattern for a row's cells. A quote that does not start its cell is a character, as in `5" nail`."""
        quoted = rf'(?<!{self._within_cell})"{_INSIDE_QUOTES}" *(?!{self._within_cell})'
        return rf'(?:[^"\r\n]++|{quoted}|(?<={self._within_cell})")*+'

    def _without_escapes(self, block: Block) -> Block:
        """As long as before, with plain characters for those that a backslash has disarmed."""
        return re.sub(rb"(?s)\\.", b"__", block) if self.escape else block


def _after_last_line(block: Block, end: int) -> int:
    newline = block.rfind(b"\n", 0, end)
    # A carriage return at the very end may be the first half of a line's end.
    return max(newline, block.rfind(b"\r", newline + 1, max(end - 1, 0))) + 1
