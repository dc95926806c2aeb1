"""One pass over an account: learn what the user has done since the last, and move new spam.

Each lesson is committed with the record of where its message was seen, and each move is recorded before it is made.
So a pass can be killed anywhere, and a move of ours is never taken for the user's.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial

from naively.mail.imap.cases import case_of
from naively.mail.imap.folders import DRAFT, Folders
from naively.mail.imap.layout import Mailboxes
from naively.mail.imap.ledger import Copy, Cursor, Ledger
from naively.mail.imap.reader import Folder, FolderReader, Sighting
from naively.mail.imap.rules import Case, rule_for
from naively.mail.imap.traffic import Traffic
from naively.mail.message.folder_names import ARCHIVE, INBOX, JUNK, SENT
from naively.mail.scoring.labels import SPAM
from naively.mail.scoring.verdict import Cutoffs, Verdict, judge_one
from naively.mail.store.database import Store
from naively.mail.store.learning import label_of, learn, retune


class Sorter:
    """`on_move` is told the subject of each message that is moved, and its probability of spam."""

    def __init__(
        self,
        store: Store,
        folders: Folders,
        ledger: Ledger,
        layout: Mailboxes,
        cutoffs: Cutoffs,
        on_move: Callable[[str, float], None],
    ) -> None:
        self._store, self._folders, self._ledger = store, folders, ledger
        self._layout, self._cutoffs, self._on_move = layout, cutoffs, on_move
        self._traffic = ledger.get(Traffic, "traffic") or Traffic()
        self.reader = FolderReader(store, folders, ledger)
        self.is_first = ledger.get(Cursor, f"folder {layout.inbox}") is None
        # How many messages were learned as "ham" and "spam", and how many were "moved" and marked "unsure".
        self.outcomes: Counter[str] = Counter()
        # Of what was in the Inbox on the first run, by digest.
        self.subjects: dict[int, str] = {}

    def run(self) -> None:
        layout = self._layout
        # The Inbox's end is fixed first, so whatever the user rescues during this pass waits for the next.
        roles = [(layout.inbox, INBOX), (layout.junk, JUNK), (layout.sent, SENT)]
        roles += [(name, ARCHIVE) for name in layout.archives]
        inbox, *others = [self.reader.begin(name, role, self.is_first) for name, role in roles if name]
        self._traffic.held_to = min(self._traffic.held_to, inbox.status.last)  # the Inbox may have been renumbered
        self._save(inbox, *others)
        for folder in others:
            self._read(folder)
        self._hold_back()
        self._read(inbox)
        if layout.all_mail:
            self._read_all_mail(layout.all_mail)
        if self.outcomes["moved"]:
            # If the user emptied Junk before we had seen our moves there, they would seem to be rescues.
            self._read(self.reader.begin(layout.junk, JUNK, is_first_run=False))
            self._hold_back()
        self._traffic.end_pass(inbox.cursor.done)
        self._save()
        retune(self.reader.engine, self._store)

    def _save(self, *folders: Folder) -> None:
        self._ledger.put({f"folder {folder.name}": folder.cursor for folder in folders} | {"traffic": self._traffic})

    def _hold_back(self) -> None:
        """Mail that has left Junk or the Archive unseen may be any of what has come to the Inbox by now."""
        if self._layout.trash:
            self._traffic.note_trash(self._folders.status(self._layout.trash).last)
        if self._traffic.has_vanished:
            self._traffic.held_to = self._folders.status(self._layout.inbox).last
            self._traffic.has_vanished = False

    def _read_all_mail(self, name: str) -> None:
        cursor = self._ledger.get(Cursor, f"folder {name}")
        if cursor is None or cursor.done < cursor.settled:
            folder = self.reader.begin(name, ARCHIVE, is_first_run=True)
            for batch in self.reader.sightings(
                folder, self._folders.search(name, folder.cursor.done, folder.cursor.settled)
            ):
                self._decide(folder, [one for one in batch if one.is_stranger])
            folder.cursor.done = folder.cursor.settled
            self._save(folder)

    def _read(self, folder: Folder) -> None:
        cursor, last = folder.cursor, folder.status.last
        for batch in self.reader.sightings(folder, self.reader.with_new_marks(folder)):
            self._decide(folder, batch)
        cursor.modseq = folder.status.modseq
        arrivals = self._folders.search(folder.name, cursor.done, last)
        are_rescues = len(arrivals) == last - cursor.done and self._traffic.are_all_rescues(len(arrivals))
        for batch in self.reader.sightings(folder, arrivals):
            self._decide(folder, batch, are_rescues)
            self._advance(folder, batch[-1].message.uid, [one.message.uid for one in batch if not one.is_deleted])
        self._advance(folder, last, [])

    def _advance(self, folder: Folder, last: int, present: list[int]) -> None:
        """Up to this UID, whatever is not present came and went unseen."""
        first = max(folder.cursor.done, folder.cursor.listed)
        self._traffic.note_arrivals(folder.role, max(last - first, 0), sum(uid > first for uid in present))
        folder.cursor.done = max(folder.cursor.done, last)
        self._save(folder)

    def _decide(self, folder: Folder, batch: list[Sighting], are_rescues: bool = False) -> None:
        """Learn from some messages, and then judge those that are new in the Inbox and untouched."""
        cases, untouched, unfinished = [], [], []
        for one in batch:
            if self._is_unfinished(one):
                unfinished.append(one)
            elif not one.is_deleted and DRAFT not in one.message.flags:
                case = case_of(one, self.reader, self._traffic, are_rescues, self._looks_like_ham)
                if case.is_untouched and not rule_for(case) and label_of(self._store, one.tokens) in (None, SPAM):
                    untouched.append(one)
                else:
                    cases.append((one, case))
        self._store.write(partial(self._record, folder, cases))
        if untouched or unfinished:
            self._sort(folder, untouched, unfinished)

    def _is_unfinished(self, one: Sighting) -> bool:
        """A move that was cut short stands if its copy is in Junk, or else if the user has done nothing since."""
        if one.folder.role != INBOX or one.known.moved_from != one.place:
            return False
        return self.reader.is_at(JUNK, one.known.junk) or not (one.marks or one.is_deleted or one.known.junk)

    def _verdict(self, one: Sighting) -> Verdict:
        return judge_one(self.reader.engine, one.message.data, self._store)

    def _looks_like_ham(self, one: Sighting) -> bool:
        return (verdict := self._verdict(one)).log_odds < 0 and not verdict.is_padded

    def _record(self, folder: Folder, cases: list[tuple[Sighting, Case]]) -> None:
        lessons = []
        for one, case in cases:
            before, rule = label_of(self._store, one.tokens), rule_for(case)
            # A keyword that is there at first sight may be older than the lesson that the store holds.
            is_later = bool(case.came_from) or one.known.marks is not None
            if rule and before != rule.label and (before is None or (rule.overrules and is_later)):
                lessons.append((one.tokens, rule.label))
                self.outcomes["spam" if rule.label == SPAM else "ham"] += 1
            if case.is_original and folder.role == INBOX:
                self.subjects[one.tokens.digests[0]] = one.subject
        if lessons:
            learn(self.reader.engine, self._store, lessons, tunes=False)
        self._note_places([one for one, _ in cases], [])
        self._save(folder)

    def _note_places(self, seen: list[Sighting], to_move: list[Sighting]) -> None:
        records: dict[object, object] = {}
        for one in seen:
            (digest,), role = one.tokens.digests, one.folder.role
            one.known.marks = sorted(one.marks)
            if role == INBOX:
                one.known.inbox, one.known.moved_from = (None, one.place) if one in to_move else (one.place, None)
            elif role != SENT:
                setattr(one.known, role, one.place)
            records |= {digest: one.known, one.folder.copy_name(one.message.uid): Copy(digest, one.known.marks)}
        self._ledger.put(records)

    def _sort(self, inbox: Folder, untouched: list[Sighting], unfinished: list[Sighting]) -> None:
        retune(self.reader.engine, self._store)
        verdicts = {one: self._verdict(one) for one in (*unfinished, *untouched)}
        labels = {one: verdicts[one].label(self._cutoffs) for one in untouched if not verdicts[one].reason}
        spam = [one for one in labels if labels[one] == "spam" and one.message.uid > self._traffic.held_to]
        unsure = [one.message.uid for one in labels if labels[one] != "ham" and one not in spam]
        if inbox.status.takes_keywords:
            self._folders.mark_unsure(unsure)
            self.outcomes["unsure"] += len(unsure)
        self._note_places(untouched, spam)
        for one in unfinished:
            self._folders.move([one.message.uid], self._layout.junk, self.reader.is_at(JUNK, one.known.junk))
        self._folders.move([one.message.uid for one in spam], self._layout.junk)
        for one in (*unfinished, *spam):
            self._on_move(one.subject, verdicts[one].probability)
            self.outcomes["moved"] += 1
