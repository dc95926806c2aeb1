"""How a family shows its working: a tally as named values with fractions, and the factors of a textbook product."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from naively.arrays import Array, safe_ratio
from naively.bags.cells import Cells
from naively.columns.reading import Kind
from naively.display import number
from naively.scoring.term import Term

# Stands in for no smoothing. A zero count still rules a class out, and when all are ruled out the answer is
# the limit as smoothing vanishes, not 0/0.
VANISHING = 1e-100
# Below this, a pseudo-count or a fraction is only that stand-in.
_NOTHING = math.sqrt(VANISHING)


@dataclass(frozen=True)
class Counted:
    """Counts as a formula sees them. Keys that are not `known` have no cells and add no evidence."""

    cells: Cells
    known: Array
    rows: Array
    # The m-estimate's prior for each key, when it was given by value.
    given: Array | None = None

    @property
    def varies(self) -> bool:
        return int(np.count_nonzero(self.cells.key_totals)) > 1

    @property
    def class_totals(self) -> Array:
        return self.cells.class_totals(len(self.rows))


class Likelihoods(NamedTuple):
    """A (values, classes) table with the names of its rows. For a Gaussian, they are its mean and deviation."""

    names: list[str]
    table: Array
    is_gaussian: bool = False


@dataclass(frozen=True)
class Factor:
    """One factor of every class's product: how it is worked out, and its natural logarithm."""

    name: str
    workings: list[str]
    logs: Array
    # The logarithm of the value's frequency over all classes, where that has a meaning.
    log_overall: float = 0.0
    is_ruled_out: Array | bool = False


@dataclass(frozen=True)
class Values:
    """`encoder` names the keys. `smoothing` is the `Smoothed` family, unless the shares are to be shown plain."""

    counted: Counted
    encoder: Any
    smoothing: Any = None
    is_binary: bool = False
    # Whether the second half of the keys count missing cells.
    has_gaps: bool = False

    def fractions(self, keys: Array) -> tuple[Array, Array, Array, float]:
        """P(value | class) = (top + pseudo) / (bottom + pseudo_total), with (keys, classes) arrays."""
        family, counted = self.smoothing, self.counted
        counts = counted.cells.rows_of(keys, len(counted.rows))
        zeros = np.zeros_like(counts)
        gaps = counted.cells.rows_of(keys + len(counted.known) // 2, len(counted.rows)) if self.has_gaps else zeros
        if family is None:
            return counts, zeros, (counted.rows if self.is_binary else counted.class_totals) - gaps, 0.0
        top = family.numerator(counts, counted.cells.key_totals[keys, None])
        pseudo = np.broadcast_to(family.pseudo_of(counted), len(counted.known))[keys, None] + zeros
        bottom = family.denominator(counted.class_totals, counted.rows) - gaps
        return top, pseudo, bottom, float(family.pseudo_total(counted.known.sum()))

    def likelihoods(self, kind: Kind, column: int, most: int | None) -> Likelihoods:
        keys = np.array([column]) if kind is Kind.COUNTS else np.flatnonzero(self.counted.known)
        if kind in (Kind.CATEGORY, Kind.TEXT):
            keys = keys[np.argsort(-self.counted.cells.key_totals[keys], kind="stable")][:most]
        top, pseudo, bottom, pseudo_total = self.fractions(keys)
        table = safe_ratio(top + pseudo * (pseudo > _NOTHING), bottom + pseudo_total)
        return Likelihoods(self.encoder.names(keys), table)

    def factor(self, name: str, key: int, times: float = 1.0, is_absent: bool = False) -> Factor:
        """Of a key that a row has so many times, or lacks."""
        (top,), pseudo, (bottom,), pseudo_total = self.fractions(np.array([key]))
        added, sign = float(pseudo[0, 0]), self.smoothing.sign
        overall = self.counted.cells.key_totals[key] / (bottom if sign > 0 else self.counted.class_totals).sum()
        if is_absent:
            top, added, overall = bottom - top, pseudo_total - added, 1 - overall
        form = f"({{}} + {number(added)}) / ({{}} + {number(pseudo_total)})" if added > _NOTHING else "{} / {}"
        power = sign * times
        form = form if power == 1 else f"[{form}] ^ {number(power)}"
        workings = [form.format(number(over), number(under)) for over, under in zip(top, bottom, strict=True)]
        logs = np.log(top + added) - np.log(bottom + pseudo_total)
        log_overall = power * math.log(overall if overall > 0 else 1)
        return Factor(name, workings, power * logs, log_overall, (logs < math.log(_NOTHING)) & (sign > 0))


def weighted_factor(term: Term, values: Values | None, data: Any, row: int) -> Factor | str:
    """A term's whole evidence, with the counts behind it where there is one value; or its name, if it has none."""
    (logs,) = term.contributions(data, slice(row, row + 1)).sum(axis=1)
    columns, kind = term.source
    name = str(columns[0]) if len(columns) == 1 else f"{len(columns):,} columns"
    name += f" ({term.view})" if term.view else ""
    workings = ["weighted evidence"] * len(logs)
    if values and kind not in (Kind.TEXT, Kind.COUNTS) and (keys := values.encoder.keys(data[row : row + 1]))[0] >= 0:
        name += f" = {values.encoder.names(keys)[0]}"
        (top,), _, (bottom,), _ = values.fractions(keys)
        workings = [f"from {number(over)} / {number(under)}" for over, under in zip(top, bottom, strict=True)]
    return Factor(name, workings, logs) if logs.any() else name
