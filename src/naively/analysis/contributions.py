"""Every row's evidence at once, by column."""

from collections import defaultdict
from typing import Any

import numpy as np

from naively import threads
from naively.analysis.explanation import class_place, contrasted
from naively.arrays import Array
from naively.columns.table import Name, Table
from naively.scoring.predictor import Predictor

BASELINE = "baseline"
_CELLS_A_PIECE = 1 << 22


def contributions(predictor: Predictor, table: Table, of: Any = None) -> dict[Name, Array]:
    """Each column's and join's part of each row's log-odds, and last the baseline's.

    They are the log-odds of the class `of` against the likeliest other. By default that is the second class of two,
    or else each row's prediction.
    """
    n_rows, n_classes = table.n_rows, len(predictor.classes)
    log_chances = predictor.log_probabilities(table)
    if of is None and n_classes != 2:
        chosen = predictor.decide(np.exp(log_chances))
    else:
        chosen = np.full(n_rows, 1 if of is None else class_place(of, predictor.classes))
    others = contrasted(log_chances, chosen)
    parts: dict[Name, Array] = defaultdict(lambda: np.zeros(n_rows))
    baseline, has_evidence = np.zeros(n_rows), np.zeros(n_rows, bool)
    for term, data in zip(predictor.terms, predictor.read(table), strict=True):
        n_pieces = 1 + n_rows * len(term.columns) * n_classes // _CELLS_A_PIECE
        for rows in threads.even_slices(n_rows, n_pieces) if n_rows else ():
            scores = term.contributions(data, rows)
            has_evidence[rows] |= scores.any(axis=(1, 2))
            both, each = np.stack([scores, term.offsets(scores)]), np.arange(len(scores))
            whole, offsets = (both[:, each, :, chosen[rows]] - both[:, each, :, others[rows]]).swapaxes(0, 1)
            baseline[rows] += offsets.sum(axis=1)
            for name, of_column in zip(term.columns, (whole - offsets).T, strict=True):
                parts[name][rows] += of_column
    for prior, rows_with in ((predictor.intercept, has_evidence), (predictor.log_prior, ~has_evidence)):
        baseline[rows_with] += prior[chosen[rows_with]] - prior[others[rows_with]]
    header = predictor.header
    # A column that has no weight contributes 0. A wide matrix of counts has one part for all its columns.
    is_block = any(len(term.columns) < len(term.source.columns) for term in predictor.terms)
    names = dict.fromkeys([*(() if is_block else header.shown if header.title else header.needed), *parts])
    return {name: parts[name] for name in names} | {f"({BASELINE})" if BASELINE in names else BASELINE: baseline}
