"""Columns whose values are labels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.bags.bag import Bag
from naively.bags.vocabulary import Vocabulary
from naively.columns.cells import spell
from naively.columns.labels import Labels
from naively.columns.reading import Kind
from naively.columns.spans import Spans
from naively.families.held_out import held_out_scores
from naively.families.smoothing import Sample, Smoothed
from naively.tallies import Counts
from naively.tallies.tally import require
from naively.terms import BagTerm, Lookup, Term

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

    def sample(self, counts: Counts, names: Vocabulary | None) -> Sample:
        known = (counts.cells.key_totals > 0) | self.are_keys_declared
        given = None
        if isinstance(self.prior, Mapping) and names is not None:
            given = self.given_priors(names.find(Spans.of_bytes(name.encode() for name in self.prior)), known)
        return Sample(counts.cells, known, np.zeros(counts.n_classes), given)

    def lookup(self, sample: Sample, encode: Callable[[Any], Array]) -> Term:
        weights = self.weights(sample)
        if len(sample.known) * len(sample.rows) <= Lookup.MOST_CELLS:
            # A value that every row has says nothing, whatever the smoothing.
            return Lookup(encode, weights.of_keys(np.arange(len(sample.known))) * sample.varies)
        return BagTerm.of_codes(encode, weights)

    def held_out_codes(self, sample: Sample, codes: Array, labels: Labels) -> Array:
        scores = held_out_scores(self, sample, Bag.of_codes(codes), labels, keys_vanish=not self.are_keys_declared)
        varied: Array = scores[..., None] * sample.varies
        return varied


@dataclass(frozen=True, kw_only=True, repr=False)
class Categorical(OneOfMany):
    """P(value | class) is the smoothed share of the class's rows that have the value."""

    name = "categorical"

    def reads(self, kind: Kind) -> Kind:
        return Kind.CATEGORY

    def tally(self, data: Spans, labels: Labels) -> Counts:
        return count_categories(data, labels)

    def term(self, tally: Counts) -> Term:
        assert tally.vocabulary is not None
        return self.lookup(self.sample(tally, tally.vocabulary), tally.vocabulary.find)

    def restore(self, arrays: Any, n_classes: int, kind: Kind, width: int) -> Counts:
        return restore_categories(arrays, n_classes)

    def held_out(self, tally: Counts, data: Spans, labels: Labels) -> Array:
        assert tally.vocabulary is not None
        return self.held_out_codes(self.sample(tally, tally.vocabulary), tally.vocabulary.find(data), labels)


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
