"""Answering by a threshold on a class's probability, and what each threshold would have given."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from naively.analysis.explanation import class_place
from naively.arrays import Array
from naively.errors import InputError
from naively.scoring.driver import decide

_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def threshold_places(threshold: Any, classes: Array) -> dict[int, float]:
    """From a mapping by class; or from one number, for the second of two classes."""
    if not isinstance(threshold, Mapping):
        if len(classes) != 2:
            example = {classes[-1:].tolist()[0]: 0.3}
            raise InputError(f"With {len(classes)} classes, a threshold needs its class, as in {example}.")
        threshold = {classes[1]: threshold}
    for label, least in threshold.items():
        if not isinstance(least, Real) or not 0 <= float(least) <= 1:
            raise InputError(f'The threshold of "{label}" is {least!r}. Give a probability from 0 to 1.')
    places = {class_place(label, classes): float(least) for label, least in threshold.items()}
    if len(places) == len(classes):
        raise InputError("Every class has a threshold. Leave one without, for the rows that reach none.")
    return places


def best_of_the_rest(probabilities: Array, costs: Array | None, barred: list[int]) -> Array:
    """The place of each row's usual answer, among the classes that are not `barred`."""
    losses = -probabilities if costs is None else probabilities @ costs
    losses[:, barred] = np.inf
    places: Array = losses.argmin(axis=1)
    return places


def decide_by(thresholds: Mapping[int, float], probabilities: Array, costs: Array | None) -> Array:
    """The likeliest class that reaches its threshold; or else the best of those that have none."""
    if not thresholds:
        return decide(probabilities, costs)
    least = np.full(probabilities.shape[1], np.inf)
    least[list(thresholds)] = list(thresholds.values())
    is_reached = probabilities >= least
    likeliest = np.where(is_reached, probabilities, -1).argmax(axis=1)
    return np.where(is_reached.any(axis=1), likeliest, best_of_the_rest(probabilities, costs, list(thresholds)))


class ThresholdTable:
    """Exact sums for each threshold on the probability of the `positive` class; or with none, of the answer."""

    def __init__(self, positive: int | None, costs: Array | None) -> None:
        self._positive, self._costs = positive, costs
        # By the number of thresholds reached: the weight, what is right if taken, and the cost if taken and if not.
        self._sums = np.zeros((4, len(_THRESHOLDS) + 1))

    def add(self, probabilities: Array, truth: Array, chosen: Array, weights: Array) -> None:
        taken = chosen if self._positive is None else np.full(len(truth), self._positive)
        amounts = [np.ones(len(truth)), taken == truth]
        if self._costs is not None:
            others = best_of_the_rest(probabilities, self._costs, [] if self._positive is None else [self._positive])
            # A label that the model lacks is a mistake like any that was given no cost.
            amounts += [np.where(truth < 0, 1, self._costs[truth, answers]) for answers in (taken, others)]
        reached = np.searchsorted(_THRESHOLDS, probabilities[np.arange(len(truth)), taken], "right")
        for sums, amount in zip(self._sums, amounts, strict=False):
            sums += np.bincount(reached, weights * amount, len(sums))

    def records(self) -> list[dict[str, float | None]]:
        total, wanted = self._sums[:2].sum(axis=1)
        records = []
        for place, threshold in enumerate(_THRESHOLDS, 1):
            taken, right, cost, _ = self._sums[:, place:].sum(axis=1)
            record = {
                "threshold": threshold,
                "precision": _share(right, taken),
                "recall": _share(right, total if self._positive is None else wanted),
                "coverage": _share(taken, total),
            }
            if self._costs is not None:
                passed_over = self._sums[-1, :place].sum()
                record["cost"] = _share(cost, taken) if self._positive is None else _share(cost + passed_over, total)
            records.append(record)
        return records


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
