"""Encoders give each value of a column one key. They are plain data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import Array, frozen
from naively.bags.vocabulary import Vocabulary
from naively.columns.cells import spell_number
from naively.columns.numbers import BLANKS
from naively.columns.spans import Spans, null_mask
from naively.columns.tidying import as_any_front_gives, tidied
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
_GAP = -2
# One new category is no surprise.
_FEWEST_UNRECOGNISED, _FIRST_FEW = 2, 16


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

    def recognises(self, data: Any) -> bool:
        """False if there are several values, and it knows none of them."""
        return True

    @property
    def positions(self) -> Array | None:
        """The number that each key stands for, if each stands for one."""
        return None


@dataclass(frozen=True)
class Categories(Encoder):
    """A value that it does not know as it stands is the first known value that differs only in spelling."""

    vocabulary: Vocabulary

    @cached_property
    def _by_spelling(self) -> tuple[Vocabulary, Array]:
        """The known values as any front may give them; and the key of each, with -1 for the unknown at the end."""
        spellings = Vocabulary()
        places = spellings.add(Spans.of_arrow(as_any_front_gives(self.vocabulary.spans.to_arrow())))
        found, firsts = np.unique(places, return_index=True)
        return spellings, np.append(firsts[found >= 0], -1)

    def keys(self, data: Spans) -> Array:
        return self.keys_or_gap(data, -1)

    def keys_or_gap(self, data: Spans, gap: int) -> Array:
        keys = self.vocabulary.find(data)
        if keys.min(initial=0) >= 0:
            return keys
        keys, misses = keys.copy(), np.flatnonzero(keys < 0)
        is_empty = data[misses].lengths == 0
        keys[misses[is_empty]] = gap
        if len(unknown := misses[~is_empty]):
            strings, (spellings, keys_of) = Spans.joined([data[unknown]]).to_arrow(), self._by_spelling
            found = keys_of[spellings.find(Spans.of_arrow(as_any_front_gives(strings)))]
            is_gap = gap != -1 and (found < 0) & null_mask(tidied(strings, BLANKS))
            keys[unknown] = np.where(is_gap, gap, found)
        return frozen(keys)

    def as_known(self, strings: pa.Array) -> pa.Array:
        """Each in the known spelling, or else tidied."""
        keys = self.keys(Spans.of_arrow(strings))
        return pc.coalesce(
            self.vocabulary.spans.to_arrow().take(pa.array(keys, mask=keys < 0)), tidied(strings, BLANKS)
        )

    def recognises(self, data: Spans) -> bool:
        # The first few rows nearly always settle it.
        if (self.keys(data[:_FIRST_FEW]) >= 0).any():
            return True
        keys = self.keys_or_gap(data, _GAP)
        return bool((keys >= 0).any() or (keys == -1).sum() < _FEWEST_UNRECOGNISED)

    def names(self, keys: Array) -> list[str]:
        return [name.decode(errors="replace") for name in self.vocabulary.spans[keys].to_bytes()]


@dataclass(frozen=True)
class Codes(Encoder):
    """Numbers as categories. The vocabulary holds the bytes of each."""

    vocabulary: Vocabulary

    @staticmethod
    def as_bytes(data: Array) -> Spans:
        values = frozen(data[:, 0] + 0.0, np.dtype("<f8"))  # -0 is 0
        offsets = values.itemsize * np.arange(len(values) + 1)
        return Spans.between(values.view(np.uint8), offsets).without(np.isnan(values))

    def keys(self, data: Array) -> Array:
        return self.vocabulary.find(self.as_bytes(data))

    def names(self, keys: Array) -> list[str]:
        return list(map(spell_number, self.vocabulary.packed()[0].view("<f8")[keys].tolist()))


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
