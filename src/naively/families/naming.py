"""Families by name: "gaussian", or with options, "binned(edges=[10, 20], names=[small, medium, large])"."""

import ast
from collections.abc import Mapping
from dataclasses import fields
from functools import lru_cache
from typing import Any

from naively import families
from naively.errors import InputError, suggest
from naively.families.blended import BlendedCategories, BlendedCodes, BlendedNumbers, BlendedTokens, Calendar
from naively.families.family import Family

IGNORE = "ignore"
FAMILIES: dict[str, type[Family]] = {getattr(families, name).name: getattr(families, name) for name in families.__all__}
# Only tuning chooses these, so they are met in stored models alone.
STORED_FAMILIES = FAMILIES | {
    family.name: family for family in (BlendedCategories, BlendedCodes, BlendedNumbers, BlendedTokens, Calendar)
}
_CONSTANTS = {"true": True, "false": False}


def as_family(given: Any) -> Family | None:
    """A family from itself, its class or its spelling. None means that the column is ignored."""
    if isinstance(given, Family):
        return given
    if isinstance(given, type) and issubclass(given, Family):
        return given()
    if not isinstance(given, str):
        raise InputError(f"{given!r} is not a family. {suggest(given, [*FAMILIES, IGNORE])}")
    name, bracket, _ = given.partition("(")
    name = name.strip().lower()
    return None if name == IGNORE else make_family(name, _options(given) if bracket else {})


def make_family(name: str, options: Mapping[str, Any], among: Mapping[str, type[Family]] = FAMILIES) -> Family:
    if name not in among:
        raise InputError(f'There is no family called "{name}". {suggest(name, [*FAMILIES, IGNORE])}')
    kind = among[name]
    # A wide model has thousands of parts with a few families between them.
    if all(isinstance(value, str | float) for value in options.values()):
        return _made_once(kind, *options.items())
    return _made(kind, *options.items())


def _made(kind: type[Family], *options: tuple[str, Any]) -> Family:
    allowed = [field.name for field in fields(kind)]
    for option, _ in options:
        if option not in allowed:
            hint = suggest(option, allowed) if allowed else "It has none."
            raise InputError(f'"{kind.name}" has no option "{option}". {hint}')
    return kind(**dict(options))


_made_once = lru_cache(_made)


class _BareWords(ast.NodeTransformer):
    """Lets a word go without quotes, which shells make awkward."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_CONSTANTS.get(node.id, node.id))


def _options(spelling: str) -> dict[str, Any]:
    try:
        call = ast.parse(spelling.strip(), mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return {str(option.arg): ast.literal_eval(_BareWords().visit(option.value)) for option in call.keywords}
    except (SyntaxError, ValueError, TypeError, RecursionError):
        pass
    raise InputError(
        f'Cannot read the options in "{spelling}". Write them like this: multinomial(ngrams=2, stem=english)'
    )
