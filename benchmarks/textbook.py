"""The textbook models beside scikit-learn's: time and peak memory. Exits 1 if a target is missed."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.corpora import text_set
from benchmarks.measuring import added_megabytes, print_table, seconds
from naively import NaiveBayes


def texts(name):
    train, labels, test, _ = text_set(name)
    return train, labels, test


def numbers():
    random = np.random.default_rng(0)
    labels = random.integers(10, size=1_000_000)
    matrix = random.normal(size=(len(labels), 50))
    matrix += random.normal(size=(10, 50))[labels]
    return matrix, labels, matrix


def categories():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=1_000_000)
    frame = pd.DataFrame(index=range(len(labels)))
    for column, levels in enumerate((2, 3, 5, 8, 12, 20, 50, 100, 300, 1000)):
        names = np.array([f"value {level} of {column}" for level in range(levels)], object)
        frame[f"column {column}"] = names[(random.integers(levels, size=len(labels)) * (labels + 1)) % levels]
    return frame, labels, frame


def count_then_multinomial():
    return make_pipeline(CountVectorizer(), MultinomialNB())


def encode_then_categorical():
    return make_pipeline(OrdinalEncoder(), CategoricalNB())


# The data, our family, the peer, and how many times faster we aim to be.
CASES = {
    "20 Newsgroups, list of strings": (partial(texts, "20newsgroups"), "multinomial", count_then_multinomial, 50),
    "IMDB, list of strings": (partial(texts, "imdb"), "multinomial", count_then_multinomial, 50),
    "Gaussian, 1M x 50 array, 10 classes": (numbers, "gaussian", GaussianNB, 15),
    "Ten string columns, 1M-row frame": (categories, None, encode_then_categorical, 25),
}


def make_model(case, is_ours):
    _, family, peer, _ = CASES[case]
    return NaiveBayes(family, tune=False) if is_ours else peer()


def peak_memory(case, is_ours):
    train, labels, test = CASES[case][0]()
    make_model(case, is_ours).fit(train[:200], labels[:200]).predict_proba(train[:200])
    return added_megabytes(lambda: make_model(case, is_ours).fit(train, labels).predict_proba(test))


def times(case, is_ours, train, labels, test):
    model = make_model(case, is_ours)
    return seconds(lambda: model.fit(train, labels)), seconds(lambda: model.predict_proba(test))


def main():
    rows, missed = [], False
    for case, (data, _, _, target) in CASES.items():
        inputs = data()
        ours, theirs = (times(case, is_ours, *inputs) for is_ours in (True, False))
        # A fresh process for each, so that neither reuses memory that the other freed.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            memory = list(pool.map(peak_memory, [case] * 2, (True, False)))
        pairs = list(zip(ours, theirs, strict=True))
        missed |= any(peer / own < target for own, peer in pairs) or memory[0] > memory[1]
        cells = [f"**{peer / own:.0f}x** ({own * 1000:.0f} / {peer * 1000:.0f} ms)" for own, peer in pairs]
        rows.append([case, *cells, f"{target}x", f"{memory[0]:.0f} / {memory[1]:.0f} MB"])
    print_table(["Work (ours / scikit-learn)", "Fit", "Probabilities", "Target", "Peak memory"], rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
