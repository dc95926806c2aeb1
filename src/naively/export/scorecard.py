"""A predictor's numbers as one table, for a spreadsheet. docs/deploy.md says how to read it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from naively.arrays import Array
from naively.columns.cells import spell
from naively.export.terms import check_exportable
from naively.kernels import scoring
from naively.scoring.discriminant import DiscriminantTerm
from naively.scoring.encoders import Bins, DatePart, Encoder
from naively.scoring.joint import JoinTerm
from naively.scoring.predictor import Predictor
from naively.scoring.quadratic import QuadraticTerm
from naively.scoring.table import TableTerm
from naively.scoring.term import Term
from naively.scoring.token_weights import CountsTerm

_MOST_SCORES = 20_000_000


class _Test(NamedTuple):
    """When a line applies, as far as one column goes."""

    column: object = None
    test: str | None = None
    value: str | None = None
    at_least: float | None = None
    below: float | None = None


# What the numbers are, when they apply, and the numbers: one for each class, or one for all.
_Line = tuple[str, Sequence[_Test], Array | float]


def scorecard(predictor: Predictor) -> pa.Table:
    check_exportable(predictor, _MOST_SCORES)
    labels = [spell(label) for label in predictor.classes]
    lines: list[_Line] = [("intercept", [], predictor.intercept), ("prior", [], predictor.log_prior)]
    if predictor.costs is not None:
        by_truth = zip(labels, predictor.costs, strict=True)
        lines += [("cost", [_Test(test="true class", value=label)], costs) for label, costs in by_truth]
    numbers = [0] * len(lines)
    for number, term in enumerate(predictor.terms, 1):
        lines += _lines(term)
        numbers += [number] * (len(lines) - len(numbers))
    kinds, tests, values = zip(*lines, strict=True)
    columns = {"term": pa.array(numbers), "line": pa.array(kinds)}
    for at in range(max(map(len, tests))):
        names, *others = zip(*(own[at] if at < len(own) else _Test() for own in tests), strict=True)
        for field, cells in zip(_Test._fields, [list(map(spell, names)), *others], strict=True):
            columns[f"{field}_{at + 1}"] = pa.array(cells)
    by_class = np.column_stack([np.broadcast_to(one, len(labels)) for one in values])
    return pa.table(columns | {f"score_{label}": row for label, row in zip(labels, by_class, strict=True)})


def _lines(term: Term) -> Iterator[_Line]:
    if isinstance(term, TableTerm):
        yield from _points(term)
    elif isinstance(term, QuadraticTerm):
        yield from _parabolas(term)
    elif isinstance(term, CountsTerm):
        yield from _counts(term)
    elif isinstance(term, DiscriminantTerm):
        yield from _discriminant(term)


def _tests(column: object, encoder: Encoder, n_keys: int, has_gap: bool) -> list[_Test]:
    """One for each key, and then for any gap."""
    if isinstance(encoder, Bins):
        ranges = pairwise([None, *encoder.edges.tolist(), None])
        tests = [_Test(column, "range", None, *ends) for ends in ranges][:n_keys]
    else:
        test = encoder.cycle if isinstance(encoder, DatePart) else "is"
        tests = [_Test(column, test, name) for name in encoder.names(np.arange(n_keys))]
    return tests + [_Test(column, "missing")] * has_gap


def _points(term: TableTerm) -> Iterator[_Line]:
    if isinstance(term, JoinTerm):
        by_axis = [
            [_Test(name, "other"), *_tests(name, axis.encoder, axis.n_keys, axis.has_gap)]
            for name, axis in zip(term.behind(0), term.encoder.axes, strict=True)
        ]
    else:
        by_axis = [_tests(term.columns[0], term.encoder, len(term.rows) - 1, term.scores_gaps)]
    scores = term.scores if isinstance(term.scores, np.ndarray) else term.scores.of_keys(np.arange(len(term.rows)))
    # A table's last row is for a gap, whether or not it scores one.
    return (("points", tests, row) for tests, row in zip(product(*by_axis), scores, strict=False))


def _parabolas(term: QuadraticTerm) -> Iterator[_Line]:
    for name, (low, high), curves in zip(term.columns, term.limits, term.parabolas, strict=True):
        yield from (("lowest", [_Test(name)], low), ("highest", [_Test(name)], high))
        for part in ("centre", "constant", "linear", "quadratic"):
            yield part, [_Test(name)], curves[:, getattr(scoring, part.upper())]


def _counts(term: CountsTerm) -> Iterator[_Line]:
    tests = [_Test(name, "present" if term.encoder.is_binary else None) for name in term.source.columns]
    tests += [_Test(name, "missing") for name in term.source.columns if term.encoder.is_binary]
    kind = "points" if term.encoder.is_binary else "each"
    yield from (
        (kind, [test], row) for test, row in zip(tests, term.weights.of_keys(np.arange(len(tests))), strict=True)
    )
    if term.when_empty is not None:
        yield "points", [], term.when_empty
    if (squares := term.squared_strengths) is not None:
        yield from (("strength", [test], square) for test, square in zip(tests, squares, strict=False))


def _discriminant(term: DiscriminantTerm) -> Iterator[_Line]:
    tests, standard = [_Test(name) for name in term.source.columns], term.standard
    yield from (("constant", [], term.constants), ("curvature", [], term.curvature))
    by_column = {
        "lowest": standard.lows,
        "highest": standard.highs,
        "centre": standard.centres,
        "scale": standard.scales,
        "slope": term.slopes,
        "mean": term.class_means.T,
    }
    by_pair = {
        "precision": np.einsum("kcd,ked->cek", term.whiteners, term.whiteners),
        "pooled precision": term.precision,
        "guess": term.guesses,
    }
    for kind, values in by_column.items():
        yield from ((kind, [test], value) for test, value in zip(tests, values, strict=True))
    for kind, values in by_pair.items():
        yield from (
            (kind, [tests[one], tests[other]], values[one, other]) for one, other in np.ndindex(values.shape[:2])
        )
