"""Folders and mailboxes as data: a row for each document or message, labelled by the folder or file that holds it."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from naively.columns.cells import to_arrow
from naively.errors import listing
from naively.mail.message.fields import subject_and_body
from naively.mail.message.mailboxes import files_at, messages_in
from naively.readers.delimited import guess_encoding
from naively.readers.request import Request, Rows, in_pieces

TEXT = "text"
LABEL = "label"
_ROWS_A_PIECE = 1000
_MAIL_START = rb"From .*\n[!-9;-~]+:|(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+){0,50}?(?:from|subject|received|message-id):[ \t]"


def is_mail(start: bytes) -> bool:
    return re.match(_MAIL_START, start[:8192], re.IGNORECASE) is not None


def _text(data: bytes, request: Request) -> str:
    if is_mail(data):
        return subject_and_body(data)
    return data.decode(request.encoding or guess_encoding(data), "replace")


def _files(path: Path, is_maildir: bool) -> list[str]:
    """A class may have a name, such as "subscriptions", that a mail program gives to something of its own."""
    found = {file for file, _ in files_at(str(path))}
    if path.is_dir() and not is_maildir:
        taken = {Path(file).relative_to(path).parts[0] for file in found}
        classes = [entry for entry in path.iterdir() if entry.is_dir() and not entry.is_symlink()]
        passed_over = [entry for entry in classes if entry.name not in taken and not entry.name.startswith(".")]
        found |= {file for entry in passed_over for file, _ in files_at(str(entry))}
    return sorted(found, key=Path)


def _labelled(path: Path, request: Request, listed: Sequence[Path]) -> Iterator[tuple[str | None, str]]:
    """Each file, with its class: the subfolder that it is in, or its own name if it is an mbox."""
    is_maildir = (path / "cur").is_dir() and (path / "new").is_dir()
    files = _files(path, is_maildir)
    if skipped := sorted(set(listed).difference(map(Path, files))):
        request.tell(
            f"has {len(skipped):,} file(s) that are links to folders or are named like a mail program's own, "
            f"which were skipped: {listing(file.relative_to(path) for file in skipped)}."
        )
    for file in files:
        first, *rest = Path(os.path.relpath(file, path)).parts or (path.name,)
        is_mbox = not rest and (Path(first).suffix in (".mbox", ".mbx") or _starts_an_mbox(file))
        yield path.name if is_maildir else first if rest else Path(first).stem if is_mbox else None, file


def _starts_an_mbox(file: str) -> bool:
    return len(list(islice(messages_in(file), 2))) == 2


def read_documents(path: Path, request: Request, listed: Sequence[Path] = ()) -> Iterator[Rows]:
    """The columns are `text`, `label` and `source`. A message's text is its subject and its body.

    The user is told of any `listed` file that is not read.
    """
    found = (
        (_text(data, request), label, source)
        for label, file in _labelled(path, request, listed)
        for source, data in messages_in(file)
    )
    done = 0
    for piece in in_pieces(found, _ROWS_A_PIECE):
        columns = [to_arrow([row[at] for row in piece], at).cast(pa.large_string()) for at in range(3)]
        yield Rows(
            pa.table(columns, [TEXT, LABEL, "source"]),
            np.arange(done, done + len(piece)) + 1,
            texts=(TEXT,),
            asides=("source",),
        )
        done += len(piece)
