"""A table or view of an SQLite database."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from naively.columns.table import fold_name
from naively.errors import InputError, listing, suggest
from naively.readers.columnar import spell_bytes
from naively.readers.layout import unique_names
from naively.readers.request import Request, Rows
from naively.readers.typed_in import as_rows

# Tables come before views, and each in the order that they were made.
_TABLES = (
    "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY type, rowid"
)


def read_sqlite(path: Path, request: Request) -> Iterator[Rows]:
    # Rows are read ahead on one thread, and the file may be closed from another.
    address = f"{path.resolve().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
            table = _chosen_table(database, request).replace('"', '""')
            cursor = database.execute(f'SELECT * FROM "{table}"')
            names = unique_names([name for name, *_ in cursor.description])
            rows = ([spell_bytes(cell) if type(cell) is bytes else cell for cell in row] for row in cursor)
            yield from as_rows(names, enumerate(rows, 1))
    except sqlite3.Error as error:
        raise InputError(f"SQLite reports: {error}.") from None


def _chosen_table(database: sqlite3.Connection, request: Request) -> str:
    tables: list[str] = [name for (name,) in database.execute(_TABLES)]
    wanted = set(map(fold_name, request.wanted))

    def wanted_in(table: str) -> int:
        try:
            columns = database.execute("SELECT name FROM pragma_table_xinfo(?)", [table]).fetchall()
        except sqlite3.OperationalError:  # it needs an extension, or is a view of a table that is gone
            return -1
        return len(wanted.intersection(fold_name(name) for (name,) in columns))

    if not tables:
        raise InputError("it has no tables.")
    if request.sheet is not None:
        if request.sheet not in tables:
            raise InputError(f'it has no table "{request.sheet}". {suggest(request.sheet, tables)}')
        return request.sheet
    chosen = max(tables, key=wanted_in)
    if others := [table for table in tables if table != chosen]:
        request.tell(f'has {len(tables)} tables, and "{chosen}" was read. With --sheet, choose from {listing(others)}.')
    return chosen
