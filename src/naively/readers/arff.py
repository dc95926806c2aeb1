"""Weka's ARFF, dense and sparse."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from naively.columns.numbers import BLANKS
from naively.errors import InputError, listing
from naively.readers.layout import unique_names
from naively.readers.lines import Line, line_pieces
from naively.readers.request import Rows
from naively.readers.typed_in import columns_as_rows

# The column that is set aside for the weights that rows give themselves.
WEIGHT = "{weight}"
# As in Weka, any run of commas and white space is one separator. A lone quote is one that is never closed.
_TOKEN = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|%.*|[{}'"]|[^\0- ,%{}'"]+""")
_NOT_PLAIN = re.compile(r"""[%{}'"\0- ]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_INDEX = r"[0-9]{1,9}"
_MISSING = "?"
_NUMERIC_TYPES = ("numeric", "integer", "real")
_NUMBER = re.compile(r"[-+]?((\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?|Infinity|inf)", re.ASCII)
# The fields of Java's SimpleDateFormat that strptime has too.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_DATE_FIELDS |= {"HH": "%H", "H": "%H", "mm": "%M", "ss": "%S", "SSS": "%f", "Z": "%z"}
_ISO_DATE = "yyyy-MM-dd"
_DATE_PIECE = r"'([^']*)'|(([a-zA-Z])\3*)|(.)"


@dataclass(frozen=True)
class Attribute:
    name: str
    # What a sparse row means by leaving it out.
    zero: str
    is_numeric: bool = False
    declared: frozenset[str] | None = None
    date_format: str | None = None


def is_arff(sample: str) -> bool:
    return re.match(r"(?i)(?:\s|%.*+)*+@relation\s", sample) is not None


def read_arff(lines: Iterator[Line]) -> Iterator[Rows]:
    attributes = list(_header(lines))
    names = unique_names([*(attribute.name for attribute in attributes), WEIGHT])
    nominal = tuple(name for name, attribute in zip(names, attributes, strict=False) if attribute.declared is not None)
    numeric = frozenset(name for name, attribute in zip(names, attributes, strict=False) if attribute.is_numeric)
    zeros = [attribute.zero for attribute in attributes]
    for piece in line_pieces(lines, len(names)):
        rows = {number: _row(number, tokens, zeros) for number, line in piece if (tokens := _tokens(number, line))}
        *columns, weights = list(zip(*rows.values(), strict=True)) or [()] * len(names)
        numbers = list(rows)
        cells = [_cells(attribute, column, numbers) for attribute, column in zip(attributes, columns, strict=True)]
        found = columns_as_rows(names, [*cells, weights], numbers, categories=nominal, asides=(WEIGHT,))
        yield replace(found, numeric=numeric)


def _tokens(number: int, line: str) -> list[str]:
    if not _NOT_PLAIN.search(line):  # several times as fast
        return list(filter(None, line.split(",")))
    tokens: list[str] = _TOKEN.findall(line)
    if "'" in tokens or '"' in tokens:
        raise InputError(f"line {number} has a quote that is never closed.")
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _unquoted(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])


def _header(lines: Iterator[Line]) -> Iterator[Attribute]:
    for number, line in lines:
        keyword, *rest = line.lower().partition("%")[0].split() or ["@relation"]
        if keyword == "@data" and not rest:
            return
        if keyword == "@attribute":
            yield _attribute(number, _tokens(number, line)[1:])
        elif keyword != "@relation":
            raise InputError(f"line {number} should be an @attribute, or @data alone. Start a comment with %.")
    raise InputError("it has no line that says @data.")


def _attribute(number: int, tokens: list[str]) -> Attribute:
    name, kind, *details = map(_unquoted, [*tokens, "", "", ""])
    if kind == "{" and "}" in tokens:
        values = details[: tokens[2:].index("}")]
        return Attribute(name, tokens[2] if values else _MISSING, declared=frozenset(values))
    if kind.lower() == "date":
        return Attribute(name, _MISSING, date_format=_strptime_format(details[0]))
    if kind.lower() == "string":
        return Attribute(name, _MISSING)
    if kind.lower() in _NUMERIC_TYPES:
        return Attribute(name, "0", is_numeric=True)
    if kind.lower() == "relational":
        raise InputError(f'"{name}" holds a table in each row. Flatten it with Weka\'s MultiInstanceToPropositional.')
    raise InputError(
        f"line {number} should give a name, and then numeric, string, date or {{a,list}}. "
        "Put quotes around a name that holds spaces."
    )


def _strptime_format(pattern: str) -> str | None:
    """For a whole date in digits, whose order might be mistaken. Others are read as they would be in any file."""
    pieces = re.findall(_DATE_PIECE, pattern)
    fields = [_DATE_FIELDS.get(field) for _, field, _, _ in pieces if field]
    is_whole = {"%m", "%d"} <= set(fields) and ("%Y" in fields or "%y" in fields)
    if pattern.startswith(_ISO_DATE) or not is_whole or None in fields or len(set(fields)) < len(fields):
        return None
    return "".join(_DATE_FIELDS.get(field, (quoted + mark).replace("%", "%%")) for quoted, field, _, mark in pieces)


def _row(number: int, tokens: list[str], zeros: Sequence[str]) -> list[str]:
    """A token for each attribute, and then the weight."""
    weight = ""
    if tokens[-3::2] == ["{", "}"] and tokens[:-3]:
        *tokens, _, weight, _ = tokens
    if tokens[0] == "{":
        return [*_filled_in(number, tokens, zeros), weight]
    if len(tokens) != len(zeros) or "{" in tokens or "}" in tokens:
        raise InputError(
            f"line {number} has {len(tokens)} values, but there are {len(zeros)} attributes. "
            "Write ? for a missing value, and put quotes around one that holds spaces, commas, braces or %."
        )
    return [*tokens, weight]


def _filled_in(number: int, tokens: list[str], zeros: Sequence[str]) -> list[str]:
    indices, values = tokens[1:-1:2], tokens[2:-1:2]
    given = {int(index): value for index, value in zip(indices, values, strict=False) if re.fullmatch(_INDEX, index)}
    if tokens[-1] != "}" or len(given) != len(indices) or max(given, default=-1) >= len(zeros):
        raise InputError(
            f'line {number} is not a sparse row "{{index value, ...}}" '
            f"with each index once, from 0 to {len(zeros) - 1}."
        )
    row = list(zeros)
    for index, value in given.items():
        row[index] = value
    return row


def _cells(attribute: Attribute, tokens: Sequence[str], numbers: Sequence[int]) -> list[str]:
    """Each distinct token is read once."""
    cells = dict.fromkeys(tokens, "")
    for token in cells:
        try:
            cells[token] = "" if token == _MISSING else _cell(attribute, _unquoted(token))
        except ValueError as error:
            raise InputError(f'line {numbers[tokens.index(token)]}, attribute "{attribute.name}": {error}.') from None
    return list(map(cells.__getitem__, tokens))


def _cell(attribute: Attribute, value: str) -> str:
    if attribute.is_numeric and not _NUMBER.fullmatch(value) and value not in BLANKS:
        raise ValueError(f'"{value[:60]}" is not a number')
    if attribute.declared is not None and value not in attribute.declared:
        raise ValueError(f'"{value[:60]}" is not among its declared values, {listing(sorted(attribute.declared))}')
    return str(datetime.strptime(value, attribute.date_format)) if attribute.date_format else value
