"""Which joins would explain most of what a model gets wrong, by a score test on its residuals."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from naively import threads
from naively.arrays import Array, frozen
from naively.kernels import joining
from naively.scoring.joint import padded

# The places of a join's axes.
Places = tuple[int, ...]

# Residuals are sampled by their size, to about this many for each root of the classes. Below a size, they always are.
_RESIDUALS, _SMALL_RESIDUAL = 3000, 0.05
# Each is shared out among the classes: the ridge on a cell's Newton step, and what a cell with any rows costs.
_RIDGE, _COST_OF_CELL = 8.0, 0.6
# The most cells of a join, and of those times the classes. A pair may have more, for a category of many values.
_MOST_CELLS, _MOST_CELLS_OF_PAIR, _MOST_SCORES = 1 << 12, 1 << 16, 1 << 17
# A screen visits about this many residuals at most, over all its candidates.
_MOST_VISITS = 1 << 24
# In one round, a column is in at least so many joins, or its fair share times a factor.
_FEWEST_USES, _UNFAIRNESS = 3, 1.5


@dataclass(frozen=True)
class Residuals:
    """The gradient, Hessian and squared gradient of some pairs of a row and a class, with the rows' levels."""

    levels: Array
    classes: Array
    sums: Array

    @classmethod
    def of(cls, levels: Array, chances: Array, labels: Array, weights: Array, draws: Array) -> "Residuals":
        """`draws` is a number from 0 to 1 for each row, by which it is sampled."""
        errors = (labels[:, None] == np.arange(chances.shape[1])) - chances
        if chances.shape[1] == 2:  # one class mirrors the other
            errors, chances = errors[:, 1:], chances[:, 1:]
        sizes = np.abs(errors) * weights[:, None]
        least = max(sizes.sum() / (_RESIDUALS * math.sqrt(errors.shape[1])), _SMALL_RESIDUAL)
        rows, classes = np.nonzero(sizes > least * draws[:, None])
        weights, errors, chances = weights[rows], errors[rows, classes], chances[rows, classes]
        stands_for = weights / np.minimum(sizes[rows, classes] / least, 1)
        sums = np.zeros((len(rows), joining.N_SUMS), np.float32)
        sums[:, joining.GRADIENT] = stands_for * errors
        sums[:, joining.HESSIAN] = stands_for * chances * (1 - chances)
        # A heavy entry is that many rows, which vouch for each other.
        sums[:, joining.SQUARE] = (stands_for * errors) ** 2 / np.maximum(weights, 1)
        return cls(frozen(levels.take(rows, axis=1)), frozen(classes, np.int32), frozen(sums))


class Screen:
    """`sizes` are of the axes, and `columns` numbers the column of each. The joins in `tried` are passed over."""

    def __init__(
        self, residuals: Residuals, sizes: Array, columns: Array, n_classes: int, tried: Container[frozenset[int]]
    ) -> None:
        self._residuals, self._sizes, self._columns, self._n_classes = residuals, frozen(sizes), columns, n_classes
        self._tried, self._extended = tried, set[Places]()
        self._of_singles = np.maximum(self._gains([()], np.zeros((1, len(sizes))))[0], 0)
        self._found: dict[frozenset[int], tuple[float, Places]] = {}

    def _cells(self, places: Array) -> Array:
        """How many each join would have with each further axis."""
        cells: Array = np.append(self._sizes, 1)[places].prod(axis=1)[:, None] * self._sizes
        return cells

    def _gains(self, joins: Sequence[Places], gains: Array) -> Array:
        residuals, places = self._residuals, padded(joins)
        largest = self._cells(places)[~np.isnan(gains)].max(initial=0)

        def screen(share: slice) -> None:
            sums = np.zeros((largest * self._n_classes, joining.N_SUMS), np.float32)
            given = residuals.levels, self._sizes, places[share], residuals.classes, residuals.sums
            joining.screen(*given, _RIDGE / self._n_classes, _COST_OF_CELL / self._n_classes, sums, gains[share])

        work = gains.size * len(residuals.classes) / 4
        threads.run(screen, threads.even_slices(len(joins), 2 * threads.shares(work) - 1), work)
        return gains

    def extend(self, joins: Sequence[Places], n_kept: int) -> None:
        """Try each with one more axis, as far as the work allows, and remember the best."""
        affordable = max(_MOST_VISITS // (len(self._sizes) * len(self._residuals.classes)), 1)
        joins = [join for join in joins if join not in self._extended][: 2 * affordable]
        if not joins:
            return
        self._extended.update(joins)
        places = padded(joins)
        is_single = (places >= 0).sum(axis=1) == 1
        most = np.minimum(np.where(is_single, _MOST_CELLS_OF_PAIR, _MOST_CELLS), _MOST_SCORES // self._n_classes)
        is_wanted = (self._cells(places) <= most[:, None]) & (
            np.append(self._columns, -1)[places][..., None] != self._columns
        ).all(axis=1)
        # A pair need only be tried from one side.
        order = np.full(len(self._sizes), len(joins))
        order[places[is_single, 0]] = np.flatnonzero(is_single)
        is_wanted &= ~is_single[:, None] | (order > np.arange(len(joins))[:, None])
        gains = self._gains(joins, np.where(is_wanted, 0.0, np.nan))
        best = np.flatnonzero(gains > 0)
        # What one column alone has left over is no merit of the join.
        gains -= self._of_singles + (is_single * self._of_singles[places[:, 0]])[:, None]
        best = best[np.argsort(-gains.flat[best], kind="stable")[:n_kept]]
        for at, gain in zip(best.tolist(), gains.flat[best].tolist(), strict=True):
            join = (*joins[at // len(self._sizes)], at % len(self._sizes))
            if gain > self._found.get(axes := frozenset(join), (-np.inf,))[0] and axes not in self._tried:
                self._found[axes] = gain, join

    def best(self, most: int) -> list[Places]:
        """The most promising, of different columns as far as may be."""
        chosen: dict[frozenset[int], Places] = {}
        columns = self._columns.tolist()
        uses = [0] * (1 + max(columns))
        fair_uses = _UNFAIRNESS * most / len(uses)
        for _, join in sorted(self._found.values(), reverse=True):
            own = [columns[axis] for axis in join]
            if (
                max(map(uses.__getitem__, own)) < max(_FEWEST_USES, fair_uses * len(join))
                and frozenset(own) not in chosen
            ):
                chosen[frozenset(own)] = join
                for column in own:
                    uses[column] += 1
                if len(chosen) == most:
                    break
        return list(chosen.values())
