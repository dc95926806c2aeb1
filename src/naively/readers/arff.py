"""Weka's ARFF, dense and sparse."""

import re
from collections.abc import Iterator

from naively.errors import InputError
from naively.readers.layout import unique_names
from naively.readers.request import Rows
from naively.readers.typed_in import as_rows

_VALUE = r"""\s*('(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|[^,]*+)\s*(?:,|$)"""


def _unquoted(value: str) -> str:
    if value[:1] not in ("'", '"'):
        return value
    if "\\" not in value:
        return value[1:-1]
    return re.sub(r"\\(.)", lambda found: {"n": "\n", "t": "\t", "r": "\r"}.get(found[1], found[1]), value[1:-1])


def read_arff(lines: Iterator[tuple[int, str]]) -> Iterator[Rows]:
    kinds: dict[str, str] = {}
    for _, line in lines:
        if found := re.match(r"""(?i)\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)""", line):
            kinds[_unquoted(found[1])] = found[2]
        elif line.strip().lower().startswith("@data"):
            break
    # What a sparse row leaves out is 0, or a nominal attribute's first value.
    zeros = [
        _unquoted(re.findall(_VALUE, kind[1:].partition("}")[0])[0]) if kind[:1] == "{" else "0"
        for kind in kinds.values()
    ]

    def rows() -> Iterator[tuple[int, list[str]]]:
        for number, line in lines:
            if (line := line.strip())[:1] == "{":
                given = dict(re.findall(r"(\d+)\s" + _VALUE, line[1:].rpartition("}")[0]))
                yield number, [_unquoted(given[str(at)]) if str(at) in given else zero for at, zero in enumerate(zeros)]
            elif line and line[0] != "%":
                is_plain = "'" not in line and '"' not in line
                cells = line.split(",") if is_plain else list(map(_unquoted, re.findall(_VALUE, line)[:-1]))
                if len(cells) != len(kinds):
                    raise InputError(f"line {number} has {len(cells)} values, but there are {len(kinds)} attributes.")
                yield number, cells

    nominal = tuple(name for name, kind in kinds.items() if kind[:1] == "{")
    return as_rows(unique_names(list(kinds)), rows(), categories=nominal)
