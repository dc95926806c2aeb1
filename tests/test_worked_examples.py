"""Answers that can be checked by hand."""

import tarfile

import pytest
from known import CHINA, SPORTS, TENNIS, WEATHER, day

from naively import NaiveBayes, Presence


def chance(model, label, row):
    return model.predict_proba(row)[0, list(model.classes_).index(label)]


@pytest.mark.parametrize(
    ("weather", "alpha", "expected"),
    [
        ("sunny cool high windy", 0, 0.7954173),
        ("sunny cool high windy", 1, 0.7200667),
        ("sunny mild high calm", 0, 0.6603260),
    ],
)
def test_tennis(weather, alpha, expected):
    model = NaiveBayes(alpha=alpha, tune=False).fit(TENNIS[WEATHER], TENNIS.play)
    assert chance(model, "no", day(weather)) == pytest.approx(expected, abs=1e-7)
    assert model.predict(day(weather)).tolist() == ["no"]


def test_sports():
    model = NaiveBayes(tune=False).fit(*SPORTS)
    assert chance(model, "sports", ["a very close game"]) == pytest.approx(0.8286396, abs=1e-7)


@pytest.mark.parametrize(("family", "expected"), [("multinomial", 0.6897586), ("bernoulli", 0.1910668)])
def test_china(family, expected):
    model = NaiveBayes(family, alpha=1, tune=False).fit(*CHINA)
    assert chance(model, "china", ["chinese chinese chinese tokyo japan"]) == pytest.approx(expected, abs=1e-7)


def test_classroom_spam_filter(corpora, tmp_path):
    with tarfile.open(corpora / "mail/cse312.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")

    def messages(part):
        lines = [line.split("\t") for line in (tmp_path / f"cse312/index-{part}.tsv").read_text().splitlines()]
        texts = [(tmp_path / "cse312" / path).read_text("latin-1").removeprefix("Subject: ") for _, path in lines]
        return texts, [label for label, _ in lines]

    model = NaiveBayes(Presence(split="whitespace"), tune=False).fit(*messages("train"))
    texts, labels = messages("test")
    assert ((model.predict(texts) == labels).sum(), len(labels)) == (473, 500)
