"""What the families for text and count matrices share: counting tokens, and choosing which to score."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Self

import numpy as np

from naively import threads
from naively.arrays import Array
from naively.bags.bag import Bag, matrix_bags
from naively.bags.tokenizer import Tokenizer, as_tokens, split_by_size
from naively.bags.vocabulary import Vocabulary
from naively.columns.labels import Labels
from naively.columns.reading import Kind
from naively.columns.spans import Spans
from naively.errors import InputError
from naively.families.family import check_amount, refuse_huge, refuse_negative
from naively.families.held_out import held_out_scores
from naively.families.smoothing import Sample, Smoothed
from naively.tallies import Counts
from naively.tallies.counts import Cells
from naively.tallies.moments import LARGEST_VALUE
from naively.tallies.tally import require
from naively.terms import BagTerm
from naively.text.language import stop_words_of
from naively.text.options import LONGEST_GRAM, TextOptions, word_list

_TEXT_ONLY = ("split", "ngrams", "lowercase", "stop_words", "stem", "lemmatize", "keywords", "unknown")


@dataclass(frozen=True, kw_only=True, repr=False)
class Bagged(Smoothed, TextOptions):
    """
    min_count: tokens counted less often than this, over all classes, are not scored.
    keywords: the only words or phrases to count.
    unknown: pool the rare tokens (those seen once, or less than min_count) into one that unseen tokens share.
    """

    pools_columns = True

    min_count: float = 0
    keywords: Iterable[str] | None = None
    unknown: bool = False

    def __post_init__(self) -> None:
        Smoothed.__post_init__(self)
        TextOptions.__post_init__(self)
        check_amount("min_count", self.min_count)
        if self.keywords is not None:
            object.__setattr__(self, "keywords", word_list("keywords", self.keywords))
            if not self.keywords or self.unknown:
                raise InputError("keywords must list at least one word, and leaves no rare words for unknown.")
        if self.unknown and self.is_binary:
            raise InputError(f'unknown pools counts of tokens, which "{self.name}" does not keep. Use "multinomial".')

    def settled(self) -> Self:
        return replace(self, stop_words=stop_words_of(self.stop_words)) if isinstance(self.stop_words, str) else self

    def reads(self, kind: Kind) -> Kind:
        is_for_text = any(option in _TEXT_ONLY for option in self.options())
        return Kind.COUNTS if kind in (Kind.NUMBER, Kind.COUNTS) and not is_for_text else Kind.TEXT

    def check(self, data: Any) -> None:
        if not isinstance(data, Spans) and not self.is_binary:
            refuse_negative(data, self.name)

    @cached_property
    def keyword_vocabulary(self) -> Vocabulary:
        phrases = list(self.keywords or ())
        tokens = as_tokens(phrases, self)
        for phrase, token in zip(phrases, tokens, strict=True):
            if not token:
                raise InputError(f'The keyword "{phrase}" has no words once split. Try split="marks" or "whitespace".')
        return Vocabulary.of(Spans.of_bytes(tokens))

    @cached_property
    def text_options(self) -> TextOptions:
        """With n-grams long enough to meet every keyword."""
        if self.keywords is None:
            return self
        tokens = self.keyword_vocabulary.spans.to_bytes()
        is_characters = self.split == "characters"
        longest = max(len(token.decode()) if is_characters else 1 + sum(map(token.count, b" \x1f")) for token in tokens)
        if longest > LONGEST_GRAM:
            raise InputError(f"A keyword is {longest} tokens long, above the limit of {LONGEST_GRAM}. Shorten it.")
        return replace(self, ngrams=longest)

    def vocabulary_of(self, tally: Counts) -> Vocabulary | None:
        return tally.vocabulary if self.keywords is None else self.keyword_vocabulary

    def bags(self, number: Any, data: Any, rows: slice) -> Iterator[tuple[slice, Bag]]:
        """Some rows, a few at a time, with their place among those rows. `number` gives tokens their ids."""
        if isinstance(data, Spans):
            for place, tokens, indptr in Tokenizer(self.text_options).pieces(data[rows]):
                bag = Bag.of(indptr, number(tokens))
                yield place, bag.distinct() if self.is_binary else bag
        else:
            for place, bag in matrix_bags(data, rows):
                bag = _presence(bag, data.shape[1]) if self.is_binary else _bounded(bag)
                # A sparse matrix may store one cell in several entries.
                yield (
                    place,
                    bag.distinct() if self.is_binary and not getattr(data, "has_canonical_format", True) else bag,
                )

    def tally(self, data: Any, labels: Labels) -> Counts:
        if isinstance(data, Spans):
            # In class order, a piece holds few classes, so each of its tokens makes few cells.
            data, labels = data[labels.order], labels[labels.order]
            shares = split_by_size(data, threads.shares(float(data.lengths.sum())))
        else:
            shares = threads.even_slices(len(labels), threads.shares(data.size))
        counts = reduce(Counts.plus, threads.run(partial(self._tally_rows, data, labels), shares))
        missing = getattr(data, "missing", None)
        counts.rows = (labels if missing is None else labels[~missing]).totals
        if not isinstance(data, Spans) and counts.largest() >= LARGEST_VALUE:
            refuse_huge(data, LARGEST_VALUE)
        return counts

    def _tally_rows(self, data: Any, labels: Labels, rows: slice) -> Counts:
        number: Any = None
        if not isinstance(data, Spans):
            counts = Counts(labels.n_classes, self._n_keys(data.shape[1]))
        elif self.keywords is None:
            counts, number = Counts(labels.n_classes, vocabulary := Vocabulary()), vocabulary.add
        else:
            counts, number = Counts(labels.n_classes, len(self.keyword_vocabulary)), self.keyword_vocabulary.find
        counts.add_bags((bag, labels[rows][place]) for place, bag in self.bags(number, data, rows))
        return counts

    def _n_keys(self, width: int) -> int:
        # A yes-or-no family must also know which cells were missing: those count as the keys from `width` up.
        return 2 * width if self.is_binary else width

    def restore(self, arrays: Any, n_classes: int, kind: Kind, width: int) -> Counts:
        counts = Counts.from_arrays(arrays, n_classes)
        fixed = self._n_keys(width) if kind is Kind.COUNTS else self.keywords and len(self.keyword_vocabulary)
        require(fixed == (counts.n_keys if counts.vocabulary is None else None), "counts and columns differ")
        return counts

    def sample(self, tally: Counts) -> tuple[Sample, Array | None]:
        """The counts to score with, and the key that stands for each id if rare ones were pooled."""
        cells, vocabulary = tally.cells, self.vocabulary_of(tally)
        rare = cells.key_totals < self.min_count if self.min_count else np.zeros(tally.n_keys, bool)
        known, pooled_ids = ~rare, None
        if self.counts_gaps(tally):
            known[tally.n_keys // 2 :] = False
            rare[tally.n_keys // 2 :] = False
        if self.unknown:
            rare |= cells.key_totals <= 1
            known = np.append(~rare, rare.any())
            pooled_ids = np.where(np.append(rare, True), tally.n_keys, np.arange(tally.n_keys + 1)).astype(np.int32)
            cells = Cells.gather([(pooled_ids[cells.keys], cells.classes, cells.counts)], len(known), tally.n_classes)
        elif rare.any():
            kept = ~rare[cells.keys]
            cells = Cells.gather(
                [(cells.keys[kept], cells.classes[kept], cells.counts[kept])], len(known), tally.n_classes
            )
        given = None
        if isinstance(self.prior, Mapping):
            if vocabulary is None:
                raise InputError("A prior for each word needs a column of text. For counts, give one probability.")
            given = self.given_priors(vocabulary.find(Spans.of_bytes(as_tokens(list(self.prior), self))), known)
        return Sample(cells, known, tally.rows, given), pooled_ids

    def encoder(self, tally: Counts, pooled_ids: Array | None = None) -> Callable[..., Iterator[tuple[slice, Bag]]]:
        """`bags`, with tokens numbered as this tally has them."""
        return partial(self.bags, self.numberer(tally, pooled_ids))

    def numberer(self, tally: Counts, pooled_ids: Array | None = None) -> Callable[[Spans], Array]:
        vocabulary = self.vocabulary_of(tally)

        def number(tokens: Spans) -> Array:
            assert vocabulary is not None
            ids = vocabulary.find(tokens)
            return ids if pooled_ids is None else pooled_ids.take(ids)

        return number

    def counts_gaps(self, tally: Counts) -> bool:
        return self.is_binary and self.vocabulary_of(tally) is None

    def term(self, tally: Counts) -> BagTerm:
        sample, pooled_ids = self.sample(tally)
        weights, when_empty = self.derive(sample, has_gaps := self.counts_gaps(tally))
        absence = None if when_empty is None else partial(self.absence, sample, has_gaps)
        return BagTerm(
            self.encoder(tally, pooled_ids),
            weights,
            when_empty,
            None,
            self.numberer(tally, pooled_ids),
            absence,
            not self.is_binary,
        )

    def absence(self, sample: Sample, has_gaps: bool, keys: Array) -> Array:
        """The (keys, classes) log-likelihoods of a row lacking each key."""
        return np.zeros((len(keys), len(sample.rows)))

    def held_out(self, tally: Counts, data: Any, labels: Labels) -> Array:
        sample, pooled_ids = self.sample(tally)
        bag = Bag.joined(bag for _, bag in self.encoder(tally, pooled_ids)(data, slice(0, len(labels))))
        scores = self.held_out_bag(tally, sample, bag, labels)
        if (missing := getattr(data, "missing", None)) is not None:
            scores[missing] = 0
        return scores[..., None]

    def held_out_bag(self, tally: Counts, sample: Sample, bag: Bag, labels: Labels) -> Array:
        return held_out_scores(self, sample, bag, labels, keys_vanish=tally.vocabulary is not None)

    def derive(self, sample: Sample, has_gaps: bool) -> tuple[Any, Array | None]:
        """The weights, and the score of a row without tokens."""
        return self.weights(sample), None


def _presence(bag: Bag, width: int) -> Bag:
    """Values above zero are present, and missing ones become the keys from `width` up."""
    ids = bag.ids
    if not bag.values.min(initial=1) > 0:
        ids = np.where(bag.values > 0, ids, np.where(np.isnan(bag.values), ids + width, -1))
    return Bag.of(bag.indptr, ids)


def _bounded(bag: Bag) -> Bag:
    """Missing values count for nothing, and no score can overflow."""
    if bag.values.dtype.kind != "f" or float(bag.values.max(initial=0)) <= LARGEST_VALUE:
        return bag
    return Bag.of(bag.indptr, bag.ids, np.minimum(np.nan_to_num(bag.values.astype(np.float64)), LARGEST_VALUE))
