"""`naively mail imap`."""

import os
from typing import Any

import click

from naively.cli.mail.options import cutoff_options, cutoffs_of, db_option, open_store
from naively.cli.messages import tell


@click.command()
@click.option("--host", required=True, help="The IMAP server.")
@click.option("--user", required=True, help="The name to log in with.")
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 993, or 143 without TLS from the start]")
@click.option("--security", type=click.Choice(["tls", "starttls", "none"]), default="tls", show_default=True)
@click.option("--ca-file", type=click.Path(exists=True), help="Trust this certificate authority.")
@click.option("--password-file", "secret_file", metavar="FILE", help="Its first line is the password.")
@click.option("--password-command", "secret_command", metavar="COMMAND", help="It prints the password.")
@click.option("--oauth", "is_oauth", is_flag=True, help="The password is an OAuth 2 access token.")
@click.option("--inbox", default="INBOX", show_default=True, metavar="FOLDER")
@click.option("--junk", metavar="FOLDER", help="[default: the folder that the server marks as junk]")
@click.option("--archive", metavar="FOLDER", help="[default: the folder that is marked or named so, if any]")
@click.option("--sent", metavar="FOLDER", help="[default: the same]")
@click.option("--watch", "watches", is_flag=True, help="Keep running, and sort mail as it comes.")
@click.option(
    "--interval", type=click.FloatRange(0.1, 1500), default=60.0, show_default=True, help="Seconds between looks."
)
@click.option("--dry-run", is_flag=True, help="Say what would be done and what to expect, and change nothing.")
@db_option
@cutoff_options
def imap(watches: bool, interval: float, dry_run: bool, db: str | None, **given: Any) -> None:
    """Move new spam to Junk, and learn from what you move, mark, read and send.

    The first run learns from the newest mail in the Inbox, Junk, the Archive and Sent. The password comes from
    NAIVELY_IMAP_PASSWORD, a file or a command.

    \b
    Example:
      naively mail imap --host imap.example.com --user me --password-command "pass show mail" --watch
    """
    from naively.atomic import exclusively
    from naively.mail.imap.account import Account
    from naively.mail.imap.watch import Watch

    cutoffs = cutoffs_of(given.pop("ham_cutoff"), given.pop("spam_cutoff"))
    names = given.pop("inbox"), given.pop("junk"), given.pop("archive"), given.pop("sent")
    account = Account(**given)
    with open_store(db, create=not dry_run) as store:
        watch = Watch(account, store.scratch_copy() if dry_run else store, names, cutoffs, dry_run, tell)
        # Two at once would take each other's moves for the user's.
        lock = f"{store.path}.{f'{account.user}@{account.host}'.replace(os.sep, '_')}"
        with exclusively(None if dry_run else lock, waits=False):
            watch.run(interval if watches else None)
