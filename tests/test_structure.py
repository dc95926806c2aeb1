"""What the contributing page promises of the source."""

import ast
import doctest
import inspect
from collections import Counter
from pathlib import Path

import pytest

import naively
import naively.sklearn
from naively import families
from naively.analysis.evaluation import Evaluation
from naively.analysis.explanation import Evidence, Explanation
from naively.analysis.inspection import Inspection

SOURCE = Path(naively.__file__).parent


def nodes(folders, kind):
    paths = [path for folder in folders for path in (SOURCE / folder).rglob("*.py")]
    return [node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, kind)]


def test_analysis_tests_the_type_of_no_family_term_or_tally():
    kinds = {node.name for node in nodes(["families", "scoring", "tallies"], ast.ClassDef)}
    tests = [call for call in nodes(["analysis"], ast.Call) if ast.unparse(call.func) in ("isinstance", "issubclass")]
    tests += nodes(["analysis"], ast.MatchClass)
    tested = {node.id for test in tests for node in ast.walk(test) if isinstance(node, ast.Name)}
    assert tested and tested & kinds <= {"Factor"}


def test_no_two_classes_share_a_name():
    names = Counter(node.name for node in nodes(["."], ast.ClassDef) if not node.name.startswith("_"))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("name", families.__all__)
def test_each_family_has_a_worked_example_that_runs(name):
    (example,) = doctest.DocTestFinder(recurse=False).find(getattr(families, name))
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed


def test_everything_public_has_a_docstring():
    public = [getattr(module, name) for module in (naively, naively.sklearn, naively.plots) for name in module.__all__]
    classes = [one for one in public if inspect.isclass(one) and one.__name__ not in families.__all__]
    for owner in (*classes, Evaluation, Evidence, Explanation, Inspection):
        members = [member for name, member in inspect.getmembers(owner) if not name.startswith("_")]
        public += [owner, *(getattr(member, "fget", member) for member in members)]
    own = [one for one in public if getattr(one, "__module__", "").startswith("naively")]
    assert len(own) > 50 and sorted({one.__qualname__ for one in own if not inspect.getdoc(one)}) == []
