"""A message's tokens as 61-bit keys: each word and each pair of words of each field, once a message.

The low five bits of a key are its *view*: twice its field, plus one for a pair.
"""

from __future__ import annotations

from naively.mail.fields import FIELDS
from naively.text.scanner import BLANK, DONE, scan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from naively.text.scanner import Buffer

# Changes whenever the same message would get other keys, since a store can then no longer be read.
TOKENIZER_VERSION = 1
N_FIELDS = len(FIELDS)
VIEW_BITS = 5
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
    size = 64
    while size < min(2 * (bounds[first + N_FIELDS] - bounds[first]) + 8, len(seen)):
        size *= 2
    for slot in range(size):
        seen[slot] = 0
    total, limit = 0, min(found + size, len(keys)) - 2
    for field in range(N_FIELDS):
        status, length, words = scan(text, bounds[first + field], bounds[first + field + 1], table, stream, 1, ends, 1)
        if status != DONE:
            return status, found, total
        # Each word's hash takes the place of its end. These loops avoid branches, which would often be mispredicted.
        value, word = field + 1, 0
        for at in range(1, length):
            byte = stream[at & _BITS]
            ends[word & _BITS] = value
            goes_on = (BLANK - byte) >> 9  # all ones within a word, and 0 at a separator
            value = ((value ^ byte) * 0x100000001B3 & _BITS & goes_on) | (field + 1 & ~goes_on)
            word += 1 + goes_on
        before = 0
        for word in range(min(words - 1, (limit - found) >> 1)):
            value = mix(ends[word])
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
