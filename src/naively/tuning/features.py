"""The held-out scores of a sample under every part of a model, as one array of named features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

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
class Parameter:
    """One weight to fit."""

    # Of its prior.
    mean: float
    deviation: float
    # The ids of the parts that it weighs.
    owners: list[str]
    scores: Array | None = None


@dataclass
class Features:
    parameters: dict[str, Parameter] = field(default_factory=dict)
    # For each part: its chosen family, and for each of its features how much of which parameters it gets.
    families: list[Family] = field(default_factory=list)
    recipes: list[list[dict[str, float]]] = field(default_factory=list)
    # For each part with shared weights: the total slope and curvature of each feature alone.
    score_statistics: dict[str, Array] = field(default_factory=dict)
    _sharing: dict[str, list[str]] = field(default_factory=dict)
    _gated: dict[str, Array] = field(default_factory=dict)

    def add_own(self, part: Part, family: Family, scores: Array | None) -> None:
        """Give each feature its own weight."""
        usual = prior_means(family, len(part.columns))
        owners = [part.columns[0]] * len(usual) if family.components or len(usual) == 1 else part.columns
        names = [
            ids.own_id(owner, part.family.id, component * bool(family.components))
            for component, owner in enumerate(owners)
        ]
        for feature, name in enumerate(names):
            self.parameters[name] = Parameter(
                usual[feature],
                prior_deviation(family),
                [ids.part_id(part)],
                None if scores is None else scores[..., feature],
            )
        self.families.append(family)
        self.recipes.append([{name: 1.0} for name in names])

    def add_shared(self, part: Part, family: Family, scores: Array | None, trials: Trials, prior: Array) -> None:
        """Make each feature's weight a function of how significant it is alone, and fit that function.

        A row sees the significance that the other rows give, or else columns that are good by luck would be believed.
        """
        usual, label = prior_means(family, len(part.columns)), part.family.id
        components = np.arange(len(usual)) * bool(family.components)
        key = ids.part_id(part)
        (owners := self._sharing.setdefault(label, [])).append(key)
        known = self.score_statistics.get(key, np.empty(0))
        totals = self.score_statistics[key] = (
            known.reshape(2, -1).copy() if known.size == 2 * len(usual) else np.zeros((2, len(usual)))
        )
        if scores is not None:
            slopes = np.empty((len(scores), len(usual)))
            fitting.add_score_statistics(scores, prior, trials.labels.codes, trials.weights, slopes, totals)
            if label not in self._gated:
                self._gated[label] = np.zeros((*scores.shape[:2], components[-1] + 1, _GATES), np.float32)
            # A row counts twice in the total: it is scored by the others, and it scores them.
            fitting.add_gated(
                scores, (totals[0] - 2 * slopes) / np.sqrt(2 * totals[1] + 1e-9), components, self._gated[label]
            )
        openings = fitting.opening((totals[0] / np.sqrt(2 * totals[1] + 1e-9))[:, None], np.arange(_GATES))
        for component, gate in product(range(components[-1] + 1), range(_GATES)):
            gated = self._gated[label][..., component, gate] if label in self._gated else None
            self.parameters[ids.shared_id(label, component, gate)] = Parameter(
                usual[component] * (gate == 0), prior_deviation(family), owners, gated
            )
        self.families.append(family)
        self.recipes.append(
            [
                {ids.shared_id(label, component, gate): share for gate, share in enumerate(shares) if share}
                for component, shares in zip(components.tolist(), openings.tolist(), strict=True)
            ]
        )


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
    features = Features(score_statistics=dict(memory.score_statistics))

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
            if is_shared:
                features.add_shared(parts[place], family, scores, trials, np.exp(log_prior))
            else:
                features.add_own(parts[place], family, scores)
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
            scores = np.maximum(scores - scores.max(axis=1, keepdims=True), -_LARGEST_SCORE).astype(np.float32)
        loss = 0.0
        if len(tried) > 1:
            problem = Problem(scores, trials.labels.codes, trials.weights, log_prior)
            loss = fit(problem, Quadratic(["weight"], np.eye(1), np.ones(1))).loss
        if best is None or loss < best[0] - 1e-3:
            best = loss, candidate, scores
    assert best is not None
    return best[1:]
