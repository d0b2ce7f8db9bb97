"""The docs' YAML loads, their commands run, their links lead somewhere, and their tables are complete."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import click
import pytest
import yaml

from evalgate.checks import CHECKS
from evalgate.checks.base import Modifiers
from evalgate.cli import _evalgate as group
from evalgate.suite.cases import Case
from evalgate.suite.config import Config, load_config
from evalgate.suite.loader import load_suite
from support.project import REPO

PAGES = [*REPO.glob("*.md"), *sorted(REPO.glob("docs/**/*.md")), *sorted(REPO.glob("examples/*/README.md"))]
GUIDE = ["guide/first-suite", "guide/audit", "guide/gate", "guide/red"]
CASE = "- {name: refund_damaged_item, run: {prompt: hi}, expect: {contains: hi}}"


class Block(NamedTuple):
    language: str
    title: str
    text: str


def blocks(page):
    return [
        Block(*found) for found in re.findall(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', page.read_text(), re.M | re.S)
    ]


def every(language):
    return [
        pytest.param(block.text, id=f"{page.relative_to(REPO)}-{number}")
        for page in PAGES
        for number, block in enumerate(blocks(page))
        if block.language == language
    ]


@pytest.mark.parametrize("text", every("yaml"))
def test_yaml_loads(project, monkeypatch, text):
    monkeypatch.chdir(project.path)
    data = yaml.safe_load(text)
    if isinstance(data, list) and "uses" in data[0]:
        assert data[0]["with"].keys() <= yaml.safe_load((REPO / "action.yml").read_text())["inputs"].keys()
    elif isinstance(data, list):
        project.suite(text, expect={"label": "no card numbers", "not_matches": "4242"})
        project.write("capitals.csv", "country,capital\nPeru,Lima")
        project.write("fixtures/shop/app.py", "")
        assert len(load_suite(None).cases) == len(data)
    elif "evals" in data:
        project.write("evalgate.yaml", text)
        assert load_config(None).agent.describe()
    else:
        assert "jobs" in data  # the rigs lint these


@pytest.mark.parametrize("text", every("sh"))
def test_commands_use_flags_that_exist(text):
    for command in re.findall(r"(?<![\w/.-])evalgate ([^&>\n]+)", text):
        name, *arguments = shlex.split(command, comments=True)
        context = click.Context(found := group.get_command(click.Context(group), name))
        assert found.make_parser(context).parse_args(arguments)[1] == []


@pytest.mark.parametrize("names", [GUIDE, ["cli"], ["regression"], ["reports"]], ids=lambda names: names[0])
def test_a_page_s_commands_run_as_written(project, names):
    """A block with a title is that file. A command exits 0, unless its comment says otherwise."""
    if names != GUIDE:
        project.suite(CASE)
    project.commit()
    env = {**project.env, "PATH": os.pathsep.join([str(Path(sys.executable).parent), project.env["PATH"]])}
    printed = project.run().text if names == ["reports"] else ""
    for language, title, text in (block for name in names for block in blocks(REPO / "docs" / f"{name}.md")):
        if title:
            project.write(title, text)
        for line in text.splitlines() if language == "sh" and "benchmarks/" not in text else ():
            done = subprocess.run(line, shell=True, cwd=project.path, env=env, capture_output=True, text=True)
            expected = re.search(r"# exit (\d)$", line)
            assert done.returncode == int(expected[1] if expected else 0), f"{line}\n{done.stdout}{done.stderr}"
            printed += done.stdout
        assert not text.startswith(("FAIL", "`")) or text in printed
    assert printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPO)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], path


def test_the_airline_rules_are_those_that_the_benchmark_runs():
    assert (REPO / "benchmarks/tau_airline_rules.yaml").read_text() in (REPO / "docs/benchmarks.md").read_text()


def test_every_key_command_and_flag_is_documented():
    cases, checks, cli = ((REPO / "docs" / name).read_text() for name in ("cases.md", "checks.md", "cli.md"))
    keys = [*Config.model_fields, *(field.alias or name for name, field in Case.model_fields.items())]
    assert [key for key in keys if not re.search(rf"`{key}[`:]", cases)] == []
    assert [key for key in (*CHECKS, *Modifiers.model_fields) if not re.search(rf"`{key}[`:]", checks)] == []
    context = click.Context(group)
    flags = [
        flag for option in group.get_command(context, "run").params for flag in option.opts if flag.startswith("-")
    ]
    assert [word for word in group.list_commands(context) + flags if not re.search(f"`{word}[` ]", cli)] == []
