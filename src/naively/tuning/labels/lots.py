"""A stored model of several labels keeps the tunings of its last updates apart, so that it can forget one whole."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from naively.arrays import Array
from naively.tuning.labels.state import LabelTuning

# Each may hold a correction as large as the counts, so older ones are pooled soon.
_MOST_LOTS = 4
# A lot of which less is left than this is gone.
_LEAST_LEFT = 1e-6


class LabelLot(NamedTuple):
    """The tuning of the rows that were learned between two saves. `sketch` and `left` are as in a `Lot`."""

    tuning: LabelTuning
    sketch: Array
    left: float = 1.0


def mean_tuning(lots: Sequence[LabelLot], classes: Array) -> LabelTuning:
    if len(lots) == 1 and np.array_equal(lots[0].tuning.classes, classes):
        return lots[0].tuning
    # What is left is an estimate, so a label always keeps some say.
    tunings = [replace(lot.tuning, say=lot.tuning.say * np.clip(lot.left, _LEAST_LEFT, 1)) for lot in lots]
    return LabelTuning.mean(tunings, classes)


def among(lots: Sequence[LabelLot], classes: Array) -> tuple[LabelLot, ...]:
    """For these classes, with the oldest pooled if there are too many."""
    if (n_pooled := len(lots) - _MOST_LOTS + 1) > 1:
        oldest = lots[:n_pooled]
        sketch = np.sum([lot.left * lot.sketch for lot in oldest], axis=0)
        lots = [LabelLot(mean_tuning(oldest, classes), sketch), *lots[n_pooled:]]
    return tuple(lot._replace(tuning=mean_tuning([lot._replace(left=1.0)], classes)) for lot in lots)


def without(lots: Sequence[LabelLot], shares: Array, may_hold: Array) -> tuple[list[LabelLot], bool]:
    """With these shares forgotten; and whether rows that stay lost a correction, from which none can be subtracted."""
    after, is_lost = [], False
    for (tuning, sketch, left), share, is_touched in zip(lots, shares.tolist(), may_hold.tolist(), strict=True):
        if abs(left - share) > _LEAST_LEFT:
            after.append(LabelLot(tuning.uncorrected() if is_touched else tuning, sketch, left - share))
            is_lost |= is_touched and bool(tuning.corrections)
    return after, is_lost
