"""Telling a delivery from the user's doing, for mail that has moved between two passes without our seeing it.

IMAP does not say where a message came from. But a folder's UIDs show how many came and went, and a move keeps a
message's time of delivery.
"""

import time
from dataclasses import dataclass

from naively.mail.message.folder_names import ARCHIVE, JUNK

# In seconds: how far deliveries may be out of order; and the longest time between passes in which a deletion from
# Junk is unlikely to coincide with a delivery to the Inbox.
_DISORDER, _SHORT_INTERVAL = 300, 600


@dataclass
class Traffic:
    # The newest time of delivery in the Inbox, and when the last pass ended.
    latest: float = 0.0
    passed_at: float = 0.0
    # Whether mail has left Junk or the Archive unseen. Nothing is then moved from the Inbox, up to the UID `held_to`.
    has_vanished: bool = False
    held_to: int = 0
    # How much left Junk so, and whether it can have gone anywhere but the Inbox.
    from_junk: int = 0
    is_muddled: bool = False
    last_in_trash: int = 0

    def note_arrivals(self, role: str, n_arrived: int, n_present: int) -> None:
        if role in (JUNK, ARCHIVE):
            self.has_vanished |= n_arrived > n_present
            self.from_junk += (n_arrived - n_present) * (role == JUNK)
            self.is_muddled |= role == ARCHIVE and n_arrived > 0

    def note_trash(self, last: int) -> None:
        self.is_muddled |= last != self.last_in_trash
        self.last_in_trash = last

    def note_delivery(self, delivered: float) -> bool:
        """Returns whether a message that has come to the Inbox is as new as those before it."""
        self.latest = max(self.latest, min(delivered, time.time()))
        return delivered >= self.latest - _DISORDER

    def are_all_rescues(self, n_arrived: int) -> bool:
        """Whether what has come to the Inbox can only be what left Junk."""
        return self.from_junk == n_arrived and not self.is_muddled and time.time() < self.passed_at + _SHORT_INTERVAL

    def end_pass(self, inbox_done: int) -> None:
        if inbox_done >= self.held_to:
            self.from_junk, self.is_muddled = 0, False
        self.passed_at = time.time()
