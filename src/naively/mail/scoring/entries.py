"""The store's counts as flat buffers.

An entry is two 64-bit numbers: a key, then its ham count plus its spam count times 2^32. Entries are sorted, and
grouped into buckets by their top bits. A change is two too: a key times four plus one of the operations below, then
how often it is made.
"""

from __future__ import annotations

from naively.text.blocks import prefetch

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


def look_up(keys: Buffer, bounds: Buffer, entries: Buffer, counts: Buffer) -> None:
    """Write each key's counts, by interpolation search (Peterson, 1957).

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
            is_found = first < last and entries[2 * at & _INDEX] == key
            counts[place & _INDEX] = entries[2 * at + 1 & _INDEX] if is_found else 0


def take_out(places: Buffer, is_spam: bool, counts: Buffer, found: Buffer) -> None:
    """Take one message out of the counts at these places, and write what is left of each."""
    shift = 32 * is_spam
    for at in range(len(places)):
        if at + _KEYS_AHEAD < len(places):
            prefetch(counts, places[at + _KEYS_AHEAD])
        count = counts[places[at]]
        # Pruning may have taken it out already.
        found[at] = counts[places[at]] = count - (min(count >> shift & LOW_HALF, 1) << shift)


def note_changes(keys: Buffer, operation: int, bits: int, table: Buffer) -> int:
    """Count changes in a table that starts as zeros, and return how many were new.

    A change's place is its top bits, or the next one that keeps the table in order, so it never needs sorting.
    Places past `2 ** bits` take the overflow.
    """
    new = 0
    for place in range(len(keys)):
        if place + 16 < len(keys):
            prefetch(table, 2 * (keys[place + 16] >> 61 - bits))
        change, times = keys[place] * 4 + operation, 1
        at = 2 * (change >> 63 - bits)
        while table[at + 1] and table[at] < change:
            at += 2
        if table[at + 1] and table[at] == change:
            table[at + 1] += 1
            continue
        while times:
            table[at], table[at + 1], change, times = change, times, table[at], table[at + 1]
            at += 2
        new += 1
    return new


def pack_changes(table: Buffer, count: int) -> None:
    """Move that many changes to the front of their table."""
    at = done = 0
    while done < 2 * count:
        table[done], table[done + 1] = table[at], table[at + 1]
        at, done = at + 2, done + 2 * (table[at + 1] > 0)


def apply_changes(old: Buffer, changes: Buffer, at: int, new: Buffer) -> tuple[int, int]:
    """Write a bucket with its sorted changes, from `at`, applied. Returns where they end, and the numbers written."""
    bucket, taken, size = changes[at] >> BUCKET_SHIFT + 2, 0, 0
    while True:
        has_change = at < len(changes) and changes[at] >> BUCKET_SHIFT + 2 == bucket
        key = changes[at] >> 2 if has_change else 1 << 61
        while taken + 1 < len(old) and old[taken] < key:
            new[size], new[size + 1] = old[taken], old[taken + 1]
            taken, size = taken + 2, size + 2
        if not has_change:
            return at, size
        ham = spam = 0
        if taken + 1 < len(old) and old[taken] == key:
            ham, spam, taken = old[taken + 1] & LOW_HALF, old[taken + 1] >> 32, taken + 2
        while at < len(changes) and changes[at] >> 2 == key:
            step, is_spam = (1 - (changes[at] & 2)) * changes[at + 1], changes[at] & 1
            ham, spam, at = ham + step * (1 - is_spam), spam + step * is_spam, at + 2
        # After pruning, a message may be forgotten whose tokens are already gone.
        if ham > 0 or spam > 0:
            new[size], new[size + 1] = key, max(ham, 0) | max(spam, 0) << 32
            size += 2
