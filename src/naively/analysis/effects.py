"""How much each column matters and which way its values point, read from the predictor's own terms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from naively.arrays import Array
from naively.columns.reading import Kind
from naively.columns.table import Name
from naively.display import one_line
from naively.scoring.predictor import Predictor
from naively.scoring.term import Term, against_the_rest

# A column that moves the log-odds less than this is not worth describing.
_LEAST_IMPORTANCE = 0.005
_VALUES_COMPARED = 30
# A number is said to point one way if the log-odds follow its rank at least this closely.
_STEADY = 0.8
_WIDEST_NAME = 30


class ColumnEffect(NamedTuple):
    """The (values, classes) `log_odds` that one term gives each class against the rest."""

    name: Name
    view: str
    importance: float
    names: list[str]
    log_odds: Array
    rows: Array
    positions: Array | None
    is_date: bool
    # As `Effect.grid`, in log-odds.
    grid: tuple[list[str], list[str], Array] | None


class JoinedColumns(NamedTuple):
    name: str
    columns: tuple[Name, ...]
    # Those that share its importance.
    credited: tuple[Name, ...]
    importance: float


def importances_of(terms: Iterable[Term]) -> dict[Name, float]:
    """A text's terms say much the same, so their sizes add. A date's parts are unrelated, so their squares do.

    A join's is shared evenly among its columns.
    """
    sums, squares = defaultdict[Name, float](float), defaultdict[Name, float](float)
    for term in terms:
        for at, importance in enumerate(term.importances().tolist()):
            for name in (names := term.credited(at)):
                if term.source.kind is Kind.DATE:
                    squares[name] += importance**2
                else:
                    sums[name] += importance / len(names)
    return {name: sums[name] + squares[name] ** 0.5 for name in [*sums, *squares]}


def joins_of(predictor: Predictor) -> list[JoinedColumns]:
    """The terms of several columns, most important first. Those of one name count as one."""
    joins: dict[Name, JoinedColumns] = {}
    for term in predictor.terms:
        for at, name in enumerate(term.columns if len(term.behind(0)) > 1 else ()):
            before = joins[name].importance if name in joins else 0.0
            joins[name] = JoinedColumns(
                str(name), term.behind(at), term.credited(at), before + float(term.importances()[at])
            )
    return sorted(joins.values(), key=lambda join: -join.importance)


def _terms_of(predictor: Predictor, column: Name) -> Iterator[tuple[Term, int]]:
    return ((term, term.columns.index(column)) for term in predictor.terms if column in term.columns)


def effects_of(predictor: Predictor, column: Name, most: int | None) -> list[ColumnEffect]:
    effects = []
    for term, at in _terms_of(predictor, column):
        names, scores, rows, positions, grid = term.table(at, most)
        grid = grid and (*grid[:2], against_the_rest(grid[2] - term.means()[at]))
        log_odds = against_the_rest(scores - term.means()[at] * (term.is_centred & scores.any(axis=1, keepdims=True)))
        is_date = term.source.kind is Kind.DATE
        effects.append(
            ColumnEffect(column, term.view, term.importances()[at], names, log_odds, rows, positions, is_date, grid)
        )
    return sorted(effects, key=lambda effect: -effect.importance)


def describe(predictor: Predictor, column: Name) -> str:
    """The strongest thing that a column says, in a few plain words; or nothing, if it says next to nothing."""
    terms = list(_terms_of(predictor, column))
    if sum(term.importances()[at] for term, at in terms) < _LEAST_IMPORTANCE:
        return ""
    # Of a text's terms, the first is of whole words.
    term, at = (
        terms[0] if terms[0][0].source.kind is Kind.TEXT else max(terms, key=lambda one: one[0].importances()[one[1]])
    )
    names, scores, rows, positions, _ = term.table(at, _VALUES_COMPARED)
    if not names or term.view == "characters":
        return "its spelling"
    log_odds = against_the_rest(scores - term.means()[at])
    value, label = np.unravel_index(np.argmax(np.sqrt(rows)[:, None] * log_odds), log_odds.shape)
    answer = one_line(predictor.classes[label], _WIDEST_NAME)
    if positions is None or np.isnan(positions[value]) or len(positions) <= 2:
        return f'"{one_line(names[value], _WIDEST_NAME)}" points to {answer}'
    is_number = ~np.isnan(positions)
    spread = np.cov(np.arange(is_number.sum()), log_odds[is_number, label], aweights=rows[is_number] + 1e-300, ddof=0)
    if spread[0, 1] ** 2 < _STEADY**2 * spread[0, 0] * spread[1, 1]:
        return f"values near {names[value]} point to {answer}"
    low, high = ("earlier dates", "later dates") if term.source.kind is Kind.DATE else ("lower values", "higher values")
    return f"{high if spread[0, 1] > 0 else low} point to {answer}"
