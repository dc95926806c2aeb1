"""Judging several labels a row against the truth, a batch at a time and in bounded memory."""

from collections import defaultdict
from typing import Any

import numpy as np

from naively.analysis.evaluation import Evaluation, formatted
from naively.analysis.explanation import Explanation
from naively.analysis.labels.explanation import NO, YES, scored_rows
from naively.analysis.mistakes import MISTAKES_KEPT, Mistake
from naively.arrays import Array, safe_ratio
from naively.columns.label_sets import LabelSets, places_among, united, with_every_row
from naively.columns.table import Table
from naively.display import number, text_table
from naively.errors import InputError, listing
from naively.scoring.labelled import THRESHOLD, LabelPredictor

_HEADLINES = {
    "micro_f1": "F1 (micro)",
    "precision": "Precision (micro)",
    "recall": "Recall (micro)",
    "macro_f1": "F1 (macro)",
    "accuracy": "Rows with every label right",
    "hamming_loss": "Hamming loss",
    "log_loss": "Log-loss a label",
    "average_precision": "Average precision (micro)",
    "auc": "AUC (micro)",
}


class LabelEvaluation:
    """How well a model of several labels a row did. A label that it lacks is missed in every row that has it.

    Attributes
    ----------
    classes : list
        The model's labels.
    rows : int
        How many were judged, whatever they weigh.
    pooled : Evaluation
        Of each pair of a row and one of the model's labels, as a question of no or yes.
    mistakes : list of Mistake
        The pairs that it got wrong most confidently, first.
    """

    def __init__(self, labels: Array, mistakes: int = MISTAKES_KEPT, positive: Any = None) -> None:
        if positive is not None:
            raise InputError("With several labels a row, no class is the positive one: each label has its own figures.")
        self.classes: list[Any] = labels.tolist()
        self.rows = 0
        self.pooled = Evaluation(np.array(["no label", "any label"]), mistakes=mistakes)
        self.mistakes: list[Mistake] = []
        self._most_mistakes = mistakes
        # By label, the weight of the rows that have it, that were given it, and both.
        self._sums: dict[Any, Array] = defaultdict(lambda: np.zeros(3), {label: np.zeros(3) for label in self.classes})
        self._weight = self._all_right = 0.0

    def add(self, predictor: LabelPredictor, table: Table, labels: Any, weights: Any = None) -> None:
        """Score a batch. The predictor may lack some of the labels, as one that was trained on a fold can."""
        table, sets = LabelSets.weighted_rows(table, labels, weights)
        if not table.n_rows:
            return
        own = with_every_row(predictor.labels)
        sets = sets.among(united(own, sets.classes))
        log_odds = predictor.log_odds(predictor.read(table), table.n_rows)
        log_chances = -np.logaddexp(0, np.outer(log_odds, [1, -1]))
        is_given = np.exp(log_chances[:, YES]) >= THRESHOLD
        has, places = sets.members.toarray()[:, 1:] > 0, places_among(own, sets.classes) - 1
        given = np.zeros_like(has)
        given[:, places] = is_given.reshape(log_odds.shape)

        self.rows += table.n_rows
        self._weight += sets.weights.sum()
        self._all_right += sets.weights @ (has == given).all(axis=1)
        sums = np.column_stack([sets.weights @ mask for mask in (has, given, has & given)])
        for label, of_label in zip(sets.classes[1:].tolist(), sums, strict=True):
            self._sums[label] += of_label
        truth = has[:, places].ravel().astype(np.int64)
        self.pooled.count(truth, log_chances, is_given.astype(np.int64), sets.weights.repeat(len(places)))
        wrong = np.flatnonzero(truth != is_given)
        surest = wrong[np.argsort(-np.abs(log_odds.ravel()[wrong]), kind="stable")[: self._most_mistakes]]
        for row, label in zip(*np.divmod(surest, len(places)), strict=True):
            self.mistakes.append(_mistake(predictor, table, row, label, log_odds, int(has[row, places[label]])))
        self.mistakes.sort(key=lambda mistake: -mistake.why.log_odds)
        del self.mistakes[self._most_mistakes :]

    @property
    def strangers(self) -> dict[Any, float]:
        """The labels that the model lacks, with the weight of their rows."""
        known = set(self.classes)
        return {label: float(sums[0]) for label, sums in self._sums.items() if label not in known and sums[0]}

    def check(self) -> str | None:
        """Refuses labels that are not the model's at all. Returns a note if only some are not."""
        if not self.rows:
            raise InputError("There are no rows to judge by.")
        if not (strangers := self.strangers):
            return None
        found = f"The labels {listing(strangers, 5)} are not the model's, which are {listing(self.classes, 5)}."
        if not any(self._sums[label][0] for label in self.classes):
            raise InputError(f"{found} Make them the same.")
        return f"{found} They count as missed."

    @property
    def thresholds(self) -> list[dict[str, float | None]]:
        """The `precision`, `recall` and `coverage` of the pooled pairs at each `threshold`."""
        return self.pooled.thresholds

    def class_records(self) -> list[dict[str, Any]]:
        """Each label's rows, precision, recall and F1."""
        return [{"class": label, "rows": float(sums[0])} | _rates(*sums) for label, sums in self._sums.items()]

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as plain values. The macro-F1 leaves out the labels that were neither met nor given."""
        (had, given, right), pooled = np.sum(list(self._sums.values()), axis=0), self.pooled.to_dict()
        records, micro = self.class_records(), _rates(had, given, right)
        by_label = [record["f1"] for record in records if record["f1"] is not None]
        return {
            "rows": self.rows,
            "micro_f1": micro.pop("f1"),
            **micro,
            "macro_f1": float(np.mean(by_label)) if by_label else None,
            "accuracy": float(self._all_right / self._weight),
            "hamming_loss": float((had + given - 2 * right) / self._weight / len(records)),
            **{key: pooled[key] for key in ("log_loss", "average_precision", "auc", "thresholds")},
            "classes": records,
            "mistakes": [mistake.to_dict() for mistake in self.mistakes],
            "unknown_labels": self.strangers,
        }

    @staticmethod
    def headlines(figures: dict[str, Any]) -> list[tuple[str, str]]:
        """The main figures of `to_dict`, named and formatted."""
        named = [(name, f"{figures[key]:.4f}") for key, name in _HEADLINES.items() if figures[key] is not None]
        return [("Rows", f"{figures['rows']:,}"), *named]

    def threshold_table(self) -> tuple[str, list[str], list[list[str]]]:
        """What the `thresholds` mean, and their header and rows, formatted."""
        meaning = "Giving a label from each probability up. Coverage is the share of all labels that a row gets."
        return meaning, *self.pooled.threshold_table()[1:]

    def label_table(self) -> tuple[list[str], list[list[Any]]]:
        """The header and the rows of `class_records`, formatted."""
        records = map(dict.values, self.class_records())
        rows = [[label, number(rows), *map(formatted, rest)] for label, rows, *rest in records]
        return ["Label", "Rows", "Precision", "Recall", "F1"], rows

    def __repr__(self) -> str:
        meaning, header, thresholds = self.threshold_table()
        label_header, labels = self.label_table()
        tables = [
            text_table(self.headlines(self.to_dict())),
            text_table(labels, label_header),
            [meaning, *text_table(thresholds, header)],
        ]
        return "\n\n".join("\n".join(lines) for lines in tables)


def _rates(had: Array, given: Array, right: Array) -> dict[str, float | None]:
    f1 = float(2 * right / (had + given)) if had + given else None
    return {"precision": float(safe_ratio(right, given)), "recall": float(safe_ratio(right, had)), "f1": f1}


def _mistake(predictor: LabelPredictor, table: Table, row: int, label: int, log_odds: Array, truth: int) -> Mistake:
    one = table.take(np.array([row]))
    rows = scored_rows(predictor, label, predictor.read(one, is_kept=True), log_odds[[row]])
    return Mistake.at(one, rows.classes[truth], Explanation(rows, 0, NO if truth else YES, truth))
