"""How a column is cut into the few levels that a join can afford, and how those are stored."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from naively.additions.addition import Description, Fetch, digest
from naively.arrays import Array, frozen
from naively.bags.vocabulary import Vocabulary
from naively.columns.reading import Kind, Source
from naively.columns.spans import Spans
from naively.families.blended.lookup import BlendedLookup
from naively.kernels import joining
from naively.scoring.encoders import CYCLES, Bins, Categories, Codes, DatePart, Encoder
from naively.scoring.joint import LEVEL_TYPE, Axis
from naively.tallies import Counts, Histogram
from naively.tallies.histogram import edges_between
from naively.tallies.tally import require, stored_offsets

# A number has a coarse axis and a fine one, whose ranges grow with the root of the rows that a class has.
_COARSE_RANGES, _FEWEST_RANGES, _MOST_RANGES, _ROOT_ROWS_A_RANGE = 6, 3, 24, 2
# A cut's gain counts beyond so many standard deviations, which luck gives one place in 100,000.
_BEYOND_LUCK = 4.26
# A category's coarse axis has its commonest values, and its fine one all that have a few rows.
_COARSE_VALUES, _MOST_VALUES, _FEWEST_ROWS = 31, 8000, 3
_ROUNDED_DIGITS = 6


def axes_of(source: Source, family: BlendedLookup, tally: Histogram | Counts, has_gap: bool) -> list[Axis]:
    """From coarse to fine. A column that never varies has none."""
    encoder = family.encoder(tally, source.kind is Kind.DATE)
    if isinstance(tally, Histogram):
        encoders: list[Encoder] = [Bins(edges, source.kind is Kind.DATE) for edges in _cuts(tally, family.unit)]
    elif isinstance(encoder, Categories | Codes):
        encoders = [type(encoder)(values) for values in _commonest(tally, family.unit)]
    else:
        encoders = [encoder] * int(np.count_nonzero(tally.cells.key_totals) > 1)
    axes = {(axis := _axis(source, encoder, has_gap)).id: axis for encoder in encoders}
    return [axis for axis in axes.values() if axis.n_keys + has_gap > 1]


def _cuts(tally: Histogram, unit: float) -> list[Array]:
    if not len(tally.knots):
        return []
    reached = np.zeros((len(tally.knots) + 1, len(tally.rows)))
    np.cumsum(tally.table / unit, axis=0, out=reached[1:])
    rows = reached[-1].sum()
    n_ranges = min(max(int(np.sqrt(rows / len(tally.rows)) / _ROOT_ROWS_A_RANGE), _FEWEST_RANGES), _MOST_RANGES)
    freedom = max(len(tally.rows) - 1, 1)
    # By luck it is chi-squared, whose cube root is nearly normal (Wilson and Hilferty, 1931).
    variance = 2 / (9 * freedom)
    luck = (1 - variance + _BEYOND_LUCK * variance**0.5) ** 3 * (1 - reached[-1] @ reached[-1] / rows**2)
    cuts = np.empty(n_ranges - 1, np.int64)
    cuts = cuts[: joining.choose_cuts(reached, luck, cuts)]
    edges = edges_between(tally.knots)[cuts - 1]
    return [np.sort(edges[: _COARSE_RANGES - 1]), np.sort(edges)] if len(edges) else []


def _commonest(tally: Counts, unit: float) -> list[Vocabulary]:
    """In the order of their bytes, which does not depend on the order of the rows."""
    assert tally.vocabulary is not None
    rows = np.round(tally.cells.key_totals / unit, _ROUNDED_DIGITS)
    keys = np.flatnonzero(rows >= (_FEWEST_ROWS if len(rows) > _COARSE_VALUES else 0))
    ranked = sorted(zip((-rows[keys]).tolist(), tally.vocabulary.spans[keys].to_bytes(), strict=True))
    sizes = {min(len(ranked), most) for most in (_COARSE_VALUES, _MOST_VALUES)}
    return [Vocabulary.of(Spans.of_bytes(sorted(value for _, value in ranked[:size]))) for size in sorted(sizes)]


def _described(encoder: Encoder) -> Description:
    if isinstance(encoder, Bins):
        return {"edges": encoder.edges}
    if isinstance(encoder, DatePart):
        return {"cycle": encoder.cycle}
    assert isinstance(encoder, Categories | Codes)
    return dict(zip(("words", "word_offsets"), encoder.vocabulary.packed(), strict=True))


def _axis(source: Source, encoder: Encoder, has_gap: bool) -> Axis:
    described = _described(encoder)
    if "cycle" in described:
        n_keys, content = len(CYCLES[described["cycle"]]), [described["cycle"].encode()]
    else:
        n_keys = len(described["edges"]) + 1 if "edges" in described else len(described["word_offsets"]) - 1
        content = [array.tobytes() for array in described.values()]
    name = digest(repr((*source.columns, source.kind.value, has_gap)).encode(), *content)
    return Axis(source, encoder, n_keys, has_gap, name)


def describe_axis(axis: Axis) -> Description:
    (column,), kind = axis.source
    return {"column": column, "kind": kind.value, "has_gap": axis.has_gap} | _described(axis.encoder)


def restore_axis(stored: Mapping[str, Any], fetch: Fetch) -> Axis:
    kind = Kind(stored["kind"])
    encoder: Encoder
    if "cycle" in stored:
        require(kind is Kind.DATE, "only a date has a cycle")
        encoder = DatePart(stored["cycle"])
    elif "edges" in stored:
        edges = fetch(stored["edges"])
        require(kind in (Kind.NUMBER, Kind.DATE) and edges.dtype == np.float64, "only a number has edges")
        require(len(edges) and np.isfinite(edges).all() and (edges[:-1] < edges[1:]).all(), "edges are out of order")
        encoder = Bins(frozen(edges), kind is Kind.DATE)
    else:
        words = fetch(stored["words"])
        offsets = stored_offsets(fetch(stored["word_offsets"]), len(words))
        are_codes = kind is Kind.NUMBER and (np.diff(offsets) == np.float64().itemsize).all()
        require(words.dtype == np.uint8 and (are_codes or kind is Kind.CATEGORY), "a join has strange values")
        encoder = (Codes if are_codes else Categories)(Vocabulary.of(Spans.between(words, offsets)))
    axis = _axis(Source((stored["column"],), kind), encoder, bool(stored["has_gap"]))
    require(axis.size <= np.iinfo(LEVEL_TYPE).max, "a join has too many values")
    return axis
