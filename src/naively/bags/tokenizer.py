"""Driving the compiled scanner over a column of text."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np

from naively.arrays import Array, frozen
from naively.bags.vocabulary import Vocabulary
from naively.columns.spans import Spans
from naively.kernels import interning, tokens
from naively.text.characters import CharacterTable, character_table
from naively.text.language import word_rewriter
from naively.text.options import TextOptions
from naively.text.scanner import BLANK, DONE, NEEDS_ROOM, SLACK

# Small enough for the buffers to stay in the cache, large enough to hide the cost of each call.
_BYTES_A_PIECE = 1 << 19
_MOST_REWRITES = 1 << 19


@dataclass(slots=True)
class _Words:
    """Row r has the words between `ends[bounds[r]]` and `ends[bounds[r + 1]]` of the stream."""

    stream: Array
    ends: Array
    bounds: Array

    @property
    def spans(self) -> Spans:
        return Spans.between(self.stream, self.ends, skip=1)


@cache
def _entries(table: CharacterTable) -> Array:
    return np.frombuffer(table.entries, np.int64)


def split_by_size(texts: Spans, pieces: int) -> list[slice]:
    """Consecutive rows in about that many pieces, of about equal bytes."""
    if pieces <= 1:
        return [slice(0, len(texts))]
    reached = np.cumsum(texts.lengths + 1)
    cuts = np.searchsorted(reached, np.arange(1, pieces) * (reached[-1] / pieces), "right")
    return [slice(start, stop) for start, stop in pairwise(sorted({0, *cuts.tolist(), len(texts)}))]


class Tokenizer:
    """Cuts texts into tokens. It reuses its buffers, so each thread needs its own."""

    def __init__(self, options: TextOptions) -> None:
        self._options = options
        self._table = character_table(
            "whitespace" if options.split == "characters" else options.split, options.lowercase
        )
        self._stream, self._ends = np.empty(0, np.uint8), np.empty(0, np.int64)
        self._rewriter = (
            _rewriter(
                TextOptions(stop_words=options.stop_words, stem=options.stem, lemmatize=options.lemmatize),
                self._table,
                threading.get_ident(),
            )
            if options.rewrites_words
            else None
        )

    def pieces(self, texts: Spans) -> Iterator[tuple[slice, Spans, Array]]:
        """A few rows at a time: their place, their tokens and each row's offset among those.

        The tokens are valid only until the next piece is asked for.
        """
        size = int(texts.lengths.sum())
        low, high = self._options.lengths
        tokens_a_byte = high - low + 1 if self._options.split == "characters" else 1
        rows = split_by_size(texts, 1 + size * tokens_a_byte // _BYTES_A_PIECE)
        for piece in rows:
            part = texts[piece]
            words = self.words(part, size if len(rows) == 1 else int(part.lengths.sum()))
            yield piece, *(self._character_grams(words) if self._options.split == "characters" else self._grams(words))

    def words(self, texts: Spans, size: int) -> _Words:
        words = self._scan(texts, size)
        return self._rewriter.rewrite(words) if self._rewriter else words

    def _scan(self, texts: Spans, size: int) -> _Words:
        bounds = np.empty(len(texts) + 1, np.int64)
        room, row = size + len(texts) + 2 * SLACK, 0
        while True:
            if len(self._stream) < room:
                self._stream, self._ends = np.empty(room + room // 2, np.uint8), np.empty(room + room // 2, np.int64)
                row = 0
            status, row = tokens.scan_rows(
                texts.data, texts.starts, texts.stops, row, _entries(self._table), self._stream, self._ends, bounds
            )
            if status == DONE:
                ends = self._ends[: bounds[-1] + 1]
                return _Words(frozen(self._stream[: ends[-1] + 1]), frozen(ends), bounds)
            if status == NEEDS_ROOM:
                room = 2 * len(self._stream)
            else:
                nearby = b"".join(texts[row : row + 64].to_bytes()).decode(errors="replace")
                self._table.define({chr(status), *nearby})

    def _grams(self, words: _Words) -> tuple[Spans, Array]:
        low, high = self._options.lengths
        if high == 1 and not tokens.has_glue(words.stream):
            return words.spans, words.bounds
        starts, stops = np.empty((2, len(words.ends) * max(high - low + 1, 2)), np.int64)
        indptr = np.empty_like(words.bounds)
        tokens.word_grams(words.stream, words.ends, words.bounds, low, high, starts, stops, indptr)
        return Spans(words.stream, frozen(starts[: indptr[-1]]), frozen(stops[: indptr[-1]])), indptr

    def _character_grams(self, words: _Words) -> tuple[Spans, Array]:
        low, high = self._options.lengths
        places = np.empty(len(words.stream) + 1, np.int64)
        characters = tokens.character_starts(words.stream, _entries(self._table), places)
        edges = np.searchsorted(places[:characters], words.ends[words.bounds])
        starts, stops = np.empty((2, (characters + len(edges)) * (high - low + 1)), np.int64)
        indptr = np.empty_like(words.bounds)
        tokens.character_grams(places, edges, low, high, starts, stops, indptr)
        return Spans(words.stream, frozen(starts[: indptr[-1]]), frozen(stops[: indptr[-1]])), indptr


def as_tokens(phrases: list[str], options: TextOptions) -> list[bytes]:
    """Each phrase as the n-gram that it would be in a text."""
    texts = Spans.of_bytes(phrase.encode(errors="replace") for phrase in phrases)
    words = Tokenizer(options).words(texts, len(texts.data))
    return Spans.between(words.stream, words.ends[words.bounds], skip=1).to_bytes()


class _Rewriter:
    """Drops stop words and reduces the rest, asking the language's library once for each distinct word."""

    def __init__(self, options: TextOptions, table: CharacterTable) -> None:
        self._rewrite = word_rewriter(options, table)
        self._met, self._results = Vocabulary(), Vocabulary()
        self._result_of = np.empty(0, np.int32)

    def rewrite(self, words: _Words) -> _Words:
        if len(self._met) > _MOST_REWRITES:
            self._met, self._results, self._result_of = Vocabulary(), Vocabulary(), self._result_of[:0]
        met = self._met.add(words.spans)
        new = self._met.spans[len(self._result_of) :].to_bytes()
        # Each result carries a separator, so that laying them end to end makes a stream.
        results = Spans.of_bytes(result and result + b" " for result in map(self._rewrite, new))
        self._result_of = np.concatenate([self._result_of, self._results.add(results)])
        ids = self._result_of[met]
        kept = np.flatnonzero(ids >= 0)
        chosen, spans = ids[kept].astype(np.int64), self._results.spans
        offsets = np.ones(len(kept) + 1, np.int64)
        stream = np.full(1 + int((spans.stops[chosen] - spans.starts[chosen]).sum()), BLANK, np.uint8)
        interning.copy_spans(spans.data, spans.starts, spans.stops, 0, chosen, stream, offsets)
        ends = offsets - 1
        stream[ends[1:]] = np.where(np.diff(kept, append=-1) == 1, words.stream[words.ends[kept + 1]], BLANK)
        return _Words(frozen(stream), frozen(ends), np.searchsorted(kept, words.bounds))


@lru_cache(32)
def _rewriter(options: TextOptions, table: CharacterTable, thread: int) -> _Rewriter:
    """Kept from call to call, since asking a library about a word is slow."""
    return _Rewriter(options, table)
