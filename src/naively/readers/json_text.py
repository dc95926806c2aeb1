"""JSON read a value at a time, so that a file of any size takes little memory.

Python's own decoder does the parsing. Unlike the streaming libraries, it takes the NaN that Python writes.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from naively.errors import InputError
from naively.readers.delimited import LONGEST_ROW

# Numbers stay as they were typed. As bytes they can be told from strings, and a class of our own is half as fast.
_DECODER = json.JSONDecoder(parse_float=str.encode, parse_int=str.encode)
_SPACE = re.compile(r"[ \t\r\n]*")
_COMMA = re.compile(r"[ \t\r\n]*,[ \t\r\n]*")
# As Python objects, a run's values may take fifty times the room of their text.
RUN_CHARACTERS = 1 << 18


class TooLong(InputError):
    """A value does not fit within the limit on a row."""


class JsonText:
    """A place in a file of JSON. At least the longest row allowed is always in memory ahead of it."""

    def __init__(self, file: TextIO, start: int = 0) -> None:
        self._file = file
        self._text = ""
        self._is_whole = False
        self._at = start
        self._characters_dropped = 0
        self._lines_dropped = 0

    @property
    def position(self) -> int:
        return self._characters_dropped + self._at

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end of the file."""
        while True:
            if self._at < len(self._text) and (space := _SPACE.match(self._text, self._at)):
                self._at = space.end()
            if self._is_whole or len(self._text) - self._at > LONGEST_ROW + RUN_CHARACTERS:
                return self._text[self._at : self._at + 1]
            self._read_more()

    def value(self) -> Any:
        self.peek()
        return self._decode()

    def runs(self, is_list: bool = True) -> Iterator[list[Any]]:
        """The items of the list that starts here, some at a time; or else the values from here to the end."""
        if is_list:
            for _ in self._members("[", "]"):
                yield self._run(_COMMA)
        else:
            while self.peek():
                yield self._run(_SPACE)

    def each_key(self) -> Iterator[str]:
        """Of the object that starts here. The caller reads each key's value before asking for the next."""
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                raise self.fault("Expecting a key in double quotes")
            key = self._decode()
            self._take(":")
            yield key

    def fault(self, problem: str) -> InputError:
        return InputError(
            f"line {self._line()} is not JSON ({problem}), at {self._text[self._at : self._at + 40]!r}. "
            "Write one object a line, or one list of them."
        )

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self._take(closing)

    def _take(self, sign: str) -> None:
        if self.peek() != sign:
            raise self.fault(f"Expecting {sign!r}")
        self._at += 1

    def _run(self, separator: re.Pattern[str]) -> list[Any]:
        self.peek()
        stop = min(self._at + RUN_CHARACTERS, len(self._text))
        values = [self._decode()]
        while (gap := separator.match(self._text, self._at)) and (start := gap.end()) < stop:
            self._at = start
            values.append(self._decode())
        return values

    def _decode(self) -> Any:
        try:
            value, self._at = _DECODER.raw_decode(self._text, self._at)
        except RecursionError:
            raise self.fault("Nested too deeply") from None
        except json.JSONDecodeError as error:
            # A string that is cut off is reported at its start.
            is_cut = error.pos - self._at > LONGEST_ROW or error.msg.startswith("Unterminated")
            if is_cut and not self._is_whole:
                limit = LONGEST_ROW >> 20
                raise TooLong(f"a row on line {self._line()} is longer than the limit of {limit} MB.") from None
            self._at = error.pos
            raise self.fault(error.msg.removesuffix(" at")) from None
        return value

    def _read_more(self) -> None:
        done = min(self._at, len(self._text))
        self._lines_dropped += self._text.count("\n", 0, done)
        self._characters_dropped += done
        self._at -= done
        more = self._file.read(LONGEST_ROW // 2)
        self._is_whole = not more
        self._text = self._text[done:] + more

    def _line(self) -> int:
        return self._lines_dropped + self._text.count("\n", 0, self._at) + 1
