"""Training and judging on files, a batch at a time."""

import ctypes
import platform
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from naively.analysis.evaluation import Evaluation
from naively.arrays import Array
from naively.columns.labels import encode_labels, unite_classes
from naively.columns.reading import is_string, spelled
from naively.errors import InputError
from naively.model.model import Model
from naively.model.notes import notes_on
from naively.readers.request import Request
from naively.workflows.examples import Examples, Reader


def _manage_freed_memory(is_scarce: bool) -> None:
    """Keeping freed memory saves page faults, but over a tuned stream glibc would keep more than the model."""
    if platform.libc_ver()[0] == "glibc":
        libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3
        libc.mallopt(mmap_threshold, 4 << 20 if is_scarce else 32 << 20)
        if is_scarce:
            libc.malloc_trim(0)
        else:
            libc.mallopt(trim_threshold, 100 << 20)


def spell_classes(model: Model) -> None:
    """For a model that has met only labels like 1 and 2, when a word turns up."""
    if model.classes.dtype.kind == "i":
        model.rename_classes(model.classes.astype(str).tolist())


def learn_examples(model: Model, examples: Examples, is_new: bool = True) -> None:
    """Labels are numbers until a word turns up among them. Only a model that `is_new` may have its own respelled."""
    if is_new and is_string(examples.labels.type):
        spell_classes(model)
    labels = spelled(examples.labels) if model.classes.dtype.kind in "OU" else examples.labels
    model.learn(examples.table, labels, examples.weights)


def learn_files(model: Model, paths: Sequence[str], request: Request, weight: str | None) -> None:
    is_new = not len(model.classes)
    if not model.settings.tune:
        # Without word pairs a batch's tally is small, and larger batches mean fewer merges.
        request = replace(request, batch_bytes=3 * request.batch_bytes)
    for examples in Reader(model, request, reports_spellings=True).examples(paths, weight):
        if model.tallies:
            _manage_freed_memory(is_scarce=model.settings.tune)
        before = model.schema, model.classes
        learn_examples(model, examples, is_new)
        for note in notes_on(model, examples.table.origin, *before):
            request.tell(note)


def evaluate_files(model: Model, paths: Sequence[str], request: Request) -> Evaluation:
    evaluation = Evaluation(model.classes)
    for examples in Reader(model, request).examples(paths):
        evaluation.add(model.predictor, examples.table, examples.labels)
    if note := evaluation.check():
        request.tell(note)
    return evaluation


def _with_folds(batches: Iterator[Examples], n_folds: int) -> Iterator[tuple[Examples, Array]]:
    """Each class is dealt out evenly, in a random order that is the same every time."""
    dealt: Counter[object] = Counter()
    random = np.random.default_rng(0)
    for examples in batches:
        classes, codes = encode_labels(examples.labels)
        folds, order = np.empty(len(codes), np.int64), np.lexsort((random.random(len(codes)), codes))
        for label, rows in zip(classes.tolist(), np.split(order, np.cumsum(np.bincount(codes))[:-1]), strict=True):
            start = dealt.setdefault(label, dealt.total())
            folds[rows], dealt[label] = (start + np.arange(len(rows))) % n_folds, start + len(rows)
        yield examples, folds


def cross_validate(
    blank: Model, paths: Sequence[str], request: Request, weight: str | None, n_folds: int
) -> Evaluation:
    """Two passes: the first trains every fold's model, and the second scores each on the rows that it lacked."""
    models, reader = [Model(blank.settings, target=blank.target) for _ in range(n_folds)], Reader(blank, request)
    for examples, folds in _with_folds(reader.examples(paths, weight), n_folds):
        blank.classes = unite_classes(blank.classes, encode_labels(examples.labels)[0])
        for fold, model in enumerate(models):
            if not model.schema.names:  # kinds are read off all the rows, which takes no labels
                model.schema = blank.schema = blank.schema.extended(examples.table, blank.settings)
            rows = np.flatnonzero(folds != fold)
            model.learn(
                examples.table.take(rows),
                examples.labels.take(rows),
                None if examples.weights is None else examples.weights[rows],
            )
    if not all(len(model.classes) for model in models):
        raise InputError("Cross-validation needs at least two rows.")
    evaluation, reader.request = Evaluation(blank.classes), replace(reader.request, tell=lambda _: None)
    for examples, folds in _with_folds(reader.examples(paths, weight), n_folds):
        for fold, model in enumerate(models):
            if len(rows := np.flatnonzero(folds == fold)):
                evaluation.add(model.predictor, examples.table.take(rows), examples.labels.take(rows))
    return evaluation
