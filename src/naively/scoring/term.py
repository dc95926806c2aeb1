"""What every term can do."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from naively.arrays import Array
from naively.columns.reading import Kind, Source
from naively.columns.table import Name
from naively.display import spell_date
from naively.scoring.words import Words


class Effect(NamedTuple):
    """What some values of a column add to each class, and the weight of the training rows that have each."""

    names: list[str]
    scores: Array
    rows: Array
    # For a number, where each value lies. NaN stands for a gap.
    positions: Array | None = None
    # For a pair of columns: the names of each one's values, and the (first, second, classes) scores, or NaN if unseen.
    grid: tuple[list[str], list[str], Array] | None = None


def against_the_rest(scores: Array) -> Array:
    """Each class's score less the mean of the others', along the last axis. With two classes it is the log-odds."""
    n_classes = scores.shape[-1]
    contrasts: Array = (scores - scores.mean(axis=-1, keepdims=True)) * (n_classes / max(n_classes - 1, 1))
    return contrasts


def size_of(scores: Array) -> Array:
    sizes: Array = np.abs(against_the_rest(scores)).mean(axis=-1)
    return sizes


def evenly_by_weight(weights: Array, count: int) -> Array:
    """The places of that many draws, spread evenly over the running total (systematic sampling)."""
    reached = np.cumsum(weights)
    draws: Array = (np.arange(count) + 0.5) * (reached[-1] / count)
    return np.searchsorted(reached, draws)


def value_of(data: Any, kind: Kind, row: int, column: int = 0) -> Any:
    """One cell as the model read it, or None if it is missing."""
    if kind in (Kind.CATEGORY, Kind.TEXT):
        return data[row : row + 1].to_bytes()[0].decode(errors="replace") or None
    value = float(data[row, column])
    return None if value != value else spell_date(value) if kind is Kind.DATE else value


class RowEvidence:
    """Collects one row's evidence. `contrast` turns scores by class into log-odds."""

    def __init__(self, row: int, contrast: Array) -> None:
        self.row, self.contrast = row, contrast
        self.by_value: dict[tuple[Name, Any], float] = defaultdict(float)
        # The input columns of what is not listed under its own.
        self.behind: dict[Name, tuple[Name, ...]] = {}
        self.texts: dict[Name, Words] = {}
        # What the average training row gets from the terms that are centred.
        self.baseline = 0.0
        # Columns in which the row is like nearly every other.
        self.commonplace: set[Name] = set()


@dataclass(frozen=True, kw_only=True)
class Term(ABC):
    """One summand of every class's score."""

    source: Source
    # Which of a column's several terms this is, such as "pairs" or "weekday".
    view: str = ""
    # The name of its family, if that takes no negative values.
    counts_for: str = ""
    # Whether its evidence is told relative to the average training row.
    is_centred: bool = False

    @abstractmethod
    def add_scores(self, data: Any, rows: slice, scores: Array) -> None:
        """Add the log-likelihoods of some rows of `data` to their (rows, classes) scores.

        Whatever is the same for all classes may be left out, since it cannot change a probability.
        """

    @abstractmethod
    def weighted(self, weights: Array) -> Self:
        """This term times a weight: one, or one for each of its columns."""

    @abstractmethod
    def means(self) -> Array:
        """The (columns, classes) mean scores of the training rows that have any."""

    @abstractmethod
    def importances(self) -> Array:
        """For each column, the mean size over the training rows of its contribution."""

    @abstractmethod
    def table(self, column: int, most: int | None) -> Effect:
        """The scores of one column's values, or of so many of them, before any centring."""

    @property
    def columns(self) -> Sequence[Name]:
        """What its contributions are listed under."""
        return self.source.columns

    def behind(self, column: int) -> tuple[Name, ...]:
        """The input columns of one of its contributions."""
        return (self.columns[column],)

    def credited(self, column: int) -> tuple[Name, ...]:
        """Those of them that share its importance."""
        return self.behind(column)

    @property
    def inputs(self) -> Sequence[Source]:
        return [self.source]

    def data_in(self, data: Mapping[Source, Any]) -> Any:
        """What its other methods take, from the data of its inputs."""
        return data[self.source]

    def value(self, data: Any, row: int, column: int) -> Any:
        return value_of(data, self.source.kind, row, column)

    def recognises(self, data: Any) -> bool:
        """False if there are several values, and it knows none of them."""
        return True

    def contributions(self, data: Any, rows: slice) -> Array:
        """The (rows, columns, classes) scores, before any centring."""
        scores = np.zeros((rows.stop - rows.start, self.means().shape[1]))
        self.add_scores(data, rows, scores)
        return scores[:, None]

    def offsets(self, contributions: Array) -> Array:
        """What centring takes from some contributions. A value that adds no evidence still adds none."""
        offsets: Array = self.means() * (self.is_centred & contributions.any(axis=-1, keepdims=True))
        return offsets

    def explain(self, data: Any, found: RowEvidence) -> None:
        (scores,) = self.contributions(data, slice(found.row, found.row + 1))
        offsets = self.offsets(scores)
        found.baseline += offsets.sum(axis=0) @ found.contrast
        for column, log_odds in enumerate((scores - offsets) @ found.contrast):
            found.by_value[self.columns[column], self.value(data, found.row, column)] += log_odds
            found.behind[self.columns[column]] = self.behind(column)
