import math

import numpy as np
import pytest
from known import CHINA, EVERY_FAMILY, SPORTS, TENNIS, WEATHER, day, mixed_table
from scipy import sparse

from naively import InputError, Multinomial, NaiveBayes

VIEWS = {
    "title": Multinomial(split="characters", ngrams=3),
    "body": Multinomial(stem="en", stop_words=["a"], unknown=True),
}


@pytest.mark.parametrize("tune", [True, False])
@pytest.mark.parametrize("columns", [None, EVERY_FAMILY, VIEWS], ids=["inferred", "given", "views"])
def test_evidence_sums_to_the_log_odds(columns, tune):
    model, query = NaiveBayes(columns, tune=tune).fit(*mixed_table(0, rows=200)), mixed_table(1, rows=40, gaps=0.4)[0]
    query.loc[:3, "title"] = ["\x00\u0301 ½ ﬁ", "…", "A\u200bB, É!", ""]
    logs, classes = model.predict_log_proba(query), model.classes_.tolist()
    for against in (None, "dog"):
        for why, row, answer in zip(model.explain(query, against), logs, model.predict(query), strict=True):
            second = classes[np.argsort(row)[-2]]
            assert (why.prediction, why.runner_up) == (answer, second if against in (None, answer) else against)
            assert why.log_odds == pytest.approx(row.max() - row[classes.index(why.runner_up)])
            assert sum(item.log_odds for item in why.evidence) == pytest.approx(why.log_odds, abs=1e-9)
            assert why.evidence == sorted(why.evidence, key=lambda item: -abs(item.log_odds))


@pytest.mark.parametrize("family", [None, "bernoulli", "complement"])
@pytest.mark.parametrize("width", [20, 300])
def test_evidence_of_a_sparse_matrix(family, width):
    random = np.random.default_rng(0)
    y = random.integers(3, size=200)
    X = sparse.csr_array(random.poisson(random.gamma(1, 0.3, (3, width))[y]))
    for why in NaiveBayes(family).fit(X, y).explain(X[:5]):
        assert sum(item.log_odds for item in why.evidence) == pytest.approx(why.log_odds)


def test_tennis_by_hand():
    why = NaiveBayes(alpha=0, tune=False).fit(TENNIS[WEATHER], TENNIS.play).explain(day("sunny cool high windy"))[0]
    ratios = {("(prior)", None): 5 / 9, ("outlook", "sunny"): 27 / 10, ("temperature", "cool"): 9 / 15}
    ratios |= {("humidity", "high"): 36 / 15, ("wind", "windy"): 27 / 15}
    assert {(item.column, item.value): math.exp(item.log_odds) for item in why.evidence} == pytest.approx(ratios)


def test_bernoulli_shows_presence_and_absence_apart():
    why = NaiveBayes("bernoulli", tune=False).fit(*CHINA).explain(["chinese tokyo japan"], against="china")[0]
    evidence = {item.value: math.exp(item.log_odds) for item in why.evidence}
    assert (evidence["tokyo"], evidence["(absent words)"]) == pytest.approx((10 / 3, (10 / 9) ** 3))


def test_character_grams_are_credited_to_their_words():
    model = NaiveBayes(Multinomial(split="characters", ngrams=(3, 3)), tune=False).fit(["refund", "errors"], [0, 1])
    evidence = {item.value: item.log_odds for item in model.explain(["My REFUNDS, no error"])[0].evidence}
    assert (evidence["refunds"], evidence["error"]) == pytest.approx((5 * math.log(2), -4 * math.log(2)))


def test_a_notebook_highlights_words_and_text_stays_text():
    model = NaiveBayes().fit(SPORTS[0], ["<b>"] * 3 + ["other"] * 2)
    why = model.explain(["A great <script>alert(1)</script> \x1b[2J game"])[0]
    assert '">great</span>' in why._repr_html_()
    assert "<script" not in why._repr_html_() and "&lt;b&gt;" in why._repr_html_()
    assert "\x1b" not in str(why) and "│█" in str(why)


def test_one_class_and_an_unknown_class():
    model = NaiveBayes().fit(["a", "b"], ["only"] * 2)
    assert (model.explain(["a"])[0].runner_up, model.explain(["a"])[0].log_odds) == (None, 0)
    with pytest.raises(InputError, match='Did you mean "only"'):
        model.explain(["a"], against="onl")


def test_an_explanation_outlives_later_learning():
    model = NaiveBayes().fit(*SPORTS)
    why = model.explain(["a close game of chess"])[0]
    model.partial_fit(["chess of old"], ["board"])
    assert sum(item.log_odds for item in why.evidence) == pytest.approx(why.log_odds)
