"""One message from stdin to stdout, with a verdict. Whatever goes wrong, the message comes out whole."""

from __future__ import annotations

import sys

from naively.errors import AccessDenied
from naively.mail.message.mime import LARGEST_MESSAGE
from naively.mail.message.stamp import OURS, our_headers, stamp
from naively.mail.scoring.engine import Engine
from naively.mail.scoring.verdict import DERIVED, Cutoffs, Verdict, judge_one

# sysexits.h: the mail system keeps the message and tries again.
_TEMPORARY_FAILURE = 75
# Readers are never kept waiting by learning, so a lock this long is not going away.
_PATIENCE = 5.0


def safe_verdict(message: bytes, path: str | None) -> Verdict:
    """Unsure, with the reason, if anything fails."""
    try:
        from naively.mail.store.database import Store

        with Store(path, patience=_PATIENCE) as store:
            if not store.exists:
                return Verdict(0.0, 0.0, "there is no store yet; see `naively mail stats`")
            return judge_one(Engine(), message, store)
    except Exception as error:
        _complain(error)
        is_denied = isinstance(error, AccessDenied)
        cause = (
            "this user lacks permission for the store" if is_denied else f"the filter failed ({type(error).__name__})"
        )
        return Verdict(0.0, 0.0, f"{cause}; see `naively mail stats`")


def _complain(error: Exception) -> None:
    try:
        print(f"naively: {error}", file=sys.stderr, flush=True)
    except OSError:  # the log may be on the same full disk
        sys.stderr = None


def filter_message(path: str | None, cutoffs: Cutoffs = DERIVED) -> int:
    """Returns the exit status, which is 0 unless the message could not be read or written."""
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            message = sys.stdin.buffer.read(LARGEST_MESSAGE)
            if len(message) == LARGEST_MESSAGE:
                message += sys.stdin.buffer.readline(1 << 16)
            output.write(stamp(message, our_headers(safe_verdict(message, path), cutoffs), OURS))
            while block := sys.stdin.buffer.read(1 << 20):
                output.write(block)
    except (OSError, MemoryError) as error:
        _complain(error)
        return _TEMPORARY_FAILURE
    return 0
