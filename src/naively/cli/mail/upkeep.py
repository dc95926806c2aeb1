"""The commands that look after a store."""

import io
import sys
from typing import Any

import click

from naively.cli.mail.options import db_option, open_store
from naively.cli.messages import print_json, tell
from naively.cli.options import json_option
from naively.errors import printable


def _existing(path: str | None) -> Any:
    if not (store := open_store(path)).exists:
        store.close()
        raise click.ClickException(printable(f"There is no store at {store.path}. Check --db."))
    return store


@click.command()
@db_option
@json_option
def stats(db: str | None, as_json: bool) -> None:
    """Show which store is in use, and what it has learned.

    \b
    Example:
      naively mail stats
    """
    from naively.mail.store import upkeep

    with open_store(db) as store:
        found = upkeep.stats(store)
    if as_json:
        print_json(found)
        return
    size = f"{found['bytes'] / 1e6:.1f} MB" if found["exists"] else "does not exist yet"
    click.echo(f"Store:    {printable(found['store'])} ({size})")
    sent = f"; you sent {found['sent']:,} of the ham" * bool(found["sent"])
    click.echo(f"Messages: {found['ham']:,} ham, {found['spam']:,} spam{sent}")
    cutoff = f"log-odds {found['spam_cutoff_log_odds']:+.2f}, a probability of {found['spam_cutoff']:.6f}"
    click.echo(f"Cut-off:  spam from {cutoff}: {found['spam_cutoff_reason']}.")
    click.echo(f"Tokens:   {found['tokens']:,}{', pruned' * found['pruned']}")
    click.echo(
        "".join(f"  {field:14}{count:>11,}\n" for field, count in found["tokens_by_field"].items() if count), nl=False
    )
    click.echo(f"Not ready: {found['not_ready']}." if found["not_ready"] else "Ready to judge.")


@click.command()
@click.option("--max-tokens", type=click.IntRange(1), default=2_000_000, show_default=True, help="Each takes 16 bytes.")
@db_option
def prune(max_tokens: int, db: str | None) -> None:
    """Bound the store's size by dropping its rarest tokens. Forgetting is exact only in an unpruned store.

    \b
    Example:
      naively mail prune --max-tokens 1000000
    """
    from naively.mail.store import upkeep

    with _existing(db) as store:
        tell(f"Dropped {upkeep.prune(store, max_tokens):,} tokens from {store.path}.")


@click.command()
@db_option
def dump(db: str | None) -> None:
    """Write the whole store to stdout as text.

    \b
    Example:
      naively mail dump > backup.txt
    """
    from naively.mail.store import upkeep

    with _existing(db) as store:
        upkeep.dump(store, sys.stdout)
    sys.stdout.flush()


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--replace", is_flag=True, help="Discard what the store has learned.")
@db_option
def restore(file: Any, replace: bool, db: str | None) -> None:
    """Fill a store from a dump.

    \b
    Example:
      naively mail restore backup.txt --db new.db
    """
    from naively.mail.store import upkeep
    from naively.unpacking import unpacked

    with open_store(db, create=True) as store:
        upkeep.restore(store, io.TextIOWrapper(unpacked(file), "utf-8", "replace"), replace)
        ham, spam, sent = store.totals()
        tell(f"{store.path} now holds {ham + sent:,} ham and {spam:,} spam.")
