"""Files that released versions wrote still open, and give the answers that they gave then."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from mailbag import READ_OTHERWISE, message, write_mbox

import naively

FIXTURES = Path(__file__).parent.parent / "fixtures"
ANSWERS = json.loads((FIXTURES / "answers-1.json").read_text())


@pytest.mark.parametrize("name", ["tuned-1.naively", "textbook-1.naively"])
def test_model_file(name, examples):
    model, tickets = naively.load(FIXTURES / name), pd.read_csv(examples / "tickets.csv")
    assert model.predict_proba(pd.read_csv(examples / "new-tickets.csv")).ravel() == pytest.approx(ANSWERS[name])
    assert (
        model.forget(tickets[:10], tickets.team[:10]).partial_fit(tickets[:5], tickets.team[:5]).class_count_.sum()
        == 55
    )


def mail(run, *arguments, **options):
    return run("mail", *arguments, **options).stdout


def token_lines(run):
    return [line for line in mail(run, "dump").splitlines() if line.startswith("token")]


def test_mail_store(run):
    with zipfile.ZipFile(FIXTURES / "mail-1.zip") as archive:
        archive.extract("mail.db")
    stored, tokens = Path("mail.db").read_bytes(), token_lines(run)
    for label in ("ham", "spam"):
        assert mail(run, "classify", "--spam-cutoff", 0.99, "-", stdin=message(label, 99)).split()[1] == label
    assert "the amount of ham alone" in mail(run, "stats") and Path("mail.db").read_bytes() == stored
    assert "1 learned" in run("mail", "learn", "--ham", "-", stdin=message("ham", 99)).stderr
    mail(run, "forget", "-", stdin=message("ham", 99))
    assert token_lines(run) == tokens
    assert "1 forgotten" in run("mail", "forget", "-", stdin=message("ham", 0)).stderr


def test_learning_a_former_stores_mail_again_brings_it_up_to_date(run):
    with zipfile.ZipFile(FIXTURES / "mail-1.zip") as archive:
        archive.extract("mail.db")
    lessons = [word for label in ("ham", "spam") for word in (f"--{label}", write_mbox(Path(label), label, range(12)))]
    assert "24 already known" in run("mail", "learn", *lessons).stderr
    mail(run, "learn", *lessons, "--db", "new")
    for command in (["dump"], ["classify", "ham", "spam"]):
        assert mail(run, *command) == mail(run, *command, "--db", "new")


def test_messages_that_now_read_otherwise_are_still_forgotten_exactly(run):
    """The dump is of these very messages, as format 1 learned them."""
    mail(run, "restore", FIXTURES / "mail-1-read-otherwise.txt.gz")
    assert len(token_lines(run)) > 100
    for raw in READ_OTHERWISE:
        assert "1 forgotten" in run("mail", "forget", "-", stdin=raw).stderr
    assert token_lines(run) == []


@pytest.mark.parametrize("name", ["tuned-1.naively", "textbook-1.naively"])
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_a_former_model_updates_as_it_did(name, is_saved_again, examples, tmp_path):
    """The answers are those of the release that wrote the file. They move if a parameter loses its identity."""
    model, tickets = naively.load(FIXTURES / name), pd.read_csv(examples / "new-tickets.csv")
    if is_saved_again:
        model.save(tmp_path / "again")
        model = naively.load(tmp_path / "again")
    answers = model.partial_fit(tickets, ["billing", "technical", "account", "billing", "technical"]).predict_proba(
        tickets
    )
    assert answers.ravel() == pytest.approx(json.loads((FIXTURES / "answers-1-updated.json").read_text())[name])


@pytest.mark.parametrize(("name", "kept"), json.loads((FIXTURES / "answers-2.json").read_text()).items())
def test_model_file_of_format_2(name, kept):
    model, rows = naively.load(FIXTURES / name), pd.DataFrame(kept["rows"])
    assert model.predict_proba(rows).ravel() == pytest.approx(kept["answers"])
    updated = model.partial_fit(rows, kept["labels"]).predict_proba(rows)
    assert updated.ravel() == pytest.approx(kept["updated"], abs=1e-4)
