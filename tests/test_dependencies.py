"""What pyproject.toml promises of other packages. `.ci/floors` tries the lowest versions."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
FOR_USERS = [group for extra, group in PROJECT["optional-dependencies"].items() if extra not in ("test", "dev")]
REQUIREMENTS = [Requirement(line) for group in (PROJECT["dependencies"], *FOR_USERS) for line in group]


def bounded_by(operator):
    return {one.name for one in REQUIREMENTS if any(bound.operator == operator for bound in one.specifier)}


def private_names(source):
    """The dotted names with a private part that it imports, or reaches from an import."""
    nodes = list(ast.walk(ast.parse(source)))
    names, imported = set(), {}
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            names.add(name)
            imported[alias.asname or alias.name] = name
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            if first in imported and re.fullmatch(r"[\w.]+", rest):
                names.add(f"{imported[first]}.{rest}")
    return {name for name in names if re.search(r"\._(?!_)", name)}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from sklearn.utils._param_validation import Interval", {"sklearn.utils._param_validation.Interval"}),
        ("def late():\n    from scipy.sparse import _sputils", {"scipy.sparse._sputils"}),
        ("import pyarrow._csv", {"pyarrow._csv"}),
        ("import numpy as np\nnp._core", {"numpy._core"}),
        ("import numpy as _np\n_np.__version__, _np.sum(self._own)", set()),
    ],
)
def test_private_names_are_found(source, expected):
    assert private_names(source) == expected


def test_only_a_dependency_with_an_upper_bound_is_used_by_private_names():
    bounded = {module for module, owners in packages_distributions().items() if bounded_by("<") & set(owners)}
    allowed = {"naively", *sys.stdlib_module_names, *bounded}
    used = {name for path in (ROOT / "src").rglob("*.py") for name in private_names(path.read_text("utf-8"))}
    assert {name for name in used if name.partition(".")[0] not in allowed} == set()


def test_every_dependency_has_a_floor():
    assert bounded_by(">=") == {one.name for one in REQUIREMENTS}
