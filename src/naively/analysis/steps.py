"""One row's calculation as a textbook sets it out, for checking by hand."""

import math
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.columns.table import Table
from naively.display import number, one_line, text_table
from naively.families.working import Factor, weighted_factor
from naively.model.snapshot import Snapshot
from naively.scoring.driver import to_probabilities

_MOST_CLASSES_SHOWN = 8


@dataclass(frozen=True)
class Steps:
    """One row's calculation. It prints as a textbook would set it out.

    Attributes
    ----------
    factors : list of Factor
        Each has a `name`, and `workings` and `logs` for each of `classes`.
    skipped : list of str
    """

    classes: list[Any]
    factors: list[Factor]
    skipped: list[str]
    prediction: Any
    is_tuned: bool
    # Of each (true, predicted) pair, if any were given.
    costs: Array | None

    @property
    def log_products(self) -> Array:
        """The logarithm of each class's product, of shape (classes,)."""
        return np.array([np.where(factor.is_ruled_out, -np.inf, factor.logs) for factor in self.factors]).sum(axis=0)  # type: ignore[no-any-return]

    @property
    def posteriors(self) -> Array:
        """Of shape (classes,)."""
        to_probabilities(scores := np.sum([factor.logs for factor in self.factors], axis=0)[None])
        return np.asarray(scores[0])

    @property
    def log_scores(self) -> Array:
        """Of each product over the product of the values' overall frequencies."""
        return self.log_products - sum(factor.log_overall for factor in self.factors)

    def to_dict(self) -> dict[str, Any]:
        """As plain values, by class."""
        with np.errstate(over="ignore"):
            totals = {"product": np.exp(self.log_products), "log_product": self.log_products}
            totals |= {"posterior": self.posteriors, "score": np.exp(self.log_scores)}
        if self.costs is not None:
            totals["expected_cost"] = self.posteriors @ self.costs
        by_class = [
            {"class": label}
            | {name: float(values[at]) for name, values in totals.items()}
            | {"factors": [{"name": f.name, "working": f.workings[at], "log": float(f.logs[at])} for f in self.factors]}
            for at, label in enumerate(self.classes)
        ]
        return {"prediction": self.prediction, "classes": by_class, "skipped": self.skipped}

    def __repr__(self) -> str:
        shown = sorted(np.argsort(-self.posteriors, kind="stable")[:_MOST_CLASSES_SHOWN])
        lines = []
        for at in shown:
            logs = [float(np.where(factor.is_ruled_out, -np.inf, factor.logs)[at]) for factor in self.factors]
            rows = [
                [f.name, f.workings[at], _power(log), f"{log:.4f}"] for f, log in zip(self.factors, logs, strict=True)
            ]
            rows.append(["product", "", _power(self.log_products[at]), f"{self.log_products[at]:.4f}"])
            lines += [*text_table(rows, [f"Class {self.classes[at]}", "working", "value", "ln"], width=70), ""]
        if len(self.classes) > len(shown):
            lines += [f"The {len(self.classes) - len(shown)} least probable classes are not shown.", ""]
        if self.skipped:
            lines += [f"Skipped, as missing, never seen or of no use: {one_line(', '.join(self.skipped), 400)}", ""]
        columns = 3 if self.is_tuned else 4
        header = ["Class", "product", "posterior = product / sum", "score = product / overall"][:columns]
        rows = [
            [
                self.classes[at],
                _power(self.log_products[at]),
                f"{self.posteriors[at]:.7f}",
                _power(self.log_scores[at]),
            ][:columns]
            for at in shown
        ]
        if self.costs is not None:
            header.append("expected cost of choosing it")
            rows = [[*row, f"{self.posteriors @ self.costs[:, at]:.7g}"] for row, at in zip(rows, shown, strict=True)]
        lines += text_table(rows, header)
        if self.is_tuned:
            lines.append("Tuning weighted these factors. For plain fractions, train with --no-tune or tune=False.")
        else:
            overall = _power(sum(factor.log_overall for factor in self.factors))
            lines.append(f"The values' overall frequencies multiply to {overall}. Scores need not sum to 1.")
            if np.isinf(self.log_products).all():
                lines.append("Every product is 0, so the posteriors are their limit as smoothing vanishes.")
        return "\n".join([*lines, f"Prediction: {one_line(self.prediction)}"])


def _power(log: float) -> str:
    """e to this power, even where a float could not hold it."""
    if not math.isfinite(log) or abs(log) < 700:
        return f"{math.exp(log):.7g}"
    exponent, rest = divmod(log / math.log(10), 1)
    return f"{10**rest:.4f}e{int(exponent):+d}"


def steps(snapshot: Snapshot, table: Table) -> list[Steps]:
    predictor, tuning, classes = snapshot.predictor, snapshot.tuning, snapshot.predictor.classes
    total, is_learned = number(snapshot.class_weights.sum()), snapshot.settings.priors is None
    workings = [f"{number(rows)} / {total}" if is_learned else "given" for rows in snapshot.class_weights]
    prior = Factor("prior", workings, predictor.log_prior)
    listed = [part.family.values(part.tally, part.source) for part in snapshot.used]
    # The terms of additions come last, and have no part.
    parts = list(zip_longest(snapshot.used, listed, predictor.terms, predictor.read(table)))
    used = {part.source.columns[0] for part in snapshot.used}
    unused = dict.fromkeys(str(part.source.columns[0]) for part in snapshot.parts if part.source.columns[0] not in used)
    results = []
    for row, answer in enumerate(classes[predictor.decide(predictor.probabilities(table))].tolist()):
        found: list[Factor | str] = [*unused]
        for part, values, term, data in parts:
            if tuning:
                found.append(weighted_factor(term, values, data, row))
            else:
                found += part.family.factors(part.tally, values, term, data, row)
        factors = [one for one in found if isinstance(one, Factor)]
        if tuning and factors:
            factors.append(Factor("calibration", ["fitted"] * len(classes), tuning.biases))
        skipped = [one for one in found if isinstance(one, str)]
        results.append(Steps(classes.tolist(), [prior, *factors], skipped, answer, tuning is not None, predictor.costs))
    return results
