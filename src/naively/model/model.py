"""A model: a schema, and a tally for each of its parts. It learns, and gives snapshots to score with."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from naively import threads
from naively.arrays import Array, frozen
from naively.bags.vocabulary import Vocabulary
from naively.columns.labels import Labels, check_weights, encode_labels, unite_classes
from naively.columns.reading import Kind, Source, spelled
from naively.columns.table import Name, Reading, Table
from naively.errors import InputError
from naively.model.gaps import sample_with_gaps, with_gaps
from naively.model.promotion import Counting, as_text
from naively.model.schema import Schema
from naively.model.settings import Settings
from naively.model.snapshot import Snapshot
from naively.scoring.driver import decide, to_probabilities
from naively.scoring.encoders import Categories
from naively.scoring.predictor import Predictor
from naively.tallies import Counts, Tally
from naively.tallies.tally import moved
from naively.tuning.extending import Extending
from naively.tuning.features import room_to_count, room_to_score
from naively.tuning.joinable import Joins
from naively.tuning.lots import Lot
from naively.tuning.sample import Room, Sample
from naively.tuning.sieve import Additions, revised
from naively.tuning.state import Tuning
from naively.tuning.tuner import tune

# Tuning is done again once this share of the data has changed; or, with this few rows, after any change.
_STALE_SHARE, _ALWAYS_FRESH = 0.05, 1000
_ROWS_A_SORT = 1 << 18
_MOST_WAITING = 64


class _Lock:
    """A lock of which each copy or pickle is a new one."""

    def __init__(self) -> None:
        self.held = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


@dataclass
class Model:
    """Whatever changes it, or reads its tallies, holds `lock.held`. A snapshot needs no lock."""

    settings: Settings
    schema: Schema = field(default_factory=Schema)
    classes: Array = field(default_factory=lambda: np.empty(0))
    class_weights: Array = field(default_factory=lambda: np.empty(0))
    tallies: list[Tally] = field(default_factory=list)
    # The name of the column that held the labels, if it had one.
    target: str | None = None
    tuning: Tuning | None = None
    # Tuning reads the sample, and the lots of rows that were learned before it began, with their additions.
    samples: tuple[Sample, ...] = ()
    lots: tuple[Lot, ...] = ()
    additions: Additions = field(default_factory=dict)
    # The weight learned or forgotten since the last tuning.
    changed: float = 0.0
    lock: _Lock = field(default_factory=_Lock)
    _snapshot: Snapshot | None = None

    def copy(self) -> "Model":
        """For reading and for merging from. It shares this one's memory, and later learning here leaves it alone."""
        with self.lock.held:
            return replace(self, tallies=[tally.snapshot() for tally in self.tallies], lock=_Lock(), _snapshot=None)

    def __getstate__(self) -> dict[str, Any]:
        """Without the sample, since a stored model never holds training rows."""
        with self.lock.held:
            tuning = self.tuned(is_final=True) if self.tallies else None
            kept = {"lots": tuning.lots, "additions": tuning.additions} if tuning else {}
            return vars(self.copy()) | {"samples": ()} | kept

    @property
    def sample(self) -> Sample | None:
        """The `samples` as one. Small batches wait among those, so that each costs only its own size."""
        if len(self.samples) > 1:
            self.samples = (Sample.joined(self.samples, self.room),)
        return self.samples[0] if self.samples else None

    @sample.setter
    def sample(self, sample: Sample | None) -> None:
        self.samples = () if sample is None else (sample,)

    @property
    def room(self) -> Room:
        return (room_to_score if self.settings.joins is False else room_to_count)(self.schema.parts, len(self.classes))

    def learn(self, table: Table, labels: Any, weights: Any = None, expected: Any = None) -> None:
        """Count a batch, which may bring new classes, values and words. If it fails, the model is as it was."""
        table, own_classes, batch = labelled_rows(table, labels, weights)
        if table.n_rows:
            with self.lock.held:
                self._learn(table, own_classes, batch, expected)

    def _learn(self, table: Table, own_classes: Array, batch: Labels, expected: Any) -> None:
        classes = unite_classes(self.classes, own_classes)
        if expected is not None:
            classes = unite_classes(classes, encode_labels(expected)[0])
        batch = batch.among(own_classes, classes)
        if self.schema.names:
            table = self.aligned(table)
        schema = self.schema.extended(table, self.settings)
        schema.named_joins(self.settings)
        data = schema.read(table)
        counted = schema.tally(table, data, batch)
        self.settings.prior(classes, batch.totals)
        self.widen(classes)
        self.lots = self.lots_among(self.class_weights + batch.totals)
        # Finding equal rows takes a sort, which is quick only while it fits in the cache.
        pieces = threads.even_slices(len(batch), 1 + len(batch) // _ROWS_A_SORT)
        offered = (
            Sample.of({source: values[rows] for source, values in data.items()}, batch[rows], classes)
            for rows in pieces
        )
        self._add(schema, table, counted, batch.totals, offered)
        self.note_change(batch.totals.sum())

    def _add(
        self, schema: Schema, table: Table, counted: list[Tally], totals: Array, offered: Iterable[Sample]
    ) -> None:
        """Take in a batch that has been counted and checked."""
        sizes = {name: len(known) for name, known in self.categories().items()}
        late = zip(schema.parts[len(self.tallies) :], counted[len(self.tallies) :], strict=True)
        added = [with_gaps(part, tally, [(self.schema, self.class_weights)]) for part, tally in late]
        if added and self.sample:
            self.sample = sample_with_gaps(self.sample, schema.parts)
        self.schema = schema.with_readings(table.readings_shown)
        self.class_weights = self.class_weights + totals
        pairs = zip(schema.parts, self.tallies, counted, strict=False)
        self.tallies = [part.family.bounded(old.plus(new)) for part, old, new in pairs] + added
        for rows in offered if self.settings.tune else ():
            self._offer(rows)
        for name, known in self.categories().items():
            # Judging takes a while, so it is done only as the number of values doubles.
            if name in sizes and len(known).bit_length() > sizes[name].bit_length() and name not in table.categories:
                self.reconsider(name)

    def _offer(self, batch: Sample) -> None:
        self.additions = revised(self.additions, batch, lambda addition, *rows: addition.with_rows(*rows))
        n_rows = [len(sample) for sample in (*self.samples, batch)]
        if len(n_rows) <= _MOST_WAITING and 2 * sum(n_rows[1:]) < n_rows[0] and self.samples:
            self.samples += (Sample.joined([batch]),)
        else:
            self.sample = Sample.joined([*self.samples, batch], self.room)

    def categories(self) -> dict[Name, Vocabulary]:
        """The known values of each column of categories."""
        return {
            part.columns[0]: tally.vocabulary
            for part, tally in zip(self.schema.parts, self.tallies, strict=False)
            if part.kind is Kind.CATEGORY and isinstance(tally, Counts) and tally.vocabulary
        }

    def reconsider(self, name: Name, is_text: bool = False) -> None:
        """Count a column of categories again as text, if it looks like that by now or `is_text`."""
        place = [part.source for part in self.schema.parts].index(source := Source((name,), Kind.CATEGORY))
        self.recount(source, as_text(Counting(self.schema, self.tallies, self.sample), place, self.settings, is_text))

    def recount(self, source: Source, found: Counting) -> None:
        """Take the counts in which a source has become another kind, if it has."""
        if found.schema is not self.schema:
            (self.schema, self.tallies, self.sample), self.tuning = found, None
            self.additions = {key: one for key, one in self.additions.items() if source not in one.addition.sources}

    def aligned(self, table: Table) -> Table:
        """With the model's names; and where it learned categories from a file, with its spellings of them."""
        table, readings = self.schema.align(table), self.schema.readings
        typed_in = {
            name: known for name, known in self.categories().items() if readings.get(name, Reading()).is_typed_in
        }
        if table.respell or not typed_in:
            return table

        def respell(name: Name, column: Any) -> Any:
            return Categories(typed_in[name]).as_known(spelled(column)) if name in typed_in else column

        return replace(table, respell=respell, matrix=None)

    def lots_among(self, class_weights: Array) -> tuple[Lot, ...]:
        """Its lots, as they stand in a model that has grown to these weights."""
        is_new = self.class_weights == 0
        return tuple(lot.changed(lambda summary: summary.among(class_weights, is_new)) for lot in self.lots)

    def note_change(self, weight: float) -> None:
        self.changed += weight
        self._snapshot = None

    def widen(self, classes: Array) -> None:
        """Make room for more classes."""
        if len(classes) > len(self.classes):
            self._move(classes, np.searchsorted(classes, self.classes) if len(self.classes) else np.empty(0, np.int64))
        self.classes = classes

    def rename_classes(self, names: Sequence[str]) -> None:
        self._move(*np.unique(np.array(names, object), return_inverse=True))
        self._snapshot = None

    def _move(self, classes: Array, places: Array) -> None:
        self.tallies = [tally.with_classes(places, len(classes)) for tally in self.tallies]
        self.additions = {name: one.with_classes(places, len(classes)) for name, one in self.additions.items()}
        self.sample = None if self.sample is None else self.sample.with_classes(places, len(classes))
        self.class_weights = moved(self.class_weights, places, len(classes))
        self.classes = classes

    @property
    def prior(self) -> Array:
        return self.settings.prior(self.classes, self.class_weights)

    def tuned(self, is_final: bool = False) -> Tuning | None:
        """The tuning, brought up to date. It waits until it is needed, so that a batch costs only its own size.

        A small change waits for more, unless this `is_final` because the sample is about to be left behind.
        """
        if not self.settings.tune:
            return None
        with self.lock.held:
            if self.tuning is None or self._is_stale(self.tuning) or (is_final and self.changed):
                with threads.without_blas_threads:
                    self.tuning = self._tune()
                self.changed, self._snapshot = 0.0, None
            return self.tuning

    def _tune(self) -> Tuning:
        before = [choice.family for choice in self.tuning.choices] if self.tuning else []
        sample = self.sample or Sample.empty(len(self.classes))
        # Counts are gathered when they are first read, which two threads must not do at once. A snapshot reads them.
        learned = self.schema.parts, [tally.snapshot() for tally in self.tallies], self.classes, self.class_weights
        narrow = sample.within(room_to_score(self.schema.parts, len(self.classes)))
        first_stage = partial(tune, *learned, narrow, self.lots, before, self._decide_on_evidence)
        if self.settings.joins is False:
            return first_stage()[0]
        joins: Joins = "auto" if self.settings.joins == "auto" else self.schema.named_joins(self.settings)
        second_stage = Extending(*learned, sample, self.additions, joins, self._decide_on_evidence)
        text_bytes = sum(int(texts.lengths.sum()) for source, texts in sample.data.items() if source.kind is Kind.TEXT)
        tuned, corrections = threads.beside(first_stage, partial(second_stage.corrections, narrow), text_bytes)
        return second_stage.extended(*tuned, corrections)

    def _decide_on_evidence(self, evidence: Array) -> Array:
        scores = np.ascontiguousarray(evidence + self.settings.log_prior(self.classes, self.class_weights))
        to_probabilities(scores)
        return decide(scores, self.settings.cost_matrix(self.classes))

    def _is_stale(self, tuning: Tuning) -> bool:
        has_grown = len(tuning.choices) != len(self.tallies) or len(tuning.biases) != len(self.classes)
        return has_grown or self._has_changed_much(tuning.learned)

    def _has_changed_much(self, learned: float) -> bool:
        return self.changed > (_STALE_SHARE * learned if learned > _ALWAYS_FRESH else 0)

    def snapshot(self) -> Snapshot:
        """It is made on first use after a change."""
        if (snapshot := self._snapshot) is None:
            with self.lock.held:
                learned = self.settings, self.schema, self.classes, self.class_weights, self.tallies
                snapshot = self._snapshot = self._snapshot or Snapshot(*learned, self.tuned())
        return snapshot

    @property
    def predictor(self) -> Predictor:
        return self.snapshot().predictor


def labelled_rows(table: Table, labels: Any, weights: Any) -> tuple[Table, Array, Labels]:
    """The rows that carry weight, with their classes and labels."""
    classes, codes = encode_labels(labels)
    if len(codes) != table.n_rows:
        raise InputError(f"X has {table.n_rows:,} rows, but y has {len(codes):,} labels. Give one label a row.")
    batch = Labels(codes, len(classes), check_weights(weights, table.n_rows))
    if len(batch.weights) and not batch.weights.all():
        kept = np.flatnonzero(batch.weights)
        used, codes = np.unique(codes[kept], return_inverse=True)
        return table.take(kept), classes[used], Labels(frozen(codes, np.int32), len(used), frozen(batch.weights[kept]))
    return table, classes, batch
