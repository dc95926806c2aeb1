"""A family with its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from naively.columns.reading import Kind, Source
from naively.columns.table import Name
from naively.families.family import Family


@dataclass(frozen=True)
class Part:
    """The columns that share one tally: a single one, or a block of numbers."""

    columns: Sequence[Name]
    kind: Kind
    family: Family

    @cached_property
    def source(self) -> Source:
        return Source(self.columns if isinstance(self.columns, range) else tuple(self.columns), self.kind)

    @cached_property
    def n_weights(self) -> int:
        return self.family.n_weights(len(self.columns))
