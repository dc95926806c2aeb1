"""Several labels a row, on the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tagged import tickets

import naively
from naively import MultiLabelNaiveBayes


def write(name, seed=0, joined=None, rows=200):
    frame, labels = tickets(seed, rows)
    frame = frame.assign(label=[joined(own) for own in labels] if joined else labels)
    if name.endswith(".txt"):
        Path(name).write_text(
            "".join(
                f"{''.join(f'__label__{one} ' for one in own)}{text}\n"
                for text, own in zip(["w1", *frame.text], [["pin"], *labels], strict=True)
            )
        )
    elif name.endswith(".jsonl"):
        frame.to_json(name, orient="records", lines=True, double_precision=15)
    else:
        frame.to_parquet(name) if name.endswith(".parquet") else frame.to_csv(name, index=False)
    return frame.drop(columns="label"), labels


@pytest.mark.parametrize(
    ("name", "joined", "separator"),
    [
        ("data.jsonl", None, None),
        ("data.parquet", None, None),
        ("data.csv", " | ".join, "|"),
        ("data.csv", " ".join, "space"),
        ("data.csv", str, ","),
        ("data.csv", json.dumps, ","),
        ("data.csv", str, None),
        ("data.csv", lambda own: json.dumps(own, separators=",:"), None),
        ("data.csv", lambda own: str(np.array(own)), None),
    ],
)
def test_every_way_to_list_labels_gives_the_model_that_python_does(run, name, joined, separator):
    frame, labels = write(name, joined=joined)
    assert "7 labels" in run("train", name, "--no-tune", *["--label-separator", separator] * bool(separator)).stderr
    expected = MultiLabelNaiveBayes(tune=False).fit(frame, labels)
    assert naively.load("data.naively").predict_proba(frame) == pytest.approx(expected.predict_proba(frame))
    figures = json.loads(run("evaluate", "data.naively", name, "--json").stdout)
    assert figures["micro_f1"] == pytest.approx(expected.score(frame, labels))


def test_fasttext_lines_from_stdin(run):
    write("data.txt")
    assert "7 labels, any number a row, from 201 rows" in run("train", "-", stdin=Path("data.txt").read_text()).stderr


@pytest.mark.parametrize(("joined", "cure"), [(",".join, '","'), ("|".join, '"|"'), (" ".join, "space")])
def test_joined_labels_are_not_made_classes_without_a_word(run, joined, cure):
    write("data.csv", joined=joined)
    assert f"7 labels, several a row, give --label-separator {cure}" in run("train", "data.csv", "--no-tune").stderr


@pytest.mark.parametrize("labels", [["Smith, Ann", "Smith, Bo", "Jones, Cy"], ["very good", "good", "bad", "very bad"]])
def test_names_with_commas_or_spaces_get_no_notice(run, labels):
    pd.DataFrame({"x": range(len(labels)), "label": labels}).to_csv("data.csv", index=False)
    assert "separator" not in run("train", "data.csv").stderr


def test_predicting_and_explaining(run):
    write("data.jsonl")
    new, _ = write("new.jsonl", 1, rows=20)
    run("train", "data.jsonl")
    tagger = naively.load("data.naively")
    options = "--format", "jsonl", "--threshold", "pin=0", "--threshold", "*=0.9", "--reasons", 1
    rows = list(map(json.loads, run("predict", "data.naively", "new.jsonl", *options).stdout.splitlines()))
    assert [row["prediction"] for row in rows] == tagger.predict(new, {"pin": 0, "*": 0.9})
    assert [row["p_card"] for row in rows] == pytest.approx(tagger.predict_proba(new)[:, 0])
    assert all("pin ←" in row["reasons"] for row in rows)
    (why,) = json.loads(run("explain", "data.naively", "new.jsonl", "--row", 2, "--label", "card", "--json").stdout)
    assert why["labels"][0]["probability"] == pytest.approx(rows[1]["p_card"])
    assert "against not" in run("explain", "data.naively", "new.jsonl").stdout
    assert "feeword" in run("inspect", "data.naively").stdout
    assert json.loads(run("inspect", "data.naively", "--column", "plan", "--json").stdout)["effects"]["plan"]
    run("report", "data.naively", "new.jsonl")
    assert "F1 (micro)" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize("options", [(), ("--group", "plan"), ("--time", "amount")])
def test_cross_validation(run, options):
    write("data.csv", joined=";".join)
    found = run("evaluate", "data.csv", "--label-separator", ";", "--folds", 3, "--json", *options)
    by_label = {one["class"]: one["f1"] for one in json.loads(found.stdout)["classes"]}
    assert by_label["fee"] > 0.8 and len(by_label) == 7


def test_updating_forgetting_and_merging(run):
    first, labels = write("a.csv", joined="|".join)
    second, more = write("b.csv", 1, lambda own: "|".join(own).upper())
    for name in ("a.csv", "b.csv"):
        run("train", name, "--no-tune", "--label-separator", "|")
    run("merge", "a.naively", "b.naively", "-o", "both.naively")
    run("update", "a.naively", "b.csv")
    expected = MultiLabelNaiveBayes(tune=False).fit(pd.concat([first, second]), labels + more).predict_proba(first)
    for name in ("a.naively", "both.naively"):
        assert naively.load(name).predict_proba(first) == pytest.approx(expected)
    run("forget", "both.naively", "b.csv")
    expected = MultiLabelNaiveBayes(tune=False).fit(first, labels)
    assert naively.load("both.naively").predict_proba(first) == pytest.approx(expected.predict_proba(first))
    answers = [line.split(",")[0] for line in run("predict", "both.naively", "a.csv").stdout.splitlines()[1:]]
    assert answers == list(map("|".join, expected.predict(first)))


@pytest.mark.parametrize(
    "arguments",
    [
        "export data.naively --to sql",
        "drift data.naively data.jsonl",
        "explain data.naively data.jsonl --steps",
        "explain data.naively data.jsonl --against pin",
        "predict data.naively data.jsonl --min-confidence 0.5",
        "evaluate data.naively data.jsonl --positive pin",
        "train data.jsonl --uniform-prior",
        "update one.naively data.jsonl",
        "merge one.naively data.naively -o both.naively",
    ],
)
def test_what_needs_one_class_a_row_is_refused_with_the_reason(run, arguments):
    write("data.jsonl", rows=30)
    write("one.csv", joined=len, rows=30)
    for name in ("data.jsonl", "one.csv"):
        run("train", name, "--no-tune")
    assert "several labels" in run(*arguments.split(), fails=True).stderr
