"""`naively evaluate` and `naively report`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from naively.cli.messages import print_json, tell
from naively.cli.options import (
    check_output,
    json_option,
    reads_data,
    sets_model,
    target_option,
    with_target,
)

if TYPE_CHECKING:
    from naively.model.model import Model
    from naively.model.settings import Settings
    from naively.readers.request import Request


_weight_option = click.option("--weight", metavar="COLUMN", help="A column that says how much each row counts.")
_positive_option = click.option(
    "--positive", metavar="CLASS", help="The class that F1 and the thresholds are about. [default: the second of two]"
)
_mistakes_option = click.option(
    "--mistakes", type=click.IntRange(0), metavar="N", help="List the N most confident mistakes."
)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="[MODEL] DATA...")
@target_option
@click.option("--folds", type=click.IntRange(2, 100), metavar="K", help="With no model, cross-validate. [default: 5]")
@click.option("--group", metavar="COLUMN", help="Keep the rows that share a value of this column in one fold.")
@click.option("--time", metavar="COLUMN", help="Test each period of this column on a model of its past.")
@_weight_option
@_positive_option
@_mistakes_option
@json_option
@sets_model
@reads_data
def evaluate(
    paths: tuple[str, ...],
    target: str | None,
    folds: int | None,
    group: str | None,
    time: str | None,
    weight: str | None,
    positive: str | None,
    mistakes: int | None,
    as_json: bool,
    settings: Settings,
    request: Request,
) -> None:
    """Judge a model on a file, or judge the method by cross-validation.

    \b
    Examples:
      naively evaluate tickets.naively test.csv
      naively evaluate tickets.csv --target team --folds 5
      naively evaluate bookings.csv --target canceled --time arrival --mistakes 20
    """
    from naively.analysis.mistakes import mistakes_text
    from naively.model.settings import Settings
    from naively.storage import model_file
    from naively.workflows import judging
    from naively.workflows.folds import FOLDS, folds_for
    from naively.workflows.label_lists import with_new_model
    from naively.workflows.validation import cross_validate_files

    asked = _given(positive=positive, mistakes=mistakes)
    if paths[0].endswith(".naively") or model_file.is_model(paths[0]):
        if len(paths) == 1 or folds or group or time or settings != Settings():
            raise click.UsageError(
                "Give a model and the data to judge it on. Folds, groups, times and model options go with data alone."
            )
        model = with_target(model_file.load(paths[0]), target)
        found = judging.evaluate_files(model, paths[1:], request, weight, **asked)
    else:

        def validated(blank: Model, request: Request) -> Any:
            dealer = folds_for(folds or FOLDS, group, time)
            return cross_validate_files(blank, paths, request, weight, dealer, group or time, **asked)

        found = with_new_model(settings, target, request, validated)
    print_json(found.to_dict()) if as_json else click.echo(found)
    if mistakes and not as_json:
        click.echo(f"\nThe most confident mistakes, whose labels are worth checking:\n{mistakes_text(found.mistakes)}")


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1)
@click.option("--output", "-o", default="report.html", show_default=True, metavar="FILE")
@target_option
@_weight_option
@_positive_option
@_mistakes_option
@reads_data
def report(
    model_path: str,
    data: tuple[str, ...],
    output: str,
    target: str | None,
    weight: str | None,
    request: Request,
    **asked: Any,
) -> None:
    """Write one HTML page about a model and, given labelled data, about how well it does.

    \b
    Example:
      naively report tickets.naively test.csv -o report.html
    """
    from naively.analysis.labels.inspection import inspection_of
    from naively.analysis.report import report
    from naively.atomic import replacing
    from naively.storage import model_file
    from naively.workflows import judging

    check_output(output, model_path, *data)
    model = model_file.load(model_path)
    evaluation = (
        judging.evaluate_files(with_target(model, target), data, request, weight, **_given(**asked)) if data else None
    )
    title = Path(model_path).name + (f" on {', '.join(Path(path).name for path in data[:3])}" if data else "")
    page = report(title, inspection_of(model), evaluation)
    with replacing(output) as file:
        file.write(page.encode(errors="replace"))
    tell(f"Wrote {output}.")
