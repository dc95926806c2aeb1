"""`naively-bogofilter`: the exit codes and output that recipes and mail programs expect of bogofilter."""

from __future__ import annotations

import os
import sys
from math import log

from naively import __version__
from naively.errors import NaivelyError
from naively.mail.bogofilter_flags import HAM_CUTOFF, SPAM_CUTOFF, USAGE, Flags
from naively.mail.message.mailboxes import files_at, messages_in, split
from naively.mail.message.stamp import stamp
from naively.mail.scoring.engine import Engine
from naively.mail.scoring.labels import HAM, SPAM
from naively.mail.scoring.verdict import judge_one, probability_of
from naively.mail.store.database import Store
from naively.mail.store.learning import label_of, learn, lessons_of, retune

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import BinaryIO

    from naively.mail.scoring.verdict import Verdict

_STATUSES = {"Spam": 0, "Ham": 1, "Unsure": 2}
_ERROR = 3
# Fewer messages are interpreted in less time than loading the compiled loops takes.
_WORTH_COMPILING = 60
# A message that is passed through must not be cut short.
_WHOLE = sys.maxsize // 2


def spamicity_of(verdict: Verdict) -> float:
    """The score on bogofilter's scale, where its fixed cut-offs give the store's own verdicts.

    The probability would not do: mail of 0.9999 can be unsure, and a script that tests for 0.99 would junk it.
    """
    if verdict.reason or verdict.is_padded:
        return HAM_CUTOFF
    low, high = (log(cutoff / (1 - cutoff)) for cutoff in (HAM_CUTOFF, SPAM_CUTOFF))
    # Only the log-odds of unsure mail are squeezed. The rest are shifted.
    unsure = min(max(verdict.log_odds, 0.0), verdict.cutoff)
    beyond = verdict.log_odds - unsure
    return probability_of(low + (high - low) * unsure / verdict.cutoff + beyond)


def _messages(flags: Flags) -> Iterator[tuple[str | None, bytes]]:
    """Each message, with its file if files are named."""
    splits = "-M" in flags or flags.registers
    if "-b" not in flags and "-B" not in flags:
        with open(flags.values.get("-I", sys.stdin.fileno()), "rb") as source:
            for message in split(source, most=_WHOLE) if splits else [source.read()]:
                yield None, message
        return
    lines = (os.fsdecode(line.rstrip(b"\r\n")) for line in sys.stdin.buffer)
    for path in flags.paths if "-B" in flags else filter(None, lines):
        for file, _ in files_at(path):
            for _, message in messages_in(file, not splits):
                yield file, message


def _complain(error: Exception) -> int:
    print(f"naively-bogofilter: {error}", file=sys.stderr)
    return _ERROR


class _Call:
    """One run of the command. Each message gives an exit status and something to write."""

    def __init__(self, flags: Flags) -> None:
        self._flags = flags
        self._engine = Engine()
        self._store: Store | None = None

    def run(self, output: BinaryIO) -> int:
        status = 0
        try:
            for number, (file, message) in enumerate(_messages(self._flags)):
                if number == _WORTH_COMPILING:
                    from naively.mail.scoring.compiled import CompiledEngine

                    self._engine = CompiledEngine()
                status, reply = self._answer(file, message)
                # Claws Mail reads once for each name, and sends the next only then.
                output.write(reply)
                output.flush()
            if self._store and self._flags.writes:
                retune(self._engine, self._store)
        finally:
            if self._store:
                self._store.close()
        return 0 if "-e" in self._flags and status != _ERROR else status

    def _answer(self, file: str | None, message: bytes) -> tuple[int, bytes]:
        passes = "-p" in self._flags
        try:
            # Opened only once a message is read, since Evolution takes an unread one for a broken pipe.
            store = self._store = self._store or self._open()
            if not self._flags.registers:
                return self._classify(store, file, message)
            self._register(store, message)
            return 0, message if passes else b""
        except NaivelyError as error:
            if not passes:
                raise
            return _complain(error), message

    def _open(self) -> Store:
        store = Store(self._flags.db, create=self._flags.writes)
        if not store.exists:
            # On this status Claws Mail asks its user to teach the filter, and Evolution teaches a first message.
            raise NaivelyError(f"There is no store at {store.path}. Teach it with -s and -n first.")
        return store

    def _register(self, store: Store, message: bytes) -> None:
        lesson = lessons_of(self._engine, store, [message])
        if self._flags.learns is not None or label_of(store, lesson) == self._flags.unlearns:
            learn(self._engine, store, [(lesson, self._flags.learns)], tunes=False)

    def _learn_verdict(self, store: Store, message: bytes, label: int) -> None:
        lesson = lessons_of(self._engine, store, [message])
        # Its own verdict never overrules what the user has taught.
        if label_of(store, lesson) is None:
            learn(self._engine, store, [(lesson, label)], tunes=False)

    def _classify(self, store: Store, file: str | None, message: bytes) -> tuple[int, bytes]:
        verdict = judge_one(self._engine, message, store)
        spamicity = spamicity_of(verdict)
        label = "Unsure" if verdict.reason else self._label(spamicity)
        if "-u" in self._flags and label != "Unsure":
            self._learn_verdict(store, message, SPAM if label == "Spam" else HAM)
        header = f"X-Bogosity: {label}, tests=bogofilter, spamicity={spamicity:.6f}, version={__version__}"
        if "-l" in self._flags:
            import syslog

            syslog.syslog(syslog.LOG_MAIL | syslog.LOG_INFO, header)
        if "-p" in self._flags:
            return _STATUSES[label], stamp(message, [header], "x-bogosity")
        return _STATUSES[label], self._line(file, self._terse(label, spamicity) or header)

    def _label(self, spamicity: float) -> str:
        if spamicity >= self._flags.spam_cutoff:
            return "Spam"
        return "Ham" if spamicity < self._flags.ham_cutoff else "Unsure"

    def _terse(self, label: str, spamicity: float) -> str | None:
        if self._flags.count("-T") > 1:
            return f"{spamicity:.16f}"
        if "-T" in self._flags:
            return f"{label[0]} {spamicity:.6g}"
        return f"{label[0]} {spamicity:.6f}" if "-t" in self._flags else None

    def _line(self, file: str | None, text: str) -> bytes:
        if "-v" in self._flags or "-T" in self._flags:
            return os.fsencode(f"{file} {text}\n" if file else f"{text}\n")
        return f"{text}\n".encode() if "-t" in self._flags else b""


def _run(flags: Flags) -> int:
    if "-h" in flags or "-V" in flags:
        print(USAGE if "-h" in flags else f"bogofilter version {__version__} (naively)")
        return 0
    if "-O" in flags:
        from naively.atomic import replacing

        with replacing(flags.values["-O"]) as output:
            return _Call(flags).run(output)
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        return _Call(flags).run(output)


def main() -> None:
    try:
        status = _run(Flags(sys.argv[1:]))
    except Exception as error:  # Python's own status for a crash is 1, which would mean ham
        status = _complain(error)
    sys.exit(status)
