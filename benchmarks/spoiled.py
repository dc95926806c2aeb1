"""The default on data as it really comes, beside one clean fit and the textbook model. Exits 1 if it falls behind."""

import argparse
import pickle
import sys
import warnings

import numpy as np
import pandas as pd

import naively
from benchmarks.corpora import names_of, table_folds, text_set
from benchmarks.measuring import print_table
from naively import InputError, NaiveBayes, Notice

MOST_ROWS = 6000
MOST_BEHIND = 1.0


def stored(model):
    return pickle.loads(pickle.dumps(model))


def pieces(X, y, count):
    return [(X.iloc[rows], y[rows]) for rows in np.array_split(np.arange(len(y)), count)]


def with_rows(make, X, y, more, labels):
    return make().fit(pd.concat([X, more]), np.concatenate([y, labels]))


def clean(make, X, y):
    return make().fit(X, y)


def sorted_batches(make, X, y):
    model, order = make(), np.argsort(y, kind="stable")
    for batch in pieces(X.iloc[order], y[order], 20):
        model.partial_fit(*batch)
    return model


def saved_between(make, X, y):
    model = make()
    for batch in pieces(X, y, 20):
        model = stored(model.partial_fit(*batch))
    return model


def update_forgotten(make, X, y):
    wrong = X[: len(y) // 3], np.random.default_rng(0).permutation(y)[: len(y) // 3]
    return stored(stored(stored(make().fit(X, y)).partial_fit(*wrong)).forget(*wrong))


def learned_again(make, X, y):
    return stored(make().fit(X, y)).partial_fit(X, y)


def shards(make, X, y):
    return naively.merge(make().fit(*shard) for shard in pieces(X, y, 50))


def stored_shards(make, X, y):
    return naively.merge(stored(make().fit(*shard)) for shard in pieces(X, y, 50))


def stock_answers(make, X, y):
    stock = pd.DataFrame({"text": ["no comment"]}) if list(X) == ["text"] else X[:1]
    return with_rows(make, X, y, stock.iloc[[0] * len(y)], np.random.default_rng(0).permutation(y))


def copies(make, X, y):
    return with_rows(make, X, y, X, y)


def near_copies(make, X, y):
    if list(X) == ["text"]:
        return with_rows(make, X, y, pd.DataFrame({"text": [f"{text} {row}" for row, text in enumerate(X.text)]}), y)
    return make().fit(pd.concat([X, X]).assign(id=np.arange(2 * len(y))), np.concatenate([y, y]))


WAYS = [clean, sorted_batches, saved_between, update_forgotten, learned_again, shards, stored_shards]
WAYS += [stock_answers, copies, near_copies]


def judge(model, X, y):
    """Accuracy in percent, and the excess of confidence over it as a share."""
    chances = model.predict_proba(X)
    accuracy = (model.classes_[chances.argmax(axis=1)] == y).mean()
    return 100 * accuracy, chances.max(axis=1).mean() - accuracy


def splits():
    for name in names_of("tables"):
        yield name, next(table_folds(name))
    for name in names_of("text"):
        train, labels, test, truth = text_set(name)
        yield name, (pd.DataFrame({"text": train}), labels, pd.DataFrame({"text": test}), truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help="only these")
    parser.add_argument("--ways", nargs="*", default=[way.__name__ for way in WAYS])
    options = parser.parse_args()
    warnings.simplefilter("ignore", Notice)
    ways, rows, worst = [way for way in WAYS if way.__name__ in options.ways], [], -np.inf
    for name, (X, y, test, truth) in splits():
        if name in options.sets or not options.sets:
            some = np.random.default_rng(0).permutation(len(X))[:MOST_ROWS]
            X, y, cells = X.iloc[some], np.asarray(y)[some], []
            for way in ways:
                try:
                    models = way(NaiveBayes, X, y), way(lambda: NaiveBayes(tune=False), X, y)
                except InputError as error:
                    print(f"{name}, {way.__name__}: {error}", file=sys.stderr)
                    cells.append("refused")
                    continue
                (accuracy, excess), (textbook, _) = (judge(model, test, np.asarray(truth)) for model in models)
                cells.append(
                    f"{accuracy:.1f} {excess:+.2f}" + f" **< {textbook:.1f}**" * int(textbook - accuracy > MOST_BEHIND)
                )
                worst = max(worst, textbook - accuracy)
            rows.append([name, *cells])
    print_table(["Accuracy %, confidence less accuracy", *(way.__name__.replace("_", " ") for way in ways)], rows)
    print(f"At worst, the default is {worst:.1f} points behind the textbook model.")
    return int(worst > MOST_BEHIND)


if __name__ == "__main__":
    sys.exit(main())
