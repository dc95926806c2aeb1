"""Talking to the user on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from naively.errors import printable


def tell(message: object) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(figures: object) -> None:
    """Strict JSON, in which a number that is not finite is null."""
    import json

    print(json.dumps(json.loads(json.dumps(figures, default=str), parse_constant=lambda _: None), indent=2))


@contextmanager
def progress() -> Iterator[Callable[[int], None]]:
    """What to call with each batch's rows. On a terminal, work that lasts over a second gets a moving bar."""
    start, rows, bar = time.monotonic(), 0, None

    def advance(more: int) -> None:
        nonlocal rows, bar
        rows += more
        if bar is None and sys.stderr.isatty() and time.monotonic() > start + 1:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TimeElapsedColumn

            bar = Progress(
                BarColumn(),
                "{task.completed:,} rows",
                TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=sys.stdout.isatty(),
            )
            bar.add_task("", total=None)
            bar.start()
        if bar is not None:
            bar.update(bar.task_ids[0], completed=rows)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()


def announce_compiling() -> None:
    from naively.kernels.compiler import when_compiling

    kept, lost = "Later runs will not need to.", "To keep the result, set NUMBA_CACHE_DIR to a folder you can write to."
    when_compiling(lambda is_kept: tell(f"Compiling for this machine. {kept if is_kept else lost}"))
