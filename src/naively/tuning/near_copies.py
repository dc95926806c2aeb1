"""Finding the texts that were learned again with a small change, such as a space, capitals or an id.

Nearly every text has pairs of words that no other has. If its rarest pairs were all counted twice, it has a copy.
"""

from collections.abc import Sequence

import numpy as np

from naively.arrays import Array
from naively.families.blended import BlendedTokens
from naively.families.part import Part
from naively.tallies import Counts, Tally
from naively.tuning.sample import Sample

# A change may bring this many pairs of its own, and one more for each so many pairs of the text.
_CHANGED_PAIRS, _PAIRS_A_CHANGE = 2, 20
# Fewer pairs than this agree by chance.
_FEWEST_AGREEING = 3
# Unless this share of some rows have copies, they are taken for stock phrases.
_ROWS_PROBED, _LEAST_SHARE = 300, 0.15
_ROUNDING = 1e-6


def near_copies(sample: Sample, parts: Sequence[Part], tallies: Sequence[Tally]) -> Array:
    """For each entry, how many times its own weight was learned of it and its near copies together."""
    texts = [
        (sample.data[part.source].lengths.sum(), place)
        for place, part in enumerate(parts)
        if part.family.view == "pairs" and part.source in sample.data
    ]
    if texts:
        part, tally = parts[place := max(texts)[1]], tallies[place]
        probed = np.argsort(sample.prints)[:_ROWS_PROBED]
        # A tally that has dropped its rarest pairs cannot tell.
        is_whole = isinstance(tally, Counts) and not tally.is_partial
        if is_whole and (_factors(sample, probed, part, tally) > 1).mean() >= _LEAST_SHARE:
            return _factors(sample, np.arange(len(sample)), part, tally)
    return np.ones(len(sample))


def _factors(sample: Sample, rows: Array, part: Part, tally: Tally) -> Array:
    assert isinstance(part.family, BlendedTokens) and isinstance(tally, Counts)
    factors, key_totals = np.ones(len(rows)), np.append(tally.cells.key_totals, 0)
    for place, bag in part.family.encoder(tally).bags(sample.data[part.source][rows], slice(0, len(rows))):
        sizes, row_of = np.diff(bag.indptr), bag.rows
        totals = key_totals[bag.ids[bag.indptr[0] : bag.indptr[-1]]]
        ratios = totals / sample.weights[rows[place]][row_of]
        ordered = np.append(ratios[np.argsort(row_of + ratios / (1 + ratios))], 1)
        levels = ordered[np.minimum(np.cumsum(sizes) - sizes + _CHANGED_PAIRS + sizes // _PAIRS_A_CHANGE, len(ratios))]
        agreeing = np.bincount(row_of, np.abs(ratios - levels[row_of]) < _ROUNDING, len(sizes))
        rarer = np.bincount(row_of, ratios < levels[row_of] - _ROUNDING, len(sizes))
        has_copies = (agreeing >= np.maximum(_FEWEST_AGREEING, rarer + 1)) & (levels > 1 + _ROUNDING)
        factors[place] = np.where(has_copies, levels, 1)
    return factors
