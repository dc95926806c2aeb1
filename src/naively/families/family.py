"""What every family can do."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from naively.arrays import Array
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.errors import InputError
from naively.families.working import Factor, Likelihoods, Values, weighted_factor
from naively.scoring.term import Term
from naively.tallies import Tally

_WORD_LISTS = ("stop_words", "keywords")
_LEAST_WEIGHT_SHOWN = 0.005


@dataclass(frozen=True, kw_only=True, repr=False)
class Family(ABC):
    """How a column is modelled. It is frozen settings: it makes a tally from data, and a term from a tally."""

    # Its name and the names of its options are stored in model files.
    name: ClassVar[str]
    # Whether its numeric columns share one tally.
    pools_columns: ClassVar[bool] = False
    # The ways in which it reads one tally, if there are several. Each gets a weight.
    components: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:  # noqa: B027
        """Check the options."""

    @abstractmethod
    def reads(self, kind: Kind) -> Kind:
        """How to read a column that looks like this kind."""

    @abstractmethod
    def tally(self, data: Any, labels: Labels) -> Tally:
        """Count some rows. `data` is Spans for text and categories, and otherwise a (rows, columns) matrix."""

    @abstractmethod
    def term(self, tally: Any, source: Source, weights: Array) -> Term:
        """What scores new rows of the source, under `n_weights` weights."""

    @abstractmethod
    def restore(self, arrays: Mapping[str, Array], n_classes: int, source: Source) -> Tally:
        """A stored tally, checked to be one that this family could have made from the source."""

    @abstractmethod
    def held_out(self, tally: Any, data: Any, labels: Labels) -> Array:
        """The (rows, classes, weights) scores of rows that are in the tally, each as if it were not.

        `labels.weights` says how much of each row to take out.
        """

    def n_weights(self, width: int) -> int:
        """How many weights its term takes, for that many columns."""
        return len(self.components) or 1

    def takes_only_counts(self, kind: Kind) -> bool:
        """Whether a negative value in a column of that kind is an error."""
        return False

    def bounded(self, tally: Any) -> Any:
        """The tally, or a smaller one if it would otherwise grow with the data for ever."""
        return tally

    def with_alpha(self, alpha: float) -> Self:
        """With this smoothing, unless it has its own or needs none."""
        return self

    def settled(self) -> Self:
        """With whatever it takes from other libraries written out, so that a stored model cannot drift."""
        return self

    @property
    def view(self) -> str:
        """Which of a column's several tallies this is, or nothing."""
        return ""

    @property
    def is_main_view(self) -> bool:
        """Whether its values are the ones that people think of as the column's."""
        return not self.view

    def values(self, tally: Any, source: Source) -> Values | None:
        """The tally as named values with counts, if it is one of those."""
        return None

    def likelihoods(self, tally: Any, source: Source, column: int, most: int | None) -> Likelihoods:
        """P(value | class) in one of the source's columns, for all its values or the `most` commonest."""
        values = self.values(tally, source)
        return values.likelihoods(source.kind, column, most) if values else Likelihoods([], np.empty((0, 0)))

    def factors(self, tally: Any, values: Values | None, term: Any, data: Any, row: int) -> Iterator[Factor | str]:
        """One row's factors as a textbook works them out, and the names of whatever it skips."""
        yield weighted_factor(term, values, data, row)

    def recipe(self, weights: Array) -> list[str]:
        """What it is made of under these weights, for someone who knows the methods."""
        if self.components:
            shares = [(weights.sum(), self.view)] if self.view else zip(weights, self.components, strict=True)
            return [f"{weight:.2f} {name}" for weight, name in shares if weight >= _LEAST_WEIGHT_SHOWN]
        options = (
            f"{name}={f'{len(value)} words' if name in _WORD_LISTS else value}"
            for name, value in self.options().items()
        )
        return [f"{self.name}({', '.join(options)})".removesuffix("()")]

    def options(self) -> dict[str, Any]:
        """Those that differ from the defaults, by name."""
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) != field.default}

    @cached_property
    def id(self) -> str:
        """The same for equal families, in every release."""
        options = {
            name: sorted(value.items()) if isinstance(value, Mapping) else value
            for name, value in self.options().items()
        }
        return json.dumps([self.name, options], sort_keys=True, default=float)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.options().items())})"


def check_amount(option: str, value: Any) -> float:
    is_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if not is_number or not math.isfinite(value) or value < 0:
        raise InputError(f"{option} is {value!r}. Give a number from 0 up.")
    return float(value)
