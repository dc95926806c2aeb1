"""Leave-one-out scores of smoothed fractions, with no refit: each row is subtracted while it is scored."""

import numpy as np

from naively.arrays import Array
from naively.bags.bag import Bag
from naively.columns.labels import Labels
from naively.families.smoothing import Smoothed
from naively.families.working import Counted
from naively.scoring.bag_weights import BagWeights


def held_out_scores(family: Smoothed, counted: Counted, bag: Bag, labels: Labels, keys_vanish: bool) -> Array:
    """The (rows, classes) held-out scores. With `keys_vanish`, a key that only the row has becomes unseen.

    The m-estimate's prior, and which keys are rare, count as settings: they do not change with the row.
    """
    cells, n_rows, own = counted.cells, len(labels), (np.arange(len(labels)), labels.codes)
    rows, keys, values = bag.counted()
    rows, keys, values = (part[counted.known[keys]] for part in (rows, keys, values))
    removed = labels.weights[rows] * values
    class_totals, class_rows = np.tile(counted.class_totals, (n_rows, 1)), np.tile(counted.rows, (n_rows, 1))
    class_totals[own] = np.maximum(class_totals[own] - np.bincount(rows, removed, n_rows), 0)
    class_rows[own] = np.maximum(class_rows[own] - labels.weights, 0)
    stays = (cells.key_totals[keys] > removed * (1 + 1e-9)) | (not keys_vanish)
    n_known = counted.known.sum() - np.bincount(rows[~stays], minlength=n_rows)
    rows, keys, values, removed = (part[stays] for part in (rows, keys, values, removed))
    # Other classes keep their cells, whose weights can depend on the key's total: so, on what was removed.
    amounts, amount_of = np.unique(removed, return_inverse=True) if family.sign < 0 else (np.zeros(1), 0)
    cases, case_of = np.unique(keys * len(amounts) + amount_of, return_inverse=True)
    chosen, starts = cells.of_keys(cases // max(len(amounts), 1))
    taken = np.repeat(amounts[cases % max(len(amounts), 1)], np.diff(starts))
    pseudo = np.broadcast_to(family.pseudo_of(counted), len(counted.known))
    weights = family.cell_weights(
        cells.counts[chosen], cells.key_totals[cells.keys[chosen]] - taken, pseudo[cells.keys[chosen]]
    )
    scores, indptr = np.zeros_like(class_totals), np.searchsorted(rows, np.arange(n_rows + 1))
    BagWeights.of(starts, cells.classes[chosen], weights, np.zeros(len(cases)), scores[0]).add(
        Bag.of(indptr, case_of, values), scores
    )
    left = np.maximum(cells.at(keys, labels.codes[rows]) - removed, 0)
    scores[own] = np.bincount(
        rows, values * family.cell_weights(left, cells.key_totals[keys] - removed, pseudo[keys]), n_rows
    )
    scores += np.bincount(rows, values, n_rows)[:, None] * family.baseline(class_totals, class_rows, n_known[:, None])
    return scores
