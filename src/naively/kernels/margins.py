"""A linear model on bags of tokens, with a weight only where a token was seen in a class.

Key k has the cells from `starts[k]` to `starts[k + 1]`. A cell's weight is its key's squared strength times its `sums`.
"""

import numpy as np
from numpy import uint64

from naively.arrays import Array
from naively.kernels.blending import divergence_part, inverse_length, squared_strength
from naively.kernels.compiler import inline, kernel
from naively.kernels.instructions import prefetch

# How far a row's own class should score above each other class.
_MARGIN = 2.0
# How many tokens ahead a key's cells are asked for.
_AHEAD = 8
SIGNATURE_SIZE = 32
_HALF = uint64(32)
# The share of their tokens in which near copies may differ.
_MOST_CHANGED = 0.4


@kernel
def sign_rows(indptr: Array, ids: Array, prints: Array, digests: Array, signatures: Array) -> None:
    """Add up each row's tokens' fingerprints, and take their one-permutation hash (Li, Owen and Zhang, 2012)."""
    for row in range(len(indptr) - 1):
        for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            token = prints[uint64(ids[at])]
            digests[row] += token
            place = token % uint64(SIGNATURE_SIZE)
            signatures[row, place] = max(signatures[row, place], token >> _HALF)


@kernel
def follow_copies(
    indptr: Array, ids: Array, first: int, is_rare: Array, signatures: Array, last_rows: Array, folds: Array
) -> None:
    """Move each row, numbered from `first`, to the fold of an earlier near copy: the last to have one of its tokens."""
    for row in range(first, first + len(indptr) - 1):
        is_placed = False
        for at in range(uint64(indptr[row - first]), uint64(indptr[row - first + 1])):
            key = uint64(ids[at])
            if is_rare[key]:
                other, last_rows[key] = last_rows[key], row
                if other >= 0 and not is_placed and _are_alike(signatures, row, other):
                    folds[row], is_placed = folds[other], True


@inline
def _are_alike(signatures: Array, row: int, other: int) -> bool:
    used = differing = 0
    for place in range(SIGNATURE_SIZE):
        used += (signatures[row, place] | signatures[other, place]) != 0
        differing += signatures[row, place] != signatures[other, place]
    return differing <= _MOST_CHANGED * used


@kernel
def count_by_fold(
    indptr: Array, ids: Array, labels: Array, amounts: Array, folds: Array, starts: Array, classes: Array, counts: Array
) -> None:
    """Add each row's amount to the (cells, folds) counts of its tokens in its class."""
    for row in range(len(indptr) - 1):
        for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            _look_ahead(ids, at, starts, classes, classes)
            key = uint64(ids[at])
            for cell in range(uint64(starts[key]), uint64(starts[key + uint64(1)])):
                if classes[cell] == labels[row]:
                    counts[cell, folds[row]] += amounts[row]
                    break


@kernel
def measure_tokens(starts: Array, classes: Array, counts: Array, shares: Array, squares: Array, totals: Array) -> None:
    """Write each key's total count, and its squared strength as the blended families reckon it."""
    for key in range(len(starts) - 1):
        divergence, total = 0.0, 0.0
        for cell in range(uint64(starts[key]), uint64(starts[key + 1])):
            divergence += divergence_part(counts[cell], shares[uint64(classes[cell])])
            total += counts[cell]
        squares[key], totals[key] = squared_strength(divergence, total, 1.0), total


@inline
def _look_ahead(ids: Array, at: int, starts: Array, classes: Array, sums: Array) -> None:
    if at + uint64(2 * _AHEAD) < uint64(len(ids)):
        prefetch(starts, ids[at + uint64(2 * _AHEAD)])
        start = starts[uint64(ids[at + uint64(_AHEAD)])]
        prefetch(classes, start)
        prefetch(sums, start)


@kernel
def descend(
    indptr: Array,
    ids: Array,
    rows: Array,
    labels: Array,
    costs: Array,
    offsets: Array,
    starts: Array,
    classes: Array,
    squares: Array,
    sums: Array,
    duals: Array,
) -> None:
    """One step of dual coordinate descent (Hsieh et al., 2008) for each of some rows, on all its rivals at once.

    The loss is the squared hinge of Weston and Watkins (1999). `offsets` are scores to start from, if it has any rows.
    """
    scores, steps = np.empty(duals.shape[1]), np.empty(duals.shape[1])
    for row in rows:
        tokens = range(uint64(indptr[row]), uint64(indptr[row + 1]))
        length = _sum_row(ids, tokens, starts, classes, squares, sums, scores)
        scale = inverse_length(length)
        for label in range(len(scores)):
            scores[label] = scale * scores[label] + (offsets[row, label] if len(offsets) else 0.0)
        if _step(scores, labels[row], length * scale**2, 1 / costs[row], duals[row], steps):
            for at in tokens:
                key = uint64(ids[at])
                for cell in range(uint64(starts[key]), uint64(starts[key + uint64(1)])):
                    sums[cell] += scale * steps[uint64(classes[cell])]


@kernel
def score(
    indptr: Array, ids: Array, rows: Array, starts: Array, classes: Array, squares: Array, sums: Array, scores: Array
) -> None:
    """Write the scores of some rows."""
    totals = np.empty(scores.shape[1])
    for row in rows:
        tokens = range(uint64(indptr[row]), uint64(indptr[row + 1]))
        scale = inverse_length(_sum_row(ids, tokens, starts, classes, squares, sums, totals))
        for label in range(len(totals)):
            scores[row, label] = scale * totals[label]


@inline
def _sum_row(
    ids: Array, tokens: range, starts: Array, classes: Array, squares: Array, sums: Array, totals: Array
) -> float:
    """Write the total weight of some tokens in each class, and return their squared length."""
    length = 0.0
    for label in range(len(totals)):
        totals[label] = 0.0
    for at in tokens:
        _look_ahead(ids, at, starts, classes, sums)
        key = uint64(ids[at])
        square = squares[key]
        length += square
        for cell in range(uint64(starts[key]), uint64(starts[key + uint64(1)])):
            totals[uint64(classes[cell])] += square * sums[cell]
    return length


@inline
def _step(scores: Array, own: int, curvature: float, slack: float, duals: Array, steps: Array) -> bool:
    """Give a row its best duals, write how far that moves each class, and return whether any moves."""
    # The scores become each rival's shortfall from the margin, as it would be without the row's own pull.
    needed = _MARGIN - scores[own]
    for label in range(len(scores)):
        needed += curvature * duals[label]
    for label in range(len(scores)):
        scores[label] += needed + curvature * duals[label]
    scores[own] = -np.inf
    # Raising the row's own class gains on all rivals at once, so only those that are nearer than that are pushed.
    gain, before = 0.0, -1.0
    while gain > before:
        total, n_pushed = 0.0, 0
        for label in range(len(scores)):
            total += scores[label] if scores[label] > gain else 0.0
            n_pushed += scores[label] > gain
        before, gain = gain, curvature * total / (curvature * (n_pushed + 1) + slack)
    raised, moves = 0.0, False
    for label in range(len(scores)):
        dual = max(scores[label] - gain, 0.0) / (curvature + slack)
        steps[label], duals[label] = duals[label] - dual, dual
        raised -= steps[label]
        moves |= steps[label] != 0
    steps[own] = raised
    return moves
