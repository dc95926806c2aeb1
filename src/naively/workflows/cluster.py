"""Training on a Dask cluster. Workers tally their own rows, and only tallies and a bounded sample travel."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from naively.columns.table import Origin
from naively.errors import InputError, missing_extra
from naively.model.merging import merge
from naively.model.model import Model
from naively.model.notes import notes_on
from naively.model.schema import Schema
from naively.readers.data_file import expand, surveyed
from naively.readers.request import Request
from naively.workflows.examples import Reader
from naively.workflows.judging import learn_examples, spell_classes
from naively.workflows.spellings import spelled_alike

try:
    from dask.delayed import delayed
except ImportError:
    raise missing_extra("Training on a cluster", "dask") from None

__all__ = ["Shard", "delayed", "merged", "train_files"]

_FAN_IN = 4
# A model's fields. Unlike the model itself, they keep the tuning sample when they are pickled.
Shard = dict[str, Any]


def _silently(_: str) -> None:
    pass


def _tell_client(note: str) -> None:
    from distributed import print

    print(note, file=sys.stderr)


def _merge_shards(are_of_files: bool, *shards: Shard) -> Shard:
    models = [Model(**shard) for shard in shards if len(shard["classes"])]
    if are_of_files and any(model.classes.dtype.kind in "OU" for model in models):
        for model in models:
            spell_classes(model)
    return vars(merge(spelled_alike(models) if are_of_files else models)) if models else shards[0]


def merged(shards: list[Any], are_of_files: bool = False, **how: Any) -> Model:
    """Compute delayed shards, and merge them in a tree."""
    while len(shards) > 1:
        shards = [
            delayed(_merge_shards)(are_of_files, *shards[at : at + _FAN_IN]) for at in range(0, len(shards), _FAN_IN)
        ]
    model = Model(**shards[0].compute(**how))
    if not len(model.classes):
        raise InputError("There are no rows to learn from.")
    return model


def _tally_file(seed: Shard, path: str, request: Request, weight: str | None) -> Shard:
    first = Model(**seed)
    model = Model(first.settings, first.schema, target=first.target)
    for examples in Reader(first, request).examples([path], weight, is_all=False):
        learn_examples(model, examples)
    return vars(model)


def train_files(blank: Model, paths: Sequence[str], request: Request, weight: str | None, address: str) -> Model:
    """The workers must see the files at the same paths. The first values of a column settle its kind for them all."""
    from distributed import Client

    if "-" in paths:
        raise InputError("Workers cannot read stdin. Give files that they can all see.")
    files, quiet = [str(Path(path).resolve()) for path in expand(paths)], replace(request, tell=_silently, advance=None)
    # A worker sees one file, which may lack a column that others have.
    quiet = replace(quiet, schemas=surveyed(files, Reader(blank, quiet).request).schemas)
    learn_examples(blank, next(Reader(blank, quiet).examples(files, weight)))
    # A column that is still empty is looked for at the start of each file, so that the client never reads them whole.
    for path in files[1:]:
        if blank.schema.is_settled:
            break
        for examples in islice(Reader(blank, quiet).examples([path], weight, is_all=False), 1):
            learn_examples(blank, examples)
    for note in notes_on(blank, Origin(is_file=True), Schema(), blank.classes[:0]):
        request.tell(note)
    seed = delayed(vars(blank) | {"samples": ()}, traverse=False)
    with Client(address) as client:
        # With fewer files than workers, several read each file and count their own share of its batches.
        n_shares = max(1, len(client.nthreads()) // len(files))
        requests = [
            replace(quiet, share=(share, n_shares), tell=_tell_client if share == 0 else _silently)
            for share in range(n_shares)
        ]
        return merged(
            [
                delayed(_tally_file)(seed, path, delayed(own, traverse=False), weight)
                for path in files
                for own in requests
            ],
            are_of_files=True,
            scheduler=client,
        )
