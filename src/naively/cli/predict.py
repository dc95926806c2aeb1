"""`naively predict`."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from naively.cli.options import check_output, reads_data

if TYPE_CHECKING:
    from naively.readers.request import Request


def _thresholds(_: object, __: object, given: tuple[str, ...]) -> dict[str, float]:
    # A label may hold "=" too, as in "<=50K".
    pairs = [item.rpartition("=") for item in given]
    if not all(label for label, _, _ in pairs):
        raise click.BadParameter("give the class too, as in yes=0.3.")
    return {label: click.FLOAT(least) for label, _, least in pairs}


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@click.option("--output", "-o", metavar="FILE", help="Where to write the predictions. [default: stdout]")
@click.option(
    "--format", "kind", type=click.Choice(["csv", "jsonl", "parquet"]), help="[default: as FILE ends, or csv]"
)
@click.option("--keep", multiple=True, metavar="COLUMN", help="A column to copy to the output.")
@click.option("--top", type=click.IntRange(1), metavar="K", help="List the K likeliest classes, not every class.")
@click.option("--min-confidence", type=click.FloatRange(0, 1), default=0.0, metavar="P", help="Below this, abstain.")
@click.option(
    "--threshold",
    "thresholds",
    multiple=True,
    metavar="CLASS=P",
    callback=_thresholds,
    help="Answer CLASS if, and only if, its probability is at least P. Of several labels, *=P sets the rest.",
)
@click.option("--reasons", type=click.IntRange(0), default=0, metavar="N", help="Add each row's N main reasons.")
@reads_data
def predict(
    model_path: str, data: tuple[str, ...], output: str | None, kind: str | None, request: Request, **wanted: Any
) -> None:
    """Write each row's predicted class, and the probability of every class.

    \b
    Example:
      naively predict tickets.naively new-tickets.csv --keep id -o answers.csv
    """
    from naively.atomic import replacing
    from naively.storage import model_file
    from naively.workflows.predictions import Wanted, predict_files
    from naively.workflows.results import WRITERS

    check_output(output, model_path, *data)
    ending = (output or "").rpartition(".")[2].lower()
    if not kind and ending in ("xlsx", "xls", "ods", "gz", "json", "tsv"):
        raise click.UsageError(f"Predictions are not written as .{ending}. End the name in .csv, .jsonl or .parquet.")
    kind = kind or {"parquet": "parquet", "pq": "parquet", "jsonl": "jsonl", "ndjson": "jsonl"}.get(ending, "csv")
    if kind == "parquet" and output in (None, "-") and sys.stdout.isatty():
        raise click.UsageError("Parquet is not for a terminal. Give -o FILE.")
    tables = predict_files(model_file.load(model_path), data, request, Wanted(**wanted))
    with nullcontext(sys.stdout.buffer) if output in (None, "-") else replacing(output) as file:
        WRITERS[kind](tables, file)
        file.flush()
