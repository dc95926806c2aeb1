"""Subtracting rows from a model, and adding models together."""

import copy
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import reduce
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.columns.cells import spell
from naively.columns.kinds import Unusable
from naively.columns.labels import unite_classes
from naively.columns.reading import Kind
from naively.columns.table import Name, Table, fold_name
from naively.errors import InputError, listing
from naively.model import Model, labelled_rows
from naively.schema import Part, Schema
from naively.settings import Settings
from naively.tallies import CannotForget, Counts, Moments, Tally
from naively.tallies.tally import remainder
from naively.tuning.features import sample_size
from naively.tuning.sample import Sample
from naively.tuning.state import Choice, Tuning

_SETTING_NAMES = {"every_column": "columns", "by_column": "columns"}


def forget(model: Model, table: Table, labels: Any, weights: Any = None) -> None:
    """Take out rows that were learned. If the counts show that they were not, the model stays as it was."""
    table, own_classes, batch = labelled_rows(table, labels, weights)
    if not table.n_rows:
        return
    if len(unite_classes(model.classes, own_classes)) > len(model.classes):
        raise InputError(
            f"Cannot forget these rows: the model never learned {listing(np.setdiff1d(own_classes, model.classes))}."
        )
    batch = batch.among(own_classes, model.classes)
    data, tallies, place = model.schema.read(table := model.schema.align(table)), [], "their labels"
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
    if model.sample is not None:
        sample = Sample.joined([model.sample, Sample.of(data, batch)], len(model.sample), (1.0, -1.0))
        model.sample = sample.with_classes(places, int(is_kept.sum()))
    gone_names = {f"class {spell(label)}" for label in model.classes[~is_kept]}
    model.memory = replace(
        model.memory, loss=model.memory.loss.over([name for name in model.memory.loss.names if name not in gone_names])
    )
    model.tallies = tallies if is_kept.all() else [tally.with_classes(places, int(is_kept.sum())) for tally in tallies]
    model.settings, model.classes, model.class_weights = settings, model.classes[is_kept], class_weights[is_kept]
    model.note_change(batch.totals.sum() if is_kept.all() else np.inf)


def merge(models: Sequence[Model]) -> Model:
    """A new model, as if it had seen the rows of all. They are left as they were."""
    if not models:
        raise InputError("There are no models to merge.")
    for model in models[1:]:
        _check_settings(models[0].settings, model.settings)
    names = _united_names(models)
    merged = Model(models[0].settings, target=next(filter(None, (model.target for model in models)), None))
    merged.classes = reduce(unite_classes, (model.classes for model in models))
    widened = [Model(**vars(model)) for model in sorted(models, key=lambda model: -model.class_weights.sum())]
    for model in widened:
        model.widen(merged.classes)
    merged.class_weights = np.sum([model.class_weights for model in widened], axis=0)
    # What one model took for an id, or was told to ignore, is left out of all.
    reasons = {
        names[fold_name(name)]: why
        for model in models
        for name, why in model.schema.set_aside.items()
        if why != Unusable.EMPTY.value
    }
    found: dict[tuple[Any, ...], list[tuple[Part, Tally, Choice | None]]] = {}
    samples = []
    for model in widened:
        merged.memory += model.memory.among(merged.class_weights, model.class_weights == 0)
        samples += [model.sample] if model.sample is not None else []
        for at, (part, tally) in enumerate(zip(model.schema.parts, model.tallies, strict=True)):
            if not isinstance(part.columns, range):
                part = replace(part, columns=[names[fold_name(name)] for name in part.columns])
            is_block = isinstance(tally, Moments) or part.kind is Kind.COUNTS
            if is_block or part.columns[0] not in reasons:
                choice = model.tuning.choices[at] if model.tuning and at < len(model.tuning.choices) else None
                found.setdefault((None if is_block else part.columns[0], part.kind, repr(part.family)), []).append(
                    (part, tally, choice)
                )
    joined = [(_joined(pieces, reasons, len(models)), pieces[0][2]) for pieces in found.values()]
    parts, merged.tallies = (
        tuple(part for (part, _), _ in joined if part.columns),
        [tally for (part, tally), _ in joined if part.columns],
    )
    merged.schema = _schema(
        models[0].schema.names if isinstance(models[0].schema.names, range) else list(names.values()), parts, reasons
    )
    merged.sample = Sample.joined(samples, sample_size(parts, len(merged.classes))) if samples else None
    if merged.settings.tune:
        # The largest model's options stand until there are rows to choose by.
        choices = [choice or Choice(part.family, np.ones(1)) for (part, _), choice in joined if part.columns]
        merged.tuning = (
            Tuning(choices, np.empty(0), merged.memory, 0.0) if any(choice for _, choice in joined) else None
        )
    return merged


def _check_settings(first: Settings, other: Settings) -> None:
    for field in fields(Settings):
        if (mine := getattr(first, field.name)) != (theirs := getattr(other, field.name)):
            name = _SETTING_NAMES.get(field.name, field.name)
            raise InputError(
                f"Cannot merge models whose {name} setting differs: {mine!r} and {theirs!r}. Train them alike."
            )


def _united_names(models: Sequence[Model]) -> dict[str, Name]:
    """Every column, by its folded name. Columns without names need no list, unless some are not in a block."""
    first = models[0].schema.names
    for model in models[1:]:
        if range in (type(first), type(model.schema.names)) and first != model.schema.names:
            raise InputError("Cannot merge models whose columns differ, when they have no names to match them by.")
        if not isinstance(first, range) and not set(map(fold_name, first)) & set(map(fold_name, model.schema.names)):
            raise InputError(
                f"Cannot merge models whose columns differ: {listing(first)} and {listing(model.schema.names)}."
            )
    names: dict[str, Name] = {}
    for model in models:
        is_one_block = (
            all(isinstance(part.columns, range) for part in model.schema.parts) and not model.schema.set_aside
        )
        for name in () if is_one_block else model.schema.names:
            names.setdefault(fold_name(name), name)
    return names


def _joined(
    pieces: list[tuple[Part, Tally, Choice | None]], left_out: dict[Name, str], n_models: int
) -> tuple[Part, Tally]:
    first = pieces[0][0]
    columns = first.columns
    if not isinstance(columns, range):
        columns = [
            name
            for name in dict.fromkeys(name for part, _, _ in pieces for name in part.columns)
            if name not in left_out
        ]
    tallies = [tally if part.columns == columns else _over(columns, part, tally) for part, tally, _ in pieces]
    total = reduce(lambda sum_, tally: sum_.plus(tally), tallies[1:], copy.deepcopy(tallies[0]))
    if isinstance(total, Counts) and first.family.ways and first.kind is Kind.TEXT and len(pieces) < n_models:
        total.is_partial = True  # a view that only some of the models took
    return replace(first, columns=columns), total


def _over(columns: Sequence[Name], part: Part, tally: Tally) -> Tally:
    """A block's tally, laid out for these columns."""
    places = {name: place for place, name in enumerate(part.columns)}
    mine: Array = np.array([places.get(name, -1) for name in columns], np.int64)
    if isinstance(tally, Moments):
        return Moments(np.pad(tally.sums, ((0, 0), (0, 0), (0, 1)))[:, :, mine])
    if not isinstance(tally, Counts) or set(columns) != set(part.columns):
        raise InputError(
            f"Cannot merge models whose columns of counts differ: {listing(set(columns) ^ set(part.columns))}."
        )
    result = Counts.of_table(
        tally.dense().reshape(-1, len(mine), tally.n_classes)[:, mine].reshape(-1, tally.n_classes)
    )
    result.rows = tally.rows
    return result


def _schema(names: Sequence[Name], parts: tuple[Part, ...], reasons: dict[Name, str]) -> Schema:
    if isinstance(names, range) and any(part.columns == names for part in parts):
        return Schema(names, parts)
    kinds: dict[Name, Kind] = {}
    for part in parts:
        for name in part.columns:
            if kinds.setdefault(name, part.kind) is not part.kind:
                raise InputError(
                    f'Cannot merge: column "{name}" is a {kinds[name]} in one model and a {part.kind} in another. '
                    "Give it the same family in the columns setting of both."
                )
    return Schema(names, parts, {name: reasons.get(name, Unusable.EMPTY.value) for name in names if name not in kinds})
