"""`naively update`, `forget` and `merge`. Each holds the model's lock from reading it to replacing it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from naively.cli.messages import announce_compiling, tell
from naively.cli.options import check_output, reads_data, target_option, weight_option, with_target

if TYPE_CHECKING:
    from naively.model.model import Model
    from naively.readers.request import Request


def save(model: Model, path: str) -> None:
    from naively.model.tagger import Tagger
    from naively.storage import model_file

    model_file.save(model, path)
    if isinstance(model, Tagger):
        tell(f"Saved {path}: {len(model.labels):,} labels, any number a row, from {model.row_weight:,.0f} rows.")
    else:
        tell(f"Saved {path}: {len(model.classes):,} classes, from {model.class_weights.sum():,.0f} rows.")


@click.command()
@click.argument("model_path", metavar="MODEL", type=click.Path(exists=True))
@click.argument("data", nargs=-1, required=True)
@target_option
@weight_option
@reads_data
def update(model_path: str, data: tuple[str, ...], target: str | None, weight: str | None, request: Request) -> None:
    """Add rows to a model. New classes, categories and words are welcome.

    \b
    Example:
      naively update tickets.naively this-week.csv
    """
    from naively.atomic import exclusively
    from naively.storage import model_file
    from naively.workflows import judging

    with exclusively(model_path):
        judging.learn_files(model := with_target(model_file.load(model_path), target), data, request, weight)
        save(model, model_path)


@click.command()
@click.argument("model_path", metavar="MODEL", type=click.Path(exists=True))
@click.argument("data", nargs=-1, required=True)
@target_option
@weight_option
@reads_data
def forget(model_path: str, data: tuple[str, ...], target: str | None, weight: str | None, request: Request) -> None:
    """Take rows that were learned out of a model.

    \b
    Example:
      naively forget tickets.naively withdrawn.csv
    """
    from naively.atomic import exclusively
    from naively.model.tagger import forget
    from naively.storage import model_file
    from naively.workflows.examples import Reader

    with exclusively(model_path):
        model = with_target(model_file.load(model_path), target)
        for examples in Reader(model, request).examples(data, weight):
            if note := forget(model, examples.table, examples.labels, examples.weights):
                tell(note)
        save(model, model_path)


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="MODEL...")
@click.option("--output", "-o", required=True, metavar="MODEL", help="Where to save the result.")
def merge(paths: tuple[str, ...], output: str) -> None:
    """Join models that were trained apart.

    \b
    Example:
      naively merge north.naively south.naively -o all.naively
    """
    from naively.atomic import exclusively
    from naively.model.tagger import merge
    from naively.storage import model_file
    from naively.workflows.spellings import spelled_alike

    check_output(output)
    announce_compiling()
    with exclusively(output):
        save(merge(spelled_alike([model_file.load(path) for path in paths])), output)
