"""Giving each distinct span of bytes a number.

A span is `data[start + skip:stop]`. It is known by a 64-bit fingerprint. `slots` is an open-addressed table, with
0 where it is free. A fingerprint's low bits choose its slot, and there give way to its id plus one, so that a look-up
reads one place. Common words arrive first, so they keep their home slots.
"""

import numpy as np
from numpy import uint64

from naively.arrays import Array
from naively.kernels.compiler import inline, kernel
from naively.kernels.instructions import folded_product, load_eight, prefetch

# Each holds a byte that UTF-8 never has, so no text can zero a factor.
_LEFT, _RIGHT = uint64(0x9E3779B97F4AFF15), uint64(0xC2B2AE3D27D4FF4F)
_FINISH = uint64(0xD6E8FEB86659FD93)
# For each length up to 16, the bits to keep of the first and of the second eight bytes.
_KEEP = np.array([[(1 << 8 * min(max(n - skip, 0), 8)) - 1 for skip in (0, 8)] for n in range(17)], uint64).ravel()
_FEW = 256


@inline
def _load_carefully(data: Array, at: int) -> uint64:
    value = uint64(0)
    for offset in range(min(8, len(data) - at)):
        value |= uint64(data[at + offset]) << uint64(8 * offset)
    return value


@inline
def _print_of(data: Array, at: int, stop: int) -> uint64:
    """An empty span gets 0, which never has an id."""
    state = uint64(stop - at)
    while stop - at > 16:
        state = folded_product(load_eight(data, at) ^ _LEFT, load_eight(data, at + 8) ^ _RIGHT) + state * _FINISH
        at += 16
    if at + 16 <= len(data):
        left, right = load_eight(data, at), load_eight(data, at + 8)
    else:
        left, right = _load_carefully(data, at), _load_carefully(data, at + 8)
    left &= _KEEP[uint64(2 * (stop - at))]
    right &= _KEEP[uint64(2 * (stop - at) + 1)]
    mixed: uint64 = folded_product(folded_product(left ^ _LEFT, right ^ _RIGHT) + state * _LEFT, _FINISH)
    return mixed if state else uint64(0)


@kernel
def fingerprint(data: Array, starts: Array, stops: Array, skip: int, prints: Array) -> None:
    for span in range(len(starts)):
        prints[span] = _print_of(data, starts[span] + skip, stops[span])


@inline
def _slot_of(wanted: uint64, slots: Array) -> uint64:
    """The slot that holds a fingerprint, or the free one where it belongs."""
    mask = uint64(len(slots) - 1)
    slot = wanted & mask
    while min(slots[slot], slots[slot] ^ wanted) > mask:
        slot = (slot + uint64(1)) & mask
    return slot


@inline
def _entry(print_: uint64, id_: int, slots: Array) -> uint64:
    entry: uint64 = print_ & ~uint64(len(slots) - 1) | uint64(id_ + 1)
    return entry


@inline
def _id_in(slot: uint64, slots: Array) -> np.int64:
    return np.int64(slots[slot] & uint64(len(slots) - 1)) - 1


@inline
def _prepare(data: Array, starts: Array, stops: Array, skip: int, slots: Array, prints: Array) -> None:
    """Fingerprint a few spans, and start loading what their look-ups will read."""
    for span in range(len(starts)):
        prints[span] = _print_of(data, starts[span] + skip, stops[span])
        prefetch(slots, prints[span] & uint64(len(slots) - 1))


@kernel
def find(data: Array, starts: Array, stops: Array, skip: int, slots: Array, ids: Array) -> None:
    """Write each span's id, or -1."""
    prints = np.empty(_FEW, uint64)
    for first in range(0, len(starts), _FEW):
        _prepare(data, starts[first : first + _FEW], stops[first:], skip, slots, prints)
        for at in range(min(_FEW, len(starts) - first)):
            ids[uint64(first + at)] = _id_in(_slot_of(prints[at], slots), slots)


@kernel
def insert(
    data: Array, starts: Array, stops: Array, skip: int, slots: Array, size: int, ids: Array, firsts: Array
) -> tuple[int, int]:
    """Write each span's id, numbering new ones from `size` and listing their places in `firsts`.

    Stops when `firsts` is full. Returns how many spans were done, and how many of them were new.
    """
    prints, new = np.empty(_FEW, uint64), 0
    for first in range(0, len(starts), _FEW):
        _prepare(data, starts[first : first + _FEW], stops[first:], skip, slots, prints)
        for at in range(min(_FEW, len(starts) - first)):
            slot = _slot_of(prints[at], slots)
            if not slots[slot] and prints[at]:
                if new == len(firsts):
                    return first + at, new
                slots[slot], firsts[new] = _entry(prints[at], size + new, slots), first + at
                new += 1
            ids[uint64(first + at)] = _id_in(slot, slots)
    return len(starts), new


@kernel
def fill_slots(data: Array, starts: Array, stops: Array, slots: Array) -> None:
    """Enter some distinct spans into a table of free slots."""
    prints = np.empty(_FEW, uint64)
    for first in range(0, len(starts), _FEW):
        _prepare(data, starts[first : first + _FEW], stops[first:], 0, slots, prints)
        for at in range(min(_FEW, len(starts) - first)):
            slots[_slot_of(prints[at], slots)] = _entry(prints[at], first + at, slots)


@kernel
def copy_spans(data: Array, starts: Array, stops: Array, skip: int, chosen: Array, pool: Array, offsets: Array) -> int:
    """Lay the chosen spans end to end from `pool[offsets[0]]`, if they fit. Returns the size that the pool needs."""
    needed: int = offsets[0]
    for at in range(len(chosen)):
        needed += stops[chosen[at]] - starts[chosen[at]] - skip
        offsets[at + 1] = needed
    if needed <= len(pool):
        for at in range(len(chosen)):
            source, target = starts[chosen[at]] + skip, offsets[at]
            for offset in range(offsets[at + 1] - target):
                pool[uint64(target + offset)] = data[uint64(source + offset)]
    return needed


@kernel
def mix_rows(bits: Array, salts: Array, prints: Array) -> None:
    """Add to each row's fingerprint a mix of each of its cells with that column's salt."""
    for row in range(bits.shape[0]):
        for column in range(bits.shape[1]):
            prints[row] += folded_product(folded_product(bits[row, column] ^ _LEFT, salts[column] | uint64(1)), _FINISH)
