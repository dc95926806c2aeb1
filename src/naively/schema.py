"""Which columns a model reads, as what kind, and with which family."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Self

import numpy as np

from naively import threads
from naively.columns.kinds import Unusable, infer_kind
from naively.columns.labels import Labels
from naively.columns.reading import Kind, read
from naively.columns.table import Name, Table, fold_name
from naively.errors import InputError, Notice, listing, suggest
from naively.families import Binned, Categorical, Family, Gaussian, Multinomial
from naively.families.blended import BlendedCategories, BlendedNumbers, BlendedTokens, Calendar
from naively.families.family import BadValue
from naively.settings import Settings
from naively.tallies import Tally

# Some columns, and how they are read. Several parts may share one.
Source = tuple[Sequence[Name], Kind]

IGNORED = "is ignored"
# Texts that are shorter on average gain from character n-grams. In longer ones, the words suffice.
_SHORT_TEXT = 400
# With more, the keys of a dict are its data, and new ones are expected.
_MOST_KEYS_COMPARED = 100
_TEXTBOOK: dict[Kind, Family] = {
    Kind.NUMBER: Gaussian(),
    Kind.DATE: Binned(),
    Kind.COUNTS: Multinomial(),
    Kind.CATEGORY: Categorical(),
    Kind.TEXT: Multinomial(),
}


@dataclass(frozen=True)
class Part:
    """The columns that share one tally: a single one, or a block of numbers."""

    columns: Sequence[Name]
    kind: Kind
    family: Family

    @cached_property
    def source(self) -> Source:
        return self.columns if isinstance(self.columns, range) else tuple(self.columns), self.kind

    def check(self, table: Table, data: Any) -> None:
        with self._naming_cells(table):
            self.family.check(data)

    def tally(self, table: Table, data: Any, labels: Labels) -> Tally:
        with self._naming_cells(table):
            return self.family.tally(data, labels)

    @contextmanager
    def _naming_cells(self, table: Table) -> Iterator[None]:
        try:
            yield
        except BadValue as bad:
            raise table.fault(self.columns[bad.column], bad.row, str(bad)) from None


@dataclass(frozen=True)
class Schema:
    # A range, if the columns came without names.
    names: Sequence[Name] = ()
    parts: tuple[Part, ...] = ()
    # Why each of the other columns is not read.
    set_aside: dict[Name, str] = field(default_factory=dict)

    @cached_property
    def needed(self) -> list[Name]:
        return [name for name in self.names if name not in self.set_aside]

    @cached_property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(part.source for part in self.parts))

    def read(self, table: Table) -> dict[Source, Any]:
        """The data of each source, from an aligned table."""
        work = (
            table.n_rows * len(self.sources) if table.n_rows > threads.WORTH_MANY_CALLS and table.matrix is None else 0
        )
        data = dict(
            zip(self.sources, threads.run(lambda source: read(table, *source), self.sources, work), strict=True)
        )
        for part in self.parts:
            part.check(table, data[part.source])
        return data

    def read_parts(self, table: Table) -> list[Any]:
        """The data of each part, from any table."""
        data = self.read(self.align(table))
        return [data[part.source] for part in self.parts]

    def tally(self, table: Table, data: dict[Source, Any], labels: Labels) -> list[Tally]:
        """Single columns share the threads between them. A block or a text takes them all for its own rows."""

        def tally(part: Part) -> Tally:
            return part.tally(table, data[part.source], labels)

        singles = [part for part in self.parts if not part.family.pools_columns]
        done = iter(
            threads.run(tally, singles, 8 * table.n_rows * len(singles) * (table.n_rows > threads.WORTH_MANY_CALLS))
        )
        return [tally(part) if part.family.pools_columns else next(done) for part in self.parts]

    def align(self, table: Table) -> Table:
        """The table with its columns called as the model calls them: matched by name, or else by position."""
        if table.names == self.names:
            return table
        if isinstance(self.names, range) or not table.is_named:
            return self._align_by_position(table)
        mine = set(self.names)
        unmatched = {fold_name(name): name for name in self.names if name not in table.positions}
        names = [name if name in mine else unmatched.pop(fold_name(name), name) for name in table.names]
        absent = [name for name in unmatched.values() if name not in self.set_aside]
        # A dict may leave out any key, but one that has only other keys is not meant for this model.
        if absent and (not table.is_records or (names and mine.isdisjoint(names))):
            hint = suggest(absent[0], others) if (others := [name for name in names if name not in mine]) else ""
            ignoring = table.origin.choose_family(absent[0], "ignore")
            cure = f"Add {'it' if len(absent) == 1 else 'them'}, with empty cells if need be, or train with {ignoring}."
            if table.origin.is_file and mine.isdisjoint(names):
                cure = "If the file has no header, list its columns with --names."
            hint = hint if hint.startswith("Did") else cure
            raise InputError(f"{table.origin.name} has no column {listing(absent)}, which the model needs. {hint}")
        if absent and len(self.names) + len(names) <= _MOST_KEYS_COMPARED:
            _warn_of_slips([name for name in names if name not in mine], absent)
        return replace(table, names=names)

    def _align_by_position(self, table: Table) -> Table:
        if len(table.names) == len(self.names):
            return replace(table, names=self.names)
        if not table.is_named and len(table.names) == len(self.needed):
            return replace(table, names=self.needed)
        raise InputError(
            f"{table.origin.name} has {len(table.names)} features, but NaiveBayes is expecting {len(self.names)} "
            "features as input. Give the columns that it was trained on, in the same order."
        )

    def extended(self, table: Table, settings: Settings) -> Self:
        """With parts for the columns of an aligned table that have not been decided on. A decision is final."""
        if not self.names:
            names, undecided = table.names, table.names
            _check_named_columns(table, settings)
        else:
            new = [name for name in table.names if name not in self.names] if table.is_records else []
            names = [*self.names, *new] if new else self.names
            undecided = [name for name, why in self.set_aside.items() if why == Unusable.EMPTY.value] + new
        if not undecided:
            return self
        parts, set_aside = _plan(table, undecided, settings)
        before = {name: why for name, why in self.set_aside.items() if why != Unusable.EMPTY.value}
        return type(self)(names, (*self.parts, *parts), before | set_aside)


def _warn_of_slips(unknown: list[Name], absent: list[Name]) -> None:
    for name in unknown:
        # Keys that differ in a number are usually different things.
        for meant in get_close_matches(str(name), [str(key) for key in absent if not str(key)[-1:].isdigit()], 1, 0.8):
            warnings.warn(f'The model has no column "{name}". Did you mean "{meant}"?', Notice, stacklevel=2)


def _chosen_families(table: Table, settings: Settings) -> dict[Name, Family | None]:
    """The user's families under the table's own names. A whole number is a position."""
    if not settings.by_column:
        return {}
    folded = {fold_name(name): name for name in table.names}
    chosen = {}
    for name, family in settings.by_column.items():
        found = name if name in table.positions else folded.get(fold_name(name), name)
        is_position = found not in table.positions and isinstance(name, int) and 0 <= name < len(table.names)
        chosen[table.names[int(name)] if is_position else found] = family
    return chosen


def _check_named_columns(table: Table, settings: Settings) -> None:
    for name in _chosen_families(table, settings):
        if name not in table.positions:
            raise InputError(f'{table.origin.name} has no column "{name}". {suggest(name, table.names)}')


def _blends(table: Table, name: Name, kind: Kind) -> list[Family]:
    """The views of a column that tuning will weigh."""
    if kind is Kind.TEXT:
        texts = read(table, [name], kind)
        views: list[Family] = [BlendedTokens(split="marks"), BlendedTokens(split="marks", ngrams=(2, 2))]
        is_short = texts.lengths.sum() < _SHORT_TEXT * max(int(np.count_nonzero(texts.lengths)), 1)
        return [*views, BlendedTokens(split="characters", ngrams=4)] if is_short else views
    if kind is Kind.DATE:
        return [BlendedNumbers(), Calendar(cycle="hour"), Calendar(cycle="weekday"), Calendar(cycle="month")]
    if kind is Kind.COUNTS:
        return [BlendedTokens(), Multinomial()]
    return [BlendedNumbers() if kind is Kind.NUMBER else BlendedCategories()]


def _plan(table: Table, names: Sequence[Name], settings: Settings) -> tuple[list[Part], dict[Name, str]]:
    chosen = _chosen_families(table, settings)
    groups: dict[tuple[Kind, str], tuple[Family, list[Name]]] = {}
    set_aside: dict[Name, str] = {}
    is_uniform = table.matrix is not None and not chosen and (settings.every_column or not table.is_named)
    # The columns of a plain matrix are all alike, and there may be millions.
    for name in names[:1] if is_uniform else names:
        family = chosen.get(name, settings.every_column)
        if family is None and name in chosen:
            set_aside[name] = IGNORED
        elif isinstance(kind := infer_kind(table, name, has_family=family is not None), Unusable):
            set_aside[name] = kind.value
        else:
            for view in [family] if family else _blends(table, name, kind) if settings.tune else [_TEXTBOOK[kind]]:
                groups.setdefault((view.reads(kind), repr(view)), (view, []))[1].append(name)
    parts = []
    for (kind, _), (family, members) in groups.items():
        family = (family if settings.alpha is None else family.with_alpha(settings.alpha)).settled()
        columns = names if is_uniform else members
        is_pooled = family.pools_columns and kind is not Kind.TEXT
        parts += [Part(columns, kind, family)] if is_pooled else [Part([name], kind, family) for name in columns]
    return parts, set_aside
