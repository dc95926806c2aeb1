"""Encoders that give each row a bag of keys: the tokens of a text, or the cells of a matrix of counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.arrays import LARGEST_VALUE, Array
from naively.bags.bag import Bag, matrix_bags
from naively.bags.tokenizer import Tokenizer
from naively.bags.vocabulary import Vocabulary
from naively.columns.spans import Spans
from naively.columns.table import Name
from naively.text.options import TextOptions
from naively.text.scanner import readable

UNKNOWN = "(unknown word)"


@dataclass(frozen=True)
class Tokens:
    options: TextOptions
    vocabulary: Vocabulary
    # Whether a key counts once a row.
    is_binary: bool
    # The key of each word, and last that of unseen ones, if rare words are pooled.
    pooled_keys: Array | None = None
    # Whether new words join the vocabulary, as they do while learning.
    grows: bool = False

    def keys(self, tokens: Spans) -> Array:
        ids = self.vocabulary.add(tokens) if self.grows else self.vocabulary.find(tokens)
        return ids if self.pooled_keys is None else self.pooled_keys.take(ids)

    def bags(self, data: Spans, rows: slice) -> Iterator[tuple[slice, Bag]]:
        """Some rows, a few at a time, with their place among those rows."""
        for place, tokens, indptr in Tokenizer(self.options).pieces(data[rows]):
            bag = Bag.of(indptr, self.keys(tokens))
            yield place, bag.distinct() if self.is_binary else bag

    def of_row(self, data: Spans, row: int) -> tuple[Spans, Array]:
        """One text's tokens in order, and the key of each."""
        ((_, tokens, _),) = Tokenizer(self.options).pieces(data[row : row + 1])
        return tokens, self.keys(tokens)

    def names(self, keys: Array) -> list[str]:
        words = iter(self.vocabulary.spans[keys[keys < len(self.vocabulary)]].to_bytes())
        return [readable(next(words)) if key < len(self.vocabulary) else UNKNOWN for key in keys.tolist()]


@dataclass(frozen=True)
class MatrixCells:
    """A column's key is its place. If `is_binary`, a missing cell has that plus the number of columns."""

    columns: Sequence[Name]
    is_binary: bool

    def bags(self, data: Any, rows: slice) -> Iterator[tuple[slice, Bag]]:
        # A sparse matrix may store one cell in several entries.
        may_repeat = self.is_binary and not getattr(data, "has_canonical_format", True)
        for place, bag in matrix_bags(data, rows):
            bag = _presence(bag, len(self.columns)) if self.is_binary else _bounded(bag)
            yield place, bag.distinct() if may_repeat else bag

    def names(self, keys: Array) -> list[str]:
        return [str(self.columns[key % len(self.columns)]) for key in keys.tolist()]


def _presence(bag: Bag, width: int) -> Bag:
    ids = bag.ids
    if not bag.values.min(initial=1) > 0:
        ids = np.where(bag.values > 0, ids, np.where(np.isnan(bag.values), ids + width, -1))
    return Bag.of(bag.indptr, ids)


def _bounded(bag: Bag) -> Bag:
    """Missing values count for nothing, and no score can overflow."""
    if bag.values.dtype.kind != "f" or float(bag.values.max(initial=0)) <= LARGEST_VALUE:
        return bag
    return Bag.of(bag.indptr, bag.ids, np.minimum(np.nan_to_num(bag.values.astype(np.float64)), LARGEST_VALUE))
