"""Ways to deal rows into the folds of a cross-validation."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import ONES, Array, frozen, grown
from naively.bags.vocabulary import Vocabulary
from naively.columns.kinds import infer_kind
from naively.columns.label_sets import LabelSets
from naively.columns.labels import Labels, encode_labels
from naively.columns.reading import Kind, floats, read, spelled
from naively.columns.table import Name, Reading, Table
from naively.display import number, spell_date
from naively.errors import InputError
from naively.families.binned import equal_shares, histogram_of
from naively.scoring.encoders import bin_codes
from naively.tallies import Histogram
from naively.workflows.examples import Examples, find_column

FOLDS = 5
# A month, week or quarter, such as 2024-03 or 2024Q1. It is read as the number 2024.03 or 2024.01.
_PERIOD, _PARTS = r"^\s*(?P<year>\d{4})(?:[-/ ]?[MQWmqw]|[-/])(?P<part>\d\d?)\s*$", 100


class RandomFolds:
    """Each class is dealt out evenly, in a random order that is the same every time."""

    def __init__(self, n_folds: int) -> None:
        if not isinstance(n_folds, int | np.integer) or n_folds < 2:
            raise InputError(f"folds is {n_folds!r}. Give a whole number from 2 up.")
        self.n_folds = n_folds

    def survey(self, batches: Iterable[Examples]) -> str:
        """Look at all the rows, if dealing them needs that, and say what the user should know of the folds."""
        return ""

    def deal(self, batches: Iterable[Examples]) -> Iterator[tuple[Examples, Array]]:
        """Each batch, with the fold in which each of its rows is tested."""
        dealt: Counter[object] = Counter()
        random = np.random.default_rng(0)
        for examples in batches:
            classes, codes = encode_labels(_strata(examples.labels))
            folds, order = np.empty(len(codes), np.int64), np.lexsort((random.random(len(codes)), codes))
            for label, rows in zip(classes.tolist(), np.split(order, np.cumsum(np.bincount(codes))[:-1]), strict=True):
                start = dealt.setdefault(label, dealt.total())
                folds[rows] = (start + np.arange(len(rows))) % self.n_folds
                dealt[label] += len(rows)
            yield examples, folds

    def trains(self, folds: Array, fold: int) -> Array:
        """Which rows the model of one fold may learn."""
        return np.flatnonzero(folds != fold)


class _ByColumn(RandomFolds):
    """`column` is the name of one in the data, or a table that holds one value for each row."""

    def __init__(self, n_folds: int, column: str | Table) -> None:
        super().__init__(n_folds)
        self._column = column

    def _find(self, examples: Examples) -> tuple[Table, Name]:
        if isinstance(self._column, str):
            return examples.table, find_column(examples.table, self._column)
        if (self._column.n_rows, len(self._column.names)) != (examples.table.n_rows, 1):
            raise InputError(f"Name a column of X to make the folds by, or give {examples.table.n_rows:,} values.")
        return self._column, self._column.names[0]


class GroupFolds(_ByColumn):
    """A group's rows stay together, and the largest groups are placed first. A row with no group stands alone."""

    def survey(self, batches: Iterable[Examples]) -> str:
        self._groups, sizes, n_alone = Vocabulary(), np.empty(0, np.int64), 0
        for table, name in map(self._find, batches):
            keys = self._groups.add(read(table, [name], Kind.CATEGORY))
            sizes = grown(sizes, len(self._groups)) + np.bincount(keys[keys >= 0], minlength=len(self._groups))
            n_alone += int(np.count_nonzero(keys < 0))
        if len(sizes) < 2:
            raise InputError(f"Cross-validation by group needs at least two groups, and there are {len(sizes)}.")
        self.n_folds = min(self.n_folds, len(sizes))
        self._folds, loads = np.empty(len(sizes), np.int64), [(0, fold) for fold in range(self.n_folds)]
        for group in np.argsort(-sizes, kind="stable").tolist():
            load, lightest = loads[0]
            self._folds[group] = lightest
            heapq.heapreplace(loads, (load + int(sizes[group]), lightest))
        alone = f" {n_alone:,} row(s) have no group, and are dealt at random." * bool(n_alone)
        return f"{len(sizes):,} groups are dealt into {self.n_folds} folds.{alone}"

    def deal(self, batches: Iterable[Examples]) -> Iterator[tuple[Examples, Array]]:
        for examples, at_random in super().deal(batches):
            table, name = self._find(examples)
            keys = self._groups.find(read(table, [name], Kind.CATEGORY))
            yield examples, np.where(keys < 0, at_random, self._folds[keys])


class TimeFolds(_ByColumn):
    """Periods of about equal size, in which equal times stay together. Each but the first is tested on its past."""

    _kind: Kind | None = None
    _reading = Reading()

    def _times(self, examples: Examples) -> Array:
        table, name = self._find(examples)
        if table.column(name).null_count == table.n_rows:
            return np.full((table.n_rows, 1), np.nan)
        if self._kind is None:
            kind = infer_kind(table, name, has_family=True)
            self._kind = Kind(kind) if kind in (Kind.DATE, Kind.NUMBER) else Kind.CATEGORY
        if self._kind is Kind.CATEGORY:
            return _periods(table, name)
        # Every batch must be read in one order of day and month.
        table = replace(table, readings={name: self._reading})
        times: Array = read(table, [name], self._kind)
        self._reading = self._reading.completed_by(table.readings_shown.get(name, Reading()))
        return times

    def survey(self, batches: Iterable[Examples]) -> str:
        def counted(times: Array) -> Histogram:
            return histogram_of(times, Labels(frozen(np.zeros(len(times), np.int32)), 1, ONES))

        times = reduce(Histogram.plus, map(counted, map(self._times, batches)))
        starts = equal_shares(times.table[:, 0], self.n_folds + 1)[1:]
        if not len(starts):
            raise InputError("Cross-validation by time needs at least two different times.")
        self._edges, self.n_folds = times.knots[starts], len(starts)
        first = (spell_date if self._kind is Kind.DATE else number)(self._edges[0])
        n_untimed = int(times.rows.sum() - times.table.sum())
        untimed = f" {n_untimed:,} row(s) have no time, and are left out." * bool(n_untimed)
        return f"The rows from {first} on are tested in {self.n_folds} period(s), each learning from its past.{untimed}"

    def deal(self, batches: Iterable[Examples]) -> Iterator[tuple[Examples, Array]]:
        for examples in batches:
            periods = bin_codes(self._times(examples)[:, 0], self._edges)
            # A row with no time comes after every fold, so none learns or tests it.
            yield examples, np.where(periods < 0, self.n_folds, periods - 1)

    def trains(self, folds: Array, fold: int) -> Array:
        return np.flatnonzero(folds < fold)


def _strata(labels: Any) -> Any:
    """Rows with several labels are dealt out by their rarest."""
    if not isinstance(labels, pa.LargeListArray):
        return labels
    sets = LabelSets.of(labels, len(labels))
    by_rarity = np.argsort(-sets.totals, kind="stable")
    rarest = np.maximum.reduceat(np.argsort(by_rarity)[sets.members.indices], sets.members.indptr[:-1])
    return sets.classes[by_rarity[rarest]]


def _periods(table: Table, name: Name) -> Array:
    cells = spelled(table.column(name))
    found = pc.extract_regex(cells, _PERIOD)
    if (row := pc.index(pc.and_(found.is_null(), cells.is_valid()), True).as_py()) >= 0:
        raise table.fault(name, row, f'"{cells[row]}" is no time. Give dates, numbers, or periods such as 2024-03.')
    year, part = (floats(field.cast(pa.float64())) for field in found.flatten())
    return (year + part / _PARTS)[:, None]


def folds_for(n_folds: int, group: str | Table | None, time: str | Table | None) -> RandomFolds:
    if group is not None and time is not None:
        raise InputError("Folds go by group or by time. Give one of the two.")
    if time is not None:
        return TimeFolds(n_folds, time)
    return RandomFolds(n_folds) if group is None else GroupFolds(n_folds, group)
