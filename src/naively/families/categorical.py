"""Columns whose values are labels."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.bags.bag import Bag
from naively.bags.vocabulary import Vocabulary
from naively.columns.cells import spell
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.columns.spans import Spans
from naively.families.held_out import held_out_scores
from naively.families.smoothing import Smoothed
from naively.families.working import Counted, Factor, Values
from naively.scoring.bag_weights import BagWeights
from naively.scoring.encoders import Categories
from naively.scoring.table import MOST_CELLS, TableTerm
from naively.tallies import Counts
from naively.tallies.tally import require

_ROWS_A_PIECE = 1 << 16


@dataclass(frozen=True, kw_only=True, repr=False)
class OneOfMany(Smoothed):
    """A family in which each row has exactly one key."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.prior, Mapping):
            object.__setattr__(self, "prior", {spell(value): share for value, share in self.prior.items()})

    @property
    def are_keys_declared(self) -> bool:
        """Whether a key exists even if no row has it."""
        return False

    def counted(self, counts: Counts, names: Vocabulary | None) -> Counted:
        known = (counts.cells.key_totals > 0) | self.are_keys_declared
        given = None
        if isinstance(self.prior, Mapping) and names is not None:
            given = self.given_priors(names.find(Spans.of_bytes(name.encode() for name in self.prior)), known)
        return Counted(counts.cells, known, np.zeros(counts.n_classes), given)

    @abstractmethod
    def values(self, tally: Any, source: Source) -> Values: ...

    def term(self, tally: Any, source: Source, weights: Array) -> TableTerm:
        values = self.values(tally, source)
        counted, rows = values.counted, np.append(values.counted.cells.key_totals, 0)
        scores: Array | BagWeights = (sparse := self.weights(counted))
        if len(rows) * len(counted.rows) <= MOST_CELLS:
            # A value that every row has says nothing, whatever the smoothing.
            scores = sparse.of_keys(np.arange(len(rows))) * counted.varies
        return TableTerm(source=source, encoder=values.encoder, scores=scores, rows=rows).weighted(weights)

    def factors(self, tally: Any, values: Any, term: Any, data: Any, row: int) -> Iterator[Factor | str]:
        keys, (name,) = values.encoder.keys(data[row : row + 1]), term.columns
        if keys[0] < 0 or not values.counted.known[keys[0]] or not values.counted.varies:
            yield str(name)
        else:
            yield values.factor(f"{name} = {values.encoder.names(keys)[0]}", keys[0])

    def held_out_codes(self, counted: Counted, codes: Array, labels: Labels) -> Array:
        scores = held_out_scores(self, counted, Bag.of_codes(codes), labels, keys_vanish=not self.are_keys_declared)
        varied: Array = scores[..., None] * counted.varies
        return varied


@dataclass(frozen=True, kw_only=True, repr=False)
class Categorical(OneOfMany):
    """P(value | class) is the smoothed share of the class's rows that have the value.

    alpha, m, prior : the smoothing, as `Smoothed` describes it.

    Red is (2 + 1) / (3 + 2) of class 0 and (0 + 1) / (1 + 2) of class 1, so the odds are 3/4 · 3/5 to 1/4 · 1/3:

    >>> from naively import NaiveBayes
    >>> model = NaiveBayes(Categorical(), tune=False).fit([["red"], ["red"], ["blue"], ["blue"]], [0, 0, 0, 1])
    >>> model.predict_proba([["red"]]).round(3).tolist()
    [[0.844, 0.156]]
    """

    name = "categorical"

    def reads(self, kind: Kind) -> Kind:
        return Kind.CATEGORY

    def tally(self, data: Spans, labels: Labels) -> Counts:
        return count_categories(data, labels)

    def values(self, tally: Counts, source: Source) -> Values:
        assert tally.vocabulary is not None
        return Values(self.counted(tally, tally.vocabulary), Categories(tally.vocabulary), self)

    def restore(self, arrays: Mapping[str, Array], n_classes: int, source: Source) -> Counts:
        return restore_categories(arrays, n_classes)

    def held_out(self, tally: Counts, data: Spans, labels: Labels) -> Array:
        assert tally.vocabulary is not None
        return self.held_out_codes(self.counted(tally, tally.vocabulary), tally.vocabulary.find(data), labels)


def count_categories(data: Spans, labels: Labels) -> Counts:
    vocabulary = Vocabulary()
    codes = [vocabulary.add(data[at : at + _ROWS_A_PIECE]) for at in range(0, len(data), _ROWS_A_PIECE)]
    counts = Counts(labels.n_classes, vocabulary)
    counts.add_codes(np.concatenate(codes), labels)
    counts.rows = labels.totals
    return counts


def restore_categories(arrays: Any, n_classes: int) -> Counts:
    require("words" in arrays, "categories have no names")
    return Counts.from_arrays(arrays, n_classes)
