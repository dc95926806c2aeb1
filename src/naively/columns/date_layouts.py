"""Where the fields of a date stand in its shape, which is its spelling with 0 for every digit."""

import re
from typing import NamedTuple

from naively.columns.languages import DateWords, words_of

Span = tuple[int, int]

FULL_YEAR = 4
# A weekday and a month. More, around two small numbers, make a sentence.
_MOST_WORDS_OF_SHORT_DATE = 2
_HALVES = r"(?i:[ap]\.? ?m(?![a-y])\.?)"
_AFTERNOONS = ("p", "P", "午後", "下午", "오후")
_CLOCK = (
    r"(?P<half_before>午前|午後|上午|下午|오전|오후)? ?(?<![0.])(?P<hour>00?)"
    rf"(?:(?:[:h.]|[時时시] ?)(?P<minute>00)[分분]?"
    r"(?:[:. ]?(?P<second>00)(?:[.,:](?P<fraction>0+))?[秒초]?)?"
    rf"|(?= ?{_HALVES}))"
)
_ZONE = (
    r"(?: ?(?P<zone>[A-Z]{2,5}\b|[Zz]\b|(?i:utc|gmt)))?"
    r"(?: ?(?P<zone_sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?)?(?: [A-Z]{3,5}| ?\(\D+\))?"
)
_TIMES = (
    # After the date, or before its year as in C's asctime.
    re.compile(
        rf"(?<=[0 日])(?:[Tt_]|(?<=0000):|(?<= )|(?<=日)){_CLOCK}(?: ?(?P<half>{_HALVES}))?{_ZONE}(?=\D*$| 0000$)"
    ),
    re.compile(rf"^(?=00?:){_CLOCK}(?: ?(?P<half>{_HALVES}))?{_ZONE}(?=,? )"),
    # ISO 8601's basic format.
    re.compile(rf"(?<=^0{{8}})[T _-](?P<hour>00)(?P<minute>00)(?P<second>00)?(?:\.(?P<fraction>0+))?{_ZONE}$"),
)
_CLOCK_FIELDS = ("hour", "minute", "second", "fraction", "zone_hour", "zone_minute")
_NAMES_OF_UTC = ("UTC", "UT", "GMT", "WET", "Z")
# Hours east of UTC. Where regions share a name, RFC 5322 decides. Any other zone is read as a time without one is.
_ZONES = {
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "AKST": -9,
    "AKDT": -8,
    "HST": -10,
    "BRT": -3,
    "BST": 1,
    "WEST": 1,
    "CET": 1,
    "CEST": 2,
    "MEZ": 1,
    "MESZ": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "WAT": 1,
    "SAST": 2,
    "EAT": 3,
    "HKT": 8,
    "SGT": 8,
    "JST": 9,
    "KST": 9,
    "AWST": 8,
    "ACST": 9.5,
    "ACDT": 10.5,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
}
_YEAR_MARKS, _OTHER_MARKS = "年년", "月日월일"
_NUMERIC = re.compile(
    r"[^0]*(?:0000[-/. ]+00?[-/. ]+00?|00?([-/.]|\. )00?\1(?:00?|0000)|00?[-/. ]+00?[-/. ]+0000)[^0]*"
)
_NAME_BETWEEN = re.compile(r"0\W*[^\W\d]{3,}\W*0")
_COMPACT = {"year": (0, 4), "month": (4, 6), "day": (6, 8)}


class Layout(NamedTuple):
    # In bytes. With no "month" among them, one of the words must name it.
    spans: dict[str, Span]
    words: list[str]
    # Whether the day and the month may be the other way round.
    is_reversible: bool
    # The hours that a 12-hour clock adds.
    half_day: int | None
    zone_sign: int
    zone_hours: float
    # Its name, if that tells no offset; "UTC" for a zone that does; and nothing for no zone.
    reckoning: str

    def named_month(self, known: DateWords) -> int | None:
        """0 if the month is in digits, and None if the words are not a date's in this language."""
        others, month = list(self.words), 0
        if "month" not in self.spans:
            # The last, since "mar" is also Tuesday in French, Italian and Spanish.
            name = next((word for word in reversed(others) if word in known.months), None)
            if name is None:
                return None
            others.remove(name)
            month = known.months[name]
        return month if known.fillers.issuperset(others) else None


def layout_of(shape: str, year_first: bool) -> Layout | None:
    """None if no date has this shape. Whether its words are a date's is not asked here."""
    for time in (time for pattern in _TIMES for time in pattern.finditer(shape)):
        if layout := _layout(shape, time, year_first):
            return layout
    return _layout(shape, None, year_first)


def _layout(shape: str, time: re.Match[str] | None, year_first: bool) -> Layout | None:
    date = shape if time is None else shape[: time.start()] + " " * len(time[0]) + shape[time.end() :]
    words = words_of(re.sub(rf"(?<=0) ?[{_YEAR_MARKS}{_OTHER_MARKS}]", " ", date))
    if (spans := _date_spans(date, words, year_first)) is None:
        return None
    # Where dates are written with dots, the day leads.
    is_reversible = "month" in spans and spans["day"] < spans["year"] and date[spans["day"][1]] != "."
    clock = {} if time is None else {name: text for name, text in time.groupdict().items() if text}
    if time is not None:
        spans |= {name: time.span(name) for name in _CLOCK_FIELDS if name in clock}
    zone = "UTC" if "zone_sign" in clock else clock.get("zone", "").upper()
    half = clock.get("half") or clock.get("half_before")
    return Layout(
        spans={
            name: (len(shape[:start].encode()), len(shape[:stop].encode())) for name, (start, stop) in spans.items()
        },
        words=words,
        is_reversible=is_reversible,
        half_day=None if half is None else 12 * half.startswith(_AFTERNOONS),
        zone_sign=-1 if clock.get("zone_sign") == "-" else 1,
        zone_hours=_ZONES.get(zone, 0),
        reckoning="UTC" if zone in _ZONES or zone in _NAMES_OF_UTC else zone,
    )


def _date_spans(date: str, words: list[str], year_first: bool) -> dict[str, Span] | None:
    if date.rstrip() == "00000000":
        return dict(_COMPACT)
    runs = [run.span() for run in re.finditer("0+", date)]
    has_year_mark = any(mark in date for mark in _YEAR_MARKS)
    if len(runs) == 3 and (has_year_mark or words or _NUMERIC.fullmatch(date)):
        names = ["day", "month", "year"]
    elif len(runs) == 2 and words and ("0000" in date or len(words) <= _MOST_WORDS_OF_SHORT_DATE):
        names = ["day", "year"]
    else:
        return None
    widths = [stop - start for start, stop in runs]
    may_start_with_year = widths[-1] < FULL_YEAR and ("month" in names or bool(_NAME_BETWEEN.search(date)))
    if has_year_mark or widths[0] == FULL_YEAR or (year_first and may_start_with_year):
        names.reverse()
    allowed = {"day": (1, 2), "month": (1, 2), "year": (2, FULL_YEAR)}
    is_date = all(width in allowed[name] for name, width in zip(names, widths, strict=True))
    return dict(zip(names, runs, strict=True)) if is_date else None
