"""A column of Python or library values as one Arrow array."""

import datetime
import numbers
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from naively import threads
from naively.errors import InputError
from naively.kernels import strings

_FEW_STRINGS = 500
_USUAL_FLOATS = {np.float16: np.float32, np.longdouble: np.float64}


class CellTypeError(InputError, TypeError):
    """A cell holds something, such as a list, that no family can read."""


def to_arrow(values: Any, name: object) -> pa.Array:
    """Nulls stand for None, NaN and their kin. A column of mixed types becomes strings."""
    # pandas is slow to say that an instance lacks something.
    if hasattr(type(values), "to_arrow"):
        values = values.to_arrow()
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        if getattr(getattr(values, "dtype", None), "kind", "") == "c":
            raise InputError(f'Complex data not supported: column "{name}". Give its real and imaginary parts apart.')
        values = in_usual_type(_without_pandas_types(values))
        try:
            values = _convert(values)
        except (pa.ArrowException, TypeError, OverflowError, UnicodeError):
            values = _spell_all(list(values), name)
    if pa.types.is_nested(values.type):
        values = _spell_all(values.to_pylist(), name)
    return single_array(values)


def _without_pandas_types(values: Any) -> Any:
    """A period is its first moment, and an interval is the category that it is shown as."""
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype):
        return values.values if hasattr(type(values), "iloc") and dtype.kind in "fiub" else values
    if type(dtype).__name__ == "SparseDtype":
        return np.asarray(values)
    if type(dtype).__name__ == "StringDtype":
        return getattr(values, "array", values)
    if type(dtype).__name__ == "PeriodDtype":
        return values.dt.to_timestamp()
    if type(getattr(getattr(dtype, "categories", None), "dtype", dtype)).__name__ in ("IntervalDtype", "PeriodDtype"):
        return values.astype("category").cat.rename_categories(str)
    return values


def in_usual_type(values: Any) -> Any:
    """Arrow and Numba lack long double and the other byte order, and float16 overflows in plain arithmetic."""
    dtype = getattr(values, "dtype", None)
    if not isinstance(dtype, np.dtype):
        return values
    if dtype.type in _USUAL_FLOATS:
        return values.astype(_USUAL_FLOATS[dtype.type])
    return values if dtype.isnative else values.astype(dtype.newbyteorder("="))


def single_array(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One contiguous array, whose strings are `large_string`."""
    kind = values.type
    if pa.types.is_string(kind) or pa.types.is_string_view(kind):
        values = values.cast(pa.large_string())
    elif pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        values = values.cast(pa.dictionary(pa.int32(), pa.large_string()))
    if isinstance(values, pa.ChunkedArray):
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values


def _convert(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, np.ndarray) and values.dtype.kind in "UT":
        values = values.tolist()
    if getattr(values, "dtype", None) == np.dtype(object):
        values = np.asarray(values)
    is_strings = isinstance(values, list | tuple | np.ndarray) and len(values) and isinstance(values[0], str)
    if is_strings and len(values) > _FEW_STRINGS and (packed := _packed(values)) is not None:
        return packed
    return pa.array(values, pa.large_string() if is_strings else None, from_pandas=True)


def _packed(values: Any) -> pa.Array | None:
    """Strings and gaps as Arrow would convert them, but on every thread and with no spare room; else None."""
    # A copy, so that the strings stay alive whatever other threads do to the caller's own.
    objects = values.copy() if isinstance(values, np.ndarray) else np.fromiter(values, object, len(values))
    addresses, offsets = np.empty(len(objects), np.int64), np.zeros(len(objects) + 1, np.int64)
    strings.locate(objects.ctypes.data, addresses, offsets[1:])
    validity = None
    if (is_other := offsets[1:] < 0).any():
        if not pa.types.is_null(pa.array(objects[is_other], from_pandas=True).type):
            return None
        offsets[1:][is_other], validity = 0, pa.py_buffer(np.packbits(~is_other, bitorder="little"))
    buffer = pa.allocate_buffer(np.cumsum(offsets, out=offsets)[-1])
    data = np.frombuffer(buffer, np.uint8)
    threads.run(
        lambda rows: strings.copy_strings(addresses[rows], offsets[rows.start :], data),
        threads.even_slices(len(objects), threads.shares(len(data) / 8 + len(objects))),
    )
    return pa.LargeStringArray.from_buffers(len(objects), pa.py_buffer(offsets), buffer, validity)


def _spell_all(values: Sequence[Any], name: object) -> pa.Array:
    return pa.array([spell(value, name, row) for row, value in enumerate(values)], pa.large_string())


def spell(value: Any, name: object = "", row: int = 0) -> str | None:
    """A value as the name of a category."""
    if is_missing(value):
        return None
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, numbers.Real | Decimal):
        return spell_number(value)
    if isinstance(value, datetime.date | datetime.time | np.datetime64):
        return str(value)
    raise CellTypeError(
        f'Column "{name}", row {row} holds a {type(value).__name__}, but each cell of this argument must be a string, '
        'a number or a date. Convert the column, or give it the family "ignore".'
    )


def is_missing(value: Any) -> bool:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, float | np.floating | np.datetime64 | Decimal) and bool(value != value)


def spell_number(value: Any) -> str:
    """The one spelling of a number as a category, so that 1 and 1.0 are the same value."""
    if type(value) is not float and isinstance(value, numbers.Integral):
        return str(value)
    number = value if type(value) is float else float(str(value))  # through text, so that a float32 0.1 is 0.1
    return str(int(number)) if number.is_integer() else repr(number)
