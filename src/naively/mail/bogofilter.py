"""`naively-bogofilter`: the flags, exit codes and output that recipes and mail programs expect of bogofilter."""

from __future__ import annotations

import getopt
import os
import sys

from naively import __version__
from naively.errors import NaivelyError
from naively.mail.engine import Engine
from naively.mail.labels import HAM, SPAM
from naively.mail.learning import label_of, learn, lessons_of, retune
from naively.mail.mailboxes import files_at, messages_in, split
from naively.mail.stamp import stamp
from naively.mail.store import Store
from naively.mail.verdict import Cutoffs, judge_one

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import BinaryIO

_STATUSES, _ERROR = {"spam": 0, "ham": 1, "unsure": 2}, 3
_WORTH_COMPILING = 60
_USAGE = """usage: naively-bogofilter [options] < message

Exits 0 for spam, 1 for ham, 2 for unsure and 3 for an error.
  -s, -n      learn as spam, or as ham          -S, -N   unlearn spam, or ham
  -u          learn its own verdict             -e       exit 0 for any verdict
  -p          pass the message through, with an X-Bogosity header
  -v          print that header                 -t, -T, -TT  shorter forms of it
  -M          the input is an mbox              -b, -B   files named on stdin, or as arguments
  -I FILE     read from a file                  -O FILE  write to a file
  -d DIR      the store's folder [BOGOFILTER_DIR, or naively's own store]
  -o SPAM,HAM the cut-offs                      -l       log each verdict to syslog
  -C, -q      accepted: there is no configuration file, and there are no warnings

Example: naively-bogofilter -p -e < message.eml"""


class _Call:
    def __init__(self, words: list[str]) -> None:
        try:
            given, self.paths = getopt.gnu_getopt(words, "snSNupevtTMbBlCqVhd:o:I:O:", ["help", "version"])
        except getopt.GetoptError as error:
            raise NaivelyError(f"{error.msg}. naively-bogofilter supports the flags that -h lists.") from None
        self.flags, self.values = "".join(flag[1] for flag, _ in given), dict(given)
        if self.paths and "B" not in self.flags:
            raise NaivelyError(f'Unexpected argument "{self.paths[0]}". To name files, give -B.')
        self.learns = SPAM if "s" in self.flags else HAM if "n" in self.flags else None
        self.unlearns = SPAM if "S" in self.flags else HAM if "N" in self.flags else None
        self.registers = self.learns is not None or self.unlearns is not None
        if any(set(pair) <= set(self.flags) for pair in ("sn", "SN", "sS", "nN")) or (
            self.registers and "u" in self.flags
        ):
            raise NaivelyError("Those flags conflict. Give one of -s and -n, one of -S and -N, or -u.")
        spam, _, ham = self.values.get("-o", "").partition(",")
        try:
            self.cutoffs: Cutoffs = float(ham) if ham else None, float(spam) if spam else None
        except ValueError:
            raise NaivelyError("-o takes the two cut-offs, as in -o 0.99,0.45.") from None
        if ham and not self.cutoffs[0]:  # bogofilter's way to ask for no unsure verdicts
            self.cutoffs = self.cutoffs[1], self.cutoffs[1]
        folder = self.values.get("-d") or os.environ.get("BOGOFILTER_DIR")
        self.db = folder and os.path.join(os.path.expanduser(folder), "naively.db")

    def messages(self) -> Iterator[tuple[str, bytes]]:
        """Each message, with what to print before its verdict."""
        if "b" in self.flags or "B" in self.flags:
            paths = self.paths if "B" in self.flags else filter(None, (line.rstrip("\r\n") for line in sys.stdin))
            for file in (file for path in paths for file, _ in files_at(path)):
                yield from ((f"{file} ", data) for _, data in messages_in(file, not self._splits()))
            return
        with open(self.values.get("-I", sys.stdin.fileno()), "rb") as source:
            most = sys.maxsize // 2
            yield from (("", data) for data in (split(source, most=most) if self._splits() else [source.read()]))

    def _splits(self) -> bool:
        return "M" in self.flags or self.registers

    def run(self, output: BinaryIO) -> int:
        engine, status, store = Engine(), 0, None
        try:
            for number, (name, message) in enumerate(self.messages()):
                if number == _WORTH_COMPILING:
                    from naively.mail.compiled import CompiledEngine

                    engine = CompiledEngine()
                try:
                    store = store or self._open()
                    status, message, line = self._handle(engine, store, message)
                    if line:
                        output.write(os.fsencode(f"{name}{line}\n"))
                except NaivelyError as error:
                    if "p" not in self.flags:
                        raise
                    print(f"naively-bogofilter: {error}", file=sys.stderr)
                    status = _ERROR
                if "p" in self.flags:
                    output.write(message)
            if store and (self.registers or "u" in self.flags):
                retune(engine, store)
        finally:
            if store:
                store.close()
        return 0 if "e" in self.flags and status != _ERROR else status

    def _open(self) -> Store:
        store = Store(self.db, create=self.learns is not None or "u" in self.flags)
        if not store.exists:
            raise NaivelyError(f"There is no store at {store.path}. Teach it with -s and -n first.")
        return store

    def _handle(self, engine: Engine, store: Store, message: bytes) -> tuple[int, bytes, str]:
        """The exit status, the message to pass on, and the line to print."""
        if self.registers:
            lesson = lessons_of(engine, store, [message])
            if self.learns is not None or label_of(store, lesson) == self.unlearns:
                learn(engine, store, [(lesson, self.learns)], tunes=False)
            return 0, message, ""
        verdict = judge_one(engine, message, store)
        label, chance = verdict.label(self.cutoffs), verdict.probability
        # Its own verdict never overrules what the user has taught.
        if (
            "u" in self.flags
            and label != "unsure"
            and label_of(store, lesson := lessons_of(engine, store, [message])) is None
        ):
            learn(engine, store, [(lesson, SPAM if label == "spam" else HAM)], tunes=False)
        header = f"X-Bogosity: {label.title()}, tests=bogofilter, spamicity={chance:.6f}, version={__version__}"
        if "l" in self.flags:
            import syslog

            syslog.syslog(syslog.LOG_MAIL | syslog.LOG_INFO, header)
        if "p" in self.flags:
            return _STATUSES[label], stamp(message, [header], "x-bogosity"), ""
        if "T" in self.flags:
            line = f"{chance:.16f}" if self.flags.count("T") > 1 else f"{label[0].upper()} {chance:.6g}"
        else:
            line = f"{label[0].upper()} {chance:.6f}" if "t" in self.flags else header
        return _STATUSES[label], message, line if set("vT") & set(self.flags) else ""


def main() -> None:
    try:
        call = _Call(sys.argv[1:])
        if {"-h", "--help", "-V", "--version"} & call.values.keys():
            print(_USAGE if {"-h", "--help"} & call.values.keys() else f"bogofilter version {__version__} (naively)")
            return
        if "-O" in call.values:
            from naively.atomic import replacing

            with replacing(call.values["-O"]) as file:
                status = call.run(file)
        else:
            with open(sys.stdout.fileno(), "wb", closefd=False) as file:
                status = call.run(file)
    except Exception as error:  # Python's own status for a crash is 1, which would mean ham
        print(f"naively-bogofilter: {error}", file=sys.stderr)
        status = _ERROR
    sys.exit(status)
