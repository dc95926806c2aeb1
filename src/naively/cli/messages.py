"""Talking to the user on stderr."""

import re
import sys

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Without the characters by which a user's data could drive the terminal."""
    return _CONTROLS.sub("\ufffd", str(text))


def tell(message: object) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def announce_compiling() -> None:
    from naively.kernels.compiler import when_compiling

    when_compiling(lambda: tell("Compiling for this machine. Later runs will not need to."))
