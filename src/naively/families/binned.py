"""Numbers cut into ranges, which then count as categories."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from naively.arrays import LARGEST_VALUE, Array
from naively.bags.vocabulary import Vocabulary
from naively.columns.checks import refuse_huge
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.columns.spans import Spans
from naively.errors import InputError
from naively.families.categorical import OneOfMany
from naively.families.working import Counted, Values
from naively.scoring.encoders import Bins, bin_codes
from naively.tallies import Counts, Histogram
from naively.tallies.histogram import MOST_KNOTS, edges_between
from naively.tallies.tally import require


@dataclass(frozen=True, kw_only=True, repr=False)
class Binned(OneOfMany):
    """P(range | class) is the smoothed share of the class's rows whose number is in the range.

    bins : how many ranges of about equal frequency to make. By default it grows with the data.
    edges : your own cut points instead. A value on an edge belongs to the range above it.
    names : a name for each range, so one more than there are edges.
    alpha, m, prior : the smoothing, as `Smoothed` describes it.

    Under 10 is (2 + 1) / (2 + 2) of class 0 and (0 + 1) / (2 + 2) of class 1:

    >>> from naively import NaiveBayes
    >>> model = NaiveBayes(Binned(edges=[10]), tune=False).fit([[1], [2], [11], [12]], [0, 0, 1, 1])
    >>> model.predict_proba([[5]]).round(3)
    array([[0.75, 0.25]])
    """

    name = "binned"

    bins: int | None = None
    edges: Iterable[float] | None = None
    names: Iterable[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bins is not None and not (isinstance(self.bins, int) and 2 <= self.bins <= MOST_KNOTS):
            raise InputError(f"bins is {self.bins!r}. Give a whole number from 2 to {MOST_KNOTS}, or give edges.")
        if isinstance(self.prior, Mapping) and self.names is None:
            raise InputError("A prior for each range needs the ranges' edges and names.")
        if self.edges is None:
            if self.names is not None:
                raise InputError("names needs edges: the points at which one range ends and the next begins.")
            return
        try:
            edges = tuple(float(edge) for edge in self.edges)
        except (TypeError, ValueError):
            edges = ()
        if not edges or not np.isfinite(edges).all() or any(low >= high for low, high in pairwise(edges)):
            raise InputError(
                f"edges is {self.edges!r}. Give finite numbers in rising order; the outer ranges are open."
            )
        if self.bins is not None:
            raise InputError("bins and edges are two ways to cut. Give one of them.")
        object.__setattr__(self, "edges", edges)
        if self.names is not None:
            names = tuple(map(str, self.names))
            if not len(set(names)) == len(names) == len(edges) + 1 or not all(names):
                raise InputError(f"{len(edges)} edges make {len(edges) + 1} ranges. Give each a different name.")
            object.__setattr__(self, "names", names)

    @property
    def are_keys_declared(self) -> bool:
        return self.edges is not None

    def reads(self, kind: Kind) -> Kind:
        return Kind.DATE if kind is Kind.DATE else Kind.NUMBER

    def tally(self, data: Array, labels: Labels) -> Counts | Histogram:
        if self.edges is not None:
            edges = np.array(self.edges)
            counts = Counts(labels.n_classes, len(edges) + 1)
            counts.add_codes(bin_codes(data[:, 0], edges), labels)
            return counts
        return histogram_of(data, labels)

    def cut(self, tally: Counts | Histogram) -> tuple[Array, Counts]:
        """The edges, and the counts between them."""
        if isinstance(tally, Counts):
            return np.array(self.edges), tally
        sizes = tally.table.sum(axis=1)
        # Sturges's rule.
        starts = equal_shares(sizes, self.bins or int(np.ceil(np.log2(max(sizes.sum(), 2)))) + 1)
        table = np.add.reduceat(tally.table, starts) if len(starts) else np.zeros((1, len(tally.rows)))
        return edges_between(tally.knots)[starts[1:] - 1], Counts.of_table(table)

    def counted_bins(self, counts: Counts) -> Counted:
        names = None if self.names is None else Vocabulary.of(Spans.of_bytes(name.encode() for name in self.names))
        return self.counted(counts, names)

    def values(self, tally: Counts | Histogram, source: Source) -> Values:
        edges, counts = self.cut(tally)
        knots = tally.knots if isinstance(tally, Histogram) else None
        encoder = Bins(edges, source.kind is Kind.DATE, knots, tuple(self.names or ()))
        return Values(self.counted_bins(counts), encoder, self)

    def held_out(self, tally: Counts | Histogram, data: Array, labels: Labels) -> Array:
        edges, counts = self.cut(tally)
        return self.held_out_codes(self.counted_bins(counts), bin_codes(data[:, 0], edges), labels)

    def restore(self, arrays: Mapping[str, Array], n_classes: int, source: Source) -> Counts | Histogram:
        if self.edges is None:
            return Histogram.from_arrays(arrays, n_classes)
        counts = Counts.from_arrays(arrays, n_classes)
        require(counts.vocabulary is None and counts.n_keys == len(list(self.edges)) + 1, "bins and edges differ")
        return counts


def histogram_of(column: Array, labels: Labels) -> Histogram:
    with np.errstate(invalid="ignore", over="ignore"):
        histogram = Histogram.of(column[:, 0], labels)
    if np.abs(histogram.knots).max(initial=0) > LARGEST_VALUE:
        refuse_huge(column, LARGEST_VALUE)
    return histogram


def equal_shares(sizes: Array, bins: int) -> Array:
    """The first cell of each of about that many runs of equal size. A cell as large as a run stands alone."""
    if len(sizes) <= bins:
        return np.arange(len(sizes))
    is_large = sizes * bins >= sizes.sum() * (1 + 1e-9)
    rest = np.where(is_large, 0, sizes)
    middles = (np.cumsum(rest) - rest * 0.5001) / rest.sum()
    runs = np.floor(middles * max(bins - is_large.sum(), 1))
    return np.flatnonzero(np.concatenate([[True], (np.diff(runs) != 0) | is_large[1:] | is_large[:-1]]))
