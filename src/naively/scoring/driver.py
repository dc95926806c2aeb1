"""Scoring many rows on every core, and turning scores into answers."""

from collections.abc import Callable

import numpy as np

from naively import threads
from naively.arrays import Array
from naively.kernels import scoring

# Scores are finished a few rows at a time, while they are in the cache.
SCORES_A_SLICE = 1 << 17
# Texts differ in length, and more slices than threads even that out.
_WORK_A_SLICE = 1 << 20

Finish = Callable[[Array], None]


def score_rows(shape: tuple[int, int], work: int, add: Callable[[slice, Array], None], finish: Finish | None) -> Array:
    """The (rows, classes) scores that `add` gives each slice of rows. `work` is the input's size in bytes or cells."""
    scores = np.empty(shape)

    def score(rows: slice) -> None:
        (mine := scores[rows]).fill(0)
        add(rows, mine)
        if finish:
            finish(mine)

    if (work := work + scores.size) >= threads.WORTH_A_THREAD:
        pieces = max(threads.shares(work, _WORK_A_SLICE), threads.shares(scores.size, SCORES_A_SLICE))
        with threads.without_blas_threads:
            threads.run(score, threads.even_slices(len(scores), pieces), work)
    elif len(scores):
        score(slice(0, len(scores)))
    return scores


def to_probabilities(scores: Array) -> None:
    scoring.subtract_best(scores)
    np.exp(scores, out=scores)
    scoring.divide_by_total(scores)


def to_log_probabilities(scores: Array) -> None:
    scoring.subtract_best(scores)
    scores -= np.log(np.exp(scores) @ np.ones(scores.shape[1]))[:, None]


def decide(probabilities: Array, costs: Array | None) -> Array:
    """The place of each row's answer: the most probable class, or the one of least expected cost."""
    places: Array = probabilities.argmax(axis=1) if costs is None else (probabilities @ costs).argmin(axis=1)
    return places
