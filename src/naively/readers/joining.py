"""Joining small pieces, of one file or of many, into batches that show a column's kind and keep the threads busy."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import Array
from naively.readers.request import Rows


def has_points(column: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring(column, ".")).as_py())


@dataclass
class _Waiting:
    pieces: list[Rows] = field(default_factory=list)
    n_bytes: int = 0
    decimal: str | None = None
    # The columns that some piece has as numbers with a point, and those that every piece has as numbers.
    fractions: frozenset[str] = frozenset()
    numeric: frozenset[str] = frozenset()

    def takes(self, rows: Rows, fractions: frozenset[str]) -> bool:
        """Text may have another decimal mark than numbers do, so the two stay apart."""
        if _form(rows) != _form(self.pieces[0]) or len({self.decimal, rows.decimal} - {None}) > 1:
            return False
        return self.fractions | fractions <= self.numeric & rows.numeric

    def add(self, rows: Rows, fractions: frozenset[str]) -> None:
        self.numeric = self.numeric & rows.numeric if self.pieces else rows.numeric
        self.pieces.append(rows)
        self.n_bytes += rows.cells.nbytes
        self.decimal = self.decimal or rows.decimal
        self.fractions |= fractions

    def joined(self) -> tuple[Rows, Array | None]:
        # Columns are made contiguous here, on the reading thread, so that their user need not wait for it.
        cells = pa.concat_tables([rows.cells for rows in self.pieces]).combine_chunks()
        numbers = np.concatenate([rows.numbers for rows in self.pieces])
        whole = replace(self.pieces[0], cells=cells, numbers=numbers, numeric=self.numeric, decimal=self.decimal)
        sources = [rows.source for rows in self.pieces]
        if len(set(sources)) == 1:
            return whole, None
        return whole, np.repeat(np.array(sources, object), [len(rows.numbers) for rows in self.pieces])


def _form(rows: Rows) -> tuple[object, ...]:
    return rows.cells.schema, rows.are_typed_in, rows.texts, rows.categories, rows.asides


def joined(pieces: Iterable[Rows], batch_bytes: int) -> Iterator[tuple[Rows, Array | None]]:
    """Each batch, and the file of each of its rows if they come from several."""
    waiting = _Waiting()
    for rows in pieces:
        fractions = frozenset(name for name in rows.numeric if has_points(rows.cells.column(name)))
        if waiting.pieces and not waiting.takes(rows, fractions):
            yield waiting.joined()
            waiting = _Waiting()
        waiting.add(rows, fractions)
        if waiting.n_bytes >= batch_bytes:
            yield waiting.joined()
            waiting = _Waiting()
    if waiting.pieces:
        yield waiting.joined()
