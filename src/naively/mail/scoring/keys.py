"""A message's tokens as 61-bit keys: each word and each pair of words of each field, once a message.

The low five bits of a key are its *view*: twice its field, plus one for a pair.
"""

from __future__ import annotations

from naively.mail.message.texts import N_FIELDS
from naively.text.blocks import load_seven
from naively.text.scanner import DONE, scan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from naively.text.scanner import Buffer

VIEW_BITS = 5
VIEW_MASK, N_VIEWS = (1 << VIEW_BITS) - 1, 2 * N_FIELDS
# Products are cut to these bits, on which Python's integers and the processor's agree.
_BITS = (1 << 56) - 1


def mix(value: int) -> int:
    value = (value ^ value >> 29) * 0x3F58476D1CE4E5B9 & _BITS
    value = (value ^ value >> 27) * 0x14D049BB133111EB & _BITS
    return value ^ value >> 28


def message_keys(
    text: Buffer,
    bounds: Buffer,
    first: int,
    table: Buffer,
    stream: Buffer,
    ends: Buffer,
    seen: Buffer,
    keys: Buffer,
    found: int,
    places: Buffer,
) -> tuple[int, int, int]:
    """Append the keys of the message whose fields lie between `bounds[first:]`; and their words' numbers to `places`.

    Returns the scanner's status, the new `found`, and the sum of the keys.
    """
    total = 0
    for field in range(N_FIELDS):
        status, _, words = scan(text, bounds[first + field], bounds[first + field + 1], table, stream, 1, ends, 1)
        if status != DONE:
            return status, found, total
        # Only what expands when it is normalised can have more words than there is room for.
        words, size = min(words - 1, bounds[first + field + 1] - bounds[first + field]), 16
        while size < min(8 * words, len(seen)):
            size *= 2
        for slot in range(size):
            seen[slot] = 0
        ends[0] = before = 0
        for word in range(words):
            start, stop = ends[word] + 1, ends[word + 1]
            value = mix(load_seven(stream, start, stop - start) + field)
            for at in range(start + 7, stop, 7):
                value = mix(value ^ load_seven(stream, at, stop - at))
            # This avoids branches, which would often be mispredicted.
            for is_pair in range(2):
                key = (mix(before * 3 + value & _BITS) if is_pair else value) << VIEW_BITS | 2 * field + is_pair
                slot = key >> VIEW_BITS & size - 1
                while min(seen[slot & _BITS], seen[slot & _BITS] ^ key) != 0:
                    slot = slot + 1 & size - 1
                is_new = ((seen[slot & _BITS] - 1) >> 63 & 1) * (word >= is_pair)
                seen[slot & _BITS] = keys[found & _BITS] = key
                if len(places):
                    places[found] = word
                found, total = found + is_new, total + key * is_new & (1 << 61) - 1
            before = value
    return DONE, found, total
