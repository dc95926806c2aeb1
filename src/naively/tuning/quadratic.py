"""A loss near its minimum, as a parabola in named parameters. It is all that tuning keeps of rows that are gone."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Array, frozen
from naively.kernels import pivoting


@dataclass(frozen=True)
class Quadratic:
    """`x @ curvature @ x / 2 - pull @ x`."""

    names: Sequence[str]
    curvature: Array
    pull: Array

    @classmethod
    def flat(cls) -> Self:
        return cls((), np.zeros((0, 0)), np.zeros(0))

    def over(self, names: Sequence[str]) -> Self:
        """In these parameters. It says nothing of new ones, and those that are left out are 0."""
        if names == self.names:
            return self
        places = {name: place for place, name in enumerate(self.names)}
        mine = np.array([places.get(name, -1) for name in names], np.int64)
        padded = np.zeros((len(self.names) + 1,) * 2)
        padded[:-1, :-1] = self.curvature
        return type(self)(names, padded[mine][:, mine], np.append(self.pull, 0)[mine])

    def without(self, names: Container[str]) -> Self:
        return self.over([name for name in self.names if name not in names])

    def __add__(self, other: Self) -> Self:
        names = self.names if self.names == other.names else list(dict.fromkeys([*self.names, *other.names]))
        first, second = self.over(names), other.over(names)
        return type(self)(names, first.curvature + second.curvature, first.pull + second.pull)

    def __mul__(self, factor: float) -> Self:
        return type(self)(self.names, factor * self.curvature, factor * self.pull)

    def __call__(self, point: Array) -> float:
        return float(point @ (self.curvature @ point / 2 - self.pull))

    def lowest(self, n_bounded: int, near: Array | None = None) -> Array:
        """Its minimum, with the first `n_bounded` parameters held at 0 or above. It is quicker `near` a point."""
        is_free, point = np.ones(len(self.pull), bool) if near is None else near > 0, np.empty(len(self.pull))
        pivoting.lowest(frozen(self.curvature), frozen(self.pull), n_bounded, is_free, point)
        return point
