"""The `naively` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import gc
import sys


def main() -> None:
    words = sys.argv[1:]
    # A mail server starts this once a message, and loading click would take as long as all the rest.
    if words[:2] == ["mail", "filter"] and (len(words) == 2 or (len(words) == 4 and words[2] == "--db")):
        from naively.mail.filter import filter_message

        sys.exit(filter_message(words[3] if words[2:] else None))
    from naively.cli.app import app

    # Imports make a great many objects and little garbage. Collecting, now or at exit, costs a fifth of a second.
    gc.set_threshold(200_000, 50, 100)
    try:
        app(prog_name="naively")
    finally:
        gc.freeze()
