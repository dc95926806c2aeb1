"""Giving each value of a column one code, which decides its key in all of the column's tables.

The model's own encoders then read one example of each code, so an export repeats none of their rules.
"""

import unicodedata
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from naively.columns.numbers import BLANKS
from naively.columns.spans import Spans
from naively.columns.table import Name
from naively.columns.tidying import as_any_front_gives
from naively.export.formula import Formula, Step, apply
from naively.scoring.encoders import CYCLES, Bins, Categories, Codes, Encoder

# What an export trims from a category.
SPACES = " \t\r\n\xa0"
UNSEEN, BLANK = range(2)
# The model trims this, and no file reader leaves it in a value.
_PADDING = "\u2003"
_NEVER_A_VALUE = "\uffff"
# The number after 0 is too small for databases to read.
_NEXT_TO_ZERO = 1e-200
_HOUR, _DAY = 3600, 86_400
# Steps of this many seconds from 1970 fall once in each place of the cycle.
_STRIDES = {"hour": _HOUR, "weekday": _DAY, "month": 31 * _DAY}
_DAYS_IN_4_YEARS, _DAYS_IN_400_YEARS, _DAYS_IN_5_MONTHS = 1461, 146_097, 153
# A year that starts in March ends with its leap day.
_DAYS_FROM_MARCH_OF_YEAR_0, _MARCH = 719_468, 2


class Codebook(NamedTuple):
    """A text's code is in `exact`; or else in `loose`, once trimmed and in lower case; or else BLANK or UNSEEN.

    Digits in `loose` may also have zeros before them, and a point and zeros after.
    """

    exact: dict[str, int]
    loose: dict[str, int]


class Coded(NamedTuple):
    code: Formula
    # The column's data, as an encoder takes it, with a row for each code.
    examples: Any


def coded_category(name: Name, encoders: Sequence[Encoder]) -> Coded:
    names = (one.names(np.arange(len(one.vocabulary))) for one in encoders if isinstance(one, Categories))
    known = list(dict.fromkeys(chain(*names)))
    forms = as_any_front_gives(pa.array(known, pa.large_string())).to_pylist()
    loose = {form: value for form, value in zip(forms, known, strict=True) if form}
    exact = dict.fromkeys([*known, *BLANKS, *(other for value in known for other in _beyond_ascii(value))])
    examples = [_NEVER_A_VALUE, "", *exact, *(_PADDING + value for value in loose.values())]
    codes = iter(range(BLANK + 1, len(examples)))
    codebook = Codebook({text: next(codes) for text in exact}, {form: next(codes) for form in loose})
    # The model reads every category in its composed form.
    spans = Spans.of_bytes(unicodedata.normalize("NFC", text).encode() for text in examples)
    return Coded(Formula(Step.CATEGORY, 1, detail=(name, codebook)), spans)


def _beyond_ascii(value: str) -> list[str]:
    """The likely spellings that a database which folds only ASCII would miss."""
    if value.isascii():
        return []
    cases = value, value.lower(), value.upper(), value.title(), value.capitalize()
    return [unicodedata.normalize(form, text) for text in cases for form in ("NFC", "NFD")]


def coded_number(values: Formula, encoders: Sequence[Encoder]) -> Coded:
    """Its ranges are cut wherever any of the encoders changes its key."""
    cuts = [np.array([-np.inf]), *(encoder.edges for encoder in encoders if isinstance(encoder, Bins))]
    for encoder in encoders:
        if isinstance(encoder, Codes):
            known = encoder.vocabulary.packed()[0].view("<f8")
            cuts += [known, np.where(known == 0, _NEXT_TO_ZERO, np.nextafter(known, np.inf))]
    edges = np.unique(np.concatenate(cuts))
    return Coded(Formula(Step.BIN, 1, [values], edges), np.append(np.nan, edges)[:, None])


def coded_date_part(moments: Formula, cycle: str) -> Coded:
    # The model drops a fraction of a second towards 1970.
    seconds = moments.if_above(0, 1, -1) * apply(Step.FLOOR, apply(Step.ABS, moments))
    count = _month_of(seconds // _DAY) if cycle == "month" else seconds // _STRIDES[cycle]
    size = len(CYCLES[cycle])
    examples = np.append(np.nan, _STRIDES[cycle] * np.arange(size))
    return Coded(moments.if_gap(0, count % size + 1), examples[:, None])


def _month_of(days: Formula) -> Formula:
    """Counted from January, but 12 and 13 for the first two (Neri and Schneider, 2023)."""
    day_of_century = (4 * (days + _DAYS_FROM_MARCH_OF_YEAR_0) + 3) % _DAYS_IN_400_YEARS // 4
    day_of_year = (4 * day_of_century + 3) % _DAYS_IN_4_YEARS // 4
    return (5 * day_of_year + 2) // _DAYS_IN_5_MONTHS + _MARCH
