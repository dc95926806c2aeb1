"""Users' names stay text, and what cannot be exported is refused with the reason."""

import subprocess
import sys

import duckdb
import numpy as np
import onnxruntime
import pyarrow as pa
import pytest
import sqlglot

from naively import MultiLabelNaiveBayes, NaiveBayes, NaivelyError
from naively.scoring.predictor import Predictor

AWKWARD = ["it's", 'a "b"', "back\\", "\\'; DROP TABLE t; --", "=1+1", "%s ? :x $1 {y}", "/* é\n数", "x", "v0", "_0"]
TINY = pa.table({"id": [1, 2, 3], "prediction": ["p", "q", "r"], "colour": ["red", "red", "blue"]})


def tiny(labels=("a", "a", "b"), name="colour"):
    return NaiveBayes(tune=False).fit(pa.table({name: TINY["colour"]}), list(labels))


def awkward():
    table = pa.table({name: np.roll(AWKWARD, at).tolist() for at, name in enumerate(AWKWARD)})
    return NaiveBayes("categorical", tune=False).fit(table, AWKWARD), table


def test_awkward_columns_values_and_classes(agrees):
    agrees(*awkward())


def test_awkward_table_and_kept_columns(database):
    (dialect, run), (model, table) = database, awkward()
    name = 'my "odd" table\'; --\\'
    columns, rows = run(model.to_sql(name, dialect, keep=AWKWARD), table, name)
    assert [column[0] for column in columns] == ["prediction", *(f"p_{one}" for one in sorted(AWKWARD)), *AWKWARD]
    assert [row[-len(AWKWARD) :] for row in rows] == [tuple(row.values()) for row in table.to_pylist()]


def test_worked_example_with_kept_columns(database):
    dialect, run = database
    columns, rows = run(tiny().to_sql('"a.b"', dialect, keep=["id", "prediction"]), TINY, "a.b")
    assert [column[0] for column in columns] == ["prediction", "p_a", "p_b", "id", "input_prediction"]
    # 2/3 × 3/4 against 1/3 × 1/3.
    assert rows[0] == ("a", pytest.approx(9 / 11), pytest.approx(2 / 11), 1, "p")


def test_a_table_may_have_a_schema():
    database = duckdb.connect().execute("CREATE SCHEMA sales; CREATE TABLE sales.new AS SELECT 'red' AS colour")
    assert database.execute(tiny().to_sql("sales.new")).fetchone()[0] == "a"


def test_a_missing_column_is_an_error_and_not_a_string(database):
    dialect, run = database
    with pytest.raises(Exception, match="colour"):
        run(tiny().to_sql("t", dialect), TINY.drop_columns("colour"), "t")


def test_a_model_that_uses_no_column_gives_the_prior(database, session_of):
    dialect, run = database
    model = tiny()
    snapshot, log_prior = model.model_.snapshot(), np.log([0.75, 0.25])
    snapshot.predictor = Predictor(snapshot.predictor.header, np.arange(2), log_prior, np.zeros(2), [], None)
    assert run(model.to_sql("t", dialect), TINY, "t")[1] == [(0, pytest.approx(0.75), pytest.approx(0.25))] * 3
    assert session_of(model).run(None, {})[1][0] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("dialect", ["bigquery", "clickhouse", "mysql", "snowflake", "spark", "trino", "tsql"])
def test_other_dialects_give_one_select_with_the_values_as_text(dialect):
    (query,) = sqlglot.parse(awkward()[0].to_sql("t", dialect), dialect)
    assert isinstance(query, sqlglot.exp.Select)
    assert set(AWKWARD) <= {literal.name for literal in query.find_all(sqlglot.exp.Literal)}


@pytest.mark.parametrize(
    ("export", "reason"),
    [
        (lambda: tiny().to_sql("t", "postgress"), 'Did you mean "postgres"'),
        (lambda: tiny().to_sql("a..b"), "not the name of a table"),
        (lambda: tiny().to_sql(""), "not the name of a table"),
        (lambda: tiny(name="a\0b").to_sql("t"), "NUL"),
        (lambda: tiny(["a", "a", "b" * 62]).to_sql("t", "postgres"), "63 bytes"),
        (lambda: tiny(name="label").to_onnx("model.onnx"), "Rename the column"),
        (lambda: NaiveBayes(tune=False).fit(np.eye(2, 1700), [0, 1]).to_sql("t", "postgres"), "allows 1,664"),
    ],
)
def test_refusals_give_the_reason(export, reason):
    with pytest.raises(NaivelyError, match=reason):
        export()


@pytest.mark.parametrize("form", ["sql", "onnx", "scorecard"])
def test_a_text_column_is_refused_and_no_file_is_left(run, examples, tmp_path, form):
    run("train", examples / "tickets.csv", "--target", "team")
    assert '"message" as text' in run("export", "tickets.naively", "--to", form, "-o", "out", fails=True).output
    assert not (tmp_path / "out").exists()


def test_several_labels_a_row_are_refused(run):
    MultiLabelNaiveBayes().fit(TINY.select(["colour"]), [["a", "b"], ["a"], []]).save("m.naively")
    assert "several labels" in run("export", "m.naively", "--to", "sql", fails=True).output


def test_tables_too_large_for_a_statement_are_refused():
    model = NaiveBayes("categorical", tune=False).fit({"key": np.arange(21_000)}, np.arange(21_000) % 1000)
    with pytest.raises(NaivelyError, match='The largest is that of "key"'):
        model.to_sql("t")


def test_command_writes_sql_and_onnx(run):
    tiny().save("my.model.naively")
    query = run("export", "my.model.naively", "--to", "sql", "--keep", "id").stdout
    rows = (
        duckdb.connect().register("given", TINY).execute(f'CREATE TABLE "my.model" AS FROM given; {query}').fetchall()
    )
    assert [(row[0], row[-1]) for row in rows] == [("a", 1), ("a", 2), ("b", 3)]
    run("export", "my.model.naively", "--to", "onnx")
    assert onnxruntime.InferenceSession("my.model.onnx").run(["label"], {"colour": [["blue"]]})[0].tolist() == ["b"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["onnx", "--table", "t"], "go with --to sql"),
        (["onnx", "-o", "-"], "Give -o FILE"),
        (["scorecard", "-o", "card.xlsx"], "End the name in .csv"),
        (["sql", "-o", "m.naively"], "would be lost"),
    ],
)
def test_command_refuses_options_that_do_not_fit(run, options, reason):
    tiny().save("m.naively")
    assert reason in run("export", "m.naively", "--to", *options, fails=True).output


@pytest.mark.parametrize(("form", "needs_extra"), [("sql", True), ("onnx", True), ("scorecard", False)])
def test_only_the_scorecard_works_without_the_extra(tmp_path, form, needs_extra):
    tiny().save(tmp_path / "m.naively")
    program = "import sys; sys.modules.update(onnx=None, sqlglot=None); from naively.cli import main; main()"
    command = [sys.executable, "-c", program, "export", "m.naively", "--to", form]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (bool(result.returncode), 'needs the "export" extra' in result.stderr) == (needs_extra, needs_extra)
