"""What each language calls its months and units, from the Unicode CLDR.

Babel is slow to import and each language is slow to load, so both wait for a column that needs them.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cache
from typing import Any, NamedTuple

_ENGLISH = "en"
_SHORTEST_ABBREVIATION = 3
_MONTHS = range(1, 13)
_FIRST_WEEK = range(1, 8)
_FORMS_OF_A_DATE = ("medium", "long", "MMM LLL LLLL")
# Endings of ordinals, and words beside a time. CLDR's patterns of dates have neither.
_LINKS = frozenset({"st", "nd", "rd", "th", "er", "o", "of", "the", "at", "um", "uhr", "a", "as", "las", "alle", "kl"})
# Austria's January, and March as Windows abbreviates it.
_OTHER_MONTHS = {"de": {"janner": 1, "mrz": 3}}


def languages(likeliest: str | None = None) -> Iterator[str]:
    """The likeliest, English, and then every official language, those of the most countries first."""
    # It may come from a file.
    if likeliest and likeliest != _ENGLISH and likeliest in _official_languages():
        yield likeliest
    yield _ENGLISH
    yield from _official_languages()


@cache
def _official_languages() -> list[str]:
    from babel import Locale, localedata
    from babel.languages import get_official_languages

    territories = sorted(Locale(_ENGLISH).territories)
    counts = Counter(language for one in territories for language in get_official_languages(one, de_facto=True))
    return [language for language, _ in counts.most_common() if language != _ENGLISH and localedata.exists(language)]


def words_of(text: str) -> list[str]:
    """Without case, accents or dots, which exports often drop."""
    letters = unicodedata.normalize("NFKD", text.upper().casefold().replace(".", ""))
    return re.findall(r"[^-\d\s,/'’ʼ()]+", "".join(letter for letter in letters if not unicodedata.combining(letter)))


class DateWords(NamedTuple):
    months: Mapping[str, int]
    # Weekdays and the like, which add nothing to a date.
    fillers: frozenset[str]


def _abbreviations(word: str) -> list[str]:
    return [word, *(word[:length] for length in range(_SHORTEST_ABBREVIATION, len(word)))]


@cache
def date_words(language: str) -> DateWords:
    """A word of Babel's dates names a month if no other month has it."""
    from babel.dates import format_date

    whole: defaultdict[str, set[int]] = defaultdict(set)
    shortened: defaultdict[str, set[int]] = defaultdict(set)
    for month in _MONTHS:
        first = date.min.replace(month=month)
        for word in words_of(" ".join(format_date(first, form, language) for form in _FORMS_OF_A_DATE)):
            whole[word].add(month)
            for abbreviation in _abbreviations(word):
                shortened[abbreviation].add(month)
    months = {word: min(found) for word, found in (shortened | whole).items() if len(found) == 1}
    week = [date.min.replace(day=day) for day in _FIRST_WEEK]
    weekdays = words_of(" ".join(format_date(day, "EEE ccc EEEE", language) for day in week))
    in_full = words_of(" ".join(format_date(day, "full", language) for day in week))
    fillers = _LINKS.union(*map(_abbreviations, weekdays), {*whole, *in_full} - months.keys())
    return DateWords(months | _OTHER_MONTHS.get(language, {}), fillers)


def unit_key(spelling: str) -> str:
    """What m² and m2 share, or kr and kr."""
    return unicodedata.normalize("NFKC", spelling).strip(". \u200e\u200f")


@cache
def unit_names(language: str) -> Mapping[str, set[str]]:
    """For each spelling, the units and currencies that it may stand for."""
    from babel import Locale, localedata

    meanings: defaultdict[str, set[str]] = defaultdict(set)
    data: Any = localedata.load(language)
    for unit, widths in localedata.LocaleDataDict(data)["unit_patterns"].items():
        for pattern in {pattern for plurals in widths.values() for pattern in plurals.values()}:
            if pattern.startswith("{0}"):
                meanings[unit_key(pattern.removeprefix("{0}"))].add(unit)
    for code, symbol in Locale.parse(language).currency_symbols.items():
        meanings[code].add(code)
        meanings[unit_key(symbol)].add(code)
    return dict(meanings)
