"""Claude Code and Codex run a trial against the loopback model, and a fork replays it. setup.sh installs them."""

import shutil

import pytest

from support.project import NOWHERE
from support.tool_model import ToolModel, Use

CODEX = 'codex exec --json -c "openai_base_url=$OPENAI_BASE_URL" -m gpt-4o -s danger-full-access -- "$0"'
VOLATILE = [r"Chunk ID: \w+", r"Wall time: [\d.]+"]  # in the result of each of Codex's commands
AGENTS = {
    "claude": ["claude", "-p", "{prompt}", "--output-format", "stream-json", "--verbose"],
    "codex": ["sh", "-c", CODEX, "{prompt}"],
}


def think(chat):
    if chat.results:
        return f"It says: {chat.results[-1]}"
    if "Read" in chat.tools:
        return [Use("Read", {"file_path": "note.txt"})]
    return [Use("exec_command", {"cmd": "cat note.txt"})] if "exec_command" in chat.tools else f"No tool: {chat.tools}"


@pytest.mark.parametrize("program", AGENTS)
def test_it_is_observed_and_replayed_with_no_key(project, tmp_path, program):
    def run(note, *flags, env):
        shutil.rmtree(home := tmp_path / "home", ignore_errors=True)  # as each job has a new machine
        home.mkdir()
        case = {"name": "reads", "run": {"prompt": "What does the note say?"}, "expect": {"contains": "buy milk"}}
        project.write("note.txt", note)
        project.suite(
            [case],
            agent={"command": AGENTS[program], "format": "json"},
            traffic="replay",
            timeout=60,
            volatile=VOLATILE,
        )
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "NO_PROXY": "127.0.0.1"}
        quiet |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), NOWHERE)
        return project.run(*flags, env={**env, **quiet, "HOME": str(home), "CODEX_API_KEY": env["OPENAI_API_KEY"]})

    project.write("README.md", "Notes.")
    project.commit()
    with ToolModel(think) as model:
        main = run("buy milk", "--base", env=model.env)
        assert (main.code, main.trials[0]["traffic"]["calls"] >= 2) == (0, True), main.text
        model.requests.clear()
        fork = run("buy milk", "--baseline", main.folder, env=model.keyless_env)
        assert (fork.code, fork.trials[0]["traffic"]["source"], model.requests) == (0, "replayed", []), fork.text
        edited = run("buy eggs", "--baseline", main.folder, env=model.env)
    assert (edited.code, edited.trials[0]["traffic"]["source"], "Traceback" in edited.text) == (1, "continued", False)
