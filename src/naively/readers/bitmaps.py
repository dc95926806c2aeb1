"""Where certain bytes stand in a block, as one bit a byte, so that 64 bytes are judged at a time."""

from itertools import product

import numpy as np

from naively.arrays import Array

_WORD = np.dtype("<u8")
_BITS_A_BYTE = 8
_BITS = 64
_LAST = _BITS - 1
# So many bytes are compared at a time.
_WITHIN_CACHE = 1 << 18


def bitmap(data: Array, characters: bytes) -> Array:
    words = np.zeros(len(data) // _BITS + 1, _WORD)
    for start, character in product(range(0, len(data), _WITHIN_CACHE), characters):
        packed = np.packbits(data[start : start + _WITHIN_CACHE] == character, bitorder="little")
        words[start // _BITS :].view(np.uint8)[: len(packed)] |= packed
    return words


def between_pairs(marks: Array) -> Array:
    """From each odd mark up to the next: the prefix XOR of Langdale and Lemire (2019)."""
    inside = marks.copy()
    for power in range(_LAST.bit_length()):
        inside ^= inside << (1 << power)
    # A word is turned over if an odd number of marks came before it.
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> _LAST)
    return inside


def beside(marks: Array) -> Array:
    """The places just before and just after each mark."""
    near: Array = (marks << 1) | (marks >> 1)
    near[1:] |= marks[:-1] >> _LAST
    near[:-1] |= marks[1:] << _LAST
    return near


def after_last(marks: Array) -> int:
    """0 if there is none."""
    words = np.flatnonzero(marks != 0)
    return int(words[-1]) * _BITS + int(marks[words[-1]]).bit_length() if len(words) else 0


def places(marks: Array) -> Array:
    """Where the marks are. Only the bytes that have one are unpacked."""
    packed = marks.view(np.uint8)
    used = np.flatnonzero(packed != 0)
    bits = np.flatnonzero(np.unpackbits(packed[used], bitorder="little").view(bool))
    found: Array = used[bits // _BITS_A_BYTE] * _BITS_A_BYTE + (bits & (_BITS_A_BYTE - 1))
    return found
