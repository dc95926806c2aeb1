"""A model of several labels a row. Its classes are every row and then each label, so its tallies are the usual ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from naively import threads
from naively.additions.label_correction import on_keys_of
from naively.arrays import Array, frozen
from naively.columns.header import Header
from naively.columns.label_sets import EVERY_ROW, LabelSets, places_among, united
from naively.columns.labels import Labels
from naively.columns.reading import Source, naming_cells
from naively.columns.table import Table
from naively.errors import InputError, listing
from naively.families.bagged import Bagged
from naively.families.by_label import label_term, prior_odds, tally_labels, usual_weights
from naively.model import forgetting, merging
from naively.model.model import Model
from naively.model.schema import Schema
from naively.model.snapshot import Learned
from naively.scoring.labelled import LabelPredictor
from naively.tallies import CannotForget, Counts, Tally
from naively.tallies.by_label import of_label, two_classes
from naively.tallies.tally import remainder
from naively.tuning.features import room_to_score
from naively.tuning.ids import part_id
from naively.tuning.labels.lots import LabelLot, among, mean_tuning, without
from naively.tuning.labels.state import BIASES, LabelTuning
from naively.tuning.labels.tuner import LABELS, tune_labels
from naively.tuning.lots import may_hold, shares_among
from naively.tuning.sample import Room, Sample

# The most (row, label) pairs of a sample, each of which has a held-out score for every feature.
_MOST_PAIRS = 1 << 22
_ROUNDING = 1e-9


@dataclass
class Tagger(Model):
    """`kept` has the tunings of the rows that were learned before the sample began."""

    kept: tuple[LabelLot, ...] = ()
    # What stands between the labels of a cell in the files that it learned from.
    separator: str | None = None
    # Those, and that of the sample; and their mean.
    _tuned_lots: tuple[LabelLot, ...] = ()
    _tuning: LabelTuning | None = None
    _predictor: LabelPredictor | None = None

    def __post_init__(self) -> None:
        settings = self.settings
        if settings.priors is not None or settings.costs or isinstance(settings.joins, tuple):
            raise InputError("Priors, costs and named joins are for one class a row, and this has several labels.")

    def __getstate__(self) -> dict[str, Any]:
        """Without the sample, since a stored model never holds training rows."""
        with self.lock.held:
            kept = self.lots_to_store() if self.tallies else ()
            return vars(self.copy()) | {"samples": (), "kept": kept, "_predictor": None}

    def lots_to_store(self) -> tuple[LabelLot, ...]:
        with self.lock.held:
            self.label_tuning(is_final=True)
            return self._tuned_lots

    def snapshot(self) -> NoReturn:
        raise InputError(
            "This is done only for a model that gives one class a row, and this model gives several labels. "
            "Train a yes-or-no model for the label that you need."
        )

    @property
    def labels(self) -> Array:
        return self.classes[1:]

    @property
    def row_weight(self) -> float:
        """Of all the rows that it has learned."""
        return float(self.class_weights[EVERY_ROW])

    @property
    def room(self) -> Room:
        room = room_to_score(self.schema.parts, 2)
        return room._replace(rows=min(room.rows, _MOST_PAIRS // len(self.classes)))

    def learn(self, table: Table, labels: Any, weights: Any = None, expected: Any = None) -> None:
        """Count a batch, which may bring new labels, values and words. If it fails, the model is as it was."""
        table, sets = LabelSets.weighted_rows(table, labels, weights)
        if not table.n_rows:
            return
        with self.lock.held:
            sets = sets.among(united(self.classes, sets.classes))
            table = self.aligned(table) if self.schema.names else table
            schema = self.schema.extended(table, self.settings)
            counted, offered = _counted(schema, table, sets)
            self.widen(sets.classes)
            self._add(schema, table, counted, sets.totals, [offered])
            self.note_change(sets.totals[EVERY_ROW])

    def forget(self, table: Table, labels: Any, weights: Any = None) -> str | None:
        """Take out rows that were learned, and return what the user should be told. Or leave the model as it was."""
        table, sets = LabelSets.weighted_rows(table, labels, weights)
        if not table.n_rows:
            return None
        with self.lock.held:
            if len(strangers := sets.classes[1:][places_among(sets.classes, self.classes) < 0]):
                raise InputError(f"Cannot forget these rows: the model never learned {listing(strangers)}.")
            sets = sets.among(self.classes)
            counted, gone = _counted(self.schema, self.aligned(table), sets)
            class_weights, tallies = self._without(sets.totals, counted)
            is_kept = (class_weights > 0) | (self.class_weights == 0)
            self.class_weights, self.tallies = class_weights, tallies
            self._move(self.classes[is_kept], np.where(is_kept, np.cumsum(is_kept) - 1, -1))
            self.note_change(np.inf)
            is_correction_lost = self.settings.tune and self._forget_in_tuning(gone)
        lost = "The rows could not be subtracted from the correction of the words' weights, so that is gone too."
        return f"{lost} Train again to regain it." if is_correction_lost else None

    def _forget_in_tuning(self, gone: Sample) -> bool:
        """Whether rows that stay have lost their correction."""
        sample = self.sample or Sample.empty(1)
        sketches = [sample.sketch, *(lot.sketch for lot in self.kept)]
        shares, are_touched = shares_among(sketches, gone.sketch), may_hold(sketches, gone.sketch)
        if len(sample) and are_touched[0]:
            self.sample = Sample.joined([sample, gone], signs=(1.0, -1.0))
        kept, is_lost = without(self.kept, shares[1:], are_touched[1:])
        self.kept = among(kept, self.classes)
        return is_lost

    def _without(self, totals: Array, counted: Sequence[Tally]) -> tuple[Array, list[Tally]]:
        try:
            class_weights = remainder(self.class_weights, totals)
            tallies = [old.minus(gone) for old, gone in zip(self.tallies, counted, strict=True)]
            is_emptied = (class_weights == 0) & (self.class_weights > 0)
            if not _fits(class_weights) or any(tally.class_sizes()[is_emptied].any() for tally in tallies):
                raise CannotForget("they were learned with other labels")
            if not all(_holds_its_labels(tally) for tally in tallies if isinstance(tally, Counts)):
                raise CannotForget("they were learned with more labels")
        except CannotForget as error:
            raise InputError(f"Cannot forget these rows: {error}. The model is as it was.") from None
        if not class_weights[1:].any():
            raise InputError("Forgetting these rows would leave the model with no labels. Train a new one instead.")
        return class_weights, tallies

    def widen(self, classes: Array) -> None:
        if len(classes) > len(self.classes):
            self._move(classes, np.append(EVERY_ROW, places_among(self.classes, classes))[: len(self.classes)])

    def rename_classes(self, names: Sequence[str]) -> None:
        """Only for a model that has no sample, as one from a file."""
        self.kept = tuple(
            lot._replace(tuning=replace(lot.tuning, classes=np.array(names, object))) for lot in self.kept
        )
        super().rename_classes(names)
        self.note_change(np.inf)

    def _move(self, classes: Array, places: Array) -> None:
        # The sample has one class, and knows the labels by name.
        samples, self.samples = self.samples, ()
        super()._move(classes, places)
        self.samples = samples

    def note_change(self, weight: float) -> None:
        super().note_change(weight)
        self._predictor = None

    def label_tuning(self, is_final: bool = False) -> LabelTuning | None:
        """Brought up to date. A small change waits for more, unless this `is_final`."""
        if not self.settings.tune:
            return None
        with self.lock.held:
            tuning = self._tuning
            is_stale = self._has_changed_much(0 if is_final else self.row_weight)
            has_grown = tuning is None or len(tuning.classes) != len(self.classes)
            if tuning is None or is_stale or has_grown or (self.changed and self._lacks_parts(tuning)):
                lots = list(self.kept)
                if sample := self.sample:
                    learned = self.schema.parts, self.tallies, self.classes, self.class_weights
                    with threads.without_blas_threads:
                        fresh = tune_labels(*learned, sample.within(self.room), self.settings.joins is not False)
                    lots.append(LabelLot(fresh, sample.sketch))
                self._tuned_lots = among(lots, self.classes)
                self._tuning = mean_tuning(self._tuned_lots, self.classes)
                self.changed, self._predictor = 0.0, None
            return self._tuning

    def _lacks_parts(self, tuning: LabelTuning) -> bool:
        return any(part_id(part) not in tuning.plain for part in self.schema.parts)

    @property
    def label_predictor(self) -> LabelPredictor:
        """It is made on first use after a change."""
        if (predictor := self._predictor) is None:
            with self.lock.held:
                predictor = self._predictor = self._predictor or _predictor_of(self, self.label_tuning())
        return predictor


def _predictor_of(model: Tagger, tuning: LabelTuning | None) -> LabelPredictor:
    if not len(model.labels):
        raise InputError("No row has had a label yet, so there is nothing to predict.")
    schema, n_classes = model.schema, len(model.classes)
    weights = tuning.corrected if tuning else {}
    shared = []
    own: list[list[Any]] = [[] for _ in model.labels]
    for part, counted in zip(schema.parts, model.tallies, strict=True):
        name, family = part_id(part), part.family
        tally: Any = counted.snapshot()
        source = Source((schema.title,), part.kind) if schema.title else part.source
        usual = usual_weights(family) if isinstance(family, Bagged) else np.ones(part.n_weights) * (tuning is None)
        blend = weights.get(name, np.tile(usual, (n_classes, 1))) * (np.arange(n_classes) != EVERY_ROW)[:, None]
        if isinstance(family, Bagged):
            correction = on_keys_of(tally, tuning.corrections[name]) if tuning and name in tuning.corrections else None
            shared.append(label_term(family, tally, source, blend, tuning.unit if tuning else 1.0, correction))
            continue
        families = (tuning.families if tuning else {}).get(name, [family] * len(own))
        for place, (terms, chosen) in enumerate(zip(own, families, strict=True), 1):
            terms.append(Learned(source, chosen, blend[place], two_classes(tally, place)).term(tuning is not None))
    intercepts = prior_odds(model.class_weights) + (weights[BIASES][:, 0] if tuning else 0)
    header = Header(schema.names, schema.set_aside, schema.title, readings=schema.readings)
    return LabelPredictor(header, model.classes, intercepts[1:], shared, own)


def _counted(schema: Schema, table: Table, sets: LabelSets) -> tuple[list[Tally], Sample]:
    """The tallies of an aligned table, and its rows for the sample."""
    data, tallies = schema.read(table), []
    for part in schema.parts:
        with naming_cells(table, part.source):
            tallies.append(tally_labels(part.family, data[part.source], sets))
    one_class = Labels(frozen(np.zeros(len(sets), np.int32)), 1, frozen(sets.weights))
    return tallies, Sample.of(data | {LABELS: sets.names()}, one_class, [EVERY_ROW])


def _fits(class_weights: Array) -> bool:
    return bool(class_weights.max() <= class_weights[EVERY_ROW] * (1 + _ROUNDING))


def _holds_its_labels(counts: Counts) -> bool:
    """Whether no label has a key more often than all rows do."""
    cells = counts.cells
    return counts.is_partial or bool((cells.counts <= of_label(counts, EVERY_ROW)[cells.keys] * (1 + _ROUNDING)).all())


def forget(model: Model, table: Table, labels: Any, weights: Any = None) -> str | None:
    """For a model of either kind."""
    if isinstance(model, Tagger):
        return model.forget(table, labels, weights)
    return forgetting.forget(model, table, labels, weights)


def merge(models: Sequence[Model]) -> Model:
    """Models of one class a row, or else of several labels."""
    taggers = [model for model in models if isinstance(model, Tagger)]
    if not taggers:
        return merging.merge(models)
    if len(taggers) < len(models):
        raise InputError("Cannot merge a model of several labels a row with one of one class a row. Train them alike.")
    classes = reduce(united, (tagger.classes for tagger in taggers))
    copies = [tagger.copy() for tagger in taggers]
    for copy in copies:
        copy.widen(classes)
    kept = among([lot for tagger in taggers for lot in tagger.kept], classes)
    separator = next(filter(None, (tagger.separator for tagger in taggers)), None)
    merged = Tagger(**vars(merging.merge(copies)), kept=kept)
    merged.separator = separator
    return merged
