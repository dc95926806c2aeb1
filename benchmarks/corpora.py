"""Finding the public data sets, whose layout docs/benchmarks.md describes."""

import os
import sys
import tarfile
from pathlib import Path

import pandas as pd

from naively.mail.evaluation import read_index


def data_folder():
    if not os.environ.get("NAIVELY_DATA"):
        sys.exit("Set NAIVELY_DATA to the folder of corpora that docs/benchmarks.md describes.")
    return Path(os.environ["NAIVELY_DATA"])


def unpack(name, folder):
    """A corpus of mail, within a scratch folder."""
    if not Path(folder, name).exists():
        with tarfile.open(data_folder() / "mail" / f"{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
    return Path(folder, name)


def mail_index(folder, path):
    unpack(path.partition("/")[0], folder)
    return read_index(f"{folder}/{path}")


def text_set(name):
    """Training texts and labels, then test texts and labels, as lists."""
    train, test = (pd.read_parquet(data_folder() / "text" / name / f"{part}.parquet") for part in ("train", "test"))
    return train.text.tolist(), train.label.tolist(), test.text.tolist(), test.label.tolist()


def names_of(kind):
    return sorted(path.name.removesuffix(".parquet") for path in (data_folder() / kind).iterdir())


def table_folds(name):
    """For each fold: the training frame and labels, then the test frame and labels."""
    frame = pd.read_parquet(data_folder() / "tables" / f"{name}.parquet")
    features = frame.drop(columns=["label", "fold"])
    for fold in sorted(set(frame.fold) - {-1}):
        is_test = frame.fold == fold
        yield features[~is_test], frame.label[~is_test], features[is_test], frame.label[is_test]


def hotel_bookings():
    """As a fold, with the last quarter of the arrivals to test on, and without the columns that leak the answer."""
    frame = pd.read_parquet(data_folder() / "workplace" / "hotel-bookings.parquet")
    features, cut = (
        frame.drop(columns=["is_canceled", "reservation_status", "reservation_status_date"]),
        len(frame) * 3 // 4,
    )
    return features[:cut], frame.is_canceled[:cut], features[cut:], frame.is_canceled[cut:]


def peer_scores(kind):
    """Each peer's error and log-loss, indexed by peer and data set."""
    peers = pd.read_csv(data_folder() / "peers.tsv", sep="\t")
    return peers[peers.kind == kind].set_index(["peer", "data"])
