"""A part's tally as named values with counts, which is how people read it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from naively.analysis.evidence import spell_date
from naively.arrays import Array
from naively.bags.vocabulary import Vocabulary
from naively.columns.reading import Kind
from naively.display import number
from naively.families import Binned, Family
from naively.families.bagged import Bagged
from naively.families.blended import BlendedTokens, Calendar
from naively.families.categorical import OneOfMany
from naively.families.smoothing import Sample, Smoothed
from naively.schema import Part
from naively.tallies import Counts, Histogram
from naively.tallies.histogram import bin_codes
from naively.text.scanner import readable

UNKNOWN = "(unknown word)"
_RANGES_SHOWN = 10


@dataclass(frozen=True)
class Values:
    family: Family
    sample: Sample
    names: Callable[[Array], list[str]]
    # For a column with one value a row: what gives each row its key.
    codes: Callable[[Any], Array] | None = None
    has_gaps: bool = False

    @property
    def is_textbook(self) -> bool:
        return isinstance(self.family, Smoothed) and not self.family.ways

    def fractions(self, keys: Array) -> tuple[Array, Array, Array, float]:
        """P(value | class) = (top + pseudo) / (bottom + pseudo_total), with (keys, classes) arrays.

        A blended family smooths in several ways at once, so its shares are given plain.
        """
        family, sample = self.family, self.sample
        counts = sample.cells.rows_of(keys, len(sample.rows))
        is_binary = isinstance(family, Smoothed) and family.is_binary
        gaps = sample.cells.rows_of(keys + len(sample.known) // 2, len(sample.rows)) if self.has_gaps else 0
        if not (self.is_textbook and isinstance(family, Smoothed)):
            return counts, 0 * counts, 0 * counts + (sample.rows - gaps if is_binary else sample.class_totals), 0.0
        pseudo = np.broadcast_to(family.pseudo_of(sample), len(sample.known))[keys, None] + 0 * counts
        top = family.numerator(counts, sample.cells.key_totals[keys, None])
        bottom = family.denominator(sample.class_totals, sample.rows) - gaps + 0 * counts
        return top, pseudo, bottom, float(family.pseudo_total(sample.known.sum()))


def view_of(family: Family) -> str:
    """Which of a column's several tallies this is."""
    if not isinstance(family, BlendedTokens):
        return family.cycle if isinstance(family, Calendar) else ""
    return {"characters": "characters", "words": "presence"}.get(
        family.split, "words" if family.ngrams == 1 else "pairs"
    )


def _listed(names: Any) -> Callable[[Array], list[str]]:
    return lambda keys: [str(names[key]) for key in keys.tolist()]


def _spelled(vocabulary: Vocabulary, decode: Callable[[bytes], str]) -> Callable[[Array], list[str]]:
    def names(keys: Array) -> list[str]:
        words = iter(vocabulary.spans[keys[keys < len(vocabulary)]].to_bytes())
        return [decode(next(words)) if key < len(vocabulary) else UNKNOWN for key in keys.tolist()]

    return names


def _range_names(edges: Array, knots: Array | None, kind: Kind) -> list[str]:
    def spell(value: float) -> str:
        return spell_date(value) if kind is Kind.DATE else number(value)

    if knots is None:
        inner = [f"{spell(low)} to under {spell(high)}" for low, high in pairwise(edges)]
        return [f"under {spell(edges[0])}", *inner, f"{spell(edges[-1])} and over"]
    ranges = np.split(knots, np.searchsorted(knots, edges)) if len(knots) else []
    return [spell(seen[0]) + (f" to {spell(seen[-1])}" if len(seen) > 1 else "") for seen in ranges]


def values_of(part: Part, family: Family, tally: Counts | Histogram) -> Values:
    if isinstance(family, Bagged):
        assert isinstance(tally, Counts)
        vocabulary = family.vocabulary_of(tally)
        names = _listed(part.columns) if vocabulary is None else _spelled(vocabulary, readable)
        return Values(family, family.sample(tally)[0], names, has_gaps=family.counts_gaps(tally))
    if isinstance(family, Binned) or isinstance(tally, Histogram):
        cutter = family if isinstance(family, Binned) else Binned(bins=_RANGES_SHOWN)
        edges, counts = cutter.cut(tally)
        ranges = cutter.names or _range_names(edges, tally.knots if isinstance(tally, Histogram) else None, part.kind)
        return Values(family, cutter.sample_of(counts), _listed(ranges), lambda data: bin_codes(data[:, 0], edges))
    plain = Sample(tally.cells, tally.cells.key_totals > 0, tally.rows)
    if isinstance(family, Calendar):
        return Values(family, plain, _listed(family.key_names), family.codes(tally))
    assert tally.vocabulary is not None
    sample = family.sample(tally, tally.vocabulary) if isinstance(family, OneOfMany) else plain
    return Values(
        family, sample, _spelled(tally.vocabulary, lambda name: name.decode(errors="replace")), tally.vocabulary.find
    )
