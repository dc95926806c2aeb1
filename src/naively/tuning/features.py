"""The held-out scores of a sample under every part of a model, as one array of named features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.columns.reading import Kind
from naively.families import Family
from naively.schema import Part
from naively.tallies import Counts, Histogram, Tally
from naively.tuning.newton import Problem, fit
from naively.tuning.quadratic import Quadratic
from naively.tuning.sample import Sample

_MOST_ROWS, _MOST_CELLS = 20_000, 1 << 24
# Beyond this many features, those of about equal merit share a weight.
_MOST_FREE, _GRADES = 400, 12
_LARGEST_SCORE = 1e4


def _n_features(parts: Sequence[Part]) -> int:
    return sum(len(part.family.usual_weights(len(part.columns))) for part in parts)


def sample_size(parts: Sequence[Part], n_classes: int) -> int:
    """How many rows tuning can afford."""
    return int(np.clip(_MOST_CELLS // (n_classes * max(min(_n_features(parts), 2000), 1)), 50, _MOST_ROWS))


@dataclass(frozen=True)
class Trials:
    """The rows to score. `labels.weights` is how much of each to hold out, and `weights` is how much it counts."""

    rows: Array
    labels: Labels
    weights: Array
    # Those that the estimate of accuracy rests on.
    is_strict: Array

    @classmethod
    def none(cls, n_classes: int) -> "Trials":
        return cls(
            np.empty(0, np.int64), Labels(np.empty(0, np.int32), n_classes, np.empty(0)), np.empty(0), np.empty(0, bool)
        )

    @classmethod
    def of(cls, sample: Sample, parts: Sequence[Part], tallies: Sequence[Tally]) -> "Trials":
        rows, weights = np.arange(len(sample)), sample.stands_for
        repeated = np.flatnonzero(sample.weights > 1)
        are_copies = len(repeated) > 0 and _are_distinctive(parts, tallies, len(sample))
        # The total says how much there is to go on, to which a copy adds little.
        weights *= np.minimum(sample.weights, 3 if are_copies else 1000).sum() / weights.sum()
        amounts, is_strict = np.minimum(sample.weights, 1.0), np.ones(len(rows), bool)
        if are_copies:
            # Such rows do not repeat by chance. A copy left in flatters the score, yet copies may come again:
            # so each is tried both with its copies and without them.
            weights[repeated] /= 2
            is_strict[repeated] = False
            rows, weights = np.append(rows, repeated), np.append(weights, weights[repeated])
            amounts, is_strict = np.append(amounts, sample.weights[repeated]), np.append(is_strict, repeated >= 0)
        return cls(
            rows,
            Labels(frozen(sample.classes[rows], np.int32), len(sample.offered), frozen(amounts)),
            weights,
            is_strict,
        )


def _are_distinctive(parts: Sequence[Part], tallies: Sequence[Tally], n_rows: int) -> bool:
    """Whether the columns could make far more different rows than there are."""
    entropy = 0.0
    for part, tally in zip(parts, tallies, strict=True):
        if isinstance(tally, Histogram) or (isinstance(tally, Counts) and not part.family.pools_columns):
            sizes = tally.table.sum(axis=1) if isinstance(tally, Histogram) else tally.cells.key_totals
            shares = sizes[sizes > 0] / sizes.sum() if sizes.any() else np.ones(1)
            entropy -= shares @ np.log(shares)
        else:
            entropy += np.inf if part.kind is Kind.TEXT else len(part.columns) / 2
    return bool(entropy > 2 * np.log(n_rows) + 5)


@dataclass
class Features:
    """Parameters by name, with their scores. `of_part` lists the parameter behind each of a part's features."""

    places: dict[str, int] = field(default_factory=dict)
    scores: list[Array | None] = field(default_factory=list)
    usual: list[float] = field(default_factory=list)
    spreads: list[float] = field(default_factory=list)
    of_part: list[list[int]] = field(default_factory=list)
    families: list[Family] = field(default_factory=list)

    def add(self, part: Part, family: Family, scores: Array | None, grades: Sequence[int] | None) -> None:
        usual = family.usual_weights(len(part.columns))
        is_by_column = len(usual) == len(part.columns) > 1
        self.families.append(family)
        self.of_part.append([])
        for feature, weight in enumerate(usual):
            way = 0 if is_by_column else feature
            owner = part.columns[feature if is_by_column else 0] if grades is None else f"grade {grades[feature]}"
            place = self.places.setdefault(f"{owner!r} {part.family!r} {way}", len(self.places))
            if place == len(self.scores):
                self.scores.append(None)
                self.usual.append(weight)
                self.spreads.append(family.spread)
            if scores is not None:
                before = self.scores[place]
                self.scores[place] = scores[..., feature] if before is None else before + scores[..., feature]
            self.of_part[-1].append(place)


def gather(
    parts: Sequence[Part],
    tallies: Sequence[Tally],
    sample: Sample,
    trials: Trials,
    log_prior: Array,
    before: Sequence[Family],
) -> Features:
    """`before` holds the families to keep where there are no rows to choose among rivals by."""
    features, is_wide = Features(), _n_features(parts) > _MOST_FREE
    for place, (part, tally) in enumerate(zip(parts, tallies, strict=True)):
        rivals = part.family.rivals(tally)
        if len(rivals) > 1 and place < len(before):
            rivals = [before[place]]
        family, scores = rivals[0], None
        if len(trials.rows) and part.source in sample.data:
            data = sample.data[part.source]
            family, scores = _best(
                rivals, tally, data if len(trials.rows) == len(sample) else data[trials.rows], trials, log_prior
            )
        grades = _grades(scores, trials, log_prior, len(family.usual_weights(len(part.columns)))) if is_wide else None
        features.add(part, family, scores, grades)
    return features


def _best(rivals: list[Family], tally: Tally, data: Any, trials: Trials, log_prior: Array) -> tuple[Family, Array]:
    """The rival whose scores, each under its best weight, have the least loss."""
    best = None
    for rival in rivals:
        scores = rival.held_out(tally, data, trials.labels)
        if scores.dtype != np.float32 or np.abs(scores).max(initial=0) > _LARGEST_SCORE:
            scores = np.maximum(scores - scores.max(axis=1, keepdims=True), -_LARGEST_SCORE).astype(np.float32)
        loss = 0.0
        if len(rivals) > 1:
            problem = Problem(scores, trials.labels.codes, trials.weights, log_prior)
            loss = fit(problem, Quadratic(["weight"], np.eye(1), np.ones(1))).loss
        if best is None or loss < best[0] - 1e-3:
            best = loss, rival, scores
    assert best is not None
    return best[1:]


def _grades(scores: Array | None, trials: Trials, log_prior: Array, n_features: int) -> list[int]:
    """Each feature's merit alone: about the log-loss that it saves under its best weight, on a scale of doublings."""
    if scores is None:
        return [0] * n_features
    prior = np.exp(log_prior).astype(np.float32)
    centred = scores - np.einsum("rcf,c->rf", scores, prior)[:, None]
    slope = np.maximum(trials.weights @ centred[np.arange(len(centred)), trials.labels.codes], 0)
    saved = slope**2 / (2 * trials.weights @ np.einsum("rcf,c->rf", centred**2, prior) + 1e-9)
    return [int(grade) for grade in np.minimum(np.log2(1 + saved), _GRADES)]
