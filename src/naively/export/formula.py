"""Arithmetic on a table's columns, recorded as a graph that SQL and ONNX are both written from."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias

import numpy as np

from naively.arrays import Array

Operand: TypeAlias = "Formula | Array | float"


class Step(Enum):
    """What a back end must be able to write. Beside each stands the `detail` that it takes."""

    CONSTANT = auto()  # the (width,) values
    NUMBER = auto()  # a column's name and kind; a gap is NaN or NULL, and a date is in seconds
    CATEGORY = auto()  # a column's name and its codebook
    MATRIX = auto()  # the input's name
    BIN = auto()  # edges, from -inf up: how many are at or below the value, or 0 for a gap
    LOOKUP = auto()  # a (keys, width) table
    PRODUCT = auto()  # an (operand's width, width) matrix
    COLUMN = auto()  # a place in the operand
    # Of several operands.
    STACK = auto()
    SUM = auto()
    # Across one operand's columns.
    TOTAL = auto()
    LARGEST = auto()
    # Cell by cell.
    IF_GAP = auto()
    IF_ABOVE = auto()
    UNLESS = auto()  # a reason; the second operand, but no value where the first is above 0
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    POWER = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    FLOOR = auto()
    ABS = auto()
    LOG = auto()
    EXP = auto()


@dataclass(frozen=True, eq=False)
class Formula:
    """A (rows, width) array of doubles. A width of 1 broadcasts, and so does a constant's one row."""

    step: Step
    width: int
    operands: Sequence["Formula"] = ()
    detail: Any = None

    # NumPy then leaves `array * formula` to this class.
    __array_ufunc__ = None

    def __add__(self, other: Operand) -> "Formula":
        return apply(Step.SUM, self, other)

    def __sub__(self, other: Operand) -> "Formula":
        return apply(Step.SUBTRACT, self, other)

    def __mul__(self, other: Operand) -> "Formula":
        return apply(Step.MULTIPLY, self, other)

    def __truediv__(self, other: Operand) -> "Formula":
        return apply(Step.DIVIDE, self, other)

    def __floordiv__(self, other: float) -> "Formula":
        return apply(Step.FLOOR, self / other)

    def __mod__(self, other: float) -> "Formula":
        return self - self // other * other

    def __pow__(self, other: float) -> "Formula":
        return apply(Step.POWER, self, other)

    def __matmul__(self, matrix: Array) -> "Formula":
        return Formula(Step.PRODUCT, matrix.shape[1], [self], matrix)

    __radd__, __rmul__ = __add__, __mul__

    def clip(self, low: Operand, high: Operand) -> "Formula":
        return apply(Step.MINIMUM, apply(Step.MAXIMUM, self, low), high)

    def if_gap(self, then: Operand, otherwise: Operand) -> "Formula":
        return apply(Step.IF_GAP, self, then, otherwise)

    def if_above(self, limit: Operand, then: Operand, otherwise: Operand) -> "Formula":
        return apply(Step.IF_ABOVE, self, limit, then, otherwise)

    def unless(self, faults: "Formula", reason: str) -> "Formula":
        """With no value for a row that has any faults, which the model would refuse."""
        return Formula(Step.UNLESS, self.width, [faults.total(), self], reason)

    def total(self) -> "Formula":
        return Formula(Step.TOTAL, 1, [self])

    def largest(self) -> "Formula":
        return Formula(Step.LARGEST, 1, [self])

    def column(self, place: int) -> "Formula":
        return Formula(Step.COLUMN, 1, [self], place)

    def look_up(self, table: Array) -> "Formula":
        """The row of the table at this key, which must be in it."""
        return Formula(Step.LOOKUP, table.shape[1], [self], table)


def constant(values: Array | float) -> Formula:
    return Formula(Step.CONSTANT, np.size(values), detail=np.ravel(values).astype(np.float64))


def apply(step: Step, *operands: Operand) -> Formula:
    formulas = [one if isinstance(one, Formula) else constant(one) for one in operands]
    return Formula(step, max(one.width for one in formulas), formulas)


def stack(formulas: Sequence[Formula]) -> Formula:
    return formulas[0] if len(formulas) == 1 else Formula(Step.STACK, sum(one.width for one in formulas), formulas)


def in_order(*results: Formula) -> list[Formula]:
    """All that they are made of, each after its operands."""
    seen: dict[Formula, None] = {}

    def visit(formula: Formula) -> None:
        if formula not in seen:
            for operand in formula.operands:
                visit(operand)
            seen[formula] = None

    for result in results:
        visit(result)
    return list(seen)
