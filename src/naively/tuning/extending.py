"""The second stage of tuning: what to add to the sum over single columns, and how to weigh the two."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np

from naively.additions.addition import Addition, Data
from naively.additions.correction import Correction
from naively.additions.correction_fitting import fit_correction
from naively.additions.covariance import Covariance, standard_of
from naively.additions.join import Join
from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.columns.reading import Kind
from naively.families.part import Part
from naively.scoring.joint import Axis
from naively.tallies import Tally
from naively.tuning.blend import Blend
from naively.tuning.ids import bias_id, part_id
from naively.tuning.join_search import JoinSearch
from naively.tuning.joinable import Joinable, Joins
from naively.tuning.lots import mean_blend
from naively.tuning.sample import Sample
from naively.tuning.sieve import Additions, Sieve, Sieved, sieves_of
from naively.tuning.state import Choice, Tuning
from naively.tuning.tuner import LEAST_LOG_SHARE, Scored, calibration, log_shares
from naively.tuning.weighing import Feature, Weighing

# New additions are looked for only in a sample of so many rows, which stands for this share of all that were learned.
_FEWEST_ROWS, _LEAST_SHARE = 30, 0.1
# A covariance is harder to read than what it replaces, so it must save this share of the loss.
_LEAST_GAIN = 0.01
# A covariance has at most so many numbers, and cells over all classes.
_MOST_NUMBERS, _MOST_COVARIANCE_CELLS = 100, 1 << 19
# A named join starts from these weights.
_NAMED_WEIGHTS = np.array([0.1, 0.5])

OfKind = TypeVar("OfKind", bound=Addition)
Corrections = list[tuple[Correction, Array]]


@dataclass(frozen=True)
class Extending:
    """`sample` has the rows that new additions count, and `stored` are those that the model had already."""

    parts: Sequence[Part]
    tallies: Sequence[Tally]
    classes: Array
    class_weights: Array
    sample: Sample
    stored: Additions
    joins: Joins
    decide: Callable[[Array], Array]

    @cached_property
    def usable(self) -> Additions:
        """A stored addition that knows nothing of a class would favour it or rule it out."""
        is_there = self.class_weights > 0
        return {name: one for name, one in self.stored.items() if (one.addition.class_sizes() > 0)[is_there].all()}

    def of_kind(self, kind: type[OfKind]) -> list[OfKind]:
        return [addition for addition, _ in self.usable.values() if isinstance(addition, kind)]

    @property
    def may_search(self) -> bool:
        offered = self.sample.offered
        return bool(offered.sum() >= _LEAST_SHARE * self.class_weights.sum() and np.count_nonzero(offered) > 1)

    def corrections(self, scored: Sample) -> Corrections:
        """One for each text, with the held-out scores of some of the sample. They need nothing of the first stage."""
        found = []
        sources = [source for source in self.sample.data if source.kind is Kind.TEXT and self.may_search]
        for source in sorted(sources, key=str):
            own, places = self.sample.only(source)
            labels = Labels(frozen(own.classes, np.int32), len(self.classes), frozen(own.weights))
            texts, counted = own.data[source], zip(self.parts, self.tallies, strict=True)
            views = [(part.family, tally) for part, tally in counted if part.source == source]
            earlier = [one.scores(texts) for one in self.of_kind(Correction) if one.source == source]
            offsets = np.sum(earlier, axis=0) if earlier else None
            rows = places[self.sample.places_of(scored)]
            found.append(fit_correction(source, texts, labels, own.prints, views, rows, offsets))
        return list(filter(None, found))

    def extended(self, tuning: Tuning, scored: Scored | None, corrections: Corrections) -> Tuning:
        """`scored` is of the rows of the tuning's last lot, if that is new."""
        additions = self.usable
        lots = [replace(lot, blend=lot.blend.among(additions)) for lot in tuning.lots]
        if scored:
            before = mean_blend(lots[:-1])
            blend, found = _Lot(self, tuning, scored, before).weighed(corrections)
            lots[-1] = replace(lots[-1], blend=blend)
            additions = {**additions, **found}
        additions = _heaviest(additions, mean_blend(lots))
        lots = [replace(lot, blend=lot.blend.among(additions)) for lot in lots]
        shifts = mean_blend(lots).shifts
        choices = [
            Choice(choice.family, choice.weights * (1 + shifts.get(part_id(part), 0)))
            for part, choice in zip(self.parts, tuning.choices, strict=True)
        ]
        biases = tuning.biases + [shifts.get(bias_id(label), 0) for label in self.classes] if shifts else tuning.biases
        return replace(tuning, choices=choices, biases=biases, lots=tuple(lots), additions=additions)


def _heaviest(additions: Additions, blend: Blend) -> Additions:
    kept, n_kept = set(), Counter[str]()
    for name in sorted(blend.weights, key=lambda name: -blend.weights[name].sum()):
        addition = additions[name].addition
        n_kept[addition.name] += 1
        kept |= {name} if n_kept[addition.name] <= addition.most_kept else set()
    return {name: additions[name] for name in blend.weights if name in kept}


class _Lot:
    """The weighing of one lot of rows."""

    def __init__(self, model: Extending, tuning: Tuning, scored: Scored, before: Blend) -> None:
        self._model, self._tuning, self._scored, self._before = model, tuning, scored, before
        sample, trials = model.sample, scored.trials
        self._sieve = Sieve(sample.thresholds, trials.row_weights.unit)
        self._counted = self._sieve.labels(sample)
        self._rows = sample.places_of(scored.sample)[trials.rows]
        self._held_out = self._sieve.held_out(sample, self._rows, trials.labels)
        self._found: dict[str, Addition] = {}

    @cached_property
    def _data(self) -> Data:
        data = self._model.sample.data
        is_all = np.array_equal(self._rows, np.arange(len(self._model.sample)))
        return data if is_all else {source: values[self._rows] for source, values in data.items()}

    def weighed(self, corrections: Corrections) -> tuple[Blend, Additions]:
        """Its blend, and the new additions."""
        model, scored = self._model, self._scored
        if scored.trials.are_known or (model.sample.offered > 0).sum() < 2:
            return self._before, {}
        weighing = as_before = self._as_before()
        joinable = Joinable(
            model.parts, model.tallies, self._tuning.choices, model.sample, self._counted, self._sieve.unit
        )
        if not isinstance(model.joins, str):
            weighing = self._with_named(weighing, joinable.axes_of_named(model.joins))
        if model.may_search and scored.trials.weights.sum() >= _FEWEST_ROWS:
            of_trials = ((correction, scores[scored.trials.rows]) for correction, scores in corrections)
            for addition, scores in chain(of_trials, self._covariance(joinable)):
                tried = weighing.with_more({addition.id: scores})
                is_worth_it = isinstance(addition, Correction) or tried.loss < (1 - _LEAST_GAIN) * weighing.loss
                if is_worth_it and weighing.is_clearly_bettered_by(tried):
                    weighing, self._found[addition.id] = tried, addition
            if model.joins == "auto" and (axes := joinable.axes_to_search(scored.trials.weights.sum())):
                search = self._search(axes)
                weighing = search.grown(weighing, joinable.draws(self._rows))
                self._found |= search.joins
        if not any(feature.is_addition for feature in weighing.features.values()):
            return Blend(), {}
        weighing = weighing.refitted()
        found = {name: Sieved(one, self._sieve) for name, one in self._found.items() if name in weighing.weights}
        return self._calibrated(weighing, as_before), found

    def _search(self, axes: Sequence[Axis]) -> JoinSearch:
        levels = np.array([axis.levels(self._model.sample.data[axis.source]) for axis in axes])
        return JoinSearch(axes, levels, self._counted, self._rows, self._held_out, self._sieve.unit)

    def _as_before(self) -> Weighing:
        scored, before, classes = self._scored, self._before, self._model.classes
        features, by_group = {}, np.moveaxis(scored.problem.features, -1, 0).copy()
        for group, names in enumerate(scored.groups):
            factor = np.array([1 + sum(before.shifts.get(name, 0) for name in names) / len(names)])
            features[names[0]] = Feature(by_group[group, ..., None], factor, is_addition=False)
        sample, sieves = self._model.sample, sieves_of(self._model.usable)
        held_out = {key: sieve.held_out(sample, self._rows, scored.trials.labels) for key, sieve in sieves.items()}
        for name, weights in before.weights.items():
            addition, sieve = self._model.usable[name]
            features[name] = Feature(addition.held_out(self._data, held_out[sieve.key]), weights, is_addition=True)
        biases = self._tuning.biases + [before.shifts.get(bias_id(label), 0) for label in classes]
        return Weighing.of(replace(scored.problem, log_prior=scored.problem.log_prior + biases), features)

    def _with_named(self, weighing: Weighing, joins: Iterable[Sequence[Axis]]) -> Weighing:
        features = dict(weighing.features)
        known = [{source.columns[0] for source in addition.sources} for addition in self._model.of_kind(Join)]
        for axes in joins:
            if {axis.source.columns[0] for axis in axes} not in known:
                search = self._search(axes)
                ((name, scores),) = search.scores_of([tuple(range(len(axes)))]).items()
                features[name], self._found[name] = Feature(scores, _NAMED_WEIGHTS, True), search.joins[name]
        return Weighing.of(weighing.problem, features).refitted()

    def _covariance(self, joinable: Joinable) -> Iterator[tuple[Addition, Array]]:
        """With its held-out scores; unless the model has one."""
        model = self._model
        numbers = joinable.numbers(min(_MOST_NUMBERS, math.isqrt(_MOST_COVARIANCE_CELLS // len(model.classes))))
        if model.joins == "auto" and len(numbers) > 1 and not model.of_kind(Covariance):
            standard = standard_of(list(numbers.values()))
            covariance = Covariance.of(list(numbers), standard, model.sample.data, self._counted, self._sieve.unit)
            yield covariance, covariance.held_out(self._data, self._held_out)

    def _calibrated(self, weighing: Weighing, as_before: Weighing) -> Blend:
        model, scored = self._model, self._scored
        accuracy, factor = calibration(scored.problem, weighing.scores, scored.trials, model.decide)
        # The model will use the mean of this blend and the earlier ones, and the estimate must be of that.
        if (share := model.sample.offered.sum() / model.class_weights.sum()) < 1:
            mean_scores = share * weighing.scores + (1 - share) * as_before.scores
            accuracy, _ = calibration(scored.problem, mean_scores, scored.trials, model.decide)
        weights = {name: factor * own for name, own in weighing.weights.items() if weighing.features[name].is_addition}
        shifts = {name: factor * float(weighing.weights[names[0]][0]) - 1 for names in scored.groups for name in names}
        biases = weighing.problem.log_prior - scored.problem.log_prior + weighing.biases
        biases = (
            factor * biases
            + (factor - 1) * np.maximum(log_shares(model.class_weights), LEAST_LOG_SHARE)
            - self._tuning.biases
        )
        biases -= np.average(biases, weights=model.class_weights)
        shifts |= zip(map(bias_id, model.classes), biases.tolist(), strict=True)
        return Blend(weights, shifts, accuracy - (self._tuning.lots[-1].summary.accuracy or 0))
