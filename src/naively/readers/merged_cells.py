"""Cells of a spreadsheet that are merged downwards, as a label is over all the rows that it stands for."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

# The (row, column) of the top left cell and of the bottom right one.
Range = tuple[tuple[int, int], tuple[int, int]]

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def fill_down(rows: list[list[Any]], ranges: Iterable[Range]) -> None:
    """Only downwards: what is merged across is a title or a note, and no value of the other columns."""
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]


def ranges_in_opendocument(path: Path, sheet: str) -> Iterator[Range]:
    """Calamine gives those of Excel's formats only."""
    row = 0
    is_wanted = False
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for event, element in iterparse(content, ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                is_wanted = element.get(f"{_TABLE}name") == sheet
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                if is_wanted:
                    yield from _ranges_from(element, row)
                    row += _count(element, "rows-repeated")
                element.clear()


def _ranges_from(cells: Any, row: int) -> Iterator[Range]:
    column = 0
    for cell in cells:
        if (height := _count(cell, "rows-spanned")) > 1:
            yield (row, column), (row + height - 1, column)
        column += _count(cell, "columns-repeated")


def _count(element: Any, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
