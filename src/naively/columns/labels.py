"""The class and the weight of each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import ONES, Array, as_numpy, frozen
from naively.columns.cells import is_missing, single_array
from naively.errors import InputError, listing
from naively.kernels.counting import count_codes, order_by_class

MOST_CLASSES = 100_000
LARGEST_WEIGHT = 1e50


@dataclass(frozen=True)
class Labels:
    """Each row's place among `n_classes` classes, and its weight (`ONES` when there are none)."""

    codes: Array
    n_classes: int
    weights: Array

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> Self:
        weights = frozen(self.weights[rows]) if len(self.weights) else ONES
        return type(self)(frozen(self.codes[rows]), self.n_classes, weights)

    def among(self, own_classes: Array, classes: Array) -> Self:
        """With the rows' places in a list of classes that includes their own."""
        if len(classes) == len(own_classes):
            return self
        codes = np.searchsorted(classes, own_classes).astype(np.int32).take(self.codes)
        return type(self)(frozen(codes), len(classes), self.weights)

    @cached_property
    def totals(self) -> Array:
        """The weight of each class."""
        table = np.zeros((1, self.n_classes))
        count_codes(frozen(np.zeros(len(self), np.int32)), self.codes, self.weights, table)
        totals: Array = table[0]
        return totals

    @cached_property
    def order(self) -> Array:
        """The rows, with each class kept together."""
        sizes = np.bincount(self.codes, minlength=self.n_classes)
        order = np.empty(len(self), np.int64)
        order_by_class(self.codes, np.cumsum(sizes) - sizes, order)
        return frozen(order)


def encode_labels(labels: Any) -> tuple[Array, Array]:
    """The sorted classes, with the type that they came in, and each row's place among them."""
    if isinstance(getattr(labels, "dtype", None), np.dtype) and labels.dtype.kind == "i" and labels.ndim == 1:
        # Small whole numbers, the commonest labels, need no hashing.
        numbers = np.asarray(labels)
        if len(numbers) and (largest := int(numbers.view(numbers.dtype.str.replace("i", "u")).max())) < 128:
            is_used = np.zeros(largest + 1, bool)
            is_used[numbers] = True
            codes = numbers if is_used.all() else (np.cumsum(is_used, dtype=np.int32) - 1).take(numbers)
            return np.flatnonzero(is_used).astype(numbers.dtype), frozen(codes, np.int32)
    column, dtype = _label_column(labels)
    if not len(column):
        return np.empty(0), np.empty(0, np.int32)
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    if encoded.null_count:
        row = pc.index(encoded.is_null(), True).as_py()
        raise InputError(f"y has no label at row {row}: it is None or NaN. Label that row or leave it out.")
    codes = as_numpy(encoded.indices)
    levels = encoded.dictionary.to_numpy(zero_copy_only=False)
    used = np.flatnonzero(np.bincount(codes, minlength=len(levels))) if column is encoded else np.arange(len(levels))
    if len(used) > MOST_CLASSES:
        raise InputError(f"There are {len(used):,} different labels, above the limit of {MOST_CLASSES:,} classes.")
    if pa.types.is_temporal(encoded.dictionary.type) and dtype == np.dtype(object):
        levels = np.array(encoded.dictionary.to_pylist(), object)
    ranked = used[np.argsort(levels[used])]
    classes = levels[ranked] if dtype is None else levels[ranked].astype(dtype)
    if classes.dtype.kind == "f" and not (np.isfinite(classes).all() and (classes == np.floor(classes)).all()):
        raise InputError(
            f"Unknown label type: y holds continuous values or infinity ({listing(classes, 3)}). "
            "Naive Bayes predicts classes, so cut the values into ranges, or give them as strings."
        )
    places = np.zeros(len(levels), np.int32)
    places[ranked] = np.arange(len(ranked))
    return classes, frozen(places.take(codes))


def _label_column(labels: Any) -> tuple[pa.Array, np.dtype[Any] | None]:
    if hasattr(labels, "to_arrow"):
        labels = labels.to_arrow()
    if isinstance(labels, pa.Array | pa.ChunkedArray):
        return single_array(labels), None
    dtype = None
    if not isinstance(labels, list | tuple) and not (hasattr(labels, "iloc") and labels.ndim == 1):
        labels = np.asarray(list(labels) if hasattr(labels, "__next__") else labels)
        if labels.ndim != 1:
            raise InputError(f"y should be a 1d array with one label a row, but its shape is {labels.shape}.")
        dtype = labels.dtype
        labels = labels.tolist() if dtype.kind in "UT" else labels
    try:
        column = single_array(pa.array(labels, from_pandas=True))
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError):
        types = sorted({type(label).__name__ for label in labels if not is_missing(label)})
        raise InputError(
            f"Unknown label type: y holds {listing(types)}. Use strings alone, or whole numbers."
        ) from None
    if pa.types.is_nested(column.type):
        raise InputError("y should be a 1d array with one label a row, but its items are lists.")
    if isinstance(labels, list | tuple) and dtype is None and pa.types.is_temporal(column.type):
        dtype = np.dtype(object)
    return column, dtype


def unite_classes(known: Array, new: Array) -> Array:
    """The sorted classes of both. Labels of different types are refused, since 0 and "0" are easily confused."""
    if not len(known) or not len(new):
        return known if len(known) else new
    if np.array_equal(known, new) and known.dtype == new.dtype:
        return known
    before, now = (_label_type(classes[:1].tolist()[0]) for classes in (known, new))
    if before != now:
        raise InputError(
            f"The model's labels are of type {before} ({listing(known, 3)}), but these are of type {now} "
            f"({listing(new, 3)}). Convert them, so that each class has one name."
        )
    united = np.union1d(known, new)
    if len(united) > MOST_CLASSES:
        raise InputError(f"That makes {len(united):,} classes, above the limit of {MOST_CLASSES:,}.")
    return united.astype(known.dtype) if known.dtype.kind == "i" and new.dtype.kind == "f" else united


def _label_type(label: Any) -> str:
    return "number" if type(label) in (int, float) else type(label).__name__


def check_weights(weights: Sequence[float] | Array | float | None, n_rows: int) -> Array:
    if weights is None:
        return ONES
    try:
        checked = np.asarray(weights, np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers.") from None
    checked = np.full(n_rows, checked) if checked.ndim == 0 else checked
    if checked.shape != (n_rows,):
        raise InputError(
            f"sample_weight has the shape {checked.shape}, but needs one weight for each of {n_rows} rows."
        )
    if len(bad := np.flatnonzero(~((checked >= 0) & (checked <= LARGEST_WEIGHT)))):
        raise InputError(f"The weight of row {bad[0]} is {checked[bad[0]]}. Use numbers from 0 to {LARGEST_WEIGHT}.")
    return frozen(checked)
