import os
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from mailbag import write_mbox

from naively.cli.app import app


def unavailable(reason):
    """A user's machine may lack a corpus or a program. CI, which has them, may not."""
    (pytest.fail if os.environ.get("NAIVELY_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def lacking():
    """`unavailable`, for test modules, which cannot import this one."""
    return unavailable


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
        result = CliRunner().invoke(app, [str(argument) for argument in arguments], stdin, catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return invoke


@pytest.fixture(autouse=True)
def own_mail_store(tmp_path, monkeypatch):
    """No test may touch the store of whoever runs it."""
    monkeypatch.setenv("NAIVELY_DB", str(tmp_path / "mail.db"))


@pytest.fixture
def trained(run, tmp_path):
    """The default store, after 20 ham and 20 spam."""
    ham, spam = (write_mbox(tmp_path / f"{label}.mbox", label, range(20)) for label in ("ham", "spam"))
    run("mail", "learn", "--ham", ham, "--spam", spam)
    return tmp_path / "mail.db"


@pytest.fixture(scope="session")
def naively():
    """The installed command, for tests that need a real process."""
    return str(Path(sys.executable).with_name("naively"))
