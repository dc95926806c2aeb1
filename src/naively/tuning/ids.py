"""The names of tuning's parameters. Model files store them, so they are made only of what those store too."""

import json
from typing import Any

from naively.columns.cells import spell
from naively.columns.table import Name
from naively.families.part import Part

_OWN = "own "


def own_id(column: Name, family: str, component: int) -> str:
    """Of a weight that one column has to itself. `family` is a family's id."""
    return f"{_OWN}{json.dumps(column)} {family} {component}"


def is_own(parameter: str) -> bool:
    return parameter.startswith(_OWN)


def shared_id(family: str, component: int, gate: int) -> str:
    return f"shared {family} {component} {gate}"


def statistics_id(column: Name, family: str) -> str:
    return f"{json.dumps(column)} {family}"


def part_id(part: Part) -> str:
    return statistics_id(part.columns[0], part.family.id)


def bias_id(label: Any) -> str:
    return f"class {spell(label)}"
