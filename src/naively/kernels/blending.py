"""The arithmetic of the blended families. The `inline` formulas serve NumPy arrays and compiled loops alike."""

from typing import Any

import numpy as np
from numpy import uint64

from naively.arrays import Array
from naively.kernels.compiler import arithmetic_kernel, inline, kernel

# A token's strength is as if it had also been seen in this many rows that told nothing.
_DOUBT = 2.0
# Added to a row's squared length, so that a row of weak tokens stays weak.
_SHORTEST = 0.25


@inline
def lift(counts: Any, pseudo_counts: Any) -> Any:
    """How much a count raises a smoothed likelihood above that of a count of zero."""
    return np.log1p(counts / pseudo_counts)


@inline
def surprise(counts: Any, expected: Any) -> Any:
    return counts * np.log(np.maximum(counts, 1e-300) / expected)


@inline
def squared_strength(surprises: Any, totals: Any) -> Any:
    """How far a token's classes diverge from the classes overall, from the sum of its cells' surprises."""
    return np.maximum(surprises - surprise(totals, 1.0) - 1e-9 * totals, 0.0) / (totals + _DOUBT)


@inline
def inverse_length(squared_strengths: Any) -> Any:
    return 1.0 / np.sqrt(_SHORTEST + squared_strengths)


@kernel
def add_at_unit_length(indptr: Array, ids: Array, squared_strengths: Array, sums: Array, scores: Array) -> None:
    """Add each row's sums, divided by the length of its tokens' strengths."""
    for row in range(len(indptr) - 1):
        total = 0.0
        for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            if uint64(ids[at]) < uint64(len(squared_strengths)):
                total += squared_strengths[uint64(ids[at])]
        for label in range(scores.shape[1]):
            scores[row, label] += sums[row, label] * inverse_length(total)


@arithmetic_kernel
def hold_out_tokens(
    indptr: Array,
    ids: Array,
    labels: Array,
    amounts: Array,
    cell_starts: Array,
    classes: Array,
    counts: Array,
    lifts: Array,
    surprises: Array,
    totals: Array,
    shares: Array,
    pseudo_counts: Array,
    scores: Array,
) -> None:
    """Write each row's (classes, 4) scores under four levels of smoothing, as if it had never been counted."""
    for row in range(len(indptr) - 1):
        label, amount, length = labels[row], amounts[row], 0.0
        for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            key = uint64(ids[at])
            if key >= uint64(len(totals)) or totals[key] <= amount * (1 + 1e-9):
                continue
            start, stop, own = uint64(cell_starts[key]), uint64(cell_starts[key + uint64(1)]), 0.0
            for cell in range(start, stop):
                own = counts[cell] if classes[cell] == label else own
            left = max(own - amount, 0.0)
            changed = surprises[key] - surprise(own, shares[label]) + surprise(left, shares[label])
            squared = squared_strength(changed, totals[key] - own + left)
            length, strength = length + squared, np.sqrt(squared)
            for cell in range(start, stop):
                other = uint64(classes[cell])
                factor = strength * (classes[cell] != label)
                for level in range(4):
                    scores[row, other, level] += factor * lifts[cell, level]
            for level in range(4):
                scores[row, label, level] += strength * lift(left, pseudo_counts[label, level])
        for other_class in range(scores.shape[1]):
            for level in range(4):
                scores[row, other_class, level] *= inverse_length(length)


@kernel
def blur(table: Array, kept: Array, blurred: Array) -> None:
    """Give each row of a table a share of every other: the product of `kept` over the gaps between them."""
    rows, width = table.shape
    for label in range(width):
        carried = 0.0
        for row in range(rows):
            carried = (carried * kept[row - 1] if row else 0.0) + table[row, label]
            blurred[row, label] = carried
        carried = 0.0
        for row in range(rows - 2, -1, -1):
            carried = (carried + table[row + 1, label]) * kept[row]
            blurred[row, label] += carried
