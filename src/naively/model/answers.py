"""Labels that were left among the columns, as in `fit(frame, frame.label)`."""

from dataclasses import replace
from typing import Any

from naively.columns.containers import as_table
from naively.columns.reading import spelled
from naively.columns.table import Table
from naively.errors import listing
from naively.model.model import Model


def set_answers_aside(model: Model, table: Table, y: Any) -> str | None:
    """For a model that has yet to learn: the columns that `y` has under the same name, unless they were given a family.

    It returns what the user should be told, if anything.
    """
    name = getattr(y, "name", None)
    if model.schema.names or not table.is_named or not (isinstance(name, str) or hasattr(y, "columns")):
        return None
    answers = as_table({name: y} if isinstance(name, str) else y)
    shared = (one for one in answers.names if one in table.positions and one not in model.settings.by_column)
    copies = [one for one in shared if spelled(table.column(one)).equals(spelled(answers.column(one)))]
    if not copies or len(copies) == len(table.names):
        return None
    ignoring = {**model.settings.by_column, **dict.fromkeys(copies)}
    model.schema = model.schema.extended(table, replace(model.settings, by_column=ignoring))
    return f"X holds the answers of y in {listing(copies)}, which the model sets aside."
