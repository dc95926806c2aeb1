"""A model as JSON values and flat arrays, and back again with every piece checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.columns.kinds import SetAside
from naively.columns.reading import Kind
from naively.columns.table import Name, Reading
from naively.families.naming import IGNORE
from naively.families.part import Part
from naively.model.model import Model
from naively.model.schema import Schema
from naively.model.settings import EVERY_OTHER, Settings
from naively.model.tagger import Tagger
from naively.storage.label_layout import describe_labels, rebuild_labels
from naively.storage.plain_values import describe_family, label_of, plain, rebuild_family
from naively.storage.tuning_layout import describe_tuning, rebuild_tuning
from naively.tallies.tally import require, stored_counts

_MOST_COLUMNS = 1 << 30


def describe(model: Model) -> dict[str, Any]:
    settings, schema = model.settings, model.schema
    priors: Any = settings.priors
    by_column = [[name, family and describe_family(family)] for name, family in settings.by_column.items()]
    return {
        "settings": {
            "every_column": settings.every_column and describe_family(settings.every_column),
            "by_column": by_column,
            "alpha": settings.alpha,
            "tune": settings.tune,
            "joins": settings.joins,
            "priors": {"by_class": [plain(item) for item in priors.items()]} if isinstance(priors, Mapping) else priors,
            "costs": [plain((*pair, cost)) for pair, cost in settings.costs.items()],
        },
        "classes": {"dtype": model.classes.dtype.str, "values": plain(model.classes.tolist())},
        "target": model.target,
        "class_weights": model.class_weights,
        "columns": _describe_names(schema.names),
        "title": schema.title,
        "set_aside": list(schema.set_aside.items()),
        "readings": [[name, asdict(reading)] for name, reading in schema.readings.items()],
        "parts": [
            {
                "columns": _describe_names(part.columns),
                "kind": part.kind.value,
                "family": describe_family(part.family),
                "tally": tally.arrays(),
            }
            for part, tally in zip(schema.parts, model.tallies, strict=True)
        ],
    } | _describe_tuned(model)


def _describe_tuned(model: Model) -> dict[str, Any]:
    if isinstance(model, Tagger):
        return {"several_labels": describe_labels(model)}
    tuning = model.tuned(is_final=True)
    return {"tuning": tuning and describe_tuning(tuning)}


def _is_sound(reading: Reading) -> bool:
    choices = reading.day_first, reading.year_first, reading.is_credit_negative
    are_choices = all(choice in (None, True, False) for choice in choices)
    are_words = all(isinstance(word, str | None) for word in (reading.unit, reading.language))
    return reading.decimal in (None, ".", ",") and are_choices and are_words


def rebuild(description: Mapping[str, Any], fetch: Callable[[Any], Array]) -> Model:
    classes = _rebuild_classes(description["classes"])
    class_weights = stored_counts(fetch(description["class_weights"])).reshape(len(classes))
    names = _rebuild_names(description["columns"])
    known = names if isinstance(names, range) else set(names)
    parts, tallies = [], []
    for stored in description["parts"]:
        part = Part(_rebuild_names(stored["columns"]), Kind(stored["kind"]), rebuild_family(stored["family"]))
        is_block = part.family.pools_columns and part.kind is not Kind.TEXT
        require(part.family.reads(part.kind) is part.kind and (is_block or len(part.columns) == 1), "a part is misread")
        require(part.columns == names or all(name in known for name in part.columns), "a part has an unknown column")
        arrays = {name: fetch(reference) for name, reference in stored["tally"].items()}
        tallies.append(part.family.restore(arrays, len(classes), part.source))
        parts.append(part)
    set_aside = {name: SetAside(why) for name, why in description["set_aside"]}
    title = str(description["title"]) if description["title"] and len(names) == 1 else None
    readings = {name: Reading(**stored) for name, stored in description["readings"]}
    require(all(name in known and _is_sound(one) for name, one in readings.items()), "a column has a strange reading")
    schema = Schema(names, set_aside, title, tuple(parts), readings=readings)
    n_described = len(schema.set_aside) + sum(len(part.columns) for part in parts)
    require(len(names) <= n_described and all(name in known for name in schema.set_aside), "a column has no part")
    model = Model(_rebuild_settings(description["settings"]), schema, classes, class_weights, tallies)
    model.target = description["target"] and str(description["target"])
    require(class_weights.any() and model.prior.any(), "no class has any rows")
    if "several_labels" in description:
        return rebuild_labels(description["several_labels"], model, fetch)
    if model.settings.tune:
        model.tuning = rebuild_tuning(description["tuning"], model, fetch)
        model.lots, model.additions = model.tuning.lots, model.tuning.additions
    return model


def _rebuild_classes(stored: Mapping[str, Any]) -> Array:
    dtype = np.dtype(stored["dtype"])
    require(dtype.kind in "OUSbiufMm" and dtype.itemsize <= 1 << 20, "the classes have a strange type")
    classes = np.array([label_of(value) for value in stored["values"]], dtype)
    require(classes.ndim == 1 and len(classes) and (classes[:-1] < classes[1:]).all(), "the classes are out of order")
    return classes


def _describe_names(names: Sequence[Name]) -> int | list[Name]:
    """Columns without names are described by how many there are."""
    return len(names) if isinstance(names, range) and names == range(len(names)) else list(names)


def _rebuild_names(stored: Any) -> Sequence[Name]:
    if isinstance(stored, int):
        require(0 < stored <= _MOST_COLUMNS, "there are too many columns")
        return range(stored)
    require(stored and all(type(name) in (str, int) for name in stored), "a column has a strange name")
    return list(stored)


def _rebuild_settings(stored: Mapping[str, Any]) -> Settings:
    by_column = {name: rebuild_family(family) if family else IGNORE for name, family in stored["by_column"]}
    priors = stored["priors"]
    return Settings.of(
        by_column | ({EVERY_OTHER: rebuild_family(stored["every_column"])} if stored["every_column"] else {}),
        stored["alpha"],
        stored["tune"],
        {label_of(label): share for label, share in priors["by_class"]} if isinstance(priors, dict) else priors,
        {(label_of(true), label_of(predicted)): cost for true, predicted, cost in stored["costs"]},
        stored["joins"],
    )
