"""Numbers as people type them: 1,234.5, 1.234,5, $(5), 12%, 40 mm, and the many spellings of "no value"."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.arrays import as_numpy
from naively.columns import units
from naively.columns.characters import plain
from naively.columns.table import Reading

# What files put in a cell that has no value. A column of numbers or dates can afford to recognise more.
BLANKS = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
_BLANKS_AMONG_NUMBERS = (*BLANKS, "na", "none", "nil", "nat", "unknown", "missing", "-", "--", "–", "—", ".", "#div/0!")
FOLDED_BLANKS = sorted({blank.lower() for blank in _BLANKS_AMONG_NUMBERS})

_SAY_WHICH = 'Say which with --decimal "," or --decimal "."; in Python, convert the column to numbers.'
_CELLS_LOOKED_AT = 200
_CELLS_TRIED = 16
_NOTHING_KNOWN = Reading()
_OTHER_GROUPING = " '"
# No unit has more plurals and abbreviations, so the libraries need not be asked.
_MOST_SPELLINGS = 8
# In Rs.50 the dot ends an abbreviation, and in $.50 it starts the number.
_BEFORE = r"\D*[A-Za-z/\x{370}-\x{1fff}]\.|\D*?"
_DIGITS = r"[.,]?\d(?:[\d., ']*\d)?(?:[.,]?[eE][-+]?\d+)?|(?i:infinity|inf)"
# A unit may end in a power, as m2 does.
_PARTS = rf"^(?P<before>{_BEFORE})(?P<digits>{_DIGITS})(?P<after>\D*|\D*m[23])$"


def _pattern(decimal: str, grouping: str) -> str:
    # Groups of two are the Indian lakh and crore.
    whole = (
        rf"(\d+|[1-9]\d{{0,2}}([{grouping}{_OTHER_GROUPING}]\d{{3}})+|[1-9]\d?([{grouping}]\d\d)+[{grouping}]\d{{3}})"
    )
    return rf"^(({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_blank(string: str) -> bool:
    """Whether it stands for no value."""
    return string.strip().lower() in FOLDED_BLANKS


def without_blanks(strings: pa.Array) -> pa.Array:
    """Trimmed strings, with null for each that stands for no value."""
    trimmed = pc.utf8_trim_whitespace(strings)
    blanks = pa.array(FOLDED_BLANKS, trimmed.type)
    return pc.if_else(pc.is_in(pc.ascii_lower(trimmed), blanks), None, trimmed)


def cast_or_none(strings: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Arrow's own reading, if it has one for every string."""
    try:
        # It goes on to the end after a failure, and slowly, so the start is tried first.
        start = strings[:_CELLS_TRIED].cast(kind)
        return start if len(start) == len(strings) else strings.cast(kind)
    except pa.ArrowInvalid:
        return None


class _Amounts:
    """Strings split into their digits and the frame around those. A column has few frames, so Python can read each."""

    def __init__(self, strings: pa.Array) -> None:
        self._cells = without_blanks(plain(strings)).cast(pa.string())
        before, self.digits, after = pc.extract_regex(self._cells, _PARTS).flatten()
        has_cents = pc.match_substring_regex(self.digits, r"[.,]\d\d$")
        middle = pc.if_else(has_cents, units.WITH_CENTS, units.WITHOUT_CENTS)
        self._frames = pc.binary_join_element_wise(before, middle, after, "").dictionary_encode()
        self.fits = {mark: self._verdicts(pc.match_substring_regex(self.digits, _PATTERNS[mark])) for mark in _PATTERNS}

    def _verdicts(self, truths: pa.Array) -> pa.Array:
        """Null for the blanks alone."""
        return pc.if_else(self._cells.is_valid(), truths.fill_null(False), None)

    def _by_cell(self, by_frame: list[object], kind: pa.DataType) -> pa.Array:
        return pa.array(by_frame, kind).take(self._frames.indices)

    @cached_property
    def _affixes(self) -> list[units.Affixes | None]:
        return [units.affixes_of(frame) for frame in self._frames.dictionary.to_pylist()]

    @cached_property
    def _are_not_zero(self) -> pa.Array:
        """Zero is often written without a unit or a side."""
        return pc.match_substring_regex(self.digits, "[1-9]")

    @cached_property
    def unit(self) -> str:
        """The commonest one, or nothing. Unless it is money, most cells must have it, since 12 B may be a flat."""
        with_unit = {frame: affixes for frame, affixes in enumerate(self._affixes) if affixes and affixes.unit}
        if not with_unit:
            return ""
        frames = self._frames.indices.filter(self._are_not_zero)
        by_frame = np.bincount(as_numpy(frames), minlength=len(self._affixes))
        counts: Counter[str] = Counter()
        for frame, affixes in with_unit.items():
            counts[affixes.unit] += by_frame[frame]
        ((unit, _),) = counts.most_common(1)
        if len(counts) > _MOST_SPELLINGS or not any(one.is_plausible for one in with_unit.values()):
            return ""
        # Beside bare numbers, 5m is five million.
        least = len(frames) if len(unit) == 1 and unit.isalpha() else len(frames) / 2
        return unit if units.is_currency(unit) or (counts.total() >= least and units.is_unit(unit)) else ""

    def have_unit(self, unit: str) -> pa.Array:
        """For each string: whether it has a proper sign, and this unit or none."""

        def agrees(affixes: units.Affixes | None) -> bool:
            if affixes is None or not affixes.unit:
                return affixes is not None
            return bool(unit) and affixes.is_plausible and units.are_same(unit, affixes.unit)

        return self._verdicts(self._by_cell(list(map(agrees, self._affixes)), pa.bool_()))

    def is_credit_negative(self, has_had_bare: bool) -> bool | None:
        """It is if CR alone tells some amounts from the rest. None if no cell says its side."""
        spellings = {(affixes.sign, affixes.has_side) for affixes in self._affixes if affixes}
        if not any(has_side for _, has_side in spellings):
            return None
        if any(sign < 0 for sign, _ in spellings):
            return False
        is_bare = self._by_cell([one and not one.has_side for one in self._affixes], pa.bool_())
        return has_had_bare or bool(pc.any(pc.and_(is_bare, self._are_not_zero)).as_py())

    def values(self, mark: str, is_credit_negative: bool) -> pa.Array:
        digits = self.digits
        for grouping in _OTHER_GROUPING + ("," if mark == "." else "."):
            digits = pc.replace_substring(digits, grouping, "")
        sizes = pc.replace_substring(digits, ",", ".").cast(pa.float64())

        def divisor(affixes: units.Affixes) -> int:
            sign = -affixes.sign if affixes.has_side and is_credit_negative else affixes.sign
            return sign * (100 if affixes.unit == units.PERCENT else 1)

        return pc.divide(sizes, self._by_cell([one and divisor(one) for one in self._affixes], pa.float64()))


def looks_like_number(strings: pa.Array) -> pa.Array:
    """For each string: true, false, or null if it is blank. One in another unit than the rest is false."""
    amounts = _Amounts(strings)
    return pc.and_(pc.or_(*amounts.fits.values()), amounts.have_unit(amounts.unit))


def as_truths(strings: pa.Array) -> pa.Array | None:
    """Ones and zeros, if every string is true, false, yes, no or blank."""
    cleaned = pc.ascii_lower(without_blanks(strings))
    places = pc.index_in(cleaned, pa.array(["false", "true", "no", "yes"], strings.type))
    is_all = places.null_count == cleaned.null_count < len(strings)
    return pc.bit_wise_and(places, 1).cast(pa.float64()) if is_all else None


def decimal_mark(columns: Iterable[pa.Array]) -> str | None:
    """The decimal mark, if the columns of numbers show which it is."""
    marks = set()
    for strings in columns:
        marked = strings.filter(pc.match_substring_regex(strings, "[.,．，٫]"))
        if not len(marked) or ("." in marks and cast_or_none(marked, pa.float64()) is not None):
            continue
        amounts = _Amounts(strings)
        fits = [mark for mark, fit in amounts.fits.items() if pc.all(fit).as_py()]
        if len(fits) == 1 and pc.all(amounts.have_unit(amounts.unit)).as_py():
            marks.add(fits[0])
    return marks.pop() if len(marks) == 1 else None


class UnreadableCell(ValueError):
    """A string is not what its column's kind asks for. The caller knows the column, and words the message."""

    def __init__(self, row: int, problem: str, may_be_label: bool = False) -> None:
        super().__init__(problem)
        self.row, self.may_be_label = row, may_be_label


def parse_numbers(
    strings: pa.Array, decimal: str | None, is_trained: bool = False, known: Reading = _NOTHING_KNOWN
) -> tuple[pa.Array, Reading]:
    """Strings as float64, and what they show of their spelling.

    `decimal` settles "1,234" where the column itself does not; None means that nothing does. If it `is_trained`, the
    column cannot overrule it for such a cell. Nor can it overrule a unit or a sign that is `known`.
    """
    if decimal != "," and (values := cast_or_none(strings, pa.float64())) is not None:
        return values, Reading(decimal="." if _has_marks(strings) else None)
    is_plain = decimal == "," and not pc.any(pc.match_substring(strings, ".")).as_py()
    if is_plain and (values := cast_or_none(pc.replace_substring(strings, ",", "."), pa.float64())) is not None:
        return values, Reading(decimal=",")
    if (truths := as_truths(strings)) is not None:
        return truths, Reading()
    amounts = _Amounts(strings)
    digits, fits = amounts.digits, amounts.fits
    scores = {mark: pc.sum(fit).as_py() or 0 for mark, fit in fits.items()}
    if (
        scores["."] == scores[","]
        and decimal is None
        and (row := pc.index(pc.match_substring(digits, ","), True).as_py()) >= 0
    ):
        raise UnreadableCell(row, f'the comma in "{strings[row]}" may mark decimals or thousands. {_SAY_WHICH}')
    mark = max(scores, key=lambda mark: (scores[mark], mark == (decimal or ".")))
    if is_trained and mark != decimal:
        fits_both = pc.and_(pc.and_(*fits.values()), pc.match_substring_regex(digits, "[.,]"))
        if (row := pc.index(fits_both, True).as_py()) >= 0:
            clash = f'the model was trained with the decimal mark "{decimal}", but other cells here have "{mark}"'
            raise UnreadableCell(row, f'"{strings[row]}" can be read two ways: {clash}. {_SAY_WHICH}')
    unit = known.unit or amounts.unit
    if (row := pc.index(pc.and_(fits[mark], amounts.have_unit(unit)), False).as_py()) >= 0:
        rest = f'the rest, which are in "{unit}"' if unit else "the rest"
        problem = f'"{str(strings[row])[:60]}" is not a number like {rest}. Correct it or leave it empty.'
        raise UnreadableCell(row, problem, may_be_label=True)
    if (is_negative := known.is_credit_negative) is None:
        is_negative = amounts.is_credit_negative(has_had_bare=known.decimal is not None)
    shown = mark if mark == "," or _has_marks(digits) else None
    return amounts.values(mark, bool(is_negative)), Reading(shown, unit=unit or None, is_credit_negative=is_negative)


def _has_marks(strings: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(strings[:_CELLS_LOOKED_AT], "[.,]")).as_py())
