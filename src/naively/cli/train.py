"""`naively train`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from naively.cli.messages import print_json, tell
from naively.cli.options import (
    check_output,
    json_option,
    reads_data,
    recipe_option,
    sets_model,
    target_option,
    weight_option,
)
from naively.cli.revise import save

if TYPE_CHECKING:
    from naively.model.model import Model
    from naively.model.settings import Settings
    from naively.readers.request import Request


@click.command()
@click.argument("data", nargs=-1, required=True)
@target_option
@click.option("--output", "-o", metavar="MODEL", help="Where to save the model. [default: DATA's name, with .naively]")
@weight_option
@click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster, whose workers can see DATA.")
@recipe_option
@json_option
@sets_model
@reads_data
def train(
    data: tuple[str, ...],
    target: str | None,
    output: str | None,
    weight: str | None,
    scheduler: str | None,
    recipe: bool,
    as_json: bool,
    settings: Settings,
    request: Request,
) -> None:
    """Learn a model. DATA is a table, a glob, a folder with a subfolder for each class, or - for stdin.

    \b
    Example:
      naively train tickets.csv --target team -o tickets.naively
    """
    from naively.analysis.inspection import Inspection
    from naively.analysis.labels.inspection import inspection_of
    from naively.atomic import exclusively
    from naively.columns.table import Origin
    from naively.model.notes import notes_on_leaks
    from naively.model.tagger import Tagger
    from naively.workflows.judging import learn_files
    from naively.workflows.label_lists import with_new_model

    stem = Path(data[0]).resolve().name.partition(".")[0]
    output = output or f"{stem if stem.strip('-') and not set('*?[') & set(stem) else 'model'}.naively"
    check_output(output, *data)

    def learned(blank: Model, request: Request) -> tuple[Model, float]:
        """The model, and its number of rows."""
        if not scheduler:
            return blank, learn_files(blank, data, request, weight)
        if isinstance(blank, Tagger):
            raise click.UsageError("A cluster learns one class a row. Train on each file, and use `naively merge`.")
        from naively.workflows.cluster import train_files

        model = train_files(blank, data, request, weight, scheduler)
        return model, model.class_weights.sum()

    model, n_rows = with_new_model(settings, target, request, learned)
    if not model.schema.names:
        raise click.ClickException(
            "There is nothing to learn from: no column but the target, or no row with any weight."
        )
    settings.check_labels(model.classes)
    found = inspection_of(model)
    if as_json:
        print_json(
            {
                "model": output,
                "priors": found.prior_records(),
                "columns": found.ranked_records,
                "estimate": found.estimate if isinstance(found, Inspection) else None,
            }
        )
    else:
        click.echo(found.summary(recipe))
    for note in () if isinstance(model, Tagger) else notes_on_leaks(model, Origin(is_file=True), n_rows):
        tell(note)
    # Only a model that is there already can have an update under way.
    with exclusively(output if Path(output).is_file() else None):
        save(model, output)
