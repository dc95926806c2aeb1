"""Subtracting rows from a model."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from naively.additions.addition import Addition, Data
from naively.arrays import Array
from naively.columns.labels import Labels, unite_classes
from naively.columns.table import Table
from naively.errors import InputError, Notice, listing
from naively.model.model import Model, labelled_rows
from naively.tallies import CannotForget
from naively.tallies.tally import remainder
from naively.tuning import lots
from naively.tuning.ids import bias_id
from naively.tuning.lots import mean_blend
from naively.tuning.sample import Sample
from naively.tuning.sieve import revised

# Enough rows to show how often they are got wrong.
_MOST_JUDGED = 2000


def forget(model: Model, table: Table, labels: Any, weights: Any = None) -> str | None:
    """Take out rows that were learned. If the counts show that they were not, the model stays as it was.

    It returns what the user should be told, if anything.
    """
    table, own_classes, batch = labelled_rows(table, labels, weights)
    if not table.n_rows:
        return None
    with model.lock.held:
        before, lots_before = model.additions, model.lots
        gone = _forget(model, table, own_classes, batch)
        notes = [_undo_misleading(model, lots_before, gone, table, own_classes[batch.codes])] if lots_before else []
        # One that came with the rows goes with them.
        weighed = mean_blend(model.lots).weights
        lost = [addition for name, (addition, _) in before.items() if name in weighed and name not in model.additions]
    if lost:
        what = " and ".join(sorted({f"a {addition.name}" for addition in lost}))
        columns = listing(dict.fromkeys(source.columns[0] for addition in lost for source in addition.sources))
        notes.append(
            f"The rows could not be subtracted from {what} of {columns}, so that is gone too. Train again to regain it."
        )
    return " ".join(notes).strip() or None


def _undo_misleading(model: Model, before: Sequence[lots.Lot], gone: Array, table: Table, labels: Array) -> str:
    """Part of a lot goes as a like share of its summary. If it had the bad labels, the rest keeps their pull.

    `gone` is the sketch of the rows. It returns what the user should be told.
    """
    shares = lots.sure_shares([lot.sketch for lot in before], gone)
    by_sketch = {lot.sketch.tobytes(): share for lot, share in zip(before, shares.tolist(), strict=True)}
    held = [by_sketch[lot.sketch.tobytes()] for lot in model.lots]
    rows = np.flatnonzero(np.isin(labels, model.classes))
    if not any(held) or not len(rows):
        return ""
    rows = rows[:: 1 + len(rows) // _MOST_JUDGED]
    with warnings.catch_warnings(action="ignore", category=Notice):  # some values went with the rows
        answers = model.predictor.decide(model.predictor.probabilities(table.take(rows)))
    errors = float(np.mean(model.classes[answers] != labels[rows]))
    judged = [(lot, lots.is_misled(lot, share, errors, len(rows))) for lot, share in zip(model.lots, held, strict=True)]
    if not (misled := [lot for lot, is_misled in judged if is_misled]):
        return ""
    model.note_change(np.inf)
    if lots.can_stand_in([lot for lot, is_misled in judged if not is_misled], misled):
        model.lots = tuple(lot.disregarded if is_misled else lot for lot, is_misled in judged)
        return ""
    model.lots = tuple(lot.without_estimate if is_misled else lot for lot, is_misled in judged)
    return (
        "These rows disagree with the rest. They are out of the counts, but the model was tuned on them, and has kept "
        "no rows to be tuned on again. Train again for sound probabilities and an estimate of accuracy."
    )


def _forget(model: Model, table: Table, own_classes: Array, batch: Labels) -> Array:
    """It returns the sketch of the rows, if the model is tuned."""
    if len(unite_classes(model.classes, own_classes)) > len(model.classes):
        raise InputError(
            f"Cannot forget these rows: the model never learned {listing(np.setdiff1d(own_classes, model.classes))}."
        )
    batch = batch.among(own_classes, model.classes)
    data, tallies, place = model.schema.read(table := model.aligned(table)), [], "their labels"
    try:
        class_weights = remainder(model.class_weights, batch.totals)
        for part, old, gone in zip(
            model.schema.parts, model.tallies, model.schema.tally(table, data, batch), strict=True
        ):
            place = listing(part.columns, 3)
            tallies.append(old.minus(gone))
    except CannotForget as error:
        raise InputError(f"Cannot forget these rows: in {place}, {error}. The model is as it was.") from None
    if not class_weights.any():
        raise InputError("Forgetting these rows would leave the model empty. Train a new one instead.")
    is_kept = (class_weights > 0) | (model.class_weights == 0)
    if any(tally.class_sizes()[~is_kept].any() for tally in tallies):
        raise InputError("Cannot forget these rows: they are all of a class, but not the rows that it learned.")
    places = np.where(is_kept, np.cumsum(is_kept) - 1, -1)
    settings = model.settings
    if isinstance(settings.priors, tuple):
        settings = replace(settings, priors=dict(zip(model.classes.tolist(), settings.priors, strict=True)))
    settings.prior(model.classes[is_kept], class_weights[is_kept])
    offered = Sample.of(data, batch, model.classes) if settings.tune else Sample.empty(len(places))
    if settings.tune:
        _forget_in_tuning(model, offered, places)
    model.tallies = tallies if is_kept.all() else [tally.with_classes(places, int(is_kept.sum())) for tally in tallies]
    model.settings, model.classes, model.class_weights = settings, model.classes[is_kept], class_weights[is_kept]
    # Additions are made from the sample, and would hold the rows until the next tuning.
    can_wait = is_kept.all() and not (model.tuning and model.tuning.additions)
    model.note_change(batch.totals.sum() if can_wait else np.inf)
    return offered.sketch


def _forget_in_tuning(model: Model, gone: Sample, places: Array) -> None:
    """`places` has each class's new place, or -1."""
    sample = model.sample or Sample.empty(len(places))
    sketches = [sample.sketch, *(lot.sketch for lot in model.lots)]
    shares, may_hold = lots.shares_among(sketches, gone.sketch), lots.may_hold(sketches, gone.sketch)
    if len(sample) and may_hold[0]:
        sample = Sample.joined([sample, gone], signs=(1.0, -1.0))
    model.sample = sample.with_classes(places, int((places >= 0).sum()))
    # An addition that is no count was fitted to the first lot that weighs it.
    latest_first = zip(model.lots[::-1], may_hold[:0:-1], strict=True)
    is_touched = {name: may for lot, may in latest_first for name in lot.blend.weights}

    def without_rows(addition: Addition, data: Data, labels: Labels) -> Addition | None:
        return addition.without_rows(data, labels) if addition.is_counted or is_touched.get(addition.id) else addition

    additions = revised(model.additions, gone, without_rows)
    model.additions = {name: one.with_classes(places, int((places >= 0).sum())) for name, one in additions.items()}
    biases = {bias_id(label) for label in model.classes[places < 0]}
    model.lots = tuple(
        lot.changed(lambda summary: replace(summary, loss=summary.loss.without(biases)))
        for lot in lots.without(model.lots, shares[1:])
    )
