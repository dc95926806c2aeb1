"""Talking to the user on stderr."""

import sys

from naively.errors import printable


def tell(message: object) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(figures: object) -> None:
    """Strict JSON, in which a number that is not finite is null."""
    import json

    print(json.dumps(json.loads(json.dumps(figures, default=str), parse_constant=lambda _: None), indent=2))


def announce_compiling() -> None:
    from naively.kernels.compiler import when_compiling

    when_compiling(lambda: tell("Compiling for this machine. Later runs will not need to."))
