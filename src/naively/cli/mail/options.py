"""What the mail commands share."""

from collections.abc import Callable
from typing import Any

import click

from naively.cli.options import Command

# A derived one varies about this.
_USUAL_SPAM_CUTOFF = 0.99


class _Mailbox(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from naively.mail.message.mailboxes import numbered

        return value if numbered(value) else super().convert(value, param, ctx)


class ManyPaths(click.Command):
    """Lets --ham, --spam and --sent take every path that follows, as a shell's glob gives them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            if words[-2:-1] in (["--ham"], ["--spam"], ["--sent"]) and not word.startswith("-"):
                words.append(words[-2])
            words.append(word)
        return super().parse_args(ctx, words)


MAILBOX = _Mailbox(exists=True, allow_dash=True)
db_option = click.option(
    "--db", metavar="FILE", help="The store. [default: NAIVELY_DB, or the platform's place for data]"
)


def cutoff_options(command: Command) -> Command:
    def option(name: str, meaning: str) -> Callable[[Command], Command]:
        return click.option(f"--{name}-cutoff", type=click.FloatRange(0, 1), metavar="P", help=meaning)

    lower = option("ham", "Below this probability of spam, a message is ham. [default: 0.5]")
    return lower(
        option("spam", "From this probability, a message is spam. [default: derived from the store; see `stats`]")(
            command
        )
    )


def cutoffs_of(ham_cutoff: float | None, spam_cutoff: float | None) -> tuple[float | None, float | None]:
    if ham_cutoff is not None and ham_cutoff > (_USUAL_SPAM_CUTOFF if spam_cutoff is None else spam_cutoff):
        raise click.UsageError("--ham-cutoff is above the spam cut-off. Lower it, or give a higher --spam-cutoff.")
    return ham_cutoff, spam_cutoff


def open_store(path: str | None, create: bool = False) -> Any:
    from naively.mail.store.database import Store

    return Store(path, create)
