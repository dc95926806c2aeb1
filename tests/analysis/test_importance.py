"""What is said to matter is what moves the answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known import EVERY_FAMILY, mixed_table
from numpy.testing import assert_allclose
from sklearn.inspection import permutation_importance

import naively
from naively import NaiveBayes


@pytest.fixture(scope="module")
def churn():
    """`region` is weak but has no twin, so its weight is high. The strong columns share theirs."""
    random = np.random.default_rng(0)
    y = random.random(4000) < 0.25
    tenure = random.normal(-1.5 * y)
    columns = {
        "region": np.where(random.random(4000) < 0.48 + 0.07 * y, "north", "south"),
        "plan": np.where(random.random(4000) < 0.3 + 0.3 * y, "monthly", "yearly"),
        "tenure": tenure,
        "paid": tenure + random.normal(0, 0.5, 4000),
        "has_lawyer": ((random.random(4000) < 0.07) & ~y).astype(int),
    }
    return pd.DataFrame(columns), np.where(y, "yes", "no")


@pytest.fixture
def stored(churn, run):
    X, y = churn
    X.assign(label=y).to_csv("churn.csv", index=False)
    return run("train", "churn.csv").stdout


def test_every_summary_is_in_order_of_importance_and_in_plain_words(stored, run):
    run("report", "churn.naively", "-o", "page.html")
    for text in (stored, run("inspect", "churn.naively").stdout, Path("page.html").read_text("utf-8")):
        assert text.index("tenure") < text.index("plan") < text.index("region")
        assert "lower values point to yes" in text
    assert "smoothing" not in stored + run("inspect", "churn.naively").stdout
    assert "smoothing" in run("inspect", "churn.naively", "--recipe").stdout


def test_importance_is_the_mean_size_of_the_contributions(churn):
    X, y = churn
    model = NaiveBayes(joins=[("plan", "tenure")]).fit(X, y)
    parts = model.contributions(X).drop(columns="baseline")
    assert_allclose(parts.mean(), 0, atol=1e-9)
    sizes = parts.abs().mean()
    sizes[["plan", "tenure"]] += sizes.pop("plan × tenure") / 2
    assert_allclose(model.inspect().importance.set_index("column").importance[X.columns], sizes, rtol=0.01)


@pytest.mark.parametrize(("columns", "tune"), [(None, True), (EVERY_FAMILY, True), (EVERY_FAMILY, False)])
def test_contributions_are_the_evidence_and_sum_to_the_log_odds(columns, tune):
    X, y = mixed_table(0, rows=300)
    model, query = (
        NaiveBayes(columns, tune=tune).fit(X, y),
        mixed_table(1, rows=20, gaps=0.4)[0].set_axis(range(50, 70)),
    )
    parts = model.contributions(query)
    assert parts.index.equals(query.index)
    for (_, row), why in zip(parts.iterrows(), model.explain(query), strict=True):
        assert row.sum() == pytest.approx(why.log_odds)
        for name in ("height", "colour", "title"):
            assert row[name] == pytest.approx(sum(item.log_odds for item in why.evidence if item.column == name))


def test_an_effect_is_what_scores(churn):
    X, y = churn
    model = NaiveBayes().fit(X, y)
    effects = model.inspect().effects("plan").yes
    assert_allclose(model.contributions(X).plan, effects[X.plan], atol=1e-12)
    (axes,) = naively.plots.effect(model.inspect(), "tenure").axes
    values, heights = max((line.get_data() for line in axes.lines), key=lambda data: len(data[0]))
    scored = model.contributions(X[:1].loc[[0] * len(values)].assign(tenure=values)).tenure
    assert len(values) > 50
    assert_allclose(np.abs(heights), scored.abs(), atol=1e-9)


def test_what_nearly_every_row_has_is_no_reason(stored, run):
    answers = [
        json.loads(line)
        for line in run(
            "predict", "churn.naively", "churn.csv", "--reasons", 3, "--format", "jsonl"
        ).stdout.splitlines()
    ]
    reasons = " ".join(answer["reasons"] for answer in answers)
    assert "has_lawyer: 1" in reasons and "has_lawyer: 0" not in reasons


def test_costs_are_shown_and_their_clash_with_a_least_confidence_is_named(stored, run):
    assert "clashes" not in run("predict", "churn.naively", "churn.csv", "--min-confidence", 0.7).stderr
    run("train", "churn.csv", "--cost", "yes", "no", 8)
    assert "expected cost" in run("explain", "churn.naively", "churn.csv", "--row", 1).stdout
    assert (
        "clashes with the model's costs" in run("predict", "churn.naively", "churn.csv", "--min-confidence", 0.5).stderr
    )


def test_a_figure_shows_itself_in_a_notebook_and_a_series_keeps_its_name():
    model = NaiveBayes().fit(pd.Series(["good fun", "bad plot", "good plot", "bad fun"], name="review"), [1, 0, 1, 0])
    assert {item.column for item in model.explain(["good"])[0].evidence} == {"(prior)", "review"}
    assert naively.plots.likelihoods(model.inspect(), "review")._repr_png_().startswith(b"\x89PNG")


def test_shap_can_explain_it(churn, lacking):
    try:
        import shap
    except ImportError:
        lacking("shap is not installed")
    X, y = churn[0].select_dtypes("number"), churn[1]
    model = NaiveBayes().fit(X, y)
    explainer = shap.KernelExplainer(model.predict_proba, X[:20])
    values = explainer.shap_values(X[20:23], silent=True)
    assert_allclose(values.sum(axis=1) + explainer.expected_value, model.predict_proba(X[20:23]), atol=1e-6)
    assert model.predict(X[:5].iloc[:, ::-1]).tolist() == model.predict(X[:5]).tolist()


@pytest.mark.parametrize("name", ["adult", "hotel-bookings"])
def test_the_most_important_columns_are_those_that_hurt_when_shuffled(corpora, name):
    if name == "adult":
        frame = pd.read_parquet(corpora / "tables/adult.parquet").drop(columns="fold")
    else:
        frame = pd.read_parquet(corpora / "workplace/hotel-bookings.parquet").rename(columns={"is_canceled": "label"})
        frame = frame.drop(columns=["reservation_status", "reservation_status_date"])
    X, y, cut = frame.drop(columns="label"), frame.label, len(frame) * 3 // 4
    model = NaiveBayes().fit(X[:cut], y[:cut])
    hurt = permutation_importance(model, X[cut:], y[cut:], scoring="roc_auc", n_repeats=2, random_state=0)
    # Whatever comes within a tenth of the fifth place shares it.
    worst = X.columns[hurt.importances_mean > 0.9 * np.sort(hurt.importances_mean)[-5]]
    assert len(set(worst) & set(model.inspect().importance.column[:5])) >= 4
    assert not any("parking_spaces: 0" in why.reasons(3) for why in model.explain(X[cut::300]))
