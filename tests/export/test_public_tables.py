"""Exports of models of the public tables. NAIVELY_EVERY_TABLE=1 runs all tables, and all their rows."""

import os
from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks.corpora import hotel_bookings, names_of
from naively import NaiveBayes

IS_FULL = bool(os.environ.get("NAIVELY_EVERY_TABLE"))
NAMES = [*names_of("tables"), "hotel-bookings"] if IS_FULL else ["adult", "penguins", "soybean", "titanic"]
SPOILED_ROWS = 1000


@cache
def model_and_rows(corpora, name):
    if name == "hotel-bookings":
        X, y, later, _ = hotel_bookings()
        rows = pd.concat([X, later])
    else:
        rows = X = pd.read_parquet(corpora / "tables" / f"{name}.parquet").drop(columns="fold")
        y = X.pop("label")
    model = NaiveBayes().fit(X, y)
    if texts := [column for column, family in model.columns_.items() if "tokens" in family or family == "text"]:
        model = NaiveBayes(dict.fromkeys(texts, "ignore")).fit(X, y)
    random = np.random.default_rng(0)
    spoiled = rows.sample(SPOILED_ROWS, replace=True, random_state=0).reset_index(drop=True)
    for column in spoiled.select_dtypes(exclude=["number", "datetime"]):
        spoiled.loc[random.random(SPOILED_ROWS) < 0.1, column] = "never seen"
    spoiled = spoiled.mask(random.random(spoiled.shape) < np.linspace(0, 1, SPOILED_ROWS)[:, None] ** 3)
    return model, pd.concat([rows if IS_FULL else rows[:SPOILED_ROWS], spoiled])


@pytest.mark.filterwarnings("ignore::naively.Notice")
@pytest.mark.parametrize("name", NAMES)
def test_export_answers_as_the_model_does_with_gaps_and_unseen_values(corpora, name, agrees):
    agrees(*model_and_rows(corpora, name))
