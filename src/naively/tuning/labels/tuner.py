"""From the tallies of several labels and a sample of their rows to a `LabelTuning`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from naively.additions.label_correction import summed
from naively.arrays import Array
from naively.columns.label_sets import EVERY_ROW, LabelSets
from naively.columns.reading import Kind, Source
from naively.families.bagged import Bagged
from naively.families.by_label import prior_odds
from naively.families.part import Part
from naively.scoring.labelled import YES_LESS_NO
from naively.tallies import Counts
from naively.tallies.by_label import left_of, no_and_yes, two_classes
from naively.tuning.features import room_to_score
from naively.tuning.ids import part_id
from naively.tuning.labels.state import BIASES, LEAST_SAY, LabelTuning, Weights
from naively.tuning.labels.tokens import Tokenized, TokenTuner, Weighed, fit_odds
from naively.tuning.sample import Sample
from naively.tuning.state import Tuning
from naively.tuning.tuner import log_shares, tune

# A sample keeps each row's labels as one more column, so that equal rows with different labels stay apart.
LABELS = Source(("\0labels",), Kind.CATEGORY)
_NO_AND_YES = np.array([False, True])


def tune_labels(
    parts: Sequence[Part], tallies: Sequence[Any], classes: Array, class_weights: Array, sample: Sample, corrects: bool
) -> LabelTuning:
    """Bags of tokens are weighed for all labels together, and the other columns for each label by itself."""
    # In an order that the rows' content decides.
    order = np.argsort(sample.prints)
    sets = LabelSets.of_names(sample.data[LABELS], classes, sample.weights)
    unit = float(np.median(sample.weights))
    counted = list(zip(parts, tallies, strict=True))
    bagged = [
        Tokenized.of(part_id(part), part.family, part.source, tally, sample.rows_of(part.source, order), len(order))
        for part, tally in counted
        if isinstance(part.family, Bagged)
    ]
    others = [(part, tally) for part, tally in counted if not isinstance(part.family, Bagged)]
    ways: list[Weighed] = []
    corrections: dict[str, Counts] = {}
    if bagged:
        tuner = TokenTuner(bagged, sets[order], sample.prints[order], class_weights, unit)
        *ways, corrections = tuner.weighed(corrects, scores_all=bool(others))
        ways = [way._replace(held_out=way.held_out[np.argsort(order)]) for way in ways]
    columns = [_tune_columns(others, class_weights, sample, sets, place) for place in range(1, len(classes)) if others]
    joined = partial(_joined, [part for part, _ in others], columns, sets)
    (corrected, factors), (plain, _) = map(joined, ways) if ways else [joined(None)] * 2
    families = {
        part_id(part): [tuning.choices[at].family for tuning, _, _ in columns] for at, (part, _) in enumerate(others)
    }
    say = np.minimum(sets.totals, left_of(sets.totals[:1], sets.totals)) * sample.offered.sum() / sets.totals[EVERY_ROW]
    corrections = {name: summed([(one, scipy.sparse.diags_array(factors))]) for name, one in corrections.items()}
    return LabelTuning(classes, say + LEAST_SAY, corrected, plain, families, unit, corrections)


def _tune_columns(
    counted: Sequence[tuple[Part, Any]], class_weights: Array, sample: Sample, sets: LabelSets, place: int
) -> tuple[Tuning, Array, Array]:
    """For one label against the rest; with the rows that it scored, and their held-out evidence in log-odds."""
    parts = [part for part, _ in counted]
    has = sets.members[:, [place]].toarray()[:, 0].astype(np.int32)
    offered = np.bincount(has, sample.stands_for, 2)
    data = {part.source: sample.data[part.source] for part in parts if part.source in sample.data}
    own = replace(sample, data=data, classes=has, thresholds=np.repeat(sample.thresholds, 2), offered=offered)
    tallies = [two_classes(tally, place) for _, tally in counted]
    own_weights = no_and_yes(class_weights, place)
    kept = own.within(room_to_score(parts, 2)) if offered.all() else Sample.empty(2)
    tuning, scored = tune(parts, tallies, _NO_AND_YES, own_weights, kept, (), (), partial(_decide, own_weights))
    if scored is None:
        return tuning, np.empty(0, np.int64), np.empty(0)
    return tuning, own.places_of(kept)[scored.trials.rows], scored.problem.features.sum(axis=2) @ YES_LESS_NO


def _decide(class_weights: Array, evidence: Array) -> Array:
    places: Array = (evidence + log_shares(class_weights)).argmax(axis=1)
    return places


def _joined(
    parts: Sequence[Part], columns: Sequence[tuple[Tuning, Array, Array]], sets: LabelSets, tokens: Weighed | None
) -> tuple[Weights, Array]:
    """The weights of all parts, and each class's factor on its margins. Where there are both, they repeat news."""
    n_classes, priors = len(sets.classes), prior_odds(sets.totals)
    of_tokens, of_columns, biases = np.ones(n_classes), np.ones(n_classes), np.zeros(n_classes)
    for place, (tuning, rows, evidence) in enumerate(columns, 1):
        biases[place] = tuning.biases @ YES_LESS_NO
        if tokens and len(rows):
            has = sets.members[:, [place]].toarray()[rows, 0]
            features = [tokens.held_out[rows, place] - priors[place], evidence + biases[place]]
            amounts = np.minimum(sets.weights[rows] / np.median(sets.weights), 1)
            of_tokens[place], of_columns[place], shift = fit_odds(features, has, amounts, np.ones(2), priors[place])
            biases[place] = of_columns[place] * biases[place] + shift
    weights = {name: own * of_tokens[:, None] for name, own in tokens.weights.items()} if tokens else {}
    weights[BIASES] = weights.get(BIASES, 0) + biases[:, None]
    for at, part in enumerate(parts):
        own = np.array([np.zeros(part.n_weights), *(tuning.choices[at].weights for tuning, _, _ in columns)])
        weights[part_id(part)] = own * of_columns[:, None]
    return weights, of_tokens * (tokens.factors if tokens else 0)
