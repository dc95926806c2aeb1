"""Adding a term's log-likelihoods to a rows-by-classes array of scores."""

import numpy as np
from numpy import uint64

from naively.arrays import Array
from naively.kernels.compiler import arithmetic_kernel, kernel, summing_kernel
from naively.kernels.counting import find_bins
from naively.kernels.instructions import add_rows_of_eight, add_rows_of_many, add_rows_of_two, prefetch

# Where each coefficient of a curve is in its (columns, classes, 4) array.
CENTRE, CONSTANT, LINEAR, QUADRATIC = range(4)
SPILL = 7
_TILE, _CLASSES_A_TILE, _IN_STEP = 256, 24, 32
_AHEAD, _CELLS_IN_CACHE = 32, 1 << 16
_FAR_BELOW = -1e300


@kernel
def add_lookups(codes: Array, table: Array, scores: Array) -> None:
    """Add each code's row of the table. Codes outside it add nothing."""
    is_large = table.size > _CELLS_IN_CACHE
    for row in range(len(codes)):
        if is_large and row + _AHEAD < len(codes):
            prefetch(table, codes[row + _AHEAD] * table.shape[1])
        code = uint64(codes[row])
        if code < uint64(table.shape[0]):
            for label in range(table.shape[1]):
                scores[row, label] += table[code, label]


@kernel
def add_stairs(columns: Array, starts: Array, edges: Array, table: Array, scores: Array) -> None:
    """Add the table's row for the bin of each value, or for a gap, in each of some columns."""
    codes: Array = np.empty(columns.shape, np.int32)
    for column in range(len(columns)):
        first, gap = starts[column], starts[column + 1] - 1
        find_bins(columns[column], edges[first : gap - 1], codes[column])
        for row in range(codes.shape[1]):
            codes[column, row] = gap if codes[column, row] < 0 else first + codes[column, row]
    # Four columns at a time wait for memory together, and write the scores once.
    for column in range(0, len(columns) - 3, 4):
        for row in range(codes.shape[1]):
            one, two = uint64(codes[column, row]), uint64(codes[column + 1, row])
            three, four = uint64(codes[column + 2, row]), uint64(codes[column + 3, row])
            for label in range(table.shape[1]):
                scores[row, label] += table[one, label] + table[two, label] + table[three, label] + table[four, label]
    for column in range(len(columns) // 4 * 4, len(columns)):
        add_lookups(codes[column], table, scores)


@kernel
def add_stairs_of_row(values: Array, starts: Array, edges: Array, table: Array, scores: Array) -> None:
    """`add_stairs` for one row. The searches of many columns advance in step, so that their loads overlap."""
    codes, widths = np.empty(_IN_STEP, np.int64), np.empty(_IN_STEP, np.int64)
    for first in range(0, len(values), _IN_STEP):
        size, widest = min(_IN_STEP, len(values) - first), 0
        for at in range(size):
            codes[at], widths[at] = starts[first + at], starts[first + at + 1] - starts[first + at] - 1
            widest = max(widest, widths[at])
        while widest > 1:
            widest -= widest >> 1
            for at in range(size):
                half = widths[at] >> 1
                codes[at] += half * (edges[uint64(codes[at] + max(half - 1, 0))] <= values[first + at])
                widths[at] -= half
        for at in range(size):
            code = uint64(starts[first + at + 1] - 1 if np.isnan(values[first + at]) else codes[at])
            for label in range(table.shape[1]):
                scores[label] += table[code, label]


@arithmetic_kernel
def add_curves(cells: Array, row_step: int, column_step: int, limits: Array, curves: Array, scores: Array) -> None:
    """Add a parabola in each value, which is first held within its column's limits. NaN adds nothing."""
    rows, classes = scores.shape
    values, sums = np.empty(_TILE), np.empty((_CLASSES_A_TILE, _TILE))
    # One column of a few rows and classes at a time: the inner loop is long and contiguous, and stays in the cache.
    for first in range(0, rows, _TILE):
        for lowest in range(0, classes, _CLASSES_A_TILE):
            size, n_labels = min(_TILE, rows - first), min(_CLASSES_A_TILE, classes - lowest)
            for label in range(n_labels):
                for at in range(size):
                    sums[label, at] = 0.0
            for column in range(curves.shape[0]):
                low, high = limits[column, 0], limits[column, 1]
                for at in range(size):
                    values[at] = cells[uint64((first + at) * row_step + column * column_step)]
                for at in range(size):
                    value = values[at]
                    values[at] = low if value < low else high if value > high else value
                for label in range(n_labels):
                    own = uint64(lowest + label)
                    centre, constant = curves[column, own, CENTRE], curves[column, own, CONSTANT]
                    linear, quadratic = curves[column, own, LINEAR], curves[column, own, QUADRATIC]
                    for at in range(size):
                        distance = values[at] - centre
                        height = constant + distance * (linear + distance * quadratic)
                        sums[label, at] += height if distance == distance else 0.0
            for at in range(size):
                for label in range(n_labels):
                    scores[uint64(first + at), uint64(lowest + label)] += sums[label, at]


@kernel
def spread_cells(
    indptr: Array,
    classes: Array,
    weights: Array,
    strengths: Array,
    baselines: Array,
    places: Array,
    out_classes: Array,
    out: Array,
) -> None:
    """Copy each key's cells to `places`. A key with room for every class gets its whole row, baselines included."""
    width = baselines.shape[1]
    for key in range(len(indptr) - 1):
        start, place = indptr[key], places[key]
        is_whole = places[key + 1] - place == width
        for offset in range(indptr[key + 1] - start):
            label = classes[uint64(start + offset)]
            target = uint64(place + (label if is_whole else offset))
            out_classes[target], out[target] = label, weights[uint64(start + offset)]
        for rank in range(len(baselines) * is_whole):
            for label in range(width):
                out[uint64(place + label)] += strengths[key, rank] * baselines[rank, label]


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
    """Add each token's weights. The last key, which has none, stands for every id outside the vocabulary.

    Without `places`, every key has a whole row.
    """
    width, unknown = scores.shape[1], uint64(len(strengths) - 1)
    # What spills past the last class lands in spare room, here and in `weights`.
    sums, masses = np.empty(width + SPILL), np.empty(len(baselines))
    starts, amounts, others = np.empty(_TILE, np.int64), np.empty(_TILE), np.empty(_TILE, uint64)
    for row in range(len(indptr) - 1):
        for label in range(len(sums)):
            sums[label] = 0.0
        for rank in range(len(masses)):
            masses[rank] = 0.0
        for first in range(indptr[row], indptr[row + 1], _TILE):
            n_whole = n_others = 0
            tile = range(uint64(first), uint64(min(first + _TILE, indptr[row + 1])))
            if not len(places):
                for at in tile:
                    starts[uint64(n_whole)] = min(uint64(ids[at]), unknown) * uint64(width)
                    amounts[uint64(n_whole)] = values[at] if len(values) else 1.0
                    n_whole += 1
            else:
                # Sorting whole rows from the others first, without branches, leaves loops that can be predicted.
                for at in tile:
                    key = min(uint64(ids[at]), unknown)
                    start = starts[uint64(n_whole)] = places[key]
                    amounts[uint64(n_whole)], others[uint64(n_others)] = values[at] if len(values) else 1.0, at
                    is_whole = places[key + uint64(1)] - start == width
                    prefetch(weights, start)
                    prefetch(classes, start)
                    n_whole += is_whole
                    n_others += (key != unknown) & (not is_whole)
            if width <= 2:
                add_rows_of_two(sums, 0, weights, 0, starts, amounts, n_whole)
            else:
                for label in range(0, width - 16, 24):
                    add_rows_of_many(sums, label, weights, label, starts, amounts, n_whole)
                for label in range((width + 7) // 24 * 24, width, 8):
                    add_rows_of_eight(sums, label, weights, label, starts, amounts, n_whole)
            for token in range(n_others):
                key, amount = uint64(ids[others[token]]), float(values[others[token]]) if len(values) else 1.0
                cells, stop = uint64(places[key]), uint64(places[key + uint64(1)])
                # Most keys have three cells or fewer, and a loop that is always that long can be predicted.
                for cell in range(cells, cells + uint64(3)):
                    sums[uint64(classes[cell])] += amount * weights[cell] * (cell < stop)
                for cell in range(cells + uint64(3), stop):
                    sums[uint64(classes[cell])] += amount * weights[cell]
                for rank in range(len(masses)):
                    masses[rank] += amount * strengths[key, rank]
        for rank in range(len(masses)):
            for label in range(width):
                sums[label] += masses[rank] * baselines[rank, label]
        for label in range(width):
            scores[row, label] += sums[label]


@kernel
def add_prior(prior: Array, calibrated: Array, scores: Array) -> None:
    """Add the calibrated prior to each row of evidence, or the plain one to a row that has none."""
    for row in range(scores.shape[0]):
        has_evidence = False
        for label in range(scores.shape[1]):
            has_evidence |= scores[row, label] != 0
        for label in range(scores.shape[1]):
            scores[row, label] += calibrated[label] if has_evidence else prior[label]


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


@summing_kernel
def total(values: Array) -> float:
    result = 0.0
    for at in range(len(values)):
        result += values[at]
    return result
