import os
import shlex
import subprocess

import click
import pytest

from evalgate.cli import _evalgate as group
from support.project import EVALGATE

COMMANDS = group.list_commands(click.Context(group))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example_that_parses(name):
    command = group.get_command(click.Context(group), name)
    examples = [shlex.split(line, comments=True) for line in command.epilog.splitlines() if f"evalgate {name}" in line]
    assert examples
    for words in examples:
        arguments = words[words.index(name) + 1 : words.index(">") if ">" in words else None]
        command.make_parser(click.Context(command)).parse_args(arguments)


def test_help_version_and_a_misspelt_command(project):
    listed = project.evalgate("--help").stdout.partition("Commands:")[2]
    assert all(name in listed for name in COMMANDS)
    assert "..." not in listed
    assert project.evalgate("--version").stdout.startswith("evalgate 1.")
    result = project.evalgate("rnu")
    assert (result.code, "did you mean `run`" in result.stderr) == (2, True)
    assert project.evalgate().code == 2


def test_a_terminal_gets_a_progress_bar_and_colour_and_a_log_gets_plain_lines(project):
    pty = pytest.importorskip("pty")
    project.suite([{"name": "a", "run": {"prompt": "x"}, "expect": {"contains": "x"}}])
    plain = project.run().text
    assert ("[1/1] pass" in plain, "\x1b" in plain) == (True, False)
    screen, device = pty.openpty()
    subprocess.run(
        [*EVALGATE, "run"],
        cwd=project.path,
        env={**project.env, "TERM": "xterm"},
        stdout=device,
        stderr=device,
        check=True,
    )
    shown = b""
    while b"report.html" not in shown:
        shown += os.read(screen, 65536)
    assert ("━" in shown.decode(), b"\x1b[32mPASS" in shown, b"[1/1] pass" in shown) == (True, True, False)
