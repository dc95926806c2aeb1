import json

import pandas as pd
import pytest
from known import EVERY_FAMILY, TENNIS, WEATHER, mixed_table

from naively import Binned, NaiveBayes


def test_tennis():
    found = NaiveBayes(tune=False).fit(TENNIS[WEATHER], TENNIS.play).inspect()
    assert found.priors.prior.tolist() == pytest.approx([5 / 14, 9 / 14])
    assert found.likelihoods("outlook").loc["sunny"].to_dict() == pytest.approx({"no": 4 / 8, "yes": 3 / 12})
    assert found.telling.groupby("class").value.first()["yes"] == "overcast"


def test_curves_and_named_ranges():
    X = pd.DataFrame({"size": [1, 3, 15, 25], "height": [1, 3, 15, 25]})
    found = (
        NaiveBayes({"size": Binned(edges=[10, 20], names=["S", "M", "L"])}, tune=False).fit(X, [0, 0, 1, 1]).inspect()
    )
    assert found.likelihoods("height").to_numpy().tolist() == [[2, 20], [1, 5]]
    assert found.likelihoods("size")[0].to_dict() == pytest.approx({"S": 0.6, "M": 0.2, "L": 0.2})


@pytest.mark.parametrize("columns", [None, EVERY_FAMILY], ids=["inferred", "given"])
def test_every_column_is_described(columns):
    X, y = mixed_table(0)
    found = NaiveBayes(columns).fit(X, y).inspect()
    assert found.columns.column.tolist() == list(X) == list(json.loads(json.dumps(found.to_dict(X)))["likelihoods"])
    assert "Estimated accuracy" in repr(found)


def test_the_commands(run, examples):
    trained = run("train", examples / "tickets.csv", "--target", "team").stdout
    assert "Estimated accuracy" in trained and "commonest class: 33.3%" in trained
    telling = json.loads(run("inspect", "tickets.naively", "--json").stdout)["telling"]
    assert next(record["value"] for record in telling if record["class"] == "billing") == "invoice"
    assert "business" in run("inspect", "tickets.naively", "--column", "Plan").stdout
    explain = ["explain", "tickets.naively", examples / "new-tickets.csv"]
    assert run(*explain, "--row", 1, "--against", "account").stdout.startswith("Row 1: billing (")
    answers = json.loads(run(*explain, "--json").stdout)
    assert [sum(item["log_odds"] for item in row["evidence"]) for row in answers] == pytest.approx(
        [row["log_odds"] for row in answers]
    )
    assert "Prediction: technical" in run(*explain, "--row", 2, "--steps").stdout
    assert "no row 6" in run(*explain, "--row", 6, fails=True).stderr
