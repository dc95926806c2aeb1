import numpy as np
import pytest
from known import CHINA, EVERY_FAMILY, SPORTS, TENNIS, WEATHER, day, mixed_table

from naively import NaiveBayes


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
