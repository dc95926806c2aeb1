"""`naively inspect`."""

import click

from naively.cli.messages import announce_compiling, print_json
from naively.cli.options import json_option, recipe_option

# A model with no more columns than this shows all its tables unasked.
_FEW_COLUMNS = 8


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--column", "columns", multiple=True, metavar="NAME", help="Show what this column's values say.")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="How many values to list.")
@recipe_option
@json_option
def inspect(model_path: str, columns: tuple[str, ...], top: int, recipe: bool, as_json: bool) -> None:
    """Show what a model has learned: priors, the columns by importance, and what their values say.

    \b
    Example:
      naively inspect tickets.naively --column plan
    """
    from naively.analysis.inspection import Inspection
    from naively.analysis.labels.inspection import LabelInspection
    from naively.model.tagger import Tagger
    from naively.storage import model_file

    announce_compiling()
    if isinstance(model := model_file.load(model_path), Tagger):
        labels = LabelInspection(model, top)
        if as_json:
            print_json(labels.to_dict(columns))
        else:
            click.echo("\n\n".join(map(labels.effect_text, columns)) or labels.to_text(recipe))
        return
    found = Inspection(model.snapshot(), top)
    small = [record["column"] for record in found.ranked_records if record["kind"] in ("number", "category", "date")]
    is_small = len(small) <= _FEW_COLUMNS and len(found.classes) <= _FEW_COLUMNS
    shown = columns or (small if is_small else ())
    if as_json:
        print_json(found.to_dict(shown))
        return
    table_of = found.effect_text if found.is_tuned else found.likelihood_text
    click.echo("\n\n".join([*([] if columns else [found.to_text(recipe)]), *(table_of(name, top) for name in shown)]))
