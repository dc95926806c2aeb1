"""A store of format 2 still opens, and gives the answers that it gave when it was written."""

import json
import zipfile
from pathlib import Path

import pytest
from mailbag import READ_OTHERWISE, mbox, message

FIXTURES = Path(__file__).parents[1] / "fixtures"
ANSWERS = FIXTURES / "mail-2-answers.json"
# What the store learned.
LESSONS = {
    "ham": [message("ham", number) for number in range(20)],
    "spam": [*(message("spam", number) for number in range(2, 20)), *READ_OTHERWISE],
    "sent": [message("ham", number) for number in range(50, 53)],
}
QUESTIONS = [message("ham", 99), message("spam", 99), *READ_OTHERWISE]


def log_odds(run):
    lines = run("mail", "classify", "-", stdin=mbox(QUESTIONS)).stdout.splitlines()
    return [float(line.split("\t")[-1]) for line in lines]


def answers(run):
    """As it is stored, and once a lesson has made it tune again on the messages that it keeps."""
    stored = log_odds(run)
    cutoff = json.loads(run("mail", "stats", "--json").stdout)["spam_cutoff_log_odds"]
    run("mail", "learn", "--spam", "-", stdin=mbox(message("spam", number) for number in range(60, 66)))
    return {"stored": stored, "cutoff": cutoff, "updated": log_odds(run)}


@pytest.fixture(params=["mail.db", "dump.txt"])
def store(request, run):
    with zipfile.ZipFile(FIXTURES / "mail-2.zip") as archive:
        archive.extract(request.param)
    if request.param == "dump.txt":
        run("mail", "restore", "dump.txt")


def test_it_answers_and_learns_as_it_did(run, store):
    expected = json.loads(ANSWERS.read_text())
    assert answers(run) == {name: pytest.approx(value, abs=1e-3) for name, value in expected.items()}


def test_its_messages_are_still_known_and_forgotten_exactly(run, store):
    for label, messages in LESSONS.items():
        Path(label).write_bytes(mbox(messages))
    assert "45 already known" in run("mail", "learn", "--ham", "ham", "--spam", "spam", "--sent", "sent").stderr
    assert "45 forgotten" in run("mail", "forget", *LESSONS).stderr
    assert run("mail", "dump").stdout.splitlines()[1:] == ["pruned\t0", "end"]
