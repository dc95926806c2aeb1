"""Deciding what kind of data a column holds."""

import re
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from functools import cache, lru_cache
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import Array, as_numpy
from naively.columns.dates import (
    MILLISECONDS_A_SECOND,
    are_compact_dates,
    as_iso_dates,
    looks_like_date,
    seem_milliseconds,
)
from naively.columns.numbers import as_truths, cast_or_none, is_blank, looks_like_number, without_blanks
from naively.columns.reading import Kind, floats, is_date, is_string, read, spell_levels
from naively.columns.table import Name, Table

MOST_JUDGED = 2000
# Fewer rows than these can be all different by chance.
_FEWEST_FOR_NAMED_ID, _FEWEST_NUMBERED, FEWEST_FOR_ID = 3, 8, 50
_ID_WORDS = frozenset({"id", "uuid", "guid", "key", "index", "idx", "row", "rowid", "unnamed"})
_CODE_WORDS = _ID_WORDS | {"no", "nr", "number", "zip", "sku"}
_DATE_WORDS = frozenset({"dt", "dob", "data", "dia", "jour", "born", "birth", "created", "updated", "posted"})
_TIME_WORDS = frozenset({"at", "modified", "time", "timestamp", "ts", "when"})
_DATE_STEMS = re.compile("(?i)date|day|datum|dato|tag$|fecha|tarih|ymd|yymmdd|дата|日|날짜|일자")
_LEAST_VARIETY_OF_IDS = 0.9
# So many different phrases are text, however often some of them come again.
_MANY_PHRASES = 300
_HAS_NUMBER = r"\p{Nd}|^[-+]?(?i:inf|infinity)$"
_MAY_BE_NUMBER = re.compile(r"\d|(?i:inf)")
_LONGEST_JUDGED, _FEW_VALUES = 200, 64
# Among fewer different numbers or dates, a word is no slip.
_FEWEST_BESIDE_SLIPS = 10
# TOP10 or CF-123, whose letters happen to be a currency's, and a version such as 3.9.12.
_CODES = (r"[A-Za-z]+-?\d+", r"\d\.\d\d?\.\d\d")
_SORT_CODE = r"\d\d?-\d\d?-\d\d"
_UNSPACED_PAIR = r"[\p{Han}\p{Hiragana}\p{Katakana}]{2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{5}"


class SetAside(StrEnum):
    """Why a column is not read."""

    EMPTY = "empty"
    ID = "id"
    IGNORED = "ignored"


def infer_kind(table: Table, name: Name, has_family: bool = False) -> Kind | SetAside:
    """A column whose family the user chose is never an id, and its true and false may serve as 1 and 0."""
    may_be_id = table.is_named and not has_family and len(table.names) > 1
    if name in table.texts:
        return Kind.TEXT
    if name in table.categories and not has_family:
        return Kind.CATEGORY
    if table.is_sparse:
        return Kind.COUNTS
    if table.matrix is not None and (table.matrix.dtype.kind != "b" or has_family):
        return _kind_of_numbers(lambda: table.matrix[:, table.positions[name]], name, may_be_id, has_family)
    column = table.column(name)
    if _holds_strings(column.type) and column.null_count < len(column):
        # How they are stored says that they are no numbers, but not whether they are sentences.
        some = _some_of(column)
        cells = spell_levels(some.dictionary_decode() if pa.types.is_dictionary(some.type) else some)
        strings = replace(table, n_rows=len(cells), fetch=lambda _: cells)
        return Kind.TEXT if infer_kind(strings, name, has_family) is Kind.TEXT else Kind.CATEGORY
    is_number = (
        pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)
    )
    if has_family and (is_number or pa.types.is_boolean(column.type)):
        return Kind.NUMBER
    if column.null_count == len(column):
        return SetAside.EMPTY
    if is_string(column.type):
        return _kind_of_strings(table, name, may_be_id, has_family)
    if pa.types.is_temporal(column.type):
        return Kind.DATE if is_date(column.type) else Kind.NUMBER
    if is_number:
        return _kind_of_numbers(lambda: floats(column), name, may_be_id, has_family)
    return Kind.CATEGORY


def _some_of(column: pa.Array) -> pa.Array:
    """The cells to judge by. They are spread over the whole column, because files are often sorted."""
    return column.take(_spread(len(column))) if len(column) > MOST_JUDGED else column


@lru_cache(1)
def _spread(n_rows: int) -> pa.Array:
    return pa.array(np.linspace(0, n_rows - 1, MOST_JUDGED).astype(np.int64))


def _holds_strings(kind: pa.DataType) -> bool:
    """As a dictionary or as bytes."""
    is_dictionary = pa.types.is_dictionary(kind) and is_string(kind.value_type)
    return bool(is_dictionary or pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _words_of(name: Name) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))]


def _named_like_id(name: Name) -> bool:
    words = _words_of(name)
    return not words or words[0] in ("id", "unnamed") or words[-1] in _ID_WORDS


def _named_like_date(name: Name) -> bool:
    return bool(_DATE_STEMS.search(str(name))) or not (_DATE_WORDS | _TIME_WORDS).isdisjoint(_words_of(name))


def named_like_code(name: Name) -> bool:
    """Whether its numbers may be names and not amounts."""
    words = _words_of(name)
    return bool(words) and (words[-1] in _CODE_WORDS or words[-1].endswith(("id", "code")) or words[0] == "id")


def has_repeats(table: Table, name: Name) -> bool:
    """Whether so many of its values come again that it can be no id."""
    cells = _some_of(table.column(name)).drop_null()
    return len(pc.unique(cells)) < _LEAST_VARIETY_OF_IDS * len(cells)


def _kind_of_numbers(values: Callable[[], Array], name: Name, may_be_id: bool, has_family: bool) -> Kind | SetAside:
    values = cache(values)
    if not has_family and isinstance(name, str) and _are_dates(values(), name):
        return Kind.DATE
    return SetAside.ID if may_be_id and _numbers_are_ids(values(), name) else Kind.NUMBER


def _are_dates(values: Array, name: Name) -> bool:
    """As 20230501 is, or in milliseconds since 1970."""
    is_named = _named_like_date(name)
    # Nearly every other column is ruled out by its first rows.
    if not is_named and any(value % MILLISECONDS_A_SECOND > 0 for value in values[:FEWEST_FOR_ID].tolist()):
        return False
    present = (numbers := values.astype(np.float64))[~np.isnan(numbers)]
    if is_named and len(present) and are_compact_dates(present).all():
        return True
    return seem_milliseconds(present, is_named and not named_like_code(name))


def _numbers_are_ids(values: Array, name: Name) -> bool:
    """Whole, all different, and either named like an id or counting the rows."""
    is_named = _named_like_id(name) and not str(name).isdecimal()
    fewest = _FEWEST_FOR_NAMED_ID if is_named else _FEWEST_NUMBERED if named_like_code(name) else FEWEST_FOR_ID
    if len(values) < fewest:
        return False
    head = [value for value in values[:FEWEST_FOR_ID].tolist() if value == value]
    if (
        len(head) < _FEWEST_FOR_NAMED_ID
        or len(set(head)) < len(head)
        or not all(float(value).is_integer() for value in head)
    ):
        return False
    ordered = np.sort(values[~np.isnan(values)].astype(np.float64))
    steps = np.diff(ordered)
    return bool(steps.min() >= 1 and (is_named or (ordered[0] in (0, 1) and steps.max() == 1)))


def _kind_of_strings(table: Table, name: Name, may_be_id: bool, has_family: bool) -> Kind | SetAside:
    column = table.column(name)
    present = column.drop_null() if column.null_count else column
    # Long cells are judged by their start.
    n_judged, (values, counts) = min(len(present), MOST_JUDGED), pc.value_counts(_some_of(present)).flatten()
    values = pc.utf8_slice_codeunits(values, 0, _LONGEST_JUDGED) if values.nbytes > _LONGEST_JUDGED else values
    if has_family and as_truths(values) is not None:
        return Kind.NUMBER
    strings = values.to_pylist()
    if _may_be_figures(strings) and (
        kind := _kind_of_figures(table, name, values, as_numpy(counts), may_be_id, has_family)
    ):
        return kind
    variety = len(values) / n_judged
    if not (words := _mean_words(strings)):
        return Kind.TEXT if has_family else SetAside.EMPTY
    is_varied = variety > 0.5 or len(values) >= _MANY_PHRASES
    is_alone = len(table.names) == 1
    if words >= (2 if is_alone else 6 if n_judged >= 200 else 4) or (words >= 1.8 and is_varied):
        return Kind.TEXT if len(values) > 1 or n_judged == 1 or is_alone else Kind.CATEGORY
    fewest = _FEWEST_FOR_NAMED_ID if _named_like_id(name) else FEWEST_FOR_ID
    if table.is_named and variety == 1 and (len(present) >= fewest or _number_the_rows(present.to_pylist())):
        is_code = _named_like_id(name) or pc.mean(pc.match_substring_regex(values, r"\d")).as_py() > 0.9
        if pc.count_distinct(present).as_py() == len(present):
            # Names or addresses that never repeat are useless as categories, but their parts can tell.
            return SetAside.ID if is_code and may_be_id else Kind.TEXT
    return Kind.CATEGORY


def _may_be_figures(strings: list[str]) -> bool:
    """A quick test that numbers and dates pass. Arrow compiles its patterns for every call, which is far slower."""
    if len(strings) > _FEW_VALUES:
        return True
    are_words = [not _MAY_BE_NUMBER.search(string) for string in strings]
    if sum(are_words) <= len(strings) - _FEWEST_BESIDE_SLIPS:
        return True
    return not all(are_words) and all(map(is_blank, compress(strings, are_words)))


def _kind_of_figures(
    table: Table, name: Name, values: pa.Array, counts: Array, may_be_id: bool, has_family: bool
) -> Kind | SetAside | None:
    """If these distinct strings are numbers or dates."""
    if as_iso_dates(values) is not None:
        return Kind.DATE
    filled = without_blanks(values)
    if _nearly_all(pc.match_substring_regex(filled, _HAS_NUMBER), counts) and not _are_codes(filled, name):
        if cast_or_none(filled, pa.float64()) is not None or _nearly_all(looks_like_number(values), counts):
            return _kind_of_numbers(lambda: read(table, [name], Kind.NUMBER)[:, 0], name, may_be_id, has_family)
        if _nearly_all(looks_like_date(values, table.origin.year_first), counts):
            return Kind.DATE
    return None


def _mean_words(strings: list[str]) -> float:
    joined = " ".join(strings)
    n_words = len(joined.encode().split())
    # Just compiling the pattern of scripts costs more than a small column's whole fit.
    if not joined.isascii():
        n_words += pc.count_substring_regex(joined, _UNSPACED_PAIR).as_py()
    return n_words / len(strings)


def _number_the_rows(values: list[str]) -> bool:
    """As D1, D2, D3 and so on do in a textbook's table."""
    stem = values[0].removesuffix("1")
    return len(values) >= _FEWEST_NUMBERED and values == [f"{stem}{row + 1}" for row in range(len(values))]


def _nearly_all(matches: pa.Array, counts: Array) -> bool:
    """Whether these distinct values all match, but for what look like slips. Reading the column reports those."""
    verdicts = floats(matches)
    good, bad = verdicts == 1, verdicts == 0
    if not bad.any():
        return bool(good.any())
    share = counts[bad].sum() / counts[good | bad].sum()
    return bool(good.sum() >= _FEWEST_BESIDE_SLIPS and (share <= 0.01 or (share <= 0.1 and bad.sum() <= 2)))


def _are_codes(values: pa.Array, name: Name) -> bool:
    """Whether their digits are no quantity and no date, though they could be read as one."""
    patterns = [*_CODES, _SORT_CODE] if named_like_code(name) else _CODES
    has_leading_zero = pc.any(pc.match_substring_regex(values, r"^0\d+$")).as_py()
    return bool(has_leading_zero or pc.all(pc.match_substring_regex(values, f"^({'|'.join(patterns)})$")).as_py())
