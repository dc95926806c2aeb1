import io
import json

import numpy as np
import pandas as pd
import pytest
from known import mixed_table
from sklearn import metrics

from naively import InputError, NaiveBayes, plots
from naively.analysis import ranking


def churn(seed, rows=600):
    random = np.random.default_rng(seed)
    left = random.random(rows) < 0.3
    X = pd.DataFrame({"calls": random.poisson(2 + 2 * left), "months": random.integers(0, 5, rows) - left})
    return X, np.where(left, "yes", "no"), random.integers(0, 4, rows) * 0.7


@pytest.fixture(scope="module")
def model():
    return NaiveBayes(tune=False, costs={("yes", "no"): 4}).fit(*churn(0)[:2])


@pytest.mark.parametrize("positive", ["yes", "no"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_two_classes_agree_with_scikit_learn(model, positive, is_weighted):
    X, y, weights = churn(1)
    weighed = {"sample_weight": weights if is_weighted else None}
    evaluation = model.evaluate(X, y, **weighed, positive=None if positive == "yes" else positive)
    found, answers, is_own = evaluation.to_dict(), model.predict(X), y == positive
    chances = model.predict_proba(X)[:, list(model.classes_).index(positive)]

    def cost(says_yes):
        return np.average(np.where(y == "yes", 4 * ~says_yes, says_yes), weights=weighed["sample_weight"])

    expected = {
        "accuracy": metrics.accuracy_score(y, answers, **weighed),
        "log_loss": metrics.log_loss(is_own, chances, **weighed),
        "auc": metrics.roc_auc_score(is_own, chances, **weighed),
        "f1": metrics.f1_score(y, answers, pos_label=positive, **weighed),
        "average_precision": metrics.average_precision_score(is_own, chances, **weighed),
        "cost": cost(answers == "yes"),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert evaluation.confusion == pytest.approx(metrics.confusion_matrix(y, answers, **weighed))
    rates, recalls, _ = metrics.roc_curve(is_own, chances, drop_intermediate=False, **weighed)
    curves = evaluation.curves(positive)
    assert np.array([curves.false_positive_rate, curves.recall]) == pytest.approx(np.array([rates[1:], recalls[1:]]))
    for row in evaluation.thresholds[3:-3]:
        is_taken = chances >= row["threshold"]
        assert (model.predict(X, {positive: row["threshold"]}) == positive).tolist() == is_taken.tolist()
        assert list(row.values())[1:] == pytest.approx(
            [
                metrics.precision_score(is_own, is_taken, **weighed),
                metrics.recall_score(is_own, is_taken, **weighed),
                np.average(is_taken, weights=weighed["sample_weight"]),
                cost(is_taken == (positive == "yes")),
            ]
        )


def test_many_weighted_classes_agree_with_scikit_learn():
    model, (X, y) = NaiveBayes().fit(*mixed_table(0, rows=300)), mixed_table(1, rows=500)
    weights, chances, answers = np.random.default_rng(0).random(500), model.predict_proba(X), model.predict(X)
    evaluation = model.evaluate(X, y, weights, mistakes=4)
    found, own = evaluation.to_dict(), y[:, None] == model.classes_
    assert (found["f1"], found["average_precision"], found["auc"]) == pytest.approx(
        (
            metrics.f1_score(y, answers, average="macro", sample_weight=weights),
            metrics.average_precision_score(own, chances, sample_weight=weights),
            metrics.roc_auc_score(own, chances, sample_weight=weights),
        )
    )
    (row,), is_sure = [row for row in found["thresholds"] if row["threshold"] == 0.8], chances.max(axis=1) >= 0.8
    assert row["coverage"] == pytest.approx(np.average(is_sure, weights=weights))
    assert row["precision"] == pytest.approx(np.average(answers == y, weights=weights * is_sure))
    surest = np.argsort(-chances.max(axis=1) * (answers != y))[:4]
    assert [mistake.row for mistake in evaluation.mistakes] == surest.tolist()
    assert len(plots.precision_recall_curve(evaluation).axes[0].lines) == 4
    others = model.classes_[1:][chances[:, 1:].argmax(axis=1)]
    assert model.predict(X, {"ant": 0.9}).tolist() == np.where(chances[:, 0] >= 0.9, "ant", others).tolist()


def test_past_the_limit_only_the_curves_are_sampled(model, monkeypatch):
    X, y, _ = churn(2, rows=20_000)
    whole = model.evaluate(X, y).to_dict()
    monkeypatch.setattr(ranking, "_MOST_KEPT", 20_000)
    sampled = model.evaluate(X, y).to_dict()
    assert sampled["thresholds"] == whole["thresholds"] and 0 < abs(sampled["auc"] - whole["auc"]) < 0.02


@pytest.mark.parametrize("threshold", [{"maybe": 0.5}, 30, float("nan"), "high", {"yes": 0.5, "no": 0.5}])
def test_a_bad_threshold_is_refused(model, threshold):
    with pytest.raises(InputError):
        model.predict(churn(0)[0], threshold)


def test_the_command_takes_thresholds_and_weights(run):
    X, y, weights = churn(0)
    X.assign(label=np.where(y == "yes", "<=50K", ">50K"), w=weights).to_csv("data.csv", index=False)
    run("train", "data.csv", "--no-tune", "--weight", "w")
    arguments = "data.naively", "data.csv"
    found = pd.read_csv(io.StringIO(run("predict", *arguments, "--threshold", "<=50K=0.1", "--reasons", 1).stdout))
    assert (found.prediction == "<=50K").tolist() == (found["p_<=50K"] >= 0.1).tolist()
    assert "give the class too" in run("predict", *arguments, "--threshold", "0.1", fails=True).stderr
    figures = json.loads(run("evaluate", *arguments, "--weight", "w", "--mistakes", 30, "--json").stdout)
    is_right = (found["p_<=50K"] > 0.5) == (y == "yes")
    assert (figures["accuracy"], len(figures["mistakes"])) == pytest.approx((np.average(is_right, weights=weights), 30))
