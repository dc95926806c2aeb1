"""How far apart two samples are, as a total variation distance from which sampling noise is taken out."""

import math

import numpy as np

from naively.arrays import Array

# At most this often may chance alone show as a shift.
_FALSE_ALARMS = 0.01
# Each cell adds noise, so a value gets its own only if it is among the commonest and has this many rows...
_COMMONEST, _FEWEST_ROWS = 100, 10
# ...or if it is due this often in both samples.
_OFTEN = 20


def _beyond_chance(distance: float, rows: tuple[float, float], expected: float = 0.0) -> float:
    """Chance seldom adds more than this margin to the `expected` distance (McDiarmid, 1989)."""
    margin = math.sqrt(-math.log(_FALSE_ALARMS) / 2 * (1 / rows[0] + 1 / rows[1]))
    # As squares, since noise adds little to a distance that is really there.
    return math.sqrt(max(distance**2 - (expected + margin) ** 2, 0))


def shift_of_counts(old: Array, new: Array, rows: tuple[float, float], burst: float = 1) -> float:
    """Between two lists of counts over the same cells, which came from so many old and new `rows`.

    Where a row gives many counts, a `burst` of them tells as much as one independent draw.
    """
    if min(*rows, old.sum(), new.sum()) <= 0:
        return 0.0
    shares = old / old.sum()
    draws = np.maximum(rows, np.array([old.sum(), new.sum()]) / burst)
    expected = np.sqrt(shares * (1 - shares) * (1 / draws).sum()).sum() / 2
    return _beyond_chance(np.abs(shares - new / new.sum()).sum() / 2, rows, expected)


def shift_of_values(old: Array, new: Array, novel: float, rows: tuple[float, float], burst: float = 1) -> float:
    """The same, where there may be many rare values, and a `novel` count of those that `old` lacks."""
    common = old * min(new.sum() / (old.sum() or 1), 1) >= _OFTEN
    common[np.argsort(-old, kind="stable")[:_COMMONEST]] = True
    common &= old >= _FEWEST_ROWS
    # New values are due about as often as old ones were seen only once (Good, 1953).
    due = old[old <= 1].sum()

    def cells(counts: Array, rest: float, last: float) -> Array:
        return np.append(counts[common], [max(rest - counts[common].sum(), 0), last])

    return shift_of_counts(cells(old, old.sum() - due, due), cells(new, new.sum(), novel), rows, burst)


def shift_of_means(difference: float, variance: float, rows: tuple[float, float]) -> float:
    """Between two normal curves of one variance."""
    if min(rows) <= 0 or not difference:
        return 0.0
    return _beyond_chance(math.erf(abs(difference) / math.sqrt(8 * variance)) if variance else 1.0, rows)
