"""What every addition can do."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

from naively.arrays import Array
from naively.columns.labels import Labels
from naively.columns.reading import Source
from naively.scoring.term import Term

# The data of some rows, by source.
Data = Mapping[Source, Any]
# JSON values, with flat arrays among them. A `Fetch` turns what stands for an array in a file back into one.
Description = dict[str, Any]
Fetch = Callable[[Any], Array]
_ID_BYTES = 8


class Addition(ABC):
    """Evidence that single columns' counts cannot give. It never changes: each method gives a new one."""

    # Stored in model files.
    name: ClassVar[str]
    # The ways in which it is read. Each gets a weight.
    components: ClassVar[tuple[str, ...]]
    # How many of its kind a model keeps. Updates and merges could otherwise add them for ever.
    most_kept: ClassVar[int]
    # Whether it is made of sums over rows. If not, it knows only the rows that it was first fitted to.
    is_counted: ClassVar[bool] = True

    @property
    @abstractmethod
    def id(self) -> str:
        """Additions with the same id can be added together."""

    @property
    @abstractmethod
    def sources(self) -> Sequence[Source]:
        """What it reads."""

    @abstractmethod
    def class_sizes(self) -> Array:
        """The weight of the rows that it knows in each class."""

    @abstractmethod
    def held_out(self, data: Data, labels: Labels) -> Array:
        """The (rows, classes, components) float32 scores of rows that went through `with_rows`, as if they had not."""

    @abstractmethod
    def terms(self, weights: Array) -> list[Term]:
        """What scores new rows, under a weight for each component."""

    def with_rows(self, data: Data, labels: Labels) -> Self:
        """After a stored model has learned these too. Their labels always have weights."""
        return self

    @abstractmethod
    def without_rows(self, data: Data, labels: Labels) -> Self | None:
        """With nothing left of these rows, or None if that cannot be done."""

    def plus(self, other: Self) -> Self:
        """With the rows of another that has the same id."""
        return self

    @abstractmethod
    def with_classes(self, places: Array, n_classes: int) -> Self:
        """With class c at `places[c]`, or dropped for -1."""

    @abstractmethod
    def describe(self) -> Description:
        """Everything, to store."""

    @classmethod
    @abstractmethod
    def restore(cls, stored: Mapping[str, Any], fetch: Fetch, n_classes: int) -> Self:
        """The inverse of `describe`. The kernels trust it, so anything amiss raises ValueError or KeyError."""


def digest(*pieces: bytes) -> str:
    """A short name for some bytes, from which they cannot be read back."""
    return hashlib.blake2b(b"\0".join(pieces), digest_size=_ID_BYTES).hexdigest()
