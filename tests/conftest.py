import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from naively.cli import main


def unavailable(reason):
    """A user's machine may lack a corpus or a program. CI, which has them, may not."""
    (pytest.fail if os.environ.get("NAIVELY_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def corpora():
    if not os.environ.get("NAIVELY_DATA"):
        pytest.skip("NAIVELY_DATA does not name a folder of corpora")
    return Path(os.environ["NAIVELY_DATA"])


@pytest.fixture(scope="session")
def program():
    def find(name):
        return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or unavailable(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in an empty folder. It must succeed, unless `fails`; it may never crash."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, fails=False, stdin=None):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], stdin, catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return invoke
