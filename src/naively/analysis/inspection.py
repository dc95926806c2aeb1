"""What a model has learned, as tables."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from html import escape
from typing import Any

import numpy as np

from naively.analysis.values import Values, values_of, view_of
from naively.arrays import Array, safe_ratio
from naively.columns.reading import Kind
from naively.columns.table import Name, fold_name
from naively.display import number, one_line, text_table
from naively.errors import InputError, missing_extra, suggest
from naively.families import Family, Gaussian, Poisson
from naively.families.blended import Calendar
from naively.model import Model
from naively.schema import IGNORED, Part
from naively.tallies import Counts, Histogram, Moments

Record = dict[str, Any]
_MOST_COLUMNS_SHOWN = 60


def _describe(family: Family, weights: Array) -> list[str]:
    if not family.ways:
        options = family.options() | {
            name: f"{len(value)} words"
            for name, value in family.options().items()
            if name in ("stop_words", "keywords")
        }
        return [
            family.name + (f"({', '.join(f'{name}={value}' for name, value in options.items())})" if options else "")
        ]
    if view_of(family):
        return [f"{weights.sum():.2f} {view_of(family)}"] if weights.sum() >= 0.005 else []
    details = {
        "blurred bins": f"bins (blur {getattr(family, 'blur', 0):g})",
        "chosen smoothing": f"counts (m = {getattr(family, 'shrink', 0):g})",
    }
    return [
        f"{weight:.2f} {details.get(way, way)}"
        for way, weight in zip(family.ways, weights, strict=True)
        if weight >= 0.005
    ]


class Inspection:
    """`priors`, `columns`, `telling` and `likelihoods(column)` are pandas frames. `to_dict` needs no pandas."""

    def __init__(self, model: Model, top: int = 10) -> None:
        self._model, self._top, self._tuning = model, top, model.tuned()
        self.classes: list[Any] = model.classes.tolist()

    def _parts(self) -> Iterator[tuple[Part, Family, Any, Array]]:
        for at, (part, tally) in enumerate(zip(self._model.schema.parts, self._model.tallies, strict=True)):
            choice = self._tuning.choices[at] if self._tuning else None
            yield (part, choice.family, tally, choice.weights) if choice else (part, part.family, tally, np.ones(1))

    @property
    def estimate(self) -> Record:
        """The accuracy to expect, if the model is tuned, beside that of always answering the commonest class."""
        weights = self._model.class_weights
        return {
            "accuracy": self._tuning and self._tuning.memory.accuracy,
            "baseline": float(weights.max() / weights.sum()),
        }

    def prior_records(self) -> list[Record]:
        rows = zip(self.classes, self._model.class_weights.tolist(), self._model.prior.tolist(), strict=True)
        return [{"class": label, "rows": weight, "prior": prior} for label, weight, prior in rows]

    def column_records(self) -> list[Record]:
        schema = self._model.schema
        records: dict[Name, Record] = {}
        ways: dict[Name, list[str]] = defaultdict(list)
        for part, family, _, weights in self._parts():
            is_block = part.kind is Kind.COUNTS and len(part.columns) > _MOST_COLUMNS_SHOWN
            for at, name in enumerate([f"{len(part.columns):,} columns"] if is_block else part.columns):
                own = weights[at : at + 1] if len(weights) == len(part.columns) and not family.ways else weights
                record = records.setdefault(name, {"column": name, "kind": part.kind.value, "weight": 0.0})
                record["weight"] += float(own.sum())
                ways[name] += _describe(family, own)
                record["model"] = " + ".join(ways[name]) or "no use"
        for name, why in schema.set_aside.items():
            records[name] = {
                "column": name,
                "kind": "",
                "weight": 0.0,
                "model": "ignored" if why == IGNORED else f"set aside: {why}",
            }
        places = {} if isinstance(schema.names, range) else {name: place for place, name in enumerate(schema.names)}
        return sorted(records.values(), key=lambda record: places.get(record["column"], 0))

    @cached_property
    def telling_records(self) -> list[Record]:
        """For each class, the values that are both common in it and rare elsewhere."""
        found: list[list[tuple[float, Record]]] = [[] for _ in self.classes]
        used = {record["column"] for record in self.column_records() if record["weight"]}
        for part, family, tally, weights in self._parts():
            is_used = part.columns[0] in used or part.kind is Kind.COUNTS
            if isinstance(tally, Counts | Histogram) and (
                is_used if view_of(family) in ("", "words") else isinstance(family, Calendar) and weights.any()
            ):
                for label, rank, record in _telling(part, values_of(part, family, tally), self._top):
                    found[label].append((rank, {"class": self.classes[label]} | record))
        return [record for ranked in found for _, record in sorted(ranked, key=lambda pair: -pair[0])[: self._top]]

    def likelihood_table(self, column: Name, most: int | None = None) -> tuple[list[str], Array]:
        """The names of a column's values, and P(value | class) for each; or the parameters of its curves."""
        names = {fold_name(name): name for name in self._model.schema.needed}
        if fold_name(column) not in names:
            raise InputError(f'The model does not use a column "{column}". {suggest(column, names.values())}')
        column = names[fold_name(column)]
        part, family, tally, _ = next(found for found in self._parts() if column in found[0].columns)
        at = part.columns.index(column)
        if isinstance(tally, Moments) and isinstance(family, Gaussian):
            means, variances = family.bells(tally.by_class, tally.overall)
            return ["mean", "standard deviation"], np.array([means[:, at], np.sqrt(variances[:, at])])
        if isinstance(tally, Moments) and isinstance(family, Poisson):
            return ["rate"], family.rates(tally.by_class, tally.overall)[None, :, at]
        values = values_of(part, family, tally)
        keys = np.array([at]) if part.kind is Kind.COUNTS else np.flatnonzero(values.sample.known)
        if part.kind in (Kind.CATEGORY, Kind.TEXT):
            keys = keys[np.argsort(-values.sample.cells.key_totals[keys], kind="stable")][:most]
        top, pseudo, bottom, pseudo_total = values.fractions(keys)
        # Without smoothing, a zero count shows as 0 and not as the stand-in that scoring uses.
        return values.names(keys), safe_ratio(top + pseudo * (pseudo > 1e-50), bottom + pseudo_total)

    def likelihoods(self, column: Name) -> Any:
        """P(value | class), with a row for each value and a column for each class."""
        names, table = self.likelihood_table(column)
        return _frame(table, index=names, columns=self.classes)

    @property
    def priors(self) -> Any:
        return _frame(self.prior_records())

    @property
    def columns(self) -> Any:
        return _frame(self.column_records())

    @property
    def telling(self) -> Any:
        return _frame(self.telling_records, columns=["class", "column", "value", "count", "log_ratio"])

    def to_dict(self, columns: Any = ()) -> Record:
        tables = {name: self.likelihood_table(name) for name in columns}
        return {
            "estimate": self.estimate,
            "priors": self.prior_records(),
            "columns": self.column_records(),
            "telling": self.telling_records,
            "likelihoods": {
                name: dict(zip(values, table.tolist(), strict=True)) for name, (values, table) in tables.items()
            },
        }

    def summary(self) -> str:
        """What was chosen for each column, and how good the model should be."""
        records = self.column_records()
        shown = records if len(records) <= _MOST_COLUMNS_SHOWN else sorted(records, key=lambda r: -r["weight"])[:20]
        rows = [[r["column"], r["kind"], f"{r['weight']:.2f}", r["model"]] for r in shown]
        lines = text_table(rows, ["Column", "Kind", "Weight", "Model"], width=90)
        lines += [f"and {len(records) - len(shown):,} more columns"] * (len(records) > len(shown))
        accuracy, baseline = self.estimate.values()
        if accuracy is not None:
            lines += [
                "",
                f"Estimated accuracy: {accuracy:.1%} (leave-one-out)",
                f"Baseline, always the commonest class: {baseline:.1%}",
            ]
        return "\n".join(lines)

    def likelihood_text(self, column: Name, most: int | None = None) -> str:
        names, table = self.likelihood_table(column, most)
        rows = [[name, *(f"{value:.4g}" for value in row)] for name, row in zip(names, table, strict=True)]
        return "\n".join(text_table(rows, [f"{column}, by class", *self.classes]))

    def __repr__(self) -> str:
        telling = defaultdict(list)
        is_one_column = len({record["column"] for record in self.telling_records}) == 1
        for record in self.telling_records:
            telling[record["class"]].append(
                record["value"] if is_one_column else f"{record['column']}: {record['value']}"
            )
        rows = [[r["class"], number(r["rows"]), f"{r['prior']:.4f}"] for r in self.prior_records()]
        lines = [*text_table(rows, ["Class", "Rows", "Prior"]), "", self.summary()]
        if telling:
            lines += [
                "",
                "Most telling",
                *(f"  {one_line(label)}: {'; '.join(map(one_line, items))}" for label, items in telling.items()),
            ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def _telling(part: Part, values: Values, top: int) -> Iterator[tuple[int, float, Record]]:
    cells, totals = values.sample.cells, values.sample.class_totals
    shares = totals[cells.classes] / max(totals.sum(), 1e-300)
    # How much likelier a value is in the class than outside it, with two rows of smoothing shared by size.
    outside = safe_ratio(cells.key_totals[cells.keys] - cells.counts, 1 - shares)
    ratios = np.log((cells.counts / shares + 2) / (np.maximum(outside, 0) + 2)) * (shares < 1)
    ranks = ratios * np.log1p(cells.counts) * values.sample.known[cells.keys]
    best = np.flatnonzero(ranks > 1e-9)
    best = best[np.lexsort((-ranks[best], cells.classes[best]))]
    best = best[np.arange(len(best)) - np.searchsorted(cells.classes[best], cells.classes[best]) < top]
    for cell, name in zip(best, values.names(cells.keys[best]), strict=True):
        column, value = (name, "present") if part.kind is Kind.COUNTS else (part.columns[0], name)
        record = {
            "column": column,
            "value": value,
            "count": float(cells.counts[cell]),
            "log_ratio": float(ratios[cell]),
        }
        yield int(cells.classes[cell]), float(ranks[cell]), record


def _frame(data: Any, **labels: Any) -> Any:
    try:
        import pandas
    except ImportError:
        raise missing_extra("A data frame", "notebook") from None
    return pandas.DataFrame(data, **labels)
