"""Finding the messages at a path: a single one, an mbox, a Maildir, a folder, or stdin."""

from __future__ import annotations

import os
import re
import sys
from contextlib import nullcontext

from naively.mail.mime import LARGEST_MESSAGE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import BinaryIO

# A body may have lines that start "From " too. An envelope line has a time or a lone sender, and then a header.
_ENVELOPE = re.compile(rb"\nFrom (?:\S{0,300}[ \r]{0,9}|[^\n]{0,300}\d\d?:\d\d[^\n]{0,60})\n[!-9;-~]{1,80}:")
_LONGEST_ENVELOPE = 512
_BLOCK = 1 << 20
# What mail programs keep beside the messages.
_NOT_MAIL = re.compile(r"\.|dovecot|courier|(maildirfolder|maildirsize|subscriptions|cyrus\.\w+|Thumbs\.db|.*\.msf)$")


def files_at(path: str) -> Iterator[tuple[str, int]]:
    """Each file with its size. Hidden folders, such as a Maildir's .Junk, are other mailboxes and are left out."""
    if path == "-" or not os.path.isdir(path):
        yield path, os.stat(path).st_size if path != "-" and os.path.isfile(path) else sys.maxsize
        return
    with os.scandir(path) as listing:
        found = sorted(listing, key=lambda entry: entry.name)
    is_maildir = {"cur", "new"} <= {entry.name for entry in found}
    for entry in found:
        if _NOT_MAIL.match(entry.name) or (is_maildir and entry.name not in ("cur", "new")):
            continue
        if entry.is_file():
            yield entry.path, entry.stat().st_size
        elif entry.is_dir(follow_symlinks=False):
            yield from files_at(entry.path)


def messages_in(path: str, is_single: bool = False) -> Iterator[tuple[str, bytes]]:
    """Each message of one file with its source: the path, or `path:N` where there are several."""
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb", 1 << 16) as file:
        # A Maildir has one message a file, whatever its body quotes.
        messages = split(file, is_single or path.rpartition(os.sep)[0].rpartition(os.sep)[2] in ("cur", "new"))
        first, second = next(messages), next(messages, None)
        if second is None:
            yield path, first
            return
        yield from ((f"{path}:1", first), (f"{path}:2", second))
        for number, message in enumerate(messages, 3):
            yield f"{path}:{number}", message


def split(file: BinaryIO, is_single: bool = False, most: int = LARGEST_MESSAGE) -> Iterator[bytes]:
    """The messages of an mbox, or else the one message that the file is. Each is cut short at `most` bytes."""
    waiting = file.read(1 << 16)
    if is_single or not waiting.startswith(b"From "):
        yield waiting + file.read(most - len(waiting)) if len(waiting) == 1 << 16 else waiting
        return
    searched = 0
    while True:
        start = 0
        for envelope in _ENVELOPE.finditer(waiting, searched):
            yield waiting[start : envelope.start() + 1][:most]
            start = envelope.start() + 1
        waiting = waiting[start:]
        if len(waiting) > most + 2 * _LONGEST_ENVELOPE:
            waiting = waiting[: most + _LONGEST_ENVELOPE] + waiting[-_LONGEST_ENVELOPE:]
        searched = max(len(waiting) - _LONGEST_ENVELOPE, 0)
        if not (block := file.read(_BLOCK)):
            yield waiting[:most]
            return
        waiting += block
