"""The quick check of a block's quotes agrees with Python's own reader."""

import csv
import io
from random import Random

import pytest

from naively.readers.dialect import Dialect


def length_of_sound_rows(text):
    stream = io.StringIO(text, newline="")
    end = 0
    try:
        for _ in csv.reader(stream, strict=True):
            end = stream.tell()
    except csv.Error:
        pass
    return end


@pytest.mark.parametrize("odd", [[], ['5"'], ['"', '"a"b', '5"']])
def test_whole_rows_end_where_the_csv_module_stops(odd):
    random = Random(0)
    cells = ["", "abc", '""', '"a,b"', '"a\nb"', '"a""b"', '"' + "long\r\n" * 30 + '"']
    for _ in range(500):
        text = "".join(random.choice(cells * 9 + odd) + random.choice([",", ",", "\n", "\r\n"]) for _ in range(40))
        text = text[: random.randrange(len(text))] + "\n"
        assert Dialect(",").whole_rows(text.encode(), len(text)) == length_of_sound_rows(text), text
