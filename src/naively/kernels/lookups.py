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
# Lower exponents only take longer.
_FAR_BELOW = -400.0
_FIRST_GAUSSIAN = 2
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
    for case in range(len(keys)):
        key, own, amount = keys[case], labels[case], amounts[case]
        if not 0 <= key < len(table):
            continue
        everything = seen = 0.0
        for label in range(len(totals)):
            everything += max(totals[label] - amount * (label == own), 0.0)
            seen += max(table[uint64(key), label] - amount * (label == own), 0.0)
        for label in range(len(totals)):
            total = totals[label] - amount * (label == own)
            if total > 0:
                scaled = max(table[uint64(key), label] - amount * (label == own), 0.0) * (everything / total)
                for level in range(len(shrinks)):
                    ratio = (shrinks[level] + scaled) / (shrinks[level] + seen)
                    ratios[case, label, uint64(first + level)] = ratio if abs(ratio - 1) > _NO_EVIDENCE else 1.0


@inline
def _summarise_knots(knots: Array, table: Array, values: Array, summary: Array) -> None:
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
def _read_gaussian(
    values: Array,
    summary: Array,
    keys: Array,
    labels: Array,
    amounts: Array,
    pooling: float,
    component: int,
    ratios: Array,
) -> None:
    """The evidence of normal curves, whose variances have `pooling` rows' worth of the pooled one; or if that is
    infinite, are all the pooled one.
    """
    n_classes = summary.shape[1]
    weights, means, precisions = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    peaks, heights = np.ones(n_classes), np.empty(n_classes)
    everything, is_whole = 0.0, False
    for case in range(len(keys)):
        if not 0 <= keys[case] < len(values):
            continue
        value, own, amount = values[keys[case]], uint64(labels[case]), amounts[case]
        # The curves need working out only once while nothing is left out.
        if amount or not is_whole:
            for label in range(n_classes):
                weights[label], means[label], heights[label] = summary[0, label], summary[1, label], summary[2, label]
            off, left = value - means[own], weights[own] - amount if weights[own] > amount * (1 + _ROUNDING) else 0.0
            weights[own], means[own] = left, means[own] - (amount * off / left if left else 0.0)
            heights[own] = max(heights[own] - amount * off * (value - means[own]), 0.0) if left else 0.0
            everything, is_whole, scatter = 0.0, not amount, 0.0
            for label in range(n_classes):
                everything, scatter = everything + weights[label], scatter + heights[label]
            pooled = (scatter / everything if everything else 0.0) + _LEAST_VARIANCE
            for label in range(n_classes):
                precisions[label] = 1 / pooled
                if pooling < np.inf:
                    precisions[label] = (weights[label] + pooling) / (heights[label] + pooling * pooled)
                    peaks[label] = np.sqrt(precisions[label])
        best, total = -np.inf, 0.0
        for label in range(n_classes):
            heights[label] = -0.5 * (value - means[label]) ** 2 * precisions[label] if weights[label] else -np.inf
            best = max(best, heights[label])
        for label in range(n_classes):
            heights[label] = peaks[label] * np.exp(max(heights[label] - best, _FAR_BELOW))
            total += weights[label] * heights[label]
        for label in range(n_classes):
            if weights[label]:
                ratio = min(max(heights[label] * (everything / total), 1 / _LARGEST_RATIO), _LARGEST_RATIO)
                ratios[case, label, component] = ratio if abs(ratio - 1) > _NO_EVIDENCE else 1.0


@arithmetic_kernel
def blur(table: Array, widths: Array, blurred: Array) -> None:
    """For each width, give each row of a table a share of every other, which fades to 1/e over that.

    Distance is half in counts and half in rows of the table: no unit can change it, and a common value stands apart.
    """
    n_rows, n_classes = table.shape
    totals, kept, everything = np.zeros(n_rows), np.zeros(n_rows), 0.0
    for row in range(n_rows):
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


@kernel
def read_numbers(
    knots: Array,
    table: Array,
    options: tuple[float, float, float, float],
    keys: Array,
    labels: Array,
    amounts: Array,
    is_wanted: Array,
    ratios: Array,
) -> None:
    """The wanted ones of four components: blurred bins, sharp bins, and normal curves of one variance and of many.

    The options are the blur, the smoothing of either kind of bins, and the pooling of the variances.
    """
    width, blurred_shrink, sharp_shrink, pooling = options
    values, summary, blurred = np.empty(len(knots)), np.zeros((3, table.shape[1])), np.empty((1, *table.shape))
    _summarise_knots(knots, table, values, summary)
    for component in range(_FIRST_GAUSSIAN):
        if is_wanted[component]:
            blur(table, np.full(1, 0.0 if component else width), blurred)
            shrinks = np.full(1, sharp_shrink if component else blurred_shrink)
            read_counts(blurred[0], summary[0], keys, labels, amounts, shrinks, component, ratios)
        curves = _FIRST_GAUSSIAN + component
        if is_wanted[curves]:
            _read_gaussian(values, summary, keys, labels, amounts, pooling if component else np.inf, curves, ratios)
