"""Encoders give each value of a column one key. They are plain data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from naively.arrays import Array, frozen
from naively.bags.vocabulary import Vocabulary
from naively.columns.spans import Spans
from naively.display import number, spell_date
from naively.kernels import counting

CYCLES = {
    "hour": [f"{hour}:00" for hour in range(24)],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
}
_HOUR, _DAY = 3600, 86_400
# 1970 began on a Thursday.
_FIRST_WEEKDAY = 3
_FARTHEST_SECOND = 1e15


def bin_codes(values: Array, edges: Array) -> Array:
    """The bin of each value, or -1 for NaN. A value on an edge belongs to the bin above."""
    codes = np.empty(len(values), np.int32)
    counting.find_bins(frozen(values, np.float64), frozen(edges), codes)
    return frozen(codes)


class Encoder(ABC):
    @abstractmethod
    def keys(self, data: Any) -> Array:
        """The (rows,) key of each value, or -1 if it is missing or unseen."""

    @abstractmethod
    def names(self, keys: Array) -> list[str]:
        """Some keys as people read them."""

    def is_missing(self, data: Any) -> Array:
        missing: Array = np.isnan(data[:, 0])
        return missing

    def keys_or_gap(self, data: Any, gap: int) -> Array:
        """With this key for a missing value."""
        return frozen(np.where(self.is_missing(data), gap, self.keys(data)), np.int32)

    @property
    def positions(self) -> Array | None:
        """The number that each key stands for, if each stands for one."""
        return None


@dataclass(frozen=True)
class Categories(Encoder):
    vocabulary: Vocabulary

    def keys(self, data: Spans) -> Array:
        return self.vocabulary.find(data)

    def names(self, keys: Array) -> list[str]:
        return [name.decode(errors="replace") for name in self.vocabulary.spans[keys].to_bytes()]

    def is_missing(self, data: Spans) -> Array:
        missing: Array = data.lengths == 0
        return missing


@dataclass(frozen=True)
class Bins(Encoder):
    """Ranges of a number. They are named by their `labels`, or by the `knots` seen in them, or else by their edges."""

    edges: Array
    is_date: bool
    knots: Array | None = None
    labels: Sequence[str] | None = None

    def keys(self, data: Array) -> Array:
        is_empty = self.knots is not None and not len(self.knots)
        return frozen(np.full(len(data), -1, np.int32)) if is_empty else bin_codes(data[:, 0], self.edges)

    def names(self, keys: Array) -> list[str]:
        spell = spell_date if self.is_date else number
        if self.labels:
            return [self.labels[key] for key in keys]
        if self.knots is None:
            inner = [f"{spell(low)} to under {spell(high)}" for low, high in pairwise(self.edges)]
            names = [f"under {spell(self.edges[0])}", *inner, f"{spell(self.edges[-1])} and over"]
            return [names[key] for key in keys]
        starts = np.concatenate([[0], np.searchsorted(self.knots, self.edges), [len(self.knots)]])
        ends = zip(self.knots[starts[keys]], self.knots[starts[keys + 1] - 1], strict=True)
        return [spell(first) if first == last else f"{spell(first)} to {spell(last)}" for first, last in ends]

    @property
    def positions(self) -> Array | None:
        return self.knots if self.knots is not None and len(self.knots) == len(self.edges) + 1 else None


@dataclass(frozen=True)
class DatePart(Encoder):
    """A date's place in one of CYCLES, in UTC."""

    cycle: str

    def keys(self, data: Array) -> Array:
        seconds = np.clip(np.nan_to_num(data[:, 0]), -_FARTHEST_SECOND, _FARTHEST_SECOND).astype(np.int64)
        if self.cycle == "month":
            count = seconds.view("datetime64[s]").astype("datetime64[M]").view(np.int64)
        else:
            count = seconds // _HOUR if self.cycle == "hour" else seconds // _DAY + _FIRST_WEEKDAY
        return frozen(np.where(self.is_missing(data), -1, count % len(CYCLES[self.cycle])), np.int32)

    def names(self, keys: Array) -> list[str]:
        return [CYCLES[self.cycle][key] for key in keys]
