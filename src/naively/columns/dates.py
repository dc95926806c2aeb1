"""Dates as people type them."""

import re
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from naively.columns.numbers import UnreadableCell, without_blanks

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_TIME = r"(?:(?:t|,? +)(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d:?\d\d|[-+]\d\d)?)?"
_DATES = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
    r"\d{1,2}[-/.]\d{1,2}[-/.]\d{4}",
    r"\d{1,2}/\d{1,2}/\d\d|\d\d\.\d\d\.\d\d",
    rf"{_DAY}[- ]{_MONTH}[- ,]+(?:\d{{4}}|\d\d)",
    rf"{_MONTH} {_DAY},? \d{{4}}",
)
_PATTERN = rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(_DATES)}){_TIME}$"


def looks_like_date(strings: pa.Array) -> pa.Array:
    """For each string: true, false, or null if it is blank."""
    return pc.match_substring_regex(without_blanks(strings), _PATTERN, ignore_case=True)


def parse_dates(strings: pa.Array, day_first: bool | None, is_trained: bool = False) -> tuple[pa.Array, bool | None]:
    """Strings as seconds since 1970, and whether the day is first, if that matters.

    `day_first` settles 01/02/2024 where the column itself does not. If it `is_trained`, the column cannot overrule it
    for such a cell.
    """
    try:
        microseconds = strings.cast(pa.timestamp("us")).cast(pa.int64())
        return pc.divide(microseconds.cast(pa.float64(), safe=False), 1e6), None
    except pa.ArrowInvalid:
        encoded = without_blanks(strings).dictionary_encode()
    spellings = encoded.dictionary.to_pylist()

    def unreadable(level: int, problem: str, may_be_label: bool = False) -> UnreadableCell:
        return UnreadableCell(
            pc.index(encoded.indices, level).as_py(), f'"{spellings[level][:60]}" {problem}', may_be_label
        )

    readings = [_readings(spelling) for spelling in spellings]
    possible = {True, False}
    for level, reading in enumerate(readings):
        possible &= reading.keys()
        if not possible:
            raise unreadable(level, "is not a date like the rest. Correct it or leave it empty.", may_be_label=True)
    two_ways = [level for level, reading in enumerate(readings) if len(set(reading.values())) > 1]
    shown = next(iter(possible)) if len(possible) == 1 else day_first if two_ways else None
    if two_ways and (shown is None or (is_trained and shown != day_first)):
        clash = "" if shown is None else ", and other dates here are not in the order that the model was trained on"
        cure = "Say which with --dates day-first or --dates month-first; in Python, convert the column to dates."
        raise unreadable(two_ways[0], f"may have the day or the month first{clash}. {cure}")
    seconds = pa.array([reading[bool(shown)] for reading in readings], pa.float64())
    return seconds.take(encoded.indices), shown


def _readings(spelling: str) -> dict[bool, float]:
    """The moment that a spelling names, with the day first and with the month first, where each is valid."""
    if not (match := re.match(_PATTERN, spelling.lower(), re.ASCII)):
        return {}
    date, hour, minute, second, half, zone = match.groups()
    seconds = 3600 * (int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0))
    seconds += 60 * int(minute or 0)
    if zone and zone[0] in "+-":
        seconds -= int(f"{zone[0]}1") * (3600 * int(zone[1:3]) + 60 * int(zone[3:].lstrip(":") or 0))
    readings = {}
    for day_first in (True, False):
        try:
            midnight = datetime(*_year_month_day(date, day_first), tzinfo=UTC)
            readings[day_first] = midnight.timestamp() + seconds + float(second or 0)
        except ValueError:
            continue
    return readings


def _year_month_day(date: str, day_first: bool) -> tuple[int, int, int]:
    digits = re.findall(r"\d+", date)
    if named := re.search("|".join(_MONTHS), date):
        day, month, year = digits[0], str(_MONTHS.index(named[0]) + 1), digits[1]
    elif len(digits[0]) == 4:
        year, month, day = digits
    elif day_first or "." in date:  # where dates are written with dots, the day leads
        day, month, year = digits
    else:
        month, day, year = digits
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX reads a two-digit year
    return century + int(year), int(month), int(day)
