"""Labels and families as JSON values, and back again."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from naively.errors import InputError
from naively.families.family import Family
from naively.families.naming import STORED_FAMILIES, make_family

# Labels that JSON has no type for: the type, how to write one, and how to read it. A datetime is also a date.
_LABEL_TYPES: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
}


def plain(values: Sequence[Any]) -> list[Any]:
    return [_plain_value(value.item() if isinstance(value, np.generic) else value) for value in values]


def _plain_value(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple):
        return plain(value)
    for tag, (kind, write, _) in _LABEL_TYPES.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    raise InputError(f"A label of type {type(value).__name__} cannot be saved. Train with strings or whole numbers.")


def label_of(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    ((tag, text),) = stored.items()
    return _LABEL_TYPES[tag][2](text)


def describe_family(family: Family) -> dict[str, Any]:
    options = family.options().items()
    return {"name": family.name} | {
        name: dict(value) if isinstance(value, Mapping) else plain([value])[0] for name, value in options
    }


def rebuild_family(stored: Mapping[str, Any]) -> Family:
    return make_family(
        stored["name"], {name: value for name, value in stored.items() if name != "name"}, STORED_FAMILIES
    )
