"""`naively mail`."""

import click

from naively.cli.mail.filtering import classify, evaluate, explain, filter_, forget, learn
from naively.cli.mail.imap import imap
from naively.cli.mail.serve import serve
from naively.cli.mail.upkeep import dump, prune, restore, stats


@click.group()
def mail() -> None:
    """A spam filter. A PATH is a message, an mbox, a Maildir, a folder of messages, or - for stdin.

    \b
    Example:
      naively mail learn --ham ~/Maildir --spam ~/Maildir/.Junk
      naively mail classify message.eml
    """


for command in (learn, forget, classify, filter_, explain, evaluate, stats, prune, dump, restore, serve, imap):
    mail.add_command(command)
