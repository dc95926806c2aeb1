"""In a file, "Yes", "yes" and "YES" are one value, and so are 1 and 1.0."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import Array, as_numpy
from naively.bags.vocabulary import Vocabulary
from naively.columns.reading import Kind, spell_levels
from naively.columns.spans import Spans, null_mask
from naively.columns.table import Origin, fold_name
from naively.columns.tidying import folded
from naively.model.model import Model
from naively.tallies import Counts


class Spellings:
    """The chosen spelling of each of a column's values: the model's own, or else the commonest when first met."""

    def __init__(self, known: Vocabulary | None, on_merge: Callable[[str, str], None], lowers_truths: bool) -> None:
        self._known = known
        self._on_merge = on_merge
        self._lowers_truths = lowers_truths
        # The two number their entries alike.
        self._folded, self._chosen = Vocabulary(), Vocabulary()
        if known is not None:
            self.choose(known.spans.to_arrow())

    def choose(self, spellings: pa.Array) -> pa.Array:
        ids = self._folded.add(Spans.of_arrow(folded(spellings)))
        distinct, firsts = np.unique(ids, return_index=True)
        self._chosen.add(Spans.of_arrow(spellings)[firsts[distinct >= len(self._chosen)]])
        return self._chosen.spans.to_arrow().take(pa.array(ids, mask=ids < 0))

    def respell(self, column: pa.Array, origin: Origin) -> pa.Array:
        encoded = (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).dictionary_encode()
        if not len(encoded.dictionary):
            return column
        levels = spell_levels(encoded.dictionary)
        if origin.decimal == ",":
            levels = pc.replace_substring_regex(levels, r"^(-?\d+),(\d+)$", r"\1.\2")
        levels = pc.replace_substring_regex(levels, r"^(-?\d+)\.00?$", r"\1")
        if self._lowers_truths:  # as a column of booleans is spelled
            levels = pc.if_else(pc.match_substring_regex(levels, "(?i)^(true|false)$"), pc.ascii_lower(levels), levels)
        order = _by_precedence(encoded, origin.row_files)
        chosen = self.choose(levels.take(order)).take(np.argsort(order))
        if self._known is not None:
            chosen = pc.if_else(pa.array(self._known.find(Spans.of_arrow(levels)) >= 0), levels, chosen)
        if (changed := pc.index(pc.not_equal(levels, chosen), True).as_py()) >= 0:
            self._on_merge(levels[changed].as_py(), chosen[changed].as_py())
        return pa.DictionaryArray.from_arrays(encoded.indices, chosen)


def _by_precedence(encoded: pa.DictionaryArray, row_files: Array | None) -> Array:
    """Its values by the first file that has them, and then by how often, so that joining files changes no spelling."""
    codes = as_numpy(encoded.indices.drop_null())
    first_files = np.zeros(len(encoded.dictionary), np.int64)
    # For only some of a batch's rows, such as a fold's, the files are not known.
    if row_files is not None and len(row_files) == len(encoded):
        files = np.cumsum(np.append(False, row_files[1:] != row_files[:-1]))[~null_mask(encoded.indices)]
        used, first_rows = np.unique(codes, return_index=True)
        first_files[used] = files[first_rows]
        codes = codes[files == first_files[codes]]
    return np.lexsort((-np.bincount(codes, minlength=len(first_files)), first_files))


def spelled_alike(models: Sequence[Model]) -> list[Model]:
    """Models that learned from different files, with each label and category spelled as the first to meet it has it."""
    spellings: dict[str | None, Spellings] = defaultdict(lambda: Spellings(None, lambda *_: None, lowers_truths=False))

    def respelled(column: str | None, values: pa.Array) -> pa.Array:
        chosen = spellings[column].choose(values)
        # A model that keeps two such spellings apart did not learn them from a file.
        return chosen if pc.count_distinct(chosen).as_py() == len(values) else values

    results = [model.copy() for model in models]
    for model in results:
        if model.classes.dtype.kind in "OU" and all(isinstance(label, str) for label in model.classes):
            labels = pa.array(model.classes.tolist(), pa.large_string())
            if (chosen := respelled(None, labels)) != labels:
                model.rename_classes(chosen.to_pylist())
        for part, tally in zip(model.schema.parts, model.tallies, strict=True):
            if part.kind is Kind.CATEGORY and isinstance(tally, Counts) and tally.vocabulary:
                chosen = respelled(fold_name(part.columns[0]), tally.vocabulary.spans.to_arrow())
                tally.vocabulary = Vocabulary.of(Spans.of_arrow(chosen))
    return results
