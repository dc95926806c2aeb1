"""The tuned default on the table and text suites, beside the peers. Exits 1 if a target is missed."""

import argparse
import sys
import time
import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.corpora import hotel_bookings, names_of, peer_scores, table_folds, text_set
from benchmarks.measuring import geometric_mean, print_table, seconds
from naively import NaiveBayes, Notice, threads

CALIBRATION_ROWS = 2000


def judge(splits, **options):
    """Mean error percent and log-loss, pooled calibration error, test rows, estimated error percent, and seconds."""
    errors, losses, estimates, confidences, rights, spent = [], [], [], [], [], 0.0
    for train, labels, test, truth in splits:
        start = time.perf_counter()
        model = NaiveBayes(**options).fit(train, labels)
        chances = model.predict_proba(test)
        spent += time.perf_counter() - start
        is_true = model.classes_ == np.asarray(truth)[:, None]
        rights.append(is_true[np.arange(len(chances)), chances.argmax(axis=1)])
        confidences.append(chances.max(axis=1))
        errors.append(100 * (1 - rights[-1].mean()))
        losses.append(-np.log((chances * is_true).sum(axis=1).clip(1e-15)).mean())
        estimates.append(100 * (1 - model.estimated_accuracy_))
    confidence, right = np.concatenate(confidences), np.concatenate(rights)
    calibration = np.abs(np.bincount(np.minimum(confidence * 15, 14).astype(int), confidence - right)).sum() / len(
        right
    )
    return np.mean(errors), np.mean(losses), calibration, len(right), np.mean(estimates), spent


def suite(errors, losses):
    return geometric_mean(np.add(errors, 0.1)), geometric_mean(np.add(losses, 0.001))


def compare(kind, results, singles, shown):
    """Prints the table, and returns the suite's figures: ours, and each peer's."""
    peers = peer_scores(kind)

    def cell(error, loss):
        if np.isnan(error):
            return ""
        return f"{error:.2f}" + ("" if np.isnan(loss) else f" / {loss:.3f}")

    rows = [
        [
            name,
            cell(error, loss),
            cell(*singles[name][:2]),
            f"{estimate:.2f}",
            f"{calibration:.3f}" if size >= CALIBRATION_ROWS else "",
        ]
        + [cell(*peers.loc[peer].reindex([name]).iloc[0][["error_percent", "log_loss"]]) for peer in shown]
        for name, (error, loss, calibration, size, estimate, _) in results.items()
    ]
    ours = suite(*list(zip(*results.values(), strict=True))[:2])
    # A peer that lacks a score has no figure for the suite.
    scores = {peer: peers.loc[peer].reindex(results) for peer in shown}
    theirs = {peer: suite(score.error_percent, score.log_loss) for peer, score in scores.items()}
    rows.append(
        [
            "**Geometric mean**",
            cell(*ours),
            cell(*suite(*list(zip(*singles.values(), strict=True))[:2])),
            "",
            "",
            *(cell(*figures) for figures in theirs.values()),
        ]
    )
    print_table(
        ["Error % / log-loss", "naively", "`joins=False`", "Its own estimate", "Calibration error", *shown], rows
    )
    return ours, theirs


def worst_calibration(results):
    return max(calibration for _, _, calibration, size, _, _ in results.values() if size >= CALIBRATION_ROWS)


def lightgbm():
    return LGBMClassifier(verbose=-1, n_jobs=threads.count())


def for_lightgbm(train, test):
    """With native categories, and names that it accepts. This is not timed."""
    kinds = {
        name: pd.concat([train, test])[name].astype("category").dtype for name in train.select_dtypes(exclude="number")
    }
    return [frame.astype(kinds).set_axis([f"c{at}" for at in range(frame.shape[1])], axis=1) for frame in (train, test)]


def speeds(train, labels, test):
    """How many times as fast as LightGBM it fits, and predicts."""
    ours, theirs, (their_train, their_test) = NaiveBayes(), lightgbm(), for_lightgbm(train, test)
    fitting = seconds(lambda: theirs.fit(their_train, labels)) / seconds(lambda: ours.fit(train, labels))
    return fitting, seconds(lambda: theirs.predict_proba(their_test)) / seconds(lambda: ours.predict_proba(test))


def tables(with_times):
    results = {name: judge(table_folds(name)) for name in names_of("tables")}
    singles = {name: judge(table_folds(name), joins=False) for name in results}
    ours, theirs = compare("tables", results, singles, ["lightgbm", "logistic_regression", "sklearn_mixed_nb"])
    yield "Tables: error, to LightGBM's", ours[0] / theirs["lightgbm"][0], 1
    yield "Tables: log-loss", ours[1], 0.105
    yield (
        "Tables: worst log-loss, to that of `joins=False`",
        max(results[name][1] / singles[name][1] for name in results),
        1.03,
    )
    yield "Tables: worst calibration error", worst_calibration(results), 0.03
    train, labels, test, truth = hotel_bookings()
    chances = NaiveBayes().fit(train, labels).predict_proba(test)[:, 1]
    yield "Hotel bookings by time: 1 - AUC", 1 - roc_auc_score(truth, chances), 0.1
    if with_times:
        ratios = pd.DataFrame({name: speeds(*next(table_folds(name))[:3]) for name in results})
        print_table(
            ["Times as fast as LightGBM", "Fit", "Predict"], [[name, *own.round(1)] for name, own in ratios.items()]
        )
        yield "Tables: time to fit, to LightGBM's", 1 / geometric_mean(ratios.loc[0]), 1 / 2
        yield "Tables: time to predict, to LightGBM's", 1 / geometric_mean(ratios.loc[1]), 1 / 6


def svm_seconds(name):
    train, labels, test, _ = text_set(name)
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, analyzer="char" if name.endswith("zh") else "word")
    start = time.perf_counter()
    make_pipeline(words, LinearSVC()).fit(train, labels).predict(test)
    return time.perf_counter() - start


def texts(with_times):
    judge([text_set("sms")])  # loads the kernels
    results = {name: judge([text_set(name)]) for name in names_of("text")}
    singles = {name: judge([text_set(name)], joins=False) for name in results}
    ours, _ = compare("text", results, singles, ["tfidf_svm", "fasttext", "sklearn_multinomial_nb"])
    svm = peer_scores("text").loc["tfidf_svm"].error_percent
    yield "Text: error %", ours[0], 6.6
    yield "Text: worst error, to TF-IDF + SVM's", max(results[name][0] / svm[name] for name in results), 1
    yield "Text: error % on IMDB", results["imdb"][0], 8.7
    yield "Text: worst calibration error", worst_calibration(results), 0.03
    own, other = (
        sum(result[-1] for result in results.values()),
        sum(map(svm_seconds, results)) if with_times else np.inf,
    )
    yield f"Text: fit and predict, to TF-IDF + LinearSVC ({own:.1f} / {other:.1f} s)", own / other, 1 / 12


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["tables", "texts"])
    parser.add_argument("--no-times", action="store_true", help="do not run the peers whose time is compared")
    options = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    suites = [run for run in (tables, texts) if options.only in (None, run.__name__)]
    figures = [figure for run in suites for figure in run(not options.no_times)]
    print_table(
        ["Figure", "Measured", "At most"], [[name, f"{value:.4f}", f"{most:.3g}"] for name, value, most in figures]
    )
    return int(any(value > most for _, value, most in figures))


if __name__ == "__main__":
    sys.exit(main())
