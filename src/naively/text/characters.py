"""What the scanner does with each Unicode character.

The table has one 64-bit entry a code point, filled in when the character is first met. An entry is the first
*piece* of the character's normal form (case folded and decomposed), with a link to the next piece, if any:

    bits 0-31 UTF-8 bytes | 32-34 their number | 35-37 kind | 38-45 combining class | 46-62 link

Linked pieces follow the code points. Last comes a short cut for ASCII: the first and last byte of four ranges that
hold its letters, and of three that hold everything but its spaces.
"""

import mmap
import unicodedata
from _thread import allocate_lock
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

SPACE, LETTER, SINGLE, UNSPACED, MARK, INVISIBLE = range(6)
LENGTH_SHIFT, KIND_SHIFT, ORDER_SHIFT, LINK_SHIFT = 32, 35, 38, 46
CODE_POINTS = 0x110000
LETTER_RANGES = CODE_POINTS + (1 << 17)
TOKEN_RANGES, _SIZE = LETTER_RANGES + 2 * 4, LETTER_RANGES + 2 * 7

# Blocks of the scripts that put no space between words.
_UNSPACED_BLOCKS = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le, New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x3005, 0x312F),  # ideographic marks, Hiragana, Katakana, Bopomofo
    (0x31F0, 0x31FF),  # Katakana extensions
    (0x3400, 0x9FFF),  # Han
    (0xA000, 0xA48F),  # Yi
    (0xF900, 0xFAFF),  # Han compatibility forms
    (0x20000, 0x3FFFF),  # Han extensions
)


class CharacterTable:
    """The entries for one way of splitting ("words", "marks" or "whitespace") and one choice of case folding."""

    def __init__(self, split: str, lowercase: bool) -> None:
        self._split = split
        self._lowercase = lowercase
        self._links_used = 0
        self._lock = allocate_lock()
        # Mapped memory costs nothing until it is touched; a private map keeps forked processes apart.
        self.entries = memoryview(mmap.mmap(-1, 8 * _SIZE, access=mmap.ACCESS_COPY)).cast("q")
        self.define(map(chr, range(128)))
        kinds = [entry >> KIND_SHIFT & 7 for entry in self.entries[:128]]
        self._list_ranges([kind == LETTER for kind in kinds], LETTER_RANGES, TOKEN_RANGES)
        self._list_ranges([kind != SPACE for kind in kinds], TOKEN_RANGES, _SIZE)

    def _list_ranges(self, is_in: list[bool], start: int, stop: int) -> None:
        """Write the ranges of bytes that are in a set. Repeats of them fill the room."""
        edges = [byte for byte, pair in enumerate(pairwise([False, *is_in, False])) if pair[0] != pair[1]]
        for place in range(stop - start):
            self.entries[start + place] = edges[place % len(edges)] - place % 2

    def define(self, characters: Iterable[str]) -> None:
        with self._lock:
            for character in characters:
                if not self.entries[ord(character)]:
                    self._define(character)

    def _define(self, character: str) -> None:
        *others, first = reversed(self._normal_form(character))
        link = 0
        for piece in others:
            self._links_used += 1
            self.entries[CODE_POINTS + self._links_used] = self._entry(piece) | link << LINK_SHIFT
            link = self._links_used
        for piece in (first, *others):
            # Marks are looked up again once they are in a stream.
            if piece != character and self._kind(piece) == MARK and not self.entries[ord(piece)]:
                self._define(piece)
        self.entries[ord(character)] = self._entry(first) | link << LINK_SHIFT

    def _normal_form(self, character: str) -> str:
        form = unicodedata.normalize("NFKD", character)
        if unicodedata.category(character)[0] == "S" and sum(map(str.isalnum, form)) > 1:
            return character  # spelled out, the sign in "Java™" would become part of the word
        return unicodedata.normalize("NFKD", form.casefold()) if self._lowercase else form

    def _entry(self, piece: str) -> int:
        encoded = piece.encode(errors="replace")
        return (
            int.from_bytes(encoded, "little")
            | len(encoded) << LENGTH_SHIFT
            | self._kind(piece) << KIND_SHIFT
            | unicodedata.combining(piece) << ORDER_SHIFT
        )

    def _kind(self, piece: str) -> int:
        code, category = ord(piece), unicodedata.category(piece)
        if piece.isspace():
            return SPACE
        if category == "Cf" or code == 0x034F or 0xFE00 <= code <= 0xFE0F or 0xE0100 <= code <= 0xE01EF:
            return INVISIBLE
        if category[0] == "M" or 0x1160 <= code <= 0x11FF:  # Hangul vowels and finals complete a syllable
            return MARK
        if self._split == "whitespace":
            return LETTER
        if category[0] in "LN" or piece == "_":
            return UNSPACED if any(low <= code <= high for low, high in _UNSPACED_BLOCKS) else LETTER
        return SINGLE if self._split == "marks" and category[0] in "PS" else SPACE


character_table = cache(CharacterTable)
