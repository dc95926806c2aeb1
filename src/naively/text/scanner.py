"""The scanning loop: UTF-8 in, a *stream* of normalised words out.

In a stream, one separator stands before the first word and one after every word. So a run of words, or of
characters, is a span of the stream, and n-grams need no copying. The loop is plain Python over flat buffers:
the kernels compile these very functions, and a short-lived process can run them as they stand.
"""

from __future__ import annotations

import unicodedata

from naively.text.characters import (
    CODE_POINTS,
    INVISIBLE,
    KIND_SHIFT,
    LENGTH_SHIFT,
    LETTER,
    LINK_SHIFT,
    MARK,
    ORDER_SHIFT,
    SPACE,
    STEPS,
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
# More than the longest normal form of one character takes, with its separators.
SLACK = 128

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


def scan(
    text: Buffer, at: int, stop: int, table: Buffer, stream: Buffer, size: int, ends: Buffer, words: int
) -> tuple[int, int, int]:
    """Append the words of `text[at:stop]` to the stream, and the place of the separator after each to `ends`.

    Returns a status and the new `size` and `words`. `ends` must be as long as `stream`.
    """
    if size + (stop - at) + SLACK > len(stream):
        return NEEDS_ROOM, size, words
    current = SPACE  # the kind of the word being written
    highest_order = 0
    while at < stop:
        if current <= LETTER:
            # Runs of ASCII letters and spaces, without branches: a processor cannot predict where words end.
            while at < stop:
                step = table[STEPS + text[at & _INDEX]]
                if step < 0:
                    break
                kind = step >> 8
                stream[size & _INDEX] = step & 0xFF
                ends[words & _INDEX] = size
                size += current | kind
                words += current & ~kind
                current = kind
                at += 1
            # Likewise runs of plain two-byte letters: Greek, Cyrillic, Hebrew, Arabic and more.
            run_start = at
            while at + 1 < stop and 0xC2 <= text[at & _INDEX] < 0xE0:
                entry = table[decode(text, at, stop)[0] & _INDEX]
                if entry >> LENGTH_SHIFT != _PLAIN_PAIR:
                    break
                stream[size & _INDEX], stream[size + 1 & _INDEX] = entry & 0xFF, entry >> 8 & 0xFF
                size, at, current, highest_order = size + 2, at + 2, LETTER, 0
            if at == stop or at > run_start:
                continue
        if size + (stop - at) + SLACK > len(stream):
            return NEEDS_ROOM, size, words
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
LOOPS = (decode, sink_mark, scan)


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
