"""Training and judging on files, a batch at a time."""

import ctypes
import platform
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from naively.analysis.evaluation import Evaluation
from naively.analysis.labels.evaluation import LabelEvaluation
from naively.columns.reading import is_string, spelled
from naively.model.model import Model
from naively.model.notes import notes_on
from naively.model.tagger import Tagger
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
    if isinstance(model, Tagger):
        model.learn(examples.table, examples.labels, examples.weights)
        return
    if is_new and is_string(examples.labels.type):
        spell_classes(model)
    labels = spelled(examples.labels) if model.classes.dtype.kind in "OU" else examples.labels
    model.learn(examples.table, labels, examples.weights)


def learn_files(model: Model, paths: Sequence[str], request: Request, weight: str | None) -> int:
    """Returns the number of rows."""
    is_new, n_rows = not len(model.classes), 0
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
        n_rows += examples.table.n_rows
    return n_rows


def evaluation_for(model: Model, **asked: Any) -> Evaluation | LabelEvaluation:
    if isinstance(model, Tagger):
        return LabelEvaluation(model.labels, **asked)
    return Evaluation(model.classes, model.settings.cost_matrix(model.classes), **asked)


def judge(evaluation: Any, model: Model, examples: Examples) -> None:
    """Add rows to the `evaluation_for` a model of this kind."""
    predictor = model.label_predictor if isinstance(model, Tagger) else model.predictor
    evaluation.add(predictor, examples.table, examples.labels, examples.weights)


def evaluate_files(
    model: Model, paths: Sequence[str], request: Request, weight: str | None = None, **asked: Any
) -> Evaluation | LabelEvaluation:
    evaluation = evaluation_for(model, **asked)
    for examples in Reader(model, request).examples(paths, weight):
        judge(evaluation, model, examples)
    if note := evaluation.check():
        request.tell(note)
    return evaluation
