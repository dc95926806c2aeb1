"""One batch of rows, whatever it came in."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from naively.arrays import Array
from naively.errors import InputError

# Columns that came without names go by their position.
Name = str | int


def fold_name(name: object) -> str:
    """What two spellings share if they differ only in case, surrounding space or Unicode form."""
    return unicodedata.normalize("NFC", str(name).strip().casefold())


@dataclass(frozen=True)
class Origin:
    """Where rows came from: how to point at one in a message, and how its numbers and dates are spelled."""

    name: str = "X"
    # The number by which a user knows each row, when that is not its position counted from 0.
    row_numbers: Sequence[int] | Array | None = None
    is_file: bool = False
    decimal: str | None = "."
    day_first: bool | None = None
    # Whether the user gave the decimal mark, which then overrules the model's.
    is_decimal_given: bool = False
    year_first: bool | None = None
    # The file of each row, where they come from several. `name` is then the first.
    row_files: Array | None = None

    def choose_family(self, column: Name, family: str) -> str:
        """How this user would give a column its family."""
        return f'--column "{column}={family}"' if self.is_file else f"columns={{{column!r}: {family!r}}}"


@dataclass(frozen=True)
class Reading:
    """How a column's cells were spelled in training. It decides for every later cell, whatever that came in."""

    decimal: str | None = None
    day_first: bool | None = None
    # Whether its categories are trimmed, are one value whatever their case, and have marks for missing.
    is_typed_in: bool = False
    # The currency or unit of its amounts.
    unit: str | None = None
    # Whether CR marks the opposite of a bare amount, as on a card's statement, and not the opposite of DR.
    is_credit_negative: bool | None = None
    # That of its months' names.
    language: str | None = None
    # Whether a date such as 24-03-15 starts with its year.
    year_first: bool | None = None

    def completed_by(self, later: Self) -> Self:
        """With what a later batch shows and the earlier did not."""
        return replace(later, **{name: value for name, value in vars(self).items() if value is not None})


@dataclass(frozen=True)
class Table:
    """Named columns. `fetch` converts one to Arrow on demand; all-numeric input keeps its `matrix` too."""

    names: Sequence[Name]
    n_rows: int
    fetch: Callable[[int], pa.Array]
    matrix: Any = None
    # A list of dicts may leave out any key, and some columns have a kind whatever they look like.
    is_records: bool = False
    texts: Sequence[Name] = ()
    categories: Sequence[Name] = ()
    origin: Origin = field(default_factory=Origin)
    # The name of a lone series.
    title: str | None = None
    # Applied to a column before it is read as categories.
    respell: Callable[[Name, pa.Array], pa.Array] | None = None
    readings: Mapping[Name, Reading] = field(default_factory=dict)

    @property
    def is_named(self) -> bool:
        return not isinstance(self.names, range)

    @property
    def is_sparse(self) -> bool:
        return self.matrix is not None and not isinstance(self.matrix, np.ndarray)

    @cached_property
    def positions(self) -> Mapping[Name, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _fetched(self) -> dict[Name, pa.Array]:
        return {}

    @cached_property
    def readings_shown(self) -> dict[Name, Reading]:
        """What reading its columns has shown of their spelling."""
        return {}

    def column(self, name: Name) -> pa.Array:
        if name not in self._fetched:
            position = self.positions.get(name)
            self._fetched[name] = pa.nulls(self.n_rows) if position is None else self.fetch(position)
        return self._fetched[name]

    def take(self, rows: Array) -> Self:
        numbers = rows if self.origin.row_numbers is None else np.asarray(self.origin.row_numbers)[rows]
        files = None if self.origin.row_files is None else self.origin.row_files[rows]
        return replace(
            self,
            n_rows=len(rows),
            fetch=lambda position: self.column(self.names[position]).take(rows),
            matrix=None if self.matrix is None else self.matrix[rows],
            origin=replace(self.origin, row_numbers=numbers, row_files=files),
        )

    def drop(self, name: Name) -> Self:
        kept = [other for other in self.names if other != name]
        return replace(self, names=kept, fetch=lambda position: self.column(kept[position]), matrix=None)

    def fault(self, name: Name, row: int, problem: str) -> InputError:
        """An error that points at one cell."""
        number = row if self.origin.row_numbers is None else self.origin.row_numbers[row]
        file = self.origin.name if self.origin.row_files is None else self.origin.row_files[row]
        return InputError(f'{file}, column "{name}", row {number}: {problem}')
