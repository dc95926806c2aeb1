"""The command line's cases for `benchmarks.interfaces`. Every time is of a whole process."""

import csv
import itertools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import bogofilter
from benchmarks.corpora import text_set, unpack
from benchmarks.measuring import NAIVELY
from naively.mail.evaluation import read_index

EXAMPLES = Path(__file__).parent.parent / "examples"
ROWS = 200_000
SCRIPT = """
import pickle, sys, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder
rows = pd.read_csv(sys.argv[2])
if sys.argv[1] == "train":
    columns = (CountVectorizer(), "text"), (OneHotEncoder(), ["shop"]), (KBinsDiscretizer(), ["amount", "age"])
    model = make_pipeline(make_column_transformer(*columns), MultinomialNB()).fit(rows, rows.label)
    pickle.dump(model, open(sys.argv[3], "wb"))
else:
    pd.DataFrame(pickle.load(open(sys.argv[3], "rb")).predict_proba(rows)).to_csv(sys.stdout)
"""


def run(*command, stdin=None):
    return lambda: subprocess.run(list(map(str, command)), input=stdin, check=True, capture_output=True)


def python(code, *arguments):
    return run(sys.executable, "-c", code, *arguments)


def table(rows):
    """Short real texts, with a category and two numbers."""
    random, (texts, labels, *_) = np.random.default_rng(0), text_set("rt-polarity")
    picks = random.integers(len(texts), size=rows)
    codes = np.unique(labels, return_inverse=True)[1][picks]
    return pd.DataFrame(
        {
            "text": np.array(texts, object)[picks],
            "shop": np.char.add("s", (random.integers(50, size=rows) + 5 * codes).astype(str)),
            "amount": random.lognormal(codes / 3).round(2),
            "age": random.integers(18, 80, rows) + codes,
            "label": np.array(labels)[picks],
        }
    )


def starting():
    with tempfile.TemporaryDirectory() as folder:
        model, new, old = f"{folder}/model", EXAMPLES / "new-tickets.csv", EXAMPLES / "tickets.csv"
        yield "--help (peer: python -c pass)", run(NAIVELY, "--help"), python("pass")
        for arguments in (
            ("train", old, "-t", "team", "-o", model),
            ("predict", model, new),
            ("explain", model, new),
            ("inspect", model),
            ("evaluate", model, old),
            ("report", model, old, "-o", f"{folder}/page.html"),
            ("merge", model, model, "-o", f"{folder}/merged"),
            ("update", model, old),
        ):
            name = f"{arguments[0]}, the example (peer: import sklearn.naive_bayes)"
            yield name, run(NAIVELY, *arguments), python("import sklearn.naive_bayes")


def _write_arff(frame, path):
    kinds = {"text": "string", "shop": "string", "amount": "numeric", "age": "numeric", "label": "string"}
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    rows = frame.to_csv(
        header=False, index=False, quotechar="'", doublequote=False, escapechar="\\", quoting=csv.QUOTE_NONNUMERIC
    )
    Path(path).write_text(f"@relation table\n{header}@data\n{rows}")


def formats():
    frame = table(ROWS)
    ways = {
        "csv": (lambda path: frame.to_csv(path, index=False), "read_csv(path)"),
        "csv.gz": (lambda path: frame.to_csv(path, index=False), "read_csv(path)"),
        "parquet": (frame.to_parquet, "read_parquet(path)"),
        "jsonl": (lambda path: frame.to_json(path, orient="records", lines=True), "read_json(path, lines=True)"),
        "xlsx": (lambda path: frame.to_excel(path, index=False), "read_excel(path, engine='calamine')"),
        "arff": (
            lambda path: _write_arff(frame, path),
            "read_csv(path, skiprows=7, header=None, quotechar=chr(39), escapechar=chr(92))",
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        model = f"{folder}/model"
        for ending, (write, reading) in ways.items():
            write(path := f"{folder}/rows.{ending}")
            name = f"{ROWS:,} rows of {ending} (peer: pandas reads it)"
            peer = python(f"import sys, pandas; path = sys.argv[1]; pandas.{reading}", path)
            yield f"train --no-tune, {name}", run(NAIVELY, "train", path, "--no-tune", "-o", model), peer
            yield f"predict, {name}", run(NAIVELY, "predict", model, path), peer
        for number, (text, label) in enumerate(zip(*text_set("20newsgroups")[:2], strict=True)):
            Path(folder, "news", label).mkdir(parents=True, exist_ok=True)
            Path(folder, "news", label, f"{number}.txt").write_text(f"\n{text}")
        yield (
            "train --no-tune, a folder of 11,314 documents (peer: load_files reads it)",
            run(NAIVELY, "train", f"{folder}/news", "--no-tune", "-o", model),
            python("import sys, sklearn.datasets as d; d.load_files(sys.argv[1], encoding='utf-8')", f"{folder}/news"),
        )


def large():
    with tempfile.TemporaryDirectory() as folder:
        rows, model, plain, pickled = (f"{folder}/{name}" for name in ("rows.csv", "model", "plain", "pickle"))
        table(ROWS).to_csv(rows, index=False)
        training, predicting = (python(SCRIPT, verb, rows, pickled) for verb in ("train", "predict"))
        for name, arguments, peer in (
            ("train --no-tune", ("train", rows, "--no-tune", "-o", plain), training),
            ("train", ("train", rows, "-o", model), training),
            ("evaluate --folds 5", ("evaluate", rows), training),
            ("update", ("update", plain, rows), training),
            ("forget", ("forget", plain, rows), training),
            ("predict", ("predict", model, rows), predicting),
            ("predict --format jsonl", ("predict", model, rows, "--format", "jsonl"), predicting),
            ("predict --format parquet", ("predict", model, rows, "--format", "parquet"), predicting),
            ("evaluate", ("evaluate", model, rows), predicting),
            ("report", ("report", model, rows, "-o", f"{folder}/page.html"), predicting),
        ):
            yield f"{name}, {ROWS:,} rows (peer: a pandas and scikit-learn script)", run(NAIVELY, *arguments), peer
        table(5000).to_csv(rows, index=False)
        yield (
            "predict --reasons 3, 5,000 rows (peer: the script)",
            run(NAIVELY, "predict", model, rows, "--reasons", 3),
            predicting,
        )


def mailbox():
    with tempfile.TemporaryDirectory() as folder:
        messages = read_index(unpack("spamassassin", folder) / "index.tsv")[1000:5000]
        paths, counter = [path for _, path in messages], itertools.count()
        learning = [word for label, path in messages for word in (f"--{label}", path)]
        ours, theirs = f"{folder}/ours", tempfile.mkdtemp(dir=folder)
        run(NAIVELY, "mail", "learn", "--db", ours, *learning)()
        bogofilter.learn(theirs, messages)

        def mail(*arguments, stdin=None):
            """On a copy, so that every run has the same work to do."""
            return lambda: run(
                NAIVELY, "mail", *arguments, "--db", shutil.copy(ours, f"{folder}/{next(counter)}"), stdin=stdin
            )()

        def peer(*command, stdin=None):
            def work():
                copy = shutil.copytree(theirs, f"{folder}/{next(counter)}")
                filled = [str(word).format(copy) for word in command]
                assert subprocess.run(filled, input=stdin, capture_output=True).returncode < 3

            return work

        filtering, words, one = ("bogofilter", "-C", "-d", "{}"), "{}/wordlist.db", Path(paths[0]).read_bytes()
        dumps = mail("dump")().stdout, run("bogoutil", "-d", words.format(theirs))().stdout
        spam = [path for label, path in messages if label == "spam"]
        old, new = b"X: y\n" + one, b"Received: by here; 1 Jan 2027 12:00:00\n" + one
        cases = {
            "classify 4,000": (mail("classify", *paths), peer(*filtering, "-t", "-B", *paths)),
            f"forget {len(spam):,}": (mail("forget", *spam), peer(*filtering, "-S", "-B", *spam)),
            "learn a new one": (mail("learn", "--spam", "-", stdin=new), peer(*filtering, "-s", stdin=new)),
            "learn an old one, which tunes": (
                mail("learn", "--spam", "-", stdin=old),
                peer(*filtering, "-s", stdin=old),
            ),
            "filter one": (mail("filter", stdin=one), peer(*filtering, "-p", stdin=one)),
            "explain one": (mail("explain", "-", stdin=one), peer(*filtering, "-vvv", stdin=one)),
            "stats": (mail("stats"), peer("bogoutil", "-H", words)),
            "prune": (mail("prune", "--max-tokens", 100_000), peer("bogoutil", "-c", 1, "-m", words)),
            "dump": (mail("dump"), peer("bogoutil", "-d", words)),
            "restore": (
                mail("restore", "--replace", stdin=dumps[0]),
                peer("bogoutil", "-l", "{}/new.db", stdin=dumps[1]),
            ),
        }
        for name, pair in cases.items():
            yield f"mail {name} (peer: bogofilter)", *pair


GROUPS = starting, formats, large, mailbox
