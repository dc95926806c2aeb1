"""Sorting an account once, or for as long as the process lives."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from naively.errors import NaivelyError
from naively.mail.imap.account import FAILURES, Account, junk_folder
from naively.mail.imap.folders import Folders
from naively.mail.imap.sorter import Sorter
from naively.mail.store import Store
from naively.mail.verdict import Cutoffs, why_unready

_LONGEST_PAUSE = 300.0


@dataclass(frozen=True)
class Watch:
    account: Account
    store: Store
    inbox: str
    junk: str | None
    cutoffs: Cutoffs
    is_dry: bool
    log: Callable[[str], None]

    def run(self, interval: float | None) -> None:
        """With an interval, look again at least that often, and reconnect when the connection breaks."""
        pause, has_connected = 1.0, False
        while True:
            try:
                client = self.account.connect()
                try:
                    name = f"{self.account.user}@{self.account.host}".lower()
                    sorter = Sorter(
                        self.store,
                        Folders(client, self.is_dry),
                        name,
                        self.inbox,
                        junk_folder(client, self.junk, self.inbox),
                        self._moved,
                        self.cutoffs,
                    )
                    self._pass(sorter, is_quiet=has_connected)
                    pause, has_connected = 1.0, True
                    while interval is not None:
                        if client.has_capability("IDLE"):
                            client.idle()
                            client.idle_check(interval)
                            client.idle_done()
                        else:
                            time.sleep(interval)
                        self._pass(sorter, is_quiet=True)
                    client.logout()
                    return
                finally:
                    with suppress(*FAILURES):
                        client.shutdown()
            except FAILURES as error:
                if interval is None:
                    raise NaivelyError(f"The connection to {self.account.host} failed: {error}") from None
                self.log(f"The connection to {self.account.host} failed: {error}. Trying again in {pause:.0f} s.")
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)

    def _moved(self, subject: str, probability: float) -> None:
        self.log(
            f"{'Would move' if self.is_dry else 'Moved'} to Junk ({probability:.4f}): {' '.join(subject.split())[:80]}"
        )

    def _pass(self, sorter: Sorter, is_quiet: bool) -> None:
        done = sorter.run()
        if done.total() or not is_quiet:
            learn, move = ("Would learn", "move") if self.is_dry else ("Learned", "moved")
            self.log(f"{learn} {done['ham']:,} ham and {done['spam']:,} spam, and {move} {done['moved']:,} to Junk.")
            if reason := why_unready(self.store.totals()):
                self.log(f"Nothing is moved yet: {reason}.")
