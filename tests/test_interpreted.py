"""A command on a small file runs the kernels' own source in the interpreter, and must give the compiled answers."""

import gzip
import io
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from naively.kernels import instructions
from naively.kernels.compiler import kernel

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(3, size=90)
WORDS = np.array(["Straße", "日本語", "naïve,", "it's", "ΣΟΦΊΑ", "a" * 20, "ok", "\N{PARTY POPPER}"])
MIXED = pd.DataFrame(
    {
        "size": RANDOM.normal(LABELS).round(1),
        "visits": RANDOM.poisson(1 + LABELS),
        "shop": np.array(["north", "south", "", "east"])[LABELS + RANDOM.integers(2, size=90)],
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(99, size=90), "D"),
        "note": [" ".join(WORDS[label + RANDOM.integers(6, size=4)]) for label in LABELS],
        "weight": RANDOM.integers(1, 4, 90) / 3,
        "label": LABELS,
    }
)
SIGNS, RIDGE = RANDOM.integers(2, size=(2, 400)), RANDOM.normal(size=400)
TANGLED = pd.DataFrame({"a": SIGNS[0], "b": SIGNS[1], "c": RIDGE.round(2), "label": SIGNS[0] ^ SIGNS[1]})
CORRELATED = pd.DataFrame({"a": RIDGE.round(2), "b": (RIDGE + SIGNS[0] / 5).round(2), "label": SIGNS[0]})
MANY_CLASSES = pd.DataFrame({"note": [f"w{row % 30} w{row % 7} all" for row in range(90)], "label": np.arange(90) % 30})
FAMILIES = [f"--column={choice}" for choice in ("visits=poisson", "note=bernoulli(ngrams=2)", "weight=multinomial")]


@pytest.fixture
def afresh(naively, run, tmp_path):
    """Runs the command as on a new install, and says whether it compiled anything."""

    def invoke(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
        done = subprocess.run([naively, *arguments], capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout, "Compiling" in done.stderr

    return invoke


def chances(output):
    return pd.read_csv(io.StringIO(output)).filter(like="p_")


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (MIXED, ["--weight", "weight"]),
        (MIXED, ["--no-tune", *FAMILIES]),
        (MIXED, ["--no-tune", "--weight", "weight"]),
        (MIXED, [*FAMILIES, "--column=size=gaussian"]),
        (TANGLED, []),
        (CORRELATED, []),
        (MANY_CLASSES, ["--no-tune"]),
    ],
)
def test_small_files_need_no_compiler(run, afresh, frame, options):
    frame.to_csv("rows.csv", index=False)
    frame[:9].to_csv("few.csv", index=False)
    run("train", "rows.csv", *options, "-o", "compiled.naively")
    expected = chances(run("predict", "compiled.naively", "few.csv").stdout)
    assert not afresh("train", "rows.csv", *options)[1]
    assert_allclose(chances(run("predict", "rows.naively", "few.csv").stdout), expected, atol=1e-5)
    output, has_compiled = afresh("predict", "compiled.naively", "few.csv")
    assert not has_compiled
    assert_allclose(chances(output), expected, atol=1e-12)


def test_a_small_file_that_unpacks_to_many_rows_is_compiled_for(run, naively):
    Path("rows.csv.gz").write_bytes(gzip.compress(b"shop,size,label\n" + b"north,1,a\nsouth,2,b\n" * 100_000))
    assert Path("rows.csv.gz").stat().st_size < 8000
    subprocess.run([naively, "train", "rows.csv.gz"], check=True, capture_output=True)
    assert "100000" in run("inspect", "rows.naively").stdout


def test_strings_are_located_alike():
    objects = np.array(["naïve", None, "\ud800", ""], object)
    sizes = [instructions.utf8_of(objects.ctypes.data, at)[1] for at in range(len(objects))]
    assert sizes == [6, -1, -1, 0]
    copy = np.zeros(6, np.uint8)
    instructions.copy_memory(copy, 0, *instructions.utf8_of(objects.ctypes.data, 0))
    assert copy.tobytes().decode() == "naïve"


def _fused(left, right, addend):
    return instructions.multiply_add(left, right, addend)


def test_a_product_and_sum_is_rounded_once():
    compiled = kernel(_fused)
    for left, right in RANDOM.normal(size=(50, 2)):
        assert _fused(left, right, -left * right) == compiled(left, right, -left * right) != 0
