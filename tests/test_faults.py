"""Limits, failing machines, and models that are shared."""

import gzip
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from known import mixed_table
from mailbag import message

from naively import InputError, NaiveBayes


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.parametrize("start", [b"text,y\na,b\nc,", b'{"y": "a"}\n{"y": "'], ids=["CSV", "JSON Lines"])
def test_a_row_of_gigabytes_is_refused_within_a_cap(run, naively, start):
    Path("bomb").write_bytes(gzip.compress(start) + gzip.compress(b"x" * 10_000_000) * 500)
    done = subprocess.run(
        [naively, "train", "bomb", "--target", "y"], capture_output=True, text=True, preexec_fn=capped, timeout=120
    )
    assert done.returncode == 1 and "limit of 4 MB" in done.stderr


def test_too_many_classes():
    with pytest.raises(InputError, match="limit of 100,000 classes"):
        NaiveBayes().fit(np.zeros((100_001, 1)), np.arange(100_001))


def test_monstrous_messages_get_a_verdict_within_a_cap(run, trained, naively):
    Path("box").mkdir()
    monsters = [
        b"Content-Type: message/rfc822\n\n" * 100_000,
        b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\nContent-Type: text/html\n\n<p>x\n" * 200_000,
        b"Content-Type: text/html\n\n" + b"<table><b><i>" * 200_000,
        b"Subject: " + b"=?a?q?" * 1_000_000,
        b"A: b\n" * 2_000_000,
        message("spam", 1) + "e\u0301\u0323".encode() * 5_000_000,
    ]
    for number, monster in enumerate(monsters):
        Path("box", str(number)).write_bytes(monster)
    done = subprocess.run([naively, "mail", "classify", "box"], capture_output=True, check=True, preexec_fn=capped)
    assert len(done.stdout.splitlines()) == len(monsters)


def test_a_full_disk_leaves_the_old_model(run, naively, examples):
    run("train", examples / "tickets.csv", "--target", "team", "-o", "model")
    subprocess.run([naively, "update", "model", examples / "tickets.csv"], check=True)
    before = Path("model").read_bytes()
    done = subprocess.run(
        [naively, "update", "model", examples / "tickets.csv"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert (done.returncode, Path("model").read_bytes()) == (1, before)
    assert done.stderr.splitlines()[-1] == "Error: File too large" and not list(Path().glob(".*.part"))


@pytest.mark.parametrize(("is_kept", "said"), [(True, "Later runs"), (False, "set NUMBA_CACHE_DIR")])
def test_compiling_is_announced_and_works_with_nowhere_to_keep_it(tmp_path, is_kept, said):
    code = (
        "import numpy; from naively.cli.messages import announce_compiling; announce_compiling();"
        "from naively.kernels.scoring import total; print(total(numpy.ones(3)))"
    )
    only_there = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    environment = os.environ | only_there | {"NUMBA_CACHE_DIR": str(tmp_path) if is_kept else f"{os.devnull}/folder"}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
    assert done.stdout == "3.0\n" and said in done.stderr


def test_ctrl_c(run, naively):
    os.mkfifo("pipe")
    process = subprocess.Popen(
        [naively, "train", "pipe"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    # Ctrl-C ends a pipe's writer too. Without that, a signal just before a read would wait for the read to return.
    with Path("pipe").open("w"):
        process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=60)[1].strip(), process.returncode) == ("Aborted!", 1)


@pytest.mark.parametrize(("module", "extra", "code"), [
    ("matplotlib", "report", "naively.plots"),
    ("dask", "dask", "naively.dask"),
    ("imapclient", "imap", "import naively.mail.imap.account"),
    ("snowballstemmer", "language", "naively.NaiveBayes(naively.Multinomial(stem='en')).fit(['a'], [0])"),
])  # fmt: skip
def test_a_missing_extra_is_named(module, extra, code):
    done = subprocess.run(
        [sys.executable, "-c", f"import sys, naively; sys.modules[{module!r}] = None; {code}"],
        capture_output=True,
        text=True,
    )
    assert f'pip install ".[{extra}]"' in done.stderr.splitlines()[-1]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_model_is_shared_between_threads_and_forks():
    X, y = mixed_table(0, rows=12_000)
    model = NaiveBayes().partial_fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(model.predict_proba, [X] * 4)
    assert all(np.array_equal(first, other) for other in others)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(not np.array_equal(model.predict_proba(X), first))
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
