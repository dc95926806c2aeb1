"""The held-out scores of a sample under every part of a model, as one array of named features."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, product
from typing import Any, Self

import numpy as np

from naively import threads
from naively.arrays import Array
from naively.columns.reading import Kind
from naively.families.family import Family
from naively.families.part import Part
from naively.kernels import fitting
from naively.tallies import Tally
from naively.tuning import ids
from naively.tuning.laplace import Laplace
from naively.tuning.lots import Lot, pooled
from naively.tuning.newton import Problem, fit
from naively.tuning.policy import candidates, prior_deviation, prior_means, with_unit
from naively.tuning.quadratic import Quadratic
from naively.tuning.sample import Room, Sample
from naively.tuning.trials import Trials

_MOST_ROWS, _MOST_CELLS, _MOST_BYTES = 20_000, 1 << 24, 1 << 23
# Additions only count their rows, and so can afford more: rows, cells of the table, and bytes of text.
_MOST_COUNTED_ROWS, _MOST_COUNTED_CELLS, _MOST_COUNTED_BYTES = 1 << 17, 1 << 22, 48 << 20
_MOST_OWN, _FEWEST_TO_SHARE, _ROWS_A_COLUMN = 400, 8, 45
_GATES = 5
_PARTS_AT_ONCE = 16
_LARGEST_SCORE = 1e4


def _n_features(parts: Sequence[Part]) -> int:
    return sum(part.n_weights for part in parts)


def room_to_score(parts: Sequence[Part], n_classes: int) -> Room:
    """How many rows tuning can afford."""
    # Shared weights take little memory, but every feature still takes time.
    n_features = _n_features(parts)
    n_rows = _MOST_CELLS // (n_classes * max(min(n_features, _MOST_OWN), n_features // 4, 1))
    return Room(int(np.clip(n_rows, 100, _MOST_ROWS)), _MOST_BYTES)


def room_to_count(parts: Sequence[Part], n_classes: int) -> Room:
    """How many rows to keep for additions."""
    scored = room_to_score(parts, n_classes)
    if all(part.kind is Kind.COUNTS for part in parts):
        return scored
    n_columns = sum(len(source.columns) for source in {part.source for part in parts} if source.kind is not Kind.COUNTS)
    return Room(max(scored.rows, min(_MOST_COUNTED_ROWS, _MOST_COUNTED_CELLS // n_columns)), _MOST_COUNTED_BYTES)


@dataclass
class Block:
    """Some weights to fit, with their priors, the ids of the parts that they weigh, and their held-out scores."""

    names: list[str]
    means: Array
    deviation: float
    owners: list[str]
    scores: Array | None = None

    @classmethod
    def of(cls, part: Part, family: Family, scores: Array | None) -> Self:
        """With a weight for each of a part's features."""
        usual = prior_means(family, len(part.columns))
        owners = [part.columns[0]] * len(usual) if family.components or len(usual) == 1 else part.columns
        names = [
            ids.own_id(owner, part.family.id, component * bool(family.components))
            for component, owner in enumerate(owners)
        ]
        return cls(names, usual, prior_deviation(family), [ids.part_id(part)], scores)

    def live(self, remembered: Container[str]) -> Array:
        """A parameter that is zero on every row, and that no earlier rows spoke of, keeps its usual weight."""
        is_live = np.zeros(len(self.names), bool)
        if self.scores is not None:
            fitting.find_nonzero(self.scores.reshape(-1, len(self.names)), is_live)
        return (is_live | [name in remembered for name in self.names]).nonzero()[0]


class Features:
    """Each feature has its own weight. `families` are those that were chosen for the parts."""

    def __init__(self, memory: Laplace) -> None:
        self.families: list[Family] = []
        self.blocks: list[Block] = []
        # For each part with shared weights: the total slope and curvature of each feature alone.
        self.score_statistics = dict(memory.score_statistics)

    def add(self, part: Part, family: Family, scores: Array | None) -> None:
        self.families.append(family)
        self.blocks.append(Block.of(part, family, scores))

    def finish(self) -> None:
        """Once every part has been added."""

    def weights(self, by_block: list[Array]) -> list[Array]:
        """Those of each part, from the values of each block's parameters."""
        return by_block


class SharedFeatures(Features):
    """Each feature's weight is a function of how significant it is alone, and that function is fitted.

    A row sees the significance that the other rows give, or else columns that are good by luck would be believed.
    """

    def __init__(self, memory: Laplace, trials: Trials, prior: Array) -> None:
        super().__init__(memory)
        self._rows = prior, trials.labels.codes, trials.weights
        self._order: list[str] = []
        # By the id of the family.
        self._blocks: dict[str, Block] = {}
        self._gated: dict[str, Array] = {}

    def add(self, part: Part, family: Family, scores: Array | None) -> None:
        key, label, n_components = ids.part_id(part), part.family.id, len(family.components) or 1
        if label not in self._blocks:
            names = [ids.shared_id(label, *place) for place in product(range(n_components), range(_GATES))]
            means = np.outer(prior_means(family, 1), np.arange(_GATES) == 0).ravel()
            self._blocks[label] = Block(names, means, prior_deviation(family), [])
        self.families.append(family)
        self._order.append(key)
        self._blocks[label].owners.append(key)
        known, totals = self.score_statistics.get(key), np.zeros((2, part.n_weights))
        if known is not None and known.size == totals.size:
            totals += known.reshape(totals.shape)
        self.score_statistics[key] = totals
        if scores is not None:
            if label not in self._gated:
                self._gated[label] = np.zeros((n_components, _GATES, *scores.shape[1::-1]), np.float32)
            fitting.add_gated(scores, *self._rows, totals, self._gated[label])

    def finish(self) -> None:
        for label, gated in self._gated.items():
            self._blocks[label].scores = np.ascontiguousarray(gated.reshape(-1, *gated.shape[2:]).T)
        self.blocks, self._gated = list(self._blocks.values()), {}

    def weights(self, by_block: list[Array]) -> list[Array]:
        found: dict[str, Array] = {}
        for block, values in zip(self.blocks, by_block, strict=True):
            statistics = [self.score_statistics[key] for key in block.owners]
            slopes, curvatures = np.hstack(statistics)[..., None]
            openings = fitting.opening(slopes, curvatures, np.arange(_GATES))
            weights = (openings.reshape(-1, len(values)) * values).reshape(openings.shape).sum(axis=1)
            spans = pairwise(accumulate((totals.shape[1] for totals in statistics), initial=0))
            found |= {key: weights[start:stop] for key, (start, stop) in zip(block.owners, spans, strict=True)}
        return [found[key] for key in self._order]


def gather(
    parts: Sequence[Part],
    tallies: Sequence[Tally],
    sample: Sample,
    trials: Trials,
    log_prior: Array,
    memory: Laplace,
    before: Sequence[Family],
    is_shared: bool,
) -> Features:
    """`before` holds the families to keep, while the rows that chose them outweigh the sample's."""
    features = SharedFeatures(memory, trials, np.exp(log_prior)) if is_shared else Features(memory)

    def held_out(place: int) -> tuple[Family, Array | None]:
        part, tally = parts[place], tallies[place]
        family = with_unit(part.family, trials.row_weights.unit)
        tried = [family] if is_shared and not family.pools_columns else candidates(family, tally, trials.row_weights)
        if len(tried) > 1 and place < len(before) and memory.rows > sample.offered.sum():
            tried = [before[place]]
        if not len(trials.rows) or part.source not in sample.data:
            return tried[0], None
        data = sample.data[part.source]
        return _best(tried, tally, data if len(trials.rows) == len(sample) else data[trials.rows], trials, log_prior)

    # A text or a block takes all the threads for its own rows.
    is_threaded = len(trials.rows) > threads.WORTH_MANY_CALLS and not any(part.family.pools_columns for part in parts)
    for first in range(0, len(parts), _PARTS_AT_ONCE):
        places = range(len(parts))[first : first + _PARTS_AT_ONCE]
        for place, (family, scores) in zip(
            places, threads.run(held_out, places, np.inf if is_threaded else 0), strict=True
        ):
            features.add(parts[place], family, scores)
    features.finish()
    return features


def sharings(parts: Sequence[Part], trials: Trials, lots: Sequence[Lot]) -> dict[bool, float]:
    """Whether to share weights, or both answers if both are worth trying; each with a handicap in log-loss."""
    memory = pooled(lots)
    if _n_features(parts) > _MOST_OWN or any(map(ids.is_own, memory.loss.names)):
        return {_n_features(parts) > _MOST_OWN: 0.0}
    if memory.score_statistics and memory.scored > trials.weights.sum() and not any(lot.spare for lot in lots):
        return {True: 0.0}  # as a model of format 1 is, whose rows say nothing of any other weights
    n_columns = sum(1 if kind is Kind.COUNTS else len(columns) for columns, kind in {part.source for part in parts})
    if n_columns < _FEWEST_TO_SHARE or trials.weights.sum() + memory.scored > _ROWS_A_COLUMN * n_columns:
        return {False: 0.0}
    # Options that are chosen for each column see every row, which flatters them by about this much if all is noise.
    is_hopeless = memory.scored or trials.weights.sum() < _n_features(parts)
    return {False: np.inf if is_hopeless else 1.2 * n_columns, True: 0.0}


def _best(tried: list[Family], tally: Tally, data: Any, trials: Trials, log_prior: Array) -> tuple[Family, Array]:
    """The candidate whose scores, each under its best weight, have the least loss."""
    best = None
    for candidate in tried:
        scores = candidate.held_out(tally, data, trials.labels)
        if scores.dtype != np.float32 or np.abs(scores).max(initial=0) > _LARGEST_SCORE:
            scores = np.maximum(scores - scores.max(axis=1, keepdims=True), -_LARGEST_SCORE)
            scores = np.ascontiguousarray(scores, np.float32)
        loss = 0.0
        if len(tried) > 1:
            problem = Problem(scores, trials.labels.codes, trials.weights, log_prior)
            loss = fit(problem, Quadratic(["weight"], np.eye(1), np.ones(1))).loss
        if best is None or loss < best[0] - 1e-3:
            best = loss, candidate, scores
    assert best is not None
    return best[1:]
