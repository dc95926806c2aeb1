"""What some processor instructions do. In a compiled kernel, `intrinsics` puts each in the place of its function."""

import ctypes
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from numpy import uint64

from naively.arrays import Array

_WORD_BITS = 64
# How many sums the row adders keep in registers.
TWO, EIGHT, MANY = 2, 8, 24
# How many numbers `add_products` takes at once.
LANES = 5


def load_eight(data: Array, at: int) -> uint64:
    """Eight bytes from any place in a byte array, as one number."""
    return uint64(int.from_bytes(data.data[at : at + 8], "little"))


def prefetch(array: Array, at: Any) -> None:
    """Start loading an item into the cache. Any index is harmless."""


def copy_memory(data: Array, at: int, address: int, size: int) -> None:
    """Copy that many bytes from an address to `data[at:]`."""
    data.data[at : at + size] = ctypes.string_at(int(address), int(size))


def utf8_of(objects: int, at: int) -> tuple[int, int]:
    """The address and size of an item's UTF-8, given the address of an array of objects; or a size of -1."""
    item, size = ctypes.cast(objects, ctypes.POINTER(ctypes.py_object))[at], ctypes.c_ssize_t()
    call = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.POINTER(ctypes.c_ssize_t))
    try:
        return call(("PyUnicode_AsUTF8AndSize", ctypes.pythonapi))(item, size), size.value
    except (TypeError, UnicodeError):
        return 0, -1


def folded_product(left: uint64, right: uint64) -> uint64:
    """The two halves of a 128-bit product, combined by exclusive or."""
    high, low = divmod(int(left) * int(right), 1 << _WORD_BITS)
    return uint64(high ^ low)


def multiply_add(left: float, right: float, addend: float) -> float:
    """`left * right + addend`, rounded once."""
    if not math.isfinite(rough := left * right + addend):
        return rough
    return float(Fraction(left) * Fraction(right) + Fraction(addend))


def add_four(sums: Array, at: int, values: Array, start: Any, factor: Any) -> None:
    """For float32, with places that count through the whole of each array."""
    sums.ravel()[at : at + 4] += values.dtype.type(factor) * values.ravel()[start : start + 4]


def add_products(sums: Array, at: Any, left: Array, row: Any, right: Array, other_row: Any) -> None:
    """For float32 arrays whose rows are LANES long."""
    sums[at] += left[row] * right[other_row]


def _row_adder(lanes: int) -> Callable[..., None]:
    def add_rows(sums: Array, at: int, values: Array, offset: int, starts: Array, factors: Array, count: int) -> None:
        """To some sums from `at`, add `factors[i] * values[offset + starts[i]:]` for each i below `count`."""
        for start, factor in zip(starts[:count].tolist(), factors[:count].tolist(), strict=True):
            sums[at : at + lanes] += factor * values[offset + start : offset + start + lanes]

    return add_rows


add_rows_of_two, add_rows_of_eight, add_rows_of_many = map(_row_adder, (TWO, EIGHT, MANY))
