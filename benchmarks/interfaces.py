"""Every feature on inputs that nothing was tuned on, beside the fastest peer or the cost of reading the input once.

Each line is timed warm, and the table is sorted with the worst ratio first.
"""

import pickle
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn import naive_bayes as theirs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import naively
from benchmarks import commands
from benchmarks.corpora import text_set
from benchmarks.measuring import print_table, seconds
from naively import Multinomial, NaiveBayes
from naively import sklearn as ours

RANDOM = np.random.default_rng(1)
SHAPES = {
    "100 x 5": (100, 5, 2),
    "10M x 4": (10_000_000, 4, 2),
    "10,000 columns": (500, 10_000, 3),
    "1,000 classes": (20_000, 10, 1000),
}


def bells(rows, width, classes):
    y = np.arange(rows) % classes
    return RANDOM.normal(size=(classes, width))[y] / 2 + RANDOM.normal(size=(rows, width)), y


def textbook(columns=None):
    return NaiveBayes(columns, tune=False)


def both(name, mine, other, X, y, query=None):
    query = X if query is None else query
    yield f"{name}: fit", lambda: mine.fit(X, y), lambda: other.fit(X, y)
    yield f"{name}: probabilities", lambda: mine.predict_proba(query), lambda: other.predict_proba(query)


def numbers():
    for name, (rows, width, classes) in SHAPES.items():
        X, y = bells(rows, width, classes)
        yield from both(f"GaussianNB, {name}", ours.GaussianNB(), theirs.GaussianNB(), X, y, X[:1_000_000])
        yield from both(f"gaussian, {name}", textbook(), theirs.GaussianNB(), X, y, X[:1_000_000])
    X, y = RANDOM.normal(size=(100_000, 30)), np.arange(100_000) % 4
    for name, data in {
        "float32": X.astype("f4"),
        "column-major": np.asfortranarray(X),
        "pandas": pd.DataFrame(X),
        "Polars": pl.DataFrame(X),
    }.items():
        yield from both(f"gaussian, {name}", textbook(), theirs.GaussianNB(), data, y)
    other = theirs.GaussianNB().fit(X, y)
    for name, mine in {"GaussianNB": ours.GaussianNB().fit(X, y), "gaussian": textbook().fit(X, y)}.items():
        yield f"{name}: one row", lambda mine=mine: mine.predict(X[:1]), lambda: other.predict(X[:1])
        yield (
            f"{name}: partial_fit, 100 rows",
            lambda mine=mine: mine.partial_fit(X[:100], y[:100]),
            lambda: other.partial_fit(X[:100], y[:100]),
        )


def categories():
    for name, (rows, levels) in {"100 rows": (100, 5), "200,000 rows": (200_000, 20)}.items():
        codes, y = RANDOM.integers(levels, size=(rows, 8)), np.arange(rows) % 3
        yield from both(f"CategoricalNB, {name}", ours.CategoricalNB(), theirs.CategoricalNB(), codes, y)
        yield from both(f"categorical on integers, {name}", textbook("categorical"), theirs.CategoricalNB(), codes, y)
        frame = pd.DataFrame(np.array([f"v{level}" for level in range(levels)], object)[codes], dtype=object)
        yield from both(
            f"pandas objects, {name}", textbook(), make_pipeline(OrdinalEncoder(), theirs.CategoricalNB()), frame, y
        )
    frame = pd.DataFrame({"key": RANDOM.permutation(1_000_000).astype(str)})
    yield from both(
        "a million categories",
        textbook("categorical"),
        make_pipeline(OrdinalEncoder(), theirs.CategoricalNB()),
        frame,
        np.arange(len(frame)) % 2,
    )


def counts():
    train, y, test, _ = text_set("20newsgroups")
    words = CountVectorizer()
    X, query, y = words.fit_transform(train), words.transform(test), np.unique(y, return_inverse=True)[1]
    dense, row = RANDOM.poisson(1, (len(y), 300)), query[:1]
    for name in ("MultinomialNB", "BernoulliNB", "ComplementNB"):
        for label, mine in ((name, getattr(ours, name)()), (family := name[:-2].lower(), textbook(family))):
            yield from both(f"{label}, sparse", mine, other := getattr(theirs, name)(), X, y, query)
            if name == "MultinomialNB":
                yield (
                    f"{label}, sparse: one row",
                    lambda mine=mine: mine.predict(row),
                    lambda other=other: other.predict(row),
                )
                yield from both(f"{label}, dense", mine, other, dense, y)
                yield from both(
                    f"{label}, 100 x 20", mine, other, dense[:100, :20].copy(), y[:100] % 2 + np.arange(100) % 2
                )


def texts():
    def peer(**options):
        return make_pipeline(CountVectorizer(**options), theirs.MultinomialNB())

    languages = pd.DataFrame(zip(*text_set("langid-75")[:2], strict=True), columns=["text", "label"])
    russian = languages.text[languages.text.str.contains("[ыэ]")].tolist() * 10
    reviews, stars = (part[::5] for part in text_set("imdb")[:2])
    for name, (data, options) in {
        "100 short texts": (text_set("sms")[0][:100], {}),
        "Chinese": (text_set("thucnews-zh")[0] * 5, {"analyzer": "char", "ngram_range": (1, 2)}),
        "Cyrillic": (russian, {}),
        "very long texts": ([" ".join(reviews[at::4]) for at in range(4)], {}),
    }.items():
        yield from both(name, textbook(), peer(**options), data, np.arange(len(data)) % 2)
    for name, (family, options) in {
        "word pairs": (Multinomial(ngrams=2), {"ngram_range": (1, 2)}),
        "characters": (Multinomial(split="characters", ngrams=(3, 3)), {"analyzer": "char", "ngram_range": (3, 3)}),
        "stop words": (Multinomial(stop_words="english"), {"stop_words": "english"}),
        "stems (peer: none)": (Multinomial(stem="english"), {}),
        "lemmas (peer: none)": (Multinomial(lemmatize="en"), {}),
        "min_count": (Multinomial(min_count=3), {"min_df": 3}),
        "keywords": (Multinomial(keywords=["good", "bad"]), {"vocabulary": ["good", "bad"]}),
    }.items():
        yield from both(name, textbook(family), peer(**options), reviews[::2], stars[::2])
    mine, other, tuned = textbook().fit(reviews, stars), peer().fit(reviews, stars), NaiveBayes().fit(reviews, stars)
    yield "one short text", lambda: mine.predict(["a fine film"]), lambda: other.predict(["a fine film"])
    yield "one short text, tuned", lambda: tuned.predict(["a fine film"]), lambda: other.predict(["a fine film"])
    yield (
        "explain one review (peer: predict it)",
        lambda: tuned.explain(reviews[:1])[0].evidence,
        lambda: other.predict(reviews[:1]),
    )
    yield (
        "learn and forget 100 (peer: refit)",
        lambda: mine.partial_fit(reviews[:100], stars[:100]).forget(reviews[:100], stars[:100]),
        lambda: other.fit(reviews, stars),
    )
    yield "merge (peer: refit)", lambda: naively.merge([mine, mine]), lambda: other.fit(reviews, stars)
    with tempfile.TemporaryDirectory() as folder:
        path, pickled = Path(folder, "model"), Path(folder, "pickle")
        yield "save (peer: pickle)", lambda: mine.save(path), lambda: pickled.write_bytes(pickle.dumps(other))
        yield "load (peer: pickle)", lambda: naively.load(path), lambda: pickle.loads(pickled.read_bytes())


def tuned():
    """The default does more than any peer, so the peer is scikit-learn's plain GaussianNB."""
    for name, (rows, width, classes) in SHAPES.items():
        X, y = bells(rows, width, classes)
        yield from both(f"tuned, {name}", NaiveBayes(), theirs.GaussianNB(), X, y, X[:1_000_000])
    frame, y = pd.DataFrame({"key": RANDOM.integers(1_000_000, size=2_000_000).astype(str)}), np.arange(2_000_000) % 2
    frame["key"] = "k" + frame.key
    peer = make_pipeline(OrdinalEncoder(), theirs.CategoricalNB())
    yield from both("tuned, a million categories", NaiveBayes(), peer, frame, y)


def revising():
    for shape in ("100 x 5", "10,000 columns", "1,000 classes"):
        X, y = bells(*SHAPES[shape])
        for name, model in {"gaussian": textbook(), "tuned": NaiveBayes()}.items():
            yield from _revisions(f"{name}, {shape}", model.fit(X, y), theirs.GaussianNB().fit(X, y), X, y)


def _revisions(name, mine, other, X, y):
    def refit():
        other.fit(X, y)

    yield (
        f"{name}: learn and forget 50 (peer: refit)",
        lambda: mine.partial_fit(X[:50], y[:50]).forget(X[:50], y[:50]),
        refit,
    )
    yield f"{name}: merge (peer: refit)", lambda: naively.merge([mine, mine]), refit
    yield f"{name}: one row", lambda: mine.predict(X[:1]), lambda: other.predict(X[:1])
    yield (
        f"{name}: explain a row (peer: predict it)",
        lambda: mine.explain(X[:1])[0].evidence,
        lambda: other.predict(X[:1]),
    )
    with tempfile.TemporaryDirectory() as folder:
        yield f"{name}: save (peer: refit)", lambda: mine.save(f"{folder}/model"), refit
        yield f"{name}: load and predict (peer: refit)", lambda: naively.load(f"{folder}/model").predict(X[:1]), refit


def milliseconds(seconds):
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def main():
    warnings.simplefilter("ignore")
    groups = (numbers, categories, counts, texts, tuned, revising, *commands.GROUPS)
    chosen = [group for group in groups if not sys.argv[1:] or group.__name__ in sys.argv]
    rows = [
        (name, *(seconds(work, budget=0.1, fewest=1) for work in pair)) for group in chosen for name, *pair in group()
    ]
    rows.sort(key=lambda row: row[2] / row[1])
    print_table(
        ["Work", "Times faster", "naively, ms", "Peer, ms"],
        [
            [name, f"{b / a:.2g}" if b < 10 * a else f"{b / a:.0f}", milliseconds(a), milliseconds(b)]
            for name, a, b in rows
        ],
    )


if __name__ == "__main__":
    main()
