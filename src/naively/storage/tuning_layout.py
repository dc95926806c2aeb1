"""A tuning as JSON values and flat arrays, and back again with every piece checked."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from naively.additions.addition import Addition, Fetch
from naively.additions.correction import Correction
from naively.additions.covariance import Covariance
from naively.additions.join import Join
from naively.arrays import Array, safe_ratio
from naively.columns.reading import Kind
from naively.families.family import Family, check_amount
from naively.families.part import Part
from naively.model.model import Model
from naively.storage.plain_values import describe_family, rebuild_family
from naively.tallies.tally import require, stored_counts
from naively.tuning.blend import Blend
from naively.tuning.laplace import Laplace
from naively.tuning.lots import Lot
from naively.tuning.quadratic import Quadratic
from naively.tuning.sample import SKETCH_SIZE
from naively.tuning.sieve import Additions, Sieve, Sieved
from naively.tuning.state import Choice, Tuning

_ADDITIONS: dict[str, type[Addition]] = {kind.name: kind for kind in (Correction, Covariance, Join)}
_TUNED_OPTIONS = ("alpha", "bins", "unit", "shrink", "gaps", "blur", "sharp_shrink")
_SUMMARY_NUMBERS = ("rows", "scored", "inverse_temperature", "unit", "heavy")


def describe_tuning(tuning: Tuning) -> dict[str, Any]:
    choices = [{"family": describe_family(one.family), "weights": one.weights.tolist()} for one in tuning.choices]
    lots = list(map(_describe_lot, tuning.lots))
    additions = [
        {"name": addition.name, "least_weights": 1 / sieve.thresholds, "row_weight": sieve.unit} | addition.describe()
        for addition, sieve in tuning.additions.values()
    ]
    return {
        "choices": choices,
        "biases": tuning.biases.tolist(),
        "learned": tuning.learned,
        "lots": lots,
        "additions": additions,
    }


def _describe_lot(lot: Lot) -> dict[str, Any]:
    summaries = {"summary": _describe_summary(lot.summary), "spare": lot.spare and _describe_summary(lot.spare)}
    weights = {name: own.tolist() for name, own in lot.blend.weights.items()}
    blend = {"weights": weights, "shifts": lot.blend.shifts, "gain": lot.blend.gain}
    return summaries | {"sketch": lot.sketch, "learned": lot.learned, "left": lot.left, "blend": blend}


def _describe_summary(summary: Laplace) -> dict[str, Any]:
    return {name: getattr(summary, name) for name in ("accuracy", *_SUMMARY_NUMBERS)} | {
        "score_statistics": {key: totals.tolist() for key, totals in summary.score_statistics.items()},
        "loss": {"names": list(summary.loss.names), "curvature": summary.loss.curvature, "pull": summary.loss.pull},
    }


def in_range(values: Any, *shape: int) -> Array:
    array = np.asarray(values, np.float64).reshape(shape)
    require((np.abs(array) < 1e100).all(), "a tuned number is out of range")
    return array


def rebuild_chosen(stored: Mapping[str, Any], part: Part) -> Family:
    """A part's family, with the options that tuning chose."""
    family = rebuild_family(stored)
    chosen = {name: getattr(family, name) for name in _TUNED_OPTIONS if hasattr(part.family, name)}
    require(family == replace(part.family, **chosen), "tuning changed a family")
    return family


def rebuild_tuning(stored: Mapping[str, Any], model: Model, fetch: Fetch) -> Tuning:
    choices = []
    for part, choice in zip(model.schema.parts, stored["choices"], strict=True):
        choices.append(Choice(rebuild_chosen(choice["family"], part), in_range(choice["weights"], part.n_weights)))
    additions = {one.addition.id: one for one in (_rebuild_addition(one, model, fetch) for one in stored["additions"])}
    lots = tuple(_rebuild_lot(lot, additions, fetch) for lot in stored["lots"])
    learned = check_amount("learned", stored["learned"])
    return Tuning(choices, in_range(stored["biases"], len(model.classes)), lots, learned, additions)


def _rebuild_addition(stored: Mapping[str, Any], model: Model, fetch: Fetch) -> Sieved:
    addition = _ADDITIONS[stored["name"]].restore(stored, fetch, len(model.classes))
    known = {(name, part.kind) for part in model.schema.parts if part.kind is not Kind.COUNTS for name in part.columns}
    require(all((columns[0], kind) in known for columns, kind in addition.sources), "an addition has an unknown column")
    least_weights = stored_counts(fetch(stored["least_weights"])).reshape(len(model.classes))
    thresholds = safe_ratio(np.ones(len(least_weights)), least_weights, np.inf)
    return Sieved(addition, Sieve(thresholds, check_amount("a row's weight", stored["row_weight"])))


def _rebuild_blend(stored: Mapping[str, Any], additions: Additions) -> Blend:
    weights = {name: in_range(own, len(additions[name].addition.components)) for name, own in stored["weights"].items()}
    *shifts, gain = in_range([*stored["shifts"].values(), stored["gain"]], -1).tolist()
    return Blend(weights, dict(zip(stored["shifts"], shifts, strict=True)), gain)


def _rebuild_lot(stored: Mapping[str, Any], additions: Additions, fetch: Fetch) -> Lot:
    learned, left = in_range([stored["learned"], stored["left"]], -1).tolist()
    require(learned > 0, "rows weigh nothing")
    sketch = np.zeros(SKETCH_SIZE) if stored["sketch"] is None else in_range(fetch(stored["sketch"]), SKETCH_SIZE)
    spare = _rebuild_summary(stored["spare"], fetch) if stored["spare"] else None
    return Lot(
        _rebuild_summary(stored["summary"], fetch),
        sketch,
        learned,
        left,
        spare,
        _rebuild_blend(stored["blend"], additions),
    )


def _rebuild_summary(stored: Mapping[str, Any], fetch: Fetch) -> Laplace:
    score_statistics = {key: in_range(values, 2, -1) for key, values in stored["score_statistics"].items()}
    require(all((totals[1] >= 0).all() for totals in score_statistics.values()), "a curvature is negative")
    size = len(set(names := [str(name) for name in stored["loss"]["names"]]))
    require(size == len(names), "a weight is repeated")
    curvature, pull = fetch(stored["loss"]["curvature"]), fetch(stored["loss"]["pull"])
    loss = Quadratic(names, in_range(curvature, size, size), in_range(pull, size))
    numbers = {name: check_amount(name, stored[name]) for name in _SUMMARY_NUMBERS}
    accuracy = stored["accuracy"]
    in_range(list(numbers.values()), -1)
    require(accuracy is None or 0 <= accuracy <= 1 + 1e-9, "the estimate is out of range")
    require(numbers["unit"] > 0 and (numbers["rows"] or not numbers["scored"]), "rows weigh nothing")
    return Laplace(loss, accuracy=accuracy, score_statistics=score_statistics, **numbers)
