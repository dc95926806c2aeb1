"""Adding a term's log-likelihoods to a rows-by-classes array of scores."""

import numpy as np
from numpy import uint64

from naively.arrays import Array
from naively.kernels.compiler import arithmetic_kernel, kernel

# Where each coefficient of a curve is in its (columns, classes, 4) array.
CENTRE, CONSTANT, LINEAR, QUADRATIC = range(4)
_TILE = 128
_FAR_BELOW = -1e300


@kernel
def add_lookups(codes: Array, table: Array, scores: Array) -> None:
    """Add each code's row of the table. Codes outside it add nothing."""
    for row in range(len(codes)):
        code = uint64(codes[row])
        if code < uint64(table.shape[0]):
            for label in range(table.shape[1]):
                scores[row, label] += table[code, label]


@arithmetic_kernel
def add_curves(cells: Array, row_step: int, column_step: int, limits: Array, curves: Array, scores: Array) -> None:
    """Add a parabola in each value, which is first held within its column's limits. NaN adds nothing."""
    rows, classes = scores.shape
    values, sums = np.empty(_TILE), np.empty((classes, _TILE))
    for first in range(0, rows, _TILE):
        # One column of a few rows at a time: the inner loop is long and contiguous whatever the input's shape.
        size = min(_TILE, rows - first)
        for label in range(classes):
            for at in range(size):
                sums[label, at] = 0.0
        for column in range(curves.shape[0]):
            low, high = limits[column, 0], limits[column, 1]
            for at in range(size):
                values[at] = cells[uint64((first + at) * row_step + column * column_step)]
            for at in range(size):
                value = values[at]
                values[at] = low if value < low else high if value > high else value
            for label in range(classes):
                centre, constant = curves[column, label, CENTRE], curves[column, label, CONSTANT]
                linear, quadratic = curves[column, label, LINEAR], curves[column, label, QUADRATIC]
                for at in range(size):
                    distance = values[at] - centre
                    height = constant + distance * (linear + distance * quadratic)
                    sums[label, at] += height if distance == distance else 0.0
        for at in range(size):
            for label in range(classes):
                scores[first + at, label] += sums[label, at]


@kernel
def spread_cells(
    indptr: Array, classes: Array, weights: Array, places: Array, width: int, out_classes: Array, out: Array
) -> None:
    """Copy each key's cells to `places`. Where a key has room for all `width` classes, they go in class order."""
    for key in range(len(indptr) - 1):
        start, place = indptr[key], places[key]
        is_full = places[key + 1] - place == width
        for offset in range(indptr[key + 1] - start):
            label = classes[uint64(start + offset)]
            target = uint64(place + (label if is_full else offset))
            out_classes[target], out[target] = label, weights[uint64(start + offset)]


@arithmetic_kernel
def add_bags(
    indptr: Array,
    ids: Array,
    values: Array,
    places: Array,
    classes: Array,
    weights: Array,
    strengths: Array,
    baselines: Array,
    scores: Array,
) -> None:
    """Add each token's cells, and its strengths times the baselines. Ids outside the vocabulary add nothing."""
    width = scores.shape[1]
    for row in range(len(indptr) - 1):
        for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            key = uint64(ids[at])
            if key < uint64(len(strengths)):
                amount = float(values[at]) if len(values) else 1.0
                start, stop = places[key], places[key + uint64(1)]
                if stop - start == width:
                    for label in range(width):
                        scores[row, label] += amount * weights[uint64(start + label)]
                else:
                    for cell in range(uint64(start), uint64(stop)):
                        scores[row, uint64(classes[cell])] += amount * weights[cell]
        for rank in range(len(baselines)):
            mass = 0.0
            for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
                key = uint64(ids[at])
                if key < uint64(len(strengths)):
                    mass += strengths[key, rank] * (float(values[at]) if len(values) else 1.0)
            for label in range(width):
                scores[row, label] += mass * baselines[rank, label]


@kernel
def start_from(prior: Array, scores: Array) -> None:
    for row in range(scores.shape[0]):
        for label in range(scores.shape[1]):
            scores[row, label] = prior[label]


@kernel
def subtract_best(scores: Array) -> None:
    """Shift each row so that its best score is 0, ready for exponentials."""
    for row in range(scores.shape[0]):
        best = _FAR_BELOW
        for label in range(scores.shape[1]):
            best = scores[row, label] if scores[row, label] > best else best
        for label in range(scores.shape[1]):
            scores[row, label] -= best


@kernel
def divide_by_total(shares: Array) -> None:
    for row in range(shares.shape[0]):
        total = 0.0
        for label in range(shares.shape[1]):
            total += shares[row, label]
        for label in range(shares.shape[1]):
            shares[row, label] /= total
