"""The cut-off, the tuning, and what a user's lessons do to verdicts."""

import json
import math
import random
import tarfile
from pathlib import Path

import numpy as np
import pytest
from mailbag import HAM_WORDS, SPAM_WORDS, mbox, message, wrapped, write_mbox
from sklearn.linear_model import LogisticRegression

from naively.mail.evaluation import read_index
from naively.mail.scoring.compiled import CompiledEngine
from naively.mail.scoring.engine import Engine
from naively.mail.scoring.labels import HAM, SENT, SPAM
from naively.mail.scoring.tuner import fit_weights
from naively.mail.store import recent
from naively.mail.store.database import Store
from naively.mail.store.learning import learn, lessons_of


def explained(run, raw, *options):
    (why,) = json.loads(run("mail", "explain", "-", "--json", *options, stdin=raw).stdout)
    return why


def stats(run):
    return json.loads(run("mail", "stats", "--json").stdout)


def with_sender(raw, sender):
    return b"From: %b\n" % sender + raw.partition(b"\n")[2]


def test_the_cut_off_is_derived_and_explained_and_a_given_one_stands(run, trained):
    found, why = stats(run), explained(run, message("spam", 99))
    assert found["spam_cutoff_log_odds"] == why["spam_cutoff_log_odds"] > math.log(99)
    assert "13 held-out ham" in found["spam_cutoff_reason"]
    for command in (["stats"], ["explain", "ham.mbox:1"]):
        assert found["spam_cutoff_reason"] in run("mail", *command).stdout
    given = explained(run, message("spam", 99), "--spam-cutoff", 1)
    assert (why["verdict"], given["verdict"], given["spam_cutoff_reason"]) == ("spam", "unsure", "as given")
    run("mail", "learn", "--ham", write_mbox(Path("more"), "ham", range(200)))
    assert stats(run)["spam_cutoff_log_odds"] < found["spam_cutoff_log_odds"]


def test_the_fit_is_logistic_regression():
    random = np.random.default_rng(0)
    sums = random.normal(size=(500, 3))
    is_spam = sums @ [1, 2, 0.5] + random.logistic(size=500) > 0
    expected = LogisticRegression(C=0.25, fit_intercept=False, tol=1e-9).fit(sums, is_spam).coef_[0]
    assert fit_weights(sums, is_spam, np.zeros(500), np.zeros(3), 0.5) == pytest.approx(expected, abs=2e-3)
    assert fit_weights(sums * [1, 1, -1], is_spam, np.zeros(500), np.full(3, 0.1), 0.5)[2] == 0


def muddled(label, number):
    """Only the route tells these apart."""
    chooser = random.Random(f"{label}{number}")
    body = " ".join(chooser.choices(HAM_WORDS + SPAM_WORDS, k=20))
    return f"Received: from {label} by mx; 4 Jan 2021 {number // 60}:{number % 60:02}:00\n\n{body}\n".encode()


def test_a_field_that_tells_the_users_mail_apart_gains_weight(run):
    before = stats(run)["weights"]
    for label in ("ham", "spam"):
        run("mail", "learn", f"--{label}", "-", stdin=mbox(muddled(label, number) for number in range(200)))
    after = stats(run)["weights"]
    assert after["route"]["pairs"]["spam"] > 3 * before["route"]["pairs"]["spam"]
    assert after["links"] == before["links"]


@pytest.mark.parametrize("seed", range(6))
def test_a_store_depends_only_on_what_it_holds(seed, monkeypatch):
    """Whatever the order of lessons, their batches, and what was learned and then moved or forgotten."""
    chooser, engine = random.Random(seed), CompiledEngine() if seed % 2 else Engine()
    pool = [muddled(label, number) for label in ("ham", "spam") for number in range(60)]
    if seed > 3:
        pool.sort(key=lambda raw: raw.partition(b";")[2], reverse=True)  # mostly in order of arrival
        for name, most in (
            ("store.recent.MOST_KEPT", 40),
            ("store.recent.MOST_SCORED", 9),
            ("scoring.tuner.MOST_SCORED", 9),
        ):
            monkeypatch.setattr(f"naively.mail.{name}", most)
    else:
        chooser.shuffle(pool)

    def teach(store, lessons):
        learn(engine, store, [(lessons_of(engine, store, [raw]), label) for raw, label in lessons])

    def state(store):
        return store.tuning().to_bytes(), bytes(store.counts(Engine()).entries), store.totals()

    held, store = {}, Store(":memory:", create=True)
    while pool:
        lessons = [(raw := pool.pop(), SPAM if b"spam" in raw else HAM) for _ in range(min(len(pool), seed % 3 + 1))]
        if held and chooser.random() < 0.2:
            lessons.append((chooser.choice(list(held)), chooser.choice([HAM, SPAM, SENT, None])))
        teach(store, lessons)
        held.update(lessons)
        if chooser.random() < 0.15 or not pool:
            teach(fresh := Store(":memory:", create=True), held.items())
            assert state(store) == state(fresh)
    assert store.tuning().held_out
    assert store.db.execute("SELECT count(*) FROM recent WHERE label = 0").fetchone()[0] <= recent.MOST_KEPT


@pytest.mark.parametrize("header", [b"From: news@shop.example\n", b"List-Id: Offers <offers.shop.example>\n"])
def test_three_corrections_stick(run, trained, header):
    def alike(number):
        raw = message("spam", number)
        return header + (raw.partition(b"\n")[2] if header.startswith(b"From") else raw)

    run("mail", "learn", "--spam", write_mbox(Path("more"), "spam", range(100)))
    run("mail", "learn", "--ham", write_mbox(Path("more"), "ham", range(100)))
    assert explained(run, alike(203))["verdict"] == "spam"
    run("mail", "learn", "--ham", "-", stdin=mbox(map(alike, range(200, 203))))
    why = explained(run, alike(203))
    assert (why["verdict"], explained(run, message("spam", 203))["verdict"]) == ("unsure", "spam")
    assert why["prior"] + sum(token["log_odds"] for token in why["tokens"]) == pytest.approx(why["log_odds"])


def test_sent_mail_speaks_for_its_recipients_and_threads_but_is_no_pass(run, trained):
    letter = b'From: me@home.example\nTo: "Lee, Ann" <Ann@far.example>, bo@far.example\nMessage-ID: <7@home.example>\n\nhello\n'
    plain = b"Subject: news\n\nthe offer and you\n"
    incoming = {
        "recipient": b"From: ann@far.example\n" + plain,
        "reply": b"From: cy@else.example\nIn-Reply-To: <7@home.example>\n" + plain,
        "stranger": b"From: cy@else.example\n" + plain,
        "the user's own name": b"From: me@home.example\n" + plain,
    }
    empty, before = run("mail", "dump").stdout, {name: explained(run, raw) for name, raw in incoming.items()}
    run("mail", "learn", "--sent", "-", stdin=letter)
    assert (stats(run)["ham"], stats(run)["sent"]) == (21, 1)
    falls = [before[name]["log_odds"] - explained(run, raw)["log_odds"] for name, raw in incoming.items()]
    assert min(falls[:2]) > 1.5 and max(falls[2:]) < 0.2
    assert explained(run, with_sender(message("spam", 99), b"ann@far.example"))["verdict"] != "ham"
    run("mail", "forget", "-", stdin=letter)
    assert run("mail", "dump").stdout == empty


@pytest.mark.parametrize("kind", ["message/rfc822", "text/plain"])
def test_spamassassins_report_is_learned_as_the_message_within(run, trained, kind):
    Path("wrapped").write_bytes(mbox(wrapped(message("spam", number), kind) for number in range(20)))
    run("mail", "learn", "--ham", "ham.mbox", "--spam", "wrapped", "--db", "other")
    assert run("mail", "dump", "--db", "other").stdout == run("mail", "dump").stdout


def test_a_forged_report_is_judged_whole(run, trained):
    forged = wrapped(message("ham", 99)).replace(b"Spam detection software", message("spam", 99).partition(b"\n\n")[2])
    assert explained(run, forged)["verdict"] != "ham"


def test_padding_makes_spam_unsure_and_says_so(run, trained):
    padding = b"".join(message("ham", number).partition(b"\n\n")[2] for number in range(100, 110))
    padded = b"Subject: you\n\nwinner prize cheap pills offer click unsubscribe casino loan guaranteed free urgent bonus deal cash"
    padded += b" winner cheap offer unsubscribe loan free bonus cash prize pills click casino guaranteed urgent deal\n"
    why = explained(run, padded + padding)
    assert why["log_odds"] < 0 and why["verdict"] == "unsure" and "one passage" in why["reason"]
    assert explained(run, padded + padding, "--ham-cutoff", 0.5)["verdict"] == "ham"


@pytest.fixture(scope="module")
def assassin(corpora, tmp_path_factory):
    """Its ham and its spam, each shuffled."""
    folder = tmp_path_factory.mktemp("corpus")
    with tarfile.open(corpora / "mail/spamassassin.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    index = read_index(f"{folder}/spamassassin/index.tsv")
    random.Random(1).shuffle(index)
    return [[path for own, path in index if own == label] for label in ("ham", "spam")]


def labels(run, *paths):
    return np.array([line.split("\t")[1] for line in run("mail", "classify", *paths).stdout.splitlines()])


def test_a_new_filter_loses_next_to_no_ham(run, assassin):
    ham, spam = assassin
    run("mail", "learn", "--ham", *ham[:50], "--spam", *spam[:500])
    assert np.sum(labels(run, *ham[50:1050]) == "spam") <= 3


def test_real_spam_with_padding(run, assassin):
    ham, spam = assassin
    run("mail", "learn", "--ham", *ham[:500], "--spam", *spam[:500])
    words = [word for path in ham[500:] for word in Path(path).read_bytes().partition(b"\n\n")[2].split()]
    words = [word for word in words if word.isalpha()]

    def judged(markup):
        Path("tried").mkdir(exist_ok=True)
        for at, path in enumerate(spam[500:800]):
            head, _, body = Path(path).read_bytes().partition(b"\n\n")
            head = head.replace(b"\nContent-Type:", b"\nX-Was:") + b"\nContent-Type: text/html\n\n"
            Path(f"tried/{at:03}").write_bytes(head + markup.replace(b"*", b" ".join(words[300 * at :][:300])) + body)
        return labels(run, "tried")

    is_caught = judged(b"") == "spam"
    assert is_caught.mean() > 0.8
    for style in (b"font-size:0", b"visibility:hidden", b"opacity:0"):
        assert np.mean(judged(b"<div style='%b'>*</div>" % style) == "spam") > 0.9 * is_caught.mean()
    assert np.mean(judged(b"<style>.k{display:none}</style><p class=k>*</p>") == "spam") > 0.9 * is_caught.mean()
    assert np.mean(judged(b"<p>*</p>")[is_caught] == "ham") < 0.1
