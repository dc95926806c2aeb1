"""A scorecard, worked by the rules of docs/deploy.md from its CSV file alone, gives the model's probabilities."""

import csv
import io
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from known import EVERY_FAMILY, mixed_table
from scipy.special import softmax

from naively import NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::naively.Notice")
WITHOUT_TEXT = EVERY_FAMILY | dict.fromkeys(["title", "body", "notes", "tags"], "ignore")


@pytest.fixture
def card_of(run):
    def export(model):
        model.save("m.naively")
        return list(csv.DictReader(io.StringIO(run("export", "m.naively", "--to", "scorecard").stdout)))

    return export


def scores(line):
    return np.array([float(cell) for name, cell in line.items() if name.startswith("score_")])


def passes(line, at, row):
    test, value = line[f"test_{at}"], row[line[f"column_{at}"]]
    if pd.isna(value) or test in ("missing", "other"):
        return pd.isna(value) and test == "missing"
    if test == "range":
        value = value.timestamp() if isinstance(value, pd.Timestamp) else value
        return float(line[f"at_least_{at}"] or "-inf") <= value < float(line[f"below_{at}"] or "inf")
    if test in ("hour", "weekday", "month"):
        return (
            line[f"value_{at}"] == {"hour": f"{value.hour}:00", "weekday": f"{value:%a}", "month": f"{value:%b}"}[test]
        )
    return value > 0 if test == "present" else line[f"value_{at}"] == str(value).removesuffix(".0")


def applying(lines, row):
    for at in range(1, 9):
        if tested := [line for line in lines if line.get(f"test_{at}")]:
            passed = [line for line in tested if passes(line, at, row)]
            others = [line for line in tested if line[f"test_{at}"] == "other"]
            lines = [line for line in lines if not line[f"test_{at}"]] + (passed or others)
    return sum(map(scores, lines))


def of_term(kinds, row):
    of = {kind: np.array(list(map(scores, lines))) for kind, lines in kinds.items()}
    if "points" in kinds:
        points = applying(kinds["points"], row)
        return points / (0.25 + applying(kinds["strength"], row)) ** 0.625 if "strength" in kinds else points
    x = np.array([[row[line["column_1"]]] for line in kinds.get("each") or kinds["lowest"]], float)
    if "each" in kinds:
        return np.nansum(x * of["each"], axis=0)
    d = np.clip(x, of["lowest"], of["highest"]) - of["centre"]
    if "quadratic" in kinds:
        return np.nansum(of["constant"] + of["linear"] * d + of["quadratic"] * d**2, axis=0)
    z, n = d / of["scale"], len(d)
    q = np.einsum("ik,ijk,jk->k", z - of["mean"], of["precision"].reshape(n, n, -1), z - of["mean"])
    return of["constant"][0] + (z * of["slope"]).sum(axis=0) - of["curvature"][0] * (8 + n) / 2 * np.log(1 + q / 8)


def worked(card, rows):
    terms = defaultdict(lambda: defaultdict(list))
    for line in card:
        terms[line["term"]][line["line"]].append(line)
    head = terms.pop("0")
    for row in rows.rename(columns=str).to_dict("records"):
        total = sum(of_term(kinds, row) for kinds in terms.values())
        yield softmax(total + scores(head["intercept" if np.any(total) else "prior"][0]))


def textbook():
    return NaiveBayes(WITHOUT_TEXT, tune=False).fit(*mixed_table(0)), mixed_table(1, rows=40)[0], "quadratic"


def joined():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.normal(size=900).round(1), "kind": random.choice(["a", "b", None], 900)})
    X["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(100, size=900), "D")
    y = random.logistic(size=900) < 3 * X["size"] * np.where(X.kind == "a", 1, -1) + 2 * (X.when.dt.day_of_week > 4)
    rows = X[:40].mask(random.random((40, 3)) < 0.2).replace("b", "never seen")
    return NaiveBayes(joins=[("size", "kind")]).fit(X, y), rows, "other"


def correlated():
    random = np.random.default_rng(0)
    y = random.integers(2, size=600)
    X = pd.DataFrame(np.einsum("rc,rcd->rd", random.normal(size=(600, 4)), random.normal(size=(2, 4, 4))[y]))
    return NaiveBayes().fit(X, y), X[:10], "precision"


def counted():
    random = np.random.default_rng(0)
    y = random.integers(2, size=600)
    X = random.binomial(1, random.beta(1, 8, (2, 250))[y]) * random.geometric(0.2, (600, 250))
    return NaiveBayes().fit(scipy.sparse.csr_array(X), y), pd.DataFrame(X[:10]), "strength"


@pytest.mark.parametrize("case", [textbook, joined, correlated, counted])
def test_working_it_by_hand_gives_the_probabilities(card_of, case):
    model, rows, shown = case()
    card = card_of(model)
    assert any(shown in line.values() for line in card)
    np.testing.assert_allclose(list(worked(card, rows)), model.predict_proba(rows), rtol=0, atol=1e-9)


def test_formulas_stay_text(card_of):
    values = ["=1+1", "@SUM(A1)", "-2+3", 'a,"b"\\']
    card = card_of(
        NaiveBayes("categorical", tune=False, costs={("=A1", "b"): 5}).fit({"=B2": values}, ["=A1", "b"] * 2)
    )
    assert [(line["column_1"], line["value_1"]) for line in card if line["line"] == "points"] == [
        ("'=B2", value) for value in ("'=1+1", "'@SUM(A1)", "'-2+3", 'a,"b"\\')
    ]
    costs = [(line["value_1"], line["score_=A1"], line["score_b"]) for line in card if line["line"] == "cost"]
    assert costs == [("'=A1", "0", "5"), ("b", "1", "0")]
