"""What stands around the digits of an amount: its sign, and its currency or unit."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from naively.columns.languages import languages, unit_key, unit_names

PERCENT = "%"
# What stands for the digits in a frame, as in "$(0.00)" or "0 kg".
WITH_CENTS, WITHOUT_CENTS = "0.00", "0"
_SPELLINGS_REMEMBERED = 1024
# The signs of the yuan and the rand are letters to Unicode, and price-parser lacks them.
_OTHER_CURRENCIES = ("元", "R")
# Japanese accounts mark a loss with a triangle.
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1, "(-)": -1, "▲": -1, "△": -1}
_SIGN = re.compile("[-+()▲△]")
# Credit and debit, also in Portuguese and German.
_SIDES = {"cr": 1, "dr": -1, "db": -1, "c": 1, "d": -1, "h": 1, "s": -1}
_SIDE_WORD = "CR|Cr|cr|DR|Dr|dr|DB|Db"
# A lone letter is one only after cents, since 34 D is a size.
_SIDE = re.compile(rf"^({_SIDE_WORD})\b\.?(?=.*0\.00)|(?<![A-Za-z])\(?({_SIDE_WORD})\.?\)?$|(?<=0\.00) ?([CDHS])$")
# A dash after the decimal mark, as in 12,- or 12.--, stands for no cents and is no minus.
_DIGITS = re.compile(r"0\.00|0(?:[.,]-{0,2})?")
# As 12A, 5K, 65+, 5-day and 5 (kg) do.
_MEANS_MORE = re.compile(r"0[A-Z]$|(?<!\.0)0\+|0-\w|0.*\(|\).*0")


class Affixes(NamedTuple):
    sign: int
    before: str
    after: str
    # Whether the sign comes from a word such as CR or DR.
    has_side: bool

    @property
    def unit(self) -> str:
        """In "$5 CAD", the later says more."""
        return self.after or self.before

    @property
    def is_plausible(self) -> bool:
        """Only money has its unit in front, and $5m is not five dollars."""
        return not self.before or (is_currency(self.before) and is_currency(self.unit))


def affixes_of(frame: str) -> Affixes | None:
    """None if no amount is written so. Whether its words are units is not asked here."""
    side = _SIDE.search(frame)
    frame = _SIDE.sub("", frame, 1)
    before, after = _DIGITS.split(frame, 1)
    signs = "".join(_SIGN.findall(before + after))
    if signs not in _SIGNS or _MEANS_MORE.search(frame):
        return None
    is_debit = side is not None and _SIDES[side[side.lastindex or 0].lower()] < 0
    words = [_SIGN.sub("", part).strip() for part in (before, after)]
    if not all(_may_be_unit(word) for word in words if word):
        return None
    return Affixes(-1 if is_debit else _SIGNS[signs], unit_key(words[0]), unit_key(words[1]), side is not None)


def _may_be_unit(word: str) -> bool:
    """Spares the libraries from looking up punctuation."""
    return word[0].isalpha() or word[0] in "$%" or not word[0].isascii()


@lru_cache(_SPELLINGS_REMEMBERED)
def is_currency(unit: str) -> bool:
    """A percentage counts as one: its sign may come first, and needs no other cell to vouch for it."""
    if unit in (PERCENT, *_OTHER_CURRENCIES) or (len(unit) == 1 and unicodedata.category(unit) == "Sc"):
        return True
    from price_parser import Price

    return any(Price.fromstring(spelling).currency == spelling for spelling in (unit, f"{unit}."))


@lru_cache(_SPELLINGS_REMEMBERED)
def is_unit(unit: str) -> bool:
    """In any language. KG and Kg pass for kg, but D does not for d."""
    fold = str.casefold if len(unit) > 1 else str
    return any(fold(unit) in map(fold, unit_names(language)) for language in languages())


@lru_cache(_SPELLINGS_REMEMBERED)
def are_same(unit: str, other: str) -> bool:
    """As € and EUR are, or day and days."""
    if unit == other:
        return True
    tables = map(unit_names, languages())
    return any(names[unit] & names[other] for names in tables if unit in names and other in names)
