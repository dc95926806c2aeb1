"""`naively drift`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from naively.cli.messages import print_json
from naively.cli.options import json_option, reads_data

if TYPE_CHECKING:
    from naively.readers.request import Request


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@json_option
@reads_data
def drift(model_path: str, data: tuple[str, ...], as_json: bool, request: Request) -> None:
    """Compare new rows with those that a model learned, column by column. They need no labels.

    \b
    Example:
      naively drift tickets.naively new-tickets.csv
    """
    from naively.analysis.drift import Drift
    from naively.storage import model_file
    from naively.workflows.examples import Reader

    model = model_file.load(model_path)
    found = Drift(model.snapshot())
    for batch in Reader(model, request).batches(data):
        found.add(batch.table)
    print_json(found.records()) if as_json else click.echo(found.to_text())
