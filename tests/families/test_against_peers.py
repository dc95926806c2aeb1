"""The families beside scikit-learn and SciPy."""

import numpy as np
import pandas as pd
import pytest
from known import mixed_table
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import softmax
from sklearn import naive_bayes as peer
from sklearn.feature_extraction.text import CountVectorizer

from naively import Bernoulli, Multinomial, NaiveBayes


@pytest.fixture(params=[2, 7, 70], ids=lambda classes: f"{classes} classes")
def counts(request):
    random = np.random.default_rng(request.param)
    y = np.arange(700) % request.param
    y[-100:] = 0
    X = random.poisson(random.gamma(0.3, 1, (request.param, 40))[y] * np.geomspace(3, 0.003, 40))
    return X, y, random.uniform(0.1, 3, len(y))


def ours(family, alpha=None, **options):
    return NaiveBayes(family, alpha=alpha, tune=False, **options)


@pytest.mark.parametrize("alpha", [1, 0.01])
@pytest.mark.parametrize("holder", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("family", "other", "priors"),
    [
        ("multinomial", peer.MultinomialNB, None),
        ("bernoulli", peer.BernoulliNB, None),
        ("complement", peer.ComplementNB, "uniform"),
    ],
)
def test_counts(counts, family, other, priors, holder, alpha):
    X, y, weights = counts
    expected = other(alpha=alpha).fit(X, y, weights).predict_proba(X)
    assert_allclose(
        ours(family, alpha, priors=priors).fit(holder(X), y, weights).predict_proba(holder(X)), expected, atol=1e-9
    )


def test_complement_adds_the_prior(counts):
    X, y, _ = counts
    other = peer.ComplementNB().fit(X, y)
    expected = softmax(other.predict_joint_log_proba(X) + other.class_log_prior_, axis=1)
    assert_allclose(ours("complement").fit(X, y).predict_proba(X), expected, atol=1e-9)


def test_gaussian(counts):
    X, y, weights = counts
    X = X + np.random.default_rng(0).normal(size=X.shape)
    expected = peer.GaussianNB(var_smoothing=0).fit(X, y, weights).predict_proba(X)
    assert_allclose(ours("gaussian").fit(X, y, weights).predict_proba(X), expected, atol=1e-9)


def test_categorical(counts):
    X, y, weights = counts
    X = np.stack([np.unique(column, return_inverse=True)[1] for column in X.T], axis=1)
    expected = peer.CategoricalNB(alpha=0.5).fit(X, y, weights).predict_proba(X)
    assert_allclose(ours("categorical", 0.5).fit(X, y, weights).predict_proba(X), expected, atol=1e-9)


def test_a_category_with_very_many_levels():
    random = np.random.default_rng(0)
    X, y = random.permutation(np.arange(60_000) % 30_000)[:, None], random.integers(100, size=60_000)
    expected = peer.CategoricalNB().fit(X, y).predict_proba(X[:50])
    assert_allclose(ours("categorical").fit(X, y).predict_proba(X[:50]), expected, atol=1e-9)


def test_poisson(counts):
    X, y, _ = counts
    rates = np.array([(X[y == label].sum(axis=0) + 1) / (y == label).sum() for label in np.unique(y)])
    joint = stats.poisson.logpmf(X[:, None], rates).sum(axis=2) + np.log(np.bincount(y))
    assert_allclose(ours("poisson").fit(X, y).predict_proba(X), softmax(joint, axis=1), atol=1e-9)


def test_mixed_families_count_the_prior_once():
    X, y = mixed_table(0, rows=400, gaps=0)
    codes = pd.factorize(X.colour)[0][:, None]
    words = CountVectorizer(token_pattern=r"\w+").fit_transform(text := X.title.str.replace("数据", "data"))
    parts = (
        (peer.GaussianNB(var_smoothing=0), X[["height"]]),
        (peer.CategoricalNB(), codes),
        (peer.MultinomialNB(), words),
    )
    joint = sum(model.fit(data, y).predict_joint_log_proba(data) for model, data in parts)
    joint -= 2 * np.log(np.unique(y, return_counts=True)[1])
    frame = X[["height", "colour"]].assign(title=text)
    assert_allclose(
        ours({"title": "multinomial"}).fit(frame, y).predict_proba(frame), softmax(joint, axis=1), atol=1e-9
    )


@pytest.mark.parametrize(
    ("family", "options", "other"),
    [
        (Multinomial(ngrams=3), {"ngram_range": (1, 3)}, peer.MultinomialNB),
        (Multinomial(ngrams=(2, 2)), {"ngram_range": (2, 2)}, peer.MultinomialNB),
        (
            Multinomial(stop_words=["A", "c"], ngrams=2),
            {"stop_words": ["a", "c"], "ngram_range": (1, 2)},
            peer.MultinomialNB,
        ),
        (Bernoulli(min_count=3), {"min_df": 3}, peer.BernoulliNB),
        (
            Bernoulli(keywords=["B", "e f", "absent"]),
            {"vocabulary": ["b", "e f", "absent"], "ngram_range": (1, 2)},
            peer.BernoulliNB,
        ),
    ],
)
def test_text_options(family, options, other):
    (train, y), (test, _) = (mixed_table(seed, gaps=0) for seed in (0, 1))
    train, test = (frame.title.str.replace("数据", "data") for frame in (train, test))
    vectorizer = CountVectorizer(token_pattern=r"\w+", **options).fit(train)
    expected = other().fit(vectorizer.transform(train), y).predict_proba(vectorizer.transform(test))
    assert_allclose(ours(family).fit(train, y).predict_proba(test), expected, atol=1e-9)


def test_a_real_corpus(corpora):
    train, test = (pd.read_parquet(corpora / f"text/20newsgroups/{part}.parquet") for part in ("train", "test"))
    train, test = (frame[frame.text.map(str.isascii)] for frame in (train, test[::10]))
    vectorizer = CountVectorizer(token_pattern=r"\w+")
    expected = peer.MultinomialNB().fit(vectorizer.fit_transform(train.text), train.label)
    actual = ours(None).fit(train.text, train.label).predict_proba(test.text)
    assert_allclose(actual, expected.predict_proba(vectorizer.transform(test.text)), atol=1e-9)
