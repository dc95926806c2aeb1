"""Sorting an account once, or for as long as the process lives."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from naively.errors import NaivelyError
from naively.mail.imap.account import FAILURES, Account, LoginRefused, PassingFault
from naively.mail.imap.folders import Folders
from naively.mail.imap.forecast import Forecast
from naively.mail.imap.layout import layout_of
from naively.mail.imap.ledger import Ledger
from naively.mail.imap.sorter import Sorter
from naively.mail.scoring.verdict import Cutoffs, why_unready
from naively.mail.store.database import Store, StoreError

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 300.0
_LONGEST_SUBJECT = 80


@dataclass
class Watch:
    account: Account
    store: Store
    # The Inbox; then Junk, the Archive and Sent, where the user has named them.
    names: tuple[str, str | None, str | None, str | None]
    cutoffs: Cutoffs
    is_dry: bool
    log: Callable[[str], None]
    _has_passed: bool = False
    _pause: float = _FIRST_PAUSE

    def run(self, interval: float | None) -> None:
        """With an interval, look again at least that often, and outlive faults that may pass."""
        while True:
            try:
                return self._session(interval)
            except (*FAILURES, PassingFault, LoginRefused, StoreError) as error:
                is_ours = isinstance(error, NaivelyError)
                what = str(error) if is_ours else f"The connection to {self.account.host} failed: {error}."
                # A login that has worked may be refused for a while, as when a token is being renewed.
                if interval is None or (isinstance(error, LoginRefused) and not self._has_passed):
                    raise NaivelyError(what) from None
                self.log(f"{what} Trying again in {self._pause:.0f} s.")
                time.sleep(self._pause)
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _session(self, interval: float | None) -> None:
        client = self.account.connect(self.log)
        try:
            folders = Folders(client, self.names[0], self.is_dry)
            self._pass(client, folders)
            while interval is not None:
                if client.has_capability("IDLE"):
                    folders.status(self.names[0])
                    client.idle()
                    client.idle_check(interval)
                    client.idle_done()
                else:
                    time.sleep(interval)
                self._pass(client, folders)
            client.logout()
        finally:
            with suppress(*FAILURES):
                client.shutdown()

    def _name(self, what: str, subject: str, probability: float) -> None:
        self.log(f"{what} ({probability:.4f}): {' '.join(subject.split())[:_LONGEST_SUBJECT]}")

    def _moved(self, subject: str, probability: float) -> None:
        self._name("Would move to Junk" if self.is_dry else "Moved to Junk", subject, probability)

    def _pass(self, client: Any, folders: Folders) -> None:
        ledger = Ledger(self.store, f"{self.account.user}@{self.account.host}".lower())
        sorter = Sorter(self.store, folders, ledger, layout_of(client, *self.names), self.cutoffs, self._moved)
        sorter.run()
        done, reason = sorter.outcomes, why_unready(self.store.totals())
        if done.total() or not self._has_passed:
            learn, move, mark = ("Would learn", "move", "mark") if self.is_dry else ("Learned", "moved", "marked")
            sorted_ = f", {move} {done['moved']:,} to Junk, and {mark} {done['unsure']:,} as unsure"
            self.log(f"{learn} {done['ham']:,} ham and {done['spam']:,} spam{sorted_ * (not sorter.is_first)}.")
            if reason:
                self.log(f"Nothing is moved yet: {reason}.")
        if self.is_dry and not self._has_passed and not reason:
            forecast = Forecast(sorter.reader.engine, self.store, self.cutoffs)
            self.log(forecast.summary)
            for digest in forecast.lost.keys() & sorter.subjects.keys():
                self._name(
                    "Would move mail like this, now in the Inbox", sorter.subjects[digest], forecast.lost[digest]
                )
        self._has_passed, self._pause = True, _FIRST_PAUSE
