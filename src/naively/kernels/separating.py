"""Linear models for a block of labels, each against the rest. Labels lie side by side, so that a vector holds them."""

import numpy as np
from numpy import float32, uint64

from naively.arrays import Array
from naively.kernels.compiler import inline, kernel
from naively.kernels.instructions import add_four

BLOCK = 16
_LANES = 4


@kernel
def separate(
    indptr: Array,
    ids: Array,
    values: Array,
    signs: Array,
    slacks: Array,
    squares: Array,
    bias_square: float,
    n_passes: int,
    weights: Array,
    biases: Array,
) -> None:
    """Dual coordinate descent on the squared hinge (Hsieh et al., 2008), from these (keys, BLOCK) weights and biases.

    A row's sign is 1 for a label that it has, -1 for one that it lacks, and 0 for one that is not being learned.
    Each key is scaled for each label by the root of its `squares`.
    """
    duals = np.zeros(signs.shape, float32)
    curvatures = np.zeros(signs.shape, float32)
    sums = np.empty(BLOCK, float32)
    for row in range(len(signs)):
        for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            _add_block(curvatures, row, squares, ids[at], values[at] * values[at])
    for _ in range(n_passes):
        for row in range(len(signs)):
            tokens = range(uint64(indptr[row]), uint64(indptr[row + 1]))
            for label in range(BLOCK):
                sums[label] = biases[label]
            for at in tokens:
                _add_block(sums, 0, weights, ids[at], values[at])
            for label in range(BLOCK):
                shortfall = 1 - signs[row, label] * sums[label] - slacks[row] * duals[row, label]
                dual = max(duals[row, label] + shortfall / (curvatures[row, label] + bias_square + slacks[row]), 0)
                step = float32(signs[row, label] * (dual - duals[row, label]))
                if step:
                    duals[row, label] = dual
                    biases[label] += bias_square * step
                    for at in tokens:
                        key = uint64(ids[at])
                        weights[key, label] += step * values[at] * squares[key, label]


@inline
def _add_block(sums: Array, row: int, table: Array, key: int, factor: float) -> None:
    for lane in range(0, BLOCK, _LANES):
        add_four(sums, BLOCK * row + lane, table, BLOCK * np.int64(key) + lane, factor)
