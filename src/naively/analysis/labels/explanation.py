"""Why a row got each of its labels."""

from collections.abc import Iterable, Mapping
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from naively.analysis.explanation import Explanation, ScoredRows, class_place
from naively.arrays import Array
from naively.columns.table import Table
from naively.display import one_line
from naively.errors import InputError
from naively.model.settings import EVERY_OTHER
from naively.scoring.labelled import THRESHOLD, LabelPredictor, to_chances

NO, YES = range(2)


class LabelExplanations(dict[Any, Explanation]):
    """For one row, the explanation of each of some labels against its absence, likeliest first.

    Attributes
    ----------
    prediction : list
        The labels that the row gets.
    """

    def __init__(self, by_label: Mapping[Any, Explanation], prediction: list[Any]) -> None:
        super().__init__(by_label)
        self.prediction = prediction

    def reasons(self, top: int) -> str:
        """The `top` values that speak most for each label that the row gets, in a line."""
        return " | ".join(f"{label} ← {why.reasons(top)}" for label, why in self.items() if label in self.prediction)

    def to_dict(self) -> dict[str, Any]:
        """As plain values."""
        labels = [
            {"label": label} | {key: why.to_dict()[key] for key in ("probability", "log_odds", "evidence")}
            for label, why in self.items()
        ]
        return {"prediction": self.prediction, "labels": labels}

    def to_text(self, top: int = 10, colour: bool = False) -> str:
        """Each label's `top` items as signed bars, in a terminal's `colour` if asked."""
        headline = ", ".join(map(one_line, self.prediction)) or "no labels"
        return "\n".join([headline, *(why.to_text(top, colour) for why in self.values())])

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return "".join(why.to_html() for why in self.values())


def label_thresholds(threshold: Any, labels: Array) -> Array:
    """For each label, from one number or from a mapping, in which "*" stands for the labels that it leaves out."""
    given = dict(threshold) if isinstance(threshold, Mapping) else {EVERY_OTHER: threshold}
    for least in given.values():
        if not isinstance(least, Real) or not 0 <= float(least) <= 1:
            raise InputError(f"A threshold is {least!r}. Give a probability from 0 to 1.")
    thresholds = np.full(len(labels), float(given.pop(EVERY_OTHER, THRESHOLD)))
    thresholds[[class_place(label, labels) for label in given]] = list(given.values())
    return thresholds


def scored_rows(predictor: LabelPredictor, label: int, data: list[Any], log_odds: Array) -> ScoredRows:
    """What the explanations of one label share, from the (rows, labels) log-odds of all."""
    own = predictor.of_label(label)
    log_chances = -np.logaddexp(0, np.outer(log_odds[:, label], [1, -1]))
    return ScoredRows(own, data, own.classes.tolist(), log_chances)


def explain_labels(
    predictor: LabelPredictor, table: Table, labels: Iterable[Any] = (), threshold: Any = THRESHOLD
) -> list[LabelExplanations]:
    """Of these labels; or else of those that each row gets, or of the likeliest if it gets none."""
    wanted = [class_place(label, predictor.labels) for label in labels]
    data = predictor.read(table, is_kept=True)
    log_odds = predictor.log_odds(data, table.n_rows)
    to_chances(chances := log_odds.copy())
    is_given = chances >= label_thresholds(threshold, predictor.labels)
    rows_of = cache(lambda label: scored_rows(predictor, label, data, log_odds))
    names, found = predictor.labels.tolist(), []
    for row, prediction in enumerate(predictor.named(is_given)):
        places = wanted or np.flatnonzero(is_given[row]).tolist() or [int(log_odds[row].argmax())]
        likeliest = np.array(places)[np.argsort(-log_odds[row, places], kind="stable")].tolist()
        by_label = {names[label]: Explanation(rows_of(label), row, YES, NO) for label in likeliest}
        found.append(LabelExplanations(by_label, prediction))
    return found
