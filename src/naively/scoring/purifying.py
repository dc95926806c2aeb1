"""Moving what a join says of one column alone into that column's own table (Lengerich and others, 2020).

Every row's sum stays the same, and the join is left with what its columns show only together.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from naively.arrays import Array
from naively.columns.reading import Source
from naively.kernels import joining
from naively.scoring.encoders import Bins, Categories
from naively.scoring.joint import Axis, JoinTerm
from naively.scoring.table import TableTerm
from naively.scoring.term import Term

# Columns that go together share their effects out over several sweeps.
_SWEEPS = 2


def purified(terms: Sequence[Term]) -> list[Term]:
    """The same terms, in the same order."""
    if not any(isinstance(term, JoinTerm) for term in terms):
        return list(terms)
    result, moved = list(terms), dict[Axis, Array]()
    tables: dict[Source, list[int]] = defaultdict(list)
    for place, term in enumerate(terms):
        tables[term.source].append(place)
    homes: dict[Axis, tuple[int, Array] | None] = {}
    for place, join in enumerate(terms):
        if isinstance(join, JoinTerm):
            for axis in set(join.encoder.axes).difference(homes):
                found = ((at, _levels_of(terms[at], axis)) for at in tables[axis.source])
                homes[axis] = next(((at, levels) for at, levels in found if levels is not None), None)
            result[place] = _without_effects(join, homes, moved)
    for axis, effects in moved.items():
        if (home := homes[axis]) and isinstance(table := result[home[0]], TableTerm):
            result[home[0]] = replace(table, scores=table.scores + effects[home[1]])
    return result


def _levels_of(term: Term, axis: Axis) -> Array | None:
    """The axis's level for each row of a table, if each has just one."""
    if not isinstance(term, TableTerm) or not isinstance(term.scores, np.ndarray) or term.scores_gaps != axis.has_gap:
        return None
    fine, coarse = term.encoder, axis.encoder
    if isinstance(fine, Categories) and isinstance(coarse, Categories):
        keys = coarse.keys(fine.vocabulary.spans)
    elif isinstance(fine, Bins) and isinstance(coarse, Bins) and set(coarse.edges.tolist()) <= set(fine.edges.tolist()):
        keys = np.searchsorted(coarse.edges, np.append(-np.inf, fine.edges), "right")
    else:
        return None
    return np.append(keys + 1, (axis.size - 1) * axis.has_gap)


def _without_effects(join: JoinTerm, homes: dict[Axis, tuple[int, Array] | None], moved: dict[Axis, Array]) -> JoinTerm:
    scores, rows = join.scores.copy(), join.rows[:-1]
    for axis in join.encoder.axes:
        if homes[axis] and axis not in moved:
            moved[axis] = np.zeros((axis.size, scores.shape[1]))
    for _ in range(_SWEEPS):
        inner = len(rows)
        for axis in join.encoder.axes:
            inner //= axis.size
            if homes[axis]:
                joining.take_effects(scores, rows, inner, moved[axis])
    return replace(join, scores=scores)
