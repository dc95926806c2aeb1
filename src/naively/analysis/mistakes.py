"""The wrong answers that a model was surest of."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.analysis.explanation import Explanation, explain
from naively.columns.table import Table
from naively.display import text_table
from naively.scoring.predictor import Predictor

MISTAKES_KEPT = 10
_REASONS, _WIDEST_CELL = 3, 90


@dataclass(frozen=True)
class Mistake:
    """A row's number, its true class, the explanation of the wrong answer against that, and its file if it has one."""

    row: int
    truth: Any
    why: Explanation
    file: str | None = None

    @classmethod
    def of(cls, predictor: Predictor, table: Table, row: int, truth: Any) -> "Mistake":
        one = table.take(np.array([row]))
        return cls.at(one, truth, explain(predictor, one, truth)[0])

    @classmethod
    def at(cls, one: Table, truth: Any, why: Explanation) -> "Mistake":
        """In a table of one row."""
        origin = one.origin
        file = origin.name if origin.row_files is None else str(origin.row_files[0])
        number = int(np.asarray(origin.row_numbers)[0])
        return cls(number, truth, why, file if origin.is_file else None)

    def to_dict(self) -> dict[str, Any]:
        """As plain values, with the main reasons in a line."""
        return {
            "file": self.file,
            "row": self.row,
            "truth": self.truth,
            "prediction": self.why.prediction,
            "probability": self.why.probability,
            "reasons": self.why.reasons(_REASONS),
        }


def mistakes_text(mistakes: list[Mistake]) -> str:
    header = ["File", "Row", "Label", "Predicted", "Probability", "Reasons"]
    rows = [[*(one.to_dict() | {"probability": f"{one.why.probability:.4f}"}).values()] for one in mistakes]
    first = 0 if len({one.file for one in mistakes}) > 1 else 1
    return "\n".join(text_table([row[first:] for row in rows], header[first:], _WIDEST_CELL)) if rows else "None."
