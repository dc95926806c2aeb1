"""What a model of several labels has beyond its tallies, as JSON values and flat arrays, and back again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from naively.additions.addition import Fetch
from naively.additions.label_correction import SignedCounts
from naively.columns.label_sets import EVERY_ROW, with_every_row
from naively.families.bagged import Bagged
from naively.families.by_label import usual_weights
from naively.families.family import check_amount
from naively.families.part import Part
from naively.model.model import Model
from naively.model.tagger import Tagger
from naively.storage.plain_values import describe_family
from naively.storage.tuning_layout import in_range, rebuild_chosen
from naively.tallies import Counts
from naively.tallies.tally import require, stored_counts
from naively.tuning.ids import part_id
from naively.tuning.labels.lots import LabelLot
from naively.tuning.labels.state import BIASES, LabelTuning
from naively.tuning.sample import SKETCH_SIZE


def describe_labels(model: Tagger) -> dict[str, Any]:
    lots = [
        _describe_tuning(tuning, model) | {"sketch": sketch, "left": left}
        for tuning, sketch, left in model.lots_to_store()
    ]
    return {"separator": model.separator, "tuning": lots[0] if lots else None, "updates": lots[1:]}


def _describe_tuning(tuning: LabelTuning, model: Tagger) -> dict[str, Any]:
    # A column that has become text leaves the weights of its category behind.
    names = [name for name in (*map(part_id, model.schema.parts), BIASES) if name in tuning.plain]
    return {
        "say": tuning.say,
        "unit": tuning.unit,
        "corrected": {name: tuning.corrected[name] for name in names},
        "plain": {name: tuning.plain[name] for name in names},
        "families": {
            name: list(map(describe_family, tuning.families[name])) for name in names if name in tuning.families
        },
        "corrections": {name: tuning.corrections[name].arrays() for name in names if name in tuning.corrections},
    }


def rebuild_labels(stored: Mapping[str, Any], model: Model, fetch: Fetch) -> Tagger:
    """`model` has the schema and the tallies."""
    tagger = Tagger(**vars(model), separator=stored["separator"] and str(stored["separator"]))
    require(np.array_equal(with_every_row(tagger.labels), model.classes), "the labels are not valid")
    require(model.class_weights[EVERY_ROW] > 0, "there are no rows")
    if model.settings.tune:
        lots = [stored["tuning"], *stored.get("updates", ())]
        tagger.kept = tuple(_rebuild_lot(lot, model, fetch) for lot in lots)
    return tagger


def _rebuild_lot(stored: Mapping[str, Any], model: Model, fetch: Fetch) -> LabelLot:
    sketch = in_range(fetch(stored["sketch"]), SKETCH_SIZE) if "sketch" in stored else np.zeros(SKETCH_SIZE)
    return LabelLot(_rebuild_tuning(stored, model, fetch), sketch, float(in_range(stored.get("left", 1), 1)[0]))


def _rebuild_tuning(stored: Mapping[str, Any], model: Model, fetch: Fetch) -> LabelTuning:
    n_classes = len(model.classes)
    parts = {part_id(part): part for part in model.schema.parts}
    tallies = dict(zip(parts, model.tallies, strict=True))
    widths = {name: _n_weights(part) for name, part in parts.items()} | {BIASES: 1}
    corrected, plain = (
        {name: in_range(fetch(own), n_classes, widths[name]) for name, own in stored[way].items()}
        for way in ("corrected", "plain")
    )
    require(BIASES in plain and corrected.keys() == plain.keys(), "some weights are missing")
    families = {name: [rebuild_chosen(one, parts[name]) for one in own] for name, own in stored["families"].items()}
    require(all(len(own) == n_classes - 1 for own in families.values()), "a label has no family")
    corrections = {name: _rebuild_correction(own, tallies[name], fetch) for name, own in stored["corrections"].items()}
    require(unit := in_range(check_amount("a row's weight", stored["unit"]), 1)[0], "rows weigh nothing")
    say = in_range(stored_counts(fetch(stored["say"])), n_classes)
    return LabelTuning(model.classes, say, corrected, plain, families, float(unit), corrections)


def _n_weights(part: Part) -> int:
    return len(usual_weights(part.family)) if isinstance(part.family, Bagged) else part.n_weights


def _rebuild_correction(stored: Mapping[str, Any], tally: Any, fetch: Fetch) -> Counts:
    arrays = {name: fetch(reference) for name, reference in stored.items()}
    correction = SignedCounts.from_arrays(arrays, tally.n_classes)
    keys, own_keys = (one.n_keys if one.vocabulary is None else None for one in (tally, correction))
    require(keys == own_keys, "a correction has other keys than its column")
    return correction
