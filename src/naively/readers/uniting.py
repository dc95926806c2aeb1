"""Several files are one table, which has the columns of them all."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from naively.columns.reading import is_string
from naively.columns.table import fold_name
from naively.errors import did_you_mean, listing
from naively.readers.request import Request, Rows


def columns_of(rows: Rows) -> pa.Schema:
    return pa.schema(field for field in rows.cells.schema if field.name not in rows.asides)


@dataclass(frozen=True)
class AllColumns:
    # By folded name: each as the first file to have it does, and the columns that some file has beside it.
    fields: dict[str, pa.Field]
    companions: dict[str, set[str]]

    @classmethod
    def of(cls, schemas: Iterable[pa.Schema]) -> "AllColumns":
        found = cls({}, {})
        for schema in schemas:
            names = set(map(fold_name, schema.names))
            for field in schema:
                name = fold_name(field.name)
                found.fields.setdefault(name, field)
                found.companions[name] = found.companions[name] | names if name in found.companions else names
        return found

    def lacked_by(self, rows: Rows, request: Request) -> list[pa.Field]:
        """Not the labels, nor a column that the file may have under another name. Their absence stays an error."""
        own, wanted = set(map(fold_name, columns_of(rows).names)), set(map(fold_name, request.wanted))

        def may_be_renamed(name: str) -> bool:
            rivals = own - self.companions[name]
            # Names that differ in a number are usually different things.
            is_misspelled = not name[-1:].isdigit() and bool(did_you_mean(name, rivals))
            return is_misspelled or (name in wanted and not rivals <= wanted)

        absent = (name for name in self.fields if name not in own and not request.is_target(name))
        return [self.fields[name] for name in absent if not may_be_renamed(name)]

    def filled(self, rows: Rows, lacked: Sequence[pa.Field]) -> Rows:
        """With their columns in one order, so that small files can share a batch."""
        columns = dict(zip(rows.cells.column_names, rows.cells.columns, strict=True))
        for field in lacked:
            is_respelled = rows.are_typed_in and not is_string(field.type)
            kind = pa.large_string() if is_respelled else field.type if rows.absent is None else None
            columns[field.name] = pa.repeat(pa.scalar("" if rows.are_typed_in else rows.absent, kind), len(rows.cells))
        places = {name: place for place, name in enumerate(self.fields)}
        names = sorted(columns, key=lambda name: places.get(fold_name(name), len(places)))
        numeric = rows.numeric.union(field.name for field in lacked if rows.are_typed_in)
        return replace(rows, cells=pa.table({name: columns[name] for name in names}), numeric=numeric)


def united(pieces: Iterable[Rows], request: Request) -> Iterable[Rows]:
    """With gaps for the columns that only other files have."""
    columns = AllColumns.of(request.schemas or ())
    told: set[str] = set()
    for rows in pieces:
        lacked = columns.lacked_by(rows, request)
        if rows.absent is None and (new := [field.name for field in lacked if field.name not in told]):
            told.update(new)
            request.tell(f"Not every file has {listing(new)}: in {rows.source} and any like it, the cells are gaps.")
        yield columns.filled(rows, lacked)
