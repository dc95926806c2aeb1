"""`naively predict`."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from naively.cli.options import reads_data, refuse_overwriting

if TYPE_CHECKING:
    from naively.files.request import Request


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("data")
@click.option("--output", "-o", metavar="FILE", help="Where to write the predictions. [default: stdout]")
@click.option("--keep", multiple=True, metavar="COLUMN", help="A column to copy to the output.")
@reads_data
def predict(model_path: str, data: str, output: str | None, keep: tuple[str, ...], request: Request) -> None:
    """Write each row's predicted class, and the probability of every class.

    \b
    Example:
      naively predict tickets.naively new-tickets.csv --keep id -o answers.csv
    """
    from naively.atomic import replacing
    from naively.files import model_file
    from naively.files.examples import Reader
    from naively.files.predictions import predictions
    from naively.files.results import write_csv

    refuse_overwriting(output, model_path, data)
    model = model_file.load(model_path)
    tables = (predictions(model, batch, keep) for batch in Reader(model, request).batches(data))
    with nullcontext(sys.stdout.buffer) if output in (None, "-") else replacing(output) as file:
        write_csv(tables, file)
        file.flush()
