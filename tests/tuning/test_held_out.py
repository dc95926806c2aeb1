"""Closed-form leave-one-out scores beside real refits."""

import numpy as np
import pytest
from known import mixed_table
from numpy.testing import assert_allclose

from naively import Bernoulli, Binned, Categorical, Complement, Gaussian, Multinomial, Poisson, Presence
from naively.arrays import frozen
from naively.columns.containers import as_table
from naively.columns.labels import Labels, encode_labels
from naively.columns.reading import Kind, Source, read
from naively.families.blended import BlendedCategories, BlendedNumbers, BlendedTokens, Calendar
from naively.tallies import Histogram

ROWS = 60
COUNTS = ["apples", "pears", "is_new", "is_big"]


def prepared(columns, kind, is_weighted):
    X, y = mixed_table(4, rows=ROWS)
    X = X.assign(day=X.visits * 86_400.0, rounded=X.height.round().clip(-2, 5), full=X.apples.fillna(0))
    classes, codes = encode_labels(y)
    weights = np.random.default_rng(0).choice([0.5, 1, 3], ROWS) if is_weighted else np.ones(ROWS)
    return read(as_table(X), columns, kind), Labels(codes, len(classes), frozen(weights))


def centred(scores):
    return scores - scores.mean(axis=-1, keepdims=True)


def scores_of(term, data, row, n_classes):
    term.add_scores(data, slice(row, row + 1), scores := np.zeros((1, n_classes)))
    return centred(scores[0])


def without(row):
    return np.delete(np.arange(ROWS), row)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("family", "columns", "kind"),
    [
        (Gaussian(), ["height", "offset"], Kind.NUMBER),
        (Poisson(), ["visits", "apples"], Kind.NUMBER),
        (Categorical(alpha=0.3), ["code"], Kind.CATEGORY),
        (Categorical(m=2, prior=0.1), ["code"], Kind.CATEGORY),
        (Binned(edges=[-1, 0, 2.5, 6]), ["size"], Kind.NUMBER),
        (BlendedCategories(gaps=True), ["code"], Kind.CATEGORY),
        (Calendar(), ["day"], Kind.NUMBER),
        *((family(alpha=0.5), ["title"], Kind.TEXT) for family in (Multinomial, Complement, Bernoulli, Presence)),
        *((family(), COUNTS, Kind.COUNTS) for family in (Multinomial, Complement, Bernoulli, Presence)),
        (Bernoulli(), ["full"], Kind.COUNTS),
        (Bernoulli(keywords=["b", "c", "w9", "never"]), ["title"], Kind.TEXT),
    ],
    ids=str,
)
def test_held_out_equals_a_refit(family, columns, kind, is_weighted):
    data, labels = prepared(columns, kind, is_weighted)
    held_out = family.held_out(family.tally(data, labels), data, labels)
    weights = np.linspace(1, 2, held_out.shape[2])
    for row in range(ROWS):
        term = family.term(family.tally(data[without(row)], labels[without(row)]), Source(columns, kind), weights)
        assert_allclose(
            centred(held_out[row] @ weights), scores_of(term, data, row, labels.n_classes), rtol=1e-5, atol=1e-5
        )


def test_blended_numbers_with_fixed_bins():
    family, weights = BlendedNumbers(blur=0, gaps=True), np.array([1, 2, 0.5, 0.7, 1.5])
    data, labels = prepared(["rounded"], Kind.NUMBER, True)
    held_out = family.held_out(tally := family.tally(data, labels), data, labels)
    for row in range(ROWS):
        term = family.term(
            Histogram.at(tally.knots, data[without(row), 0], labels[without(row)]),
            Source(["rounded"], Kind.NUMBER),
            weights,
        )
        assert_allclose(centred(held_out[row] @ weights), scores_of(term, data, row, labels.n_classes), atol=2e-3)


def test_blended_tokens_with_fixed_shares():
    family, weights, shares = BlendedTokens(ngrams=2), np.array([1, 2, 0.5, 0.7]), np.array([0.4, 0.3, 0.2, 0.1])
    data, labels = prepared(["title"], Kind.TEXT, True)
    held_out = family.held_out(family.tally(data, labels), data, labels, shares)
    for row in range(ROWS):
        term = family.term(
            family.tally(data[without(row)], labels[without(row)]), Source(["title"], Kind.TEXT), weights, shares
        )
        assert_allclose(centred(held_out[row] @ weights), scores_of(term, data, row, labels.n_classes), atol=1e-4)
