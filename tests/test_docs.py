"""The manual's examples run, and it leaves nothing out."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest

from naively.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_EXAMPLE = re.compile(r"(?ms)^```(sh|python)\n(.*?)^```")


@pytest.mark.filterwarnings("ignore::naively.Notice")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if _EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run(page, run, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    for language, code in _EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        for arguments in re.findall(r"(?m)(?:^|/)naively ([^&\n]*)", code) if language == "sh" else ():
            run(*shlex.split(arguments))


def test_recipes_for_tools_that_are_not_installed_here_compile():
    recipes = re.findall(r"(?ms)^```py\n(.*?)^```", (ROOT / "docs/deploy.md").read_text("utf-8"))
    assert [compile(recipe, "deploy.md", "exec") for recipe in recipes]


def commands(group, prefix):
    for name, command in group.commands.items():
        yield from (
            commands(command, f"{prefix} {name}")
            if isinstance(command, click.Group)
            else [(f"{prefix} {name}", command)]
        )


@pytest.mark.parametrize(("name", "command"), list(commands(app, "naively")))
def test_every_command_and_option_is_documented(name, command):
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    (line,) = [line for line in reference.splitlines() if re.match(rf"\| `{name}[ `]", line)]
    documented = line + reference.partition("| Shared options")[2].partition("\n\n")[0]
    assert [
        option.opts[0]
        for option in command.params
        if isinstance(option, click.Option) and f"`{option.opts[0]}`" not in documented
    ] == []
    assert "Example" in command.help and name in command.help


def test_links_lead_somewhere():
    links = [(page, target) for page in PAGES for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert len(links) > 10 and [target for page, target in links if not (page.parent / target).exists()] == []
