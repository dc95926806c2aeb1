"""Excel and OpenDocument spreadsheets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from naively.columns.table import fold_name
from naively.errors import InputError, suggest
from naively.readers.footers import find_footer, without_rows
from naively.readers.layout import MOST_TITLE_ROWS, ROWS_TO_JUDGE, find_header
from naively.readers.merged_cells import fill_down, ranges_in_opendocument
from naively.readers.request import Request, Rows
from naively.readers.typed_in import ROWS_A_PIECE, as_cell, columns_as_rows


def read_sheet(path: Path, request: Request) -> Iterator[Rows]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        cells = _cells_of(book, _choose_sheet(book, request), path)
    except (CalamineError, ParseError) as error:
        raise InputError(f"it is not a spreadsheet that can be read ({error}).") from None
    header = find_header([list(map(as_cell, row)) for row in cells[:ROWS_TO_JUDGE]], request)
    body = cells[header.rows_before :]
    columns = ([row[at] for row in body] for at in range(len(header.names)))
    rows = columns_as_rows(header.names, columns, range(header.rows_before + 1, len(cells) + 1), headers=header.rows)
    rows = without_rows(rows, find_footer(rows, {}, request))
    places = np.arange(len(rows.numbers))
    return map(rows.take, np.split(places, places[ROWS_A_PIECE::ROWS_A_PIECE]))


def _choose_sheet(book: Any, request: Request) -> str:
    """The one that was asked for; or else, of those that the user can see, the one with most of the wanted columns."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    def wanted_in(sheet: str) -> tuple[int, bool]:
        rows = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(nrows=MOST_TITLE_ROWS)
        return len(wanted & {fold_name(as_cell(cell)) for row in rows for cell in row}), bool(rows)

    names = book.sheet_names
    if request.sheet is not None:
        if request.sheet not in names:
            raise InputError(f'it has no sheet "{request.sheet}". {suggest(request.sheet, names)}')
        return request.sheet
    wanted = set(map(fold_name, request.wanted))
    tables = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    shown = [sheet.name for sheet in tables if sheet.visible == SheetVisibleEnum.Visible]
    if not shown:
        raise InputError("it has no visible sheet of cells. Name a hidden one with --sheet.")
    chosen: str = shown[0] if len(shown) == 1 else max(shown, key=wanted_in)
    if len(names) > 1:
        hidden = f" ({len(tables) - len(shown)} hidden)" * (len(shown) < len(tables))
        request.tell(f'has {len(names)} sheets{hidden}, and "{chosen}" was read. Choose another with --sheet.')
    return chosen


def _cells_of(book: Any, name: str, path: Path) -> list[list[Any]]:
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        merged = ranges_in_opendocument(path, name)
    cells: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    fill_down(cells, merged)
    return cells
