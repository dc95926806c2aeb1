"""bogofilter's command line, as far as `naively-bogofilter` takes it."""

from __future__ import annotations

import getopt
import os

from naively.errors import NaivelyError
from naively.mail.scoring.labels import HAM, SPAM

# bogofilter's defaults, which the scripts that read its spamicity assume.
HAM_CUTOFF, SPAM_CUTOFF = 0.45, 0.99

USAGE = """usage: naively-bogofilter [options] < message

Exits 0 for spam, 1 for ham, 2 for unsure and 3 for an error.
  -s, -n      learn as spam, or as ham          -S, -N   unlearn spam, or ham
  -u          learn its own verdict             -e       exit 0 for any verdict
  -p          pass the message through, with an X-Bogosity header
  -v          print that header                 -t, -T, -TT  shorter forms of it
  -M          the input is an mbox              -b, -B   files named on stdin, or as arguments
  -I FILE     read from a file                  -O FILE  write to a file
  -d DIR      the store's folder [BOGOFILTER_DIR, or naively's own store]
  -o SPAM,HAM the cut-offs [0.99,0.45]          -l       log each verdict to syslog
  -C, -q, --unicode=yes   accepted, and change nothing
bogofilter's long names for these work too, such as --register-spam.

Example: naively-bogofilter -p -e < message.eml"""

_SHORT = "snSNupevtTMbBlCqVhd:o:I:O:"
_SHORT_OF_LONG = {
    "--bogofilter-dir": "-d",
    "--classify-files": "-B",
    "--classify-mbox": "-M",
    "--classify-stdin": "-b",
    "--fixed-terse-format": "-T",
    "--ham-true": "-e",
    "--help": "-h",
    "--input-file": "-I",
    "--no-config-file": "-C",
    "--nonspam-exits-zero": "-e",
    "--output-file": "-O",
    "--passthrough": "-p",
    "--quiet": "-q",
    "--register-ham": "-n",
    "--register-spam": "-s",
    "--unregister-nonspam": "-N",
    "--unregister-spam": "-S",
    "--update-as-scored": "-u",
    "--use-syslog": "-l",
    "--verbosity": "-v",
    "--version": "-V",
}
_LONG = [
    *(long[2:] + "=" * (f"{short[1]}:" in _SHORT) for long, short in _SHORT_OF_LONG.items()),
    *("ham-cutoff=", "spam-cutoff=", "unicode="),
]
_CONFLICTS = ("-s -n", "-S -N", "-s -S", "-n -N", "-u -s", "-u -n", "-u -S", "-u -N")


class Flags:
    """`"-p" in flags` says whether a flag was given, by either of its names."""

    def __init__(self, words: list[str]) -> None:
        try:
            given, self.paths = getopt.gnu_getopt(words, _SHORT, _LONG)
        except getopt.GetoptError as error:
            raise NaivelyError(f"{error.msg}. naively-bogofilter supports the flags that -h lists.") from None
        self._given = [(_SHORT_OF_LONG.get(flag, flag), value) for flag, value in given]
        self.values = dict(self._given)
        self._check()
        self.learns = SPAM if "-s" in self else HAM if "-n" in self else None
        self.unlearns = SPAM if "-S" in self else HAM if "-N" in self else None
        self.registers = self.learns is not None or self.unlearns is not None
        self.writes = self.registers or "-u" in self
        self.ham_cutoff, self.spam_cutoff = self._cutoffs()
        folder = self.values.get("-d") or os.environ.get("BOGOFILTER_DIR")
        self.db = folder and os.path.join(os.path.expanduser(folder), "naively.db")

    def __contains__(self, flag: str) -> bool:
        return flag in self.values

    def count(self, flag: str) -> int:
        return sum(given == flag for given, _ in self._given)

    def _check(self) -> None:
        if self.paths and "-B" not in self:
            raise NaivelyError(f'Unexpected argument "{self.paths[0]}". To name files, give -B.')
        if any(all(flag in self for flag in pair.split()) for pair in _CONFLICTS):
            raise NaivelyError("Those flags conflict. Give one of -s and -n, one of -S and -N, or -u.")

    def _cutoffs(self) -> tuple[float, float]:
        spam, _, ham = self.values.get("-o", "").partition(",")
        try:
            spam_cutoff = float(self.values.get("--spam-cutoff") or spam or SPAM_CUTOFF)
            ham_cutoff = float(self.values.get("--ham-cutoff") or ham or HAM_CUTOFF)
        except ValueError:
            raise NaivelyError("The cut-offs are numbers, as in -o 0.99,0.45.") from None
        # Zero is bogofilter's way to ask for no unsure verdicts.
        return ham_cutoff or spam_cutoff, spam_cutoff
