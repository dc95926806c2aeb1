"""Crediting the weight of each token in a text to the words that it came from."""

import re
import unicodedata
from collections import defaultdict
from functools import cache, cached_property

import numpy as np

from naively.arrays import Array
from naively.bags.tokenizer import as_tokens
from naively.columns.spans import Spans
from naively.text.characters import KIND_SHIFT, LETTER, MARK, SPACE, character_table
from naively.text.options import TextOptions
from naively.text.scanner import BLANK, GLUE, readable

# Over the kinds of a text's characters, written as digits: a run of letters, or one other character, with its marks.
_WORD = re.compile(f"{LETTER}[{LETTER}{MARK}-9]*|[^{SPACE}{MARK}-9][{MARK}-9]*")


@cache
def _kind(character: str) -> str:
    table = character_table("marks", True)
    table.define(character)
    kind = table.entries[ord(character)] >> KIND_SHIFT & 7
    # A control character is a gap between words, but a part of a character n-gram.
    return str(kind if kind != SPACE or character.isspace() else LETTER + 1)


class Words:
    """One text, cut into the words and marks that a reader sees, with the evidence that has been credited to each."""

    def __init__(self, text: Spans) -> None:
        self._spans = text
        self.text = text.to_bytes()[0].decode(errors="replace")
        self.places = [match.span() for match in _WORD.finditer("".join(map(_kind, self.text)))]
        self.credits = np.zeros(len(self.places))
        # By word. Word n-grams that the user asked for keep their own entries.
        self.evidence: dict[str, float] = defaultdict(float)

    @cached_property
    def _words(self) -> list[str]:
        return [self.text[start:stop] for start, stop in self.places]

    def credit(self, options: TextOptions, tokens: Spans, weights: Array, is_by_word: bool) -> None:
        """Add the evidence of some of the text's tokens, listed under the words that they touch or as they are."""
        credits = self._spread(options, tokens, weights)
        self.credits += credits
        if is_by_word:
            folded = (word.casefold() if options.lowercase else word for word in self._words)
            names = [unicodedata.normalize("NFKC", word) for word in folded]
        else:
            names = [readable(token) for token in tokens.to_bytes()]
        for name, weight in zip(names, (credits if is_by_word else weights).tolist(), strict=True):
            self.evidence[name] += weight

    def _spread(self, options: TextOptions, tokens: Spans, weights: Array) -> Array:
        """Each word's part of the weights: a token's is shared evenly by the words that it touches."""
        if not self.places:
            return np.empty(0)
        # Leaving out separators, a text's stream is its words' streams end to end. So counts of bytes line them up.
        alone = as_tokens(self._words, options)
        sizes = np.array([len(word) - word.count(BLANK) - word.count(GLUE) for word in alone])
        kept = np.flatnonzero(sizes) if sizes.any() else np.arange(len(sizes))
        before = np.concatenate([[0], np.cumsum((tokens.data != BLANK) & (tokens.data != GLUE))])
        first, last = (
            np.minimum(np.searchsorted(np.cumsum(sizes[kept]), places, "right"), len(kept) - 1)
            for places in (before[tokens.starts + tokens.skip], before[tokens.stops] - 1)
        )
        first = np.minimum(first, last)  # a blank alone goes to the word before it
        each, changes = weights / (last - first + 1), np.zeros(len(kept) + 1)
        np.add.at(changes, first, each)
        np.subtract.at(changes, last + 1, each)
        credits = np.zeros(len(sizes))
        credits[kept] = np.cumsum(changes[:-1])
        return credits
