import numpy as np
import pytest
from known import CHINA, TENNIS

import naively
from naively import Bernoulli, Binned, Categorical, InputError, Multinomial, NaiveBayes, Presence
from naively.families.naming import as_family


def first_chance(family, X, y, query):
    return NaiveBayes(family, tune=False, priors="uniform").fit(X, y).predict_proba(query)[0, 0]


@pytest.mark.parametrize(
    ("prior", "share"),
    [("uniform", 1 / 3), ("overall", 5 / 14), (0.2, 0.2), ({"sunny": 0.7}, 0.7), ({"rainy": 0.5}, 0.25)],
)
def test_m_estimate(prior, share):
    no, yes = (3 + 4 * share) / (5 + 4), (2 + 4 * share) / (9 + 4)
    chance = first_chance(Categorical(m=4, prior=prior), TENNIS[["outlook"]], TENNIS.play, [{"outlook": "sunny"}])
    assert chance == pytest.approx(no / (no + yes))


def test_m_estimate_for_words():
    china, other = (0 + 2 * 0.4) / (8 + 2), (1 + 2 * 0.4) / (3 + 2)
    assert first_chance(Multinomial(m=2, prior={"Tokyo": 0.4}), *CHINA, ["tokyo"]) == pytest.approx(
        china / (china + other)
    )


def test_m_estimate_for_yes_or_no():
    first, second = (2 + 1.5) / 4 * (1 - (0 + 0.5) / 4), (1 + 1.5) / 4 * (1 - (1 + 0.5) / 4)
    chance = first_chance(Bernoulli(m=2, prior="overall"), ["a", "a", "a", "b"], [0, 0, 1, 1], ["a"])
    assert chance == pytest.approx(first / (first + second))


def test_presence_scores_each_present_word_once():
    china, other = 4 / 5 * 1 / 5, 2 / 3 * 2 / 3
    assert first_chance(Presence(), *CHINA, ["chinese chinese tokyo"]) == pytest.approx(china / (china + other))


def test_bernoulli_skips_gaps():
    X, y = [[1, 1], [np.nan, 0], [0, 1], [0, np.nan]], [0, 0, 1, 1]
    first, second = 2 / 3 * 2 / 4, 1 / 4 * 1 / 3
    assert first_chance("bernoulli", X, y, [[1, 0]]) == pytest.approx(first / (first + second))
    # No gaps in training, and one in the query.
    assert first_chance("bernoulli", [[1, 1], [0, 0]], [0, 1], [[1, np.nan]]) == pytest.approx(2 / 3)


def test_own_edges_are_categories_and_an_edge_belongs_above():
    sizes, y = [[1], [9], [10], [15], [20], [99]], [0, 0, 0, 1, 1, 1]
    named = [["small"], ["small"], ["medium"], ["medium"], ["large"], ["large"]]
    family = Binned(edges=[10, 20], names=["small", "medium", "large"], m=2, prior={"small": 0.6})
    expected = NaiveBayes(Categorical(m=2, prior={"small": 0.6}), tune=False).fit(named, y).predict_proba(named)
    assert NaiveBayes(family, tune=False).fit(sizes, y).predict_proba(sizes) == pytest.approx(expected)


def test_automatic_bins_have_equal_frequencies():
    values = np.arange(10_000.0)[:, None] ** 3
    y = np.arange(10_000) // 2500
    assert NaiveBayes(Binned(bins=4), tune=False).fit(values, y).score(values, y) > 0.995


@pytest.mark.parametrize(
    ("family", "train", "query"),
    [
        (Multinomial(stem="english"), "connected", "Connections"),
        (Multinomial(stem="ru"), "красивый", "красивая"),
        (Multinomial(lemmatize="english"), "mice", "mouse"),
        (Multinomial(lemmatize="de"), "Kinder", "Kind"),
        (Multinomial(stem="en", keywords=["refunds", "other"]), "refunded", "refunding"),
    ],
)
def test_forms_of_a_word_are_one(family, train, query):
    assert first_chance(family, [train, "other"], [0, 1], [query]) == pytest.approx(2 / 3)


def test_a_languages_stop_words_are_stored_with_the_model(tmp_path):
    model = NaiveBayes(Multinomial(stop_words="english"), tune=False).fit(["the cat", "a dog"], [0, 1])
    assert model.predict_proba(["the the the"])[0] == pytest.approx([0.5, 0.5])
    model.save(tmp_path / "model")
    assert "ourselves" in naively.load(tmp_path / "model").model_.schema.parts[0].family.stop_words


def test_a_family_can_be_spelled_with_options():
    assert as_family("Binned(edges=[-1, 2.5], names=[low, mid, 'very high'])") == Binned(
        edges=(-1, 2.5), names=("low", "mid", "very high")
    )
    assert as_family("multinomial(ngrams=(2, 3), lowercase=false)") == Multinomial(ngrams=(2, 3), lowercase=False)


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("binned(edges=[2, 1])", "rising order"),
        ("binned(edges=[1], names=[a])", "make 2 ranges"),
        ("categorical(alpha=1, m=2)", "two ways to smooth"),
        ("categorical(m=1, prior={a: 0.9, b: 0.9})", "add up to 1.8"),
        ("categorical(m=1, prior={a: 0.5, z: 0.5})", "does not list"),
        ("multinomial(ngram=2)", 'Did you mean "ngrams"'),
        ("multinomial(ngrams=0)", "ngrams is 0"),
        ("multinomial(stem=klingon)", "no stemmer"),
        ("multinomial(lemmatize=klingon)", "no lemmatizer"),
        ("multinomial(stop_words=englsh)", 'Did you mean "english"'),
        ("multinomial(keywords=['!'])", "has no words"),
        ("multinomial(alpha=__import__('os'))", "Cannot read the options"),
    ],
)
def test_bad_options_are_named(spelling, message):
    with pytest.raises(InputError, match=message):
        NaiveBayes(spelling).fit(["a", "b"], [0, 1])
