"""How often each key (a word, a category, a bin) was seen in each class."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from naively import threads
from naively.arrays import Array, frozen, grown
from naively.bags.bag import Bag
from naively.bags.cells import Cells
from naively.bags.vocabulary import Vocabulary
from naively.columns.labels import Labels
from naively.columns.spans import Spans
from naively.kernels import counting
from naively.tallies.tally import CannotForget, Tally, moved, remainder, require, stored_counts, stored_offsets

# Loose cells are gathered once they outnumber this and half the gathered ones, so each is handled a few times at most.
_MOST_LOOSE = 1 << 20


_NO_CELLS = Cells(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0))


class Counts(Tally):
    """A sparse keys-by-classes table. Keys are the words of a vocabulary, or else a fixed number of positions."""

    def __init__(self, n_classes: int, keys: Vocabulary | int) -> None:
        self.n_classes = n_classes
        self.vocabulary = keys if isinstance(keys, Vocabulary) else None
        self._positions = keys if isinstance(keys, int) else 0
        # The weight of each class's rows. A text family leaves out the missing ones.
        self.rows = np.zeros(n_classes)
        self._cells = _NO_CELLS
        self._loose: list[tuple[Array, Array, Array]] = []
        self._n_loose = 0
        # Whether some of what was seen has been dropped to bound the size. Subtracting then takes what is there.
        self.is_partial = False
        # From the last time that it was bounded: the most keys, and the total of the rarest that was kept.
        self._most, self._floor = np.inf, 0.0
        # Whether a snapshot holds the counts, so that they must be copied before they are changed.
        self._is_shared = False

    @classmethod
    def of_table(cls, table: Array) -> Self:
        counts = cls(table.shape[1], len(table))
        counts._add_table(table)
        return counts

    @classmethod
    def of_matrix(cls, matrix: Any, vocabulary: Vocabulary | None) -> Self:
        """From a sparse (keys, classes) matrix."""
        rows = matrix.tocsr()
        counts = cls(rows.shape[1], rows.shape[0] if vocabulary is None else vocabulary)
        counts._cells = Cells(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data.astype(np.float64))
        return counts

    def matrix(self) -> Any:
        """As a sparse (keys, classes) matrix."""
        from scipy import sparse

        cells = self.cells
        return sparse.csr_array((cells.counts, cells.classes, cells.indptr), (self.n_keys, self.n_classes), copy=True)

    @property
    def n_keys(self) -> int:
        return self._positions if self.vocabulary is None else len(self.vocabulary)

    @property
    def cells(self) -> Cells:
        if self._loose or len(self._cells.indptr) <= self.n_keys:
            layers = self._all_cells()
            self._cells, self._loose, self._n_loose = _NO_CELLS, [], 0
            self._cells = Cells.gather(layers, self.n_keys, self.n_classes)
        return self._cells

    def _all_cells(self) -> list[tuple[Array, Array, Array]]:
        return [(self._cells.keys, self._cells.classes, self._cells.counts), *self._loose]

    def _add_cells(self, keys: Array, classes: Array, counts: Array) -> None:
        self._loose.append((keys, classes, counts))
        # Each entry of the list costs as much as a few dozen cells.
        self._n_loose += len(keys) + 64
        if self._n_loose > max(_MOST_LOOSE, len(self._cells.counts) // 2):
            _ = self.cells

    def largest(self) -> float:
        """The largest count that was added at one time."""
        return max(float(counts.max(initial=0)) for _, _, counts in self._all_cells())

    def dense(self) -> Array:
        cells, table = self.cells, np.zeros((self.n_keys, self.n_classes))
        table[cells.keys, cells.classes] = cells.counts
        return table

    def add_bags(self, pieces: Iterable[tuple[Bag, Labels]]) -> None:
        """The vocabulary may grow from piece to piece. Pieces in order of class make the fewest cells."""
        running, open_keys, state = np.empty(0), np.empty(1, np.int32), np.zeros(2, np.int64)

        def count(bag: Bag, labels: Labels, order: Array) -> None:
            room = min(len(bag.ids) + state[1], self.n_keys * min(self.n_classes + 1, len(order) + 1))
            cells = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
            rows, so_far = (order, labels.codes, labels.weights), (running[: self.n_keys], open_keys, state)
            if found := counting.count_bag(bag.indptr, bag.ids, bag.values, *rows, *so_far, *cells):
                self._add_cells(*(part[:found].copy() if found < room // 2 else part[:found] for part in cells))

        last = None
        for last in pieces:
            if len(running) < self.n_keys:
                size = self.n_keys if self.vocabulary is None else 2 * self.n_keys
                running, open_keys = grown(running, size), grown(open_keys, size + 1)
            count(*last, last[1].order)
        if last:
            count(*last, last[1].order[:0])

    def add_codes(self, codes: Array, labels: Labels) -> None:
        """Count one key a row, or none for -1."""
        if self.n_keys * self.n_classes > max(len(codes), 4096):
            self.add_bags([(Bag.of_codes(codes), labels)])
            return
        table = np.zeros((self.n_keys, self.n_classes))
        counting.count_codes(frozen(codes), labels.codes, labels.weights, table)
        self._add_table(table)

    def _add_table(self, table: Array) -> None:
        keys, classes = table.nonzero()
        cells = classes.astype(np.int32), table[keys, classes]
        if self._loose or len(self._cells.counts):
            self._add_cells(keys.astype(np.int32), *cells)
        else:  # they are in order already
            self._cells = Cells(keys.searchsorted(np.arange(len(table) + 1)), *cells)

    def snapshot(self) -> Self:
        _ = self.cells
        (snapshot := object.__new__(type(self))).__dict__.update(vars(self))
        snapshot._loose, self._is_shared = [], True
        snapshot.vocabulary = None if self.vocabulary is None else self.vocabulary.snapshot()
        return snapshot

    def plus(self, other: Self) -> Self:
        if self._is_shared:
            self._cells, self._is_shared = replace(self._cells, counts=self._cells.counts.copy()), False
        new_keys = self._admit(other)
        for keys, classes, counts in other._all_cells():
            keys = keys if new_keys is None else new_keys.take(keys)
            places = self._cells.places(keys, classes)
            counting.add_up(frozen(places), frozen(counts), self._cells.counts)
            # The copy lacks the cached totals.
            self._cells, left = replace(self._cells), np.flatnonzero((places < 0) & (keys >= 0))
            self._add_cells(keys[left], classes[left], counts[left])
        self.rows, self.is_partial = self.rows + other.rows, self.is_partial or other.is_partial
        return self

    def _admit(self, other: Self) -> Array | None:
        """This tally's key for each of the other's words, or -1 for one that the bound would drop again at once."""
        if (mine := self.vocabulary) is None or other.vocabulary is None:
            return None
        words = other.vocabulary.spans
        keys = np.concatenate(threads.run(lambda share: mine.find(words[share]), threads.look_ups(len(words))))
        new = np.flatnonzero(keys < 0)
        if len(mine) + len(new) > self._most:
            totals = np.zeros(len(words))  # `key_totals` would first gather the cells
            for theirs, _, counts in other._all_cells():
                counting.add_up(frozen(theirs), frozen(counts), totals)
            new = new[totals[new] > self._floor]
        mine.reserve(len(new))
        keys[new] = mine.add(words[new])
        return keys

    def minus(self, other: Self) -> Self:
        keys = other.cells.keys
        if self.vocabulary is not None and other.vocabulary is not None:
            keys = self.vocabulary.find(other.vocabulary.spans).take(keys)
        mine = self.cells
        places = mine.places(keys, other.cells.classes)
        if (places < 0).any() and not self.is_partial:
            raise CannotForget("they hold values that were never learned with these labels")
        removed = np.bincount(places[places >= 0], other.cells.counts[places >= 0], len(mine.counts))
        result = self.keeping(remainder(mine.counts, np.minimum(removed, mine.counts) if self.is_partial else removed))
        result.rows = remainder(self.rows, np.minimum(other.rows, self.rows) if self.is_partial else other.rows)
        return result

    def within(self, most: int) -> Self:
        """With more keys than that, a partial tally of half as many: the commonest, and of equals the oldest."""
        if self.n_keys <= most:
            return self
        totals, n_kept = self.cells.key_totals, most // 2
        floor = float(np.partition(totals, -n_kept)[-n_kept])
        is_kept = totals > floor
        is_kept[np.flatnonzero(totals == floor)[: n_kept - np.count_nonzero(is_kept)]] = True
        result = self.keeping(self.cells.counts * is_kept[self.cells.keys])
        result.is_partial, result._most, result._floor = True, most, floor
        return result

    def keeping(self, counts: Array) -> Self:
        """A tally with these counts in place of `cells.counts`. Words that are left with none are dropped."""
        kept = counts > 0
        keys, result = self.cells.keys[kept], type(self)(self.n_classes, self._positions)
        if self.vocabulary is not None:
            is_used = np.bincount(keys, minlength=self.n_keys) > 0
            result.vocabulary = Vocabulary.of(self.vocabulary.spans[np.flatnonzero(is_used)])
            keys = (np.cumsum(is_used, dtype=np.int32) - 1)[keys]
        result._add_cells(keys, self.cells.classes[kept], counts[kept])
        result.rows, result.is_partial = self.rows, self.is_partial
        return result

    def with_classes(self, places: Array, n_classes: int) -> Self:
        result = type(self)(n_classes, self._positions if self.vocabulary is None else self.vocabulary)
        result._cells = Cells(self.cells.indptr, places.astype(np.int32)[self.cells.classes], self.cells.counts.copy())
        result.rows, result.is_partial = moved(self.rows, places, n_classes), self.is_partial
        return result

    def class_sizes(self) -> Array:
        return self.cells.class_totals(self.n_classes)

    def arrays(self) -> dict[str, Array]:
        arrays = {"indptr": self.cells.indptr, "classes": self.cells.classes, "counts": self.cells.counts}
        if self.vocabulary is not None:
            arrays["words"], arrays["word_offsets"] = self.vocabulary.packed()
        return arrays | {"rows": self.rows, "is_partial": np.array([self.is_partial], np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], n_classes: int) -> Self:
        counts, classes = stored_counts(arrays["counts"]), arrays["classes"]
        indptr = stored_offsets(arrays["indptr"], len(counts))
        require(classes.dtype == np.int32 and len(classes) == len(counts), "classes and counts differ in length")
        require(((classes >= 0) & (classes < n_classes)).all(), "a count belongs to no class")
        tally = cls(n_classes, len(indptr) - 1)
        if "words" in arrays:
            require(arrays["words"].dtype == np.uint8, "words are not bytes")
            words = Spans.between(arrays["words"], stored_offsets(arrays["word_offsets"], len(arrays["words"])))
            tally.vocabulary = Vocabulary.of(words)
            require(len(tally.vocabulary) == len(words) == len(indptr) - 1, "words are repeated or missing")
        tally._cells = Cells(indptr.copy(), classes.copy(), counts.copy())
        distinct = counting.sum_repeats(
            tally._cells.indptr, tally._cells.classes, tally._cells.counts, np.full(n_classes, -1)
        )
        require(distinct == len(counts), "a count is repeated")
        tally.rows = stored_counts(arrays["rows"]).reshape(n_classes)
        tally.is_partial = bool(arrays["is_partial"][0])
        return tally

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_arrays, (self.arrays(), self.n_classes)
