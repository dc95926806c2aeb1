"""From tallies and a sample of their rows to a `Tuning`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from naively.arrays import Array
from naively.families.family import Family
from naively.families.part import Part
from naively.kernels import scoring
from naively.tallies import Tally
from naively.tuning.features import Block, Features, gather, sharings
from naively.tuning.ids import bias_id, part_id
from naively.tuning.laplace import Laplace
from naively.tuning.lots import Lot, bounded, pooled
from naively.tuning.newton import ROUGHLY, Fit, Problem, fit, prior_on, side_by_side
from naively.tuning.policy import RowWeights
from naively.tuning.quadratic import Quadratic
from naively.tuning.sample import Sample
from naively.tuning.simulated import for_its_size
from naively.tuning.state import Choice, Tuning
from naively.tuning.trials import Trials

# Fewer rows than this mislead more than they teach, so the usual weights stand.
_FEWEST_SCORED = 10
_INVERSE_TEMPERATURES = np.array([0.85, 1.0, 1.15, 1.3])
# The inverse temperature that this many scored rows suggest is taken half seriously.
_TEMPERATURE_DOUBT = 1000
_TINY = 1e-300
# With more rows than this, the weights are first fitted roughly to one in so many.
_MANY_ROWS, _ONE_IN = 2000, 6
# A class with no rows has this, where calibration scales it.
LEAST_LOG_SHARE = -50


class Scored(NamedTuple):
    """The rows that a tuning's last lot was fitted to."""

    sample: Sample
    trials: Trials
    # Its features are the held-out scores of each of the groups: parts that share weights, or else single parts.
    problem: Problem
    groups: list[list[str]]


class _Tried(NamedTuple):
    loss: float
    summary: Laplace | None
    tuning: Tuning
    # As in `Scored`.
    sums: Array | None
    groups: list[list[str]]


def tune(
    parts: Sequence[Part],
    tallies: Sequence[Tally],
    classes: Array,
    class_weights: Array,
    sample: Sample,
    lots: tuple[Lot, ...],
    before: Sequence[Family],
    decide: Callable[[Array], Array],
) -> tuple[Tuning, Scored | None]:
    """`lots` stand for the rows that the sample was not drawn from, and `before` is what they chose.

    `decide` gives the user's answer to each row of evidence, under their priors and costs.
    """
    # A batch is scored under its own mix of classes, so that one which is mostly of one class teaches no bias for it.
    log_prior = log_shares(sample.offered if len(sample) else class_weights)
    memory, learned = pooled(lots), float(class_weights.sum())
    trials = Trials.of(sample, parts, tallies, lots) if len(sample) else Trials.none(len(classes))
    fresh = Laplace(Quadratic.flat(), float(sample.offered.sum()), float(trials.weights.sum()))
    fresh = replace(fresh, unit=trials.row_weights.unit, heavy=float(trials.row_weights.heavy.max()))
    if memory.scored and memory.rows > fresh.rows:
        trials = replace(trials, row_weights=RowWeights(memory.unit, np.full(len(classes), memory.heavy)))
    # A row that is all that its class has cannot be got right when held out. It is an error, and teaches nothing.
    can_be_right = class_weights[trials.labels.codes] > trials.labels.weights * (1 + 1e-9)
    counted = replace(trials, weights=trials.weights * can_be_right)
    ways = sharings(parts, counted, lots)
    tried: dict[bool, _Tried] = {}
    for is_shared, handicap in ways.items():
        earlier = lots if is_shared else tuple(lot.unshared for lot in lots)
        memory = pooled(earlier)
        features = gather(parts, tallies, sample, counted, log_prior, memory, before, is_shared)
        remembered = set(memory.loss.names)
        live = [block.live(remembered) for block in features.blocks]
        prior, loss, own, sums = _prior(features.blocks, live, classes), 0.0, None, None
        # Where no column says anything alone, one empty group stands for them.
        groups = [block.owners for block, some in zip(features.blocks, live, strict=True) if len(some)]
        groups = groups or [list(map(part_id, parts[:1]))]
        if len(trials.rows):
            stacked = _stacked(features.blocks, live, (len(trials.rows), len(classes)))
            problem = Problem(stacked, trials.labels.codes, counted.weights, log_prior)
            found, own = _fit_with_memory(problem, sample.prints[trials.rows], prior, fresh, memory)
            sums = found.by_group(list(accumulate(filter(None, map(len, live)))) or [0])
            point, scores = found.point, found.scores(sums)
            loss = float(problem.weights @ problem.losses(scores)[0]) if len(ways) > 1 else 0.0
            accuracy, inverse_temperature = calibration(problem, scores, trials, decide)
            statistics = _added(features.score_statistics, memory.score_statistics)
            own = replace(own, accuracy=accuracy, inverse_temperature=inverse_temperature, score_statistics=statistics)
        else:
            point = (prior + memory.loss.over(prior.names)).lowest(sum(map(len, live)))
        spare = tried[False].summary if is_shared and False in tried else None
        after = (*earlier, Lot(own, sample.sketch, learned, spare=spare)) if own else earlier
        loss += handicap * (loss + _TINY) / (1 - counted.weights @ log_prior[trials.labels.codes])
        tuning = _tuning(features, live, point, after, class_weights)
        tried[is_shared] = _Tried(loss, own, tuning, sums, groups)
    _, _, tuning, sums, groups = min(tried.values(), key=lambda one: one.loss)
    scored = None
    if sums is not None and parts:
        sums *= np.float32(pooled(tuning.lots).inverse_temperature)
        scored = Scored(sample, trials, Problem(sums, trials.labels.codes, counted.weights, log_prior), groups)
    return for_its_size(tuning, parts, tallies), scored


def _added(after: Mapping[str, Array], before: Mapping[str, Array]) -> dict[str, Array]:
    return {
        key: totals - before[key] if np.shape(before.get(key, ())) == totals.shape else totals
        for key, totals in after.items()
    }


def log_shares(weights: Array) -> Array:
    logs: Array = np.log(np.maximum(weights / weights.sum(), 1e-300))
    return logs


def _prior(blocks: list[Block], live: list[Array], classes: Array) -> Quadratic:
    chosen = [(block, at) for block, some in zip(blocks, live, strict=True) for at in some.tolist()]
    means = np.array([block.means[at] for block, at in chosen])
    deviations = np.array([block.deviation for block, _ in chosen])
    return prior_on([block.names[at] for block, at in chosen], means, deviations, list(map(bias_id, classes)))


def _tuning(features: Features, live: list[Array], point: Array, lots: tuple[Lot, ...], class_weights: Array) -> Tuning:
    """From the fitted values of each block's live parameters, which any biases follow."""
    memory, by_block = pooled(lots), [block.means.copy() for block in features.blocks]
    log_prior, shifts = log_shares(class_weights), np.zeros(len(class_weights))
    if memory.scored >= _FEWEST_SCORED and any(map(len, live)):
        left = memory.inverse_temperature * point
        for values, some in zip(by_block, live, strict=True):
            values[some], left = left[: len(some)], left[len(some) :]
        shifts = (memory.inverse_temperature - 1) * np.maximum(log_prior, LEAST_LOG_SHARE) + (left if len(left) else 0)
    choices = list(map(Choice, features.families, features.weights(by_block)))
    return Tuning(choices, shifts - shifts @ np.exp(log_prior), bounded(lots), float(class_weights.sum()))


def _stacked(blocks: list[Block], live: list[Array], shape: tuple[int, int]) -> Array:
    """The live parameters' scores, which the blocks give up."""
    scores = [
        np.zeros((*shape, len(block.names)), np.float32) if block.scores is None else block.scores for block in blocks
    ]
    for block in blocks:
        block.scores = None
    return side_by_side(scores, live) if blocks else np.zeros((*shape, 0), np.float32)


def _fit_with_memory(
    problem: Problem, prints: Array, prior: Quadratic, fresh: Laplace, memory: Laplace
) -> tuple[Fit, Laplace]:
    """The best parameters for the sample and the remembered rows together, and the sample's summary."""
    both = memory + fresh
    factor = fresh.rows / both.rows * both.scored / fresh.scored
    problem, penalty = replace(problem, weights=factor * problem.weights), prior + both.loss.over(prior.names)
    start = None
    if len(prints) > _MANY_ROWS:
        # The rows' content chooses them, so that their order does not matter.
        start = fit(problem[np.flatnonzero(prints % _ONE_IN == 0)], penalty, None, ROUGHLY).point
    found = fit(problem, penalty, start)
    return found, replace(fresh, loss=found.near * (1 / factor))


def calibration(
    problem: Problem, scores: Array, trials: Trials, decide: Callable[[Array], Array]
) -> tuple[float, float]:
    """The accuracy of some held-out scores, and the factor that calibrates them."""
    is_right = (decide(scores - problem.log_prior) == problem.labels) & (problem.weights > 0)
    return float(np.average(is_right, weights=trials.strict_weights)), _inverse_temperature(problem, scores)


def _inverse_temperature(problem: Problem, scores: Array) -> float:
    """The factor on all scores at which confidence matches accuracy.

    Log-loss alone leaves a model timid, because a few mislabelled rows cost it so much.
    """
    is_right, scored = scores.argmax(axis=1) == problem.labels, problem.weights.sum()
    shifted, ones = scores.copy(), np.ones(scores.shape[1])
    scoring.subtract_best(shifted)
    excess = [problem.weights @ (1 / (np.exp(factor * shifted) @ ones) - is_right) for factor in _INVERSE_TEMPERATURES]
    # With few errors there is little to tell confidence from accuracy by.
    errors = 10 * problem.weights @ ~is_right
    trust = min(scored, errors) / (min(scored, errors) + _TEMPERATURE_DOUBT)
    # Scores that say nothing barely change with the factor.
    trust *= excess[-1] - excess[0] > 0.01 * scored
    return float(1 + trust * (np.interp(0, excess, _INVERSE_TEMPERATURES) - 1))
