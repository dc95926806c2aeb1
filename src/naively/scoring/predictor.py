"""The fitted model: an intercept and a list of terms. Learning makes a new one, and never changes an old one."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from naively.arrays import Array
from naively.columns.header import Header
from naively.columns.reading import Kind, Source, read_all
from naively.columns.spans import Spans
from naively.columns.table import Table
from naively.errors import Notice
from naively.kernels import scoring
from naively.scoring.driver import Finish, decide, score_rows, to_log_probabilities, to_probabilities
from naively.scoring.joint import Joins, JoinTerm
from naively.scoring.table import Stairs
from naively.scoring.term import Term


class Predictor:
    """A row's scores are the `intercept` plus every term's; or the plain `log_prior`, if no term speaks of the row.

    `costs`, if given, has the cost of each (true, predicted) pair of `classes`.
    """

    def __init__(
        self,
        header: Header,
        classes: Array,
        log_prior: Array,
        intercept: Array,
        terms: Sequence[Term],
        costs: Array | None,
    ) -> None:
        self.header, self.classes, self.costs = header, classes, costs
        self.log_prior, self.intercept = log_prior, intercept
        self.terms = list(terms)
        numbers = [at for at, term in enumerate(terms) if Stairs.can_take(term)]
        joined = {at: term for at, term in enumerate(terms) if isinstance(term, JoinTerm)}
        others = [terms[at] for at in sorted(set(range(len(terms))).difference(numbers, joined))]
        self._scorers: list[tuple[Source, Term | Stairs]] = [(term.source, term) for term in others]
        self._sources = _sources_of([*others, *joined.values()])
        self._joins = Joins(list(joined.values())) if joined else None
        for at, term in zip(joined, self._joins.terms if self._joins else (), strict=True):
            self.terms[at] = term
        if numbers:
            stairs = Stairs([terms[at] for at in numbers])
            for at, term in zip(numbers, stairs.terms, strict=True):
                self.terms[at] = term
            columns = tuple(term.source.columns[0] for term in stairs.terms)
            is_all = isinstance(header.names, range) and columns == tuple(header.names)
            self._scorers.append((block := Source(header.names if is_all else columns, Kind.NUMBER), stairs))
            self._sources.setdefault(block, "")

    def _aligned(self, table: Table) -> Table:
        table = self.header.align(table)
        return replace(table, names=self.header.shown) if self.header.title else table

    def read(self, table: Table, is_kept: bool = False) -> list[Any]:
        """The data of each term. If it `is_kept`, later changes to the table leave it alone."""
        data = read_all(self._aligned(table), _sources_of(self.terms))
        if is_kept:
            data = {source: values.copy() if hasattr(values, "copy") else values for source, values in data.items()}
        return [term.data_in(data) for term in self.terms]

    def scores(self, table: Table, finish: Finish) -> Array:
        """The (rows, classes) log-scores, each slice of them changed in place by `finish`."""
        data = read_all(self._aligned(table), self._sources)
        inputs = [(scorer, data[source]) for source, scorer in self._scorers]
        for scorer, values in inputs if table.n_rows > 1 else ():
            if isinstance(scorer, Term) and not scorer.recognises(values):
                problem = (
                    f'The model knows none of the values in column "{scorer.columns[0]}", so they add no evidence.'
                )
                warnings.warn(f"{problem} Check that it is coded as it was in training.", Notice, stacklevel=4)

        def add(rows: slice, scores: Array) -> None:
            for scorer, values in inputs:
                scorer.add_scores(values, rows, scores)
            if self._joins:
                self._joins.add_scores(data, rows, scores)
            scoring.add_prior(self.log_prior, self.intercept, scores)

        work = sum(_size(values) for values in data.values()) if table.n_rows > 1 else 0
        return score_rows((table.n_rows, len(self.classes)), work, add, finish)

    def probabilities(self, table: Table) -> Array:
        return self.scores(table, to_probabilities)

    def log_probabilities(self, table: Table) -> Array:
        return self.scores(table, to_log_probabilities)

    def decide(self, probabilities: Array) -> Array:
        """The place of each row's answer among the classes."""
        return decide(probabilities, self.costs)


def _sources_of(terms: Sequence[Term]) -> dict[Source, str]:
    return {source: "" for term in terms for source in term.inputs} | {
        term.source: term.counts_for for term in terms if term.counts_for
    }


def _size(data: Any) -> int:
    return int(data.stops[-1] - data.starts[0]) + len(data) if isinstance(data, Spans) else int(data.size)
