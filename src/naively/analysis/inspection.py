"""What a model has learned, as tables."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from html import escape
from typing import Any

import numpy as np

from naively.analysis.effects import ColumnEffect, JoinedColumns, describe, effects_of, importances_of, joins_of
from naively.analysis.frames import frame
from naively.arrays import safe_ratio
from naively.columns.kinds import SetAside
from naively.columns.reading import Kind, Source
from naively.columns.table import Name, fold_name
from naively.display import number, one_line, text_table
from naively.errors import InputError, listing, suggest
from naively.families.working import Likelihoods, Values
from naively.model.snapshot import Snapshot
from naively.scoring.joint import TIMES

Record = dict[str, Any]

SET_ASIDE = {SetAside.EMPTY: "set aside: is empty", SetAside.ID: "set aside: looks like an id"}
SET_ASIDE |= {SetAside.IGNORED: "ignored"}
_NO_USE = "no use"
# A summary of more columns than this lists only the first few.
_MOST_COLUMNS, _FIRST_FEW = 60, 20
_WIDEST_CELL, _JOINS_SHOWN = 90, 5
# Rows of smoothing in the ratio by which a value is telling.
_TELLING_SMOOTHING = 2


class Inspection:
    """What a model has learned. The frames need pandas; `to_dict` and the text do not.

    Attributes
    ----------
    classes : list
    is_tuned : bool
    """

    def __init__(self, snapshot: Snapshot, top: int = 10) -> None:
        self._snapshot, self._predictor, self._top = snapshot, snapshot.predictor, top
        self.classes: list[Any] = self._predictor.classes.tolist()
        self.is_tuned = snapshot.tuning is not None

    @property
    def importance(self) -> Any:
        """A frame of `column` and `importance`, highest first: the mean size of its contribution, in log-odds."""
        return frame(self.ranked_records, columns=["column", "importance"])

    @property
    def priors(self) -> Any:
        """A frame of `class`, `rows` and `prior`."""
        return frame(self.prior_records())

    @property
    def columns(self) -> Any:
        """A frame of `column`, `kind`, `importance`, and the recipe (`weight` and `model`), in the input's order."""
        return frame(self.column_records)

    @property
    def joins(self) -> Any:
        """A frame of `join`, `columns` and `importance`, highest first: the terms that read several columns."""
        return frame(self.join_records, columns=["join", "columns", "importance"])

    @property
    def telling(self) -> Any:
        """A frame of the values that are both common in a class and rare elsewhere."""
        return frame(self.telling_records, columns=["class", "column", "value", "count", "log_ratio"])

    def effects(self, column: Name | Sequence[Name], most: int | None = None) -> Any:
        """What the values of a column or join (or `most` of them) add to the log-odds: a frame of values by classes."""
        tables = self.effect_tables(column, most)
        names = [name for table in tables for name in table.names]
        scores = np.vstack([np.empty((0, len(self.classes))), *(table.log_odds for table in tables)])
        return frame(scores, index=names, columns=self.classes)

    def likelihoods(self, column: Name) -> Any:
        """P(value | class) as a frame of values by classes. A tuned number is cut into ten ranges for this."""
        names, table, _ = self.likelihood_table(column)
        return frame(table, index=names, columns=self.classes)

    @property
    def estimate(self) -> Record:
        """The `accuracy` to expect of a tuned model, and the `baseline` of always answering the commonest class."""
        tuning, weights = self._snapshot.tuning, self._snapshot.class_weights
        return {"accuracy": tuning and tuning.accuracy, "baseline": float(weights.max() / weights.sum())}

    def prior_records(self) -> list[Record]:
        """`priors`, as a list of dicts."""
        weights = self._snapshot.class_weights
        priors = self._snapshot.settings.prior(self._predictor.classes, weights)
        rows = zip(self.classes, weights.tolist(), priors.tolist(), strict=True)
        return [{"class": label, "rows": weight, "prior": prior} for label, weight, prior in rows]

    @cached_property
    def column_records(self) -> list[Record]:
        """`columns`, as a list of dicts."""
        header, importances = self._predictor.header, importances_of(self._predictor.terms)
        listed = {term.source: term.columns for term in self._predictor.terms}
        kinds, weights = {}, defaultdict[Name, float](float)
        recipes: dict[Name, list[str]] = defaultdict(list)
        for part in self._snapshot.parts:
            is_by_column = len(part.weights) == len(part.source.columns) and not part.family.components
            for at, name in enumerate(listed.get(part.source) or _listed(part.source)):
                own = part.weights[at : at + 1] if is_by_column else part.weights
                kinds[name] = part.source.kind.value
                weights[name] += float(own.sum())
                recipes[name] += part.family.recipe(own)
        for name, n_joins in Counter(name for join in self._joins for name in join.credited).items():
            recipes[name].append(f"{n_joins} join{'s' * (n_joins > 1)}")
        recipes |= {name: [SET_ASIDE[why]] for name, why in header.set_aside.items()}
        places = {} if isinstance(header.names, range) else {name: place for place, name in enumerate(header.names)}
        return [
            {
                "column": name,
                "kind": kinds.get(name, ""),
                "importance": importances.get(name, 0.0),
                "weight": weights[name],
                "model": " + ".join(recipes[name]) or _NO_USE,
            }
            for name in sorted(recipes, key=lambda name: places.get(name, 0))
        ]

    @cached_property
    def _joins(self) -> list[JoinedColumns]:
        return joins_of(self._predictor)

    @property
    def join_records(self) -> list[Record]:
        """`joins`, as a list of dicts."""
        return [
            {"join": join.name, "columns": list(join.columns), "importance": join.importance} for join in self._joins
        ]

    @cached_property
    def ranked_records(self) -> list[Record]:
        """`column_records`, most important first."""
        return sorted(self.column_records, key=lambda record: -record["importance"])

    @cached_property
    def telling_records(self) -> list[Record]:
        """`telling`, as a list of dicts."""
        found: list[list[tuple[float, Record]]] = [[] for _ in self.classes]
        used = {part.source for part in self._snapshot.used}
        for part in self._snapshot.parts:
            is_date_part = part.source.kind is Kind.DATE and part.weights.any()
            is_shown = part.source in used if part.family.is_main_view else is_date_part
            if is_shown and (values := part.family.values(part.tally, part.source)):
                for label, rank, record in telling_values(part.source, values, self._top):
                    found[label].append((rank, {"class": self.classes[label]} | record))
        return [record for ranked in found for _, record in sorted(ranked, key=lambda pair: -pair[0])[: self._top]]

    def _known(self, column: Name) -> Name:
        header = self._predictor.header
        names = {fold_name(name): header.title or name for name in (*header.needed, *filter(None, [header.title]))}
        if fold_name(column) not in names:
            raise InputError(f'The model does not use a column "{column}". {suggest(column, set(names.values()))}')
        return names[fold_name(column)]

    def effect_tables(self, column: Name | Sequence[Name], most: int | None = None) -> list[ColumnEffect]:
        """`effects`, for each of the column's terms, most important first."""
        if isinstance(column, str | int):
            names = [join.name for join in self._joins if fold_name(join.name) == fold_name(column)]
            return effects_of(self._predictor, names[0] if names else self._known(column), most)
        wanted = set(map(self._known, column))
        if not (names := [join.name for join in self._joins if set(join.columns) == wanted]):
            raise InputError(f"The model has no join of {listing(column)}. To make one, name it in `joins`.")
        return [effect for name in names for effect in effects_of(self._predictor, name, most)]

    def likelihood_table(self, column: Name, most: int | None = None) -> Likelihoods:
        """`likelihoods`, as names and a (values, classes) array, for all values or the `most` commonest."""
        column = self._known(column)
        part = next(part for part in self._snapshot.parts if column in part.source.columns)
        return part.family.likelihoods(part.tally, part.source, part.source.columns.index(column), most)

    def to_dict(self, columns: Iterable[Name] = ()) -> Record:
        """Everything as plain values, with the likelihoods and the effects of these columns."""
        likelihoods, effects = {}, {}
        for name in columns:
            if TIMES not in str(name) or name in self._predictor.header.names:
                names, table, _ = self.likelihood_table(name)
                likelihoods[name] = dict(zip(names, table.tolist(), strict=True))
            pairs = (zip(one.names, one.log_odds.tolist(), strict=True) for one in self.effect_tables(name))
            effects[name] = dict(pair for of_term in pairs for pair in of_term)
        return {
            "estimate": self.estimate,
            "priors": self.prior_records(),
            "importance": [{key: record[key] for key in ("column", "importance")} for record in self.ranked_records],
            "columns": self.column_records,
            "joins": self.join_records,
            "telling": self.telling_records,
            "likelihoods": likelihoods,
            "effects": effects,
        }

    def column_table(self, most: int, with_recipe: bool = False) -> tuple[list[str], list[list[Any]]]:
        """The header and the rows for the `most` important columns, in plain words or `with_recipe`."""
        header = ["Column", "Kind", "Importance", *(["Weight", "Recipe"] if with_recipe else ["What it shows"])]
        rows = []
        for record in self.ranked_records[:most]:
            recipe = [f"{record['weight']:.2f}", record["model"]]
            words = describe(self._predictor, record["column"]) if record["kind"] else record["model"]
            rows.append([record["column"], record["kind"], f"{record['importance']:.2f}"])
            rows[-1] += recipe if with_recipe else [words or self._partners(record["column"]) or _NO_USE]
        return header, rows

    def _partners(self, column: Name) -> str:
        return next((f"matters in {join.name}" for join in self._joins if column in join.credited), "")

    def summary(self, with_recipe: bool = False) -> str:
        """The columns by importance, and how good the model should be. `with_recipe` shows their weights."""
        n_columns = len(self.column_records)
        header, rows = self.column_table(n_columns if n_columns <= _MOST_COLUMNS else _FIRST_FEW, with_recipe)
        lines = text_table(rows, header, _WIDEST_CELL)
        lines += [f"and {n_columns - len(rows):,} more columns"] * (n_columns > len(rows))
        if joins := [[join.name, f"{join.importance:.2f}"] for join in self._joins[:_JOINS_SHOWN]]:
            lines += ["", *text_table(joins, ["Columns that matter together", "Importance"], _WIDEST_CELL)]
            lines += [f"and {len(self._joins) - len(joins):,} more"] * (len(self._joins) > len(joins))
        lines.append("Importance is how far a column moves the log-odds of an average row: 0.7 doubles the odds.")
        accuracy, baseline = self.estimate.values()
        if accuracy is not None:
            lines += ["", f"Estimated accuracy: {accuracy:.1%} (leave-one-out)"]
            lines.append(f"Baseline, always the commonest class: {baseline:.1%}")
        return "\n".join(lines)

    def likelihood_text(self, column: Name, most: int | None = None) -> str:
        """`likelihood_table`, as text."""
        names, table, _ = self.likelihood_table(column, most)
        rows = [[name, *(f"{value:.4g}" for value in row)] for name, row in zip(names, table, strict=True)]
        return "\n".join(text_table(rows, [f"{column}, by class", *self.classes]))

    def effect_text(self, column: Name, most: int | None = None) -> str:
        """`effects`, as text."""
        pairs = (pair for one in self.effect_tables(column, most) for pair in zip(one.names, one.log_odds, strict=True))
        rows = [[name, *(f"{value:+.2f}" for value in row)] for name, row in pairs]
        return (
            "\n".join(text_table(rows, [f"{column}: log-odds of", *self.classes])) if rows else f"{column}: {_NO_USE}"
        )

    def telling_by_class(self) -> dict[Any, list[str]]:
        """Each class's most telling values, with their columns if there are several."""
        return by_class(self.telling_records)

    def to_text(self, with_recipe: bool = False) -> str:
        """The priors, the `summary`, and the most telling values."""
        rows = [[one["class"], number(one["rows"]), f"{one['prior']:.4f}"] for one in self.prior_records()]
        lines = [*text_table(rows, ["Class", "Rows", "Prior"]), "", self.summary(with_recipe)]
        if telling := self.telling_by_class():
            lines += ["", "Most telling"]
            lines += [f"  {one_line(label)}: {'; '.join(map(one_line, items))}" for label, items in telling.items()]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def by_class(telling_records: Sequence[Record]) -> dict[Any, list[str]]:
    telling: dict[Any, list[str]] = defaultdict(list)
    is_one_column = len({record["column"] for record in telling_records}) == 1
    for record in telling_records:
        telling[record["class"]].append(("{value}" if is_one_column else "{column}: {value}").format_map(record))
    return telling


def _listed(source: Source) -> Iterable[Name]:
    is_block = source.kind is Kind.COUNTS and len(source.columns) > _MOST_COLUMNS
    return [f"{len(source.columns):,} columns"] if is_block else source.columns


def telling_values(source: Source, values: Values, top: int) -> Iterator[tuple[int, float, Record]]:
    cells, totals = values.counted.cells, values.counted.class_totals
    shares = safe_ratio(totals[cells.classes], totals.sum())
    # How much likelier a value is in the class than outside it.
    outside = np.maximum(safe_ratio(cells.key_totals[cells.keys] - cells.counts, 1 - shares), 0)
    ratios = np.log((cells.counts / shares + _TELLING_SMOOTHING) / (outside + _TELLING_SMOOTHING)) * (shares < 1)
    ranks = ratios * np.log1p(cells.counts) * values.counted.known[cells.keys]
    best = np.flatnonzero(ranks > 1e-9)
    best = best[np.lexsort((-ranks[best], cells.classes[best]))]
    best = best[np.arange(len(best)) - np.searchsorted(cells.classes[best], cells.classes[best]) < top]
    for cell, name in zip(best, values.encoder.names(cells.keys[best]), strict=True):
        column, value = (name, "present") if source.kind is Kind.COUNTS else (source.columns[0], name)
        figures = {"count": float(cells.counts[cell]), "log_ratio": float(ratios[cell])}
        yield int(cells.classes[cell]), float(ranks[cell]), {"column": column, "value": value} | figures
