"""The scanning loop: UTF-8 in, a *stream* of normalised words out.

In a stream, one separator stands before the first word and one after every word. So a run of words, or of
characters, is a span of the stream, and n-grams need no copying. The loop is plain Python over flat buffers:
the kernels compile these very functions, and a short-lived process can run them as they stand.
"""

from __future__ import annotations

import unicodedata

from naively.text.blocks import BLOCK, PIECE, bits_between, copy_block, copy_piece, count_bits, lowest_bit
from naively.text.characters import (
    CODE_POINTS,
    INVISIBLE,
    KIND_SHIFT,
    LENGTH_SHIFT,
    LETTER,
    LETTER_RANGES,
    LINK_SHIFT,
    MARK,
    ORDER_SHIFT,
    SINGLE,
    SPACE,
    TOKEN_RANGES,
    UNSPACED,
    CharacterTable,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Buffer = Any

BLANK = 0x20
# The separator between two characters of a script without spaces.
GLUE = 0x1F
# What `scan` reports, unless it reports a code point that the table lacks.
DONE, NEEDS_ROOM = 0, -1
# Room for a block's words and separators, then for the longest normal form of a character, and for two spare blocks.
SLACK = 8 * BLOCK
# Fewer than a block, so that their bits make a positive number.
_PLAIN_BYTES = 62
# Few blocks hold more.
_USUAL_WORDS = 14

_REPLACEMENT = 0xFFFD
# The top of the entry of a letter whose normal form is one piece of two bytes.
_PLAIN_PAIR = 2 | LETTER << KIND_SHIFT - LENGTH_SHIFT
# Unicode's stream-safe limit is 30 marks in a row; ordering longer runs would take quadratic time.
_MOST_MARK_BYTES = 120
# Masking an index tells the compiler that it is not negative, which saves a wrap-around check.
_INDEX = (1 << 62) - 1


def decode(text: Buffer, at: int, stop: int) -> tuple[int, int]:
    """The code point of the UTF-8 sequence at `at`, and where the next one starts."""
    lead = text[at & _INDEX]
    if lead < 0x80:
        return lead, at + 1
    if lead < 0xE0:
        if lead >= 0xC2 and at + 2 <= stop:
            return (lead & 0x1F) << 6 | text[(at + 1) & _INDEX] & 0x3F, at + 2
    elif lead < 0xF0:
        if at + 3 <= stop:
            return (lead & 0x0F) << 12 | (text[(at + 1) & _INDEX] & 0x3F) << 6 | text[(at + 2) & _INDEX] & 0x3F, at + 3
    elif at + 4 <= stop:
        code = (lead & 0x07) << 18 | (text[at + 1] & 0x3F) << 12 | (text[at + 2] & 0x3F) << 6 | text[at + 3] & 0x3F
        if code < CODE_POINTS:
            return code, at + 4
    return _REPLACEMENT, at + 1


def sink_mark(stream: Buffer, size: int, length: int, order: int, table: Buffer) -> None:
    """Move the mark that ends the stream before any marks of a higher combining class, as canonical order asks."""
    place = size - length
    while stream[place - 1] >= 0x80 and size - place < _MOST_MARK_BYTES:
        before = place - 1
        while stream[before] & 0xC0 == 0x80:
            before -= 1
        if table[decode(stream, before, place)[0]] >> ORDER_SHIFT & 0xFF <= order:
            break
        place = before
    for _ in range(length):
        last = stream[size - 1]
        for at in range(size - 1, place, -1):
            stream[at] = stream[at - 1]
        stream[place] = last


def fold_pairs(text: Buffer, at: int, length: int, pairs: int, table: Buffer, stream: Buffer) -> int:
    """Normalise the two-byte letters that start at these bits of a block. Returns how far the block stays plain."""
    pairs &= (1 << length) - 1
    while pairs != 0:
        place = lowest_bit(pairs)
        entry = table[(text[at + place & _INDEX] & 0x1F) << 6 | text[at + place + 1 & _INDEX] & 0x3F]
        if entry >> LENGTH_SHIFT != _PLAIN_PAIR:
            return place
        spare = len(stream) - 2 * BLOCK + place & _INDEX
        stream[spare], stream[spare + 1] = entry & 0xFF, entry >> 8 & 0xFF
        pairs &= pairs - 1
    return length


def plain_block(text: Buffer, at: int, length: int, table: Buffer, stream: Buffer) -> tuple[int, int, int]:
    """Normalise the text's next few bytes into the far end of the stream, while that keeps each in its place.

    It does for ASCII, and for most letters of Greek, Cyrillic, Hebrew and Arabic. Returns how many bytes were done,
    with a bit for each that belongs to a letter, and for each that is a token alone.
    """
    copy_block(text, at, stream, len(stream) - 2 * BLOCK, (table[ord("A")] & 0xFF) - ord("A"))
    letters = tokens = 0
    for place in range(LETTER_RANGES, TOKEN_RANGES, 2):
        letters |= bits_between(text, at, table[place], table[place + 1])
    for place in range(TOKEN_RANGES, TOKEN_RANGES + 6, 2):
        tokens |= bits_between(text, at, table[place], table[place + 1])
    beyond_ascii = bits_between(text, at, 0x80, 0xFF) & (1 << length) - 1
    if beyond_ascii:
        pairs = bits_between(text, at, 0xC2, 0xDF) & (bits_between(text, at, 0x80, 0xBF) & beyond_ascii) >> 1
        length = fold_pairs(text, at, lowest_bit(beyond_ascii & ~(pairs * 3) | 1 << length), pairs, table, stream)
        letters |= beyond_ascii
    return length, letters & (1 << length) - 1, tokens & ~letters & (1 << length) - 1


def append_block(
    length: int, letters: int, singles: int, stream: Buffer, size: int, ends: Buffer, words: int, current: int
) -> tuple[int, int, int]:
    """Append the words of a plain block, a whole one at a time. Returns the new `size`, `words` and `current`."""
    is_over = (current != SPACE) & ((current != LETTER) | (letters & 1 == 0))
    stream[size & _INDEX], ends[words & _INDEX] = BLANK, size
    size, words = size + is_over, words + is_over
    firsts, lasts = letters & ~(letters << 1) | singles, letters & ~(letters >> 1) | singles
    place, word = size, words
    size, words = size + count_bits(letters | singles) + count_bits(firsts), words + count_bits(firsts)
    while firsts != 0:
        # A processor cannot predict how many words there are. What is written past the last is written over later.
        for _ in range(_USUAL_WORDS):
            source, width = len(stream) - 2 * BLOCK + lowest_bit(firsts), lowest_bit(lasts) + 1 - lowest_bit(firsts)
            copy_piece(stream, source, stream, place)
            if width > PIECE:
                copy_block(stream, source, stream, place, 0)
            stream[place + width & _INDEX], ends[word & _INDEX] = BLANK, place + width
            place, word, firsts, lasts = place + width + 1, word + 1, firsts & firsts - 1, lasts & lasts - 1
    # A word that reaches the end may go on, or take a mark.
    is_letter, is_single = letters >> length - 1, singles >> length - 1
    return size - is_letter - is_single, words - is_letter - is_single, LETTER * is_letter + SINGLE * is_single


def scan(
    text: Buffer, at: int, stop: int, table: Buffer, stream: Buffer, size: int, ends: Buffer, words: int
) -> tuple[int, int, int]:
    """Append the words of `text[at:stop]` to the stream, and the place of the separator after each to `ends`.

    Returns a status and the new `size` and `words`. `ends` must be as long as `stream`.
    """
    current = SPACE  # the kind of the word being written
    highest_order = 0
    while at < stop:
        if size + (stop - at) + SLACK > len(stream):
            return NEEDS_ROOM, size, words
        if text[at & _INDEX] < 0xE0 and at + BLOCK <= len(text):
            length, letters, singles = plain_block(text, at, min(stop - at, _PLAIN_BYTES), table, stream)
            if length:
                size, words, current = append_block(length, letters, singles, stream, size, ends, words, current)
                at, highest_order = at + length, 0
                if length >= _PLAIN_BYTES - 1 or at == stop:
                    continue
        code, at = decode(text, at, stop)
        entry = table[code & _INDEX]
        if entry == 0:
            return max(code, 1), size, words
        while True:
            kind = entry >> KIND_SHIFT & 7
            if kind < MARK:
                if current != SPACE and (current != LETTER or kind != LETTER):
                    stream[size & _INDEX] = GLUE if current == kind == UNSPACED else BLANK
                    ends[words & _INDEX] = size
                    words += 1
                    size += 1
                current = kind
            if current != SPACE and kind != INVISIBLE:
                length = entry >> LENGTH_SHIFT & 7
                place = size & _INDEX
                stream[place] = entry & 0xFF
                stream[place + 1] = entry >> 8 & 0xFF
                stream[place + 2] = entry >> 16 & 0xFF
                stream[place + 3] = entry >> 24 & 0xFF
                size += length
                order = entry >> ORDER_SHIFT & 0xFF
                if 0 < order < highest_order:
                    sink_mark(stream, size, length, order, table)
                else:
                    highest_order = order
            if entry >> LINK_SHIFT == 0:
                break
            entry = table[CODE_POINTS + (entry >> LINK_SHIFT)]
    if current != SPACE:
        stream[size] = BLANK
        ends[words] = size
        return DONE, size + 1, words + 1
    return DONE, size, words


# What a compiler must be told of, to compile a caller of `scan`.
LOOPS = (decode, sink_mark, fold_pairs, plain_block, append_block, scan)


def stream_of(text: str, table: CharacterTable) -> bytes:
    """One text's words with the separators between them, scanned without the compiler."""
    if not text.isascii():
        table.define(set(text))
    encoded = text.encode(errors="replace")
    room = 2 * len(encoded) + 2 * SLACK
    while True:
        stream = bytearray(room)
        ends = memoryview(bytearray(8 * room)).cast("q")
        status, size, _ = scan(encoded, 0, len(encoded), table.entries, stream, 1, ends, 1)
        if status == DONE:
            return bytes(stream[1 : size - 1])
        room *= 4


def words_of(stream: bytes) -> list[bytes]:
    return stream.replace(b"\x1f", b" ").split(b" ") if stream else []


def readable(token: bytes) -> str:
    """A span of a stream as people write it: composed, and with no gaps in unspaced scripts."""
    return unicodedata.normalize("NFC", token.replace(b"\x1f", b"").decode(errors="replace"))
