"""Bringing the description of a model from each released format to the next."""

import ast
import re
from typing import Any

from naively.families.naming import STORED_FAMILIES, make_family
from naively.tuning import ids

Description = dict[str, Any]

_FAMILIES_OF_1 = {"BlendedCategories": "blended categories", "BlendedNumbers": "blended numbers"}
_FAMILIES_OF_1 |= {"BlendedTokens": "blended tokens"}
_SET_ASIDE_OF_1 = {"is empty": "empty", "looks like an id": "id", "is ignored": "ignored"}
_COLUMN = r"""(-?\d+|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


def _family_id(spelling: str) -> str:
    """From the way that Python showed the family."""
    plain = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", spelling)
    call: Any = ast.parse(plain, mode="eval").body
    options = {option.arg: ast.literal_eval(option.value) for option in call.keywords}
    return make_family(_FAMILIES_OF_1.get(call.func.id, call.func.id.lower()), options, STORED_FAMILIES).id


def _parameter_id(name: str) -> str:
    if own := re.fullmatch(rf"(?s)own {_COLUMN} (.*) (\d+)", name):
        return ids.own_id(ast.literal_eval(own[1]), _family_id(own[2]), int(own[3]))
    if shared := re.fullmatch(r"(?s)shared (.*) (\d+) (\d+)", name):
        return ids.shared_id(_family_id(shared[1]), int(shared[2]), int(shared[3]))
    return name


def _statistics_id(name: str) -> str:
    _, column, family = re.split(f"^{_COLUMN} ", name)
    return ids.statistics_id(ast.literal_eval(column), _family_id(family))


def _from_1(description: Description) -> None:
    """Format 1 named parameters by Python's classes, and said in a sentence why a column was set aside."""
    description["set_aside"] = [(name, _SET_ASIDE_OF_1[why]) for name, why in description["set_aside"]]
    description["title"], description["readings"] = None, []
    description["settings"]["joins"] = False
    if tuning := description["tuning"]:
        summary = tuning.pop("memory") | {"loss": tuning.pop("loss")}
        summary["loss"]["names"] = list(map(_parameter_id, summary["loss"]["names"]))
        summary["score_statistics"] = {_statistics_id(name): totals for name, totals in tuning.pop("merits").items()}
        summary["inverse_temperature"] = summary.pop("sharpness")
        lot = {"summary": summary, "spare": None, "sketch": None, "learned": tuning["learned"], "left": 1}
        tuning["lots"], tuning["additions"] = [lot | {"blend": {"weights": {}, "shifts": {}, "gain": 0}}], []


_STEPS = (_from_1,)
VERSION = len(_STEPS) + 1


def migrate(description: Description) -> None:
    for step in _STEPS[description["version"] - 1 :]:
        step(description)
