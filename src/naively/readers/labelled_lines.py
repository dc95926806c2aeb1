"""The files of fastText and LIBSVM, where each line has its labels beside its words or its features."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from naively.arrays import Array
from naively.columns.cells import spell_number
from naively.errors import InputError
from naively.readers.documents import LABEL, TEXT
from naively.readers.lines import MOST_COLUMNS, Line, TextOpener, line_pieces, numbered_lines
from naively.readers.request import Request, Rows

# fastText splits words at ASCII spaces alone. Starting with the prefix makes the search fast.
_FASTTEXT_LABEL = re.compile(r"__label__(?<!\S__label__)(\S+)", re.ASCII)
_NUMBER = r"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf)"
_LIBSVM_LINE = re.compile(
    rf"(?P<labels>{_NUMBER}(?:,{_NUMBER})*+(?!\S))?(?:\s*+qid:\d++)?(?P<pairs>(?:\s*+\d{{1,15}}:{_NUMBER}(?!\S))*+)",
    re.ASCII | re.IGNORECASE,
)
_FEATURE_NAME = r"f(\d{1,9})"
_LINES_TO_JUDGE = 20


def is_fasttext(sample: str) -> bool:
    """By the first line, so that a table with a header is still a table. So is one whose commas join a label on."""
    labels = _FASTTEXT_LABEL.findall(sample.lstrip().partition("\n")[0])
    return bool(labels) and "," not in labels[0].rstrip(",")


def is_libsvm(sample: str) -> bool:
    lines = (_LIBSVM_LINE.fullmatch(line) for _, line in _without_comments(enumerate(sample.splitlines())))
    first, *rest = list(islice(lines, _LINES_TO_JUDGE)) or [None]
    return first is not None and any(line and line["labels"] and line["pairs"] for line in [first, *rest])


def read_fasttext(open_text: TextOpener, request: Request) -> Iterator[Rows]:
    has_several = any(len(set(_FASTTEXT_LABEL.findall(line))) > 1 for _, line in numbered_lines(open_text))
    name = request.text_column or TEXT
    for piece in line_pieces((line for line in numbered_lines(open_text) if line[1].strip()), n_columns=2):
        texts = pa.array([_FASTTEXT_LABEL.sub("", line).strip() for _, line in piece], pa.large_string())
        labels = label_column([list(dict.fromkeys(_FASTTEXT_LABEL.findall(line))) for _, line in piece], has_several)
        yield Rows(pa.table([texts, labels], [name, LABEL]), _numbers_of(piece), texts=(name,))


def read_libsvm(open_text: TextOpener, request: Request) -> Iterator[Rows]:
    """Feature 7 is the column `f7`. One that the model knows is 0 throughout a file that never mentions it."""
    ends = [int(found[1]) for name in request.wanted if (found := re.fullmatch(_FEATURE_NAME, name))]
    has_several = False
    for piece in line_pieces(_without_comments(numbered_lines(open_text)), n_columns=1):
        labels, _, features, _ = _parsed(piece)
        has_several |= any(len(own) > 1 for own in labels)
        ends += [int(features.min()), int(features.max())] if len(features) else []
        if ends and max(ends) - min(ends) >= MOST_COLUMNS:
            raise InputError(
                f"it is a LIBSVM file with more features than the limit of {MOST_COLUMNS:,}. "
                "In Python, give NaiveBayes.fit the sparse matrix from sklearn.datasets.load_svmlight_file."
            )
    indices = range(min(ends), max(ends) + 1)
    names = [*(f"f{index}" for index in indices), LABEL]
    for piece in line_pieces(_without_comments(numbered_lines(open_text)), len(names)):
        labels, rows, features, values = _parsed(piece)
        columns = np.zeros((len(indices), len(piece)))
        columns[features - indices.start, rows] = values
        yield Rows(pa.table([*columns, label_column(labels, has_several)], names), _numbers_of(piece), absent=0.0)


def _without_comments(lines: Iterator[Line]) -> Iterator[Line]:
    return ((number, kept) for number, line in lines if (kept := line.partition("#")[0].strip()))


def _parsed(piece: Sequence[Line]) -> tuple[list[list[str]], Array, Array, Array]:
    """Each line's labels; and for each value its line's place in the piece, its feature, and itself."""
    labels, pairs = [], []
    for number, line in piece:
        if not (found := _LIBSVM_LINE.fullmatch(line)):
            raise InputError(f'line {number} is not in the LIBSVM form "label index:value ...": {line[:80]!r}.')
        labels.append([spell_number(float(label)) for label in found["labels"].split(",")] if found["labels"] else [])
        pairs.append(found["pairs"])
    rows = np.repeat(np.arange(len(piece)), [own.count(":") for own in pairs])
    features, values = np.array(" ".join(pairs).replace(":", " ").split(), np.float64).reshape(-1, 2).T
    for at in np.flatnonzero((np.diff(rows) == 0) & (np.diff(features) <= 0))[:1]:
        raise InputError(f"line {piece[rows[at]][0]} does not list its features once each, in rising order.")
    return labels, rows, features.astype(np.int64), values


def label_column(labels: Sequence[list[str]], has_several: bool) -> pa.Array:
    if has_several:
        return pa.array([own or None for own in labels], pa.list_(pa.large_string()))
    return pa.array([own[0] if own else None for own in labels], pa.large_string())


def _numbers_of(piece: Sequence[Line]) -> Array:
    return np.array([number for number, _ in piece], np.int64)
