"""A model as JSON values and flat arrays, and back again with every piece checked."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from decimal import Decimal
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.columns.kinds import SetAside
from naively.columns.reading import Kind
from naively.columns.table import Name, Reading
from naively.errors import InputError
from naively.families.family import Family, check_amount
from naively.families.naming import IGNORE, STORED_FAMILIES, make_family
from naively.families.part import Part
from naively.model.model import Model
from naively.model.schema import Schema
from naively.model.settings import EVERY_OTHER, Settings
from naively.tallies.tally import require, stored_counts
from naively.tuning.laplace import Laplace
from naively.tuning.lots import Lot
from naively.tuning.quadratic import Quadratic
from naively.tuning.sample import SKETCH_SIZE
from naively.tuning.state import Choice, Tuning

# Labels that JSON has no type for: the type, how to write one, and how to read it. A datetime is also a date.
_LABEL_TYPES: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
}
_MOST_COLUMNS = 1 << 30
_TUNED_OPTIONS = ("alpha", "bins", "unit", "shrink", "gaps", "blur", "sharp_shrink")
_SUMMARY_NUMBERS = ("rows", "scored", "inverse_temperature", "unit", "heavy")


def describe(model: Model) -> dict[str, Any]:
    settings, schema, tuning = model.settings, model.schema, model.tuned(is_final=True)
    priors: Any = settings.priors
    by_column = [[name, family and _describe_family(family)] for name, family in settings.by_column.items()]
    return {
        "settings": {
            "every_column": settings.every_column and _describe_family(settings.every_column),
            "by_column": by_column,
            "alpha": settings.alpha,
            "tune": settings.tune,
            "priors": {"by_class": [_plain(item) for item in priors.items()]}
            if isinstance(priors, Mapping)
            else priors,
            "costs": [_plain((*pair, cost)) for pair, cost in settings.costs.items()],
        },
        "classes": {"dtype": model.classes.dtype.str, "values": _plain(model.classes.tolist())},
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
                "family": _describe_family(part.family),
                "tally": tally.arrays(),
            }
            for part, tally in zip(schema.parts, model.tallies, strict=True)
        ],
        "tuning": tuning and _describe_tuning(tuning),
    }


def _is_sound(reading: Reading) -> bool:
    are_choices = all(choice in (None, True, False) for choice in (reading.day_first, reading.is_credit_negative))
    are_words = all(isinstance(word, str | None) for word in (reading.unit, reading.language))
    return reading.decimal in (None, ".", ",") and are_choices and are_words


def rebuild(description: Mapping[str, Any], fetch: Callable[[Any], Array]) -> Model:
    classes = _rebuild_classes(description["classes"])
    class_weights = stored_counts(fetch(description["class_weights"])).reshape(len(classes))
    names = _rebuild_names(description["columns"])
    known = names if isinstance(names, range) else set(names)
    parts, tallies = [], []
    for stored in description["parts"]:
        part = Part(_rebuild_names(stored["columns"]), Kind(stored["kind"]), _rebuild_family(stored["family"]))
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
    if model.settings.tune:
        model.tuning = _rebuild_tuning(description["tuning"], model, fetch)
        model.lots = model.tuning.lots
    require(class_weights.any() and model.prior.any(), "no class has any rows")
    return model


def _describe_tuning(tuning: Tuning) -> dict[str, Any]:
    choices = [{"family": _describe_family(one.family), "weights": one.weights.tolist()} for one in tuning.choices]
    lots = list(map(_describe_lot, tuning.lots))
    return {"choices": choices, "biases": tuning.biases.tolist(), "learned": tuning.learned, "lots": lots}


def _describe_lot(lot: Lot) -> dict[str, Any]:
    summaries = {"summary": _describe_summary(lot.summary), "spare": lot.spare and _describe_summary(lot.spare)}
    return summaries | {"sketch": lot.sketch, "learned": lot.learned, "left": lot.left}


def _describe_summary(summary: Laplace) -> dict[str, Any]:
    return {name: getattr(summary, name) for name in ("accuracy", *_SUMMARY_NUMBERS)} | {
        "score_statistics": {key: totals.tolist() for key, totals in summary.score_statistics.items()},
        "loss": {"names": list(summary.loss.names), "curvature": summary.loss.curvature, "pull": summary.loss.pull},
    }


def _bounded(values: Any, *shape: int) -> Array:
    array = np.asarray(values, np.float64).reshape(shape)
    require((np.abs(array) < 1e100).all(), "a tuned number is out of range")
    return array


def _rebuild_tuning(stored: Mapping[str, Any], model: Model, fetch: Callable[[Any], Array]) -> Tuning:
    choices = []
    for part, choice in zip(model.schema.parts, stored["choices"], strict=True):
        family = _rebuild_family(choice["family"])
        chosen = {name: getattr(family, name) for name in _TUNED_OPTIONS if hasattr(part.family, name)}
        require(family == replace(part.family, **chosen), "tuning changed a family")
        choices.append(Choice(family, _bounded(choice["weights"], part.n_weights)))
    lots = tuple(_rebuild_lot(lot, fetch) for lot in stored["lots"])
    learned = check_amount("learned", stored["learned"])
    return Tuning(choices, _bounded(stored["biases"], len(model.classes)), lots, learned)


def _rebuild_lot(stored: Mapping[str, Any], fetch: Callable[[Any], Array]) -> Lot:
    learned, left = _bounded([stored["learned"], stored["left"]], -1).tolist()
    require(learned > 0, "rows weigh nothing")
    sketch = np.zeros(SKETCH_SIZE) if stored["sketch"] is None else _bounded(fetch(stored["sketch"]), SKETCH_SIZE)
    spare = _rebuild_summary(stored["spare"], fetch) if stored["spare"] else None
    return Lot(_rebuild_summary(stored["summary"], fetch), sketch, learned, left, spare)


def _rebuild_summary(stored: Mapping[str, Any], fetch: Callable[[Any], Array]) -> Laplace:
    score_statistics = {key: _bounded(values, 2, -1) for key, values in stored["score_statistics"].items()}
    require(all((totals[1] >= 0).all() for totals in score_statistics.values()), "a curvature is negative")
    size = len(set(names := [str(name) for name in stored["loss"]["names"]]))
    require(size == len(names), "a weight is repeated")
    curvature, pull = fetch(stored["loss"]["curvature"]), fetch(stored["loss"]["pull"])
    loss = Quadratic(names, _bounded(curvature, size, size), _bounded(pull, size))
    numbers = {name: check_amount(name, stored[name]) for name in _SUMMARY_NUMBERS}
    accuracy = stored["accuracy"]
    _bounded(list(numbers.values()), -1)
    require(accuracy is None or 0 <= accuracy <= 1 + 1e-9, "the estimate is out of range")
    require(numbers["unit"] > 0 and (numbers["rows"] or not numbers["scored"]), "rows weigh nothing")
    return Laplace(loss, accuracy=accuracy, score_statistics=score_statistics, **numbers)


def _plain(values: Sequence[Any]) -> list[Any]:
    return [_plain_value(value.item() if isinstance(value, np.generic) else value) for value in values]


def _plain_value(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple):
        return _plain(value)
    for tag, (kind, write, _) in _LABEL_TYPES.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    raise InputError(f"A label of type {type(value).__name__} cannot be saved. Train with strings or whole numbers.")


def _label(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    ((tag, text),) = stored.items()
    return _LABEL_TYPES[tag][2](text)


def _rebuild_classes(stored: Mapping[str, Any]) -> Array:
    dtype = np.dtype(stored["dtype"])
    require(dtype.kind in "OUSbiufMm" and dtype.itemsize <= 1 << 20, "the classes have a strange type")
    classes = np.array([_label(value) for value in stored["values"]], dtype)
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


def _describe_family(family: Family) -> dict[str, Any]:
    options = family.options().items()
    return {"name": family.name} | {
        name: dict(value) if isinstance(value, Mapping) else _plain([value])[0] for name, value in options
    }


def _rebuild_family(stored: Mapping[str, Any]) -> Family:
    return make_family(
        stored["name"], {name: value for name, value in stored.items() if name != "name"}, STORED_FAMILIES
    )


def _rebuild_settings(stored: Mapping[str, Any]) -> Settings:
    by_column = {name: _rebuild_family(family) if family else IGNORE for name, family in stored["by_column"]}
    priors = stored["priors"]
    return Settings.of(
        by_column | ({EVERY_OTHER: _rebuild_family(stored["every_column"])} if stored["every_column"] else {}),
        stored["alpha"],
        stored["tune"],
        {_label(label): share for label, share in priors["by_class"]} if isinstance(priors, dict) else priors,
        {(_label(true), _label(predicted)): cost for true, predicted, cost in stored["costs"]},
    )
