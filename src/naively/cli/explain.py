"""`naively explain`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from naively.cli.messages import print_json
from naively.cli.options import json_option, reads_data
from naively.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from naively.columns.table import Table
    from naively.readers.request import Request

_ROWS_A_PIECE = 256


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@click.option("--row", type=click.IntRange(1), metavar="N", help="Only this row of data. The first is 1.")
@click.option("--steps", "shows_steps", is_flag=True, help="Set out the calculation as a textbook does.")
@click.option("--against", metavar="CLASS", help="The class to compare the prediction with. [default: the runner-up]")
@click.option("--label", "labels", multiple=True, metavar="LABEL", help="Of several labels a row, one to explain.")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="How many reasons to list.")
@json_option
@reads_data
def explain(
    model_path: str,
    data: tuple[str, ...],
    row: int | None,
    shows_steps: bool,
    against: str | None,
    labels: tuple[str, ...],
    top: int,
    as_json: bool,
    request: Request,
) -> None:
    """Show the evidence behind each prediction.

    \b
    Example:
      naively explain tickets.naively new-tickets.csv --row 1
    """
    import numpy as np

    from naively.analysis import explanation, steps
    from naively.analysis.labels.explanation import explain_labels
    from naively.model.tagger import Tagger
    from naively.storage import model_file
    from naively.workflows.examples import Reader

    model = model_file.load(model_path)

    if isinstance(model, Tagger) and against:
        raise click.UsageError("Each of several labels is weighed against its absence. To choose one, give --label.")
    if labels and not isinstance(model, Tagger):
        raise click.UsageError("--label is for a model of several labels a row. To choose a class, give --against.")

    def explained(table: Table) -> list[Any]:
        if shows_steps:
            return steps.steps(model.snapshot(), table)
        if isinstance(model, Tagger):
            return explain_labels(model.label_predictor, table, labels)
        return explanation.explain(model.predictor, table, against)

    def answers() -> Iterator[tuple[int, Any]]:
        done = 0
        for batch in Reader(model, request).batches(data):
            rows = np.arange(batch.table.n_rows)
            rows = rows if row is None else rows[done + rows + 1 == row]
            for piece in np.split(rows, range(_ROWS_A_PIECE, len(rows), _ROWS_A_PIECE)):
                yield from zip((done + piece + 1).tolist(), explained(batch.table.take(piece)), strict=True)
            done += batch.table.n_rows
            if row is not None and row <= done:
                return
        if row is not None:
            raise InputError(f"There are {done:,} row(s) of data, so there is no row {row}.")

    if as_json:
        print_json([{"row": number} | answer.to_dict() for number, answer in answers()])
        return
    for number, answer in answers():
        click.echo(
            f"Row {number}\n\n{answer}\n"
            if shows_steps
            else f"Row {number}: {answer.to_text(top, sys.stdout.isatty())}\n"
        )
