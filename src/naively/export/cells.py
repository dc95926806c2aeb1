"""Each step of a formula as SQL expressions, one for each of its columns."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from typing import Any, TypeAlias

import numpy as np
import sqlglot
from sqlglot import exp

from naively.arrays import Array
from naively.columns.numbers import BLANKS, FOLDED_BLANKS
from naively.columns.reading import Kind
from naively.errors import NaivelyError
from naively.export.coding import BLANK, SPACES, UNSEEN, Codebook
from naively.export.dialects import Database
from naively.export.formula import Formula, Step

# SQLGlot's releases differ in the class that all its expressions share.
Sql: TypeAlias = Any

SOURCE = "source"
# SQLite limits both the depth of an expression and its nesting, so long ones are grouped by this many.
_FAN = 8
# A class with a prior of 0 has a score of -inf, which SQL cannot write.
_FARTHEST = 1e300
_SCORE_FORMAT = ".12g"
_OPERATORS = {Step.SUBTRACT: exp.Sub, Step.MULTIPLY: exp.Mul}
_FUNCTIONS = {Step.FLOOR: exp.Floor, Step.ABS: exp.Abs, Step.LOG: exp.Ln, Step.EXP: exp.Exp}
_TRUTHS = dict.fromkeys(["yes", "y", "t"], "true") | dict.fromkeys(["no", "n", "f"], "false")
_WITHOUT_ZEROS = "CASE WHEN y AND x LIKE '%.%' AND NOT x LIKE '%e%' THEN RTRIM(RTRIM(x, '0'), '.') ELSE x END"
_DIGITS = (
    "LTRIM(CASE WHEN x LIKE '_%.%0' AND RTRIM(x, '0') LIKE '%.' "
    "THEN SUBSTRING(x, 1, LENGTH(RTRIM(x, '0')) - 1) ELSE x END, '0')"
)


def text(value: str) -> Sql:
    return exp.Literal.string(writable(value))


def writable(value: str) -> str:
    if "\0" in value:
        raise NaivelyError(f"SQL cannot hold the NUL character in {value!r}. Remove it, and train again.")
    return value


def source_column(name: object) -> Sql:
    # Without its table, SQLite would take the name of a column that is not there for a string.
    return exp.column(writable(str(name)), SOURCE, quoted=True)


def integer(value: int) -> Sql:
    return exp.Literal(this=str(value), is_string=False)


def double(value: float) -> Sql:
    """An exponent keeps it from being a decimal. With 17 digits, even SQLite reads back the same bits."""
    digits = f"{min(max(value, -_FARTHEST), _FARTHEST):.17g}"
    return exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)


def case(branches: Sequence[tuple[Sql, Sql]], otherwise: Sql, of: Sql = None) -> Sql:
    ifs = [exp.If(this=test, true=result) for test, result in branches]
    return exp.Case(this=of, ifs=ifs, default=otherwise) if ifs else otherwise


def _grouped(items: Sequence[Sql], combine: Callable[[Sequence[Sql]], Sql]) -> Sql:
    while len(items) > 1:
        groups = (items[first : first + _FAN] for first in range(0, len(items), _FAN))
        items = [combine(group) if len(group) > 1 else group[0] for group in groups]
    return items[0]


def _sum(items: Sequence[Sql]) -> Sql:
    def chain(group: Sequence[Sql]) -> Sql:
        return exp.Paren(this=reduce(lambda left, right: exp.Add(this=left, expression=right), group))

    return _grouped(items, chain) if items else double(0)


def _weighted_sum(cells: Sequence[Sql], factors: Array) -> Sql:
    pairs = zip(cells, factors.tolist(), strict=True)
    return _sum([exp.Mul(this=cell, expression=double(factor)) for cell, factor in pairs if factor])


def _bin(value: Sql, edges: Array, first: int, stop: int) -> Sql:
    """Which bin from `first` up to `stop` it is in. Bin n starts at edge n - 1, and NULL passes no test."""
    if stop - first == 1:
        return integer(first)
    branches = []
    for start in range(first, stop, size := -((first - stop) // _FAN))[:0:-1]:
        is_known = exp.Not(this=exp.Is(this=value, expression=exp.Null()))
        test = is_known if start == 1 else exp.GTE(this=value, expression=double(edges[start - 1]))
        branches.append((test, _bin(value, edges, start, min(start + size, stop))))
    return case(branches, _bin(value, edges, first, first + size))


def _as_typed(form: str) -> str:
    """How a database writes this value, if it was loaded as a boolean or a time of day, as DuckDB loads CSV."""
    return f"{form:0>5}:00" if re.fullmatch(r"\d\d?:\d\d", form) else _TRUTHS.get(form, form)


_parsed = cache(sqlglot.parse_one)


def _filled(template: str, dialect: str = "", **parts: Sql) -> Sql:
    def fill(node: Sql) -> Sql:
        return parts[node.name].copy() if isinstance(node, exp.Column) else node

    return _parsed(template, dialect).transform(fill)


class CellWriter:
    """`name` makes an expression a column of a subquery, and gives that column."""

    def __init__(self, database: Database, name: Callable[[Sql], Sql]) -> None:
        self._database, self._name = database, name

    def write(self, formula: Formula, operands: Sequence[Sequence[Sql]]) -> list[Sql]:
        detail = formula.detail
        match formula.step:
            case Step.CONSTANT:
                return list(map(double, detail))
            case Step.NUMBER:
                return [self._name(self._number(*detail))]
            case Step.CATEGORY:
                return [self._category(*detail)]
            case Step.BIN:
                return [_bin(operands[0][0], detail, 0, len(detail) + 1)]
            case Step.LOOKUP:
                return [self._item(operands[0][0], column) for column in detail.T]
            case Step.PRODUCT:
                return [_weighted_sum(operands[0], factors) for factors in detail.T]
            case Step.STACK:
                return [cell for cells in operands for cell in cells]
            case Step.TOTAL:
                return [_sum(operands[0])]
            case Step.LARGEST:
                return [_grouped(operands[0], lambda group: self._cell(Step.MAXIMUM, group))]
        places = range(formula.width)
        return [self._cell(formula.step, [cells[at % len(cells)] for cells in operands]) for at in places]

    def _cell(self, step: Step, cells: Sequence[Sql]) -> Sql:
        match step:
            case Step.SUM:
                return _sum(cells)
            case Step.IF_GAP:
                return case([(exp.Is(this=cells[0], expression=exp.Null()), cells[1])], cells[2])
            case Step.IF_ABOVE:
                return case([(exp.GT(this=cells[0], expression=cells[1]), cells[2])], cells[3])
            case Step.UNLESS:
                return case([(exp.GT(this=cells[0], expression=integer(0)), exp.Null())], cells[1])
            case Step.MAXIMUM | Step.MINIMUM:
                # SQLGlot's own would repeat each argument to test it for NULL.
                function = self._database.largest if step is Step.MAXIMUM else self._database.smallest
                return exp.Anonymous(this=function, expressions=list(cells))
            case Step.DIVIDE:
                return exp.Paren(this=exp.Div(this=cells[0], expression=cells[1], typed=True))
            case Step.POWER:
                return exp.Anonymous(this="POWER", expressions=list(cells))
            case Step.SUBTRACT | Step.MULTIPLY:
                return exp.Paren(this=_OPERATORS[step](this=cells[0], expression=cells[1]))
        return _FUNCTIONS[step](this=cells[0])

    def _number(self, name: object, kind: Kind) -> Sql:
        database = self._database
        template = {Kind.DATE: database.date, Kind.COUNTS: database.count}.get(kind) or database.number
        return _filled(template, database.dialect, x=source_column(name))

    def is_unreadable(self, name: object, kind: Kind) -> Sql:
        """Whether a column has a value that is neither of its kind nor a mark for a gap."""
        folded = exp.Lower(this=exp.Trim(this=source_column(name), expression=text(SPACES)))
        is_mark = folded.isin(*map(text, FOLDED_BLANKS))
        return exp.and_(exp.Paren(this=self._number(name, kind)).is_(exp.Null()), is_mark.not_())

    def _category(self, name: object, codebook: Codebook) -> Sql:
        column, database = source_column(name), self._database
        is_fraction = exp.Paren(this=_filled(database.is_fraction, database.dialect, x=column))
        spelled = _filled(_WITHOUT_ZEROS, x=_filled("CAST(x AS TEXT)", x=column), y=is_fraction)
        value = self._name(_filled("COALESCE(x, '')", x=spelled))
        trimmed = exp.Trim(this=value, expression=text(SPACES))
        folded = exp.Lower(this=trimmed)

        def among(codes: Mapping[str, int], subject: Sql, otherwise: Sql) -> Sql:
            return case([(text(form), integer(code)) for form, code in codes.items()], otherwise, subject)

        loose = {_as_typed(form): code for form, code in codebook.loose.items()} | codebook.loose
        digits = {own: loose[usual] for usual, own in database.spellings.items() if usual in loose}
        digits |= {form: code for form, code in loose.items() if form.isascii() and form.isdigit()}
        code = among(dict.fromkeys(BLANKS, BLANK), trimmed, integer(UNSEEN))
        code = among({form.lstrip("0"): one for form, one in digits.items()}, _filled(_DIGITS, x=folded), code)
        # Spaces alone would pass for a 0 without its zeros.
        code = among({"": BLANK} | loose, folded, code)
        return among(codebook.exact, value, code)

    def _item(self, key: Sql, values: Array) -> Sql:
        """A join would do, but lets the rows come back in another order."""
        database = self._database
        items = [
            format(value, _SCORE_FORMAT) for value in np.clip(values.astype(float), -_FARTHEST, _FARTHEST).tolist()
        ]
        if not database.array:
            width = max(map(len, items))
            packed = text("".join(item.ljust(width) for item in items))
            return _filled(database.item, database.dialect, x=packed, y=key, z=integer(width))
        array = _filled("(CAST(x AS DOUBLE[]))", "duckdb", x=text(database.array.replace("x", ",".join(items))))
        return exp.Bracket(this=array, expressions=[_filled("CAST(x AS INT) + 1", x=key)], offset=1)
