"""Adding models together."""

import copy
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import reduce
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.columns.kinds import FEWEST_FOR_ID, SetAside
from naively.columns.labels import unite_classes
from naively.columns.reading import Kind, Source
from naively.columns.table import Name, fold_name
from naively.errors import InputError, listing
from naively.families.part import Part
from naively.model.gaps import sample_with_gaps, with_gaps
from naively.model.model import Model
from naively.model.promotion import Counting, are_numbers, as_category
from naively.model.schema import Schema
from naively.model.settings import Settings
from naively.tallies import Counts, Histogram, Moments, Tally
from naively.tuning.lots import together
from naively.tuning.sample import Sample
from naively.tuning.sieve import united
from naively.tuning.state import Choice, Tuning

_SETTING_NAMES = {"every_column": "columns", "by_column": "columns"}


def merge(models: Sequence[Model]) -> Model:
    """A new model, as if it had seen the rows of all. They are left as they were."""
    if not models:
        raise InputError("There are no models to merge.")
    models = [model.copy() for model in models]
    # A model without additions can join one that has some.
    settings = next((model.settings for model in models if model.settings.joins is not False), models[0].settings)
    merged = Model(settings, target=next(filter(None, (model.target for model in models)), None))
    for model in models:
        _check_settings(settings, replace(model.settings, joins=model.settings.joins or settings.joins))
    names = _united_names(models)
    merged.classes = reduce(unite_classes, (model.classes for model in models))
    widened = sorted(models, key=lambda model: -model.class_weights.sum())
    for model in widened:
        model.widen(merged.classes)
    merged.class_weights = np.sum([model.class_weights for model in widened], axis=0)
    _agree_on_codes(widened)
    _agree_on_texts(widened)
    reasons = {names[folded]: why for folded, why in _left_out(widened).items()}
    found: dict[tuple[Any, ...], list[tuple[Part, Tally, Choice | None]]] = {}
    samples = []
    for model in widened:
        merged.lots = together(merged.lots, model.lots_among(merged.class_weights))
        samples += [model.sample] if model.sample is not None else []
        for at, (part, tally) in enumerate(zip(model.schema.parts, model.tallies, strict=True)):
            if not isinstance(part.columns, range):
                part = replace(part, columns=[names[fold_name(name)] for name in part.columns])
            is_block = isinstance(tally, Moments) or part.kind is Kind.COUNTS
            if is_block or part.columns[0] not in reasons:
                choice = model.tuning.choices[at] if model.tuning and at < len(model.tuning.choices) else None
                found.setdefault((None if is_block else part.columns[0], part.kind, part.family.id), []).append(
                    (part, tally, choice)
                )
    joined = [
        (_joined(pieces, reasons, widened), next(filter(None, (choice for _, _, choice in pieces)), None))
        for pieces in found.values()
    ]
    parts, merged.tallies = (
        tuple(part for (part, _), _ in joined if part.columns),
        [tally for (part, tally), _ in joined if part.columns],
    )
    merged.schema = _schema(
        models[0].schema.names if isinstance(models[0].schema.names, range) else list(names.values()), parts, reasons
    )
    title = next(filter(None, (model.schema.title for model in models)), None)
    readings = {names[fold_name(name)]: one for model in widened[::-1] for name, one in model.schema.readings.items()}
    merged.schema = replace(merged.schema, title=title, readings=readings)
    merged.sample = Sample.joined([sample_with_gaps(one, parts) for one in samples], merged.room) if samples else None
    sources = {part.source for part in parts}
    additions = united(model.additions for model in widened).items()
    merged.additions = {name: one for name, one in additions if sources.issuperset(one.addition.sources)}
    if merged.settings.tune:
        # The largest model's options stand until there are rows to choose by.
        choices = [choice or Choice(part.family, np.ones(1)) for (part, _), choice in joined if part.columns]
        merged.tuning = Tuning(choices, np.empty(0), merged.lots, 0.0) if any(choice for _, choice in joined) else None
    return merged


def _agree_on_codes(models: Sequence[Model]) -> None:
    """A few rows can make numbers of codes such as 113803 and PC 17599. They become what they are in other models."""
    parts = [(part, tally) for model in models for part, tally in zip(model.schema.parts, model.tallies, strict=True)]
    worded = {fold_name(part.columns[0]): part.kind for part, _ in parts if part.kind in (Kind.CATEGORY, Kind.TEXT)}
    numbers = {fold_name(part.columns[0]) for part, tally in parts if isinstance(tally, Histogram)}
    for folded in sorted(numbers.intersection(worded)):
        # A second view of a number counts the same rows again.
        own = [
            tally
            for part, tally in parts
            if fold_name(part.columns[0]) == folded and (isinstance(tally, Histogram) or part.kind is Kind.CATEGORY)
        ]
        if worded[folded] is Kind.CATEGORY and are_numbers(folded, own):
            continue
        for model in models:
            for name in (name for name in model.schema.needed if fold_name(name) == folded):
                counting = Counting(model.schema, model.tallies, model.sample)
                model.recount(Source((name,), Kind.NUMBER), as_category(counting, name, model.settings))


def _agree_on_texts(models: Sequence[Model]) -> None:
    """What is text in one model becomes text in all."""
    parts = [part for model in models for part in model.schema.parts]
    texts = {fold_name(part.columns[0]) for part in parts if part.kind is Kind.TEXT}
    for model in models:
        for name in model.categories():
            if fold_name(name) in texts:
                model.reconsider(name, is_text=True)


def _left_out(largest_first: Sequence[Model]) -> dict[str, SetAside]:
    """By folded name. A few rows can be all different by chance, so a model that has seen more can keep an id."""
    reasons: dict[str, SetAside] = {
        fold_name(name): why
        for model in largest_first
        for name, why in model.schema.set_aside.items()
        if why != SetAside.EMPTY
    }
    judges = [largest_first[0], *(model for model in largest_first if model.class_weights.sum() >= FEWEST_FOR_ID)]
    kept = {fold_name(name) for model in judges for name in model.schema.needed} if reasons else ()
    return {name: why for name, why in reasons.items() if name not in kept}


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
    pieces: list[tuple[Part, Tally, Choice | None]], left_out: dict[Name, SetAside], models: Sequence[Model]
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
    if len(pieces) < len(models) and not isinstance(total, Moments):
        total = with_gaps(first, total, ((model.schema, model.class_weights) for model in models))
        if isinstance(total, Counts) and first.family.components and first.kind is Kind.TEXT:
            total.is_partial = True  # a view that only some of the models took
    return replace(first, columns=columns), first.family.bounded(total)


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


def _schema(names: Sequence[Name], parts: tuple[Part, ...], reasons: dict[Name, SetAside]) -> Schema:
    if isinstance(names, range) and any(part.columns == names for part in parts):
        return Schema(names, parts=parts)
    kinds: dict[Name, Kind] = {}
    for part in parts:
        for name in part.columns:
            if kinds.setdefault(name, part.kind) is not part.kind:
                raise InputError(
                    f'Cannot merge: column "{name}" is a {kinds[name]} in one model and a {part.kind} in another, as '
                    "the rows of each suggested. Correct any cells that are unlike the rest, or train them all with "
                    f'one family for it: --column "{name}=categorical", or columns={{{name!r}: "categorical"}}.'
                )
    return Schema(names, {name: reasons.get(name, SetAside.EMPTY) for name in names if name not in kinds}, parts=parts)
