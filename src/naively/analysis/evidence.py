"""The terms of the sum behind one answer."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from naively.analysis.words import Words
from naively.arrays import Array
from naively.columns.reading import Kind
from naively.columns.table import Name
from naively.families.bagged import Bagged
from naively.schema import Part
from naively.terms import BagTerm, Curve, Term

PRIOR = "(prior)"
ABSENT = "(absent words)"
ZEROS = "(columns that are 0)"
# In a wider matrix, the columns that are 0 make one item.
_MOST_ZEROS = 200


@dataclass(frozen=True)
class Evidence:
    """How far one value moves the log-odds towards the prediction. The value is None where a gap is evidence."""

    column: Name
    value: Any
    log_odds: float


def spell_date(seconds: float) -> str:
    moment = datetime.fromtimestamp(0, UTC) + np.timedelta64(int(np.clip(seconds, -6e10, 2.5e11)), "s").item()
    return str(moment.replace(tzinfo=None)).removesuffix(" 00:00:00")


def value_of(data: Any, kind: Kind, row: int, column: int = 0) -> Any:
    """One cell as the model read it, or None if it is missing."""
    if kind in (Kind.CATEGORY, Kind.TEXT):
        return data[row : row + 1].to_bytes()[0].decode(errors="replace") or None
    value = float(data[row, column])
    return None if value != value else spell_date(value) if kind is Kind.DATE else value


class RowEvidence:
    """Collects one row's evidence for one class against another."""

    def __init__(self, row: int, contrast: Array) -> None:
        self._row, self._contrast = row, contrast
        self._sums: dict[tuple[Name, Any], float] = defaultdict(float)
        self.texts: dict[Name, Words] = {}

    def add(self, part: Part, term: Term, data: Any) -> None:
        rows, name = slice(self._row, self._row + 1), part.columns[0]
        if isinstance(term, Curve):
            for column, scores in enumerate(term.by_column(np.asarray(data[self._row], np.float64))):
                self._sums[part.columns[column], value_of(data, part.kind, self._row, column)] += (
                    scores @ self._contrast
                )
        elif isinstance(part.family, Bagged):
            assert isinstance(term, BagTerm)
            if part.kind is Kind.COUNTS:
                self._add_counts(part, term, data)
            elif data.missing is None or not data.missing[self._row]:
                if name not in self.texts:
                    self.texts[name] = Words(data[rows])
                keys = self.texts[name].credit(part.family, term, self._contrast)
                if term.absence is not None:
                    self._sums[name, ABSENT] += term.of_absent(keys) @ self._contrast
        else:
            term.add_scores(data, rows, scores := np.zeros((1, len(self._contrast))))
            self._sums[name, value_of(data, part.kind, self._row)] += scores[0] @ self._contrast

    def _add_counts(self, part: Part, term: BagTerm, data: Any) -> None:
        ((_, bag),) = term.encode(data, slice(self._row, self._row + 1))
        _, keys, amounts = bag.counted()
        weights = amounts * (term.of_row(keys) @ self._contrast)
        columns = keys % len(part.columns)
        if term.absence is not None and len(part.columns) <= _MOST_ZEROS:
            zeros = np.setdiff1d(np.arange(len(part.columns)), columns)
            columns, weights = np.append(columns, zeros), np.append(weights, term.absence(zeros) @ self._contrast)
        elif term.absence is not None:
            self._sums[ZEROS, 0.0] += term.of_absent(keys) @ self._contrast
        for column, weight in zip(columns.tolist(), weights.tolist(), strict=True):
            self._sums[part.columns[column], value_of(data, part.kind, self._row, column)] += weight

    def items(self) -> Iterator[Evidence]:
        for (column, value), log_odds in self._sums.items():
            if value is not None or abs(log_odds) > 1e-12:
                yield Evidence(column, value, float(log_odds))
        for column, words in self.texts.items():
            yield from (Evidence(column, word, log_odds) for word, log_odds in words.evidence.items() if log_odds)
