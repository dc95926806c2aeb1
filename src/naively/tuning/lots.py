"""What a stored model keeps of the rows that it was tuned on: a summary for each lot that was learned between saves."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Self

import numpy as np

from naively.arrays import Array
from naively.tuning.blend import Blend
from naively.tuning.laplace import Laplace
from naively.tuning.quadratic import Quadratic

# Older lots are pooled.
MOST_LOTS = 8
# A lot of which less is left than this is gone.
_LEAST_LEFT = 1e-6
_ROUNDING = 1e-9
# Rows are taken to have been learned before if so many were, and the sketches show it by so many standard errors.
_LEAST_OVERLAP, _SURE = 0.2, 4
# Rows repeat among themselves if they come so many times on average.
_REPEATING = 1.5
# In standard errors: when part of a lot is among some rows, and when they are got wrong more often than it.
_SURE_OF_PART = 3
# Rows misled a lot if they are wrong so much more often than it, and that makes up this share of its errors.
_LEAST_EXCESS, _MISLEADING = 0.15, 0.1
# Other lots can stand in for a misled one if they have so many rows, or this share of its own.
_ENOUGH_ROWS, _ENOUGH_SHARE = 1000, 0.25
# A lot is outgrown as the model becomes so many times as large, unless the model had so many rows already.
_GROWTH, _SMALL_MODEL = (2, 12), (500, 5000)


@dataclass(frozen=True)
class Lot:
    summary: Laplace
    # As `Sample.sketch`, of its rows as they were learned.
    sketch: Array
    # The weight that the model had learned when these rows were scored.
    learned: float
    # The share of them that has not been forgotten. It is an estimate, and so may stray outside 0 to 1.
    left: float = 1.0
    # While there are too few rows for each feature to have its own weight: the summary for when there are enough.
    spare: Laplace | None = None
    blend: Blend = field(default_factory=Blend)

    @property
    def kept(self) -> Laplace:
        return self.summary.share(float(np.clip(self.left, 0, 1)))

    @property
    def unshared(self) -> Self:
        return replace(self, summary=self.spare or self.summary, spare=None)

    @property
    def disregarded(self) -> Self:
        """With no say in the tuning. The sketch stays, so that its rows are still told from other lots'."""
        return replace(self, summary=Laplace(Quadratic.flat()), spare=None, blend=Blend())

    @property
    def without_estimate(self) -> Self:
        return self.changed(lambda summary: replace(summary, accuracy=None))

    def changed(self, change: Callable[[Laplace], Laplace]) -> Self:
        return replace(self, summary=change(self.summary), spare=self.spare and change(self.spare))

    def __add__(self, other: Self) -> Self:
        mine, theirs = self.kept, other.kept
        learned = np.average([self.learned, other.learned], weights=[mine.rows + _LEAST_LEFT, theirs.rows])
        sketch = self.left * self.sketch + other.left * other.sketch
        both = type(self)(
            self.unshared.kept + other.unshared.kept, sketch, float(learned), blend=mean_blend([self, other])
        )
        # If only one has a spare, the other has weights of its own already.
        return replace(both, summary=mine + theirs, spare=both.summary) if self.spare and other.spare else both


def mean_blend(lots: Sequence[Lot]) -> Blend:
    return Blend.mean([lot.blend for lot in lots], [lot.summary.rows * min(lot.left, 1) for lot in lots])


def pooled(lots: Sequence[Lot]) -> Laplace:
    return sum((lot.kept for lot in lots), Laplace(Quadratic.flat()))


def bounded(lots: Sequence[Lot]) -> tuple[Lot, ...]:
    n_pooled = len(lots) - MOST_LOTS + 1
    return (reduce(Lot.__add__, lots[:n_pooled]), *lots[n_pooled:]) if n_pooled > 1 else tuple(lots)


def shares_among(sketches: Sequence[Array], sketch: Array) -> Array:
    """How much of each of some sets of rows another set holds. It is exact where that is made of whole sets."""
    shares: Array = np.linalg.lstsq(np.column_stack(sketches), sketch)[0]
    return shares


def may_hold(sketches: Sequence[Array], sketch: Array) -> Array:
    """Which sets may have some of its rows. Unless it is made of whole sets, a share can be 0 by chance."""
    sets, shares = np.column_stack(sketches), shares_among(sketches, sketch)
    is_made_of_them = np.linalg.norm(sketch - sets @ shares) < _ROUNDING * np.linalg.norm(sketch)
    return np.abs(shares) > _ROUNDING if is_made_of_them else np.ones(len(shares), bool)


def sure_shares(sketches: Sequence[Array], sketch: Array) -> Array:
    """As `shares_among`, with 0 for those that may be the sketches' noise."""
    sets, shares = np.column_stack(sketches), shares_among(sketches, sketch)
    noise = np.linalg.norm(sketch - sets @ shares) / np.sqrt(len(sketch))
    return np.where(shares * np.linalg.norm(sets, axis=0) > _SURE_OF_PART * noise, shares, 0)


def is_misled(lot: Lot, share: float, errors: float, n_rows: int) -> bool:
    """Whether a share of its rows, of which so many are got wrong, caused far more than that share of its errors."""
    if lot.summary.accuracy is None:
        return False
    usual = max(1 - lot.summary.accuracy - lot.blend.gain, 0)
    # The standard error of a share of n rows is at most a half over the root of n.
    least = max(_LEAST_EXCESS, _SURE_OF_PART / 2 / math.sqrt(n_rows))
    return errors - usual > least and share * (errors - usual) > _MISLEADING * usual


def can_stand_in(others: Sequence[Lot], misled: Sequence[Lot]) -> bool:
    """Weights from bad labels are timid, but still better than those from very few rows or none."""
    return pooled(others).scored >= min(_ENOUGH_ROWS, _ENOUGH_SHARE * pooled(misled).scored)


def without(lots: Sequence[Lot], shares: Array) -> tuple[Lot, ...]:
    """With these shares of them forgotten."""
    after = (replace(lot, left=lot.left - float(share)) for lot, share in zip(lots, shares, strict=True))
    return tuple(lot for lot in after if abs(lot.left) > _LEAST_LEFT)


def times_learned_before(lots: Sequence[Lot], sketch: Array, repeats_itself: bool) -> int:
    """How often the lots hold the sketched rows. It is rounded up, since holding out too much does less harm.

    Rows that repeat among themselves will have been seen before without being copies, so they must match exactly.
    """
    if not lots or not sketch.any():
        return 0
    earlier = np.sum([lot.left * lot.sketch for lot in lots], axis=0)
    overlap = earlier @ sketch / (sketch @ sketch)
    error = np.linalg.norm(earlier - overlap * sketch) / np.linalg.norm(sketch) / np.sqrt(len(sketch))
    is_sure = overlap > _SURE * error and (error < _LEAST_LEFT or not repeats_itself)
    return int(overlap + 1 - _LEAST_OVERLAP) if is_sure else 0


def together(earlier: Sequence[Lot], later: Sequence[Lot]) -> tuple[Lot, ...]:
    """The lots of two models. Rows that both learned weigh more, or else their copies would pass for evidence."""
    sketch, summary = np.sum([lot.left * lot.sketch for lot in later], axis=0), pooled(later)
    # A sketch's square is about the sum of the squared weights of its different rows.
    repeats_itself = np.square(sketch).sum() > _REPEATING * summary.rows * summary.unit
    if not (times := times_learned_before(earlier, sketch, bool(repeats_itself))):
        return bounded([*earlier, *later])
    heavy = max((1 + times) * summary.heavy, pooled(earlier).heavy)
    return bounded([lot.changed(lambda own: replace(own, heavy=heavy)) for lot in (*earlier, *later)])


def outgrown(lots: Sequence[Lot], learned: float) -> float:
    """From 0 to 1: how far the rows were scored by a model that was small, and much smaller than this one."""
    rows = [lot.kept.rows for lot in lots]
    growth = np.interp(np.log([learned / lot.learned for lot in lots]), np.log(_GROWTH), (0, 1))
    smallness = np.interp(np.log([lot.learned / lot.summary.unit for lot in lots]), np.log(_SMALL_MODEL), (1, 0))
    return float(np.average(growth * smallness, weights=rows)) if any(rows) else 0.0
