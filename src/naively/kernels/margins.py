"""A linear model on bags of tokens, with a weight only where a token was seen in a class.

Key k has the cells from `starts[k]` to `starts[k + 1]`. A cell's weight is its key's squared strength times its `sums`.
Several fits advance side by side, each in its lane of a vector: one without each fold, and last that of all rows.
"""

import numpy as np
from numpy import uint64

from naively.arrays import Array, frozen
from naively.kernels.blending import divergence_part, inverse_length, squared_strength
from naively.kernels.compiler import inline, kernel, summing_kernel
from naively.kernels.instructions import LANES, add_products, prefetch

FOLDS = WHOLE = LANES - 1
# For each fold, the lanes that learn its rows. The last is for what every lane learns.
TAUGHT = frozen(1 - np.diag(np.arange(LANES) < FOLDS), np.float32)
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
            prefetch(last_rows, ids[min(at + uint64(2 * _AHEAD), uint64(len(ids) - 1))])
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
def count_by_lane(
    indptr: Array, ids: Array, labels: Array, amounts: Array, starts: Array, classes: Array, counts: Array
) -> None:
    """Add each row's amount in each lane to the (cells, lanes) counts of its tokens in its class."""
    ones = np.ones((1, LANES), np.float32)
    for row in range(len(indptr) - 1):
        for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            _look_ahead(ids, at, starts, classes, counts)
            key = uint64(ids[at])
            for cell in range(uint64(starts[key]), uint64(starts[key + uint64(1)])):
                if classes[cell] == labels[row]:
                    add_products(counts, cell, amounts, row, ones, 0)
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
        prefetch(sums, LANES * start)


@summing_kernel
def descend(
    indptr: Array,
    ids: Array,
    rows: Array,
    folds: Array,
    labels: Array,
    costs: Array,
    offsets: Array,
    starts: Array,
    classes: Array,
    squares: Array,
    sums: Array,
    cell_folds: Array,
    duals: Array,
) -> None:
    """One step of dual coordinate descent (Hsieh et al., 2008) for each of some rows, on all its rivals at once.

    The loss is the squared hinge of Weston and Watkins (1999). `offsets` are scores to start from, if it has any rows.
    A cell that only one fold has stays 0 in that fold's lane, since even its being there would tell of a held-out row.
    """
    n_classes, taught = duals.shape[2], TAUGHT.copy()
    totals, moves = np.empty((n_classes + 1, LANES), np.float32), np.empty((n_classes, LANES), np.float32)
    scores, steps = np.empty(n_classes), np.empty(n_classes)
    for row in rows:
        tokens, has_moved = range(uint64(indptr[row]), uint64(indptr[row + 1])), False
        _sum_row(ids, tokens, starts, classes, squares, sums, taught, totals)
        for lane in range(LANES):
            length, scale = totals[n_classes, lane], 0.0
            if lane != folds[row]:
                scale = inverse_length(length)
                for label in range(n_classes):
                    scores[label] = scale * totals[label, lane] + (offsets[row, label] if len(offsets) else 0.0)
                has_moved |= _step(scores, labels[row], length * scale**2, 1 / costs[row], duals[row, lane], steps)
            for label in range(n_classes):
                moves[label, lane] = scale * steps[label] if scale else 0.0
        if has_moved:
            for at in tokens:
                key = uint64(ids[at])
                for cell in range(uint64(starts[key]), uint64(starts[key + uint64(1)])):
                    add_products(sums, cell, moves, classes[cell], taught, cell_folds[cell])


@kernel
def score(
    indptr: Array,
    ids: Array,
    rows: Array,
    folds: Array,
    starts: Array,
    classes: Array,
    squares: Array,
    sums: Array,
    scores: Array,
) -> None:
    """Write the scores of some rows, each in the lane that did not learn it."""
    n_classes, taught = scores.shape[1], TAUGHT.copy()
    totals = np.empty((n_classes + 1, LANES), np.float32)
    for row in rows:
        _sum_row(
            ids, range(uint64(indptr[row]), uint64(indptr[row + 1])), starts, classes, squares, sums, taught, totals
        )
        scale = inverse_length(totals[n_classes, folds[row]])
        for label in range(n_classes):
            scores[row, label] = scale * totals[label, folds[row]]


@inline
def _sum_row(
    ids: Array, tokens: range, starts: Array, classes: Array, squares: Array, sums: Array, taught: Array, totals: Array
) -> None:
    """Write the total weight of some tokens in each class, and after those their squared length."""
    for label in range(len(totals)):
        for lane in range(LANES):
            totals[label, lane] = 0.0
    for at in tokens:
        _look_ahead(ids, at, starts, classes, sums)
        prefetch(squares, LANES * np.int64(ids[min(at + uint64(_AHEAD), uint64(len(ids) - 1))]))
        key = uint64(ids[at])
        add_products(totals, len(totals) - 1, squares, key, taught, WHOLE)
        for cell in range(uint64(starts[key]), uint64(starts[key + uint64(1)])):
            add_products(totals, classes[cell], squares, key, sums, cell)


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
