"""The fitted model of several labels a row: for each label, the log-odds that a row has it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.bags.bag import Bag
from naively.columns.header import Header
from naively.columns.table import Table
from naively.scoring.bag_weights import BagWeights
from naively.scoring.driver import Finish, score_rows
from naively.scoring.predictor import Predictor
from naively.scoring.term import Term
from naively.scoring.token_weights import BagTerm

# A label is given from this probability up, unless the user says otherwise.
THRESHOLD = 0.5
# Turns the scores of no and yes into log-odds.
YES_LESS_NO = np.array([-1.0, 1.0])


@dataclass(frozen=True)
class GroupedWeights(BagWeights):
    """Besides its cells, a key has the weights of its group, such as the keys that were seen equally often."""

    # With one more for unknown keys.
    group_of: Array
    groups: BagWeights

    def add(self, bag: Bag, scores: Array) -> None:
        super().add(bag, scores)
        self.groups.add(Bag.of(bag.indptr, self.group_of[bag.ids], bag.values), scores)


@dataclass(frozen=True)
class _OneLabel:
    """One label's column of some weights, as the scores of no and yes."""

    weights: Any
    place: int

    def add(self, bag: Bag, scores: Array) -> None:
        self.weights.add(bag, sums := np.zeros((len(scores), self.weights.baselines.shape[1])))
        scores[:, 1] += sums[:, self.place]

    def of_keys(self, keys: Array) -> Array:
        self.add(Bag.of_codes(keys), table := np.zeros((len(keys), 2)))
        return table


class LabelPredictor:
    """The `shared` terms give log-odds for all `classes` at once, of which the first is no label and gets 0.

    Each label also has its `own` terms, of no and yes. Those of every label read the same sources, in the same order.
    """

    def __init__(
        self, header: Header, classes: Array, intercepts: Array, shared: list[BagTerm], own: list[list[Term]]
    ) -> None:
        self.header = header
        self.labels = classes[1:]
        self.intercepts = intercepts
        self.shared, self.own = shared, own
        self._reading = self.of_label(0)

    def of_label(self, label: int) -> Predictor:
        """The model of one label against the rest. It shares this one's weights."""
        name = self.labels[label : label + 1].tolist()[0]
        intercept = np.array([0, self.intercepts[label]])
        terms = [*(_narrowed(term, label + 1) for term in self.shared), *self.own[label]]
        return Predictor(self.header, np.array([f"not {name}", name], object), intercept, intercept, terms, None)

    def read(self, table: Table, is_kept: bool = False) -> list[Any]:
        """The data of each term, for every label's model."""
        return self._reading.read(table, is_kept)

    def log_odds(self, data: Sequence[Any], n_rows: int, finish: Finish | None = None) -> Array:
        """Of shape (rows, labels), from what was `read`."""
        work = sum(int(values.lengths.sum()) if hasattr(values, "lengths") else values.size for values in data)
        return score_rows((n_rows, len(self.labels)), work, partial(self._add, data), finish)

    def _add(self, data: Sequence[Any], rows: slice, scores: Array) -> None:
        sums = np.zeros((len(scores), len(self.labels) + 1))
        for term, values in zip(self.shared, data, strict=False):
            term.add_scores(values, rows, sums)
        scores += sums[:, 1:] + self.intercepts
        for label, terms in enumerate(self.own if self.own[0] else ()):
            pair = np.zeros((len(scores), 2))
            for own, values in zip(terms, data[len(self.shared) :], strict=True):
                own.add_scores(values, rows, pair)
            scores[:, label] += pair @ YES_LESS_NO

    def probabilities(self, table: Table) -> Array:
        return self.log_odds(self.read(table), table.n_rows, to_chances)

    def named(self, is_given: Array) -> list[list[Any]]:
        """Each row's labels, from a (rows, labels) mask."""
        return [self.labels[row].tolist() for row in is_given]


def to_chances(log_odds: Array) -> None:
    np.exp(-np.logaddexp(0, -log_odds), out=log_odds)


def _narrowed(term: BagTerm, place: int) -> BagTerm:
    weights: Any = _OneLabel(term.weights, place)
    term = replace(term, weights=weights, rows=term.rows[:2])
    if term.when_empty is None:
        return term
    absences: Any = _OneLabel(term.absences, place)
    return replace(term, when_empty=np.array([0, term.when_empty[place]]), absences=absences)
