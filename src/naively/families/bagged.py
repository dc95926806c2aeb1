"""What the families for text and count matrices share: counting tokens, and choosing which to score."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, Self

import numpy as np

from naively import threads
from naively.arrays import LARGEST_VALUE, Array
from naively.bags.bag import Bag
from naively.bags.cells import Cells
from naively.bags.tokenizer import as_tokens, split_by_size
from naively.bags.vocabulary import Vocabulary
from naively.columns.checks import refuse_huge
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.columns.spans import Spans
from naively.errors import InputError
from naively.families.family import check_amount
from naively.families.held_out import held_out_scores
from naively.families.smoothing import Smoothed
from naively.families.working import Counted, Factor, Values
from naively.scoring.bag_encoders import MatrixCells, Tokens
from naively.scoring.bag_weights import BagWeights, RarelyRead
from naively.scoring.token_weights import BagTerm, CountsTerm, TextTerm
from naively.tallies import Counts
from naively.tallies.tally import require
from naively.text.language import stop_words_of
from naively.text.options import LONGEST_GRAM, TextOptions, word_list
from naively.text.scanner import readable

_TEXT_ONLY = ("split", "ngrams", "lowercase", "stop_words", "stem", "lemmatize", "keywords", "unknown")
_MOST_ABSENT_SHOWN = 30


class Absences(NamedTuple):
    """What a row without keys scores, and each key's part of that."""

    when_empty: Array
    by_key: BagWeights | RarelyRead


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

    def takes_only_counts(self, kind: Kind) -> bool:
        return kind is Kind.COUNTS and not self.is_binary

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
        options = TextOptions(**{field.name: getattr(self, field.name) for field in fields(TextOptions)})
        if self.keywords is None:
            return options
        tokens = self.keyword_vocabulary.spans.to_bytes()
        is_characters = self.split == "characters"
        longest = max(len(token.decode()) if is_characters else 1 + sum(map(token.count, b" \x1f")) for token in tokens)
        if longest > LONGEST_GRAM:
            raise InputError(f"A keyword is {longest} tokens long, above the limit of {LONGEST_GRAM}. Shorten it.")
        return replace(options, ngrams=longest)

    def vocabulary_of(self, tally: Counts) -> Vocabulary | None:
        return tally.vocabulary if self.keywords is None else self.keyword_vocabulary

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
        encoder: Tokens | MatrixCells
        if not isinstance(data, Spans):
            counts = Counts(labels.n_classes, self._n_keys(data.shape[1]))
            encoder = MatrixCells(range(data.shape[1]), self.is_binary)
        elif self.keywords is None:
            counts = Counts(labels.n_classes, vocabulary := Vocabulary())
            encoder = Tokens(self.text_options, vocabulary, self.is_binary, grows=True)
        else:
            counts = Counts(labels.n_classes, len(self.keyword_vocabulary))
            encoder = self.encoder(counts)
        counts.add_bags((bag, labels[rows][place]) for place, bag in encoder.bags(data, rows))
        return counts

    def _n_keys(self, width: int) -> int:
        # A yes-or-no family must also know which cells were missing: those count as the keys from `width` up.
        return 2 * width if self.is_binary else width

    def restore(self, arrays: Mapping[str, Array], n_classes: int, source: Source) -> Counts:
        counts = Counts.from_arrays(arrays, n_classes)
        columns, kind = source
        fixed = self._n_keys(len(columns)) if kind is Kind.COUNTS else self.keywords and len(self.keyword_vocabulary)
        require(fixed == (counts.n_keys if counts.vocabulary is None else None), "counts and columns differ")
        return counts

    def counted(self, tally: Counts) -> tuple[Counted, Array | None]:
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
        return Counted(cells, known, tally.rows, given), pooled_ids

    def encoder(self, tally: Counts, pooled_ids: Array | None = None, columns: Any = None) -> Tokens | MatrixCells:
        """What gives rows the keys that this tally has. `columns` are a matrix's names, where they are needed."""
        if (vocabulary := self.vocabulary_of(tally)) is not None:
            return Tokens(self.text_options, vocabulary, self.is_binary, pooled_ids)
        return MatrixCells(columns or range(tally.n_keys // self._n_keys(1)), self.is_binary)

    def counts_gaps(self, tally: Counts) -> bool:
        return self.is_binary and self.vocabulary_of(tally) is None

    def values(self, tally: Counts, source: Source) -> Values:
        counted, pooled_ids = self.counted(tally)
        encoder = self.encoder(tally, pooled_ids, source.columns)
        return Values(counted, encoder, None if self.components else self, self.is_binary, self.counts_gaps(tally))

    def term(self, tally: Counts, source: Source, weights: Array) -> BagTerm:
        values = self.values(tally, source)
        presences, absences = self.derive(values.counted, values.has_gaps)
        term = bag_term(source, values, presences)
        if absences:
            term = replace(term, when_empty=absences.when_empty, absences=absences.by_key)
        return term if weights[0] == 1 else term.weighted(weights)

    def factors(self, tally: Counts, values: Any, term: Any, data: Any, row: int) -> Iterator[Factor | str]:
        name, known, is_text = term.columns[0], values.counted.known, term.source.kind is Kind.TEXT
        if is_text and data.missing is not None and data.missing[row]:
            yield str(name)
            return
        if is_text:
            tokens, keys = values.encoder.of_row(data, row)
            unseen = tokens[~np.append(known, False)[keys]]
            yield from dict.fromkeys(f'"{readable(token)}"' for token in unseen.to_bytes())
        ((_, bag),) = values.encoder.bags(data, slice(row, row + 1))
        _, keys, amounts = bag.counted()
        prefix, scored = f"{name}: " if is_text and isinstance(name, str) else "", known[keys]
        for key, token, times in zip(keys[scored], values.encoder.names(keys[scored]), amounts[scored], strict=True):
            yield values.factor(prefix + token, key, times)
        if term.when_empty is not None:
            yield from _absent_factors(prefix, values, term, keys)

    def held_out(self, tally: Counts, data: Any, labels: Labels) -> Array:
        counted, pooled_ids = self.counted(tally)
        bag = Bag.joined(bag for _, bag in self.encoder(tally, pooled_ids).bags(data, slice(0, len(labels))))
        scores = self.held_out_bag(tally, counted, bag, labels)
        if (missing := getattr(data, "missing", None)) is not None:
            scores[missing] = 0
        return scores[..., None]

    def held_out_bag(self, tally: Counts, counted: Counted, bag: Bag, labels: Labels) -> Array:
        return held_out_scores(self, counted, bag, labels, keys_vanish=tally.vocabulary is not None)

    def derive(self, counted: Counted, has_gaps: bool) -> tuple[BagWeights, Absences | None]:
        """The weights of the keys that a row has, and of those that it lacks if they are scored."""
        return self.weights(counted), None


def bag_term(source: Source, values: Values, weights: BagWeights) -> BagTerm:
    shape = TextTerm if source.kind is Kind.TEXT else CountsTerm
    counted = values.counted
    return shape(source=source, encoder=values.encoder, weights=weights, counts=counted.cells, rows=counted.rows)


def _absent_factors(prefix: str, values: Values, term: BagTerm, keys: Array) -> Iterator[Factor]:
    counted = values.counted
    absent = np.setdiff1d(np.flatnonzero(counted.known), keys % (len(counted.known) // (2 if values.has_gaps else 1)))
    if len(absent) <= _MOST_ABSENT_SHOWN:
        for key, name in zip(absent, values.encoder.names(absent), strict=True):
            yield values.factor(f"{prefix}not {name}", key, is_absent=True)
        return
    shares = counted.cells.key_totals[absent] / counted.rows.sum()
    workings = ["product of 1 - P(present)"] * len(counted.rows)
    log_overall = float(np.log1p(-shares[shares < 1]).sum())
    yield Factor(f"{prefix}{len(absent):,} absent", workings, term.of_absent(keys), log_overall)
