"""The store's counts as flat buffers.

An entry is two 64-bit numbers: a key, then its ham count plus its spam count times 2^32. Entries are sorted, and
grouped into buckets by their top bits. A change is a key times four plus one of the operations below.
"""

from __future__ import annotations

from naively.text.blocks import PIECE, copy_piece, prefetch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from naively.text.scanner import Buffer

BUCKETS = 1 << 14
BUCKET_SHIFT = 61 - 14
ADD_HAM, ADD_SPAM, REMOVE_HAM, REMOVE_SPAM = range(4)
LOW_HALF = (1 << 32) - 1
_KEYS_AHEAD = 128
# A key's place within its bucket is reckoned from its next bits, as a fraction of the bucket.
_FRACTION_BITS = 16
_FRACTION_SHIFT = BUCKET_SHIFT - _FRACTION_BITS
_WHOLE = 1 << _FRACTION_BITS
# Masking an index tells the compiler that it is not negative, which saves a wrap-around check.
_INDEX = (1 << 62) - 1


def look_up(keys: Buffer, bounds: Buffer, entries: Buffer, wants_numbers: bool, counts: Buffer) -> None:
    """Write each key's counts, or the number of its entry from 1, by interpolation search (Peterson, 1957).

    Bucket b has the entries from `bounds[2 * b]` up to `bounds[2 * b + 1]`. A block of keys takes each step together,
    so that they wait for memory together.
    """
    for block in range(0, len(keys), _KEYS_AHEAD):
        places = range(block, min(block + _KEYS_AHEAD, len(keys)))
        for place in places:
            key = keys[place & _INDEX]
            bucket = 2 * (key >> BUCKET_SHIFT) & _INDEX
            first, last = bounds[bucket], bounds[bucket + 1]
            # Keys are spread evenly, so the next bits tell nearly where one stands in its bucket.
            fraction = key >> _FRACTION_SHIFT & _WHOLE - 1
            counts[place & _INDEX] = at = first + (fraction * (last - first) >> _FRACTION_BITS)
            prefetch(entries, 2 * at - 4)
            prefetch(entries, 2 * at + 4)
        for place in places:
            key, at = keys[place & _INDEX], counts[place & _INDEX]
            bucket = 2 * (key >> BUCKET_SHIFT) & _INDEX
            first, last = bounds[bucket], bounds[bucket + 1]
            if first < last:
                # The key that stands there tells how far out the guess was.
                fraction = key - entries[2 * at & _INDEX] >> _FRACTION_SHIFT
                at += fraction * (last - first) + _WHOLE // 2 >> _FRACTION_BITS
                counts[place & _INDEX] = at = max(first, min(at, last - 1))
                prefetch(entries, 2 * at)
        for place in places:
            key, at = keys[place & _INDEX], counts[place & _INDEX]
            bucket = 2 * (key >> BUCKET_SHIFT) & _INDEX
            first, last = bounds[bucket], bounds[bucket + 1]
            while at > first and entries[2 * at & _INDEX] > key:
                at -= 1
            while at < last - 1 and entries[2 * at & _INDEX] < key:
                at += 1
            if first < last and entries[2 * at & _INDEX] == key:
                counts[place & _INDEX] = at + 1 if wants_numbers else entries[2 * at + 1 & _INDEX]
            else:
                counts[place & _INDEX] = 0


def take_out(places: Buffer, is_spam: bool, counts: Buffer, found: Buffer) -> None:
    """Take one message out of the counts at these places, and write what is left of each."""
    shift = 32 * is_spam
    for at in range(len(places)):
        if at + _KEYS_AHEAD < len(places):
            prefetch(counts, places[at + _KEYS_AHEAD])
        count = counts[places[at]]
        # Pruning may have taken it out already.
        found[at] = counts[places[at]] = count - (min(count >> shift & LOW_HALF, 1) << shift)


def apply_changes(old: Buffer, changes: Buffer, new: Buffer, sizes: Buffer) -> int:
    """Write the entries with sorted changes applied, and keep count of each bucket's. Returns the numbers written."""
    at = taken = size = 0
    while True:
        key = changes[at & _INDEX] >> 2 if at < len(changes) else 1 << 61
        # The few changes of one message lie far apart, and the interpreter is slow to step between them.
        while taken + PIECE < len(old) and old[taken + PIECE & _INDEX] < key:
            copy_piece(old, taken, new, size)
            taken, size = taken + PIECE, size + PIECE
        while taken < len(old) and old[taken & _INDEX] < key:
            new[size & _INDEX], new[size + 1 & _INDEX] = old[taken & _INDEX], old[taken + 1 & _INDEX]
            taken, size = taken + 2, size + 2
        if at == len(changes):
            return size
        ham = spam = 0
        if taken < len(old) and old[taken] == key:
            ham, spam, taken = old[taken + 1] & LOW_HALF, old[taken + 1] >> 32, taken + 2
            sizes[key >> BUCKET_SHIFT] -= 1
        while at < len(changes) and changes[at & _INDEX] >> 2 == key:
            step, is_spam = 1 - (changes[at & _INDEX] & 2), changes[at & _INDEX] & 1
            ham, spam, at = ham + step * (1 - is_spam), spam + step * is_spam, at + 1
        # After pruning, a message may be forgotten whose tokens are already gone.
        if ham > 0 or spam > 0:
            new[size], new[size + 1] = key, max(ham, 0) | max(spam, 0) << 32
            size += 2
            sizes[key >> BUCKET_SHIFT] += 1
