"""The tuned default on the table and text suites, beside the peers. Exits 1 if a target is missed."""

import argparse
import sys
import time
import warnings

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.corpora import names_of, peer_scores, table_folds, text_set
from benchmarks.measuring import geometric_mean, print_table, seconds
from naively import NaiveBayes, Notice

CALIBRATION_ROWS = 2000


def judge(splits):
    """Mean error percent and log-loss, pooled calibration error, test rows, estimated error percent, and seconds."""
    errors, losses, estimates, confidences, rights, spent = [], [], [], [], [], 0.0
    for train, labels, test, truth in splits:
        start = time.perf_counter()
        model = NaiveBayes().fit(train, labels)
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


def compare(kind, results, shown):
    """Prints the table, and returns the suite's figures: ours, and each peer's."""
    peers = peer_scores(kind)

    def cell(error, loss):
        if np.isnan(error):
            return ""
        return f"{error:.2f}" + ("" if np.isnan(loss) else f" / {loss:.3f}")

    rows = [
        [name, cell(error, loss), f"{estimate:.2f}", f"{calibration:.3f}" if size >= CALIBRATION_ROWS else ""]
        + [cell(*peers.loc[peer].reindex([name]).iloc[0][["error_percent", "log_loss"]]) for peer in shown]
        for name, (error, loss, calibration, size, estimate, _) in results.items()
    ]
    ours = suite(*list(zip(*results.values(), strict=True))[:2])
    # A peer that lacks a score has no figure for the suite.
    scores = {peer: peers.loc[peer].reindex(results) for peer in shown}
    theirs = {peer: suite(score.error_percent, score.log_loss) for peer, score in scores.items()}
    rows.append(["**Geometric mean**", cell(*ours), "", "", *(cell(*figures) for figures in theirs.values())])
    print_table(["Error % / log-loss", "naively", "Its own estimate", "Calibration error", *shown], rows)
    return ours, theirs


def worst_calibration(results):
    return max(calibration for _, _, calibration, size, _, _ in results.values() if size >= CALIBRATION_ROWS)


def tables(with_times):
    results = {name: judge(table_folds(name)) for name in names_of("tables")}
    ours, theirs = compare("tables", results, ["lightgbm", "logistic_regression", "khiops", "sklearn_mixed_nb"])
    yield "Tables: error, to logistic regression's", ours[0] / theirs["logistic_regression"][0], 0.95
    yield "Tables: log-loss, to logistic regression's", ours[1] / theirs["logistic_regression"][1], 0.85
    yield "Tables: error % on adult", results["adult"][0], 13.0
    yield "Tables: worst calibration error", worst_calibration(results), 0.03
    if with_times:
        train, labels, _, _ = next(table_folds("adult"))
        numbers = make_column_selector(dtype_include="number")
        encoder = make_column_transformer((StandardScaler(), numbers), remainder=OneHotEncoder(handle_unknown="ignore"))
        peer = make_pipeline(encoder, LogisticRegression(max_iter=1000))
        own, other = (seconds(lambda model=model: model.fit(train, labels)) for model in (NaiveBayes(), peer))
        yield f"Fit on adult, to one-hot + LogisticRegression ({own:.3f} / {other:.3f} s)", own / other, 1


def svm_seconds(name):
    train, labels, test, _ = text_set(name)
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, analyzer="char" if name.endswith("zh") else "word")
    start = time.perf_counter()
    make_pipeline(words, LinearSVC()).fit(train, labels).predict(test)
    return time.perf_counter() - start


def texts(with_times):
    judge([text_set("sms")])  # loads the kernels
    results = {name: judge([text_set(name)]) for name in names_of("text")}
    ours, theirs = compare("text", results, ["tfidf_svm", "fasttext", "sklearn_multinomial_nb"])
    plain = peer_scores("text").loc["sklearn_multinomial_nb"].error_percent
    yield "Text: error, to tfidf_svm's", ours[0] / theirs["tfidf_svm"][0], 0.95
    yield "Text: log-loss, to sklearn_multinomial_nb's", ours[1] / theirs["sklearn_multinomial_nb"][1], 0.5
    yield "Text: worst error, to sklearn_multinomial_nb's", max(results[name][0] / plain[name] for name in results), 1
    yield "Text: worst calibration error", worst_calibration(results), 0.03
    own, other = (
        sum(result[-1] for result in results.values()),
        sum(map(svm_seconds, results)) if with_times else np.inf,
    )
    yield f"Text: fit and predict, to TF-IDF + LinearSVC ({own:.1f} / {other:.1f} s)", own / other, 0.2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["tables", "texts"])
    parser.add_argument("--no-times", action="store_true", help="do not run the peers whose time is compared")
    options = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    suites = [run for run in (tables, texts) if options.only in (None, run.__name__)]
    figures = [figure for run in suites for figure in run(not options.no_times)]
    print_table(["Figure", "Measured", "At most"], [[name, f"{value:.3f}", most] for name, value, most in figures])
    return int(any(value > most for _, value, most in figures))


if __name__ == "__main__":
    sys.exit(main())
