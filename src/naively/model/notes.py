"""What a user should be told about a model that has just learned."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from naively.arrays import Array, frozen
from naively.columns.kinds import SetAside
from naively.columns.reading import Kind
from naively.columns.table import Name, Origin, fold_name
from naively.errors import listing
from naively.kernels import counting
from naively.model.model import Model
from naively.model.schema import Schema
from naively.tallies import Counts, Histogram, Moments

# A column gives the answer away if it leaves under this share of the errors of always answering the commonest class.
# The best honest column of the benchmark tables, a mushroom's odour, leaves 3%.
_LEAK = 0.025
# With fewer rows outside the commonest class, a perfect column may be luck, or a textbook's exercise.
_FEWEST_OTHERS = 30
# Where only moments are kept: how many deviations of each class must lie between neighbouring means.
_FAR_APART = 4


def notes_on(model: Model, origin: Origin, schema_before: Schema, classes_before: Array) -> Iterator[str]:
    for name, why in model.schema.set_aside.items():
        if why == SetAside.ID and name not in schema_before.set_aside:
            cure = f"To use it, give it a family, as in {origin.choose_family(name, 'categorical')}."
            yield f'Column "{name}" looks like an id, so it is set aside. {cure}'
    has_names = not isinstance(model.schema.names, range)
    if has_names and not schema_before.names and model.target in model.schema.needed:
        yield f'X has a column "{model.target}", which is also the name of y. If it holds the answers, drop it.'
    if len(model.classes) > len(classes_before) and model.classes.dtype.kind in "OUT":
        spellings, known = defaultdict(list), set(classes_before.tolist())
        for label in model.classes.tolist():
            spellings[fold_name(label)].append(label)
        for alike in spellings.values():
            if len(alike) > 1 and not known.issuperset(alike):
                yield f"The labels {listing(alike)} differ only in case or spaces, and are kept as separate classes."


def notes_on_leaks(model: Model, origin: Origin, n_rows: float) -> Iterator[str]:
    """For a model that has learned so many rows in all."""
    if len(model.schema.needed) < 2:
        return
    # The target under its own name has a note already.
    if leaks := [name for name in dict.fromkeys(_leaks(model, n_rows)) if name != model.target]:
        found = f"Column {listing(leaks)} alone" if len(leaks) == 1 else f"Each of the columns {listing(leaks)}"
        cure = f"leave it out with {origin.choose_family(leaks[0], 'ignore')}"
        yield f"{found} all but gives the answer away. If it is known only after the outcome, that is a leak: {cure}."


def _leaks(model: Model, n_rows: float) -> Iterator[Name]:
    """By the errors of a rule that reads one column (Holte, 1993), to which a gap is a value like any other."""
    weights = model.class_weights
    a_row, others = weights.sum() / n_rows, weights.sum() - weights.max()
    if others < _FEWEST_OTHERS * a_row:
        return
    needed = weights.sum() - _LEAK * others
    for part, tally in zip(model.schema.parts, model.tallies, strict=True):
        if isinstance(tally, Moments):
            yield from (part.columns[at] for at in np.flatnonzero(_are_parted(tally, weights, needed)).tolist())
        elif isinstance(tally, Histogram | Counts) and part.kind not in (Kind.TEXT, Kind.COUNTS):
            right, n_rules = _best_rules(tally)
            # Each further rule is charged a row, or else a column of ids would be perfect.
            right -= a_row * max(n_rules - len(weights), 0)
            if right + (weights - tally.class_sizes()).max() >= needed:
                yield part.columns[0]


def _best_rules(tally: Histogram | Counts) -> tuple[float, int]:
    """The weight that each value's commonest class gets right, and how many values or ranges that takes."""
    if isinstance(tally, Histogram):
        return counting.best_rules(frozen(tally.table))
    np.maximum.at(best := np.zeros(tally.n_keys), tally.cells.keys, tally.cells.counts)
    return best.sum(), int(np.count_nonzero(best))


def _are_parted(tally: Moments, weights: Array, needed: float) -> Array:
    """For each column, whether its values keep the classes apart, or its gaps do."""
    present, means, variances = tally.by_class
    order = np.argsort(means, axis=0), np.arange(means.shape[1])
    means, reach = means[order], _FAR_APART * np.sqrt(variances[order])
    gaps = (weights[:, None] - present).max(axis=0)
    is_apart = (means[1:] - reach[1:] > means[:-1] + reach[:-1]).all(axis=0)
    parted: Array = np.where(is_apart, present.sum(axis=0), present.max(axis=0)) + gaps >= needed
    return parted
