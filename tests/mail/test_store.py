import bz2
import gzip
import json
import lzma
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import tarfile
import tempfile
import time
from functools import partial
from pathlib import Path
from struct import iter_unpack

import pyarrow as pa
import pytest
from mailbag import mbox, message, write_mbox

from naively.errors import AccessDenied
from naively.mail import bulk
from naively.mail.filter import safe_verdict
from naively.mail.scoring.compiled import CompiledEngine
from naively.mail.scoring.engine import Engine
from naively.mail.scoring.entries import ADD_HAM, ADD_SPAM, BUCKET_SHIFT, REMOVE_HAM
from naively.mail.store import counting
from naively.mail.store.database import Store


def dump(run, *options):
    return run("mail", "dump", *options).stdout


def counts(run, *options):
    found = json.loads(run("mail", "stats", "--json", *options).stdout)
    return found["ham"], found["spam"]


def verdicts(run, *paths):
    return [line.split("\t") for line in run("mail", "classify", *paths).stdout.splitlines()]


def test_it_says_unsure_and_why_until_it_has_learned_enough(run):
    Path("one").write_bytes(message("spam", 99))
    assert "does not exist" in run("mail", "classify", "one").stderr and not Path("mail.db").exists()
    run(
        "mail",
        "learn",
        "--ham",
        write_mbox(Path("ham"), "ham", range(3)),
        "--spam",
        write_mbox(Path("spam"), "spam", range(30)),
    )
    result = run("mail", "classify", "one")
    assert result.stdout.startswith("one\tunsure\t") and "3 ham and 30 spam, and needs 10" in result.stderr


def test_every_kind_of_path(run, trained):
    for folder in ("box/cur", "box/new", "box/tmp", "box/.Junk/cur", "plain/deeper"):
        Path(folder).mkdir(parents=True)
    for name in ("box/cur/1", "box/tmp/2", "box/.Junk/cur/3", "box/dovecot.index", "plain/deeper/4"):
        Path(name).write_bytes(message("ham", 50))
    Path("plain/link").symlink_to(write_mbox(Path("single"), "spam", [51]).resolve())
    found = verdicts(run, "box", "plain", write_mbox(Path("two"), "spam", [52, 53]))
    assert [row[:2] for row in found] == [
        ["box/cur/1", "ham"], ["plain/deeper/4", "ham"], ["plain/link", "spam"], ["two:1", "spam"], ["two:2", "spam"],
    ]  # fmt: skip
    assert run("mail", "classify", "-", stdin=message("ham", 54)).stdout.startswith("-\tham\t")


def test_learning_twice_moving_and_forgetting(run, trained):
    before = dump(run)
    Path("one").write_bytes(message("spam", 99))
    run("mail", "learn", "--spam", "one")
    as_spam = dump(run)
    assert "1 already known" in run("mail", "learn", "--spam", "one").stderr and dump(run) == as_spam
    assert "1 moved" in run("mail", "learn", "--ham", "one").stderr and counts(run) == (21, 20)
    Path("copy").write_bytes(
        (b"X-Naively-Verdict: spam\nX-Spam-Flag: YES\n" + message("spam", 99)).replace(b"\n", b"\r\n")
    )
    run("mail", "forget", "copy")
    assert dump(run) == before != as_spam
    assert "1 not in the store" in run("mail", "forget", "one").stderr and dump(run) == before
    assert trained.stat().st_mode & 0o777 == 0o600


def test_bulk_and_single_paths_agree(run, trained, monkeypatch):
    before, slow = dump(run), verdicts(run, "ham.mbox", "spam.mbox")
    monkeypatch.setattr(bulk, "_FIRST_TASK", 2000)
    monkeypatch.setattr(bulk, "_LATER_TASKS", 3000)
    monkeypatch.setattr(bulk, "_KEYS_A_COMMIT", 1500)
    run("mail", "learn", "--spam", "spam.mbox", "--ham", "ham.mbox", "--db", "other")
    assert dump(run, "--db", "other") == before
    assert verdicts(run, "ham.mbox", "spam.mbox") == slow


def test_dump_and_restore(run, trained):
    text = dump(run)
    run("mail", "restore", "--db", "copy", stdin=text)
    assert dump(run, "--db", "copy") == text and counts(run, "--db", "copy") == (20, 20)
    assert "--replace" in run("mail", "restore", stdin=text, fails=True).stderr
    assert "stops short" in run("mail", "restore", "--replace", stdin=text[: text.rindex("token")], fails=True).stderr
    assert dump(run) == text


def test_pruning_bounds_the_store_and_counts_never_go_negative(run, trained):
    run("mail", "prune", "--max-tokens", 200)
    assert dump(run).count("token\t") == 200
    assert verdicts(run, write_mbox(Path("new"), "spam", [70]))[0][1] == "spam"
    run("mail", "forget", "ham.mbox", "spam.mbox")
    assert counts(run) == (0, 0) and "token" not in dump(run)


def test_other_files_are_refused_and_left_alone(run, trained):
    Path("text").write_text("not a database, " * 100)
    sqlite3.connect("other").execute("CREATE TABLE mine (a)").connection.close()
    sqlite3.connect(trained).execute("PRAGMA user_version = 9").connection.close()
    for db, message_part in (("text", "not a database"), ("other", "of something else"), (trained, "newer naively")):
        before = Path(db).read_bytes()
        assert message_part in run("mail", "learn", "--ham", "ham.mbox", "--db", db, fails=True).stderr
        assert Path(db).read_bytes() == before


def test_the_evidence_adds_up(run, trained):
    (why,) = json.loads(run("mail", "explain", write_mbox(Path("new"), "spam", [70]), "--json").stdout)
    assert why["prior"] + sum(token["log_odds"] for token in why["tokens"]) == pytest.approx(why["log_odds"])
    assert why["prior"] + sum(why["fields"].values()) == pytest.approx(float(verdicts(run, "new")[0][3]), abs=1e-5)
    assert ("sender", "@ offers", 0, 20) in [tuple(token.values())[:4] for token in why["tokens"]]
    assert "subject" in run("mail", "explain", "new").stdout


def test_eight_processes_learn_at_once(run, naively):
    boxes = [write_mbox(Path(f"box{n}"), "ham", range(10 * n, 10 * n + 30)) for n in range(8)]
    processes = [subprocess.Popen([naively, "mail", "learn", "--ham", box], stderr=subprocess.DEVNULL) for box in boxes]
    assert [process.wait(120) for process in processes] == [0] * 8
    run("mail", "learn", "--ham", write_mbox(Path("all"), "ham", range(100)), "--db", "alone")
    assert dump(run) == dump(run, "--db", "alone")


def test_being_killed_while_writing_loses_and_doubles_nothing(run, trained, naively):
    box = write_mbox(Path("big"), "spam", range(100, 6000))
    run("mail", "learn", "--ham", "ham.mbox", "--spam", "spam.mbox", "--spam", box, "--db", "whole")
    process, probe = subprocess.Popen([naively, "mail", "learn", "--spam", box]), sqlite3.connect(trained, timeout=0)
    with pytest.raises(sqlite3.OperationalError, match="locked"):
        while process.poll() is None:
            probe.execute("BEGIN IMMEDIATE").connection.rollback()
            time.sleep(0.002)
    os.kill(process.pid, signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    probe.close()
    run("mail", "learn", "--spam", box)
    assert dump(run) == dump(run, "--db", "whole")


def test_evaluate_scores_each_message_before_learning_it(run):
    rows = [(("ham", "spam")[number % 2], number) for number in range(40)]
    for label, number in rows:
        Path(f"m{number}").write_bytes(message(label, number))
    Path("index").write_text("".join(f"{label}\tm{number}\n" for label, number in rows))
    found = json.loads(run("mail", "evaluate", "index", "--scores", "scores", "--json").stdout)
    assert found["verdicts"]["spam"] == {"ham": 0, "unsure": 10, "spam": 10} and not Path("mail.db").exists()
    run("mail", "learn", *(word for label, number in rows[:-1] for word in (f"--{label}", f"m{number}")))
    assert Path("scores").read_text().splitlines()[-1].split("\t") == ["spam", "spam", verdicts(run, "m39")[0][3]]


def unpack(corpora, name):
    with tarfile.open(corpora / f"mail/{name}.tar.xz") as archive:
        archive.extractall(filter="data")


def test_spamassassin_online(run, corpora):
    unpack(corpora, "spamassassin")
    found = json.loads(run("mail", "evaluate", "spamassassin/index.tsv", "--json").stdout)
    assert found["one_minus_auc_percent"] < 0.081 and found["verdicts"]["ham"]["spam"] <= 3


def test_the_classroom_filter_from_the_command_line(run, corpora):
    unpack(corpora, "cse312")
    run("train", "cse312/train", "--no-tune", "--column", "text=presence(split=whitespace)")
    rows = [
        line.split(",") for line in run("predict", "train.naively", "cse312/test", "--keep", "source").stdout.split()
    ]
    right = {line.replace("\t", " cse312/") for line in Path("cse312/index-test.tsv").read_text().splitlines()}
    assert (sum(f"{row[0]} {row[-1]}" in right for row in rows), len(rows) - 1) == (473, 500)


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, partial(pa.compress, codec="zstd", asbytes=True)]
)
def test_compressed_mail_is_the_same_mail(run, trained, pack):
    Path("packed").write_bytes(pack(Path("ham.mbox").read_bytes()))
    assert "0 learned, 0 moved to the other class, 20 already known" in run("mail", "learn", "--ham", "packed").stderr
    Path("cut").write_bytes(Path("packed").read_bytes()[:-40])
    assert "Cannot read cut" in run("mail", "learn", "--spam", "cut", fails=True).stderr
    assert counts(run) == (20, 20)


def test_an_archive_is_refused(run, trained):
    for name in (shutil.make_archive(f"../{kind}", kind, base_dir="ham.mbox") for kind in ("zip", "tar", "gztar")):
        assert "is an archive" in run("mail", "learn", "--ham", name, fails=True).stderr


def test_mailboxes_as_mail_programs_keep_them(run, trained):
    before, ham, spam = dump(run), message("ham", 1), message("spam", 1)
    Path("box").mkdir()
    files = {
        "1.emlx": b"%d     \n%b<?xml version='1.0'?><plist><dict></dict></plist>" % (len(ham), ham),
        "Inbox": mbox([b"X-Mozilla-Status: 0001\n" + ham, b"X-Mozilla-Status: 0009\n" + spam]),
        "All mail.mbox": mbox([b"X-Gmail-Labels: Inbox\n" + ham, b"X-Gmail-Labels: Unread,Spam\n" + spam]),
        "Junk": mbox([spam]),
        "Info.plist": b"<plist/>",
        "empty": b"",
    }
    for name, content in files.items():
        Path("box", name).write_bytes(content)
    assert "3 already known, 3 skipped" in run("mail", "learn", "--ham", "box").stderr
    assert dump(run) == before


@pytest.mark.parametrize(
    "path",
    [
        *(f"{name}/cur/1" for name in ("INBOX.Junk", "[Gmail].Spam", "Bulk", "Junk-E-Mail", "Trash", "Deleted Items")),
        *("INBOX.Spam", "Trash", "Junk.mbox", "Courrier indésirable/1", "INBOX/cur/2:2,ST", "INBOX/cur/2,S=9:2,Ta"),
    ],
)
def test_junk_and_trash_among_the_ham_are_skipped_and_named(run, path):
    kept = ["INBOX/cur/1:2,S", "INBOX/new/2", "Spam reports/3", "Lists/4.spam", "INBOX/cur/5.TRASH:2,RS"]
    for number, name in enumerate([*kept, path]):
        Path("tree", name).parent.mkdir(parents=True, exist_ok=True)
        Path("tree", name).write_bytes(message("ham", number))
    said = run("mail", "learn", "--ham", "tree").stderr
    assert counts(run) == (5, 0) and f'deleted: "tree/{path.partition("/")[0]}' in said
    assert "1 learned" in run("mail", "learn", "--ham", Path("tree", path)).stderr


@pytest.mark.parametrize(("mode", "group"), [(0o644, 0), (0o660, 4242)], ids=["read-only", "another group"])
def test_a_second_user_is_told_why_and_never_locks_the_owner_out(run, trained, mode, group):
    if os.geteuid():
        pytest.skip("only root can act as another user")
    run("mail", "classify", "ham.mbox")  # so that nothing is left to import
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        db = Path(shutil.copy(trained, folder))
        os.chown(db, 4241, group)
        db.chmod(mode)
        groups = os.getgroups()
        os.setgroups([4242])
        os.seteuid(4243)
        try:
            verdict = safe_verdict(message("spam", 99), str(db))
            with pytest.raises(AccessDenied, match=r"may not write|lock its owner out"):
                Store(str(db))
        finally:
            os.seteuid(0)
            os.setgroups(groups)
        assert "permission" in verdict.reason and list(Path(folder).iterdir()) == [db]


def test_one_message_of_an_mbox_and_many_paths_after_one_flag(run, trained):
    assert verdicts(run, "ham.mbox:3") == verdicts(run, "ham.mbox")[2:3]
    assert "2 moved" in run("mail", "learn", "--spam", "ham.mbox:3", "ham.mbox:4", "--ham", "ham.mbox:5").stderr
    assert "no message 21" in run("mail", "explain", "ham.mbox:21", fails=True).stderr


def test_contradictions_are_refused(run, trained):
    assert "both ham and spam" in run("mail", "learn", "--ham", "ham.mbox", "--spam", "ham.mbox", fails=True).stderr
    assert "above the spam cut-off" in run("mail", "classify", "--ham-cutoff", 0.999, "ham.mbox", fails=True).stderr
    assert "no store" in run("mail", "prune", "--db", "typo", fails=True).stderr


@pytest.mark.parametrize("engine", [Engine(), CompiledEngine()], ids=["interpreted", "compiled"])
@pytest.mark.parametrize("lowest", [0, (1 << 61) - 500], ids=["spread", "all in the last place"])
def test_changes_are_counted_however_few_are_sorted_at_once(engine, lowest, monkeypatch):
    chooser = random.Random(0)
    pool = [chooser.randrange(lowest, 1 << 61) for _ in range(300)] + [lowest]
    first, second, third = (chooser.choices(pool, k=500) for _ in range(3))
    lists = [(first, ADD_HAM), (second, ADD_SPAM), (third, ADD_HAM), (first, REMOVE_HAM)]
    expected = sorted((key, third.count(key), second.count(key)) for key in {*second, *third})
    for most in (1, 900, 10_000):
        monkeypatch.setattr(counting, "_KEYS_A_SORT", most)
        monkeypatch.setattr(counting, "_KEYS_FOR_ALL", most)
        store = Store(":memory:", create=True)
        for some in (lists[:1], lists[1:]):
            counting.recount(engine, store, [(engine.numbers(keys), operation) for keys, operation in some])
        rows = store.db.execute("SELECT id, entries FROM buckets ORDER BY id")
        found = [(bucket, entry) for bucket, entries in rows for entry in iter_unpack("<qII", entries)]
        assert found == [(entry[0] >> BUCKET_SHIFT, entry) for entry in expected]
