"""`naively export`."""

import sys
from contextlib import nullcontext
from pathlib import Path

import click

from naively.cli.options import check_output
from naively.errors import printable

_OTHER_SHEETS = (".xlsx", ".xls", ".ods")


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--to", "form", type=click.Choice(["sql", "onnx", "scorecard"]), required=True, help="What to write.")
@click.option(
    "--dialect", metavar="D", help="duckdb, postgres, sqlite, or untested, any of SQLGlot's. [default: duckdb]"
)
@click.option("--table", metavar="NAME", help="The table that the SQL scores. [default: the name of MODEL]")
@click.option("--keep", multiple=True, metavar="COLUMN", help="A column that the SQL copies to its result.")
@click.option("--output", "-o", metavar="FILE", help="Where to write. [default: stdout; for ONNX, MODEL as .onnx]")
def export(
    model_path: str, form: str, dialect: str | None, table: str | None, keep: tuple[str, ...], output: str | None
) -> None:
    """Write a model as one SQL SELECT, an ONNX graph, or a scorecard in CSV.

    \b
    Example:
      naively export churn.naively --to sql --dialect postgres --table customers --keep id
    """
    from naively.atomic import replacing
    from naively.cli.messages import announce_compiling, tell
    from naively.storage import model_file

    if form != "sql" and (dialect or table or keep):
        raise click.UsageError("--dialect, --table and --keep go with --to sql.")
    if form == "onnx" and output == "-":
        raise click.UsageError("ONNX is written to a file. Give -o FILE.")
    if form == "scorecard" and (output or "").lower().endswith(_OTHER_SHEETS):
        raise click.UsageError("A scorecard is written as CSV, which spreadsheets open. End the name in .csv.")
    onnx_path = output or f"{Path(model_path).stem}.onnx"
    check_output(onnx_path if form == "onnx" else output, model_path)
    announce_compiling()
    predictor = model_file.load(model_path).predictor
    if form == "onnx":
        from naively.export.onnx import write_onnx

        write_onnx(predictor, onnx_path)
        tell(f"Wrote {onnx_path}.")
        return
    with nullcontext(sys.stdout.buffer) if output in (None, "-") else replacing(output) as file:
        if form == "sql":
            from naively.export.sql import to_sql

            own_name = Path(model_path).stem.replace('"', '""')
            query = to_sql(predictor, table or f'"{own_name}"', dialect or "duckdb", keep)
            file.write(f"{printable(query) if file.isatty() else query}\n".encode())
        else:
            from naively.export.scorecard import scorecard
            from naively.workflows.results import write_csv

            write_csv([scorecard(predictor)], file)
        file.flush()
