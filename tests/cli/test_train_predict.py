import io
from pathlib import Path

import pandas as pd
import pytest
from known import TENNIS
from sklearn.base import clone

import naively
from naively import NaiveBayes


def table(result):
    return pd.read_csv(io.StringIO(result.stdout))


def test_the_example(run, examples):
    assert '"id" looks like an id' in run("train", examples / "tickets.csv", "--target", "team").stderr
    answers = table(run("predict", "tickets.naively", examples / "new-tickets.csv", "--keep", "id"))
    assert list(answers) == ["prediction", "p_account", "p_billing", "p_technical", "id"]
    assert answers.prediction[:3].tolist() == ["billing", "technical", "account"]


@pytest.mark.filterwarnings("ignore::naively.Notice")
@pytest.mark.parametrize("options", [[], ["--no-tune"]])
def test_csv_parquet_and_python_agree(run, examples, options):
    frame = pd.read_csv(examples / "tickets.csv")
    frame.to_parquet("tickets.parquet")
    expected = NaiveBayes(tune=not options).fit(frame.drop(columns="team"), frame.team).predict_proba(frame)
    for data in (examples / "tickets.csv", "tickets.parquet"):
        run("train", data, "--target", "team", "-o", "model", *options)
        run("predict", "model", data, "-o", "answers.csv")
        assert pd.read_csv("answers.csv").iloc[:, 1:].to_numpy() == pytest.approx(expected, abs=1e-6)
        assert naively.load("model").predict_proba(frame) == pytest.approx(expected, abs=1e-6)


def test_options_reach_the_model(run):
    TENNIS.assign(w=2).to_csv("tennis.csv", index=False)
    Path("day.csv").write_text("WIND,outlook,humidity\nWindy,sunny,high\n")
    options = ["--no-tune", "--alpha", 2, "--weight", "w", "--column", "temperature=ignore"]
    options += [
        "--column",
        "wind=categorical(alpha=0)",
        "--prior",
        "no=0.3",
        "--prior",
        "yes=0.7",
        "--cost",
        "yes",
        "no",
        9,
    ]
    run("train", "tennis.csv", "--target", "play", *options)
    no, yes = 0.3 * 8 / 16 * 10 / 14 * 3 / 5, 0.7 * 6 / 24 * 8 / 22 * 3 / 9
    answer = table(run("predict", "tennis.naively", "day.csv")).iloc[0]
    assert (answer.prediction, answer.p_no) == ("yes", pytest.approx(no / (no + yes)))


def test_text_stays_text_in_a_spreadsheet(run):
    Path("data.csv").write_text('note,label\n"@SUM(1,2)",=cmd()\n\x1b[2Jclear,-1\n')
    run("train", "data.csv", "--target", "label", "--no-tune")
    answers = table(run("predict", "data.naively", "data.csv", "--keep", "note"))
    assert answers.prediction.tolist() == ["'=cmd()", "-1"]
    assert answers.note.tolist() == ["'@SUM(1,2)", "\ufffd[2Jclear"]


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("a,team\n1,x\n", ["--target", "tema"], 'no column "tema". Did you mean "team"'),
        ("", ["--target", "y"], "it is empty"),
        ("a,y\n", ["--target", "y"], "no rows with a label"),
        ("a,a,y\n1,2,x\n", ["--target", "y"], '"a" more than once'),
        ("a,y\n1,x\n\n2,x\n3,x,9\n", ["--target", "y"], "row 5 has 3 cell(s)"),
        ("a,y\n1,x\n\noops,z\n", ["--target", "y", "--column", "a=gaussian"], 'column "a", row 4: "oops"'),
        ("a,y\n1,x\n", ["--target", "y", "-o", "data.csv"], "would be lost"),
        ("", ["--target", "y", "-o", "no/such/folder"], "no/such/folder: its folder is missing"),
        ("", ["--target", "y", "-o", "."], "it is a folder"),
        ("a,y\n1,x\n", ["--target", "y", "--column", "a"], "NAME=FAMILY"),
    ],
)
def test_mistakes_get_one_clear_message(run, content, arguments, message):
    Path("data.csv").write_text(content)
    assert message in run("train", "data.csv", *arguments, fails=True).stderr
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_titanic(run, corpora):
    data = corpora / "as-published/titanic.csv"
    run("train", data, "--target", "Survived")
    answers = table(run("predict", "titanic.naively", data, "--keep", "Survived"))
    assert len(answers) == 891
    assert (answers.prediction == answers.Survived).mean() > 0.8


def test_twenty_newsgroups(run, corpora):
    run("train", corpora / "text/20newsgroups/train.parquet", "--target", "label", "--no-tune")
    answers = table(run("predict", "train.naively", corpora / "text/20newsgroups/test.parquet", "--keep", "label"))
    assert len(answers) == 7532
    assert (answers.prediction == answers.label).mean() > 0.77


def test_one_family_for_the_other_columns_and_priors_as_fractions(run):
    Path("words.csv").write_text("n,free,lunch,label\n7,1,0,spam\n9,0,1,ham\n9,1,1,ham\n")
    priors = ["--prior", "ham=1/3", "--prior", "spam=2/3"]
    run("train", "words.csv", "--no-tune", "--column", "*=bernoulli", "--column", "n=ignore", *priors)
    frame = pd.read_csv("words.csv")
    model = clone(naively.load("words.naively")).fit(frame.drop(columns="label"), frame.label)
    assert model.columns_ == {"n": "ignore", "free": "bernoulli", "lunch": "bernoulli"}
    ham, spam = 1 / 3 * 2 / 4 * 1 / 4, 2 / 3 * 2 / 3 * 2 / 3
    assert table(run("predict", "words.naively", "words.csv")).p_ham[0] == pytest.approx(ham / (ham + spam), abs=1e-5)


def test_files_that_spell_values_differently_merge_as_one_file_would(run):
    Path("a.csv").write_text("colour,label\nRed,Spam\nRed,Spam\nblue,ham\n")
    Path("b.csv").write_text("colour,label\nred,HAM\nBLUE,spam\ngreen,HAM\n")
    for name, files in {"a": ["a.csv"], "b": ["b.csv"], "both": ["a.csv", "b.csv"]}.items():
        run("train", *files, "--no-tune", "-o", name)
    run("merge", "a", "b", "-o", "merged")
    merged, both = (table(run("predict", model, "b.csv")) for model in ("merged", "both"))
    assert list(merged) == ["prediction", "p_Spam", "p_ham"]
    pd.testing.assert_frame_equal(merged, both)


@pytest.mark.parametrize(
    ("options", "joins"), [([], "auto"), (["--no-joins"], False), (["--join", "plan, channel"], [("plan", "channel")])]
)
def test_joins_are_chosen_as_in_python(run, examples, options, joins):
    train = "train", examples / "tickets.csv", "--target", "team", "-o", "model"
    run(*train, *options)
    assert naively.load("model").joins == joins
    assert "not both" in run(*train, "--no-joins", "--join", "plan,channel", fails=True).stderr
