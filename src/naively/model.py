"""A model: a schema, and a tally for each of its parts. It learns and it scores."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from naively import threads
from naively.arrays import Array, frozen
from naively.columns.labels import Labels, check_weights, encode_labels, unite_classes
from naively.columns.reading import Kind
from naively.columns.spans import Spans
from naively.columns.table import Table
from naively.errors import InputError
from naively.kernels import scoring
from naively.schema import Schema
from naively.settings import Settings
from naively.tallies import Counts, Tally
from naively.tallies.tally import moved
from naively.terms import Stairs, Term
from naively.tuning.features import sample_size
from naively.tuning.quadratic import Quadratic
from naively.tuning.sample import Sample
from naively.tuning.state import Memory, Tuning
from naively.tuning.tuner import tune

# Scores are finished a few rows at a time, while they are in the cache.
_SCORES_A_SLICE = 1 << 17
# Texts differ in length, and more slices than threads even that out.
_WORK_A_SLICE = 1 << 20
# Tuning is done again once this share of the data has changed; or, with this few rows, after any change.
_STALE_SHARE, _ALWAYS_FRESH = 0.05, 1000
_ROWS_A_SORT = 1 << 18
_deriving = threading.RLock()


@dataclass(frozen=True)
class Derived:
    """What scoring needs. It is made from the tallies on first use, and never stored."""

    log_prior: Array
    # For a row that has any evidence.
    calibrated_prior: Array
    # By their part's place. A part with no weight has none.
    terms: dict[int, Term]
    costs: Array | None
    # For scoring alone: only the parts that count, with the numbers as one.
    reading: Schema
    joined_terms: list[Term]

    @classmethod
    def of(
        cls, log_prior: Array, biases: Array | float, terms: dict[int, Term], costs: Array | None, schema: Schema
    ) -> "Derived":
        numbers = {
            at: term for at, term in terms.items() if isinstance(term, Stairs) and schema.parts[at].kind is Kind.NUMBER
        }
        joined = [(schema.parts[at], term) for at, term in terms.items() if at not in numbers]
        if numbers:
            block, singles = Stairs.side_by_side(list(numbers.values()))
            terms, parts = terms | dict(zip(numbers, singles, strict=True)), [schema.parts[at] for at in numbers]
            columns = [part.columns[0] for part in parts]
            joined.append(
                (replace(parts[0], columns=schema.names if columns == list(schema.names) else columns), block)
            )
        reading = replace(schema, parts=tuple(part for part, _ in joined))
        return cls(log_prior, log_prior + biases, terms, costs, reading, [term for _, term in joined])


@dataclass
class Model:
    settings: Settings
    schema: Schema = field(default_factory=Schema)
    classes: Array = field(default_factory=lambda: np.empty(0))
    class_weights: Array = field(default_factory=lambda: np.empty(0))
    tallies: list[Tally] = field(default_factory=list)
    # The name of the column that held the labels, if it had one.
    target: str | None = None
    tuning: Tuning | None = None
    # Tuning reads the sample, and the memory of rows that were learned before it began.
    sample: Sample | None = None
    memory: Memory = field(default_factory=lambda: Memory(Quadratic.flat()))
    # The weight learned or forgotten since the last tuning.
    changed: float = 0.0
    _derived: Derived | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Without the sample, since a stored model never holds training rows."""
        tuning = self.tuned() if self.tallies else None
        return vars(self) | {"_derived": None, "sample": None, "memory": tuning.memory if tuning else self.memory}

    def learn(self, table: Table, labels: Any, weights: Any = None, expected: Any = None) -> None:
        """Count a batch, which may bring new classes, values and words. If it fails, the model is as it was."""
        table, own_classes, batch = labelled_rows(table, labels, weights)
        if not table.n_rows:
            return
        classes = unite_classes(self.classes, own_classes)
        if expected is not None:
            classes = unite_classes(classes, encode_labels(expected)[0])
        batch = batch.among(own_classes, classes)
        if self.schema.names:
            table = self.schema.align(table)
        schema = self.schema.extended(table, self.settings)
        data = schema.read(table)
        counted = schema.tally(table, data, batch)
        self.settings.prior(classes, batch.totals)
        self.widen(classes)
        if self.memory.scored:
            self.memory = self.memory.among(self.class_weights + batch.totals, self.class_weights == 0)
        self.schema, self.class_weights = schema, self.class_weights + batch.totals
        known = len(self.tallies)
        self.tallies = [
            part.family.bounded(old.plus(new))
            for part, old, new in zip(schema.parts, self.tallies, counted, strict=False)
        ] + counted[known:]
        if self.settings.tune:
            # Finding equal rows takes a sort, which is quick only while it fits in the cache.
            for rows in threads.even_slices(len(batch), 1 + len(batch) // _ROWS_A_SORT):
                new = Sample.of({source: values[rows] for source, values in data.items()}, batch[rows])
                samples = [new] if self.sample is None else [self.sample, new]
                self.sample = Sample.joined(samples, sample_size(schema.parts, len(classes)))
        self.note_change(batch.totals.sum())

    def note_change(self, weight: float) -> None:
        self.changed, self._derived = self.changed + weight, None

    def widen(self, classes: Array) -> None:
        """Make room for more classes."""
        if len(classes) > len(self.classes):
            self._move(classes, np.searchsorted(classes, self.classes) if len(self.classes) else np.empty(0, np.int64))
        self.classes = classes

    def rename_classes(self, names: Sequence[str]) -> None:
        self._move(*np.unique(np.array(names, object), return_inverse=True))

    def _move(self, classes: Array, places: Array) -> None:
        self.tallies = [tally.with_classes(places, len(classes)) for tally in self.tallies]
        self.sample = None if self.sample is None else self.sample.with_classes(places, len(classes))
        self.class_weights = moved(self.class_weights, places, len(classes))
        self.classes = classes

    @property
    def prior(self) -> Array:
        return self.settings.prior(self.classes, self.class_weights)

    def tuned(self) -> Tuning | None:
        """The tuning, brought up to date. It waits until it is needed, so that a batch costs only its own size."""
        if not self.settings.tune:
            return None
        with _deriving:
            if self.tuning is None or self._is_stale(self.tuning):
                before = [choice.family for choice in self.tuning.choices] if self.tuning else []
                sample = self.sample or Sample.empty(len(self.classes))
                learned = self.schema.parts, self.tallies, self.classes, self.class_weights
                self.tuning = tune(*learned, sample, self.memory, before, self._decide_on_evidence)
                self.changed = 0.0
            return self.tuning

    def _decide_on_evidence(self, evidence: Array) -> Array:
        log_prior, costs = self._prior_and_costs()
        to_probabilities(scores := np.ascontiguousarray(evidence + log_prior))
        return _decide(scores, costs)

    def _prior_and_costs(self) -> tuple[Array, Array | None]:
        with np.errstate(divide="ignore"):
            return np.log(self.prior), self.settings.cost_matrix(self.classes) if self.settings.costs else None

    def _is_stale(self, tuning: Tuning) -> bool:
        has_grown = len(tuning.choices) != len(self.tallies) or len(tuning.biases) != len(self.classes)
        return has_grown or self.changed > (_STALE_SHARE * tuning.learned if tuning.learned > _ALWAYS_FRESH else 0)

    def derived(self) -> Derived:
        if (derived := self._derived) is None:
            with _deriving:
                derived = self._derived = self._derived or self._derive()
        return derived

    def _derive(self) -> Derived:
        log_prior, costs = self._prior_and_costs()
        if (tuning := self.tuned()) is None:
            terms = [part.family.term(tally) for part, tally in zip(self.schema.parts, self.tallies, strict=True)]
            return Derived.of(log_prior, 0.0, dict(enumerate(terms)), costs, self.schema)
        used = [place for place, choice in enumerate(tuning.choices) if choice.weights.any()]
        work = sum(len(tally.cells.counts) for tally in self.tallies if isinstance(tally, Counts))
        terms = threads.run(
            lambda at: tuning.choices[at].family.weighted_term(self.tallies[at], tuning.choices[at].weights), used, work
        )
        return Derived.of(log_prior, tuning.biases, dict(zip(used, terms, strict=True)), costs, self.schema)

    def scores(self, table: Table, finish: Callable[[Array], None]) -> Array:
        """The (rows, classes) log-scores, each slice of them changed in place by `finish`."""
        derived, n_rows = self.derived(), table.n_rows
        data, scores = derived.reading.read_parts(table), np.empty((n_rows, len(self.classes)))

        def score(rows: slice) -> None:
            mine = scores[rows]
            mine.fill(0)
            for term, of_part in zip(derived.joined_terms, data, strict=True):
                term.add_scores(of_part, rows, mine)
            scoring.add_prior(derived.log_prior, derived.calibrated_prior, mine)
            finish(mine)

        if n_rows == 1:
            score(slice(0, 1))
        elif n_rows:
            work = sum(_size(of_part) for of_part in data) + scores.size
            pieces = max(threads.shares(work, _WORK_A_SLICE), threads.shares(scores.size, _SCORES_A_SLICE))
            threads.run(score, threads.even_slices(n_rows, pieces), work)
        return scores

    def probabilities(self, table: Table) -> Array:
        return self.scores(table, to_probabilities)

    def log_probabilities(self, table: Table) -> Array:
        return self.scores(table, to_log_probabilities)

    def decide(self, probabilities: Array) -> Array:
        """The place of each row's answer: the most probable class, or the one of least expected cost."""
        return _decide(probabilities, self.derived().costs)


def _decide(probabilities: Array, costs: Array | None) -> Array:
    places: Array = probabilities.argmax(axis=1) if costs is None else (probabilities @ costs).argmin(axis=1)
    return places


def to_probabilities(scores: Array) -> None:
    scoring.subtract_best(scores)
    np.exp(scores, out=scores)
    scoring.divide_by_total(scores)


def to_log_probabilities(scores: Array) -> None:
    scoring.subtract_best(scores)
    scores -= np.log(np.exp(scores) @ np.ones(scores.shape[1]))[:, None]


def _size(data: Any) -> int:
    return int(data.stops[-1] - data.starts[0]) + len(data) if isinstance(data, Spans) else int(data.size)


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
