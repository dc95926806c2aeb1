"""Finding the messages at a path: a single one, an mbox, a Maildir, a folder, or stdin."""

from __future__ import annotations

import os
import re
import sys
from contextlib import nullcontext
from itertools import chain

from naively.errors import InputError
from naively.mail.message.folder_names import JUNK, TRASH, role_of
from naively.mail.message.mime import LARGEST_MESSAGE
from naively.mail.message.stamp import header_end
from naively.unpacking import damage, unpacked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import BinaryIO

# A body may have lines that start "From " too. An envelope line has a time or a lone sender, and then a header.
_ENVELOPE = re.compile(rb"\nFrom (?:\S{0,300}[ \r]{0,9}|[^\n]{0,300}\d\d?:\d\d[^\n]{0,60})\n[!-9;-~]{1,80}:")
_LONGEST_ENVELOPE = 512
_BLOCK = 1 << 20
# What mail programs keep beside the messages.
_NOT_MAIL = re.compile(
    r"\.|dovecot|courier|(maildirfolder|maildirsize|subscriptions|cyrus\.\w+|Thumbs\.db|table_of_contents|Attachments"
    r"|archive_browser\.html|filterlog\.html|(msgFilterRules|popstate)\.dat|.*\.(msf|plist|emlxpart))$"
)
# A file's name may have dots for other reasons, so only these are taken to stand before a mailbox's own.
_MAILBOX_FILE = r"(?i)(?:inbox\.|\[[^]]*\]\.)?([^.]*)(?:\.mbox|\.mbx)?(?:\.(?:gz|bz2|xz|zst))?"
# A Maildir's flag for a message that was deleted and awaits its expunge.
_TRASHED = r"[:!;]2,[A-S]*T[A-Za-z]*$"
# Apple Mail puts a message's size before it, and its flags after.
_EMLX = rb"(\d{1,12}) *\r?\n(?=[!-9;-~]+:)"


def _is_discarded(entry: os.DirEntry[str]) -> bool:
    if entry.is_dir():
        levels = entry.name.split(".")
    else:
        levels = [mailbox[1]] if (mailbox := re.fullmatch(_MAILBOX_FILE, entry.name)) else []
    return any(role_of(level) in (JUNK, TRASH) for level in levels) or re.search(_TRASHED, entry.name) is not None


def files_at(path: str, discarded: list[str] | None = None) -> Iterator[tuple[str, int]]:
    """Each file with its size. Hidden folders, such as a Maildir's .Junk, are other mailboxes and are left out.

    Given a list, it also leaves out the junk, the trash and deleted messages, and adds their paths to the list.
    """
    if path == "-" or not os.path.isdir(path):
        yield path, os.stat(path).st_size if path != "-" and os.path.isfile(path) else sys.maxsize
        return
    with os.scandir(path) as listing:
        found = sorted(listing, key=lambda entry: entry.name)
    is_maildir = {"cur", "new"} <= {entry.name for entry in found}
    for entry in found:
        if _NOT_MAIL.match(entry.name) or (is_maildir and entry.name not in ("cur", "new")):
            continue
        if discarded is not None and _is_discarded(entry):
            discarded.append(entry.path)
        elif entry.is_file():
            yield entry.path, entry.stat().st_size
        elif entry.is_dir(follow_symlinks=False):
            yield from files_at(entry.path, discarded)


def numbered(path: str) -> tuple[str, int] | None:
    """The mbox and the number in `path:N`, unless a file has that very name."""
    mbox, _, number = path.rpartition(":")
    return (mbox, int(number)) if number.isdecimal() and os.path.isfile(mbox) and not os.path.exists(path) else None


def messages_in(path: str, is_single: bool = False) -> Iterator[tuple[str, bytes]]:
    """Each message of one file with its source: the path, or `path:N` where there are several."""
    if one := numbered(path):
        for number, (_, message) in enumerate(messages_in(one[0]), 1):
            if number == one[1]:
                yield path, message
                return
        raise InputError(f"{one[0]} has no message {one[1]}.")
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb", 1 << 14) as file:
        try:
            # A Maildir has one message a file, whatever its body quotes.
            is_single = is_single or path.rpartition(os.sep)[0].rpartition(os.sep)[2] in ("cur", "new")
            yield from _with_sources(path, split(unpacked(file), is_single))
        except damage(OSError) as error:
            raise InputError(f"Cannot read {path}: {error}") from None


def _with_sources(path: str, messages: Iterator[bytes]) -> Iterator[tuple[str, bytes]]:
    first, second = next(messages), next(messages, None)
    if second is not None:
        for number, message in enumerate(chain([first, second], messages), 1):
            yield f"{path}:{number}", message
    elif first.startswith(b"PK\x03\x04") or first.startswith((b"ustar\0", b"ustar  \0"), 257):
        raise InputError(f"{path} is an archive. Unpack it, and name the mailboxes within it.")
    elif first[:1].isdigit() and (size := re.match(_EMLX, first)):
        yield path, first[size.end() : size.end() + int(size[1])]
    else:
        yield path, first


def is_withdrawn(message: bytes, as_ham: bool) -> bool:
    """Whether an mbox only seems to hold a message: Thunderbird has deleted it, or Gmail has it in Spam or Trash."""
    head = message[: header_end(message)]
    if (status := re.search(rb"\nX-Mozilla-Status: ([0-9a-fA-F]{4})", head)) and int(status[1], 16) & 8:
        return True
    return as_ham and re.search(rb"\nX-Gmail-Labels:(?:.*,)? ?(?:Spam|Trash)(?:,|\r?\n)", head) is not None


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
