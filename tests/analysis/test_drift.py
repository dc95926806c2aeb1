import json

import numpy as np
import pandas as pd
import pytest
from known import EVERY_FAMILY, mixed_table
from scipy import sparse, stats

import naively
from naively import InputError, NaiveBayes


def orders(seed, rows):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "price": random.normal(size=rows),
            "shop": [f"s{shop}" for shop in random.zipf(1.3, rows) % 3000],
            "size": random.choice(["small", "large", None], rows, p=[0.5, 0.4, 0.1]),
            "note": [" ".join(f"w{word}" for word in random.zipf(1.3, 8)) for _ in range(rows)],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 365, rows), "D"),
        }
    )


@pytest.fixture(scope="module", params=[True, False], ids=["tuned", "textbook"])
def model(request):
    return NaiveBayes(tune=request.param).fit(orders(0, 3000), np.arange(3000) % 2)


@pytest.mark.parametrize("rows", [1, 5, 50, 500, 20_000])
def test_rows_like_the_training_ones_show_no_shift(model, rows):
    assert model.drift(orders(rows, rows))["shift"].max() < 0.02


def test_each_kind_of_change_is_measured(model):
    old, new = orders(0, 3000), orders(1, 4000)
    new["price"] += 1
    new.loc[:999, "size"] = "huge"
    new.loc[:1999, "day"] = None
    new["note"] = "w1 w2 w3 zebra"
    found = model.drift(new).set_index("column")
    assert list(found) == ["unseen", "missing", "missing_in_training", "shift"]
    assert found.missing.to_dict() == pytest.approx(new.isna().mean().to_dict())
    assert found.missing_in_training.to_dict() == pytest.approx(old.isna().mean().to_dict())
    unseen = {"size": 1000 / new["size"].count(), "shop": 1 - new.shop.isin(old.shop).mean(), "note": 0.25}
    assert found.unseen.to_dict() == pytest.approx(unseen | {"price": 0, "day": 0})
    shifts = {"price": 2 * stats.norm.cdf(0.5) - 1, "size": unseen["size"], "day": 0.5, "shop": 0}
    assert found["shift"][list(shifts)].to_dict() == pytest.approx(shifts, abs=0.04)
    assert found["shift"]["note"] > 0.4 and found["shift"].is_monotonic_decreasing


def test_a_stored_model_and_several_files_give_the_same(model, run):
    new = orders(1, 900).assign(price=3.0)
    model.save("orders.naively")
    new[:300].to_csv("a.csv", index=False)
    new[300:].to_parquet("b.parquet")
    found = pd.DataFrame(json.loads(run("drift", "orders.naively", "a.csv", "b.parquet", "--json").stdout))
    pd.testing.assert_frame_equal(found, model.drift(new))
    pd.testing.assert_frame_equal(found, naively.load("orders.naively").drift(new))
    assert "price" in run("drift", "orders.naively", "a.csv").stdout.splitlines()[1]
    with pytest.raises(InputError, match="no rows"):
        model.drift(new[:0])


def test_every_family_can_be_watched():
    model = NaiveBayes(EVERY_FAMILY, tune=False).fit(*mixed_table(0, rows=1000))
    new, _ = mixed_table(1, rows=1000)
    found = model.drift(new).set_index("column")["shift"]
    assert sorted(found.index) == sorted(EVERY_FAMILY) and found.max() < 0.05
    assert model.drift(new.assign(is_big=1)).column[0] == "is_big"
    assert model.drift(new[:50].map(lambda _: None)).missing.dropna().eq(1).all()


@pytest.mark.parametrize("tune", [True, False])
def test_a_matrix_of_counts_and_a_lone_text(tune):
    random, rates = np.random.default_rng(0), 2 / np.arange(1, 201)
    old, same, other = (sparse.csr_array(random.poisson(one, (800, 200))) for one in (rates, rates, rates[::-1]))
    model = NaiveBayes(tune=tune).fit(old, np.arange(800) % 2)
    assert model.drift(same)["shift"][0] < 0.02 and model.drift(other)["shift"][0] > 0.5
    model = NaiveBayes(tune=tune).fit(pd.Series(["win a prize", "lunch at noon"], name="subject"), [1, 0])
    assert model.drift(["win lunch today again"]).values.tolist() == [["subject", 0.5, 0, 0, 0]]


@pytest.mark.parametrize("options", [{"tune": False}, {"columns": "gaussian"}])
def test_weights_that_sum_to_one_do_not_hide_a_shift(options):
    old, new = orders(0, 3000)[["price"]], orders(1, 3000)[["price"]]
    model = NaiveBayes(**options).fit(old, np.arange(3000) % 2, np.full(3000, 1 / 3000))
    assert model.drift(new)["shift"][0] == 0
    assert model.drift(new + 1)["shift"][0] == pytest.approx(2 * stats.norm.cdf(0.5) - 1, abs=0.03)
