"""The evidence of numbers and categories, for some cases: each a key, and an amount of one class to leave out.

Each kernel writes P(value | class) / P(value) for some of the (cases, classes, components) `ratios`, and passes over a
key outside the table. NumPy takes their logarithms several times as fast as a kernel could.
"""

import numpy as np
from numpy import uint64

from naively.arrays import Array
from naively.kernels.compiler import arithmetic_kernel, inline, kernel

# A Gaussian's tails are rarely true, so its evidence is held within this factor.
_LARGEST_RATIO = float(np.exp(10))
# Added to the pooled variance of standardised values.
_LEAST_VARIANCE = 1e-3
# What is left of a weight, or of a ratio's distance from 1, is rounding below these.
_ROUNDING, _NO_EVIDENCE = 1e-9, 1e-12
# Taylor's series for a fraction of an exponent, squared back, is right to 13 digits down to here.
_FAR_BELOW, _TERMS, _SQUARINGS = -64.0, 11, 8
_TILE = 128
_GOLDEN = uint64(0x9E3779B97F4A7C15)


@kernel
def find_cases(keys: Array, labels: Array, amounts: Array, slots: Array, firsts: Array, case_of: Array) -> int:
    """List the first row of each case, write each row's case, and return how many there are.

    `slots` is -1, and a power of two long. A case that loses its slot is listed again, which costs only time.
    """
    n_cases = 0
    for row in range(len(keys)):
        slot = (((uint64(keys[row]) * _GOLDEN + uint64(labels[row])) * _GOLDEN) >> uint64(40)) & uint64(len(slots) - 1)
        first = firsts[slots[slot]] if slots[slot] >= 0 else row
        if first == row or keys[first] != keys[row] or labels[first] != labels[row] or amounts[first] != amounts[row]:
            slots[slot], firsts[n_cases] = n_cases, row
            n_cases += 1
        case_of[row] = slots[slot]
    return n_cases


@arithmetic_kernel
def read_counts(
    table: Array, totals: Array, keys: Array, labels: Array, amounts: Array, shrinks: Array, first: int, ratios: Array
) -> None:
    """With each of `shrinks` shared out by class size, from component `first` on.

    A value that was never seen, or a class with no values, gets 1.
    """
    everything, inverses = 0.0, np.empty(len(totals))
    for label in range(len(totals)):
        everything, inverses[label] = everything + totals[label], 1 / totals[label] if totals[label] > 0 else 0.0
    for case in range(len(keys)):
        if not 0 <= keys[case] < len(table):
            continue
        key, own, seen = uint64(keys[case]), uint64(labels[case]), 0.0
        for label in range(len(totals)):
            seen += table[key, label]
        count, total = max(table[key, own] - amounts[case], 0.0), max(totals[own] - amounts[case], 0.0)
        seen, left = seen - table[key, own] + count, everything - totals[own] + total
        for level in range(len(shrinks)):
            shrink, scale, component = shrinks[level], 1 / (shrinks[level] + seen), uint64(first + level)
            for label in range(len(totals)):
                ratio = (shrink + table[key, label] * inverses[label] * left) * scale
                ratios[case, label, component] = _beyond_rounding(ratio, inverses[label])
            ratios[case, own, component] = _beyond_rounding((shrink + count / total * left) * scale, total)


@inline
def _beyond_rounding(ratio: float, class_weight: float) -> float:
    return ratio if (class_weight > 0) & (abs(ratio - 1) > _NO_EVIDENCE) else 1.0


@inline
def _exp(exponent: float) -> float:
    """For exponents up to 0. Unlike the library's, a loop can take it of several numbers at once."""
    small, power = max(exponent, _FAR_BELOW) / (1 << _SQUARINGS), 1.0
    for term in range(_TERMS):
        power = 1 + power * (small * (1 / (_TERMS - term)))
    for _ in range(_SQUARINGS):
        power *= power
    return power


@kernel
def summarise_knots(knots: Array, table: Array, values: Array, summary: Array) -> None:
    """Write the knots as standard scores, and add each class's weight, mean and scatter of those to `summary`."""
    everything = centre = spread = 0.0
    for knot in range(len(knots)):
        values[knot] = (knots[knot] - knots[0]) / (knots[-1] - knots[0])
        for label in range(table.shape[1]):
            everything += table[knot, label]
            centre += table[knot, label] * values[knot]
    for knot in range(len(knots)):
        values[knot] -= centre / everything
        for label in range(table.shape[1]):
            spread += table[knot, label] * values[knot] ** 2
    scale = np.sqrt(spread / everything) if spread else 1.0
    for knot in range(len(knots)):
        values[knot] /= scale
        for label in range(table.shape[1]):
            summary[0, label] += table[knot, label]
            summary[1, label] += table[knot, label] * values[knot]
    for label in range(table.shape[1]):
        summary[1, label] /= summary[0, label] if summary[0, label] else 1.0
        for knot in range(len(knots)):
            summary[2, label] += table[knot, label] * (values[knot] - summary[1, label]) ** 2


@arithmetic_kernel
def read_gaussian(
    values: Array,
    summary: Array,
    keys: Array,
    labels: Array,
    amounts: Array,
    pooling: float,
    component: int,
    ratios: Array,
) -> None:
    """Of normal curves, whose variances have `pooling` rows' worth of the pooled one.

    It goes through a few cases at a time, class by class, so that the inner loops are long and alike.
    """
    n_classes, all_weight, all_scatter = summary.shape[1], 0.0, 0.0
    for label in range(n_classes):
        all_weight, all_scatter = all_weight + summary[0, label], all_scatter + summary[2, label]
    peaks, heights = np.empty((n_classes, _TILE)), np.empty((n_classes, _TILE))
    # Of each case: its value, and what is left of its own class and of all.
    value, left, mean, scatter = np.empty(_TILE), np.empty(_TILE), np.empty(_TILE), np.empty(_TILE)
    everything, pooled, best, total = np.empty(_TILE), np.empty(_TILE), np.empty(_TILE), np.empty(_TILE)
    for first in range(0, len(keys), _TILE):
        owns = labels[first : first + _TILE]
        for at in range(len(owns)):
            key, own, amount = keys[uint64(first + at)], uint64(owns[at]), amounts[uint64(first + at)]
            value[at] = values[uint64(min(max(key, 0), len(values) - 1))]
            left[at] = summary[0, own] - amount if summary[0, own] > amount * (1 + _ROUNDING) else 0.0
            off = value[at] - summary[1, own]
            mean[at] = summary[1, own] - (amount * off / left[at] if left[at] else 0.0)
            scatter[at] = max(summary[2, own] - amount * off * (value[at] - mean[at]), 0.0) if left[at] else 0.0
            everything[at] = all_weight - summary[0, own] + left[at]
            variance = (all_scatter - summary[2, own] + scatter[at]) / everything[at] if everything[at] else 0.0
            pooled[at], best[at], total[at] = variance + _LEAST_VARIANCE, -np.inf, 0.0
        for label in range(n_classes):
            usual_weight, usual_mean, usual_scatter = summary[0, label], summary[1, label], summary[2, label]
            for at in range(len(owns)):
                weight, centre, spread = left[at], mean[at], scatter[at]
                if owns[at] != label:
                    weight, centre, spread = usual_weight, usual_mean, usual_scatter
                precision = (weight + pooling) / (spread + pooling * pooled[at])
                peaks[label, at] = np.sqrt(precision) if weight > 0 else 0.0
                heights[label, at] = -0.5 * (value[at] - centre) ** 2 * precision if weight > 0 else -np.inf
            for at in range(len(owns)):
                best[at] = max(best[at], heights[label, at])
        for label in range(n_classes):
            usual_weight = summary[0, label]
            for at in range(len(owns)):
                heights[label, at] = peaks[label, at] * _exp(heights[label, at] - best[at])
            for at in range(len(owns)):
                weight = left[at]
                total[at] += (weight if owns[at] == label else usual_weight) * heights[label, at]
        for at in range(len(owns)):
            case, scale = uint64(first + at), everything[at] / total[at]
            for label in range(n_classes if 0 <= keys[case] < len(values) else 0):
                ratio = min(max(heights[label, at] * scale, 1 / _LARGEST_RATIO), _LARGEST_RATIO)
                ratios[case, label, component] = _beyond_rounding(ratio, peaks[label, at])


@arithmetic_kernel
def blur(table: Array, widths: Array, blurred: Array) -> None:
    """For each width, give each row of a table a share of every other, which fades to 1/e over that.

    Distance is half in counts and half in rows of the table: no unit can change it, and a common value stands apart.
    """
    n_rows, n_classes = table.shape
    totals, kept, everything = np.empty(n_rows), np.empty(n_rows), 0.0
    for row in range(n_rows):
        totals[row] = 0.0
        for label in range(n_classes):
            totals[row] += table[row, label]
        everything += totals[row]
    for at in range(len(widths)):
        before, share = -1.0, 0.0
        for row in range(n_rows - 1):
            if widths[at] and totals[row] + totals[row + 1] != before:
                before = totals[row] + totals[row + 1]
                share = np.exp(-(before / (4 * everything) + 0.5 / n_rows) / widths[at])
            kept[row] = share
        for label in range(n_classes):
            from_below = from_above = 0.0
            for row in range(n_rows):
                blurred[at, row, label] = table[row, label]
            # Both ways at once, so that neither waits for its own last product.
            for row in range(1, n_rows):
                other = n_rows - 1 - row
                from_below = (from_below + table[row - 1, label]) * kept[row - 1]
                from_above = (from_above + table[other + 1, label]) * kept[other]
                blurred[at, row, label] += from_below
                blurred[at, other, label] += from_above
