"""Large files, streams and merges: time, peak memory, and how close the tuned default stays to one fit."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.metrics import log_loss
from sklearn.naive_bayes import MultinomialNB

import naively
from benchmarks.corpora import table_folds, text_set
from benchmarks.measuring import NAIVELY, print_table

VOCABULARY, WORDS_A_ROW, CLASSES, ROWS_A_BLOCK = 1_000_000, 60, 5, 50_000


def generate(path, size):
    """Text whose million words follow Zipf's law, two categories and two numbers."""
    random = np.random.default_rng(0)
    letters = random.integers(97, 123, (VOCABULARY, 7), np.uint8)
    words = pa.array(letters.view("S7").ravel()).cast(pa.string())
    with path.open("wb") as file:
        while file.tell() < size:
            label = random.integers(CLASSES, size=ROWS_A_BLOCK)
            ranks = (VOCABULARY ** random.random((ROWS_A_BLOCK, WORDS_A_ROW))).astype(np.int32)
            ranks[:, :3] = (ranks[:, :3] * CLASSES + label[:, None]) % VOCABULARY
            block = {
                "text": pc.binary_join(
                    pa.ListArray.from_arrays(np.arange(ROWS_A_BLOCK + 1) * WORDS_A_ROW, words.take(ranks.ravel())), " "
                ),
                "shop": words.take(random.integers(200, size=ROWS_A_BLOCK) + 10 * label),
                "plan": words.take(random.integers(4, size=ROWS_A_BLOCK)),
                "amount": random.lognormal(label / 3).round(2),
                "age": random.integers(18, 80, ROWS_A_BLOCK) + label,
                "label": label,
            }
            csv.write_csv(pa.table(block), file, csv.WriteOptions(include_header=not file.tell()))
    return path


def train(path, *options):
    """The seconds, peak megabytes and model megabytes of one whole process."""
    start, model = time.perf_counter(), path.with_suffix(".naively")
    process = subprocess.Popen(
        [NAIVELY, "train", path, "-o", model, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    peak = 0
    while os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))])
        time.sleep(0.02)
    if process.wait():
        raise RuntimeError("train failed")
    return time.perf_counter() - start, peak / 1024, model.stat().st_size / 1e6


def peer_seconds(path):
    start, words, model = time.perf_counter(), HashingVectorizer(alternate_sign=False, norm=None), MultinomialNB()
    for chunk in pd.read_csv(path, chunksize=100_000):
        hashed = words.transform(chunk.text + " shop_" + chunk.shop + " plan_" + chunk.plan)
        model.partial_fit(sparse.hstack([hashed, chunk[["amount", "age"]]], "csr"), chunk.label, range(CLASSES))
    return time.perf_counter() - start


def files(gigabytes):
    with tempfile.TemporaryDirectory() as folder:
        sizes = gigabytes / 10, gigabytes
        small, large = (generate(Path(folder, f"{size}.csv"), size * 1e9) for size in sizes)
        train(generate(Path(folder, "warm.csv"), 1))
        print("| Command | File | Seconds | Peak memory | Model file |\n|---|---|---|---|---|")
        for options in (["--no-tune"], []):
            for size, path in zip(sizes, (small, large), strict=True):
                print(
                    "| train {} | {:g} GB | {:.1f} | {:.0f} MB | {:.0f} MB |".format(
                        " ".join(options), size, *train(path, *options)
                    ),
                    flush=True,
                )
        print(
            f"| pandas chunks + HashingVectorizer + partial_fit | {sizes[0]:g} GB | {peer_seconds(small):.1f} | | |\n"
        )


def closeness():
    news = text_set("20newsgroups")
    rows = []
    with tempfile.TemporaryDirectory() as folder:

        def reloaded(model):
            model.save(f"{folder}/model")
            return naively.load(f"{folder}/model")

        for name, (X, y, test, truth) in {
            "adult": next(table_folds("adult")),
            "20 Newsgroups": [*map(pd.Series, news[:2]), *news[2:]],
        }.items():
            order = np.random.default_rng(0).permutation(len(y))
            models = {"one fit": naively.NaiveBayes().fit(X, y)}
            for how, keep in (("in memory", lambda model: model), ("through files", reloaded)):
                streamed = naively.NaiveBayes()
                for part in np.array_split(order, 20):
                    streamed = keep(streamed.partial_fit(X.iloc[part], y.iloc[part]))
                parts = [
                    keep(naively.NaiveBayes().fit(X.iloc[part], y.iloc[part])) for part in np.array_split(order, 4)
                ]
                models |= {f"20 batches, {how}": streamed, f"4 merged, {how}": naively.merge(parts)}
            rows.append(
                [
                    name,
                    *(
                        f"{model.score(test, truth):.2%} / {log_loss(truth, model.predict_proba(test)):.3f}"
                        for model in models.values()
                    ),
                ]
            )
    print_table(["Accuracy / log-loss", *models], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=5)
    parser.add_argument("--only", choices=["files", "closeness"])
    options = parser.parse_args()
    if options.only != "files":
        closeness()
    if options.only != "closeness":
        files(options.gigabytes)


if __name__ == "__main__":
    main()
