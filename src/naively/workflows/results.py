"""Writing tables of results."""

import json
from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from naively.columns.cells import single_array
from naively.columns.spans import Spans
from naively.readers.columnar import spell_bytes

# What a spreadsheet would take for a formula. A signed number, or a sign alone, is not one.
_FORMULA = r"^[\s\x00]*[=+\-@＝＋－＠]"
_HARMLESS = r"^\s*[-+]+$|^\s*[-+]?[$€£]?[\d.,]+([eE][-+]?\d+)?%?\s*$"
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\x{202a}-\x{202e}\x{2066}-\x{2069}]"
_NOT_PLAIN = rf'{_FORMULA}|{_CONTROLS}|[",;\t\r\n]'


def _string(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _as_text(value: object) -> str:
    """For what JSON has no way to write."""
    return spell_bytes(value) if isinstance(value, bytes) else str(value)


def _csv_cells(column: pa.Array, is_terminal: bool) -> pa.Array:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return (
            (pc.round(column, 4) if is_terminal and pa.types.is_floating(column.type) else column)
            .cast(pa.large_string())
            .fill_null("")
        )
    if pa.types.is_nested(column.type):
        column = pa.array([json.dumps(cell, default=_as_text) for cell in column.to_pylist()], pa.large_string())
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        column = pa.array([spell_bytes(cell or b"") for cell in column.to_pylist()], pa.large_string())
    if pa.types.is_dictionary(column.type):
        return _csv_cells(column.dictionary, is_terminal).take(column.indices).fill_null("")
    cells = column.cast(pa.large_string()).fill_null("")
    if not pc.any(pc.match_substring_regex(pc.unique(cells), _NOT_PLAIN)).as_py():
        return cells
    cells = pc.replace_substring_regex(cells, _CONTROLS, "\ufffd")
    if is_terminal:
        cells = pc.replace_substring(cells, "\r", "")
    is_formula = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _HARMLESS))
    cells = pc.if_else(is_formula, pc.binary_join_element_wise(_string("'"), cells, _string("")), cells)
    quoted = pc.binary_join_element_wise(_string(""), pc.replace_substring(cells, '"', '""'), _string(""), _string('"'))
    return pc.if_else(pc.match_substring_regex(cells, r'[",;\t\r\n]'), quoted, cells)


def write_csv(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    """Quotes only where they are needed. Text stays text in a spreadsheet, and cannot drive a terminal."""
    is_terminal = file.isatty()
    for number, table in enumerate(tables):
        if number == 0:
            file.write(",".join(_csv_cells(pa.array(table.column_names), is_terminal).to_pylist()).encode() + b"\n")
        if table.num_rows:
            cells = [_csv_cells(single_array(column), is_terminal) for column in table.columns]
            lines = pc.binary_join_element_wise(*cells, _string(","))
            spans = Spans.of_arrow(pc.binary_join_element_wise(lines, _string(""), _string("\n")))
            file.write(spans.data[spans.starts[0] : spans.stops[-1]].data)


def write_json_lines(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    for table in tables:
        file.writelines(json.dumps(row, default=_as_text).encode() + b"\n" for row in table.to_pylist())


def write_parquet(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(tables := iter(tables))
    with ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


WRITERS = {"csv": write_csv, "jsonl": write_json_lines, "parquet": write_parquet}
