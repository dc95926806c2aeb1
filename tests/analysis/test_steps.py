import numpy as np
import pytest
from known import CHINA, EVERY_FAMILY, SPORTS, TENNIS, WEATHER, day, mixed_table
from scipy.stats import norm

from naively import Binned, Gaussian, NaiveBayes


def test_tennis():
    steps = NaiveBayes(alpha=0, tune=False).fit(TENNIS[WEATHER], TENNIS.play).steps(day("sunny cool high windy"))[0]
    assert np.exp(steps.log_products) == pytest.approx([0.0205714, 0.0052910], abs=1e-7)
    assert np.exp(steps.log_scores) == pytest.approx([0.9408000, 0.2419753], abs=1e-7)
    assert [factor.workings[0] for factor in steps.factors] == ["5 / 14", "3 / 5", "1 / 5", "4 / 5", "3 / 5"]
    assert all(figure in str(steps) for figure in ("0.7954173", "0.2419753", "0.02057143", "-3.8839"))


def test_a_zero_count_is_shown_as_zero():
    steps = NaiveBayes(alpha=0, tune=False).fit(TENNIS[WEATHER], TENNIS.play).steps(day("overcast hot high calm"))[0]
    assert np.exp(steps.log_products)[0] == 0


def test_sports():
    steps = NaiveBayes(tune=False).fit(*SPORTS).steps(["a very close game indeed"])[0]
    assert np.exp(steps.log_products) == pytest.approx([5.7175e-06, 2.7648e-05], rel=1e-4)
    assert ("(2 + 1) / (11 + 14)" in str(steps), steps.skipped) == (True, ['"indeed"'])


def test_china_with_absent_words():
    steps = NaiveBayes("bernoulli", tune=False).fit(*CHINA).steps(["chinese chinese chinese tokyo japan"])[0]
    assert np.exp(steps.log_products[0]) == pytest.approx(3 / 4 * 4 / 5 * 1 / 5 * 1 / 5 * (3 / 5) ** 3)
    assert "not macao" in str(steps)


@pytest.mark.parametrize("tune", [True, False])
@pytest.mark.parametrize("columns", [None, EVERY_FAMILY | {"offset": "binned"}], ids=["inferred", "given"])
def test_the_steps_reach_the_models_own_answer(columns, tune):
    model, query = NaiveBayes(columns, tune=tune).fit(*mixed_table(0, rows=300)), mixed_table(1, rows=20)[0]
    all_steps = model.steps(query)
    assert np.array([steps.posteriors for steps in all_steps]) == pytest.approx(model.predict_proba(query), abs=1e-9)
    assert all(str(steps).endswith(f"Prediction: {steps.prediction}") for steps in all_steps)


def test_expected_costs_are_shown():
    model = NaiveBayes(alpha=0, tune=False, costs={("yes", "no"): 10}).fit(TENNIS[WEATHER], TENNIS.play)
    steps = model.steps(day("sunny cool high windy"))[0]
    assert [one["expected_cost"] for one in steps.to_dict()["classes"]] == pytest.approx([2.045827, 0.7954173])
    assert ("2.045827" in str(steps), steps.prediction) == (True, "yes")


def test_a_range_without_rows_still_counts():
    sizes = Binned(edges=[10, 20], names=["small", "medium", "large"])
    model = NaiveBayes(sizes, tune=False).fit([[1], [2], [25]], ["a", "a", "b"])
    assert model.steps([[15]])[0].factors[1].workings == ["(0 + 1) / (2 + 3)", "(0 + 1) / (1 + 3)"]
    assert model.predict_proba([[15]])[0, 0] == pytest.approx((2 / 3 / 5) / (2 / 3 / 5 + 1 / 3 / 4))


def test_the_sample_variance():
    model = NaiveBayes(Gaussian(ddof=1), tune=False).fit([[1], [2], [6], [4], [8]], list("aaabb"))
    assert model.steps([[3]])[0].factors[1].workings == ["normal(mean 3, variance 7)", "normal(mean 6, variance 8)"]
    densities = np.array([0.6, 0.4]) * norm.pdf(3, [3, 6], np.sqrt([7, 8]))
    assert model.predict_proba([[3]])[0] == pytest.approx(densities / densities.sum())


def test_many_rows_are_shown_apart_and_cut_short():
    model = NaiveBayes(tune=False).fit(["<b>one</b> two", "three"], ["<i>", "b"])
    for results in (model.steps(["one"] * 12), model.explain(["one"] * 12)):
        assert ("\n\n[9] " in repr(results), repr(results).endswith("and 2 more rows")) == (True, True)
        assert ("<i>" in results._repr_html_(), results._repr_html_().count("<hr>")) == (False, 10)
