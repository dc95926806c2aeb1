"""How many times as long each feature takes when one measure of its input is ten times as large."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import naively
from benchmarks.commands import run, table
from benchmarks.interfaces import RANDOM, bells
from benchmarks.mail import mailbox_of
from benchmarks.measuring import NAIVELY, print_table, seconds
from naively import NaiveBayes


def texts(rows, words):
    y = np.arange(rows) % 2
    numbers = (50_000 ** RANDOM.random((rows, words))).astype(int) + 3 * y[:, None]
    return [" ".join(f"w{number}" for number in row) for row in numbers.tolist()], y


def categories(rows):
    keys = RANDOM.integers(rows, size=rows)
    return pd.DataFrame({"key": np.char.add("k", keys.astype(str))}), keys % 2


INPUTS = {
    "rows of numbers": (100_000, lambda rows: bells(rows, 10, 3)),
    "columns": (100, lambda width: bells(1000, width, 3)),
    "classes": (100, lambda classes: bells(20_000, 10, classes)),
    "distinct categories": (100_000, categories),
    "texts": (3000, lambda rows: texts(rows, 100)),
    "words in a text": (5000, lambda count: texts(20, count)),
}


def library(X, y, tune, folder):
    model, path, few = NaiveBayes(tune=tune).fit(X, y), f"{folder}/model", slice(len(y) // 10)
    return {
        "fit": lambda: NaiveBayes(tune=tune).fit(X, y),
        "predict": lambda: model.predict_proba(X),
        "explain": lambda: model.explain(X[:1])[0].evidence,
        "learn and forget": lambda: model.partial_fit(X[few], y[few]).forget(X[few], y[few]),
        "merge": lambda: naively.merge([model, model]),
        "save and load": lambda: (model.save(path), naively.load(path)),
    }


def commands(size, folder):
    rows, model, box, store = (f"{folder}/{name}" for name in ("rows.csv", "model", "mbox", "db"))
    table(100_000 * size).to_csv(rows, index=False)
    mailbox_of(3000 * size, box)
    learn = run(NAIVELY, "mail", "learn", "--spam", box, "--db", store)
    return {
        "train": run(NAIVELY, "train", rows, "-o", model),
        "predict": run(NAIVELY, "predict", model, rows),
        "evaluate": run(NAIVELY, "evaluate", model, rows),
        "mail learn": lambda: (Path(store).unlink(missing_ok=True), learn()),
        "mail classify": run(NAIVELY, "mail", "classify", box, "--db", store),
    }


def times(works):
    return {name: seconds(work, budget=0.3, fewest=1) for name, work in works.items()}


def ratios(small, large):
    return {name: f"{large[name] / small[name]:.1f}" for name in small}


def main():
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        rows = []
        for name, (size, make) in INPUTS.items():
            both = make(size), make(10 * size)
            plain, tuned = (ratios(*(times(library(*data, tune, folder)) for data in both)) for tune in (False, True))
            rows.append([f"{name}, from {size:,}", *(f"{plain[work]} / {tuned[work]}" for work in plain)])
        print_table(["Ten times the (textbook / tuned)", *plain], rows)
        found = ratios(*(times(commands(size, folder)) for size in (1, 10)))
        print_table(["Ten times the", *found], [["100,000 rows or 3,000 messages", *found.values()]])


if __name__ == "__main__":
    main()
