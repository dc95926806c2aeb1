"""Answering a request from the right store."""

import hashlib
import os
import re
import threading
from dataclasses import dataclass, field
from urllib.parse import quote

from naively.mail.explanation import explain
from naively.mail.message.stamp import OURS, header_end, our_headers, stamp
from naively.mail.scoring.engine import Engine
from naively.mail.scoring.labels import HAM, LABELS, SENT, SPAM
from naively.mail.scoring.verdict import DERIVED, Cutoffs, Verdict, judge_one, why_unready
from naively.mail.spamd.log import log
from naively.mail.spamd.protocol import BAD_REQUEST, NOT_ALLOWED, Refusal, SpamdRequest
from naively.mail.store.database import Store
from naively.mail.store.learning import learn, lessons_of

# SpamAssassin's threshold. Mail servers compare the score with it themselves.
REQUIRED = 5.0
_TOKENS_REPORTED = 8
_OPEN_STORES = 16
_PATIENCE = 20.0


@dataclass(frozen=True)
class Service:
    engine: Engine
    shared: str
    # The folder of the users' own stores, if they have them.
    users: str | None = None
    allows_tell: bool = False
    cutoffs: Cutoffs = DERIVED
    _stores: dict[tuple[str, int, bool], Store] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def warm_up(self) -> None:
        """Load every compiled loop, so that no client waits for it."""
        with Store(":memory:", create=True) as store:
            for number, label in enumerate([HAM, SPAM] * 3):
                learn(self.engine, store, [(lessons_of(self.engine, store, [b"Subject: %d" % number]), label)])
            judge_one(self.engine, b"Subject: 0", store)

    def warning(self) -> str | None:
        """Why the shared store cannot judge, if it cannot. That is not an error, since it may yet be taught."""
        store = self._store(self.shared)
        totals = store.totals()
        if not any(totals):
            state = "is empty" if store.exists else "does not exist"
            return f"The store {self.shared} {state}, so every verdict is unsure. Check --db, or teach it."
        reason = why_unready(totals)
        return reason and f"The store {self.shared} is not ready, so every verdict is unsure: {reason}."

    def answer(self, request: SpamdRequest) -> bytes:
        if request.verb == "TELL":
            return self._tell(request)
        own = self._own_path(request)
        case = (
            self.engine,
            request.message,
            self._store(self.shared),
            self._store(own) if own and os.path.exists(own) else None,
        )
        why = explain(*case, top=_TOKENS_REPORTED) if request.verb.startswith("REPORT") else None
        verdict = why.verdict if why else judge_one(*case)
        label, score = verdict.label(self.cutoffs), self._score(verdict)
        log.info(f"{request.summary} verdict={label} score={score:.1f}")
        symbol, body = f"NAIVELY_{label.upper()}", None
        if request.verb == "SYMBOLS":
            body = symbol.encode()
        elif why:
            # Exim copies a report into a header, which must be ASCII.
            is_wanted = label == "spam" or request.verb == "REPORT"
            body = f"{why.to_text(self.cutoffs)}\n".encode("ascii", "backslashreplace") * is_wanted
        elif request.verb != "CHECK":
            status = f"{'Yes' if label == 'spam' else 'No'}, score={score:.1f} required={REQUIRED} tests={symbol}"
            headers = ["X-Spam-Flag: YES"] * (label == "spam") + [f"X-Spam-Status: {status}"]
            headers += [f"X-Spam-Level: {'*' * min(int(score), 50)}", *our_headers(verdict, self.cutoffs)]
            body = stamp(request.message, headers, rf"{OURS}|x-spam-[\w-]*")
            if request.verb == "HEADERS":
                body = body[: body.find(b"\n", header_end(body)) + 1 or len(body)]
        return request.reply([f"Spam: {label == 'spam'} ; {score:.1f} / {REQUIRED}"], body)

    def _score(self, verdict: Verdict) -> float:
        """The log-odds, on a scale where the spam cut-off is REQUIRED. Rounding never moves it across."""
        score = 0.0 if verdict.reason else verdict.log_odds - verdict.spam_from(self.cutoffs) + REQUIRED
        return max(score, REQUIRED) if verdict.label(self.cutoffs) == "spam" else min(score, REQUIRED - 0.1)

    def _tell(self, request: SpamdRequest) -> bytes:
        if not self.allows_tell:
            raise Refusal(NOT_ALLOWED, "TELL needs a server that was started with --allow-tell")
        sets, removes = (
            "local" in re.split(r"[\s,]+", request.headers.get(name, "").lower()) for name in ("set", "remove")
        )
        label = request.headers.get("message-class", "").lower()
        if (sets and (removes or label not in LABELS[:SENT])) or not {"set", "remove"} & request.headers.keys():
            raise Refusal(BAD_REQUEST, "TELL needs Set with a Message-class, or Remove")
        if not sets and not removes:
            return request.reply([])
        store = self._store(self._own_path(request) or self.shared, to_learn=True, create=sets)
        lesson = lessons_of(self.engine, store, [request.message]), LABELS.index(label) if sets else None
        (outcome,) = learn(self.engine, store, [lesson])
        log.info(f"{request.summary} lesson={label if sets else 'forget'} outcome={outcome}")
        has_changed = outcome not in ("unchanged", "skipped")
        return request.reply(["DidSet: local" if sets else "DidRemove: local"] * has_changed)

    def _own_path(self, request: SpamdRequest) -> str | None:
        if not self.users or not (user := request.headers.get("user", "").lower()):
            return None
        # Quoting leaves no separator, and the prefix leaves no "..", so the name stays within the folder.
        name = quote(user, safe="@")
        return os.path.join(
            self.users, f"user-{name if len(name) <= 200 else hashlib.sha256(name.encode()).hexdigest()}.db"
        )

    def _store(self, path: str, to_learn: bool = False, create: bool = False) -> Store:
        """Readers share a connection, and so its counts. Learning may wait for a lock, so it has another."""
        # A file that has been replaced, or has only now appeared, is opened afresh.
        key = path, os.stat(path).st_ino if os.path.exists(path) else -1, to_learn
        with self._lock:
            if store := self._stores.pop(key, None):
                self._stores[key] = store
        if store is None or not store.is_on_disk:
            store = Store(path, create, _PATIENCE)
            with self._lock:
                self._stores[key] = store
                if len(self._stores) > _OPEN_STORES:
                    del self._stores[next(iter(self._stores))]  # it closes when its last user is done
        return store
