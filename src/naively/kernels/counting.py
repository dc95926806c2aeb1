"""Counting keys by class."""

import numpy as np
from numpy import uint64

from naively.arrays import Array
from naively.kernels.compiler import kernel
from naively.kernels.instructions import prefetch


@kernel
def order_by_class(classes: Array, next_place: Array, order: Array) -> None:
    """A stable counting sort of the rows. `next_place` starts at each class's first place."""
    for row in range(len(classes)):
        label = uint64(classes[row])
        order[uint64(next_place[label])] = row
        next_place[label] += 1


@kernel
def count_codes(codes: Array, classes: Array, weights: Array, table: Array) -> None:
    """Add each row to a keys-by-classes table. A negative code is a missing value."""
    for row in range(len(codes)):
        if codes[row] >= 0:
            table[uint64(codes[row]), uint64(classes[row])] += weights[row] if len(weights) else 1.0


@kernel
def add_up(places: Array, amounts: Array, totals: Array) -> None:
    """Negative places are skipped."""
    for at in range(len(places)):
        if places[at] >= 0:
            totals[uint64(places[at])] += amounts[at]


@kernel
def add_rows(matrix: Array, classes: Array, weights: Array, table: Array) -> None:
    """Add each row to its class's row of a classes-by-keys table."""
    for row in range(matrix.shape[0]):
        label, weight = uint64(classes[row]), weights[row] if len(weights) else 1.0
        for column in range(matrix.shape[1]):
            table[label, column] += weight * matrix[row, column]


@kernel
def add_bag(indptr: Array, ids: Array, values: Array, classes: Array, weights: Array, table: Array) -> None:
    """The same for the rows of a bag. Ids outside the table are skipped."""
    for row in range(len(indptr) - 1):
        label, weight = uint64(classes[row]), weights[row] if len(weights) else 1.0
        for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            if uint64(ids[at]) < uint64(table.shape[1]):
                table[label, uint64(ids[at])] += weight * values[at] if len(values) else weight


@kernel
def count_bag(
    indptr: Array,
    ids: Array,
    values: Array,
    order: Array,
    classes: Array,
    weights: Array,
    running: Array,
    open_keys: Array,
    state: Array,
    out_keys: Array,
    out_classes: Array,
    out_counts: Array,
) -> int:
    """Count the rows in `order`, listing (key, class, count) each time that the class changes. Returns how many.

    The last class stays open, unless there are no rows: `state` holds it and how many `open_keys` it has, and
    `running` their counts. Ids outside `running` are skipped.
    """
    found, n_open = 0, state[1]
    for place in range(max(len(order), 1)):
        if not len(order) or classes[order[place]] != state[0]:
            for key in open_keys[:n_open]:
                out_keys[found], out_classes[found], out_counts[found] = key, state[0], running[uint64(key)]
                running[uint64(key)] = 0
                found += 1
            n_open = 0
        if len(order):
            row = order[place]
            state[0], weight = classes[row], weights[row] if len(weights) else 1.0
            for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
                token = uint64(ids[at])
                amount = weight * values[at] if len(values) else weight
                if token < uint64(len(running)) and amount > 0:
                    # Always written, and kept only when new: a branch here would often be mispredicted.
                    open_keys[uint64(n_open)] = token
                    n_open += running[token] == 0
                    running[token] += amount
    state[1] = n_open
    return found


@kernel
def count_keys(keys: Array, sizes: Array) -> None:
    for cell in range(len(keys)):
        sizes[uint64(keys[cell])] += 1


@kernel
def place_cells(
    keys: Array, classes: Array, counts: Array, next_place: Array, out_classes: Array, out_counts: Array
) -> None:
    """Write each cell at its key's next place."""
    for cell in range(len(keys)):
        place = uint64(next_place[uint64(keys[cell])])
        out_classes[place], out_counts[place] = classes[cell], counts[cell]
        next_place[uint64(keys[cell])] += 1


@kernel
def sum_repeats(indptr: Array, classes: Array, counts: Array, place_of: Array) -> int:
    """Add up each key's cells of the same class, in place. `place_of` starts at -1 for every class."""
    kept = start = 0
    for key in range(len(indptr) - 1):
        first = kept
        for cell in range(uint64(start), uint64(indptr[key + 1])):
            label, count = uint64(classes[cell]), counts[cell]
            if place_of[label] >= first:
                counts[uint64(place_of[label])] += count
            else:
                place_of[label] = kept
                classes[uint64(kept)], counts[uint64(kept)] = label, count
                kept += 1
        start, indptr[key + 1] = indptr[key + 1], kept
    return kept


@kernel
def find_cells(indptr: Array, classes: Array, keys: Array, wanted: Array, places: Array) -> None:
    """Write the place of each key's cell in its wanted class, or -1. Keys outside the table have none."""
    n_keys = uint64(len(indptr) - 1)
    for at in range(len(keys)):
        if at + 48 < len(keys):
            prefetch(indptr, keys[uint64(at + 48)])
            prefetch(classes, indptr[min(uint64(keys[uint64(at + 24)]), n_keys)])
        place, key = -1, uint64(keys[at])
        if key < n_keys:
            for cell in range(indptr[key], indptr[key + uint64(1)]):
                place = cell if classes[uint64(cell)] == wanted[at] else place
        places[at] = place


@kernel
def keep_distinct(indptr: Array, ids: Array, seen: Array, out_indptr: Array, out_ids: Array) -> None:
    """Keep the first of each id in a row. `seen` is zeros, with a bit for -1 and then for each id."""
    kept = out_indptr[0] = 0
    for row in range(len(indptr) - 1):
        for at in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            byte, bit = uint64((ids[at] + 1) >> 3), 1 << ((ids[at] + 1) & 7)
            out_ids[uint64(kept)] = ids[at]
            kept += (seen[byte] & bit == 0) & (ids[at] >= 0)
            seen[byte] |= bit
        for at in range(uint64(out_indptr[row]), uint64(kept)):
            seen[uint64((out_ids[at] + 1) >> 3)] = 0
        out_indptr[row + 1] = kept


@kernel
def keep_nonzero(matrix: Array, indptr: Array, ids: Array, values: Array) -> None:
    """Compress a dense matrix by row. NaN is kept."""
    kept = indptr[0] = 0
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            ids[uint64(kept)], values[uint64(kept)] = column, matrix[row, column]
            kept += matrix[row, column] != 0
        indptr[row + 1] = kept


@kernel
def count_runs(values: Array, counts: Array) -> int:
    """Move the distinct ones of some sorted numbers to the front, but for NaN, and count each. Returns how many."""
    last, run = -1, 0.0
    for at in range(len(values)):
        if np.isnan(values[at]):
            break
        is_new = at == 0 or values[at] != values[uint64(last)]
        last, run = last + (1 if is_new else 0), 1.0 if is_new else run + 1
        values[uint64(last)], counts[uint64(last)] = values[at], run
    return last + 1


@kernel
def best_rules(table: Array) -> tuple[float, int]:
    """The weight that each row's commonest class gets right, and into how many runs those classes fall."""
    right, n_runs, before = 0.0, 0, -1
    for row in range(len(table)):
        best, most = 0, table[row, 0]
        for label in range(1, table.shape[1]):
            best, most = max(best, label * (table[row, label] > most)), max(most, table[row, label])
        right, n_runs, before = right + most, n_runs + (1 if best != before else 0), best
    return right, n_runs


@kernel
def place_edges(knots: Array, share: float, edges: Array) -> None:
    """Write an edge at that share of the way from each knot to the next: above the one, and at most the other."""
    for at in range(len(edges)):
        edge = knots[at] * (1 - share) + knots[at + 1] * share
        edges[at] = edge if knots[at] < edge < knots[at + 1] else knots[at + 1]


@kernel
def find_bins(values: Array, edges: Array, codes: Array) -> None:
    """Write how many edges are at or below each value, or -1 for NaN."""
    batch = 32
    below = np.empty(batch, np.int64)
    for first in range(0, len(values), batch):
        size = min(batch, len(values) - first)
        for at in range(size):
            below[at] = 0
        # Many binary searches advance in step and without branches, so their loads overlap.
        width = len(edges) + 1
        while width > 1:
            half = width >> 1
            for at in range(size):
                below[at] += half * (edges[uint64(below[at] + half - 1)] <= values[uint64(first + at)])
            width -= half
        for at in range(size):
            codes[first + at] = -1 if np.isnan(values[first + at]) else below[at]
