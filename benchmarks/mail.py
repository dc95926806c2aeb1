"""The spam filter beside bogofilter, each with its defaults: accuracy, bulk speed and the cost of one message."""

import argparse
import email.utils
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import bogofilter, mail_safety
from benchmarks.corpora import mail_index, unpack
from benchmarks.measuring import NAIVELY, print_table, seconds
from naively.mail.evaluation import figures, online, read_index

SPLITS = {
    "random": ("random-train", "random-test"),
    "shift": ("shift-train", "shift-test"),
    "shift, swapped": ("shift-test", "shift-train"),
}


def mail(*arguments):
    return subprocess.run([NAIVELY, "mail", *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def our_split(train, test):
    with tempfile.TemporaryDirectory() as folder:
        mail("learn", "--db", f"{folder}/db", *(word for label, path in train for word in (f"--{label}", path)))
        lines = [
            line.split("\t")
            for line in mail("classify", "--db", f"{folder}/db", *(path for _, path in test)).splitlines()
        ]
    # A few of these files quote an envelope line, and so read as an mbox. Their first message stands for them.
    return [
        (verdict, float(log_odds))
        for source, verdict, _, log_odds in lines
        if ":" not in source or source.endswith(":1")
    ]


def summary(messages, results):
    found = figures([label for label, _ in messages], *zip(*results, strict=True))
    ham, spam = found["verdicts"].values()
    labels = np.array([label for label, _ in messages])
    is_late_miss = (labels == "spam") & (np.array([verdict for verdict, _ in results]) != "spam")
    is_late_miss &= np.cumsum(labels == "ham") >= 200
    errors = ham["spam"], ham["unsure"] + spam["unsure"], spam["ham"] + spam["unsure"], is_late_miss.sum()
    return np.array([found["one_minus_auc_percent"], *errors])


def accuracy(folder):
    assassin, enron = unpack("spamassassin", folder), unpack("enron-spam", folder)
    streams = {"trec07-early, online": mail_index(folder, "trec07-early/index.tsv")}
    streams |= {"SpamAssassin, online": read_index(assassin / "index.tsv")}
    streams |= {f"Enron {user}, online": read_index(enron / f"enron{user}/index.tsv") for user in range(1, 7)}
    results = {
        name: [summary(messages, [(v.label(), v.log_odds) for _, v in online(messages)])]
        for name, messages in streams.items()
    }
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for (name, messages), theirs in zip(
            streams.items(), pool.map(bogofilter.online, streams.values()), strict=True
        ):
            results[name].append(summary(messages, theirs))
    users = np.array([pair for name, pair in results.items() if "Enron" in name])
    results["**Enron: mean, and totals**"] = users.sum(axis=0) / [6, 1, 1, 1, 1]
    for name, parts in SPLITS.items():
        train, test = (read_index(assassin / f"{part}.tsv") for part in parts)
        results[f"SpamAssassin, {name}"] = [summary(test, run(train, test)) for run in (our_split, bogofilter.split)]
    rows = [
        [name, f"{a[0]:.4f} / {b[0]:.4f}", *(f"{x:.0f} / {y:.0f}" for x, y in zip(a[1:], b[1:], strict=True))]
        for name, (a, b) in results.items()
    ]
    print_table(
        [
            "naively / bogofilter",
            "1 - AUC, %",
            "Ham called spam",
            "Unsure",
            "Spam not marked",
            "Of that, after 200 ham",
        ],
        rows,
    )


def peak_megabytes(*arguments):
    """Of the command and its workers together, sampled as it runs."""
    process, peak = (
        subprocess.Popen([NAIVELY, "mail", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
        0,
    )
    while process.poll() is None:
        try:
            family = [process.pid, *Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]
            peak = max(peak, sum(int(Path(f"/proc/{one}/statm").read_text().split()[1]) for one in family))
        except OSError:
            pass
        time.sleep(0.02)
    return peak * os.sysconf("SC_PAGE_SIZE") / 1e6


def mailbox_of(count, path):
    """An mbox of different messages, whose words come from a fixed few thousand."""
    random = np.random.default_rng(0)
    phrases = np.array([" ".join(f"w{word}" for word in random.integers(3000, size=20)) for _ in range(500)])
    with Path(path).open("w") as file:
        for number in range(count):
            sent = email.utils.formatdate(1e9 + number)
            body = "\n\n".join(phrases[np.sort(random.integers(490) + random.integers(10, size=15))])
            file.write(f"From a@example.com Sat Jan  1 00:00:00 2000\nDate: {sent}\nSubject: {body[:40]}\n\n{body}\n\n")
    return Path(path)


def memory(folder):
    rows = []
    for count in (100_000, 500_000):
        box, store = mailbox_of(count, f"{folder}/mbox"), f"{folder}/{count}.db"
        peaks = peak_megabytes("learn", "--spam", box, "--db", store), peak_megabytes("classify", box, "--db", store)
        rows.append([f"{count:,} messages, {box.stat().st_size / 1e6:.0f} MB", *(f"{peak:.0f} MB" for peak in peaks)])
    print_table(["Peak memory on a generated mbox", "learn", "classify"], rows)


def speed(folder):
    raw = unpack("enron-raw", folder)
    messages, stores = read_index(raw / "index.tsv"), []

    def fresh():
        stores.append(tempfile.mkdtemp(dir=folder))
        return stores[-1]

    def learning():
        return "learn", "--ham", raw / "ham", "--spam", raw / "spam", "--db", f"{fresh()}/db"

    learn = [seconds(lambda: mail(*learning()))]
    classifying = "classify", raw / "ham", raw / "spam", "--db", (ours := f"{stores[-1]}/db")
    learn.append(seconds(lambda: bogofilter.learn(fresh(), messages)))
    classify = (
        seconds(lambda: mail(*classifying)),
        seconds(lambda: bogofilter.classify(stores[-1], [path for _, path in messages])),
    )
    rows = [
        [name, f"**{theirs / own:.1f}x** ({own:.1f} / {theirs:.1f} s)", f"{peak_megabytes(*arguments):.0f} MB"]
        for name, (own, theirs), arguments in (("learn", learn, learning()), ("classify", classify, classifying))
    ]
    print_table(
        [f"{len(messages):,} raw messages", "Times faster (naively / bogofilter)", "Peak memory, with workers"], rows
    )
    sample = [Path(path).read_bytes() for _, path in messages[:: len(messages) // 40]]

    def each(*command):
        return seconds(
            lambda: [subprocess.run(command, input=message, capture_output=True) for message in sample]
        ) / len(sample)

    own, bare = each(NAIVELY, "mail", "filter", "--db", ours), each(sys.executable, "-c", "pass")
    print(
        f"filter, one message: {own * 1000:.0f} ms, which is {own / bare:.1f} times `python -c pass` ({bare * 1000:.1f} ms)\n"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = (
        speed,
        memory,
        accuracy,
        mail_safety.start,
        mail_safety.corrections,
        mail_safety.padding,
        mail_safety.hostile,
    )
    parser.add_argument("--only", nargs="+", choices=[part.__name__ for part in parts])
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        for part in parts:
            if not only or part.__name__ in only:
                part(folder)


if __name__ == "__main__":
    main()
