"""A table in any dialect, with any trimmings and damage, reads as the clean table or as an error that names the cause."""

import csv
import io
import json
import os
import re
from dataclasses import dataclass
from random import Random

import pytest

from naively.errors import InputError
from naively.readers import delimited
from naively.readers.data_file import read_batches
from naively.readers.request import Request

SEEDS = int(os.environ.get("NAIVELY_DIALECTS", 400))
WORDS = ["late", "fee", "für", "café", "refund", "Car+Bus-Pass", "of", "total", "x"]
AWKWARD = ["one, two", "a;b", "a|b", 'say "hi"', '5" nail', "two\nlines", "Dear Bob,\nthanks", "tab\there"]
# What a damaged cell holds, and what the error must then speak of.
DAMAGE = {
    "open quote": ('"an open quote', "quote"),
    "two quotes": ('"an open quote', "quote"),
    "inner quote": ('"a 5" screen"', "quote"),
    "extra cell": (None, "cell"),
    "lost cell": (None, "cell"),
}
MARK, SECOND_MARK = "DAMAGED", "CLOSED"


def random_table(random, is_awkward):
    makers = {
        "amount": lambda: f"{random.randint(100, 9999) / 100:.2f}",
        "text": lambda: " ".join(random.choices(WORDS + AWKWARD * is_awkward, k=random.randint(2, 4))),
        "label": lambda: random.choice(["fuel", "food"]),
        "day": lambda: f"2024-{random.randint(1, 12):02}-{random.randint(1, 28):02}",
        "shop": lambda: random.choice(["Total", "Shell", "Lidl"]),
        "count": lambda: random.choice(["", "1", "2", "30"]),
    }
    names = list(makers)[:3] + random.sample(list(makers)[3:], random.randint(0, 3))
    random.shuffle(names)
    return names, [[makers[name]() for name in names] for _ in range(random.choice([12, 30, 300]))]


def random_subheaders(random, names):
    questions = [f"What is its {name}?" for name in names]
    return random.choice(
        [
            [],
            [questions],
            [questions, [json.dumps({"ImportId": name}) for name in names]],
            [["EUR" * (name == "amount") for name in names]],
            [["c" if name == "amount" else "d" for name in names], ["class" * (name == "label") for name in names]],
        ]
    )


def random_footer(random, names, rows):
    at = names.index("amount")
    total = [f"{sum(float(row[at]) for row in rows):.2f}" * (name == "amount") for name in names]
    if at:
        total[0] = random.choice(["Total", "Grand total", "Summe", ""])
    note = [random.choice(["End of statement", "Source: our books"]), *[""] * random.choice([0, len(names) - 1])]
    return random.choice([[], [total], [total, note], [[], note], [[], total, [], note]])


@dataclass
class Case:
    content: bytes
    request: dict
    names: list
    rows: list
    # The rows that are neither data, nor the names, nor empty.
    n_skipped: int
    damage: str | None
    damaged_row: int


def random_case(random):
    delimiter = random.choice(",;\t| ")
    damage = random.choice([None] * len(DAMAGE) + list(DAMAGE))
    names, rows = random_table(random, is_awkward=random.random() < 0.5)
    titles = random.choice([[], [["Statement"]], [["Account", "12 34"], [], ["Made by us, for you"]]])
    subheaders, footer = random_subheaders(random, names), random_footer(random, names, rows)
    place, text = random.randrange(1, len(rows) - 2), names.index("text")
    if damage and DAMAGE[damage][0]:
        rows[place][text] = MARK
    if damage == "two quotes":
        rows[random.randrange(place + 1, len(rows))][text] = SECOND_MARK
    body = [list(row) for row in rows]
    if damage == "extra cell":
        body[place].append("spare")
    if damage == "lost cell":
        del body[place][text]
    dialect = random.choice(
        [{}, {"quoting": csv.QUOTE_ALL}, {"quoting": csv.QUOTE_ALL, "doublequote": False, "escapechar": "\\"}]
    )
    writer = csv.writer(
        file := io.StringIO(), delimiter=delimiter, lineterminator=random.choice(["\n", "\r\n"]), **dialect
    )
    writer.writerows([*titles, names, *subheaders, *body, *footer])
    content = file.getvalue().rstrip("\r\n" * random.randint(0, 1))
    if damage and (cell := DAMAGE[damage][0]):
        for mark, spoiled in ((MARK, cell), (SECOND_MARK, 'of 5"')):
            spoiled = spoiled.replace(delimiter, "_")
            content = re.sub(f'"?{mark}"?', spoiled, content)
            rows = [[spoiled if value == mark else value for value in row] for row in rows]
    return Case(
        content.encode(random.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"])),
        {"delimiter": " "} if delimiter == " " else {},
        names,
        rows,
        sum(map(bool, titles + subheaders + footer)),
        damage,
        len(titles) + 1 + len(subheaders) + place + 1,
    )


@pytest.mark.parametrize("seeds", [range(start, SEEDS, 4) for start in range(4)])
def test_the_clean_table_or_the_cause(tmp_path, monkeypatch, seeds):
    for seed in seeds:
        case = random_case(random := Random(seed))
        monkeypatch.setattr(delimited, "LONGEST_ROW", random.choice([1 << 13, 1 << 22]))
        (tmp_path / "data").write_bytes(case.content)
        said = []
        try:
            batches = list(read_batches(str(tmp_path / "data"), Request(["label"], tell=said.append, **case.request)))
        except InputError as error:
            assert case.damage, (seed, error)
            assert f"row {case.damaged_row} " in str(error) and DAMAGE[case.damage][1] in str(error), (seed, error)
            continue
        assert batches[0].raw.column_names == case.names, seed
        assert [list(row.values()) for batch in batches for row in batch.raw.to_pylist()] == case.rows, seed
        counted = re.findall(r"has (\d+) (?:line\(s\) above|more row|row\(s\) of totals)", " ".join(said))
        assert sum(map(int, counted)) == case.n_skipped, (seed, said)
