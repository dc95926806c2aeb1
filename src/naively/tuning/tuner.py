"""From tallies and a sample of their rows to a `Tuning`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from naively.arrays import Array
from naively.columns.cells import spell
from naively.families import Family
from naively.schema import Part
from naively.tallies import Tally
from naively.tuning.features import Features, Trials, gather
from naively.tuning.newton import Problem, fit
from naively.tuning.quadratic import Quadratic
from naively.tuning.sample import Sample
from naively.tuning.state import Choice, Memory, Tuning

_MOST_BIASES = 256
# How far all weights together, and a class's bias, are expected to move.
_COMMON_SPREAD, _BIAS_SPREAD = 0.7, 0.7
_SHARPNESSES = np.array([0.85, 1.0, 1.15, 1.3])
# The sharpness that this many scored rows suggest is taken half seriously.
_SHARPNESS_DOUBT = 1000


def tune(
    parts: Sequence[Part],
    tallies: Sequence[Tally],
    classes: Array,
    class_weights: Array,
    sample: Sample,
    memory: Memory,
    before: Sequence[Family],
) -> Tuning:
    """`memory` stands for the rows that the sample was not drawn from, and `before` is what they chose."""
    log_prior = np.log(np.maximum(class_weights / class_weights.sum(), 1e-300))
    trials = Trials.of(sample, parts, tallies) if len(sample) else Trials.none(len(classes))
    # A row that is all that its class has cannot be got right when held out. It is an error, and teaches nothing.
    can_be_right = class_weights[trials.labels.codes] > trials.labels.weights * (1 + 1e-9)
    counted = replace(trials, weights=trials.weights * can_be_right)
    features = gather(parts, tallies, sample, counted, log_prior, before if memory.rows > sample.offered.sum() else ())
    # A feature that is zero on every row, and that no earlier rows spoke of, keeps its usual weight.
    remembered = set(memory.loss.names)
    live = {
        name: place for name, place in features.places.items() if name in remembered or _varies(features.scores[place])
    }
    biases = [f"class {spell(label)}" for label in classes] if 1 < len(classes) <= _MOST_BIASES else []
    names = [*live, *biases]
    belief = _belief(features, list(live.values()), names)
    if len(trials.rows):
        stacked = np.zeros((len(live), len(trials.rows), len(classes)), np.float32)
        for target, place in zip(stacked, live.values(), strict=True):
            target += 0 if features.scores[place] is None else features.scores[place]
        features.scores.clear()
        problem = Problem(
            np.ascontiguousarray(stacked.transpose(1, 2, 0)), trials.labels.codes, counted.weights, log_prior
        )
        del stacked
        fresh = Memory(Quadratic.flat(), float(sample.offered.sum()), float(trials.weights.sum()))
        share = (
            fresh.rows
            / (fresh.rows + memory.rows * bool(memory.scored))
            * (fresh.scored + memory.scored)
            / fresh.scored
        )
        found = fit(replace(problem, weights=share * problem.weights), belief + (memory + fresh).loss.over(names))
        is_right = (found.scores.argmax(axis=1) == trials.labels.codes) & can_be_right
        strict = np.bincount(trials.rows, trials.weights)[trials.rows] * trials.is_strict
        accuracy = float(is_right @ strict / strict.sum())
        memory += replace(
            fresh, loss=found.near * (1 / share), accuracy=accuracy, sharpness=_sharpness(problem, found.scores)
        )
        point = found.point
    else:
        point = (belief + memory.loss.over(names)).lowest(len(live))
    weights = np.array(features.usual)
    weights[list(live.values())] = point[: len(live)]
    choices = [
        Choice(family, memory.sharpness * weights[mine])
        for family, mine in zip(features.families, features.of_part, strict=True)
    ]
    shifts = point[len(live) :] if biases and weights[list(live.values())].any() else np.zeros(len(classes))
    shifts = memory.sharpness * shifts + (memory.sharpness - 1) * np.maximum(log_prior, -50)
    return Tuning(choices, shifts - shifts @ np.exp(log_prior), memory, float(class_weights.sum()))


def _varies(scores: Array | None) -> bool:
    return scores is not None and bool(scores.any())


def _belief(features: Features, live: list[int], names: list[str]) -> Quadratic:
    """What is expected before any row is scored: weights near the usual ones, or all scaled together, and no bias."""
    usual, spreads = np.array(features.usual)[live], np.array(features.spreads)[live]
    curvature = np.eye(len(names)) / _BIAS_SPREAD**2
    curvature[: len(live), : len(live)] = np.linalg.inv(
        np.diag(spreads**2) + _COMMON_SPREAD**2 * np.outer(usual, usual)
    )
    return Quadratic(names, curvature, curvature[:, : len(live)] @ usual)


def _sharpness(problem: Problem, scores: Array) -> float:
    """The factor on all scores at which confidence matches accuracy.

    Log-loss alone leaves a model timid, because a few mislabelled rows cost it so much.
    """
    is_right, scored = scores.argmax(axis=1) == problem.labels, problem.weights.sum()
    excess = [problem.weights @ (problem.loss(factor * scores)[1].max(axis=1) - is_right) for factor in _SHARPNESSES]
    # With few errors there is little to tell confidence from accuracy by.
    errors = 10 * problem.weights @ ~is_right
    trust = min(scored, errors) / (min(scored, errors) + _SHARPNESS_DOUBT)
    # Scores that say nothing barely change with the factor.
    trust *= excess[-1] - excess[0] > 0.01 * scored
    return float(1 + trust * (np.interp(0, excess, _SHARPNESSES) - 1))
