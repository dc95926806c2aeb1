"""What each message teaches. The manual shows this very table."""

from collections.abc import Callable
from dataclasses import dataclass

from naively.mail.message.folder_names import ARCHIVE, INBOX, JUNK, SENT
from naively.mail.scoring import labels

# The marks on a message that say something of it.
READ, VALUED, IS_JUNK, NOT_JUNK = "read", "valued", "junk", "not junk"
_MARKS = {rb"\seen": READ, rb"\answered": VALUED, rb"\flagged": VALUED}
# Thunderbird spells the keywords without a dollar sign.
_MARKS |= {b"$junk": IS_JUNK, b"junk": IS_JUNK, b"$notjunk": NOT_JUNK, b"notjunk": NOT_JUNK, b"nonjunk": NOT_JUNK}


def marks_of(flags: frozenset[bytes]) -> set[str]:
    """Both keywords at once count as neither (RFC 9051, 2.3.2)."""
    marks = {_MARKS[flag] for flag in flags if flag in _MARKS}
    return marks - {IS_JUNK, NOT_JUNK} if {IS_JUNK, NOT_JUNK} <= marks else marks


@dataclass(frozen=True)
class Case:
    """A message that has come to a folder, or whose marks have changed."""

    role: str
    # The roles of the folders that the user has taken it out of.
    came_from: set[str]
    marks: set[str]
    gained: set[str]
    # Whether it was in the Inbox or in Junk, unmoved by any naively, on the account's first run.
    is_original: bool
    is_kept: bool
    # Whether it has just been delivered to the Inbox, and has no mark.
    is_untouched: bool


@dataclass(frozen=True)
class Rule:
    when: str
    label: int
    # Whether it replaces what the message was learned as before.
    overrules: bool
    applies: Callable[[Case], bool]


RULES = (
    Rule("You move it from Junk to the Inbox or the Archive", labels.HAM, True, lambda case: JUNK in case.came_from),
    Rule(
        "You move it from the Inbox or the Archive to Junk",
        labels.SPAM,
        True,
        lambda case: case.role == JUNK and bool(case.came_from),
    ),
    Rule("You give it the keyword `$NotJunk`", labels.HAM, True, lambda case: NOT_JUNK in case.gained),
    Rule("You give it the keyword `$Junk`", labels.SPAM, True, lambda case: IS_JUNK in case.gained),
    Rule("It is in Junk on the first run", labels.SPAM, False, lambda case: case.role == JUNK and case.is_original),
    Rule("It is in the Inbox on the first run", labels.HAM, False, lambda case: case.is_original),
    Rule("It is in Sent", labels.SENT, False, lambda case: case.role == SENT),
    Rule("It is in the Archive", labels.HAM, False, lambda case: case.role == ARCHIVE),
    Rule(
        "You answer it or flag it in the Inbox",
        labels.HAM,
        False,
        lambda case: case.role == INBOX and VALUED in case.marks,
    ),
    Rule("You read it and keep it in the Inbox", labels.HAM, False, lambda case: case.role == INBOX and case.is_kept),
)


def rule_for(case: Case) -> Rule | None:
    return next((rule for rule in RULES if rule.applies(case)), None)
