"""Rows under the names of the columns that are still part of the header: questions, units and types."""

import re
from collections.abc import Sequence

from naively.columns.table import fold_name
from naively.readers.likeness import Likeness, is_empty, is_figure, likenesses, values_in

_MOST_ROWS = 3
_QUALTRICS_ID = re.compile(r"""\{\s*["']ImportId["']\s*:""")
_SURVEYMONKEY_ANSWERS = frozenset({"Response", "Open-Ended Response"})
_ORANGE_TYPE = re.compile(r"c|continuous|n|numeric|d|discrete|categorical|s|string|text|t|time")
_ORANGE_FLAGS = re.compile(r"(?:(?:class|c|ignore|i|meta|m|weight|w)(?: +|$))*(?:[^ =]+=.*)?")
_DASHES = ("-", "--", "\N{EN DASH}", "\N{EM DASH}")
# A row of data can well have a rare value in two columns.
_FEWEST_STRANGE_CATEGORIES = 3


def count_subheaders(names: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """How many of the rows below the names are not data."""
    top = rows[:_MOST_ROWS]
    for count, row in enumerate(top, 1):
        if row and all(_QUALTRICS_ID.match(cell) for cell in row if cell) and not is_empty(row):
            return count
    if _are_orange_declarations(rows, len(names)):
        return 2
    for count, row in enumerate(top):
        # Files that were joined end to end have the same header again further down.
        below = [other for other in rows[count + 1 :] if other != row]
        if len(row) > len(names) or not _is_heading(names, row, likenesses(below, len(names))):
            return count
    return len(top)


def _are_orange_declarations(rows: Sequence[Sequence[str]], width: int) -> bool:
    """A row of types, each a word or a list of values, and then a row of flags."""
    if len(rows) < 2 or not rows[1] or not all(_ORANGE_FLAGS.fullmatch(cell.strip()) for cell in rows[1]):
        return False
    types = {at: cell.strip() for at, cell in enumerate(rows[0][:width]) if cell.strip() and " " not in cell.strip()}
    if not all(map(_ORANGE_TYPE.fullmatch, types.values())):
        return False
    if any("class" in cell.split() for cell in rows[1]):
        return True
    # These letters can be values too.
    columns = likenesses([row for row in rows[2:] if row != rows[0]], width)
    return bool(types) and not any(columns[at].has(cell) for at, cell in types.items())


def _is_heading(names: Sequence[str], row: Sequence[str], columns: Sequence[Likeness]) -> bool:
    # A name that is merged down over both rows says nothing new.
    cells = {at: cell for at, cell in values_in(row).items() if fold_name(cell) != fold_name(names[at])}
    if not cells:
        # A dash is how a row of units says that a column has none.
        marks = {at: cell.strip() for at, cell in enumerate(row) if cell.strip()}
        return bool(marks) and all(mark in _DASHES and not columns[at].has(mark) for at, mark in marks.items())
    if 0 not in cells and columns[0].is_filled and _names_parts(names, cells, columns):
        return True
    if any(columns[at].has(cell) for at, cell in cells.items() if not is_figure(cell)):
        return False
    figures = sum(map(is_figure, cells.values()))
    words = [at for at, cell in cells.items() if not is_figure(cell)]
    if 2 * figures >= len(cells):
        return False
    among_figures = [columns[at].holds_figures for at in words]
    if figures or any(among_figures):
        return sum(among_figures) > figures
    strange = [cell for at, cell in cells.items() if columns[at].holds_categories]
    are_titles = len(strange) >= _FEWEST_STRANGE_CATEGORIES and any(" " in cell for cell in strange)
    return are_titles or any(cell.endswith("?") for cell in strange)


def _names_parts(names: Sequence[str], cells: dict[int, str], columns: Sequence[Likeness]) -> bool:
    """As under a question that spans several columns. Such a name is often the very value that its column holds."""
    if any(cell in _SURVEYMONKEY_ANSWERS and not columns[at].has(cell) for at, cell in cells.items()):
        return True
    unnamed = {at for at, name in enumerate(names) if at and not name.strip()}
    outside = [at for at in cells if at not in unnamed and at + 1 not in unnamed]
    return bool(unnamed) and unnamed <= cells.keys() and not outside and not any(map(is_figure, cells.values()))


def with_parts_named(names: Sequence[str], parts: Sequence[str]) -> list[str]:
    """A column with no name of its own is called after the nearest name to its left, and its cell in the next row."""
    whole = ""
    completed = list(names)
    for at, (name, part) in enumerate(zip(names, parts, strict=False)):
        whole = name.strip() or whole
        if not name.strip() and part.strip():
            completed[at] = f"{whole} - {part.strip()}" if whole else part
    return completed
