"""`naively train`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from naively.cli.messages import print_json, tell
from naively.cli.options import reads_data, refuse_overwriting, sets_model

if TYPE_CHECKING:
    from naively.files.request import Request
    from naively.settings import Settings


@click.command()
@click.argument("data")
@click.option(
    "--target", "-t", default="label", show_default=True, metavar="COLUMN", help="The column that holds the classes."
)
@click.option("--output", "-o", metavar="MODEL", help="Where to save the model. [default: DATA's name, with .naively]")
@click.option("--weight", metavar="COLUMN", help="A column that says how much each row counts.")
@click.option("--json", "as_json", is_flag=True, help="What was chosen, and the estimate of accuracy, as JSON.")
@sets_model
@reads_data
def train(
    data: str, target: str, output: str | None, weight: str | None, as_json: bool, settings: Settings, request: Request
) -> None:
    """Learn a model from a file.

    \b
    Example:
      naively train tickets.csv --target team -o tickets.naively
    """
    from naively.analysis.inspection import Inspection
    from naively.files import model_file
    from naively.files.examples import Reader
    from naively.model import Model
    from naively.notes import notes_on

    output = output or f"{Path(data).stem}.naively"
    refuse_overwriting(output, data)
    model = Model(settings, target=target)
    for examples in Reader(model, request, reports_spellings=True).examples(data, weight):
        before = model.schema, model.classes
        model.learn(examples.table, examples.labels, examples.weights)
        for note in notes_on(model, examples.table.origin, *before):
            tell(note)
    settings.check_labels(model.classes)
    model.derived()
    model_file.save(model, output)
    found = Inspection(model)
    if as_json:
        print_json(
            {
                "model": output,
                "priors": found.prior_records(),
                "columns": found.column_records(),
                "estimate": found.estimate,
            }
        )
    else:
        click.echo(found.summary())
    tell(f"Learned {len(model.classes):,} classes from {model.class_weights.sum():,.0f} rows. Saved {output}.")
