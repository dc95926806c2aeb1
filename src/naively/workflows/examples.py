"""A file's rows as a model takes them: labels apart, and values spelled as the model spells them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively import threads
from naively.arrays import Array
from naively.bags.vocabulary import Vocabulary
from naively.columns.cells import single_array, spell
from naively.columns.numbers import BLANKS
from naively.columns.reading import Kind, is_string, read, spelled
from naively.columns.spans import Spans, null_mask
from naively.columns.table import Name, Table, fold_name
from naively.columns.tidying import where
from naively.errors import InputError, suggest
from naively.model.model import Model
from naively.model.tagger import Tagger
from naively.readers.arff import WEIGHT
from naively.readers.data_file import Batch, expand, read_batches
from naively.readers.lines import MOST_COLUMNS
from naively.readers.request import Request
from naively.scoring.encoders import Categories
from naively.workflows.label_lists import SeveralLabels, are_written_lists, note_on_joined, split_labels
from naively.workflows.spellings import Spellings

# A batch is scored for every class at once.
_MOST_PROBABILITIES = 1 << 24


@dataclass(frozen=True)
class Examples:
    table: Table
    labels: pa.Array
    weights: Array | None


def find_column(table: Table, name: str) -> Name:
    alike = [other for other in table.names if fold_name(other) == fold_name(name)]
    if not alike:
        hint = suggest(name, table.names, "If the file has no header, list its columns with --names.")
        raise InputError(f'{table.origin.name} has no column "{name}". {hint}')
    return name if name in alike else alike[0]


class Reader:
    """Reads files for one model."""

    def __init__(self, model: Model, request: Request, reports_spellings: bool = False) -> None:
        self._model = model
        wanted = [*request.wanted, *map(str, model.schema.needed[:MOST_COLUMNS]), *filter(None, [model.target])]
        is_one_text = len(model.schema.needed) == 1 and model.schema.parts[0].kind is Kind.TEXT
        self._text_column = str(model.schema.needed[0]) if is_one_text else None
        self._categories = {name: Categories(known.snapshot()) for name, known in model.categories().items()}
        self.request = replace(
            request,
            wanted=wanted,
            untidied=set(map(fold_name, self._categories)),
            target=model.target,
            labels=set(BLANKS).intersection(model.classes.tolist()),
            # Such a model may find its columns by their places, which gaps for others would shift.
            schemas=() if is_one_text or isinstance(model.schema.names, range) else request.schemas,
        )
        self._most_rows = _MOST_PROBABILITIES // max(len(model.classes), 1)
        self._spellings: dict[Name | None, Spellings] = {}
        self._has_told_of_joined = False
        self._to_report = reports_spellings
        self._reported: set[Name | None] = set()

    def batches(self, paths: Sequence[str], needs_labels: bool = False) -> Iterator[Batch]:
        request = replace(self.request, text_column=None if needs_labels else self._text_column)
        if request.is_lines and not request.text_column:
            raise InputError("--lines is for predicting with a model that reads one column of text and nothing else.")
        shared = islice(read_batches(expand(paths), request), request.share[0], None, request.share[1])
        for batch in (piece for whole in shared for piece in _pieces(whole, self._most_rows)):
            table = batch.table
            if "source" in batch.raw.column_names and table.texts and self._text_column:  # a folder's one text
                table = replace(table, names=[self._text_column, *table.names[1:]])
            if isinstance(self._model.schema.names, range) and self._model.target and not needs_labels:
                table = table.drop(self._model.target)
            yield replace(batch, table=replace(table, respell=partial(self._respell, table, needs_labels)))

    def _respell(self, table: Table, is_learning: bool, name: Name, column: pa.Array) -> pa.Array:
        if not is_learning and table.origin.decimal != ",":  # scoring allows for other spellings itself
            return column
        if name in self._categories:
            cells = spelled(column)
            column = self._categories[name].as_known(cells)
            # There, a new value such as "NA" is taken for a gap. The user or the file may have said that it is none.
            if self.request.missing is not None or fold_name(name) in map(fold_name, table.categories):
                column = pc.coalesce(column, cells)
        return self._spellings_of(name).respell(column, table.origin)

    def examples(
        self, paths: Sequence[str], weight_column: str | None = None, is_all: bool = True
    ) -> Iterator[Examples]:
        """The rows that have a label. There must be some, if this `is_all` of the data."""
        assert self._model.target is not None
        unlabelled = labelled = 0
        cure = ""
        path = paths[0] if len(paths) == 1 else "The data"
        for batch in self.batches(paths, needs_labels=True):
            table = batch.table
            target = find_column(table, self._model.target)
            lists = self._lists(batch, target)
            weighed_by = weight_column
            if weight_column is None and _has_own_weights(batch):
                table, weighed_by = _with_own_weights(batch), WEIGHT
            if lists is None and (column := table.column(target)).null_count:
                unlabelled += column.null_count
                cure = cure or _cure_for_marks(batch, target)
                table = table.take(np.flatnonzero(~null_mask(column)))
            if table.n_rows:
                labelled += table.n_rows
                labels, weights = self._labels(table, target) if lists is None else lists, None
                if weighed_by is not None:
                    weights = _weights(table, name := find_column(table, weighed_by))
                    table = table.drop(name)
                yield Examples(table.drop(target), labels, weights)
        if not labelled and is_all:
            raise InputError(f'{path} has no rows with a label in "{self._model.target}".{cure}')
        if unlabelled:
            self.request.tell(
                f'{path} has {unlabelled:,} row(s) with no label in "{self._model.target}", which were left out.{cure}'
            )

    def _lists(self, batch: Batch, target: Name) -> pa.Array | None:
        """Each row's labels, for a model that gives several."""
        table, model = batch.table, self._model
        is_listed = target in batch.raw.column_names and pa.types.is_nested(batch.raw.column(target).type)
        if not isinstance(model, Tagger):
            # A model that has learned such cells as its classes goes on with them.
            is_written = not is_listed and not len(model.classes) and are_written_lists(table.column(target))
            if is_listed or is_written or self.request.label_separator:
                raise SeveralLabels(
                    f'{table.origin.name} has several labels a row in "{target}", but the model gives one class. '
                    "Keep one for each row, or train a new model on these."
                )
            return None
        cells = single_array(batch.raw.column(target)) if is_listed else table.column(target)
        sizes, labels = split_labels(cells, self.request.label_separator or model.separator, target)
        if len(labels):
            labels = self._spellings_of(None).respell(labels, table.origin).dictionary_decode()
            self._check_for_joined(pc.unique(labels), target)
            labels = _typed(labels, pc.unique(labels), model.classes) if model.classes.dtype.kind == "i" else labels
        return pa.LargeListArray.from_arrays(np.append(0, np.cumsum(sizes)), labels)

    def _check_for_joined(self, distinct: pa.Array, target: Name) -> None:
        if not self._has_told_of_joined and (note := note_on_joined(distinct, target, self._model.classes)):
            self._has_told_of_joined = True
            self.request.tell(note)

    def _labels(self, table: Table, target: Name) -> pa.Array:
        column, classes = table.column(target), self._model.classes
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        is_typed = not is_string(kind) and classes.dtype.kind not in "OU"
        labels = column
        if not is_typed:
            labels = self._spellings_of(None).respell(column, table.origin).dictionary_decode()
        distinct = pc.unique(labels)
        self._check_for_joined(distinct, target)
        if not len(classes) and len(distinct) > max(100, 0.5 * len(labels)):
            raise InputError(
                f'"{target}" has {len(distinct):,} different values in {len(labels):,} rows, so it is not a column '
                "of classes. Check --target, or cut its values into ranges."
            )
        return labels if is_typed or classes.dtype.kind in "OU" else _typed(labels, distinct, classes)

    def _spellings_of(self, name: Name | None) -> Spellings:
        """For a column, or for the labels."""
        if name not in self._spellings:
            self._spellings[name] = Spellings(self._known(name), self._reporter(name), lowers_truths=name is not None)
        return self._spellings[name]

    def _known(self, name: Name | None) -> Vocabulary | None:
        if name is None:
            return Vocabulary.of(Spans.of_bytes(str(spell(label)).encode() for label in self._model.classes))
        return self._model.categories().get(name)

    def _reporter(self, name: Name | None) -> Callable[[str, str], None]:
        def report(found: str, chosen: str) -> None:
            if self._to_report and name not in self._reported:
                self._reported.add(name)
                self.request.tell(
                    f'In "{self._model.target if name is None else name}", values that differ only in case or spaces '
                    f'are one value: "{found}" is "{chosen}".'
                )

        return report


def _cure_for_marks(batch: Batch, target: Name) -> str:
    """What to do if a label was lost for looking like a mark for a missing value."""
    cells = batch.raw.column(target) if target in batch.raw.column_names else None
    if cells is None or not is_string(cells.type):
        return ""
    marks = pc.unique(cells.take(where(batch.table.column(target).is_null()))).drop_null().to_pylist()
    return next(
        (f' If "{mark.strip()}" is a label, give --missing "".' for mark in marks if mark.strip().isalpha()), ""
    )


def _has_own_weights(batch: Batch) -> bool:
    """As the rows of an ARFF file may."""
    return WEIGHT in batch.raw.column_names and bool(pc.any(pc.not_equal(batch.raw.column(WEIGHT), "")).as_py())


def _with_own_weights(batch: Batch) -> Table:
    table, cells = batch.table, single_array(batch.raw.column(WEIGHT))
    weights = pc.if_else(pc.equal(cells, ""), "1", cells)
    return replace(
        table,
        names=[*table.names, WEIGHT],
        fetch=lambda position: weights if position == len(table.names) else table.column(table.names[position]),
    )


def _pieces(batch: Batch, most_rows: int) -> Iterator[Batch]:
    if batch.table.n_rows <= most_rows:
        yield batch
        return
    for rows in threads.even_slices(batch.table.n_rows, 1 + batch.table.n_rows // most_rows):
        yield Batch(batch.table.take(np.arange(rows.start, rows.stop)), batch.raw[rows])


def _typed(labels: pa.Array, distinct: pa.Array, classes: Array) -> Any:
    """Whole numbers as integers, so that they sort as numbers and match labels from Python."""
    if classes.dtype.kind == "b" and set(distinct.to_pylist()) <= {"true", "false"}:
        return pc.equal(labels, "true")
    is_whole = pc.all(pc.match_substring_regex(distinct, r"^(0|-?[1-9]\d{0,17})$")).as_py()
    return labels.cast(pa.int64()) if is_whole else labels


def _weights(table: Table, name: Name) -> Array:
    weights: Array = read(table, [name], Kind.NUMBER)[:, 0]
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
        raise table.fault(name, int(row), "a weight must be a number from 0 up.")
    return weights
