"""The loops of joins. `levels` is (axes, rows), and level 0 of an axis stands for a value that it does not know."""

import numpy as np
from numpy import uint64

from naively.arrays import Array
from naively.kernels.compiler import arithmetic_kernel, inline, kernel
from naively.kernels.instructions import add_four

# Where each sum over a cell's residuals is, of the four that are added at once.
GRADIENT, HESSIAN, SQUARE = range(3)
N_SUMS = 4
_ROUNDING, _TIE_BREAK = 1e-9, 1e-3


@kernel
def find_cells(levels: Array, sizes: Array, axes: Array, cells: Array) -> None:
    """Write each row's place in the table of these axes, of which the last varies fastest. -1 pads `axes`."""
    for row in range(len(cells)):
        cells[row] = 0
    for axis in axes:
        if axis >= 0:
            size, of_axis = np.int32(sizes[axis]), levels[axis]
            for row in range(len(cells)):
                cells[row] = cells[row] * size + of_axis[row]


@kernel
def add_joins(levels: Array, sizes: Array, joins: Array, starts: Array, table: Array, scores: Array) -> None:
    """Add each join's row of the table, in which its own rows begin at its start."""
    cells = np.empty(len(scores), np.int32)
    for join in range(len(joins)):
        find_cells(levels, sizes, joins[join], cells)
        for row in range(len(cells)):
            cell = uint64(starts[join] + cells[row])
            for label in range(table.shape[1]):
                scores[row, label] += table[cell, label]


@kernel
def add_margins(counts: Array, sizes: Array) -> None:
    """Add all the other levels of each axis to its level 0, in the flat counts of a join."""
    outer = len(counts)
    for size in sizes:
        inner = outer // size
        for start in range(0, len(counts), outer):
            for level in range(start + inner, start + outer, inner):
                for at in range(inner):
                    counts[uint64(start + at)] += counts[uint64(level + at)]
        outer = inner


@arithmetic_kernel
def take_effects(scores: Array, rows: Array, inner: int, effects: Array) -> None:
    """Move the mean score of each level of one axis, less the mean of all, from a join's table to `effects`.

    The level changes every `inner` cells. Level 0 gives up nothing, since it has no row in the column's own table.
    """
    n_levels, n_classes = effects.shape
    sums, totals = np.zeros((n_levels + 1, n_classes)), np.zeros(n_levels + 1)
    for run in range(len(rows) // inner):
        level = run % n_levels
        for cell in range(run * inner, (run + 1) * inner):
            totals[level] += rows[cell]
            for label in range(n_classes if rows[cell] else 0):
                sums[level, label] += rows[cell] * scores[cell, label]
    for level in range(n_levels):
        totals[n_levels] += totals[level]
        for label in range(n_classes):
            sums[n_levels, label] += sums[level, label]
    for level in range(n_levels):
        for label in range(n_classes):
            overall = sums[n_levels, label] / totals[n_levels]
            sums[level, label] = sums[level, label] / totals[level] - overall if level and totals[level] > 0 else 0.0
            effects[level, label] += sums[level, label]
    for run in range(len(rows) // inner):
        level = run % n_levels
        for cell in range(run * inner, (run + 1) * inner):
            for label in range(n_classes):
                scores[cell, label] -= sums[level, label]


@inline
def _largest(numbers: Array) -> int:
    """Numba's own takes a second to compile."""
    largest = 0
    for at in range(len(numbers)):
        largest = max(largest, int(numbers[at]))
    return largest


@inline
def _take_gain(sums: Array, at: int, ridge: float, cost: float) -> float:
    """How far one Newton step in a cell would lower the loss of rows that had no part in it. The cell is cleared."""
    gradient, hessian, square = sums[at, GRADIENT], sums[at, HESSIAN], sums[at, SQUARE]
    sums[at, GRADIENT] = sums[at, HESSIAN] = sums[at, SQUARE] = 0
    gain: float = (gradient * gradient - square - cost * hessian) / (hessian + ridge)
    return gain


@arithmetic_kernel
def screen(
    levels: Array,
    sizes: Array,
    joins: Array,
    classes: Array,
    residuals: Array,
    ridge: float,
    cost: float,
    sums: Array,
    gains: Array,
) -> None:
    """Write the gain of each join with each further axis, where `gains` is not NaN.

    A residual is of one row and one class, and `levels` has a column for each. `sums` is zeroed room to work in.
    """
    cells, n_classes = np.empty(len(classes), np.int32), _largest(classes) + 1
    for join in range(len(joins)):
        find_cells(levels, sizes, joins[join], cells)
        n_cells = _largest(cells) + 1
        for at in range(len(cells)):
            cells[at] += n_cells * classes[at]
        n_cells *= n_classes
        for axis in range(len(sizes)):
            if np.isnan(gains[join, axis]):
                continue
            of_axis, gain = levels[axis], 0.0
            for at in range(len(cells)):
                add_four(sums, N_SUMS * (of_axis[at] * n_cells + cells[at]), residuals, N_SUMS * at, np.float32(1))
            if n_cells * sizes[axis] < len(cells):
                for cell in range(n_cells * sizes[axis]):
                    gain += _take_gain(sums, cell, ridge, cost)
            else:
                for at in range(len(cells)):
                    gain += _take_gain(sums, of_axis[at] * n_cells + cells[at], ridge, cost)
            gains[join, axis] = gain


@inline
def _left(counts: Array, cell: int, own: int, amount: float, left: Array) -> float:
    """Write a cell's counts less one row's, and return their total."""
    total = 0.0
    for label in range(len(left)):
        left[label] = max(counts[cell, label] - amount * (label == own), 0.0)
        total += left[label]
    return total


@arithmetic_kernel
def read_cells(
    counts: Array, last_size: int, cells: Array, labels: Array, amounts: Array, smoothing: Array, ratios: Array
) -> None:
    """Write each row's (classes, 2) likelihood ratios without its own amount: the cell's, and its lift over parents.

    The parents are the last axis and the others together. `smoothing` is of the cell, of a parent and of the lift.
    """
    n_classes = counts.shape[1]
    shares, expected, left = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    # Rows that are alike in cell, class and amount are worked out once.
    worked_out = np.full(counts.shape, -1, np.int32)
    for row in range(len(cells)):
        cell, own, amount = cells[row], labels[row], amounts[row]
        alike = worked_out[cell, own]
        if alike >= 0 and amounts[alike] == amount:
            for label in range(n_classes):
                ratios[row, label, 0], ratios[row, label, 1] = ratios[alike, label, 0], ratios[alike, label, 1]
            continue
        worked_out[cell, own] = row
        everything = _left(counts, 0, own, amount, shares)
        for label in range(n_classes):
            shares[label] = max(shares[label] / (everything + _ROUNDING * smoothing[0]), _ROUNDING)
            expected[label] = 1 / shares[label]
        for parent in (cell - cell % last_size, cell % last_size):
            _left(counts, parent, own, amount, left)
            overall = 0.0
            for label in range(n_classes):
                expected[label] *= left[label] + smoothing[1] * shares[label]
                overall += expected[label]
            for label in range(n_classes):
                expected[label] /= overall
        total = _left(counts, cell, own, amount, left)
        # A cell that all rows are in, or none, says nothing.
        speaks = _ROUNDING * everything < total < (1 - _ROUNDING) * everything
        for label in range(n_classes):
            plain = (smoothing[0] * shares[label] + left[label]) / ((total + smoothing[0]) * shares[label])
            lift = (smoothing[2] * expected[label] + left[label]) / ((total + smoothing[2]) * expected[label])
            ratios[row, label, 0], ratios[row, label, 1] = (plain, lift) if speaks else (1.0, 1.0)


@arithmetic_kernel
def choose_cuts(reached: Array, luck: float, cuts: Array) -> int:
    """Write the places at which to cut a number, best first, by Gini impurity; and return how many there are.

    `reached` has the running totals of its (knots + 1, classes) counts. A gain counts only beyond `luck`. Short of
    that the largest range is halved, since a cut that fits the labels by chance would flatter every join of it.
    """
    totals = np.zeros(len(reached))
    for knot in range(len(reached)):
        for label in range(reached.shape[1]):
            totals[knot] += reached[knot, label]
    # Range r runs from starts[r] to stops[r]. A cut shortens one, and adds another.
    starts, stops = np.zeros(len(cuts) + 1, np.int64), np.full(len(cuts) + 1, len(reached) - 1)
    gains, places, chosen = np.zeros(len(starts)), np.zeros(len(starts), np.int64), 0
    for found in range(len(cuts)):
        for changed in (chosen, found):
            start, stop, gains[changed] = starts[changed], stops[changed], 0.0
            for place in range(start + 1, stop):
                below, above, distance = totals[place] - totals[start], totals[stop] - totals[place], 0.0
                if min(below, above) <= _ROUNDING * totals[-1]:
                    continue
                for label in range(reached.shape[1]):
                    lower = (reached[place, label] - reached[start, label]) / below
                    distance += (lower - (reached[stop, label] - reached[place, label]) / above) ** 2
                evenness = below * above / (below + above)
                gain = max(evenness * distance - luck, 0.0) + _TIE_BREAK * evenness / totals[-1]
                if gain > gains[changed] * (1 + _ROUNDING):
                    gains[changed], places[changed] = gain, place
        for other in range(found + 1):
            chosen = other if gains[other] > gains[chosen] * (1 + _ROUNDING) else chosen
        if not gains[chosen]:
            return found
        cuts[found] = starts[found + 1] = places[chosen]
        stops[found + 1], stops[chosen] = stops[chosen], places[chosen]
    return len(cuts)
