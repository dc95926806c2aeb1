"""What a model of several labels a row has learned, as tables."""

from collections.abc import Iterable
from functools import cached_property
from html import escape
from typing import Any

from naively.analysis.effects import effects_of, importances_of
from naively.analysis.frames import frame
from naively.analysis.inspection import SET_ASIDE, Inspection, Record, by_class, telling_values
from naively.analysis.labels.explanation import YES
from naively.columns.table import Name, fold_name
from naively.display import number, text_table
from naively.errors import InputError, suggest
from naively.model.model import Model
from naively.model.tagger import Tagger
from naively.tallies.by_label import two_classes

_WIDEST_CELL = 90


class LabelInspection:
    """What a model of several labels a row has learned. The frames need pandas; `to_dict` and the text do not.

    Attributes
    ----------
    classes : list
        The labels.
    """

    def __init__(self, model: Tagger, top: int = 10) -> None:
        with model.lock.held:
            self._predictor = model.label_predictor
            self._model = model.copy()
            self._row_weight = model.row_weight
        self._top = top
        self.classes: list[Any] = self._predictor.labels.tolist()

    @property
    def priors(self) -> Any:
        """A frame of `class`, `rows` and `prior`: the share of all rows that have each label."""
        return frame(self.prior_records())

    @property
    def importance(self) -> Any:
        """A frame of `column` and `importance`, highest first: the mean size of its part in a label's log-odds."""
        return frame(self.ranked_records, columns=["column", "importance"])

    @property
    def telling(self) -> Any:
        """A frame of the values that are both common with a label and rare without it."""
        return frame(self.telling_records, columns=["class", "column", "value", "count", "log_ratio"])

    def effects(self, column: Name) -> Any:
        """A frame of `class`, `value` and `log_odds`: what the `top` values of a column add to each label."""
        return frame(self.effect_records(column), columns=["class", "value", "log_odds"])

    def prior_records(self) -> list[Record]:
        """`priors`, as a list of dicts."""
        rows = zip(self.classes, self._model.class_weights[1:].tolist(), strict=True)
        return [{"class": label, "rows": weight, "prior": weight / self._row_weight} for label, weight in rows]

    @cached_property
    def ranked_records(self) -> list[Record]:
        """Each column's kind, importance and families, most important first."""
        predictor, schema = self._predictor, self._model.schema
        importances = importances_of(predictor.shared)
        kinds = {
            name: term.source.kind.value for term in (*predictor.shared, *predictor.own[0]) for name in term.columns
        }
        for terms in predictor.own:
            for name, importance in importances_of(terms).items():
                importances[name] = importances.get(name, 0) + importance / len(self.classes)
        recipes = {
            name: " + ".join(
                part.family.view or part.family.name for part in schema.parts if name in part.columns or schema.title
            )
            for name in kinds
        }
        recipes |= {name: SET_ASIDE[why] for name, why in schema.set_aside.items()}
        records = [
            {"column": name, "kind": kinds.get(name, ""), "importance": importances.get(name, 0.0), "model": recipe}
            for name, recipe in recipes.items()
        ]
        return sorted(records, key=lambda record: -record["importance"])

    @cached_property
    def telling_records(self) -> list[Record]:
        """`telling`, as a list of dicts."""
        schema, records = self._model.schema, []
        counted = [pair for pair in zip(schema.parts, self._model.tallies, strict=True) if pair[0].family.is_main_view]
        for place, label in enumerate(self.classes, 1):
            found = []
            for part, tally in counted:
                if values := part.family.values(two_classes(tally, place), part.source):
                    source = part.source._replace(columns=(schema.title,)) if schema.title else part.source
                    found += [one[1:] for one in telling_values(source, values, self._top) if one[0] == YES]
            records += [{"class": label} | record for _, record in sorted(found, key=lambda one: -one[0])[: self._top]]
        return records

    def telling_by_class(self) -> dict[Any, list[str]]:
        """Each label's most telling values, with their columns if there are several."""
        return by_class(self.telling_records)

    def effect_records(self, column: Name) -> list[Record]:
        """`effects`, as a list of dicts. Of a text they are its words', without its pairs and runs of characters."""
        names = {fold_name(record["column"]): record["column"] for record in self.ranked_records if record["kind"]}
        if fold_name(column) not in names:
            raise InputError(f'The model does not use a column "{column}". {suggest(column, set(names.values()))}')
        return [
            {"class": label, "value": value, "log_odds": log_odds}
            for place, label in enumerate(self.classes)
            for effect in effects_of(self._predictor.of_label(place), names[fold_name(column)], self._top)
            if effect.view not in ("pairs", "characters")
            for value, log_odds in zip(effect.names, effect.log_odds[:, YES].tolist(), strict=True)
        ]

    def to_dict(self, columns: Iterable[Name] = ()) -> Record:
        """Everything as plain values, with the effects of these columns."""
        return {
            "priors": self.prior_records(),
            "importance": [{key: record[key] for key in ("column", "importance")} for record in self.ranked_records],
            "columns": self.ranked_records,
            "telling": self.telling_records,
            "effects": {name: self.effect_records(name) for name in columns},
        }

    def column_table(self, most: int | None = None, with_recipe: bool = False) -> tuple[list[str], list[list[Any]]]:
        """The header and the rows for the `most` important columns. `with_recipe` names their families."""
        rows = [
            [one["column"], one["kind"] or one["model"], f"{one['importance']:.2f}", *[one["model"]] * with_recipe]
            for one in self.ranked_records[:most]
        ]
        return ["Column", "Kind", "Importance", *["Recipe"] * with_recipe], rows

    def summary(self, with_recipe: bool = False) -> str:
        """The columns by importance, and how many labels a row has."""
        mean = sum(record["prior"] for record in self.prior_records())
        header, rows = self.column_table(with_recipe=with_recipe)
        lines = text_table(rows, header, _WIDEST_CELL)
        lines.append("Importance is how far a column moves an average label's log-odds: 0.7 doubles the odds.")
        return "\n".join([*lines, "", f"A row has {mean:.2f} of the {len(self.classes):,} labels on average."])

    def effect_text(self, column: Name) -> str:
        """`effects`, as text."""
        rows = [[one["class"], one["value"], f"{one['log_odds']:+.2f}"] for one in self.effect_records(column)]
        return "\n".join(text_table(rows, ["Label", column, "Log-odds"]))

    def label_table(self) -> tuple[list[str], list[list[Any]]]:
        """The header and the rows of each label's size and most telling values."""
        telling = self.telling_by_class()
        rows = [
            [f"{one['class']} ({number(one['rows'])})", " · ".join(telling[one["class"]])]
            for one in self.prior_records()
        ]
        return ["Label (rows)", "Most telling"], rows

    def to_text(self, with_recipe: bool = False) -> str:
        """The labels with their most telling values, and the `summary`."""
        header, rows = self.label_table()
        return "\n".join([*text_table(rows, header, _WIDEST_CELL), "", self.summary(with_recipe)])

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def inspection_of(model: Model) -> Inspection | LabelInspection:
    return LabelInspection(model) if isinstance(model, Tagger) else Inspection(model.snapshot())
