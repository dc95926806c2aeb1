"""What a user should be told about a model that has just learned."""

from collections import defaultdict
from collections.abc import Iterator

from naively.arrays import Array
from naively.columns.kinds import SetAside
from naively.columns.table import Origin, fold_name
from naively.errors import listing
from naively.model.model import Model
from naively.model.schema import Schema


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
