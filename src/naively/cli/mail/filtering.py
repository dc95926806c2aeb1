"""The commands that learn and judge messages."""

import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from naively.cli.mail.options import MAILBOX, ManyPaths, cutoff_options, cutoffs_of, db_option, open_store
from naively.cli.messages import print_json, tell
from naively.cli.options import json_option
from naively.errors import listing, printable


def _warn_if_unready(store: Any) -> None:
    from naively.mail.scoring.verdict import why_unready

    if reason := why_unready(store.totals()) if store.exists else "it does not exist":
        tell(f"Every verdict from {store.path} is unsure for now: {reason}. Teach it with `naively mail learn`.")


def _report(outcomes: Mapping[str, int], names: Mapping[str, str], store: Any, as_json: bool) -> None:
    received, spam, sent = store.totals()
    ham = received + sent
    if as_json:
        print_json(
            {name: outcomes.get(name, 0) for name in [*names, "skipped"]}
            | {"store": store.path, "ham": ham, "spam": spam, "sent": sent}
        )
    else:
        done = ", ".join(f"{outcomes.get(name, 0):,} {words}" for name, words in names.items())
        if skipped := outcomes.get("skipped"):
            done += f", {skipped:,} skipped as empty, deleted, or filed as spam among ham"
        tell(f"{done}. {store.path} now holds {ham:,} ham and {spam:,} spam.")


@click.command(cls=ManyPaths)
@click.option("--ham", multiple=True, type=MAILBOX, metavar="PATH...", help="Good mail.")
@click.option("--spam", multiple=True, type=MAILBOX, metavar="PATH...", help="Spam.")
@click.option("--sent", multiple=True, type=MAILBOX, metavar="PATH...", help="Mail that you wrote.")
@db_option
@json_option
def learn(ham: tuple[str, ...], spam: tuple[str, ...], sent: tuple[str, ...], db: str | None, as_json: bool) -> None:
    """Learn messages. One that was learned before stays as it is, or moves to the other class.

    Mail that you sent is ham, and counts in favour of its recipients and of replies to it.

    \b
    Example:
      naively mail learn --ham inbox.mbox --spam junk.mbox --sent sent.mbox
    """
    from naively.mail import bulk
    from naively.mail.scoring.labels import HAM, SENT, SPAM

    if not ham and not spam and not sent:
        raise click.UsageError("Give --ham PATH, --spam PATH or --sent PATH.")
    for path in {*ham, *sent} & set(spam):
        raise click.UsageError(printable(f"{path} is given as both ham and spam."))
    discarded: list[str] = []
    with open_store(db, create=True) as store:
        # Ham goes first, so that a Sent or Junk folder within the folder of ham ends up as what it is.
        outcomes = bulk.learn(store, [(ham, HAM), (sent, SENT), (spam, SPAM)], discarded)
        named = {Path(path).resolve() for path in (*ham, *spam, *sent)}
        if skipped := [path for path in discarded if Path(path).resolve() not in named]:
            tell(f"Skipped {len(skipped):,} among the ham, as junk, trash or deleted: {listing(skipped, widest=200)}.")
        _report(
            outcomes,
            {"learned": "learned", "moved": "moved to the other class", "unchanged": "already known"},
            store,
            as_json,
        )
        _warn_if_unready(store)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=MAILBOX)
@db_option
@json_option
def forget(paths: tuple[str, ...], db: str | None, as_json: bool) -> None:
    """Undo the learning of messages.

    \b
    Example:
      naively mail forget message.eml
    """
    from naively.mail import bulk

    with open_store(db) as store:
        _report(
            bulk.learn(store, [(paths, None)]),
            {"forgotten": "forgotten", "unchanged": "not in the store"},
            store,
            as_json,
        )


@click.command()
@click.argument("paths", nargs=-1, required=True, type=MAILBOX)
@db_option
@cutoff_options
def classify(paths: tuple[str, ...], db: str | None, **given: float | None) -> None:
    """Write a line for each message: its source, its verdict, the probability of spam, and the log-odds.

    \b
    Example:
      naively mail classify ~/Maildir/new
    """
    from naively.mail import bulk

    cutoffs = cutoffs_of(**given)
    with open_store(db) as store:
        _warn_if_unready(store)
        for source, verdict in bulk.classify(store, paths):
            name = printable(source).replace("\t", " ").replace("\n", " ")
            sys.stdout.write(f"{name}\t{verdict.label(cutoffs)}\t{verdict.probability:.6f}\t{verdict.log_odds:.6f}\n")
    sys.stdout.flush()


@click.command("filter")
@db_option
@cutoff_options
def filter_(db: str | None, **given: float | None) -> None:
    """Copy a message from stdin to stdout, adding X-Naively-Verdict and X-Naively-Probability.

    \b
    Example:
      naively mail filter < message.eml
    """
    from naively.mail.filter import filter_message

    sys.exit(filter_message(db, cutoffs_of(**given)))


@click.command()
@click.argument("paths", nargs=-1, required=True, type=MAILBOX)
@click.option("--top", type=click.IntRange(1), default=15, show_default=True, help="How many tokens to list.")
@db_option
@cutoff_options
@json_option
def explain(paths: tuple[str, ...], top: int, db: str | None, as_json: bool, **given: float | None) -> None:
    """Show the evidence for each message, by field and token. Positive is towards spam.

    \b
    Example:
      naively mail explain message.eml
    """
    from naively.mail import explanation
    from naively.mail.message.mailboxes import files_at, messages_in
    from naively.mail.scoring.engine import Engine

    cutoffs = cutoffs_of(**given)
    with open_store(db) as store:
        messages = (message for path in paths for file, _ in files_at(path) for message in messages_in(file))
        found = (
            (source, explanation.explain(Engine(), message, store, top=None if as_json else top))
            for source, message in messages
        )
        if as_json:
            print_json([{"source": source} | why.to_dict(cutoffs) for source, why in found])
        for source, why in found:
            click.echo(f"{printable(source)}: {why.to_text(cutoffs)}\n")


@click.command()
@click.argument("index")
@click.option("--scores", metavar="FILE", help="Write each message's label, verdict and log-odds here.")
@cutoff_options
@json_option
def evaluate(index: str, scores: str | None, as_json: bool, **given: float | None) -> None:
    """Measure the filter as mail arrives: score each message, then learn it. No store is touched.

    INDEX has a line for each message: ham or spam, a tab, and its path from the index's folder.

    \b
    Example:
      naively mail evaluate corpus/index.tsv
    """
    from naively.atomic import replacing
    from naively.cli.options import check_output
    from naively.mail import evaluation

    check_output(scores, index)
    cutoffs = cutoffs_of(**given)
    rows = [
        (label, verdict.label(cutoffs), verdict.log_odds)
        for label, verdict in evaluation.online(evaluation.read_index(index))
    ]
    with replacing(scores) if scores else nullcontext() as file:
        if file:
            file.write("".join(f"{label}\t{verdict}\t{log_odds:.6f}\n" for label, verdict, log_odds in rows).encode())
    found = evaluation.figures(*([row[place] for row in rows] for place in range(3)))  # type: ignore[arg-type]
    if as_json:
        print_json(found)
        return
    click.echo(f"1 - AUC: {found['one_minus_auc_percent']:.4f}%")
    for lost, missed in found["spam_missed_percent"].items():
        click.echo(f"Spam missed at {lost}% of ham lost: {missed:.2f}%")
    for label, verdicts in found["verdicts"].items():
        click.echo(
            f"Of {found['messages'][label]:,} {label}: "
            + ", ".join(f"{count:,} {name}" for name, count in verdicts.items())
        )
