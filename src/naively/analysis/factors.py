"""The factors of a textbook product, each with its working. A string names what was skipped."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.analysis.evidence import value_of
from naively.analysis.values import Values, view_of
from naively.arrays import Array, safe_ratio
from naively.bags.tokenizer import Tokenizer
from naively.columns.reading import Kind
from naively.display import number
from naively.families import Bernoulli, Gaussian, Poisson
from naively.families.bagged import Bagged
from naively.families.smoothing import VANISHING
from naively.schema import Part
from naively.tallies import Moments
from naively.terms import BagTerm, Term
from naively.text.scanner import readable

_MOST_ABSENT_SHOWN = 30
# Below this, a factor is a zero count that only the stand-in for no smoothing keeps above 0.
_NOTHING = math.log(VANISHING) / 2


@dataclass(frozen=True)
class Factor:
    """One factor of every class's product: how it is worked out, and its natural logarithm."""

    name: str
    workings: list[str]
    logs: Array
    # The logarithm of the value's frequency over all classes, where that has a meaning.
    log_overall: float = 0.0
    is_ruled_out: Array | bool = False


def _fraction_factor(name: str, values: Values, key: int, times: float = 1.0, is_absent: bool = False) -> Factor:
    tops, pseudo, bottoms, pseudo_total = values.fractions(np.array([key]))
    top, added, bottom = tops[0], float(pseudo[0, 0]), bottoms[0]
    sample, sign = values.sample, getattr(values.family, "sign", 1.0)
    overall = sample.cells.key_totals[key] / (bottom.sum() if sign > 0 else sample.class_totals.sum())
    if is_absent:
        top, added, overall = bottom - top, pseudo_total - added, 1 - overall
    power = "" if sign * times == 1 else f" ^ {number(sign * times)}"
    workings = [
        f"({number(over)} + {number(added)}) / ({number(under)} + {number(pseudo_total)})"
        if added > 1e-50
        else f"{number(over)} / {number(under)}"
        for over, under in zip(top, bottom, strict=True)
    ]
    logs = np.log(top + added) - np.log(bottom + pseudo_total)
    workings = [f"[{working}]{power}" if power else working for working in workings]
    return Factor(
        name,
        workings,
        sign * times * logs,
        sign * times * math.log(overall if overall > 0 else 1),
        (logs < _NOTHING) & (sign > 0),
    )


def lookup_factor(part: Part, values: Values, data: Any, row: int) -> Factor | str:
    assert values.codes is not None
    key, known = int(values.codes(data[row : row + 1])[0]), values.sample.known
    if key < 0 or not known[key] or not values.sample.varies:
        return str(part.columns[0])
    return _fraction_factor(f"{part.columns[0]} = {values.names(np.array([key]))[0]}", values, key)


def bag_factors(part: Part, values: Values, term: BagTerm, data: Any, row: int) -> Iterator[Factor | str]:
    if part.kind is Kind.TEXT and data.missing is not None and data.missing[row]:
        yield str(part.columns[0])
        return
    ((_, bag),) = term.encode(data, slice(row, row + 1))
    _, keys, amounts = bag.counted()
    known = values.sample.known
    if part.kind is Kind.TEXT and isinstance(part.family, Bagged) and term.number:
        ((_, tokens, _),) = Tokenizer(part.family.text_options).pieces(data[row : row + 1])
        unseen = tokens[~np.append(known, False)[term.number(tokens)]]
        yield from dict.fromkeys(f'"{readable(token)}"' for token in unseen.to_bytes())
    prefix = f"{part.columns[0]}: " if part.kind is Kind.TEXT and isinstance(part.columns[0], str) else ""
    scored = known[keys]
    for key, name, times in zip(keys[scored], values.names(keys[scored]), amounts[scored], strict=True):
        yield _fraction_factor(prefix + name, values, key, times)
    if isinstance(part.family, Bernoulli):
        absent = np.setdiff1d(np.flatnonzero(known), keys % (len(known) // (2 if values.has_gaps else 1)))
        if len(absent) <= _MOST_ABSENT_SHOWN:
            for key, name in zip(absent, values.names(absent), strict=True):
                yield _fraction_factor(f"{prefix}not {name}", values, key, is_absent=True)
        else:
            shares = values.sample.cells.key_totals[absent] / values.sample.rows.sum()
            workings, overall = (
                ["product of 1 - P(present)"] * len(values.sample.rows),
                np.log1p(-shares[shares < 1]).sum(),
            )
            yield Factor(f"{prefix}{len(absent):,} absent", workings, term.of_absent(keys), float(overall))


def curve_factors(part: Part, tally: Moments, data: Array, row: int) -> Iterator[Factor | str]:
    family = part.family
    # The last "class" is the column as a whole.
    both = type(tally.by_class)(*(np.vstack(pair) for pair in zip(tally.by_class, tally.overall, strict=True)))
    for column, name in enumerate(part.columns):
        value, shown = float(data[row, column]), value_of(data, part.kind, row, column)
        if shown is None or (isinstance(family, Gaussian) and not tally.overall.variances[0, column]):
            yield str(name)
            continue
        value = float(np.clip(value, -1e100, 1e100))
        if isinstance(family, Poisson):
            rates = family.rates(both, tally.overall)[:, column]
            workings = [f"Poisson(rate {number(rate)})" for rate in rates]
            logs = value * np.log(rates) - rates - math.lgamma(value + 1)
        else:
            assert isinstance(family, Gaussian)
            means, variances = (array[:, column] for array in family.bells(both, tally.overall))
            workings = [
                f"normal(mean {number(m)}, variance {number(v)})" for m, v in zip(means, variances, strict=True)
            ]
            logs = -0.5 * (np.log(2 * np.pi * variances) + safe_ratio((value - means) ** 2, variances))
        yield Factor(
            f"{name} = {shown if isinstance(shown, str) else number(shown)}", workings[:-1], logs[:-1], float(logs[-1])
        )


def weighted_factor(part: Part, values: Values | None, term: Term, data: Any, row: int, n_classes: int) -> Factor | str:
    """A tuned part's whole evidence, with the counts behind it where there is one value."""
    term.add_scores(data, slice(row, row + 1), logs := np.zeros((1, n_classes)))
    name = str(part.columns[0]) if len(part.columns) == 1 else f"{len(part.columns):,} columns"
    name += f" ({view})" if (view := view_of(part.family)) else ""
    workings = ["weighted evidence"] * n_classes
    if values and values.codes and (keys := values.codes(data[row : row + 1]))[0] >= 0:
        name, (top, _, bottom, _) = f"{name} = {values.names(keys)[0]}", values.fractions(keys)
        workings = [f"from {number(over)} / {number(under)}" for over, under in zip(top[0], bottom[0], strict=True)]
    return Factor(name, workings, logs[0]) if logs.any() else name
