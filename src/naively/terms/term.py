"""What every term can do."""

from abc import ABC, abstractmethod
from typing import Any, Self

from naively.arrays import Array


class Term(ABC):
    @abstractmethod
    def add_scores(self, data: Any, rows: slice, scores: Array) -> None:
        """Add the log-likelihoods of some rows of `data` to their (rows, classes) scores.

        Whatever is the same for all classes may be left out, since it cannot change a probability.
        """

    @abstractmethod
    def weighted(self, weights: Array) -> Self:
        """This term times a weight: one, or one for each of its columns."""
