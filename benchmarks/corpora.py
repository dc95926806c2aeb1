"""Finding the public data sets, whose layout docs/benchmarks.md describes."""

import os
import sys
from pathlib import Path

import pandas as pd


def data_folder():
    if not os.environ.get("NAIVELY_DATA"):
        sys.exit("Set NAIVELY_DATA to the folder of corpora that docs/benchmarks.md describes.")
    return Path(os.environ["NAIVELY_DATA"])


def text_set(name):
    """Training texts and labels, then test texts and labels, as lists."""
    train, test = (pd.read_parquet(data_folder() / "text" / name / f"{part}.parquet") for part in ("train", "test"))
    return train.text.tolist(), train.label.tolist(), test.text.tolist(), test.label.tolist()
