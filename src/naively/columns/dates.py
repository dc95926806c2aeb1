"""Dates as people type them. A column has few shapes, so Python lays out each and NumPy reads all the digits."""

from collections.abc import Sequence
from functools import cached_property
from typing import SupportsInt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import Array, as_numpy
from naively.columns.characters import plain
from naively.columns.date_layouts import FULL_YEAR, Layout, layout_of
from naively.columns.languages import date_words, languages
from naively.columns.numbers import UnreadableCell, cast_or_none, without_blanks
from naively.columns.spans import Spans, null_mask
from naively.columns.table import Reading

_ZERO = ord("0")
_LONGEST_DATE = 100
# No language has so many ways to write its months and weekdays.
_MOST_WORDS = 100
# As POSIX reads a two-digit year.
_FIRST_SHORT_YEAR = 69
_EPOCH_YEAR = 1970
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_HALF_A_MONTH = 15
_COMPACT_DATES = range(1800_01_01, 2200_01_01)
MILLISECONDS_A_SECOND = 1000
# The end of the year 9999, in seconds.
LAST_MOMENT = 253_402_300_800
_MILLISECONDS = range(LAST_MOMENT, LAST_MOMENT * MILLISECONDS_A_SECOND)
# From 1990 to 2100, in milliseconds.
_RECENT = range(631_152_000_000, 4_102_444_800_000)
_SAY_WHICH = "Say which with --dates day-first or --dates month-first; in Python, convert the column to dates."


class _Dates:
    """Strings, and the layout of each."""

    def __init__(self, strings: pa.Array, language: str | None = None, year_first: bool = False) -> None:
        cells = without_blanks(plain(strings)).cast(pa.large_string())
        self.is_blank = null_mask(cells)
        self._cells = Spans.of_arrow(cells.fill_null(""))
        data = self._cells.data
        zeroed = np.where(data - _ZERO < 10, _ZERO, data)
        shapes = Spans(zeroed, self._cells.starts, self._cells.stops).to_arrow().dictionary_encode()
        self._shapes = as_numpy(shapes.indices)
        spellings = shapes.dictionary.to_pylist()
        self._layouts = [layout_of(shape, year_first) if len(shape) <= _LONGEST_DATE else None for shape in spellings]
        self._named_months, self.language = self._months_and_language(language)

    def _by_cell(self, attribute: str, otherwise: float = 0) -> Array:
        by_shape = [None if layout is None else getattr(layout, attribute) for layout in self._layouts]
        return np.array([otherwise if value is None else value for value in by_shape])[self._shapes]

    def in_strange_zone(self) -> int | None:
        """A row whose zone is not known, if other rows are in another. Their times could not be compared."""
        reckonings = [layout.reckoning if layout else "" for layout in self._layouts]
        if len(set(reckonings) - {""}) < 2:
            return None
        return int(np.isin(reckonings, ["", "UTC"], invert=True)[self._shapes].argmax())

    def _field(self, name: str) -> tuple[Array, Array]:
        """Its value and its number of digits, both 0 where a cell lacks it."""
        spans = np.array([layout.spans.get(name, (0, 0)) if layout else (0, 0) for layout in self._layouts], np.int64)
        starts, stops = spans.reshape(-1, 2).T
        places, widths = self._cells.starts + starts[self._shapes], (stops - starts)[self._shapes]
        values = np.zeros(len(places))
        for digit in range(widths.max(initial=0)):
            digits = self._cells.data.take(places + digit, mode="clip") - _ZERO
            values = np.where(digit < widths, 10 * values + digits, values)
        return values, widths

    def _months_and_language(self, language: str | None) -> tuple[Array, str | None]:
        """The month that a cell has as a word, 0 if it has it in digits, and NaN if it is no date."""
        months = np.array([np.nan if layout is None or layout.words else 0 for layout in self._layouts])
        worded = {shape: layout for shape, layout in enumerate(self._layouts) if layout and layout.words}
        counts = np.bincount(self._shapes[~self.is_blank], minlength=len(months))
        is_usual = 2 * counts[[layout is not None for layout in self._layouts]].sum() > counts.sum()
        if is_usual and 0 < len({word for layout in worded.values() for word in layout.words}) <= _MOST_WORDS:
            months[list(worded)], language = _in_one_language(list(worded.values()), counts[list(worded)], language)
        return months[self._shapes], language

    def _clock(self) -> Array:
        """Seconds after midnight in UTC."""
        hour, minute, second = (self._field(name)[0] for name in ("hour", "minute", "second"))
        is_valid = (hour <= 24) & (minute < 60) & (second <= 60)
        half_day = self._by_cell("half_day", np.nan)
        hour = np.where(np.isnan(half_day), hour, hour % 12 + half_day)
        fraction, places = self._field("fraction")
        offset = _HOUR * self._field("zone_hour")[0] + _MINUTE * self._field("zone_minute")[0]
        offset = self._by_cell("zone_sign") * offset + _HOUR * self._by_cell("zone_hours")
        return np.where(is_valid, _HOUR * hour + _MINUTE * minute - offset + second + fraction / 10.0**places, np.nan)

    @cached_property
    def moments(self) -> dict[bool, Array]:
        """Seconds since 1970, with the day first and with the month first. NaN where that is no date."""
        year, width = self._field("year")
        year = np.where(width == FULL_YEAR, year, _in_full(year))
        day, month, clock = self._field("day")[0], self._field("month")[0] + self._named_months, self._clock()
        day_first = _midnights(year, month, day) + clock
        if not (is_reversible := self._by_cell("is_reversible")).any():
            return {True: day_first, False: day_first}
        return {True: day_first, False: np.where(is_reversible, _midnights(year, day, month) + clock, day_first)}

    def may_be_year_first(self) -> bool | None:
        """Whether 24-03-15 is as good a guess as 15-03-24 for the same day. None if that cannot be asked."""
        layouts = [one for one in self._layouts if one and one.spans["day"] < one.spans["year"]]
        if not layouts:
            return None
        (first, first_width), (month, _), (last, last_width) = (
            (field[~self.is_blank] for field in self._field(name)) for name in ("day", "month", "year")
        )
        is_named = month == 0
        month = month + self._named_months[~self.is_blank]
        otherwise = _midnights(_in_full(first), month, last)
        if (last_width == FULL_YEAR).any() or (first_width == 1).any() or np.isnan(otherwise).any():
            return False
        # Around the name of a month, the day leads by wide custom.
        if is_named.all():
            return bool(np.ptp(last) > np.ptp(first)) if np.ptp(last) != np.ptp(first) else None
        # Days vary more than years do, but not in a monthly series, nor where they keep to one part of each month.
        is_monthly = (last == 1).all() or np.isnan(_midnights(_in_full(first), month, last + 1)).all()
        is_one_month = not np.ptp(month) and not np.ptp(last)
        are_days = np.ptp(first) > np.ptp(last) and (is_one_month or np.ptp(first) > _HALF_A_MONTH)
        return bool(is_monthly or not are_days)

    @property
    def failures(self) -> dict[bool, Array]:
        """The cells that are no dates, with the day first and with the month first."""
        return {order: np.isnan(moments) & ~self.is_blank for order, moments in self.moments.items()}


def _as_they_fit(strings: pa.Array, language: str | None, year_first: bool | None) -> tuple[_Dates, bool | None]:
    """With the year first if that is known, or if only that makes dates of them all, as it does of 99-03-15."""
    dates = _Dates(strings, language, bool(year_first))
    if year_first is None and all(failed.any() for failed in dates.failures.values()):
        other = _Dates(strings, language, year_first=True)
        if not other.failures[True].any():
            return other, True
    return dates, year_first


def _in_full(short_year: Array) -> Array:
    return short_year + np.where(short_year < _FIRST_SHORT_YEAR, 2000, 1900)


def _in_one_language(layouts: Sequence[Layout], counts: Array, likeliest: str | None) -> tuple[Array, str | None]:
    """Their months in the first language that reads the most cells. "Listopad" is not the same month in all."""
    best = np.full(len(layouts), np.nan)
    chosen = None
    for language in languages(likeliest):
        months = np.array([layout.named_month(date_words(language)) for layout in layouts], float)
        if counts[np.isnan(months)].sum() < counts[np.isnan(best)].sum():
            best, chosen = months, language
        if not np.isnan(best).any():
            break
    return best, chosen


def _midnights(year: Array, month: Array, day: Array) -> Array:
    """In seconds, with NaN for a day that the calendar lacks."""
    months = (12 * (year - _EPOCH_YEAR) + np.nan_to_num(month) - 1).astype(np.int64).view("datetime64[M]")
    first, next_first = (start.astype("datetime64[D]").view(np.int64) for start in (months, months + 1))
    is_valid = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= next_first - first)
    return np.where(is_valid, _DAY * (first + day - 1), np.nan)


def as_iso_dates(strings: pa.Array) -> pa.Array | None:
    """In microseconds, if every string is one."""
    return cast_or_none(strings, pa.timestamp("us"))


def are_compact_dates(numbers: Array) -> Array:
    """For each number: whether it is a date as 20230501 is, in a year that records are likely to have."""
    is_near = (numbers >= _COMPACT_DATES.start) & (numbers < _COMPACT_DATES.stop)
    year, month_and_day = np.divmod(np.where(is_near, numbers, 0).astype(np.int64), 10_000)
    is_date: Array = (np.floor(numbers) == numbers) & ~np.isnan(_midnights(year, *np.divmod(month_and_day, 100)))
    return is_date


def are_milliseconds(numbers: Array) -> bool:
    """Whether they count from 1970, as pandas writes dates in JSON. Seconds never grow as large."""
    sizes = np.abs(numbers[~np.isnan(numbers)])
    if not len(sizes) or sizes.max() >= _MILLISECONDS.stop or (sizes % 1).any():
        return False
    return bool(sizes.max() >= _MILLISECONDS.start or not (sizes % (MILLISECONDS_A_SECOND * _DAY)).any())


def seem_milliseconds(numbers: Array, is_named: bool) -> bool:
    """For a column that may be anything: they are midnights, or else are recent and it `is_named` like a date."""
    if not len(numbers) or not _MILLISECONDS.start <= np.abs(numbers).max() < _MILLISECONDS.stop:
        return False
    is_recent = _RECENT.start <= numbers.min() and numbers.max() < _RECENT.stop
    return not (numbers % (1 if is_named and is_recent else MILLISECONDS_A_SECOND * _DAY)).any()


def looks_like_date(strings: pa.Array, year_first: bool | None = None) -> pa.Array:
    """For each string: true, false, or null if it is blank."""
    dates, _ = _as_they_fit(strings, None, year_first)
    return pa.array(~np.isnan(np.fmax(*dates.moments.values())), mask=dates.is_blank)


def parse_dates(
    strings: pa.Array,
    day_first: bool | None,
    is_trained: bool = False,
    language: str | None = None,
    year_first: bool | None = None,
) -> tuple[pa.Array, Reading]:
    """Strings as seconds since 1970, and what they show of their spelling.

    `day_first` settles 01/02/2024 where the column itself does not. If it `is_trained`, the column cannot overrule it
    for such a cell. Months' names are first looked for in the `language`. `year_first` settles 24-03-15.
    """
    if (moments := as_iso_dates(strings)) is not None:
        return pc.divide(moments.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6), Reading()
    dates, year_first = _as_they_fit(strings, language, year_first)

    def unreadable(row: SupportsInt, problem: str, may_be_label: bool = False) -> UnreadableCell:
        return UnreadableCell(int(row), f'"{str(strings[int(row)]).strip()[:60]}" {problem}', may_be_label)

    failures = dates.failures
    possible = [order for order, failed in failures.items() if not failed.any()]
    if not possible:
        row = max(failed.argmax() for failed in failures.values())
        raise unreadable(row, "is not a date like the rest. Correct it or leave it empty.", may_be_label=True)
    if (strange := dates.in_strange_zone()) is not None:
        raise unreadable(strange, "has a zone that is not known, beside other zones. Give its offset, as in +05:30.")
    if year_first is None and day_first is None and (year_first := dates.may_be_year_first()):
        cure = f"If it has, give --dates year-first. If not, the day or the month is first. {_SAY_WHICH}"
        raise unreadable(dates.is_blank.argmin(), f"may have the year first. {cure}")
    two_ways = np.flatnonzero(np.abs(dates.moments[True] - dates.moments[False]) > 0)
    shown = possible[0] if len(possible) == 1 else day_first if len(two_ways) else None
    if len(two_ways) and (shown is None or (is_trained and shown != day_first)):
        clash = "" if shown is None else ", and other dates here are not in the order that the model was trained on"
        raise unreadable(two_ways[0], f"may have the day or the month first{clash}. {_SAY_WHICH}")
    reading = Reading(day_first=shown, language=dates.language, year_first=year_first)
    return pa.array(dates.moments[bool(shown)], mask=dates.is_blank), reading
