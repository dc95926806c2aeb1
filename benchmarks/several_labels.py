"""Several labels a row on bank-intents, beside TF-IDF and a linear SVM for each label. Exits 1 if a target is missed."""

import statistics
import sys
import time

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.corpora import data_folder
from benchmarks.measuring import print_table, seconds
from naively import MultiLabelNaiveBayes

LEAST_F1 = 0.88
RUNS = 7


def svm():
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(make_union(words, characters), OneVsRestClassifier(LinearSVC(random_state=0)))


def measure(model, frame, labels):
    """Micro-F1 on fold 0 and on average over all folds; then the wall and processor seconds of fold 0's fit."""

    def fit(fold=0):
        return model.fit(frame.text[frame.fold != fold], labels[frame.fold != fold])

    def micro_f1(fold):
        fitted, texts = fit(fold), frame.text[frame.fold == fold]
        given = fitted.predict_proba(texts) >= 0.5 if hasattr(fitted, "predict_proba") else fitted.predict(texts)
        return f1_score(labels[frame.fold == fold], given, average="micro")

    def processor_seconds():
        start = time.process_time()
        fit()
        return time.process_time() - start

    scores = [micro_f1(fold) for fold in sorted(set(frame.fold))]
    return (
        scores[0],
        statistics.fmean(scores),
        seconds(fit),
        statistics.median(processor_seconds() for _ in range(RUNS)),
    )


def main():
    frame = pd.read_parquet(data_folder() / "workplace" / "bank-intents.parquet")
    labels = MultiLabelBinarizer().fit_transform(frame.labels)
    models = {
        "naively": MultiLabelNaiveBayes(),
        "TF-IDF and SVM": svm(),
        "naively, joins=False": MultiLabelNaiveBayes(joins=False),
        "naively, tune=False": MultiLabelNaiveBayes(tune=False),
    }
    found = {name: measure(model, frame, labels) for name, model in models.items()}
    print_table(
        ["Model", "Micro-F1, fold 0", "Mean of 5 folds", "Seconds to fit", "Processor seconds"],
        [[name, *(f"{figure:.3f}" for figure in figures)] for name, figures in found.items()],
    )
    (micro_f1, _, ours, _), (_, _, theirs, _), *_ = found.values()
    return micro_f1 < LEAST_F1 or ours > theirs


if __name__ == "__main__":
    sys.exit(main())
