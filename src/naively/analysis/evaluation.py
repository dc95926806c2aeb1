"""Judging a model's answers against the truth, a batch at a time and in bounded memory."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from naively.analysis.explanation import class_place
from naively.analysis.mistakes import MISTAKES_KEPT, Mistake
from naively.analysis.ranking import Curves, KeptScores
from naively.analysis.thresholds import ThresholdTable
from naively.arrays import Array, safe_ratio
from naively.columns.cells import spell
from naively.columns.table import Table, fold_name
from naively.display import number, one_line, text_table
from naively.errors import InputError, listing
from naively.model.model import labelled_rows
from naively.scoring.predictor import Predictor

CALIBRATION_BINS = 15
_WIDEST_MATRIX, _WIDEST_HEADS, _WIDEST_LABEL = 20, 60, 24
# Stands for the logarithm of 0, and can still be subtracted.
_IMPOSSIBLE = -1e300
# One row that was ruled out would otherwise make the log-loss infinite.
_LEAST_PROBABILITY = 1e-15


class Evaluation:
    """How well a model did. A row whose label it lacks is an error, and is left out of the log-loss and the curves.

    Attributes
    ----------
    classes : list
    positive : the class that F1, average precision and the thresholds are about
        By default the second of two. With None, the first two are means over the classes.
    rows : int
        How many were judged, whatever they weigh.
    mistakes : list of Mistake
        The most confident, first.
    """

    def __init__(
        self, classes: Array, costs: Array | None = None, mistakes: int = MISTAKES_KEPT, positive: Any = None
    ) -> None:
        if not isinstance(mistakes, int | np.integer) or mistakes < 0:
            raise InputError(f"mistakes is {mistakes!r}. Give a whole number from 0 up.")
        self.classes: list[Any] = classes.tolist()
        self._places = {spell(label): place for place, label in enumerate(classes)}
        self._positive = class_place(positive, classes) if positive is not None else 1 if len(classes) == 2 else None
        self.positive = None if self._positive is None else self.classes[self._positive]
        self._costs, self._most_mistakes = costs, mistakes
        self.rows = 0
        # The weight of each (true, predicted) pair of places, where -1 is a label that the model lacks.
        self.pairs: Counter[tuple[int, int]] = Counter()
        self.strangers: Counter[str] = Counter()
        self._n_strangers = 0
        self.mistakes: list[Mistake] = []
        self._loss = 0.0
        # For each band of confidence: the rows, their total confidence, and how many were right.
        self.bands = np.zeros((3, CALIBRATION_BINS))
        self._scores = KeptScores(len(classes))
        self._thresholds = ThresholdTable(self._positive, costs)

    def add(self, predictor: Predictor, table: Table, labels: Any, weights: Any = None) -> None:
        """Score a batch. The predictor may lack some of the classes, as one that was trained on a fold can."""
        table, own_classes, batch = labelled_rows(table, labels, weights)
        if not table.n_rows:
            return
        # Whole weights keep the counts whole.
        weights = batch.weights if len(batch.weights) else np.ones(table.n_rows, np.int64)
        truth = np.array([self._places.get(spell(label), -1) for label in own_classes], np.int64)[batch.codes]
        places = np.array([self._places[spell(label)] for label in predictor.classes])
        logs = np.full((table.n_rows, len(self.classes)), _IMPOSSIBLE)
        logs[:, places] = np.maximum(predictor.log_probabilities(table), _IMPOSSIBLE)
        probabilities, rows = np.exp(logs), np.arange(table.n_rows)
        chosen = places[predictor.decide(probabilities[:, places])]
        confidence = probabilities[rows, chosen]

        self._n_strangers += int(np.count_nonzero(truth < 0))
        for code, weight in _sums(batch.codes[truth < 0], weights[truth < 0]):
            self.strangers[str(spell(own_classes[code]))] += weight
        self.count(truth, logs, chosen, weights)

        wrong = np.flatnonzero((chosen != truth) & np.isin(truth, places))
        # The odds against the label still differ where probabilities have rounded to 1.
        odds = logs[rows, chosen] - logs[rows, truth]
        surest = wrong[np.lexsort((-odds[wrong], -confidence[wrong]))[: self._most_mistakes]]
        if surest.size and len(self.mistakes) == self._most_mistakes:
            surest = surest[confidence[surest] >= self.mistakes[-1].why.probability]
        self.mistakes += [Mistake.of(predictor, table, row, self.classes[truth[row]]) for row in surest]
        self.mistakes.sort(key=lambda mistake: (-mistake.why.probability, -mistake.why.log_odds))
        del self.mistakes[self._most_mistakes :]

    def count(self, truth: Array, logs: Array, chosen: Array, weights: Array) -> None:
        """Add rows that were scored already: the places of their classes and answers, and their log-probabilities."""
        probabilities, rows = np.exp(logs), np.arange(len(truth))
        confidence = probabilities[rows, chosen]
        self.rows += len(truth)
        for pair, weight in _sums(truth * len(self.classes) + chosen, weights):
            self.pairs[divmod(pair, len(self.classes))] += weight
        self._loss -= (weights * np.maximum(logs[rows, truth], np.log(_LEAST_PROBABILITY)))[truth >= 0].sum()
        bands = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        self.bands += [np.bincount(bands, weights * of, CALIBRATION_BINS) for of in (1, confidence, chosen == truth)]
        self._scores.add(truth, weights, logs)
        self._thresholds.add(probabilities, truth, chosen, weights)

    def check(self) -> str | None:
        """Refuses labels that are not the model's at all. Returns a note if only some are not."""
        if not self.rows:
            raise InputError("There are no rows to judge by.")
        if not self.strangers:
            return None
        tidy = {fold_name(label).strip(".") for label in self._places}
        is_respelled = any(fold_name(label).strip(".") in tidy for label in self.strangers)
        found = f"The labels {listing(self.strangers, 5)} are not the model's, which are {listing(self._places, 5)}."
        if self._n_strangers == self.rows:
            raise InputError(
                f"{found} {'They differ only by a full stop, case or spaces. ' * is_respelled}Make them the same."
            )
        return f"{found} Their {self._n_strangers:,} rows count as errors."

    @property
    def confusion(self) -> Array:
        """Counts or weights, with a row for each true class and a column for each predicted one."""
        matrix = np.zeros((len(self.classes),) * 2, type(self.pairs.total()))
        for (truth, chosen), count in self.pairs.items():
            if truth >= 0:
                matrix[truth, chosen] = count
        return matrix

    @property
    def thresholds(self) -> list[dict[str, float | None]]:
        """The `precision`, `recall`, `coverage` and any `cost` of each `threshold`, as `threshold_table` explains."""
        return self._thresholds.records()

    def curves(self, label: Any) -> Curves | None:
        """The ROC and precision-recall curves of one class against the rest, or None if either has no rows."""
        return self._scores.curves(class_place(label, np.array(self.classes, object)))

    def class_records(self) -> list[dict[str, Any]]:
        """Each class's rows, precision, recall and F1."""
        confusion = self.confusion
        right, support = np.diag(confusion), confusion.sum(axis=1)
        answered = np.bincount([chosen for _, chosen in self.pairs], list(self.pairs.values()), len(self.classes))
        # F1 has no meaning for a class that was neither met nor answered.
        f1 = np.where(support + answered > 0, safe_ratio(2 * right, support + answered), None)  # type: ignore[call-overload]
        figures = support, safe_ratio(right, answered), safe_ratio(right, support), f1
        rows = zip(self.classes, *(figure.tolist() for figure in figures), strict=True)
        return [dict(zip(("class", "rows", "precision", "recall", "f1"), row, strict=True)) for row in rows]

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as plain values."""
        confusion, total, classes = self.confusion, self.pairs.total(), self.class_records()
        for place, record in enumerate(classes):
            curves = self._scores.curves(place)
            record |= {"auc": curves and curves.auc, "average_precision": curves and curves.average_precision}
        chosen = classes if self._positive is None else [classes[self._positive]]
        cost = None
        if self._costs is not None:
            cost = float(((confusion * self._costs).sum() + self.strangers.total()) / total)
        return {
            "rows": self.rows,
            "accuracy": float(confusion.trace() / total),
            "baseline": float(max([confusion.sum(axis=1).max(), *self.strangers.values()]) / total),
            "log_loss": float(self._loss / confusion.sum()),
            "auc": _mean(classes, "auc"),
            "positive": self.positive,
            "f1": _mean(chosen, "f1"),
            "macro_f1": _mean(classes, "f1"),
            "average_precision": _mean(chosen, "average_precision"),
            "calibration_error": float(np.abs(self.bands[1] - self.bands[2]).sum() / total),
            "cost": cost,
            "classes": classes,
            "confusion": confusion.tolist(),
            "thresholds": self.thresholds,
            "mistakes": [mistake.to_dict() for mistake in self.mistakes],
            "unknown_labels": dict(self.strangers),
        }

    @staticmethod
    def headlines(figures: dict[str, Any]) -> list[tuple[str, str]]:
        """The main figures of `to_dict`, named and formatted."""
        of = "(macro)" if figures["positive"] is None else f'of "{one_line(figures["positive"], _WIDEST_LABEL)}"'
        names = {
            "log_loss": "Log-loss",
            "auc": "AUC",
            "f1": f"F1 {of}",
            "average_precision": f"Average precision {of}",
            "calibration_error": "Calibration error",
            "cost": "Cost a row",
        }
        return [
            ("Rows", f"{figures['rows']:,}"),
            ("Accuracy", f"{figures['accuracy']:.2%}"),
            ("Baseline (commonest class)", f"{figures['baseline']:.2%}"),
            *((name, f"{figures[key]:.4f}") for key, name in names.items() if figures[key] is not None),
        ]

    def threshold_table(self) -> tuple[str, list[str], list[list[str]]]:
        """What the `thresholds` mean, and their header and rows, formatted."""
        meaning = f'Answering "{one_line(self.positive)}" from each probability up. Coverage is the share that gets it.'
        if self.positive is None:
            meaning = "Answering only from each probability up. Coverage is the share that gets an answer."
        records = self.thresholds
        rows = [[f"{threshold:.2f}", *map(formatted, rest)] for threshold, *rest in map(dict.values, records)]
        return meaning, [name.capitalize() for name in records[0]], rows

    @property
    def _unit(self) -> str:
        return "Rows" if self.pairs.total() == self.rows else "Weight"

    def _confusion_lines(self) -> list[str]:
        if len(self.classes) > _WIDEST_MATRIX:
            worst = [(a, b, count) for (a, b), count in self.pairs.most_common() if 0 <= a != b][:_WIDEST_MATRIX]
            rows = [[self.classes[a], self.classes[b], number(count)] for a, b, count in worst]
            return text_table(rows, ["Commonest confusions: true", "Predicted", self._unit])
        heads = names = self.classes
        # Long names would make the matrix too wide, so its columns then go by number.
        if sum(len(str(label)) for label in self.classes) > _WIDEST_HEADS:
            heads = list(range(1, len(self.classes) + 1))
            names = [f"{head} {label}" for head, label in zip(heads, self.classes, strict=True)]
        rows = [[name, *map(number, row)] for name, row in zip(names, self.confusion, strict=True)]
        return text_table(rows, ["True \\ predicted", *heads])

    def __repr__(self) -> str:
        records = map(dict.values, self.class_records())
        classes = [[label, number(rows), *map(formatted, rest)] for label, rows, *rest in records]
        meaning, header, thresholds = self.threshold_table()
        tables = [
            text_table(self.headlines(self.to_dict())),
            text_table(classes, ["Class", self._unit, "Precision", "Recall", "F1"]),
            self._confusion_lines(),
            [meaning, *text_table(thresholds, header)],
        ]
        return "\n\n".join("\n".join(lines) for lines in tables)


def _sums(keys: Array, weights: Array) -> Iterator[tuple[int, Any]]:
    """Each distinct key with its total weight."""
    distinct, places = np.unique(keys, return_inverse=True)
    return zip(distinct.tolist(), np.bincount(places, weights).astype(weights.dtype).tolist(), strict=True)


def _mean(records: list[dict[str, Any]], key: str) -> float | None:
    defined = [record[key] for record in records if record[key] is not None]
    return sum(defined) / len(defined) if defined else None


def formatted(share: float | None) -> str:
    return "" if share is None else f"{share:.3f}"
