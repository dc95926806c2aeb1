"""Options that several commands share."""

import codecs
import os
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from naively.cli.messages import announce_compiling, progress, tell

Command = Callable[..., Any]

# The options that a request takes as they are.
_REQUESTED = (
    "names",
    "delimiter",
    "quotes",
    "header_rows",
    "footer_rows",
    "missing",
    "encoding",
    "decimal",
    "sheet",
    "is_lines",
)

_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " "}

json_option = click.option("--json", "as_json", is_flag=True, help="Write all of it as JSON.")
recipe_option = click.option("--recipe", is_flag=True, help="Show the weights that each column is made of.")
weight_option = click.option(
    "--weight", metavar="COLUMN", help="A column that says how much each row counts in training."
)


def _separator(_: object, __: object, given: str | None) -> str | None:
    if given == "":
        raise click.BadParameter('give what stands between two labels, such as "," or "space".')
    return _SPELLED_OUT.get(given or "", given)


def target_option(command: Command) -> Command:
    """Adds the options that say where the labels are. `reads_data` puts the separator in the request."""
    target = click.option("--target", "-t", metavar="COLUMN", help="The column that holds the classes.")
    separator = click.option(
        "--label-separator", metavar="TEXT", callback=_separator, help="A row has several labels, with this between."
    )
    return target(separator(command))


def with_target(model: Any, target: str | None) -> Any:
    """The model, knowing which column of a file holds its labels."""
    model.target = target or model.target or "label"
    return model


def _delimiter(_: object, __: object, given: str | None) -> str | None:
    delimiter = _SPELLED_OUT.get(given or "", given)
    if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '\r\n"\\'):
        raise click.BadParameter('give one character, or "tab".')
    return delimiter


def _encoding(_: object, __: object, given: str | None) -> str | None:
    try:
        "".encode(given or "utf-8")
    except LookupError:
        raise click.BadParameter(f'there is no encoding "{given}". Common ones are utf-8, cp1252 and utf-16.') from None
    return given and codecs.lookup(given).name


def _listed(_: object, __: object, given: str | None) -> list[str] | None:
    return None if given is None else [item.strip() for item in given.split(",")]


def reads_data(command: Command) -> Command:
    """Adds the options that say how to read a data file. The command gets them as one `request`."""

    @click.option("--names", metavar="A,B,...", callback=_listed, help="The columns of a file that has no header.")
    @click.option("--delimiter", metavar="CHAR", callback=_delimiter, help="The separator, if it is guessed wrongly.")
    @click.option(
        "--quotes",
        type=click.Choice(["double", "backslash", "none"]),
        help='How a quoted cell holds a quote, as "" or as \\"; or none if no cell is quoted.',
    )
    @click.option("--header-rows", type=click.IntRange(1), metavar="N", help="The rows of the header, names included.")
    @click.option("--footer-rows", type=click.IntRange(0), metavar="N", help="The rows at the end that are not data.")
    @click.option(
        "--missing",
        metavar="A,B,...",
        callback=_listed,
        help='The marks for a missing value, in place of NA, ? and the like. With "", only empty cells are missing.',
    )
    @click.option("--encoding", metavar="NAME", callback=_encoding, help="The encoding, if it is guessed wrongly.")
    @click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, for numbers like 1,234.")
    @click.option(
        "--dates",
        type=click.Choice(["day-first", "month-first", "year-first"]),
        help="For dates like 01/02/2024 or 24-03-15.",
    )
    @click.option("--sheet", metavar="NAME", help="The sheet, SQLite table or JSON list to read.")
    @click.option("--lines", "is_lines", is_flag=True, help="Each line is one text to predict.")
    @wraps(command)
    def with_request(dates: str | None, **others: Any) -> Any:
        from naively.readers.request import Request

        announce_compiling()
        given = {name: others.pop(name) for name in _REQUESTED}
        given["label_separator"] = others.pop("label_separator", None)
        if dates is not None:
            given["year_first"] = dates == "year-first"
            given["day_first"] = None if given["year_first"] else dates == "day-first"
        with progress() as advance:
            return command(request=Request(**given, advance=advance, tell=tell), **others)

    return with_request


def _pairs(_: object, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = {}
    for item in given:
        # A family's options hold "=" too, and so may a label, as in "<=50K".
        head, bracket, tail = item.partition("(") if item.endswith(")") else (item, "", "")
        name, equals, value = head.rpartition("=") if "=" in head else item.partition("=")
        if not equals:
            raise click.BadParameter(f'"{item}" should look like {option.metavar}.')
        pairs[name] = value + (bracket + tail if "=" in head else "")
    return pairs


def _number(text: str) -> float:
    from fractions import Fraction

    try:
        return float(Fraction(text))
    except (ValueError, ZeroDivisionError, OverflowError):
        raise click.UsageError(f'"{text}" is not a number.') from None


def sets_model(command: Command) -> Command:
    """Adds the options that shape a model. The command gets them as one `settings`."""

    @click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="NAME=FAMILY",
        callback=_pairs,
        help="ignore, or a family such as categorical, binned, gaussian, poisson, multinomial or bernoulli; "
        'with options, "text=multinomial(ngrams=2)". Other columns are inferred, unless "*=FAMILY" is given.',
    )
    @click.option("--no-tune", is_flag=True, help="The textbook model: no weights and no calibration.")
    @click.option("--no-joins", is_flag=True, help="Only single columns: no joins, covariance or correction of text.")
    @click.option("--join", "joined", multiple=True, metavar="A,B", help="Join these columns, and look for no others.")
    @click.option("--alpha", type=float, help="Added to every count. With --no-tune, the default is 1.")
    @click.option("--prior", "priors", multiple=True, metavar="CLASS=P", callback=_pairs, help="A prior: 0.25 or 1/4.")
    @click.option("--uniform-prior", is_flag=True, help="Give every class the same prior.")
    @click.option(
        "--cost",
        "costs",
        multiple=True,
        type=(str, str, float),
        metavar="TRUE PREDICTED COST",
        help="The cost of one kind of mistake. Others cost 1.",
    )
    @wraps(command)
    def with_settings(
        columns: Any,
        no_tune: bool,
        no_joins: bool,
        joined: tuple[str, ...],
        alpha: Any,
        priors: Any,
        uniform_prior: bool,
        costs: Any,
        **others: Any,
    ) -> Any:
        from naively.model.settings import Settings

        if priors and uniform_prior:
            raise click.UsageError("Give --prior or --uniform-prior, not both.")
        if joined and no_joins:
            raise click.UsageError("Give --join or --no-joins, not both.")
        joins = False if no_joins else [tuple(map(str.strip, names.split(","))) for names in joined] or "auto"
        prior = "uniform" if uniform_prior else {label: _number(share) for label, share in priors.items()} or None
        by_pair = {(true, predicted): cost for true, predicted, cost in costs}
        return command(settings=Settings.of(columns, alpha, not no_tune, prior, by_pair, joins), **others)

    return with_settings


def check_output(output: str | None, *inputs: str) -> None:
    """Before the work, so that a slip in the name wastes none of it."""
    from glob import glob
    from pathlib import Path

    if not output or output == "-":
        return
    path = Path(output)
    files = [Path(name) for pattern in inputs for name in (pattern, *glob(pattern))]  # noqa: PTH207
    if path.is_file() and any(file.exists() and file.samefile(path) for file in files):
        raise click.UsageError(f"{output} is also an input, and would be lost. Choose another name for -o.")
    if path.is_dir():
        raise click.ClickException(f"Cannot write {output}: it is a folder. Name a file in it.")
    if (path.is_file() or not path.exists()) and not os.access(path.resolve().parent, os.W_OK):
        raise click.ClickException(f"Cannot write {output}: its folder is missing or read-only.")
