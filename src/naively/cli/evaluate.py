"""`naively evaluate` and `naively report`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from naively.cli.messages import print_json, tell
from naively.cli.options import (
    check_output,
    json_option,
    reads_data,
    sets_model,
    target_option,
    weight_option,
    with_target,
)

if TYPE_CHECKING:
    from naively.model.settings import Settings
    from naively.readers.request import Request


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="[MODEL] DATA...")
@target_option
@click.option("--folds", type=click.IntRange(2, 100), metavar="K", help="With no model, cross-validate. [default: 5]")
@weight_option
@json_option
@sets_model
@reads_data
def evaluate(
    paths: tuple[str, ...],
    target: str | None,
    folds: int | None,
    weight: str | None,
    as_json: bool,
    settings: Settings,
    request: Request,
) -> None:
    """Judge a model on a file, or judge the method by cross-validation.

    \b
    Examples:
      naively evaluate tickets.naively test.csv
      naively evaluate tickets.csv --target team --folds 5
    """
    from naively.model.model import Model
    from naively.model.settings import Settings
    from naively.storage import model_file
    from naively.workflows import judging

    if paths[0].endswith(".naively") or model_file.is_model(paths[0]):
        if len(paths) == 1 or folds or weight or settings != Settings():
            raise click.UsageError(
                "Give a model and the data to judge it on. Folds and model options go with data alone."
            )
        found = judging.evaluate_files(with_target(model_file.load(paths[0]), target), paths[1:], request)
    else:
        found = judging.cross_validate(Model(settings, target=target or "label"), paths, request, weight, folds or 5)
    print_json(found.to_dict()) if as_json else click.echo(found)


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1)
@click.option("--output", "-o", default="report.html", show_default=True, metavar="FILE")
@target_option
@reads_data
def report(model_path: str, data: tuple[str, ...], output: str, target: str | None, request: Request) -> None:
    """Write one HTML page about a model and, given labelled data, about how well it does.

    \b
    Example:
      naively report tickets.naively test.csv -o report.html
    """
    from naively.analysis.inspection import Inspection
    from naively.analysis.report import report
    from naively.atomic import replacing
    from naively.storage import model_file
    from naively.workflows import judging

    check_output(output, model_path, *data)
    model = model_file.load(model_path)
    evaluation = judging.evaluate_files(with_target(model, target), data, request) if data else None
    title = Path(model_path).name + (f" on {', '.join(Path(path).name for path in data[:3])}" if data else "")
    page = report(title, Inspection(model.snapshot()), evaluation)
    with replacing(output) as file:
        file.write(page.encode(errors="replace"))
    tell(f"Wrote {output}.")
