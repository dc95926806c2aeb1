"""Comparing new rows with a model's tallies, a batch at a time and in bounded memory."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from naively.analysis.shift import shift_of_counts, shift_of_means, shift_of_values
from naively.arrays import ONES, frozen
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source, naming_cells, read_all
from naively.columns.table import Name, Table
from naively.display import text_table
from naively.errors import InputError
from naively.families.blended import BlendedCodes
from naively.families.working import Values
from naively.model.snapshot import Learned, Snapshot
from naively.tuning.lots import pooled

FIELDS = ("column", "unseen", "missing", "missing_in_training", "shift")
_GAP, _UNSEEN = -2, -1
# A wider matrix of counts is compared as a whole, as a text is.
_MOST_LISTED = 60
# Beyond these, two sums of the same numbers differ by rounding.
_DIGITS = 12
# Weights that were scaled to a small sum are taken to be those of so many rows.
_ROWS_IF_UNKNOWN = 1000
# Words come in bursts; far more so where every repeat counts than where each counts once a row.
_BURST, _BURST_ONCE = 8, 1.5


class _Finding(NamedTuple):
    column: Name
    # The old and the new rows that have a value; NaN if the tally does not say.
    present: tuple[float, float]
    shift: float
    unseen: float = 0.0


def _one_class(n_rows: int) -> Labels:
    return Labels(frozen(np.zeros(n_rows, np.int32)), 1, ONES)


class _Keys:
    """A column of categories, or of numbers in ranges."""

    def __init__(self, part: Learned, values: Values, unit: float) -> None:
        self._name, self._encoder = part.source.columns[0], values.encoder
        self._old = values.counted.cells.key_totals / unit
        self._new = np.zeros(len(self._old))
        self._unseen = self._outside = 0

    def add(self, data: Any) -> None:
        keys = self._encoder.keys_or_gap(data, _GAP)
        is_known = keys >= 0
        self._unseen += int(np.count_nonzero(keys == _UNSEEN))
        # The outer ranges are open, and would hide numbers beyond any that were seen.
        if (knots := getattr(self._encoder, "knots", None)) is not None and len(knots):
            is_outside = (data[:, 0] < knots[0]) | (data[:, 0] > knots[-1])
            self._outside += int(np.count_nonzero(is_outside))
            is_known &= ~is_outside
        self._new += np.bincount(keys[is_known], minlength=len(self._new))

    def findings(self) -> Iterator[_Finding]:
        novel = self._unseen + self._outside
        rows = self._old.sum(), self._new.sum() + novel
        shift = shift_of_values(self._old, self._new, novel, rows)
        yield _Finding(self._name, rows, shift, self._unseen / max(rows[1], 1))


class _Tokens:
    """A text or a matrix of counts. New rows are counted just as the old were."""

    def __init__(self, part: Learned, values: Values, unit: float) -> None:
        self._part, self._values = part, values
        self._old = part.tally.cells.key_totals / unit
        self._new = np.zeros(len(self._old))
        self._old_rows = part.tally.rows.sum() / unit
        self._new_rows = self._unseen = 0.0

    def add(self, data: Any) -> None:
        is_text = self._part.source.kind is Kind.TEXT
        tally: Any = self._part.family.tally(data, _one_class(len(data) if is_text else data.shape[0]))
        known, counts = self._part.tally.vocabulary, tally.cells.key_totals
        keys = np.arange(len(counts)) if known is None else known.find(tally.vocabulary.spans)
        self._new[keys[keys >= 0]] += counts[keys >= 0]
        self._unseen += counts[keys < 0].sum()
        self._new_rows += tally.rows.sum()

    def findings(self) -> Iterator[_Finding]:
        columns, kind = self._part.source
        if kind is Kind.COUNTS and len(columns) <= _MOST_LISTED:
            yield from map(self._of_column, range(len(columns)))
            return
        rows, is_seen = (self._old_rows, self._new_rows), self._old > 0
        unseen = self._unseen + self._new[~is_seen].sum()
        shift = shift_of_values(
            self._old, self._new * is_seen, unseen, rows, _BURST_ONCE if self._values.is_binary else _BURST
        )
        name = columns[0] if kind is Kind.TEXT else f"{len(columns):,} columns"
        present = rows if kind is Kind.TEXT else (math.nan, math.nan)
        yield _Finding(name, present, shift, unseen / (self._unseen + self._new.sum() or 1))

    def _of_column(self, at: int) -> _Finding:
        """Its share of the rows, if it is yes or no, and otherwise of all that was counted."""
        columns, rows = self._part.source.columns, (self._old_rows, self._new_rows)
        present, totals = (math.nan, math.nan), (self._old.sum(), self._new.sum())
        if self._values.has_gaps:
            gaps = len(columns) + at
            present = totals = rows = rows[0] - self._old[gaps], rows[1] - self._new[gaps]
        own = np.array([self._old[at], self._new[at]])
        old, new = np.column_stack([own, np.maximum(totals - own, 0)])
        return _Finding(columns[at], present, shift_of_counts(old, new, rows))


class _Means:
    """Numbers of which only the moments were kept."""

    def __init__(self, part: Learned, unit: float) -> None:
        self._part, self._unit = part, unit
        self._new: Any = None

    def add(self, data: Any) -> None:
        tally = self._part.family.tally(data, _one_class(len(data)))
        self._new = tally if self._new is None else self._new.plus(tally)

    def findings(self) -> Iterator[_Finding]:
        old, new = self._part.tally.overall, self._new.overall
        differences = (old.means - new.means) * ~np.isclose(old.means, new.means, 10**-_DIGITS, 0)
        variances = (old.variances + new.variances) / 2
        for at, name in enumerate(self._part.source.columns):
            rows = old.weights[0, at] / self._unit, new.weights[0, at]
            yield _Finding(name, rows, shift_of_means(differences[0, at], variances[0, at], rows))


def _row_weight(snapshot: Snapshot) -> float:
    """Noise depends on the number of rows, whatever they weigh. Only tuning keeps what a row weighs."""
    if snapshot.tuning:
        return pooled(snapshot.tuning.lots).unit
    weights = snapshot.class_weights
    return min(1.0, float(weights.sum()) / _ROWS_IF_UNKNOWN) if (weights % 1).any() else 1.0


class Drift:
    """How the rows that are added differ from those that the model learned."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._header = snapshot.predictor.header
        unit = _row_weight(snapshot)
        self._old_rows, self._new_rows = snapshot.class_weights.sum() / unit, 0
        self._watched: dict[Source, _Keys | _Tokens | _Means] = {}
        for part in snapshot.parts:
            # A column's first view is its plainest, but only as a category can a code be unseen.
            if part.source in self._watched and part.family.name != BlendedCodes.name:
                continue
            if (values := part.family.values(part.tally, part.source)) is None:
                self._watched[part.source] = _Means(part, unit)
            else:
                is_bag = part.source.kind in (Kind.TEXT, Kind.COUNTS)
                self._watched[part.source] = (_Tokens if is_bag else _Keys)(part, values, unit)

    def add(self, table: Table) -> None:
        if not table.n_rows:
            return
        table = self._header.align(table)
        table = replace(table, names=self._header.shown) if self._header.title else table
        for source, data in read_all(table, dict.fromkeys(self._watched, "")).items():
            with naming_cells(table, source):
                self._watched[source].add(data)
        self._new_rows += table.n_rows

    def records(self) -> list[dict[str, Any]]:
        """The `FIELDS` of each column, most shifted first."""
        if not self._new_rows:
            raise InputError("There are no rows to compare.")
        rows, records = (self._old_rows, self._new_rows), []
        for column, present, shift, unseen in (one for part in self._watched.values() for one in part.findings()):
            missing = np.round(1 - np.divide(present, rows), _DIGITS).clip(0, 1) + 0.0
            if not np.isnan(missing).any():
                old, new = np.column_stack([missing, 1 - missing]) * np.array(rows)[:, None]
                shift = max(shift, shift_of_counts(old, new, rows))
            figures = map(float, (unseen, missing[1], missing[0], shift))
            records.append(dict(zip(FIELDS, (column, *figures), strict=True)))
        return sorted(records, key=lambda record: -record["shift"])

    def to_text(self) -> str:
        rows = []
        for record in self.records():
            column, *shares, shift = record.values()
            rows.append([column, *("" if math.isnan(share) else f"{share:.1%}" for share in shares), f"{shift:.2f}"])
        lines = text_table(rows, ["Column", "Unseen", "Missing", "Missing in training", "Shift"])
        meaning = "Shift is the share of a column that has moved, beyond chance"
        return "\n".join([*lines, f"{meaning} in {self._new_rows:,} row(s): 0 is none, and 1 is all."])
