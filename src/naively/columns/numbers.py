"""Numbers as people type them: 1234.5, 1,234.5, 1.234,5, $5, 12%, and the many spellings of "no value"."""

from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

# What files put in a cell that has no value. A column of numbers or dates can afford to recognise more.
BLANKS = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
_BLANKS_AMONG_NUMBERS = (*BLANKS, "na", "none", "nil", "nat", "unknown", "missing", "-", "--", "–", "—", ".", "#div/0!")

_SAY_WHICH = 'Say which with --decimal "," or --decimal "."; in Python, convert the column to numbers.'
_CELLS_LOOKED_AT = 200
_ORNAMENTS = r"^[$€£¥₹]\s*|[\s\x{a0}\x{202f}]*[$€£¥₹%]$"
_OTHER_GROUPING = r" '’\x{a0}\x{202f}"


def _pattern(decimal: str, grouping: str) -> str:
    # Groups of two are the Indian lakh and crore.
    whole = (
        rf"(\d+|[1-9]\d{{0,2}}([{grouping}{_OTHER_GROUPING}]\d{{3}})+|[1-9]\d?([{grouping}]\d\d)+[{grouping}]\d{{3}})"
    )
    return rf"^[-+]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def without_blanks(strings: pa.Array) -> pa.Array:
    """Trimmed strings, with null for each that stands for no value."""
    trimmed = pc.utf8_trim_whitespace(strings)
    blanks = pa.array([blank.lower() for blank in _BLANKS_AMONG_NUMBERS], trimmed.type)
    return pc.if_else(pc.is_in(pc.ascii_lower(trimmed), blanks), None, trimmed)


def _bare(strings: pa.Array) -> pa.Array:
    signed = pc.replace_substring(without_blanks(strings), "−", "-")
    signed = pc.replace_substring_regex(signed, r"^\((.+)\)$", r"-\1")
    signed = pc.replace_substring_regex(signed, r"^-[$€£¥₹]", "-")
    return pc.replace_substring_regex(signed, _ORNAMENTS, "")


def _fits(bare: pa.Array) -> dict[str, pa.Array]:
    return {mark: pc.match_substring_regex(bare, pattern) for mark, pattern in _PATTERNS.items()}


def looks_like_number(strings: pa.Array) -> pa.Array:
    """For each string: true, false, or null if it is blank."""
    return pc.or_(*_fits(_bare(strings)).values())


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
        fits = [mark for mark, fit in _fits(_bare(strings)).items() if pc.all(fit).as_py()]
        if len(fits) == 1:
            marks.add(fits[0])
    return marks.pop() if len(marks) == 1 else None


class UnreadableCell(ValueError):
    """A string is not what its column's kind asks for. The caller knows the column, and words the message."""

    def __init__(self, row: int, problem: str, may_be_label: bool = False) -> None:
        super().__init__(problem)
        self.row, self.may_be_label = row, may_be_label


def parse_numbers(strings: pa.Array, decimal: str | None, is_trained: bool = False) -> tuple[pa.Array, str | None]:
    """Strings as float64, and their decimal mark if they have one.

    `decimal` settles "1,234" where the column itself does not; None means that nothing does. If it `is_trained`, the
    column cannot overrule it for such a cell.
    """
    if decimal != ",":
        with suppress(pa.ArrowInvalid):
            return strings.cast(pa.float64()), "." if _has_marks(strings) else None
    if (truths := as_truths(strings)) is not None:
        return truths, None
    bare = _bare(strings)
    fits = _fits(bare)
    scores = {mark: pc.sum(fit).as_py() or 0 for mark, fit in fits.items()}
    if (
        scores["."] == scores[","]
        and decimal is None
        and (row := pc.index(pc.match_substring(bare, ","), True).as_py()) >= 0
    ):
        raise UnreadableCell(row, f'the comma in "{strings[row]}" may mark decimals or thousands. {_SAY_WHICH}')
    mark = max(scores, key=lambda mark: (scores[mark], mark == (decimal or ".")))
    if is_trained and mark != decimal:
        fits_both = pc.and_(pc.and_(*fits.values()), pc.match_substring_regex(bare, "[.,]"))
        if (row := pc.index(fits_both, True).as_py()) >= 0:
            clash = f'the model was trained with the decimal mark "{decimal}", but other cells here have "{mark}"'
            raise UnreadableCell(row, f'"{strings[row]}" can be read two ways: {clash}. {_SAY_WHICH}')
    if (row := pc.index(fits[mark], False).as_py()) >= 0:
        raise UnreadableCell(
            row, f'"{str(strings[row])[:60]}" is not a number like the rest. Correct it or leave it empty.', True
        )
    digits = pc.replace_substring_regex(bare, f"[{',' if mark == '.' else '.'}{_OTHER_GROUPING}]", "")
    values = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    is_percentage = pc.ends_with(pc.utf8_rtrim_whitespace(strings), "%")
    shown = mark if mark == "," or _has_marks(bare) else None
    return pc.if_else(is_percentage, pc.divide(values, 100.0), values), shown


def _has_marks(strings: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(strings[:_CELLS_LOOKED_AT], "[.,]")).as_py())
