"""Excel and OpenDocument spreadsheets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from naively.columns.table import fold_name
from naively.errors import InputError, suggest
from naively.readers.layout import find_header
from naively.readers.request import Request, Rows
from naively.readers.typed_in import as_cell, as_rows


def read_sheet(path: Path, request: Request) -> Iterator[Rows]:
    from python_calamine import CalamineError, CalamineWorkbook

    def cells_of(sheet: str, most: int | None = None) -> list[list[Any]]:
        return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False, nrows=most)

    def wanted_in(sheet: str) -> int:
        return len(wanted & {fold_name(as_cell(cell)) for row in cells_of(sheet, 50) for cell in row})

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets, wanted = book.sheet_names, set(map(fold_name, request.wanted))
        if request.sheet is not None and request.sheet not in sheets:
            raise InputError(f'it has no sheet "{request.sheet}". {suggest(request.sheet, sheets)}')
        sheet = request.sheet or (sheets[0] if len(sheets) == 1 else max(sheets, key=wanted_in))
        rows = cells_of(sheet)
    except CalamineError as error:
        raise InputError(f"it is not a spreadsheet that can be read ({error}).") from None
    if len(sheets) > 1 and not request.sheet:
        request.tell(f'has {len(sheets)} sheets, and "{sheet}" was read. Choose another with --sheet.')
    header = find_header([list(map(as_cell, row)) for row in rows[:200]], request)
    if header.titles:
        request.tell(f"has {header.titles} row(s) above the table, which were skipped.")
    return as_rows(header.names, enumerate(rows[header.rows_before :], header.rows_before + 1))
