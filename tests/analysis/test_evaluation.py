import io
import json
import os
import re
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
from known import mixed_table
from sklearn import metrics

from naively import NaiveBayes, Notice, plots


def test_the_figures_agree_with_scikit_learn():
    model, (X, y) = NaiveBayes().fit(*mixed_table(0, rows=300)), mixed_table(1, rows=500)
    found, chances, answers = model.evaluate(X, y).to_dict(), model.predict_proba(X), model.predict(X)
    assert found["confusion"] == metrics.confusion_matrix(y, answers).tolist()
    expected = (
        metrics.accuracy_score(y, answers),
        metrics.log_loss(y, chances),
        metrics.roc_auc_score(y, chances, multi_class="ovr"),
    )
    assert (found["accuracy"], found["log_loss"], found["auc"]) == pytest.approx(expected)
    precision, recall, _, _ = metrics.precision_recall_fscore_support(y, answers, zero_division=0)
    assert [one[name] for name in ("precision", "recall") for one in found["classes"]] == pytest.approx(
        [*precision, *recall]
    )
    y[:50] = "elk"
    with pytest.warns(Notice, match="50 rows count as errors"):
        assert model.evaluate(X, y).to_dict()["accuracy"] == pytest.approx((answers == y).mean())


def test_a_pair_is_drawn_with_round_edges():
    X = pd.DataFrame({"adults": [0, 1, 2] * 200, "room": ["a", "b"] * 300})
    model = NaiveBayes(joins=[("adults", "room")]).fit(X, (X.adults == 1) ^ (X.room == "a"))
    axes = plots.effect(model.inspect(), ("adults", "room")).axes[0]
    assert "0.5 to 1.5" in [tick.get_text() for tick in axes.get_xticklabels() + axes.get_yticklabels()]


def test_cross_validation_never_scores_a_row_that_it_learned(run, examples):
    Path("noise.csv").write_text("code,y\n" + "".join(f"c{row},{row % 2}\n" for row in range(100)))
    found = json.loads(
        run("evaluate", "noise.csv", "--target", "y", "--column", "code=categorical", "--no-tune", "--json").stdout
    )
    assert (found["rows"], found["accuracy"]) == (100, 0.5)
    assert re.search(
        r"Accuracy +[89]\d\.\d\d%", run("evaluate", examples / "tickets.csv", "--target", "team", "--folds", 10).stdout
    )


def test_formats_top_classes_abstaining_and_reasons(run, examples):
    run("train", examples / "tickets.csv", "--target", "team")
    predict = [
        "predict",
        "tickets.naively",
        examples / "new-tickets.csv",
        "--top",
        2,
        "--min-confidence",
        0.9,
        "--reasons",
        2,
    ]
    found = pd.read_csv(io.StringIO(run(*predict).stdout))
    assert found.prediction.isna().tolist() == (found.probability_1 < 0.9).tolist() and found.prediction.isna().any()
    assert (found.probability_1 >= found.probability_2).all() and "message: password (+" in found.reasons[2]
    run(*predict, "-o", "out.parquet")
    run(*predict, "-o", "out.jsonl")
    for other in (pd.read_parquet("out.parquet"), pd.read_json("out.jsonl", lines=True)):
        pd.testing.assert_frame_equal(other, found, check_dtype=False)


def test_a_closed_pipe_is_quiet(run, examples, naively):
    run("train", examples / "tickets.csv", "--target", "team")
    pd.concat([pd.read_csv(examples / "tickets.csv")] * 200).to_csv("many.csv")
    done = subprocess.run(
        f"set -o pipefail; {naively} predict tickets.naively many.csv | head -1",
        shell=True,
        executable="bash",
        capture_output=True,
    )
    assert (done.returncode, done.stdout[:10]) == (0, b"prediction") and b"Error" not in done.stderr


def test_in_a_browser_data_stays_text_and_nothing_is_fetched(run, program, tmp_path):
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    attack = "<script>document.title='run'</script><img src=/fetched> $x^$"
    rows = {
        "text": [f"{attack} a", f"{attack} b"] * 6,
        attack: [attack, "x"] * 6,
        "y": [attack, "b"] * 5 + ["b", attack],
    }
    pd.DataFrame(rows).to_csv("data.csv", index=False)
    run("train", "data.csv", "--target", "y", "--column", "text=multinomial")
    run("report", "data.naively", "data.csv")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom".split()
        flags += [f"--user-data-dir={tmp_path}/profile"] + ["--no-sandbox"] * (os.geteuid() == 0)
        page = subprocess.run(
            [program("chromium"), *flags, f"http://127.0.0.1:{server.server_port}/report.html"],
            capture_output=True,
            text=True,
            timeout=120,
        ).stdout
        server.shutdown()
    assert (
        "<title>data.naively on data.csv</title>" in page
        and "&lt;script&gt;" in page
        and "Most confident mistakes" in page
    )
    assert asked == ["/report.html"] and "<script" not in re.sub(r'alt="[^"]*"', "", page)
    assert all(source.startswith("data:") for source in re.findall(r' (?:src|href)="([^"]*)', page))
