"""Which columns a model reads, as what kind, and with which family."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from naively import threads
from naively.columns.header import Header
from naively.columns.kinds import SetAside, has_repeats, infer_kind, named_like_code
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source, naming_cells, read, read_all
from naively.columns.table import Name, Reading, Table, fold_name
from naively.errors import InputError, suggest
from naively.families import Binned, Categorical, Gaussian, Multinomial, Text
from naively.families.blended import BlendedCategories, BlendedCodes, BlendedNumbers, BlendedTokens, Calendar
from naively.families.family import Family
from naively.families.part import Part
from naively.model.settings import Settings
from naively.tallies import Tally

# Texts that are shorter on average gain from character n-grams. In longer ones, the words suffice.
_SHORT_TEXT = 400
_WORK_A_CELL = 8
_TEXTBOOK: dict[Kind, Family] = {
    Kind.NUMBER: Gaussian(),
    Kind.DATE: Binned(),
    Kind.COUNTS: Multinomial(),
    Kind.CATEGORY: Categorical(),
    Kind.TEXT: Multinomial(),
}


@dataclass(frozen=True)
class Schema(Header):
    parts: tuple[Part, ...] = ()

    @cached_property
    def _sources(self) -> dict[Source, str]:
        counts = {part.source: part.family.name for part in self.parts if part.family.takes_only_counts(part.kind)}
        return {part.source: "" for part in self.parts} | counts

    def read(self, table: Table) -> dict[Source, Any]:
        """The data of each source, from an aligned table."""
        return read_all(table, self._sources)

    def tally(self, table: Table, data: dict[Source, Any], labels: Labels) -> list[Tally]:
        """Single columns share the threads between them. A block or a text takes them all for its own rows."""

        def tally(part: Part) -> Tally:
            with naming_cells(table, part.source):
                return part.family.tally(data[part.source], labels)

        singles = [part for part in self.parts if not part.family.pools_columns]
        work = _WORK_A_CELL * table.n_rows * len(singles) if table.n_rows > threads.WORTH_MANY_CALLS else 0
        done = iter(threads.run(tally, singles, work))
        return [tally(part) if part.family.pools_columns else next(done) for part in self.parts]

    def extended(self, table: Table, settings: Settings) -> Self:
        """With parts for the columns of an aligned table that are new, were empty, or prove to be no ids."""
        if not self.names:
            names, undecided = table.names, table.names
            _check_named_columns(table, settings)
        else:
            new = [name for name in table.names if name not in self.names] if table.is_records else []
            names = [*self.names, *new] if new else self.names
            undecided = [name for name, why in self.set_aside.items() if why == SetAside.EMPTY] + new
            undecided += [
                name for name, why in self.set_aside.items() if why == SetAside.ID and has_repeats(table, name)
            ]
        if not undecided:
            return self
        parts, set_aside = plan(table, undecided, settings)
        before = {name: why for name, why in self.set_aside.items() if name not in undecided}
        title = self.title if self.names else table.title
        return replace(self, names=names, set_aside=before | set_aside, title=title, parts=(*self.parts, *parts))

    def named_joins(self, settings: Settings) -> list[list[Name]]:
        """The user's joins under its own names, but for those that wait for a column's first values."""
        folded = {fold_name(name): name for name in self.names} if isinstance(settings.joins, tuple) else {}
        joinable = {
            part.columns[0]
            for part in self.parts
            if len(part.columns) == 1 and part.kind not in (Kind.TEXT, Kind.COUNTS)
        }
        joins = []
        for given in settings.joins if isinstance(settings.joins, tuple) else ():
            for name in given:
                if (own := folded.get(fold_name(name))) is None:
                    raise InputError(f'There is no column "{name}" to join. {suggest(name, self.names)}')
                if own not in joinable and self.set_aside.get(own) != SetAside.EMPTY:
                    raise InputError(
                        f'Cannot join "{name}": it must be a number, a category or a date that is in use, '
                        "and that its family does not pool with others."
                    )
            joins.append([folded[fold_name(name)] for name in given])
        return [join for join in joins if joinable.issuperset(join)]

    def with_readings(self, shown: Mapping[Name, Reading]) -> Self:
        """The first cells that show how a column is spelled settle it."""
        known = {name: self.readings.get(name, one).completed_by(one) for name, one in shown.items()}
        new = {name: reading for name, reading in known.items() if reading != self.readings.get(name, Reading())}
        return replace(self, readings={**self.readings, **new}) if new else self


def _chosen_families(table: Table, settings: Settings) -> dict[Name, Family | None]:
    """The user's families under the table's own names. A whole number is a position."""
    if not settings.by_column:
        return {}
    folded = {fold_name(table.title or name): name for name in table.names}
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
    if kind is Kind.NUMBER:
        may_be_names = named_like_code(name) and not (np.modf(read(table, [name], kind))[0] > 0).any()
        return [BlendedNumbers(), BlendedCodes()] if may_be_names else [BlendedNumbers()]
    return [BlendedCategories()]


def plan(table: Table, names: Sequence[Name], settings: Settings) -> tuple[list[Part], dict[Name, SetAside]]:
    chosen = _chosen_families(table, settings)
    groups: dict[tuple[Kind, str], tuple[Family, list[Name]]] = {}
    set_aside: dict[Name, SetAside] = {}
    is_uniform = table.matrix is not None and not chosen and (settings.every_column or not table.is_named)
    # The columns of a plain matrix are all alike, and there may be millions.
    for name in names[:1] if is_uniform else names:
        family = chosen.get(name, settings.every_column)
        if family is None and name in chosen:
            set_aside[name] = SetAside.IGNORED
        elif isinstance(kind := infer_kind(table, name, has_family=family is not None), SetAside):
            set_aside[name] = kind
        else:
            if isinstance(family, Text):
                family, kind = None, Kind.TEXT
            for view in [family] if family else _blends(table, name, kind) if settings.tune else [_TEXTBOOK[kind]]:
                groups.setdefault((view.reads(kind), view.id), (view, []))[1].append(name)
    parts = []
    for (kind, _), (family, members) in groups.items():
        family = (family if settings.alpha is None else family.with_alpha(settings.alpha)).settled()
        columns = names if is_uniform else members
        is_pooled = family.pools_columns and kind is not Kind.TEXT
        parts += [Part(columns, kind, family)] if is_pooled else [Part([name], kind, family) for name in columns]
    return parts, set_aside
