"""Files that released versions wrote still open, and give the answers that they gave then."""

import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from mailbag import message

import naively

FIXTURES = Path(__file__).parent / "fixtures"
ANSWERS = json.loads((FIXTURES / "answers-1.json").read_text())


@pytest.mark.parametrize("name", ["tuned-1.naively", "textbook-1.naively"])
def test_model_file(name, examples):
    model, tickets = naively.load(FIXTURES / name), pd.read_csv(examples / "tickets.csv")
    assert model.predict_proba(pd.read_csv(examples / "new-tickets.csv")).ravel() == pytest.approx(ANSWERS[name])
    assert (
        model.forget(tickets[:10], tickets.team[:10]).partial_fit(tickets[:5], tickets.team[:5]).class_count_.sum()
        == 55
    )


def test_mail_store(run):
    with (
        zipfile.ZipFile(FIXTURES / "mail-1.zip") as archive,
        archive.open("mail.db") as source,
        Path("mail.db").open("wb") as copy,
    ):
        shutil.copyfileobj(source, copy)
    for label in ("ham", "spam"):
        assert float(run("mail", "classify", "-", stdin=message(label, 99)).stdout.split()[3]) == pytest.approx(
            ANSWERS[label]
        )
    assert "1 forgotten" in run("mail", "forget", "-", stdin=message("ham", 0)).stderr
