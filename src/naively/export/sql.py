"""A predictor as one SELECT."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence

from naively.columns.cells import spell
from naively.errors import NaivelyError, missing_extra, suggest
from naively.export.dialects import DATABASES, Database
from naively.export.formula import Formula, Step, in_order
from naively.export.terms import answers, check_exportable, column_reader
from naively.scoring.predictor import Predictor

try:
    from sqlglot import Dialects, ErrorLevel, UnsupportedError, exp

    from naively.export.cells import SOURCE, CellWriter, Sql, case, integer, source_column, text, writable
except ImportError:
    raise missing_extra("Export to SQL", "export") from None

# A statement of SQLite or PostgreSQL ends at 1 GB.
_MOST_SCORES = 20_000_000
# They write an operand several times.
_REPEATING = (Step.BIN, Step.LOOKUP, Step.PRODUCT)


def to_sql(predictor: Predictor, table: str, dialect: str = "duckdb", keep: Sequence[str] = ()) -> str:
    """`table` may follow its schema and a dot. A part with a dot of its own goes in double quotes."""
    dialect = "postgres" if dialect == "postgresql" else dialect
    if dialect not in (offered := sorted(one.value for one in Dialects if one.value)):
        raise NaivelyError(f'There is no SQL dialect "{dialect}". {suggest(dialect, [*DATABASES, *offered])}')
    check_exportable(predictor, _MOST_SCORES)
    database, stages, source = DATABASES.get(dialect, Database()), _Stages(), _table(table)
    probabilities, merits = answers(predictor, column_reader())
    best = merits.largest()
    cells = _written([probabilities, merits, best], writer := CellWriter(database, stages.name), stages)
    labels = [_label(label, predictor.classes.dtype.kind) for label in predictor.classes]
    results = {"prediction": case(list(zip(cells[merits], labels, strict=True)), exp.Null(), cells[best][0])}
    for label, share in zip(predictor.classes, cells[probabilities], strict=True):
        # PostgreSQL would give decimals where no column takes part.
        results[f"p_{spell(label)}"] = exp.cast(share, "double")
    numbers = [one.detail for one in in_order(probabilities) if one.step is Step.NUMBER]
    if database.is_untyped and numbers:
        is_read = stages.name(case([(writer.is_unreadable(*one), integer(0)) for one in numbers], integer(1)))
        results = {name: case([(is_read, result)], exp.Null()) for name, result in results.items()}
    for name in [keep] if isinstance(keep, str) else map(str, keep):
        results[f"input_{name}" if name in results else name] = stages.name(source_column(name))
    for name in results:
        if len(name.encode()) > database.longest_name:
            raise NaivelyError(f'{dialect} cuts names at {database.longest_name} bytes. Shorten "{name}".')
    try:
        return str(stages.select(results, source, database).sql(dialect, unsupported_level=ErrorLevel.RAISE))
    except UnsupportedError as error:
        raise NaivelyError(f"SQLGlot cannot write this model for {dialect}: {error}") from None


def _table(name: str) -> Sql:
    parts = next(csv.reader([writable(name)], delimiter=".")) if name.isprintable() else [writable(name)]
    places = ("this", "db", "catalog")
    if not parts or not all(parts) or len(parts) > len(places):
        raise NaivelyError(f'"{name}" is not the name of a table. Give TABLE, SCHEMA.TABLE or CATALOG.SCHEMA.TABLE.')
    named = {place: exp.to_identifier(part, quoted=True) for place, part in zip(places, parts[::-1], strict=False)}
    return exp.Table(**named, alias=exp.TableAlias(this=exp.to_identifier(SOURCE, quoted=True)))


def _label(label: object, kind: str) -> Sql:
    if kind == "b":
        return exp.Boolean(this=bool(label))
    return integer(int(str(label))) if kind in "iu" else text(spell(label) or "")


def _columns_in(expressions: Iterable[Sql]) -> set[str]:
    """Those of the subqueries, and not of the table."""
    return {column.name for one in expressions for column in one.find_all(exp.Column) if not column.table}


class _Stages:
    """A chain of subqueries. Each works out some columns, and hands on those that are still needed."""

    def __init__(self) -> None:
        self._expressions: dict[str, Sql] = {}
        self._needs: dict[str, set[str]] = {}
        self._depths: dict[str, int] = {}

    def name(self, expression: Sql) -> Sql:
        name = f"v{len(self._expressions)}"
        self._expressions[name] = expression
        self._needs[name] = _columns_in([expression])
        self._depths[name] = 1 + max((self._depths[one] for one in self._needs[name]), default=0)
        return exp.column(name)

    def select(self, results: dict[str, Sql], source: Sql, database: Database) -> Sql:
        needed, chain = _columns_in(results.values()), list[Sql]()
        last = max(self._depths[name] for name in needed)
        query = exp.select("*").from_(f"naively_{last}")
        for depth in range(last, 0, -1):
            if (width := max(len(needed), len(results))) > database.most_columns:
                raise NaivelyError(
                    f"This model needs {width:,} columns at once, and {database.dialect} allows "
                    f"{database.most_columns:,}. Use duckdb or ONNX, or train without joins or with fewer columns."
                )
            new = {name for name in needed if self._depths[name] == depth}
            columns = [
                exp.Alias(this=self._expressions[name], alias=exp.to_identifier(name))
                if name in new
                else exp.column(name)
                for name in sorted(needed)
            ]
            stage = exp.Select(expressions=columns).from_(f"naively_{depth - 1}" if depth > 1 else source, copy=False)
            chain.append((f"naively_{depth}", stage.offset(0, copy=False) if database.needs_fence else stage))
            needed = (needed - new).union(*(self._needs[name] for name in new))
        for name, stage in reversed(chain):
            query.with_(name, stage, copy=False)
        named = [exp.Alias(this=one, alias=exp.to_identifier(writable(name), True)) for name, one in results.items()]
        return exp.Select(expressions=named).from_(query.subquery("scored", copy=False), copy=False)


def _written(results: Sequence[Formula], writer: CellWriter, stages: _Stages) -> dict[Formula, list[Sql]]:
    """What would be written more than once becomes a column, unless it is tiny."""
    formulas, uses = in_order(*results), Counter(results)
    for formula in formulas:
        for operand in formula.operands:
            is_broadcast = operand.width < formula.width and formula.step is not Step.STACK
            uses[operand] += 1 + (is_broadcast or formula.step in _REPEATING)
    cells: dict[Formula, list[Sql]] = {}
    for formula in formulas:
        written = writer.write(formula, [cells[operand] for operand in formula.operands])
        cells[formula] = [stages.name(one) if uses[formula] > 1 and not _is_tiny(one) else one for one in written]
    return cells


def _is_tiny(cell: Sql) -> bool:
    """A column, a number, or a difference of two such. A column for each would soon pass a database's limit."""
    parts = cell.unnest().iter_expressions() if isinstance(cell.unnest(), exp.Sub) else [cell]
    return all(isinstance(part, exp.Column | exp.Literal) for part in parts)
