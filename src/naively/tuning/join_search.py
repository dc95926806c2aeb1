"""Growing joins in rounds. Each round chooses on some rows, and is judged on the others."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from naively import threads
from naively.additions.join import MOST_AXES, Join
from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.scoring.joint import Axis, cells_of
from naively.tuning.screening import Places, Residuals, Screen
from naively.tuning.weighing import Weighing

_MOST_ROUNDS, _JOINS_A_ROUND = 10, 16
# So many of the best are remembered from a screen, and so many of those are at once tried with one more axis.
_REMEMBERED, _FOLLOWED = 8 * _JOINS_A_ROUND, 6
# Once in so many rounds, every pair is screened again, and every weight is fitted again.
_ROUNDS_A_SWEEP = 3
# The most held-out scores to hold. A round's joins, of two features each, may take half of the room that is left.
_MOST_SCORES, _ROOM_A_JOIN = 1 << 25, 4
# Three columns may matter though no two do. If no pair has helped, and it is this cheap, all are screened.
_MOST_VISITS_FOR_TRIPLES = 1 << 23
# The search stops after so many rounds in a row have failed.
_PATIENCE = 2
# The share of the rows that judge a round. An entry that is so many rows is on both sides.
_JUDGES, _SEVERAL_ROWS = 0.3, 4
# In all, a round must save so many nats for each join, and this share of the loss.
_NATS_A_JOIN, _LEAST_SHARE = 0.5, 0.004
# The first must clearly help its judges. A later one must not cost them this many standard errors.
_MOST_HARM = 0.5
# Turning the draws by these gives each round other judges, and other residuals.
_JUDGES_TURN, _RESIDUALS_TURN = (5**0.5 - 1) / 2, 2**0.5


class JoinSearch:
    """`levels` is (axes, rows) for the rows to count, and `scored` says which of them a weighing has.

    `held_out` is how much of each scored row to take out.
    """

    def __init__(
        self, axes: Sequence[Axis], levels: Array, counted: Labels, scored: Array, held_out: Labels, unit: float
    ) -> None:
        self._axes, self._levels, self._counted, self._unit = axes, levels, counted, unit
        self._scored, self._held_out = scored, held_out
        self._sizes = np.array([axis.size for axis in axes])
        self._columns = np.unique([axis.name for axis in axes], return_inverse=True)[1]
        self._tried: set[frozenset[int]] = set()
        self.joins: dict[str, Join] = {}
        self._places: dict[str, Places] = {}

    def scores_of(self, joins: Sequence[Places]) -> dict[str, Array]:
        """Count some joins, and give their held-out scores by id."""

        def counted(places: Places) -> tuple[Join, Array]:
            axes = [self._axes[place] for place in places]
            cells = cells_of(self._levels[list(places)], [axis.size for axis in axes])
            join = Join.of(axes, cells, self._counted, self._unit)
            return join, join.read(frozen(cells[self._scored]), self._held_out)

        work = len(joins) * len(self._scored) * self._counted.n_classes
        scores = {}
        for places, (join, own) in zip(joins, threads.run(counted, joins, work), strict=True):
            self._tried.add(frozenset(places))
            self.joins[join.id], self._places[join.id], scores[join.id] = join, places, own
        return scores

    def grown(self, weighing: Weighing, draws: Array) -> Weighing:
        """With the joins that help. `draws` is a number from 0 to 1 for each scored row, which its content decides."""
        levels, problem = self._levels.take(self._scored, axis=1), weighing.problem
        newest: list[Places] = []
        n_failed = n_kept = 0
        for round_ in range(_MOST_ROUNDS):
            judges = np.where(problem.weights < _SEVERAL_ROWS, (draws + round_ * _JUDGES_TURN) % 1 < _JUDGES, _JUDGES)
            # The draws' later digits owe nothing to their first.
            other_draws = (draws * len(draws) + round_ * _RESIDUALS_TURN) % 1
            choosers = problem.weights * (1 - judges)
            residuals = Residuals.of(levels, weighing.chances, problem.labels, choosers, other_draws)
            newest = self._promising(residuals, newest, weighing, round_)
            room = _MOST_SCORES - sum(feature.scores.size for feature in weighing.features.values())
            newest = newest[: max(room, 0) // (_ROOM_A_JOIN * weighing.scores.size)]
            new = {name: scores for name, scores in self.scores_of(newest).items() if name not in weighing.features}
            if new and _helps(tried := weighing.with_more(new), weighing, judges, is_first=not n_kept):
                n_failed, n_kept = 0, n_kept + 1
                weighing = tried if n_kept % _ROUNDS_A_SWEEP else tried.refitted()
            elif (n_failed := n_failed + 1) == _PATIENCE:
                break
            self.joins = {name: join for name, join in self.joins.items() if name in weighing.features}
        return weighing

    def _pairs(self) -> list[Places]:
        return [
            (first, second)
            for first, second in combinations(range(len(self._axes)), 2)
            if self._columns[first] != self._columns[second]
        ]

    def _promising(self, residuals: Residuals, newest: list[Places], weighing: Weighing, round_: int) -> list[Places]:
        if not len(residuals.classes):
            return []
        screen = Screen(residuals, self._sizes, self._columns, len(weighing.biases), self._tried)
        heaviest = sorted(self.joins, key=lambda name: -weighing.weights[name].sum())
        known = dict.fromkeys([*newest, *(self._places[name] for name in heaviest)])
        screen.extend(_with_room(known)[:_JOINS_A_ROUND], _REMEMBERED)
        if round_ and not self.joins and len(self._axes) ** 3 * len(residuals.classes) <= _MOST_VISITS_FOR_TRIPLES:
            screen.extend(self._pairs(), _REMEMBERED)
        if not round_ % _ROUNDS_A_SWEEP or not screen.best(1):
            screen.extend([(place,) for place in range(len(self._axes))], _REMEMBERED)
        screen.extend(_with_room(screen.best(_FOLLOWED)), _REMEMBERED)
        return screen.best(_JOINS_A_ROUND)


def _with_room(joins: Iterable[Places]) -> list[Places]:
    return [join for join in joins if len(join) < MOST_AXES]


def _helps(tried: Weighing, before: Weighing, judges: Array, is_first: bool) -> bool:
    n_new = len(tried.features) - len(before.features)
    if not n_new or before.loss - tried.loss < _NATS_A_JOIN * n_new + _LEAST_SHARE * before.loss:
        return False
    if is_first:
        return before.is_clearly_bettered_by(tried, judges)
    judged = tried.gain_over(before, judges)
    return judged.nats > -_MOST_HARM * judged.error
