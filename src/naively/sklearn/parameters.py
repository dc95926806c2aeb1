"""What each parameter of the drop-in classes may be. scikit-learn's own checks of this are private."""

from collections.abc import Callable
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

from naively.errors import InputError

Rule = tuple[str, Callable[[Any], bool]]

AMOUNT: Rule = "a finite number that is not negative", lambda value: isinstance(value, Real) and 0 <= float(value) < inf
_COUNT: Rule = "a positive integer", lambda value: isinstance(value, Integral) and int(value) >= 1
_ARRAY: Rule = "an array-like", lambda value: np.ndim(value) > 0 or isinstance(value, np.ndarray)
_BOOLEAN: Rule = "a boolean", lambda value: isinstance(value, bool | np.bool_)
_NONE: Rule = "None", lambda value: value is None

RULES = {
    "alpha": [AMOUNT, _ARRAY],
    "binarize": [AMOUNT, _NONE],
    "class_prior": [_NONE, _ARRAY],
    "fit_prior": [_BOOLEAN],
    "force_alpha": [_BOOLEAN],
    "min_categories": [_NONE, _COUNT, _ARRAY],
    "norm": [_BOOLEAN],
    "priors": [_NONE, _ARRAY],
    "var_smoothing": [AMOUNT],
}


def check_parameters(estimator: object, rules: dict[str, list[Rule]]) -> None:
    """Each parameter that the estimator has must meet one of its rules."""
    for name, value in vars(estimator).items():
        if name in rules and not any(holds(value) for _, holds in rules[name]):
            allowed = " or ".join(words for words, _ in rules[name])
            owner = type(estimator).__name__
            raise InputError(f"The {name!r} parameter of {owner} must be {allowed}. Got {value!r} instead.")
