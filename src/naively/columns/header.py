"""The columns that a model knows, and how a table's own are matched with them."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property

from naively.columns.kinds import SetAside
from naively.columns.table import Name, Reading, Table, fold_name
from naively.errors import InputError, Notice, did_you_mean, listing

# With more, the keys of a dict are its data, and new ones are expected.
_MOST_KEYS_COMPARED = 100
_NEARLY_THE_SAME = 0.8


@dataclass(frozen=True)
class Header:
    # A range, if the columns came without names.
    names: Sequence[Name] = ()
    set_aside: dict[Name, SetAside] = field(default_factory=dict)
    # What to call a lone series. It is matched by position, like any column without a name.
    title: str | None = None
    readings: Mapping[Name, Reading] = field(default_factory=dict, kw_only=True)

    @cached_property
    def needed(self) -> list[Name]:
        return [name for name in self.names if name not in self.set_aside]

    @cached_property
    def filled(self) -> frozenset[str]:
        """The folded names of the columns that have had a value."""
        return frozenset(fold_name(name) for name in self.names if self.set_aside.get(name) != SetAside.EMPTY)

    @property
    def is_settled(self) -> bool:
        """Whether there are columns, and none of them still waits for its first value."""
        return bool(self.names) and SetAside.EMPTY not in self.set_aside.values()

    @property
    def shown(self) -> Sequence[Name]:
        """The columns as the user knows them."""
        return [self.title] if self.title else self.names

    def align(self, table: Table) -> Table:
        """The table with its columns called as the model calls them: matched by name, or else by position."""
        table = self._matched(table)
        return replace(table, readings=self.readings) if self.readings else table

    def _matched(self, table: Table) -> Table:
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
            ignoring = table.origin.choose_family(absent[0], "ignore")
            cure = f"Add {'it' if len(absent) == 1 else 'them'}, with empty cells if need be, or train with {ignoring}."
            if table.origin.is_file and mine.isdisjoint(names):
                cure = "If the file has no header, list its columns with --names."
            hint = did_you_mean(absent[0], [name for name in names if name not in mine]) or cure
            raise InputError(f"{table.origin.name} has no column {listing(absent)}, which the model needs. {hint}")
        if absent and len(self.names) + len(names) <= _MOST_KEYS_COMPARED:
            _check_for_slips([name for name in names if name not in mine], absent)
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


def _check_for_slips(unknown: list[Name], absent: list[Name]) -> None:
    """Where new keys that look like the absent ones are all that differs, they are surely misspelled."""
    # Keys that differ in a number are usually different things.
    wanted = [key for key in absent if not str(key)[-1:].isdigit()]
    slips = {hint: name for name in unknown if (hint := did_you_mean(name, wanted))}
    for hint, name in slips.items():
        message = f'The model has no column "{name}". {hint}'
        if len(slips) == len(absent):
            raise InputError(f"{message} If not, give that key too, as None.")
        if get_close_matches(str(name), list(map(str, wanted)), 1, _NEARLY_THE_SAME):
            warnings.warn(message, Notice, stacklevel=2)
