"""`naively inspect`."""

import click

from naively.cli.messages import announce_compiling, print_json
from naively.cli.options import json_option

# A model with no more columns than this shows all its likelihood tables unasked.
_FEW_COLUMNS = 8


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--column", "columns", multiple=True, metavar="NAME", help="Show this column's likelihoods by class.")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="How many values to list.")
@json_option
def inspect(model_path: str, columns: tuple[str, ...], top: int, as_json: bool) -> None:
    """Show what a model has learned: priors, column weights, telling values and likelihoods.

    \b
    Example:
      naively inspect tickets.naively --column plan
    """
    from naively.analysis.inspection import Inspection
    from naively.files import model_file

    announce_compiling()
    found = Inspection(model := model_file.load(model_path), top)
    small = [r["column"] for r in found.column_records() if r["kind"] in ("number", "category", "date")]
    is_small = len(small) <= _FEW_COLUMNS and len(model.classes) <= _FEW_COLUMNS
    shown = columns or (small if is_small else ())
    if as_json:
        print_json(found.to_dict(shown))
    else:
        click.echo(
            "\n\n".join([*([] if columns else [repr(found)]), *(found.likelihood_text(name, top) for name in shown)])
        )
