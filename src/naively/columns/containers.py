"""Turning whatever the caller holds into a Table."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from naively.columns.cells import in_usual_type, is_missing, to_arrow
from naively.columns.table import Name, Table
from naively.errors import InputError, Notice, listing


def as_table(data: Any) -> Table:
    """Accepts data frames, Arrow tables and streams, arrays, sparse matrices, lists of dicts or rows, and strings."""
    if isinstance(data, np.ndarray):
        return _from_array(data)
    if isinstance(data, list | tuple):
        return _from_list(data)
    if isinstance(data, Table):
        return data
    if hasattr(type(data), "tocsr"):
        return _from_sparse(data)
    if hasattr(data, "iloc") and data.ndim == 2:
        return _from_pandas(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return _from_columns(data.column_names, data.num_rows, data.columns)
    if hasattr(data, "get_columns"):
        return _from_columns(data.columns, data.height, data.get_columns())
    if hasattr(data, "iloc") or hasattr(data, "to_arrow") or isinstance(data, pa.Array | pa.ChunkedArray):
        return _from_series(data)
    if hasattr(data, "__arrow_c_stream__"):
        return _from_stream(data)
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if hasattr(data, "__array__"):
        return _from_array(np.asarray(data))
    if isinstance(data, Iterable) and not isinstance(data, str | bytes | set | frozenset):
        return _from_list(list(data))
    cure = "Put a single text in a list." if isinstance(data, str) else "Give a table, an array or a list."
    raise InputError(f"X is a {type(data).__name__}, not a collection of rows. {cure}")


def _from_columns(labels: Sequence[Any], n_rows: int, columns: Any, matrix: Any = None) -> Table:
    names = _names(labels)
    return Table(names, n_rows, lambda position: to_arrow(columns[position], names[position]), in_usual_type(matrix))


def _from_stream(stream: Any) -> Table:
    """Anything that follows Arrow's PyCapsule interface. A table comes as one column of structs."""
    column = pa.chunked_array(stream)
    if not column.num_chunks:
        warnings.warn("X is a stream with no rows. If it has been read before, open it again.", Notice, stacklevel=2)
    if not pa.types.is_struct(column.type):
        return _from_series(column)
    return _from_columns([field.name for field in column.type], len(column), column.flatten())


def _names(labels: Sequence[Any]) -> Sequence[Name]:
    if isinstance(labels, range):
        return labels
    if all(isinstance(label, int) for label in labels) and list(labels) == list(range(len(labels))):
        return range(len(labels))
    names = [str(label) for label in labels]
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"More than one column is named {listing(repeated)}. Give each its own name.")
    return names


def _from_array(array: np.ndarray[Any, Any]) -> Table:
    if array.dtype.names:
        return _from_columns(array.dtype.names, len(array), [array[name] for name in array.dtype.names])
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(float if array.dtype.kind in "fiub" else object), np.nan)
    array = np.asarray(array)
    if array.ndim == 1 and array.dtype.kind in "OUST":
        return _from_list(array.tolist())
    if array.ndim != 2:
        raise _not_two_dimensional(array.ndim)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Give the real and imaginary parts as separate columns.")
    return _from_columns(range(array.shape[1]), len(array), array.T, array if array.dtype.kind in "fiub" else None)


def _not_two_dimensional(dimensions: int) -> InputError:
    return InputError(
        f"X has {dimensions} dimension(s), but needs rows and columns. Reshape your data: "
        "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
    )


def checked_csr(matrix: Any) -> Any:
    """A sparse matrix as CSR. SciPy's own conversions trust its indices, and so do the kernels."""
    if matrix.format in ("csr", "csc"):
        indptr, width = matrix.indptr, matrix.shape[matrix.format == "csr"]
        is_sound = (
            indptr[-1] <= min(len(matrix.indices), len(matrix.data)) and not (np.diff(indptr, prepend=0) < 0).any()
        )
        # Read as unsigned, a negative index is a huge one.
        indices = matrix.indices[: indptr[-1]].view(f"u{matrix.indices.itemsize}")
        if not is_sound or (len(indices) and indices.max() >= width):
            raise InputError(
                "The sparse matrix is malformed: its indices do not fit its shape or data. Build it again."
            )
    return matrix.tocsr()


def _from_sparse(matrix: Any) -> Table:
    if matrix.ndim != 2:
        raise _not_two_dimensional(matrix.ndim)
    rows = checked_csr(matrix)
    if rows.dtype.kind == "c":
        raise InputError("Complex data not supported. A sparse matrix holds counts.")
    return Table(range(rows.shape[1]), rows.shape[0], lambda at: pa.array(rows[:, [at]].toarray().ravel()), rows)


def _from_pandas(frame: Any) -> Table:
    names = _names(labels := frame.columns.tolist())
    dtypes = set(frame.dtypes.tolist())
    is_matrix = len(dtypes) == 1 and all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes)
    if is_matrix:
        return _from_columns(names, len(frame), (matrix := frame.to_numpy()).T, matrix)
    return Table(names, len(frame), lambda position: to_arrow(frame[labels[position]], names[position]))


def _from_mapping(columns: Mapping[Any, Any]) -> Table:
    lengths = {
        len(cells) if hasattr(cells, "__len__") and not isinstance(cells, str) else -1 for cells in columns.values()
    }
    if -1 in lengths:
        raise InputError("X is a single dict. Put it in a list to make it one row.")
    if len(lengths) > 1:
        raise InputError(f"The columns of X have different lengths: {sorted(lengths)}. Fill the gaps with None.")
    return _from_columns(list(columns), max(lengths, default=0), list(columns.values()))


def _from_series(series: Any) -> Table:
    title = name if isinstance(name := getattr(series, "name", None), str) and name else None
    if getattr(series, "dtype", None) == np.dtype(object):
        table = _from_list(series.tolist())
        return replace(table, title=title) if table.texts else table
    column = to_arrow(series, 0)
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not (pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_null(kind)):
        raise _not_two_dimensional(1)
    return Table(range(1), len(column), lambda _: column, texts=[0], title=title)


def _from_list(rows: Sequence[Any]) -> Table:
    first = next((row for row in rows if not is_missing(row)), "")
    if isinstance(first, str | bytes):
        return Table(range(1), len(rows), lambda _: to_arrow(rows, 0), texts=[0])
    if isinstance(first, Mapping):
        return _from_records(rows)
    if not hasattr(first, "__len__"):
        raise _not_two_dimensional(1)
    for position, row in enumerate(rows):
        if not hasattr(row, "__len__") or isinstance(row, str) or len(row) != len(first):
            raise InputError(
                f"Row {position} of X does not have {len(first)} values as the first has. Fill gaps with None."
            )
    if all(isinstance(cell, int | float | np.number) and not isinstance(cell, bool) for cell in first):
        array = np.array(rows)
        if array.dtype.kind in "fiuc":
            return _from_array(array)
    return _from_columns(getattr(first, "_fields", range(len(first))), len(rows), list(zip(*rows, strict=True)))


def _from_records(rows: Sequence[Any]) -> Table:
    found: dict[Any, Any] = {}
    for position, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise InputError(f"Row {position} of X is a {type(row).__name__}, but the other rows are dicts.")
        found.update(row)
    keys = list(found)
    names = _names([str(key) for key in keys]) or []
    return Table(names, len(rows), lambda at: to_arrow([row.get(keys[at]) for row in rows], names[at]), is_records=True)
