"""The labels of rows that may each have several, or none."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import scipy

from naively.arrays import Array, frozen
from naively.columns.cells import is_missing, single_array
from naively.columns.labels import Labels, check_weights, encode_labels, unite_classes
from naively.columns.spans import Spans
from naively.columns.table import Table
from naively.errors import InputError

# The class that every row is in. It sorts before any label, so it is always the first.
EVERY_ROW = 0
_FIRST_STRING, _FIRST_NUMBER = "\0", np.iinfo(np.int64).min
_BETWEEN = b"\0"
_HOW = 'Give a list of labels a row, as in [["refund", "card"], []], or a NumPy array or frame of 0 and 1.'


@dataclass(frozen=True)
class LabelSets:
    """`members` is a sparse (rows, classes) matrix of ones. The `classes` are EVERY_ROW, and then the labels."""

    classes: Array
    members: Any
    weights: Array

    @classmethod
    def of(cls, given: Any, n_rows: int, weights: Any = None) -> Self:
        """From a list of labels a row, or from a matrix with a column for each label."""
        is_matrix = len(getattr(given, "shape", ())) == 2
        labels, rows, codes, length = _from_matrix(given) if is_matrix else _from_lists(given)
        if length != n_rows:
            raise InputError(f"X has {n_rows:,} rows, but y has {length:,}. {_HOW}")
        cells = np.append(np.arange(n_rows), rows), np.append(np.full(n_rows, EVERY_ROW), codes + 1)
        members = scipy.sparse.csr_array((np.ones(len(cells[0])), cells), (n_rows, len(labels) + 1))
        members.data[:] = 1  # a label may be given twice
        checked = check_weights(weights, n_rows)
        return cls(with_every_row(labels), members, checked if len(checked) else np.ones(n_rows))

    @classmethod
    def weighted_rows(cls, table: Table, given: Any, weights: Any) -> tuple[Table, Self]:
        """The rows that carry weight, with their labels."""
        sets = cls.of(given, table.n_rows, weights)
        kept = np.flatnonzero(sets.weights)
        return (table, sets) if len(kept) == len(sets) else (table.take(kept), sets[kept])

    @classmethod
    def of_names(cls, names: Spans, classes: Array, weights: Array) -> Self:
        """The inverse of `names`, but for labels that are gone."""
        places = {str(label).encode(): place for place, label in enumerate(classes.tolist())} | {b"": EVERY_ROW}
        rows = [[places[label] for label in name.split(_BETWEEN)[:-1] if label in places] for name in names.to_bytes()]
        indptr = np.cumsum([0, *map(len, rows)])
        members = np.ones(indptr[-1]), np.array([place for row in rows for place in row], np.int32), indptr
        return cls(classes, scipy.sparse.csr_array(members, (len(rows), len(classes))), weights)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.classes, self.members[rows], self.weights[rows])

    def among(self, classes: Array) -> Self:
        """In a list of classes that includes its own."""
        places = np.append(EVERY_ROW, places_among(self.classes, classes))
        members = self.members.data, places[self.members.indices], self.members.indptr
        return type(self)(classes, scipy.sparse.csr_array(members, (len(self), len(classes))), self.weights)

    @cached_property
    def totals(self) -> Array:
        """The weight of each class."""
        totals: Array = self.weights @ self.members
        return totals

    @cached_property
    def distinct(self) -> tuple[Labels, Any]:
        """With each different set as one class; and the (sets, classes) members of those."""
        salts = np.random.default_rng(0).integers(1 << 64, size=len(self.classes), dtype=np.uint64)
        prints = np.add.reduceat(salts[self.members.indices], self.members.indptr[:-1])
        _, firsts, codes = np.unique(prints, return_index=True, return_inverse=True)
        return Labels(frozen(codes, np.int32), len(firsts), frozen(self.weights)), self.members[firsts]

    def one_at_a_time(self) -> tuple[Array, Labels]:
        """Each row once for each of its classes. All rows come first in their order, for EVERY_ROW."""
        pairs = self.members.tocsc().tocoo()
        return pairs.row, Labels(frozen(pairs.col, np.int32), len(self.classes), frozen(self.weights[pairs.row]))

    def names(self) -> Spans:
        """Each row's set as one string, which stays true when classes come and go."""
        sets, members = self.distinct
        spelled = np.array([_BETWEEN, *(str(label).encode() + _BETWEEN for label in self.classes[1:])], object)
        return Spans.of_bytes(list(map(b"".join, np.split(spelled[members.indices], members.indptr[1:-1]))))[sets.codes]


def with_every_row(labels: Array) -> Array:
    if labels.dtype.kind in "iu":
        return np.append(_FIRST_NUMBER, labels.astype(np.int64))
    for label in labels.tolist():
        if not isinstance(label, str) or not label or _FIRST_STRING in label:
            raise InputError(
                f"{label!r} cannot be one of several labels. Use whole numbers, or strings with some text."
            )
    return np.array([_FIRST_STRING, *labels.tolist()], object)


def united(known: Array, new: Array) -> Array:
    """The classes of both."""
    return with_every_row(unite_classes(known[1:], new[1:]))


def places_among(own: Array, classes: Array) -> Array:
    """Where each label of some classes is among others, or -1."""
    places = {label: place for place, label in enumerate(classes.tolist())}
    return np.array([places.get(label, -1) for label in own[1:].tolist()], np.int64)


def _from_lists(given: Any) -> tuple[Array, Array, Array, int]:
    """The labels; the row and the label's place for each mention; and the number of rows."""
    lists = _as_lists(given.to_arrow() if hasattr(given, "to_arrow") else given)
    if lists.null_count:
        row = lists.is_null().index(True).as_py()
        raise InputError(f"y has None or NaN at row {row}. Give [] for a row with no labels, or leave the row out.")
    rows = np.repeat(np.arange(len(lists)), sizes := lists.value_lengths().to_numpy())
    if lists.flatten().null_count:
        raise InputError(
            f"y has None or NaN among the labels of row {rows[lists.flatten().is_null().index(True).as_py()]}."
        )
    labels, codes = encode_labels(lists.flatten())
    if set(labels.tolist()) == {0, 1} and sizes.min() == sizes.max() >= len(labels):
        raise InputError(f"y has lists of 0 and 1, which would be read as two labels. {_HOW}")
    return labels, rows, codes, len(lists)


def _as_lists(given: Any) -> Any:
    try:
        if not isinstance(given, pa.Array | pa.ChunkedArray):
            given = pa.array([list(row) if isinstance(row, frozenset) else row for row in given], from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError):
        raise InputError(f"y is not lists of strings alone, or of whole numbers. {_HOW}") from None
    if not len(lists := single_array(given)):
        return pa.array([], pa.list_(pa.string()))
    if not hasattr(lists, "value_lengths"):
        raise InputError(f"y has one label a row, which is for NaiveBayes. {_HOW}")
    return lists


def _from_matrix(given: Any) -> tuple[Array, Array, Array, int]:
    """As `_from_lists`. The labels are the names of the columns, or else their places."""
    matrix: Any = given if scipy.sparse.issparse(given) else np.asarray(given)
    values = matrix.tocoo().data if scipy.sparse.issparse(matrix) else matrix
    has_gaps = values.dtype == object and any(map(is_missing, values.flat))
    if has_gaps or not np.isin(values, (0, 1)).all():
        raise InputError(f"y is a matrix that holds more than 0 and 1. {_HOW}")
    names = getattr(given, "column_names", None) or getattr(given, "columns", range(matrix.shape[1]))
    labels, places = encode_labels(list(names))
    rows, columns = matrix.nonzero()
    return labels, rows, places[columns], matrix.shape[0]
