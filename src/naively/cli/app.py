"""The command group, and how it fails."""

import os
import sys
import warnings
from typing import Any

import click

from naively import __version__
from naively.cli.drift import drift
from naively.cli.evaluate import evaluate, report
from naively.cli.explain import explain
from naively.cli.export import export
from naively.cli.inspect import inspect
from naively.cli.mail import mail
from naively.cli.messages import tell
from naively.cli.predict import predict
from naively.cli.revise import forget, merge, update
from naively.cli.train import train
from naively.errors import NaivelyError, Notice, printable


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings(action="default", category=Notice):
                warnings.showwarning = lambda message, *_: tell(message)
                return super().invoke(ctx)
        except BrokenPipeError:
            # The reader has all that it wants, as `head` does. Python would complain when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return None
        except NaivelyError as error:
            raise click.ClickException(printable(error)) from None
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{place}{error.strerror or error}")) from None
        except MemoryError:
            raise click.ClickException("There is not enough memory for this.") from None


@click.group("naively", cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="naively")
def app() -> None:
    """Naive Bayes for tables, text and e-mail.

    \b
    Example:
      naively train tickets.csv --target team -o tickets.naively
      naively predict tickets.naively new-tickets.csv
    """


for command in (train, predict, explain, evaluate, inspect, report, update, forget, merge, drift, export, mail):
    app.add_command(command)
