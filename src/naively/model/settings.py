"""What the user asked for, checked once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from naively.additions.join import MOST_AXES
from naively.arrays import Array
from naively.columns.cells import spell
from naively.columns.table import Name, fold_name
from naively.errors import InputError, listing, suggest
from naively.families.family import Family, check_amount
from naively.families.naming import IGNORE, as_family

# Stands for the columns that are not named.
EVERY_OTHER = "*"
Priors = str | Mapping[Any, float] | tuple[float, ...] | None


@dataclass(frozen=True)
class Settings:
    # Families by name, where None ignores a column; and one for the rest, which are otherwise inferred.
    every_column: Family | None = None
    by_column: Mapping[Name, Family | None] = field(default_factory=dict)
    alpha: float | None = None
    tune: bool = True
    priors: Priors = None
    costs: Mapping[tuple[Any, Any], float] = field(default_factory=dict)
    joins: Literal["auto", False] | tuple[tuple[Name, ...], ...] = "auto"

    @classmethod
    def of(
        cls,
        columns: Any = None,
        alpha: Any = None,
        tune: Any = True,
        priors: Any = None,
        costs: Any = None,
        joins: Any = "auto",
    ) -> Self:
        """From the arguments of `NaiveBayes`."""
        given = columns if isinstance(columns, Mapping) else {} if columns is None else {EVERY_OTHER: columns}
        by_column = {_column_name(name): as_family(family) for name, family in given.items()}
        if (every_column := by_column.pop(EVERY_OTHER, None)) is None and EVERY_OTHER in given:
            raise InputError('"ignore" cannot be the family of every column. Name the columns to ignore.')
        if not isinstance(tune, bool | np.bool_):
            raise InputError(f"tune is {tune!r}. Give True or False.")
        alpha = None if alpha is None else check_amount("alpha", alpha)
        return cls(
            every_column,
            by_column,
            alpha,
            bool(tune),
            _check_priors(priors),
            _check_costs(costs),
            _check_joins(joins, bool(tune)),
        )

    @property
    def columns(self) -> Any:
        """As `NaiveBayes` takes them."""
        named = {name: family or IGNORE for name, family in self.by_column.items()}
        return named | ({EVERY_OTHER: self.every_column} if self.every_column else {}) if named else self.every_column

    def check_labels(self, classes: Array) -> None:
        """Refuse priors and costs for a class that does not exist, which is usually a slip of spelling."""
        named = [("costs", label) for pair in self.costs for label in pair]
        named += [("priors", label) for label in self.priors] if isinstance(self.priors, Mapping) else []
        known = _places(classes) if named else {}
        for option, label in named:
            if spell(label) not in known:
                raise InputError(f'{option} names the class "{label}", which no row has. {suggest(label, classes)}')

    def prior(self, classes: Array, class_weights: Array) -> Array:
        if self.priors is None:
            shares = class_weights
        elif self.priors == "uniform":
            shares = np.ones(len(classes))
        elif isinstance(self.priors, Mapping):
            given = {spell(label): share for label, share in self.priors.items()}
            if absent := [label for label in _places(classes) if label not in given]:
                raise InputError(
                    f"priors has no probability for the class {listing(absent)}. Give one for every class."
                )
            shares = np.array([given[label] for label in _places(classes)])
        elif len(shares := np.array(self.priors)) != len(classes):
            raise InputError(f"priors has {len(shares)} probabilities for {len(classes)} classes: {listing(classes)}.")
        if not shares.any():
            raise InputError(f"priors gives no probability to any class seen so far: {listing(classes)}.")
        normalised: Array = shares / shares.sum()
        return normalised

    def log_prior(self, classes: Array, class_weights: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.prior(classes, class_weights))

    def cost_matrix(self, classes: Array) -> Array | None:
        """The cost of each (true, predicted) pair, if any was given. Other mistakes cost 1."""
        if not self.costs:
            return None
        matrix, places = 1 - np.eye(len(classes)), _places(classes)
        for (true, predicted), cost in self.costs.items():
            if spell(true) in places and spell(predicted) in places:
                matrix[places[spell(true)], places[spell(predicted)]] = cost
        return matrix


def _places(classes: Array) -> dict[str | None, int]:
    return {spell(label): place for place, label in enumerate(classes)}


def _column_name(name: Any) -> Name:
    return int(name) if isinstance(name, int | np.integer) else str(name)


def _check_joins(joins: Any, tune: bool) -> Literal["auto", False] | tuple[tuple[Name, ...], ...]:
    if isinstance(joins, bool | np.bool_) or (isinstance(joins, str) and joins == "auto"):
        return "auto" if joins else False
    is_listed = isinstance(joins, list | tuple) and all(isinstance(join, list | tuple) for join in joins)
    if not is_listed:
        raise InputError(f'joins is {joins!r}. Give "auto", False, or a list such as [("tenure", "Contract")].')
    if joins and not tune:
        raise InputError("The textbook model has no joins. Leave tuning on, or name none.")
    for join in joins:
        if not 1 < len(join) == len(set(map(fold_name, join))) <= MOST_AXES:
            raise InputError(f"Cannot join {listing(join)}. A join has from 2 to {MOST_AXES} different columns.")
    return tuple(tuple(map(_column_name, join)) for join in joins)


def _check_priors(priors: Any) -> Priors:
    if priors is None or (isinstance(priors, str) and priors == "uniform"):
        return priors
    if isinstance(priors, str) or not isinstance(priors, Iterable):
        raise InputError(
            f'priors is {priors!r}. Give "uniform", or a probability for each class, or None to learn them.'
        )
    by_label = dict(priors.items()) if hasattr(priors, "items") else None
    shares = tuple(check_amount("A prior", share) for share in (priors if by_label is None else by_label.values()))
    if abs(sum(shares) - 1) > 0.011:  # 0.33 three times is near enough
        raise InputError(f"The priors add up to {sum(shares):g}. Make them add up to 1.")
    return shares if by_label is None else dict(zip(by_label, shares, strict=True))


def _check_costs(costs: Any) -> dict[tuple[Any, Any], float]:
    if costs is None:
        return {}
    if not isinstance(costs, Mapping) or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in costs):
        raise InputError('costs must map (true, predicted) pairs to numbers, as in {("no", "yes"): 10}.')
    return {pair: check_amount(f"The cost of {pair}", cost) for pair, cost in costs.items()}
