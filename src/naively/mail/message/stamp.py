"""Adding verdict headers to a message, and leaving every other byte as it was."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from naively.mail.scoring.verdict import Cutoffs, Verdict

OURS = r"x-naively[\w-]*"


def header_end(message: bytes) -> int:
    """Where the first empty line starts, which is how far mail programs look for a header."""
    if message.startswith((b"\n", b"\r\n")):
        return 0
    ends = [at + 1 for empty in (b"\n\n", b"\n\r\n") if (at := message.find(empty)) >= 0]
    return min(ends, default=len(message))


def stamp(message: bytes, headers: list[str], forged: str) -> bytes:
    """With these headers first, and without any whose name matches `forged`."""
    start = message.find(b"\n") + 1 if message.startswith(b"From ") else 0
    end = max(header_end(message), start)
    head = re.sub(rf"(?im)^(?:{forged})[ \t]*:.*\n?(?:[ \t].*\n?)*+".encode(), b"", message[start:end])
    line_end = "\r\n" if message[start : message.find(b"\n", start) + 1].endswith(b"\r\n") else "\n"
    # Lines that start with a space would continue our last header, so ours go below those.
    below = len(head) - len(re.sub(rb"\A(?:[ \t].*\n)++", b"", head))
    added = "".join(re.sub(r"[^ -~]", "?", header)[:900] + line_end for header in headers).encode()
    return message[:start] + head[:below] + added + head[below:] + message[end:]


def our_headers(verdict: Verdict, cutoffs: Cutoffs) -> list[str]:
    headers = [f"X-Naively-Verdict: {verdict.label(cutoffs)}", f"X-Naively-Probability: {verdict.probability:.6f}"]
    return [*headers, f"X-Naively-Reason: {verdict.reason}"] if verdict.reason else headers
