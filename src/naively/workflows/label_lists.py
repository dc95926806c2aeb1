"""Several labels in one cell of a file: a list, or a string with a separator."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import Array
from naively.columns.reading import is_string, spelled
from naively.columns.table import Name
from naively.errors import InputError
from naively.model.model import Model
from naively.model.settings import Settings
from naively.model.tagger import Tagger
from naively.readers.request import Request

Result = TypeVar("Result")

# A list as Python or JSON writes it, which is how one reaches a CSV file.
_BRACKETS, _QUOTES = r"(?s)^\s*\[(.*)\]\s*$", r"""(?s)^(?:'(.*)'|"(.*)")$"""
_QUOTED = r"""(?:'[^']*'|"[^"]*")"""
# NumPy leaves out the commas. Without quotes it may be a range, such as [0, 10].
_WRITTEN_LIST = rf"^\[\s*(?:{_QUOTED}(?:,?\s*{_QUOTED})*)?\s*\]$"
_BETWEEN_QUOTED = r"""['"],?\s+['"]|['"],['"]"""
# Each with the fewest classes that make it suspect. Names of classes often have a space, a slash or a dash.
_SEPARATORS = {"|": 3, ",": 3, ";": 3, "+": 10, "&": 10, "/": 30, ":": 30, " ": 30}
# Labels look joined if this share of their parts are also met elsewhere.
_MOSTLY = 0.5


class SeveralLabels(InputError):
    """Rows of several labels were given to a model of one class a row."""


def with_new_model(
    settings: Settings, target: str | None, request: Request, job: Callable[[Model, Request], Result]
) -> Result:
    """Do a job with a blank model of one class a row; or again with one of several labels, once a row has several."""
    # The second reading would say it all again.
    request = replace(request, tell=cache(request.tell))
    try:
        return job(Model(settings, target=target or "label"), request)
    except SeveralLabels:
        return job(Tagger(settings, target=target or "label", separator=request.label_separator), request)


def are_written_lists(cells: pa.Array) -> bool:
    """Whether each is a list of strings, as pandas saves one in CSV."""
    is_bracketed = is_string(cells.type) and pc.all(pc.starts_with(cells, "[")).as_py()
    return bool(is_bracketed and pc.all(pc.match_substring_regex(cells, _WRITTEN_LIST)).as_py())


def split_labels(cells: pa.Array, separator: str | None, target: Name) -> tuple[Array, pa.Array]:
    """How many labels each row has, and all of them as strings. A cell that is missing has none."""
    if not pa.types.is_nested(cells.type):
        cells = spelled(cells).cast(pa.large_string())
        if are_written_lists(cells):
            inner = pc.replace_substring_regex(cells, r"""^\[\s*['"]?|['"]?\s*\]$""", "")
            cells = pc.split_pattern_regex(inner, _BETWEEN_QUOTED)
        elif separator:
            cells = pc.split_pattern(pc.replace_substring_regex(cells, _BRACKETS, r"\1"), separator)
        else:
            cells = pa.LargeListArray.from_arrays(np.arange(len(cells) + 1), cells)
    if not hasattr(cells, "value_lengths") or pa.types.is_nested(cells.type.value_type):
        raise InputError(f'"{target}" holds {cells.type}. Give a label, or a list of labels, for each row.')
    rows = np.repeat(np.arange(len(cells)), cells.value_lengths().fill_null(0).to_numpy())
    labels = pc.utf8_trim_whitespace(spelled(cells.flatten()).cast(pa.large_string()))
    labels = pc.replace_substring_regex(labels, _QUOTES, r"\1\2") if separator else labels
    is_label = pc.not_equal(labels, "").fill_null(False)
    return np.bincount(rows[is_label.to_numpy(zero_copy_only=False)], minlength=len(cells)), labels.filter(is_label)


def note_on_joined(distinct: pa.Array, target: Name, known: Array) -> str | None:
    """What to say if some different labels, of which the model has not met all, look like sets of fewer labels."""
    if not is_string(distinct.type) or set(known.tolist()).issuperset(labels := distinct.to_pylist()):
        return None
    for separator, fewest in _SEPARATORS.items():
        sets = [_parts(label, separator) for label in labels]
        seen = Counter(part for parts in sets for part in parts)
        joined = {label: parts for label, parts in zip(labels, sets, strict=True) if len(parts) > 1}
        is_met_again = [seen[part] > 1 for parts in joined.values() for part in parts]
        # Sets of labels outnumber the labels, where the words of names outnumber the names.
        if joined and len(labels) >= max(fewest, len(seen)) and np.mean(is_met_again) > _MOSTLY:
            option = "space" if separator == " " else f'"{separator}"'
            return (
                f'"{target}" has values such as "{next(iter(joined))}", and each different one is taken whole: '
                f"{len(labels):,} of them. If they are {len(seen):,} labels, several a row, "
                f"give --label-separator {option}."
            )
    return None


def _parts(label: str, separator: str) -> set[str]:
    return {part.strip(" '\"") for part in re.sub(_BRACKETS, r"\1", label).split(separator)} - {""}
