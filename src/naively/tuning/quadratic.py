"""A loss near its minimum, as a parabola in named parameters. It is all that tuning keeps of rows that are gone."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Array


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
        places = {name: place for place, name in enumerate(self.names)}
        mine = np.array([places.get(name, -1) for name in names], np.int64)
        return type(self)(names, np.pad(self.curvature, (0, 1))[np.ix_(mine, mine)], np.append(self.pull, 0)[mine])

    def without(self, names: Container[str]) -> Self:
        return self.over([name for name in self.names if name not in names])

    def __add__(self, other: Self) -> Self:
        names = list(dict.fromkeys([*self.names, *other.names]))
        first, second = self.over(names), other.over(names)
        return type(self)(names, first.curvature + second.curvature, first.pull + second.pull)

    def __mul__(self, factor: float) -> Self:
        return type(self)(self.names, factor * self.curvature, factor * self.pull)

    def __call__(self, point: Array) -> float:
        return float(point @ (self.curvature @ point / 2 - self.pull))

    def lowest(self, n_bounded: int) -> Array:
        """Its minimum, with the first `n_bounded` parameters held at 0 or above."""
        from scipy.optimize import nnls

        first, rest = slice(0, n_bounded), slice(n_bounded, None)
        curvature = self.curvature + np.diag(1e-10 * np.diag(self.curvature))
        # The free parameters follow from the bounded ones, which leaves a problem of non-negative least squares.
        follow = np.linalg.solve(curvature[rest, rest], np.column_stack([curvature[rest, first], self.pull[rest]]))
        bounded = np.zeros(n_bounded)
        if n_bounded:
            root = _root(curvature[first, first] - curvature[first, rest] @ follow[:, :-1])
            target = np.linalg.solve(root, self.pull[first] - curvature[first, rest] @ follow[:, -1])
            bounded = nnls(root.T, target, maxiter=50 * n_bounded)[0]
        return np.concatenate([bounded, follow[:, -1] - follow[:, :-1] @ bounded])


def _root(matrix: Array) -> Array:
    """R, such that R @ R.T is the matrix."""
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:  # rounding has bent a flat direction down
        values, vectors = np.linalg.eigh(matrix)
        root: Array = vectors * np.sqrt(np.maximum(values, 1e-10 * np.abs(values).max()))
        return root
