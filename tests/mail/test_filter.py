import random
import re
import resource
import sqlite3
import subprocess
import sys

import pytest
from mailbag import mbox, message

SPAM = message("spam", 99)


@pytest.fixture
def filtered(naively):
    def invoke(raw, **options):
        done = subprocess.run([naively, "mail", "filter"], input=raw, capture_output=True, check=True, **options)
        (verdict,) = re.findall(rb"(?m)^X-Naively-Verdict: (\w+)\r?$", done.stdout)
        return verdict.decode(), re.sub(rb"(?m)^X-Naively-\w+: .*\n", b"", done.stdout)

    return invoke


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        b"Subject: x",
        b"\nonly a body",
        b" indented\nSubject: x\n\n",
        mbox([SPAM]),
        SPAM.replace(b"\n", b"\r\n"),
        b"Content-Type: text/html\n\n" + random.Random(0).randbytes(9000),
        SPAM + b"x" * 20_000_000,
    ],
    ids=range(8),
)
def test_the_message_comes_out_byte_for_byte(filtered, trained, raw):
    assert filtered(raw)[1] == raw


def test_forged_verdicts_are_removed_from_the_header_alone(naively, trained):
    forged = (
        b"x-naively-verdict : ham\n\tfolded\n"
        + SPAM.replace(b"\n\n", b"\nX-Naively-Probability: 0\n\n")
        + b"X-Naively-Verdict: quoted\n"
    )
    done = subprocess.run(
        [naively, "mail", "filter", "--spam-cutoff", "0.9"], input=forged, capture_output=True, check=True
    )
    assert done.stdout.split(b"\n", 2)[::2] == [b"X-Naively-Verdict: spam", SPAM + b"X-Naively-Verdict: quoted\n"]


def test_no_store_and_a_damaged_one(filtered, tmp_path):
    assert filtered(SPAM) == ("unsure", SPAM) and not (tmp_path / "mail.db").exists()
    (tmp_path / "mail.db").write_bytes(b"rubbish" * 1000)
    assert filtered(SPAM) == ("unsure", SPAM)


def test_a_writer_does_not_delay_it_and_a_lock_does_not_lose_the_message(filtered, trained):
    db = sqlite3.connect(trained, isolation_level=None)
    db.execute("BEGIN IMMEDIATE")
    assert filtered(SPAM) == ("spam", SPAM)
    db.rollback()
    db.executescript("PRAGMA locking_mode = EXCLUSIVE; UPDATE totals SET pruned = 1")
    assert filtered(SPAM) == ("unsure", SPAM)
    db.close()


def test_no_room_to_write(filtered, naively, trained, tmp_path):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    assert filtered(SPAM, preexec_fn=no_room)[1] == SPAM
    with (tmp_path / "out").open("wb") as file:
        done = subprocess.run(
            [naively, "mail", "filter"], input=SPAM, stdout=file, stderr=subprocess.PIPE, preexec_fn=no_room
        )
    assert done.returncode == 75


def test_it_loads_nothing_heavy(naively, trained):
    raw = b"Content-Type: text/html\n\n<p>caf\xe9"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", naively, "mail", "filter"], input=raw, capture_output=True, check=True
    )
    loaded = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "sqlite3" in loaded and not loaded & {"numpy", "numba", "click", "pyarrow"}
