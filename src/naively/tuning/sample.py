"""A bounded sample of the rows that were learned. It is held in memory for tuning, and never saved.

Equal rows are one entry. Which entries stay depends on their fingerprints and not on their order, so any
batching or sorting of the same data leaves about the same sample (priority sampling: Duffield, Lund and Thorup, 2007).
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from naively.arrays import ONES, Array, frozen, safe_ratio
from naively.bags.vocabulary import fingerprints
from naively.columns.cells import spell
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.columns.spans import Spans
from naively.columns.table import Name
from naively.kernels.interning import mix_rows
from naively.tallies.tally import moved

_FEWEST_ROWS = 200
SKETCH_SIZE = 256
_SCRAMBLED_BITS = 40
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Room(NamedTuple):
    """How large a sample may be: in entries, and in bytes of text or of sparse cells."""

    rows: float = np.inf
    size: float = np.inf


@dataclass(frozen=True)
class Sample:
    data: Mapping[Source, Any]
    prints: Array
    classes: Array
    weights: Array
    # How many rows each entry was given as.
    copies: Array
    # Of each class: the priority from which its rows are left out, and the weight of all the rows offered.
    thresholds: Array
    offered: Array
    # Each row that was offered adds its weight to one of these sums, or takes it away, as its content and label decide.
    # Two such sketches show how far two sets of rows overlap (Alon, Matias and Szegedy, 1996).
    sketch: Array

    @classmethod
    def of(cls, data: Mapping[Source, Any], labels: Labels, classes: Sequence[Any] | Array = ()) -> Self:
        """All the rows, sharing their memory until `joined`."""
        weights = labels.weights if len(labels.weights) else np.ones(len(labels))
        prints = _row_prints(data, len(labels))
        slots = _scrambled(prints + _salts([str(spell(label)) for label in classes])[labels.codes]) % (2 * SKETCH_SIZE)
        added, taken = np.bincount(slots.view(np.int64), weights, 2 * SKETCH_SIZE).reshape(2, -1)
        return cls(
            data,
            prints,
            labels.codes,
            weights,
            np.ones(len(labels), np.float32),
            np.full(labels.n_classes, np.inf),
            labels.totals,
            added - taken,
        )

    @classmethod
    def empty(cls, n_classes: int) -> Self:
        return cls.of({}, Labels(frozen(np.empty(0, np.int32)), n_classes, ONES))

    def __len__(self) -> int:
        return len(self.prints)

    @property
    def priorities(self) -> Array:
        return _priorities(self.prints, self.weights)

    @property
    def stands_for(self) -> Array:
        """The weight of the offered rows that each entry represents."""
        weights = np.maximum(self.weights, 1 / self.thresholds[self.classes])
        represented: Array = weights * self.offered[self.classes] / np.bincount(self.classes, weights)[self.classes]
        return represented

    def with_classes(self, places: Array, n_classes: int) -> Self:
        if (places[self.classes] < 0).any():
            return self.empty(n_classes)
        thresholds = moved_thresholds(self.thresholds, places, n_classes)
        return replace(
            self, classes=places[self.classes], thresholds=thresholds, offered=moved(self.offered, places, n_classes)
        )

    def within(self, room: Room) -> Self:
        return self if len(self) <= room.rows and self._sizes().sum() <= room.size else self.joined([self], room)

    def only(self, source: Source) -> tuple[Self, Array]:
        """With entries that differ only in other sources as one; and the new place of each entry."""
        if len(self.data) == 1:
            return self, np.arange(len(self))
        data = {source: self.data[source]}
        narrow = replace(
            self, data=data, prints=_row_prints(data, len(self)), thresholds=np.full(len(self.offered), np.inf)
        )
        joined = self.joined([narrow])
        return joined, joined.places_of(narrow)

    def places_of(self, some: Self) -> Array:
        """Where another sample's entries are among these, which must have them all."""
        if some is self:
            return np.arange(len(self))
        mine, theirs = (sample.prints + sample.classes.astype(np.uint64) for sample in (self, some))
        order = np.argsort(mine)
        return order[np.searchsorted(mine[order], theirs)]

    @classmethod
    def joined(cls, samples: Sequence[Self], room: Room = Room(), signs: Sequence[float] | None = None) -> Self:  # noqa: B008
        """A copy of the entries that fit. A sample whose sign is -1 takes its rows out."""
        signs = signs or [1.0] * len(samples)
        prints, classes = (
            np.concatenate([getattr(sample, name) for sample in samples]) for name in ("prints", "classes")
        )
        weights, copies = (
            np.concatenate([sign * getattr(sample, name) for sign, sample in zip(signs, samples, strict=True)])
            for name in ("weights", "copies")
        )
        thresholds = np.min([sample.thresholds for sample in samples], axis=0)
        # Asking `unique` for the first of each would take a stable sort, which is several times as slow.
        distinct, inverse = np.unique(prints + classes.astype(np.uint64), return_inverse=True)
        np.minimum.at(entries := np.full(len(distinct), len(prints)), inverse, np.arange(len(prints)))
        summed = np.bincount(inverse, weights)
        is_left = summed > 1e-9 * np.abs(weights[entries])
        entries, weights, copies = entries[is_left], summed[is_left], np.bincount(inverse, copies)[is_left]
        priorities = _priorities(prints[entries], weights)
        sizes = np.concatenate([sample._sizes() for sample in samples])[entries]
        kept = _choose(priorities, classes[entries], sizes, thresholds, room)
        kept = kept[np.argsort(entries[kept])]
        entries, starts = entries[kept], np.cumsum([0, *map(len, samples)])
        rows = [entries[(entries >= start) & (entries < stop)] - start for start, stop in pairwise(starts)]
        data = {
            source: _stacked([sample.rows_of(source, mine) for sample, mine in zip(samples, rows, strict=True)])
            for source in {source: None for sample in samples for source in sample.data}
        }
        offered = np.maximum(sum(sign * sample.offered for sign, sample in zip(signs, samples, strict=True)), 0)
        offered = np.maximum(offered, np.bincount(classes[entries], weights[kept], len(offered)))
        sketch = np.array(signs) @ np.array([sample.sketch for sample in samples])
        return cls(data, prints[entries], classes[entries], weights[kept], copies[kept], thresholds, offered, sketch)

    def _sizes(self) -> Array:
        sizes = np.zeros(len(self), np.int64)
        for (_, kind), data in self.data.items():
            if kind is Kind.TEXT:
                sizes += data.lengths
            elif hasattr(data, "indptr"):
                sizes += 8 * np.diff(data.indptr)
        return sizes

    def rows_of(self, source: Source, rows: Array) -> Any:
        """As gaps, if it lacks the source."""
        if source in self.data:
            return self.data[source][rows]
        if source[1] in (Kind.TEXT, Kind.CATEGORY):
            return Spans.of_bytes([b""] * len(rows)).without(np.ones(len(rows), bool))
        return np.full((len(rows), len(source[0])), np.nan)


def _priorities(prints: Array, weights: Array) -> Array:
    """The lowest stay."""
    priorities: Array = (prints + 1.0) / 2.0**64 / weights
    return priorities


def moved_thresholds(thresholds: Array, places: Array, n_classes: int) -> Array:
    """A new class has none."""
    return safe_ratio(np.ones(n_classes), moved(1 / thresholds, places, n_classes), np.inf)


def draws_of(data: Mapping[Source, Any], classes: Array) -> Array:
    """A number from 0 to 1 for each row, which its content and class decide."""
    draws: Array = _scrambled(_row_prints(data, len(classes)) + classes.astype(np.uint64)) / 2.0**_SCRAMBLED_BITS
    return draws


def _choose(priorities: Array, classes: Array, sizes: Array, thresholds: Array, room: Room) -> Array:
    """The entries to keep, lowering each class's threshold to match."""
    candidates = np.flatnonzero(priorities < thresholds[classes])
    most_rows = int(min(room.rows, len(candidates)))
    if len(candidates) == most_rows and sizes[candidates].sum() <= room.size:
        return candidates
    # Classes get room by the square root of their size, so that a rare one is well represented.
    found = np.bincount(classes[candidates], minlength=len(thresholds))
    typical = np.bincount(classes[candidates], priorities[candidates], len(thresholds)) / np.maximum(found, 1)
    places = priorities[candidates] * (np.sqrt(found) / np.maximum(typical, 1e-300))[classes[candidates]]
    nearest = np.argpartition(places, most_rows)[:most_rows] if len(places) > most_rows else np.arange(len(places))
    nearest = nearest[np.argsort(places[nearest])]
    n_kept = max(int(np.searchsorted(np.cumsum(sizes[candidates[nearest]]), room.size)), min(_FEWEST_ROWS, most_rows))
    dropped = np.delete(candidates, nearest[:n_kept])
    np.minimum.at(thresholds, classes[dropped], priorities[dropped])
    kept: Array = candidates[nearest[:n_kept]]
    return kept


def _stacked(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], Spans):
        return Spans.joined(pieces)
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return np.concatenate(pieces, dtype=np.float64)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(piece) for piece in pieces], "csr")


def _salts(names: Sequence[Name]) -> Array:
    if isinstance(names, range):
        numbers = np.arange(names.start, names.stop, dtype=np.uint64)
    else:
        numbers = np.array([name if isinstance(name, int) else zlib.crc32(name.encode()) for name in names], np.uint64)
    salts: Array = (numbers + np.uint64(1)) * _GOLDEN
    return salts


def _scrambled(numbers: Array) -> Array:
    """So that sums of them agree only by chance."""
    for _ in range(2):
        numbers = (numbers ^ (numbers >> np.uint64(32))) * _GOLDEN
    top: Array = numbers >> np.uint64(64 - _SCRAMBLED_BITS)
    return top


def _row_prints(data: Mapping[Source, Any], n_rows: int) -> Array:
    """A fingerprint of each row, whatever the order of its columns."""
    prints = np.zeros(n_rows, np.uint64)
    for (names, _), values in data.items():
        salts = _salts(names)
        if isinstance(values, Spans):
            mix_rows(frozen(fingerprints(values)[:, None]), salts, prints)
            continue
        if not isinstance(values, np.ndarray):
            values, salts = (values @ (_scrambled(salts) + 1.0))[:, None], salts[:1]
        for start in range(0, n_rows, step := 1 + (1 << 18) // values.shape[1]):
            cells = values[start : start + step].astype(np.float64, order="C")
            cells[np.isnan(cells)] = np.nan  # of its many spellings
            mix_rows(frozen(cells.view(np.uint64)), salts, prints[start : start + step])
    return prints
