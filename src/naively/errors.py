"""What naively raises and warns with, and the wording of its messages."""

import re
from collections.abc import Iterable

_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


class NaivelyError(ValueError):
    """A mistake that the user can cure. The message says where, what, and what to do."""


class InputError(NaivelyError):
    """The data or the settings cannot be used."""


class ModelFileError(NaivelyError):
    """A model file is damaged, is not a model, or comes from a newer release."""


class AccessDenied(NaivelyError):
    """The permissions of a mail store do not let this user use it."""


class Notice(UserWarning):
    """Something was decided for the user, who should know of it."""


def did_you_mean(wrong: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, or nothing if none is near."""
    from difflib import get_close_matches

    names = {str(choice).casefold(): str(choice) for choice in choices}
    close = get_close_matches(str(wrong).casefold(), names, n=1)
    return f'Did you mean "{names[close[0]]}"?' if close else ""


def suggest(wrong: object, choices: Iterable[object], otherwise: str = "") -> str:
    """A sentence that offers the nearest choice, or else lists a few and adds `otherwise`."""
    choices = list(choices)
    return did_you_mean(wrong, choices) or f"Choose from {listing(choices)}. {otherwise}".rstrip()


def listing(items: Iterable[object], most: int = 12, widest: int = 60) -> str:
    """Quoted items for a message, cut short when there are many."""
    names = [f'"{str(item)[:widest]}"' for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def missing_extra(feature: str, extra: str) -> NaivelyError:
    return NaivelyError(f'{feature} needs the "{extra}" extra. In a clone of naively, run: pip install ".[{extra}]"')


def printable(text: object) -> str:
    """Without the characters by which a user's data could drive the terminal."""
    return re.sub(_CONTROLS, "\ufffd", str(text))
