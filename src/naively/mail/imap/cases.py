"""Working out what has happened to a message, for the rules to go by."""

import re
import time
from collections.abc import Callable

from naively.mail.imap.reader import FolderReader, Sighting
from naively.mail.imap.rules import IS_JUNK, READ, Case
from naively.mail.imap.traffic import Traffic
from naively.mail.message.folder_names import ARCHIVE, INBOX, JUNK, SENT
from naively.mail.message.stamp import header_end

# In seconds, for a message that was read and looks like spam.
_KEPT_FOR = 86_400
_OUR_VERDICT = rb"(?im)^x-naively-verdict: *spam"


def case_of(
    one: Sighting, reader: FolderReader, traffic: Traffic, are_rescues: bool, looks_like_ham: Callable[[Sighting], bool]
) -> Case:
    """With `are_rescues`, every stranger in the Inbox is known to have come from Junk."""
    role, cursor, uid = one.folder.role, one.folder.cursor, one.message.uid
    has_arrived = one.is_stranger and uid > cursor.done
    came_from, gained = _came_from(one, reader), one.marks.difference(one.known.marks or ())
    is_delivery = role == INBOX and traffic.note_delivery(one.message.delivered) and has_arrived
    if role == INBOX and has_arrived and uid > cursor.listed and traffic.from_junk and (are_rescues or not is_delivery):
        came_from.add(JUNK)
    # A provider may set the keyword as it files a message in Junk (RFC 9051, 2.3.2).
    if has_arrived and (role == JUNK or traffic.from_junk):
        gained.discard(IS_JUNK)
    is_original = has_arrived and uid <= cursor.settled and role in (INBOX, JUNK)
    if is_original and role == JUNK:
        is_original = not re.search(_OUR_VERDICT, one.message.data[: header_end(one.message.data)])
    is_kept = role == INBOX and not is_original and _is_kept(one, looks_like_ham)
    return Case(role, came_from, one.marks, gained, is_original, is_kept, is_delivery and not one.marks)


def _came_from(one: Sighting, reader: FolderReader) -> set[str]:
    """The roles of the folders that the user has taken it out of. Those places are struck from its record."""
    known, role, left = one.known, one.folder.role, set()
    if role == SENT or (before := getattr(known, role)) == one.place:
        return set()
    for other in {INBOX, JUNK, ARCHIVE} - {role}:
        if (place := getattr(known, other)) and not reader.is_at(other, place):
            left.add(other)
            setattr(known, other, None)
    if role != JUNK and known.moved_from and not reader.is_at(INBOX, known.moved_from):
        # Under a new UIDVALIDITY, a move that we never made looks like one that was undone.
        if reader.folder_at(INBOX, known.moved_from) and not known.junk:
            left.add(JUNK)
        known.moved_from = None
    was_here_already = before is not None and not reader.folder_at(role, before)
    return set() if was_here_already else left


def _is_kept(one: Sighting, looks_like_ham: Callable[[Sighting], bool]) -> bool:
    """People open spam too before they delete it, so what looks like spam must first stay for a while."""
    waiting, name = one.folder.cursor.waiting, str(one.message.uid)
    due = waiting.pop(name, (one.message.delivered if one.is_stranger else time.time()) + _KEPT_FOR)
    if READ in one.marks and due > time.time() and not looks_like_ham(one):
        waiting[name] = due
    return READ in one.marks and name not in waiting
