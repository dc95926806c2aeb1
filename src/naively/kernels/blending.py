"""The arithmetic of the blended families. The `inline` formulas serve NumPy arrays and compiled loops alike."""

from typing import Any

import numpy as np
from numpy import uint64

from naively.arrays import Array
from naively.kernels.compiler import arithmetic_kernel, inline, kernel
from naively.kernels.instructions import add_four, prefetch

# A token's strength is as if it had also been seen in this many rows that told nothing.
_DOUBT = 2.0
# Added to a row's squared length, so that a row of weak tokens stays weak.
_SHORTEST = 0.25
# So many tokens' held-out strengths are remembered, which stays in the cache.
_REMEMBERED = 1 << 13


@inline
def lift(counts: Any, pseudo_counts: Any) -> Any:
    """How much a count raises a smoothed likelihood above that of a count of zero."""
    return np.log1p(counts / pseudo_counts)


@inline
def divergence_part(counts: Any, expected: Any) -> Any:
    return counts * np.log(np.maximum(counts, 1e-300) / expected)


@inline
def squared_strength(divergences: Any, totals: Any, unit: float) -> Any:
    """How far a token's classes diverge from the classes overall, given the sum of its cells' divergences."""
    return np.maximum(divergences - divergence_part(totals, 1.0) - 1e-9 * totals, 0.0) / (totals + _DOUBT * unit)


@inline
def inverse_length(squared_strengths: Any) -> Any:
    # A little more than the square root, since the tokens of a long text repeat each other's news.
    return (_SHORTEST + squared_strengths) ** -0.625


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


@kernel
def add_up_cases(cell_starts: Array, case_of: Array, values: Array, totals: Array) -> None:
    """Write for each key the total value of its cells' cases."""
    for key in range(len(totals)):
        total = 0.0
        for cell in range(uint64(cell_starts[key]), uint64(cell_starts[key + 1])):
            total += values[uint64(case_of[cell])]
        totals[key] = total


@arithmetic_kernel
def hold_out_tokens(
    indptr: Array,
    ids: Array,
    labels: Array,
    amounts: Array,
    unit: float,
    cell_starts: Array,
    classes: Array,
    counts: Array,
    case_of: Array,
    lifts: Array,
    divergences: Array,
    totals: Array,
    shares: Array,
    pseudo_counts: Array,
    scores: Array,
) -> None:
    """Write each row's (classes, 4) scores under four levels of smoothing, as if it had never been counted."""
    own_sums = np.zeros(4, np.float32)
    # In each slot: a key, a class and an amount; and the four lifts and the strength that are left without that.
    cases, known = np.full((_REMEMBERED, 3), -1.0), np.empty((_REMEMBERED, 5), np.float32)
    for row in range(len(indptr) - 1):
        label, amount, length = labels[row], amounts[row], 0.0
        for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            if at + uint64(8) < uint64(len(ids)):
                later, sooner = ids[at + uint64(8)], max(ids[at + uint64(4)], 0)
                prefetch(totals, later)
                prefetch(divergences, later)
                prefetch(cell_starts, later)
                prefetch(classes, cell_starts[sooner])
                prefetch(counts, cell_starts[sooner])
                prefetch(case_of, cell_starts[sooner])
            key = uint64(ids[at])
            if key >= uint64(len(totals)) or totals[key] <= amount * (1 + 1e-9):
                continue
            start, stop, own = uint64(cell_starts[key]), uint64(cell_starts[key + uint64(1)]), 0.0
            slot = key % uint64(_REMEMBERED)
            if cases[slot, 0] != key or cases[slot, 1] != label or cases[slot, 2] != amount:
                cases[slot, 0], cases[slot, 1], cases[slot, 2] = key, label, amount
                for cell in range(start, stop):
                    own = max(own, counts[cell] * (classes[cell] == label))
                left = max(own - amount, 0.0)
                changed = divergences[key] - divergence_part(own, shares[label]) + divergence_part(left, shares[label])
                known[slot, 4] = np.sqrt(squared_strength(changed, totals[key] - own + left, unit))
                for level in range(4):
                    known[slot, level] = lift(left, pseudo_counts[label, level]) if left else 0.0
            strength = known[slot, 4]
            length += strength * strength
            for cell in range(start, stop):
                add_four(scores, 4 * (row * scores.shape[1] + classes[cell]), lifts, 4 * case_of[cell], strength)
            add_four(own_sums, 0, known, 5 * np.int64(slot), strength)
        scale = inverse_length(length)
        for level in range(4):
            scores[row, label, level], own_sums[level] = own_sums[level], 0.0
            for other in range(scores.shape[1]):
                scores[row, other, level] *= scale
