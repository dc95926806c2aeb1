"""Judging a model's answers against the truth, a batch at a time and in bounded memory."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.analysis.explanation import Explanation, explain
from naively.arrays import Array, safe_ratio
from naively.columns.cells import spell
from naively.columns.labels import encode_labels
from naively.columns.table import Table, fold_name
from naively.display import text_table
from naively.errors import InputError, listing
from naively.scoring.predictor import Predictor

CALIBRATION_BINS = 15
_MOST_KEPT = 1 << 23
_MISTAKES = 10
_WIDEST_MATRIX = 20


@dataclass(frozen=True)
class Mistake:
    """A row's number, its true class, and the explanation of the wrong answer against that."""

    row: int
    truth: Any
    why: Explanation


class Evaluation:
    """How well a model did. A row whose label it lacks is an error, and is left out of the log-loss and the AUC.

    Attributes
    ----------
    classes : list
    mistakes : list of Mistake
        The ten most confident.
    """

    def __init__(self, classes: Array) -> None:
        self.classes: list[Any] = classes.tolist()
        self._places = {spell(label): place for place, label in enumerate(classes)}
        self.pairs: Counter[tuple[int, int]] = Counter()
        self.strangers: Counter[str] = Counter()
        self.mistakes: list[Mistake] = []
        self._loss = 0.0
        # For each band of confidence: the rows, their total confidence, and how many were right.
        self.bands = np.zeros((3, CALIBRATION_BINS))
        # The AUC needs the scores themselves. Past a limit it gets a random sample of them.
        self._kept, self._kept_share, self._random = np.empty((0, len(classes) + 1)), 1.0, np.random.default_rng(0)

    def add(self, predictor: Predictor, table: Table, labels: Any) -> None:
        """Score a batch. The predictor may lack some of the classes, as one that was trained on a fold can."""
        own_classes, codes = encode_labels(labels)
        if len(codes) != table.n_rows:
            raise InputError(f"X has {table.n_rows:,} rows, but y has {len(codes):,} labels. Give one label a row.")
        truth = np.array([self._places.get(spell(label), -1) for label in own_classes], np.int64)[codes]
        self.strangers.update(str(spell(label)) for label in own_classes[codes[truth < 0]])
        places, own = (
            np.array([self._places[spell(label)] for label in predictor.classes]),
            predictor.log_probabilities(table),
        )
        logs = np.full((table.n_rows, len(self.classes)), -1e300)
        logs[:, places] = np.maximum(own, -1e300)
        chosen, rows = places[predictor.decide(np.exp(own))], np.arange(table.n_rows)
        pairs, counts = np.unique((truth + 1) * len(self.classes) + chosen, return_counts=True)
        self.pairs.update(
            {
                (pair // len(self.classes) - 1, pair % len(self.classes)): n
                for pair, n in zip(pairs.tolist(), counts.tolist(), strict=True)
            }
        )
        self._loss -= np.maximum(logs[rows, truth], np.log(1e-15))[truth >= 0].sum()
        confidence = np.exp(logs[rows, chosen])
        bands = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        self.bands += [np.bincount(bands, weights, CALIBRATION_BINS) for weights in (None, confidence, chosen == truth)]
        self._kept = np.vstack(
            [
                self._kept,
                np.column_stack([truth, logs])[(truth >= 0) & (self._random.random(len(rows)) < self._kept_share)],
            ]
        )
        while self._kept.size > _MOST_KEPT:
            self._kept, self._kept_share = self._kept[self._random.random(len(self._kept)) < 0.5], self._kept_share / 2
        wrong = np.flatnonzero((chosen != truth) & np.isin(truth, places))
        for row in wrong[np.argsort(-confidence[wrong], kind="stable")[:_MISTAKES]]:
            if len(self.mistakes) < _MISTAKES or confidence[row] > self.mistakes[-1].why.probability:
                one, label = table.take(np.array([row])), self.classes[truth[row]]
                self.mistakes.append(
                    Mistake(int(np.asarray(one.origin.row_numbers)[0]), label, explain(predictor, one, label)[0])
                )
                self.mistakes = sorted(self.mistakes, key=lambda mistake: -mistake.why.probability)[:_MISTAKES]

    def check(self) -> str | None:
        """Refuses labels that are not the model's at all. Returns a note if only some are not."""
        if not self.rows:
            raise InputError("There are no rows to judge by.")
        if not self.strangers:
            return None
        tidy = {fold_name(label).strip(".") for label in self._places}
        is_respelled = any(fold_name(label).strip(".") in tidy for label in self.strangers)
        found = f"The labels {listing(self.strangers, 5)} are not the model's, which are {listing(self._places, 5)}."
        if self.strangers.total() == self.rows:
            raise InputError(
                f"{found} {'They differ only by a full stop, case or spaces. ' * is_respelled}Make them the same."
            )
        return f"{found} Their {self.strangers.total():,} rows count as errors."

    @property
    def rows(self) -> int:
        """How many were judged."""
        return self.pairs.total()

    @property
    def confusion(self) -> Array:
        """Counts, with a row for each true class and a column for each predicted one."""
        matrix = np.zeros((len(self.classes),) * 2, np.int64)
        for (truth, chosen), count in self.pairs.items():
            if truth >= 0:
                matrix[truth, chosen] = count
        return matrix

    def auc_of(self, place: int) -> float | None:
        """One class against the rest, or None if either has no rows."""
        is_own, scores = self._kept[:, 0] == place, self._kept[:, place + 1]
        if len(self.classes) == 2:  # the odds still differ where a probability has rounded to 1
            scores = scores - self._kept[:, 2 - place]
        others = np.sort(scores[~is_own])
        below = np.searchsorted(others, scores[is_own], "left") + np.searchsorted(others, scores[is_own], "right")
        return float(below.mean() / 2 / len(others)) if is_own.any() and len(others) else None

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as plain values."""
        confusion, known = self.confusion, self.rows - self.strangers.total()
        right, support = np.diag(confusion), confusion.sum(axis=1)
        answered = np.bincount([chosen for _, chosen in self.pairs], list(self.pairs.values()), len(self.classes))
        aucs = [self.auc_of(place) for place in range(len(self.classes))]
        by_class = zip(
            self.classes,
            support.tolist(),
            safe_ratio(right, answered).tolist(),
            safe_ratio(right, support).tolist(),
            aucs,
            strict=True,
        )
        defined = [auc for auc in aucs if auc is not None]
        return {
            "rows": self.rows,
            "accuracy": float(right.sum() / self.rows),
            "baseline": float(max([support.max(), *self.strangers.values()]) / self.rows),
            "log_loss": float(self._loss / known),
            "auc": sum(defined) / len(defined) if defined else None,
            "calibration_error": float(np.abs(self.bands[1] - self.bands[2]).sum() / self.rows),
            "classes": [
                dict(zip(("class", "rows", "precision", "recall", "auc"), row, strict=True)) for row in by_class
            ],
            "confusion": confusion.tolist(),
            "unknown_labels": dict(self.strangers),
        }

    @staticmethod
    def headlines(figures: dict[str, Any]) -> list[tuple[str, str]]:
        """The main figures of `to_dict`, named and formatted."""
        return [
            ("Rows", f"{figures['rows']:,}"),
            ("Accuracy", f"{figures['accuracy']:.2%}"),
            ("Baseline (commonest class)", f"{figures['baseline']:.2%}"),
            ("Log-loss", f"{figures['log_loss']:.4f}"),
            ("AUC", "" if figures["auc"] is None else f"{figures['auc']:.4f}"),
            ("Calibration error", f"{figures['calibration_error']:.4f}"),
        ]

    def __repr__(self) -> str:
        figures = self.to_dict()
        rows = [
            [one["class"], one["rows"], f"{one['precision']:.3f}", f"{one['recall']:.3f}"] for one in figures["classes"]
        ]
        lines = [
            *text_table(self.headlines(figures)),
            "",
            *text_table(rows, ["Class", "Rows", "Precision", "Recall"]),
            "",
        ]
        if len(self.classes) <= _WIDEST_MATRIX:
            # Long names would make the matrix too wide, so its columns then go by number.
            heads = (
                self.classes
                if sum(len(str(label)) for label in self.classes) <= 60
                else range(1, len(self.classes) + 1)
            )
            names = (
                self.classes
                if heads is self.classes
                else [f"{head} {label}" for head, label in zip(heads, self.classes, strict=True)]
            )
            lines += text_table(
                [[name, *row] for name, row in zip(names, figures["confusion"], strict=True)],
                ["True \\ predicted", *heads],
            )
        else:
            worst = [
                [self.classes[a], self.classes[b], count] for (a, b), count in self.pairs.most_common() if 0 <= a != b
            ]
            lines += text_table(worst[:_WIDEST_MATRIX], ["Commonest confusions: true", "Predicted", "Rows"])
        return "\n".join(lines)
