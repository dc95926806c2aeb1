"""A growing set of words or categories, each with a number."""

from typing import Any, Self

import numpy as np

from naively.arrays import Array, frozen, grown
from naively.columns.spans import Spans
from naively.kernels import interning

# A table for up to so many strings stays nearly empty, so that probes rarely collide.
_SPARSE_UP_TO = 1 << 18


def fingerprints(spans: Spans) -> Array:
    prints = np.empty(len(spans), np.uint64)
    interning.fingerprint(spans.data, spans.starts, spans.stops, spans.skip, prints)
    return prints


class Vocabulary:
    """Numbers strings in order of arrival, and keeps their bytes. The empty string has no number."""

    def __init__(self) -> None:
        self._size = 0
        self._slots = np.zeros(4 * 64, np.uint64)
        self._offsets = np.zeros(64 + 1, np.int64)
        self._pool = np.empty(1024, np.uint8)
        self._is_shared = False

    @classmethod
    def of(cls, spans: Spans) -> Self:
        vocabulary = cls()
        vocabulary.reserve(len(spans))
        vocabulary.add(spans)
        return vocabulary

    def __len__(self) -> int:
        return self._size

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, self.packed()

    def snapshot(self) -> Self:
        """The strings so far, which other threads can look up while more are added here."""
        self._is_shared = True
        (snapshot := object.__new__(type(self))).__dict__.update(vars(self))
        return snapshot

    def packed(self) -> tuple[Array, Array]:
        """All the bytes, and the offsets that divide them."""
        return self._pool[: self._offsets[self._size]], self._offsets[: self._size + 1]

    @property
    def spans(self) -> Spans:
        return Spans.between(*self.packed())

    def find(self, spans: Spans) -> Array:
        """The number of each string, or -1."""
        ids = np.empty(len(spans), np.int32)
        interning.find(spans.data, spans.starts, spans.stops, spans.skip, self._slots, ids)
        return frozen(ids)

    def add(self, spans: Spans) -> Array:
        """The number of each string, which new ones are given."""
        if self._is_shared:  # the other arrays only grow at their ends
            self._slots, self._is_shared = self._slots.copy(), False
        ids, done = np.empty(len(spans), np.int32), 0
        while True:
            firsts = np.empty(min(len(spans) - done, self._capacity - self._size), np.int64)
            rest = spans.data, spans.starts[done:], spans.stops[done:], spans.skip
            reached, new = interning.insert(*rest, self._slots, self._size, ids[done:], firsts)
            if new:
                self._keep(spans, firsts[:new] + done)
            done += reached
            if done == len(spans):
                return frozen(ids)
            # While it is small, a table grows fast.
            self.reserve(self._capacity * (3 if self._capacity < _SPARSE_UP_TO else 1))

    def _keep(self, spans: Spans, chosen: Array) -> None:
        source = (spans.data, spans.starts, spans.stops, spans.skip, chosen)
        while (needed := interning.copy_spans(*source, self._pool, self._offsets[self._size :])) > len(self._pool):
            self._pool = grown(self._pool, 2 * needed)
        self._size += len(chosen)

    @property
    def _capacity(self) -> int:
        return len(self._offsets) - 1

    def reserve(self, n_more: int) -> None:
        """Make room at once for so many new strings."""
        if self._size + n_more > self._capacity:
            capacity = 1 << (self._size + n_more - 1).bit_length()
            self._offsets, spans = grown(self._offsets, capacity + 1), self.spans
            self._slots = np.zeros(capacity * (4 if capacity <= _SPARSE_UP_TO else 2), np.uint64)
            self._is_shared = False
            interning.fill_slots(spans.data, spans.starts, spans.stops, self._slots)


def _unpack(data: Array, offsets: Array) -> Vocabulary:
    return Vocabulary.of(Spans.between(data, offsets))
