"""From tallies and a sample of their rows to a `Tuning`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from naively.arrays import Array
from naively.families.family import Family
from naively.families.part import Part
from naively.tallies import Tally
from naively.tuning.features import Features, gather, sharings
from naively.tuning.ids import part_id
from naively.tuning.laplace import Laplace
from naively.tuning.lots import Lot, bounded, pooled
from naively.tuning.newton import Fit, Problem, fit, prior_on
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
    found: Fit | None
    # The parts that each fitted parameter belongs to.
    owners: list[list[str]]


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
        live = _live(features, memory)
        usual = np.array([features.parameters[name].mean for name in live])
        deviations = np.array([features.parameters[name].deviation for name in live])
        prior, loss, own, found = prior_on(live, usual, deviations, classes), 0.0, None, None
        if len(trials.rows):
            scores = _stacked(features, live, (len(trials.rows), len(classes)))
            problem = Problem(scores, trials.labels.codes, counted.weights, log_prior)
            found, own = _fit_with_memory(problem, trials, prior, fresh, memory, decide)
            point, loss = found.point, problem.loss(found.scores)[0]
            own = replace(own, score_statistics=_added(features.score_statistics, memory.score_statistics))
        else:
            point = (prior + memory.loss.over(prior.names)).lowest(len(live))
        spare = tried[False].summary if is_shared and False in tried else None
        after = (*earlier, Lot(own, sample.sketch, learned, spare=spare)) if own else earlier
        loss += handicap * (loss + _TINY) / (1 - counted.weights @ log_prior[trials.labels.codes])
        tuning = _tuning(features, live, point, after, class_weights)
        tried[is_shared] = _Tried(loss, own, tuning, found, [features.parameters[name].owners for name in live])
    _, _, tuning, found, owners = min(tried.values(), key=lambda one: one.loss)
    scored = None
    if found and parts:
        # Where no column says anything alone, one empty group stands for them.
        ends = [at + 1 for at, own in enumerate(owners) if owners[at + 1 : at + 2] != [own]] or [0]
        by_group = found.by_group(ends) * np.float32(pooled(tuning.lots).inverse_temperature)
        problem = Problem(by_group, trials.labels.codes, counted.weights, log_prior)
        scored = Scored(sample, trials, problem, [owners[end - 1] if end else [part_id(parts[0])] for end in ends])
    return for_its_size(tuning, parts, tallies), scored


def _added(after: Mapping[str, Array], before: Mapping[str, Array]) -> dict[str, Array]:
    return {
        key: totals - before[key] if np.shape(before.get(key, ())) == totals.shape else totals
        for key, totals in after.items()
    }


def log_shares(weights: Array) -> Array:
    logs: Array = np.log(np.maximum(weights / weights.sum(), 1e-300))
    return logs


def _live(features: Features, memory: Laplace) -> list[str]:
    """A parameter that is zero on every row, and that no earlier rows spoke of, keeps its usual weight."""
    remembered = set(memory.loss.names)
    return [
        name
        for name, one in features.parameters.items()
        if name in remembered or (one.scores is not None and one.scores.any())
    ]


def _tuning(features: Features, live: list[str], point: Array, lots: tuple[Lot, ...], class_weights: Array) -> Tuning:
    """From the fitted values of the live parameters, which any biases follow."""
    memory = pooled(lots)
    weights = {name: one.mean for name, one in features.parameters.items()}
    log_prior, shifts = log_shares(class_weights), np.zeros(len(class_weights))
    if memory.scored >= _FEWEST_SCORED and live:
        weights |= dict(zip(live, memory.inverse_temperature * point[: len(live)], strict=True))
        biases = point[len(live) :] if len(point) > len(live) else 0
        shifts = memory.inverse_temperature * biases + (memory.inverse_temperature - 1) * np.maximum(
            log_prior, LEAST_LOG_SHARE
        )
    choices = [
        Choice(family, np.array([sum(share * weights[name] for name, share in recipe.items()) for recipe in recipes]))
        for family, recipes in zip(features.families, features.recipes, strict=True)
    ]
    return Tuning(choices, shifts - shifts @ np.exp(log_prior), bounded(lots), float(class_weights.sum()))


def _stacked(features: Features, live: list[str], shape: tuple[int, int]) -> Array:
    """The (rows, classes, parameters) scores, which the parameters give up as they are copied."""
    stacked = np.zeros((len(live), *shape), np.float32)
    for target, parameter in zip(stacked, map(features.parameters.__getitem__, live), strict=True):
        target[:], parameter.scores = 0 if parameter.scores is None else parameter.scores, None
    return np.ascontiguousarray(stacked.transpose(1, 2, 0))


def _fit_with_memory(
    problem: Problem,
    trials: Trials,
    prior: Quadratic,
    fresh: Laplace,
    memory: Laplace,
    decide: Callable[[Array], Array],
) -> tuple[Fit, Laplace]:
    """The best parameters for the sample and the remembered rows together, and the sample's summary."""
    both = memory + fresh
    factor = fresh.rows / both.rows * both.scored / fresh.scored
    found = fit(replace(problem, weights=factor * problem.weights), prior + both.loss.over(prior.names))
    accuracy, inverse_temperature = calibration(problem, found.scores, trials, decide)
    return found, replace(
        fresh, loss=found.near * (1 / factor), accuracy=accuracy, inverse_temperature=inverse_temperature
    )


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
    excess = [
        problem.weights @ (problem.loss(factor * scores)[1].max(axis=1) - is_right) for factor in _INVERSE_TEMPERATURES
    ]
    # With few errors there is little to tell confidence from accuracy by.
    errors = 10 * problem.weights @ ~is_right
    trust = min(scored, errors) / (min(scored, errors) + _TEMPERATURE_DOUBT)
    # Scores that say nothing barely change with the factor.
    trust *= excess[-1] - excess[0] > 0.01 * scored
    return float(1 + trust * (np.interp(0, excess, _INVERSE_TEMPERATURES) - 1))
