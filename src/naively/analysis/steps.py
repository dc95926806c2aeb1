"""One row's calculation as a textbook sets it out, for checking by hand."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.analysis.factors import Factor, bag_factors, curve_factors, lookup_factor, weighted_factor
from naively.analysis.values import values_of
from naively.arrays import Array
from naively.columns.table import Table
from naively.display import number, one_line, text_table
from naively.families.bagged import Bagged
from naively.model import Model, to_probabilities
from naively.tallies import Counts, Histogram, Moments
from naively.terms import BagTerm

_MOST_CLASSES_SHOWN = 8


@dataclass(frozen=True)
class Steps:
    classes: list[Any]
    factors: list[Factor]
    skipped: list[str]
    prediction: Any
    is_tuned: bool
    # Of each (true, predicted) pair, if any were given.
    costs: Array | None

    @property
    def log_products(self) -> Array:
        return np.array([np.where(factor.is_ruled_out, -np.inf, factor.logs) for factor in self.factors]).sum(axis=0)  # type: ignore[no-any-return]

    @property
    def posteriors(self) -> Array:
        to_probabilities(scores := np.sum([factor.logs for factor in self.factors], axis=0)[None])
        return np.asarray(scores[0])

    @property
    def log_scores(self) -> Array:
        """Of each product over the product of the values' overall frequencies."""
        return self.log_products - sum(factor.log_overall for factor in self.factors)

    def to_dict(self) -> dict[str, Any]:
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


def steps(model: Model, table: Table) -> list[Steps]:
    data, derived, tuning = model.schema.read_parts(table), model.derived(), model.tuned()
    answers = model.classes[model.decide(model.probabilities(table))].tolist()
    total, is_learned = number(model.class_weights.sum()), model.settings.priors is None
    workings = [f"{number(rows)} / {total}" if is_learned else "given" for rows in model.class_weights]
    prior, parts = Factor("prior", workings, derived.log_prior), model.schema.parts
    families = [choice.family for choice in tuning.choices] if tuning else [part.family for part in parts]
    listed = {
        at: values_of(parts[at], families[at], tally)
        for at in derived.terms
        if isinstance(tally := model.tallies[at], Counts | Histogram)
    }
    used = {name for at in derived.terms for name in parts[at].columns[:1]}
    unused = list(dict.fromkeys(str(part.columns[0]) for part in parts if part.columns[0] not in used))
    results = []
    for row, answer in enumerate(answers):
        found: list[Factor | str] = [*unused]
        for at, term in derived.terms.items():
            if tuning:
                found.append(weighted_factor(parts[at], listed.get(at), term, data[at], row, len(model.classes)))
            elif isinstance(tally := model.tallies[at], Moments):
                found += curve_factors(parts[at], tally, data[at], row)
            elif isinstance(term, BagTerm) and isinstance(families[at], Bagged):
                found += bag_factors(parts[at], listed[at], term, data[at], row)
            else:
                found.append(lookup_factor(parts[at], listed[at], data[at], row))
        factors, skipped = [f for f in found if isinstance(f, Factor)], [f for f in found if isinstance(f, str)]
        if tuning and factors:
            factors.append(Factor("calibration", ["fitted"] * len(model.classes), tuning.biases))
        results.append(
            Steps(model.classes.tolist(), [prior, *factors], skipped, answer, tuning is not None, derived.costs)
        )
    return results
