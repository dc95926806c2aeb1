"""A predictor's terms as formulas."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from naively.arrays import LARGEST_VALUE, Array, grown, safe_ratio
from naively.columns.dates import LAST_MOMENT
from naively.columns.reading import Kind, Source
from naively.columns.table import Name
from naively.errors import NaivelyError, listing
from naively.export.coding import coded_category, coded_date_part, coded_number
from naively.export.formula import Formula, Step, apply, constant, stack
from naively.kernels import scoring
from naively.kernels.blending import inverse_length
from naively.scoring.discriminant import FREEDOM, DiscriminantTerm
from naively.scoring.encoders import DatePart, Encoder
from naively.scoring.joint import Axis, JoinTerm
from naively.scoring.predictor import Predictor
from naively.scoring.quadratic import QuadraticTerm
from naively.scoring.table import TableTerm
from naively.scoring.term import Term
from naively.scoring.token_weights import CountsTerm

# PostgreSQL raises an error where an exponential underflows.
_LEAST_EXPONENT = -600.0

# Gives some columns as numbers.
NumberReader = Callable[[Source], Formula]


def check_exportable(predictor: Predictor, most_scores: int) -> None:
    texts = dict.fromkeys(term.columns[0] for term in predictor.terms if term.source.kind is Kind.TEXT)
    if texts:
        raise NaivelyError(
            f"The model reads {listing(texts)} as text, which cannot be exported: only naively splits it into the "
            'same words. Train again with the family "ignore" or "categorical" for each such column.'
        )
    for term in predictor.terms:
        if not isinstance(term, TableTerm | QuadraticTerm | DiscriminantTerm | CountsTerm):
            raise NaivelyError(f"The term for {listing(term.columns)} is of a kind that cannot be exported.")
    sizes = [len(term.rows if isinstance(term, TableTerm) else term.source.columns) for term in predictor.terms]
    if (n_scores := sum(sizes) * len(predictor.classes)) > most_scores:
        largest = predictor.terms[int(np.argmax(sizes))]
        raise NaivelyError(
            f"The model's tables hold {n_scores:,} scores, and this export takes {most_scores:,}. "
            f"The largest is that of {listing(largest.columns)}: train without it, or with fewer classes."
        )


def column_reader() -> NumberReader:
    """It reads each column once."""

    @cache
    def read(name: Name, kind: Kind) -> Formula:
        return Formula(Step.NUMBER, 1, detail=(name, kind))

    return cache(lambda source: stack([read(name, source.kind) for name in source.columns]))


def answers(predictor: Predictor, read: NumberReader) -> tuple[Formula, Formula]:
    """The probabilities; and the merit of each class as an answer, of which the first of the largest wins."""
    parts = list(_tables([term for term in predictor.terms if isinstance(term, TableTerm)], predictor, read))
    for term in predictor.terms:
        if isinstance(term, QuadraticTerm):
            parts.append(parabola_scores(read(term.source), term.limits, term.parabolas))
        elif isinstance(term, DiscriminantTerm):
            parts.append(_discriminant(read(term.source), term))
        elif isinstance(term, CountsTerm):
            parts.append(_counts(read(term.source), term))
    evidence = apply(Step.SUM, *parts) if parts else constant(np.zeros(len(predictor.classes)))
    prior = apply(Step.ABS, evidence).largest().if_above(0, predictor.intercept, predictor.log_prior)
    probabilities = softmax(evidence + prior)
    if faults := list(_faults(predictor, read)):
        probabilities = probabilities.unless(
            apply(Step.SUM, *faults), "a count is negative, or a date is not in seconds"
        )
    return probabilities, probabilities if predictor.costs is None else probabilities @ -predictor.costs


def _faults(predictor: Predictor, read: NumberReader) -> Iterator[Formula]:
    """Each counts some of a row's values that have no meaning."""
    for source in dict.fromkeys(term.source for term in predictor.terms if term.counts_for):
        yield negatives(read(source)).total()
    for source in dict.fromkeys(source for term in predictor.terms for source in term.inputs):
        if source.kind is Kind.DATE:
            yield apply(Step.ABS, read(source)).if_above(LAST_MOMENT, 1, 0).total()


def negatives(values: Formula) -> Formula:
    return constant(0).if_above(values, 1, 0)


def softmax(scores: Formula) -> Formula:
    shares = apply(Step.EXP, apply(Step.MAXIMUM, scores - scores.largest(), _LEAST_EXPONENT))
    return shares / shares.total()


def scores_of(terms: Sequence[Term], data: Any, n_classes: int) -> Array:
    """What some terms of one source add to each row of its data."""
    scores = np.zeros((len(data), n_classes))
    for term in terms:
        term.add_scores(data, slice(0, len(data)), scores)
    return scores


def _tables(terms: Sequence[TableTerm], predictor: Predictor, read: NumberReader) -> Iterator[Formula]:
    """One lookup for all the tables of each column, and one for each join."""
    joins = [term for term in terms if isinstance(term, JoinTerm)]
    singles = [term for term in terms if not isinstance(term, JoinTerm)]
    axes = {axis.id: axis for join in joins for axis in join.encoder.axes}
    users: dict[tuple[Source, str], list[TableTerm | Axis]] = defaultdict(list)
    for user in list[TableTerm | Axis]([*singles, *axes.values()]):
        users[user.source, user.encoder.cycle if isinstance(user.encoder, DatePart) else ""].append(user)
    levels, places = [], dict[str, int]()
    for (source, cycle), group in users.items():
        code, examples = _coded(source, cycle, [user.encoder for user in group], read)
        if own_terms := [user for user in group if isinstance(user, TableTerm)]:
            yield code.look_up(scores_of(own_terms, examples, len(predictor.classes)))
        if own_axes := [user for user in group if isinstance(user, Axis)]:
            places |= {axis.id: place for place, axis in enumerate(own_axes, len(places))}
            levels.append(code.look_up(np.column_stack([axis.levels(examples) for axis in own_axes])))
    all_levels = stack(levels)
    for join in joins:
        strides = np.zeros((len(places), 1))
        for at, axis in enumerate(join.encoder.axes):
            strides[places[axis.id]] += np.prod(join.encoder.shape[at + 1 :])
        yield (all_levels @ strides).look_up(join.scores)


def _coded(source: Source, cycle: str, encoders: Sequence[Encoder], read: NumberReader) -> tuple[Formula, Any]:
    if source.kind is Kind.CATEGORY:
        return coded_category(source.columns[0], encoders)
    return coded_date_part(read(source), cycle) if cycle else coded_number(read(source), encoders)


def parabola_scores(values: Formula, limits: Array, coefficients: Array) -> Formula:
    """As `add_parabolas` scores."""
    held, sums = values.clip(*limits.T), []
    for curve in coefficients.transpose(1, 2, 0):
        distance = held - curve[scoring.CENTRE]
        heights = distance * (distance * curve[scoring.QUADRATIC] + curve[scoring.LINEAR]) + curve[scoring.CONSTANT]
        sums.append(values.if_gap(0, heights).total())
    return stack(sums)


def _discriminant(numbers: Formula, term: DiscriminantTerm) -> Formula:
    """What `for_gaps` adds is 0 for a whole row, so every row takes one path."""
    standard, width = term.standard, numbers.width
    gaps = numbers.if_gap(1, 0)
    known = numbers.if_gap(0, (numbers.clip(standard.lows, standard.highs) - standard.centres) / standard.scales)
    values = known + gaps * (known @ term.guesses)
    trust = (apply(Step.MAXIMUM, constant(width - 1) - gaps.total(), 0) / (width - 1)) ** 2
    pulls, give = values @ term.precision, safe_ratio(np.full(width, 0.5), np.diag(term.precision))
    straight = stack([(gaps * (pulls - slopes) ** 2 * give).largest() for slopes in term.slopes.T])
    parts = [constant(term.constants), values @ term.slopes, straight]
    if term.curvature:
        precisions = term.whiteners @ term.whiteners.transpose(0, 2, 1)
        nearest = stack([_distance(values, gaps, *own) for own in zip(term.class_means, precisions, strict=True)])
        student = apply(Step.LOG, nearest / FREEDOM + 1) * (-(FREEDOM + width) / 2)
        log_stiffness = np.log(np.diagonal(precisions, axis1=1, axis2=2)).T
        parts.append((student - gaps @ (log_stiffness / 2)) * term.curvature)
    return trust * apply(Step.SUM, *parts)


def _distance(values: Formula, gaps: Formula, mean: Array, precision: Array) -> Formula:
    """The squared Mahalanobis distance from a class, once one guess has moved to where it fits best."""
    pulls = values @ precision - mean @ precision
    return ((values - mean) * pulls).total() - (gaps * pulls**2 / np.diag(precision)).largest()


def _counts(values: Formula, term: CountsTerm) -> Formula:
    if term.encoder.is_binary:
        amounts = stack([values.if_above(0, 1, 0), values.if_gap(1, 0)])
    else:
        amounts = values.if_gap(0, values.clip(0, LARGEST_VALUE))
    scores = amounts @ term.weights.of_keys(np.arange(amounts.width))
    if (squares := term.squared_strengths) is not None:
        scores *= inverse_length(amounts @ grown(squares, amounts.width)[:, None])
    return scores if term.when_empty is None else scores + term.when_empty
