"""Formulas as an ONNX graph."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from naively import __version__
from naively.arrays import Array
from naively.atomic import replacing
from naively.columns.cells import spell
from naively.columns.numbers import BLANKS
from naively.columns.reading import Kind, Source
from naively.errors import NaivelyError, missing_extra
from naively.export.coding import BLANK, SPACES, UNSEEN, Codebook
from naively.export.formula import Formula, Step, in_order, stack
from naively.export.terms import answers, check_exportable, column_reader
from naively.scoring.predictor import Predictor

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise missing_extra("Export to ONNX", "export") from None

MATRIX = "X"
_LABEL, _PROBABILITIES = "label", "probabilities"
_ML = "ai.onnx.ml"
# The first with RegexFullMatch; and the file format that came with them.
_OPSETS, _IR_VERSION = {"": 20, _ML: 4}, 9
# A file holds 2 GB at most, and a score may be in it twice.
_MOST_SCORES = 100_000_000
# RE2 refuses a pattern that outgrows its memory.
_LONGEST_PATTERN = 50_000
_OPERATORS = {
    Step.SUM: "Sum",
    Step.SUBTRACT: "Sub",
    Step.MULTIPLY: "Mul",
    Step.DIVIDE: "Div",
    Step.POWER: "Pow",
    Step.MAXIMUM: "Max",
    Step.MINIMUM: "Min",
    Step.FLOOR: "Floor",
    Step.ABS: "Abs",
    Step.LOG: "Log",
    Step.EXP: "Exp",
}


def write_onnx(predictor: Predictor, path: str | os.PathLike[str]) -> None:
    """Each column is an input; but a matrix of counts whose columns have no names is one, called X."""
    check_exportable(predictor, _MOST_SCORES)
    names = predictor.header.names
    matrix = Formula(Step.MATRIX, len(names), detail=MATRIX)
    kinds = {source.kind for term in predictor.terms for source in term.inputs}
    is_matrix = isinstance(names, range) and not predictor.header.title and kinds == {Kind.COUNTS}

    def from_matrix(source: Source) -> Formula:
        is_whole = list(source.columns) == list(names)
        return matrix if is_whole else stack([matrix.column(int(place)) for place in source.columns])

    write_graph(*answers(predictor, from_matrix if is_matrix else column_reader()), predictor.classes, path)


def write_graph(probabilities: Formula, merits: Formula, classes: Array, path: str | os.PathLike[str]) -> None:
    formulas = in_order(probabilities, merits)
    graph = _Graph(str(one.detail[0]) for one in formulas if one.step in (Step.NUMBER, Step.CATEGORY))
    made: dict[Formula, str] = {}
    for formula in formulas:
        made[formula] = graph.add(formula, [made[operand] for operand in formula.operands])
    labels = classes if classes.dtype.kind in "iubf" else np.array([spell(label) for label in classes], object)
    chosen = graph.node("ArgMax", made[merits], axis=1, keepdims=0)
    # No label can stand for none. An index beyond the last stops the run, and the runtime's error has the node's name.
    reason = "; ".join(one.detail for one in formulas if one.step is Step.UNLESS)
    first = graph.node("Gather", made[probabilities], graph.constant(np.array(0, np.int64)), axis=1)
    chosen = graph.node("Where", graph.node("IsNaN", first), graph.constant(np.array(len(labels), np.int64)), chosen)
    graph.nodes.append(helper.make_node("Gather", [graph.constant(labels), chosen], [_LABEL], name=reason))
    graph.nodes.append(helper.make_node("Identity", [made[probabilities]], [_PROBABILITIES]))
    outputs = [
        helper.make_tensor_value_info(_LABEL, helper.np_dtype_to_tensor_dtype(labels.dtype), [None]),
        helper.make_tensor_value_info(_PROBABILITIES, TensorProto.DOUBLE, [None, len(classes)]),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "naively", list(graph.inputs.values()), outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="naively",
        producer_version=__version__,
    )
    with replacing(path) as file:
        file.write(model.SerializeToString())


class _Graph:
    def __init__(self, columns: Iterable[str]) -> None:
        taken = set(columns)
        for name in sorted(taken & {_LABEL, _PROBABILITIES, ""}):
            raise NaivelyError(
                f'An ONNX input cannot be called "{name}": it needs a name, and the outputs are "{_LABEL}" and '
                f'"{_PROBABILITIES}". Rename the column, and train again.'
            )
        self._names = (name for number in count() if (name := f"_{number}") not in taken)
        self.inputs: dict[str, Any] = {}
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name := next(self._names)], **attributes))
        return name

    def constant(self, values: Array) -> str:
        self.constants.append(numpy_helper.from_array(values, name := next(self._names)))
        return name

    def _doubles(self, values: Any) -> str:
        # Always a matrix: onnxruntime folds a scalar factor into a product in single precision.
        return self.constant(np.atleast_2d(np.asarray(values, np.float64)))

    def _input(self, name: str, kind: int, width: int = 1) -> str:
        self.inputs[name] = helper.make_tensor_value_info(name, kind, ["rows", width])
        return name

    def add(self, formula: Formula, operands: Sequence[str]) -> str:
        """The name of its tensor. Codes are of other types than double, since only a lookup takes them."""
        detail = formula.detail
        match formula.step:
            case Step.CONSTANT:
                return self._doubles(detail)
            case Step.NUMBER:
                return self._input(str(detail[0]), TensorProto.DOUBLE)
            case Step.MATRIX:
                return self._input(detail, TensorProto.DOUBLE, formula.width)
            case Step.CATEGORY:
                return self._category(self._input(str(detail[0]), TensorProto.STRING), detail[1])
            case Step.BIN:
                return self.node("TreeEnsembleRegressor", *operands, domain=_ML, **_search_tree(detail))
            case Step.LOOKUP:
                return self.node("GatherND", self._doubles(detail), self.node("Cast", *operands, to=TensorProto.INT64))
            case Step.PRODUCT:
                return self.node("MatMul", *operands, self._doubles(detail))
            case Step.COLUMN:
                return self.node("Gather", *operands, self.constant(np.array([detail], np.int64)), axis=1)
            case Step.STACK:
                return self.node("Concat", *operands, axis=1)
            case Step.TOTAL | Step.LARGEST:
                operator = "ReduceSum" if formula.step is Step.TOTAL else "ReduceMax"
                return self.node(operator, *operands, self.constant(np.array([1], np.int64)))
            case Step.IF_GAP:
                return self.node("Where", self.node("IsNaN", operands[0]), *operands[1:])
            case Step.IF_ABOVE:
                return self.node("Where", self.node("Greater", *operands[:2]), *operands[2:])
            case Step.UNLESS:
                is_refused = self.node("Greater", operands[0], self._doubles(0))
                return self.node("Where", is_refused, self._doubles(np.nan), operands[1])
        return self.node(_OPERATORS[formula.step], *operands)

    def _category(self, texts: str, codebook: Codebook) -> str:
        """ONNX cannot trim or rewrite a string. So the loose forms are numbered, and a pattern finds each bit."""
        exact = self.node(
            "LabelEncoder",
            texts,
            domain=_ML,
            keys_strings=list(codebook.exact),
            values_int64s=list(codebook.exact.values()),
            default_int64=UNSEEN,
        )
        patterns = [_loose_pattern(form) for form in codebook.loose]
        codes = [UNSEEN, *codebook.loose.values()]
        tests = [
            (1 << bit, pattern)
            for bit in range(len(patterns).bit_length())
            for pattern in _either(one for number, one in enumerate(patterns, 1) if number >> bit & 1)
        ]
        tests += [(len(codes), pattern) for pattern in _either(map(re.escape, BLANKS))]
        # A mark for missing that is also a known value is that value.
        codes += [BLANK, *codes[1:]]
        matches = [self.node("RegexFullMatch", texts, pattern=pattern) for _, pattern in tests]
        digits = self.node("Cast", self.node("Concat", *matches, axis=1), to=TensorProto.DOUBLE)
        number = self.node("MatMul", digits, self._doubles([[worth] for worth, _ in tests]))
        number = self.node("Cast", number, to=TensorProto.INT64)
        loose = self.node("Gather", self.constant(np.array(codes, np.int64)), number)
        return self.node("Where", self.node("Cast", exact, to=TensorProto.BOOL), exact, loose)


def _loose_pattern(form: str) -> str:
    """In RE2's syntax. No text matches the patterns of two forms."""
    if form.isascii() and form.isdigit():
        return rf"0*{form}(?:\.0+)?"
    return "".join(map(_in_either_case, form))


def _in_either_case(letter: str) -> str:
    if letter.upper() != letter and letter.upper().lower() == letter:
        return f"[{letter}{letter.upper()}]"
    return letter if letter.isalnum() else rf"\x{{{ord(letter):x}}}"


def _either(patterns: Iterable[str]) -> Iterator[str]:
    """A few patterns that between them match any of these, with spaces around it."""
    groups: dict[int, list[str]] = {}
    length = 0
    for pattern in patterns:
        length += len(pattern)
        groups.setdefault(length // _LONGEST_PATTERN, []).append(pattern)
    return (f"[{SPACES}]*(?:{'|'.join(group)})[{SPACES}]*" for group in groups.values())


def _search_tree(edges: Array) -> dict[str, Any]:
    """A binary search as a decision tree, laid out as a heap. NaN fails every test, and so gets 0."""
    n_leaves = 1 << len(edges).bit_length()
    inner, leaves = range(n_leaves - 1), range(n_leaves - 1, 2 * n_leaves - 1)
    # Spare tests repeat the last edge, and spare leaves the last bin.
    padded = np.pad(edges, (0, len(inner) - len(edges)), "edge")
    strides = n_leaves >> np.arange(len(edges).bit_length())
    thresholds = np.concatenate([*(padded[stride // 2 - 1 :: stride] for stride in strides), np.zeros(n_leaves)])
    return {
        "n_targets": 1,
        "nodes_treeids": [0] * len(thresholds),
        "nodes_featureids": [0] * len(thresholds),
        "nodes_nodeids": [*inner, *leaves],
        "nodes_modes": ["BRANCH_GTE"] * len(inner) + ["LEAF"] * n_leaves,
        "nodes_values_as_tensor": numpy_helper.from_array(thresholds),
        "nodes_falsenodeids": [2 * node + 1 for node in inner] + [0] * n_leaves,
        "nodes_truenodeids": [2 * node + 2 for node in inner] + [0] * n_leaves,
        "target_treeids": [0] * n_leaves,
        "target_ids": [0] * n_leaves,
        "target_nodeids": list(leaves),
        "target_weights": [float(min(leaf, len(edges))) for leaf in range(n_leaves)],
    }
