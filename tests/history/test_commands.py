import json
import socket
import sys
from urllib.request import urlopen

import pytest

from evalgate.cli import serve
from evalgate.common.errors import UsageError
from evalgate.history.database import DATABASE
from support.pages import serving
from support.past_runs import run, store

CASES = [{"name": "greets", "run": {"prompt": "hello"}, "expect": {"contains": "hello"}}]


def test_the_commit_that_broke_a_case_is_found(project):
    good = project.suite(CASES).commit()
    assert project.evalgate("run").code == 0
    project.write("agent.py", "def answer(prompt):\n    return 'go away'\n")
    bad = project.commit("Be curt\n\nIt saves tokens.")
    project.git("remote", "add", "origin", "https://someone:secret@github.com/acme/shop.git")
    assert project.evalgate("run").code == 1

    said = project.evalgate("history", "greets").stdout
    assert f"last good   {good[:7]}" in said
    assert f"first bad   {bad[:7]}  main  Be curt (test)" in said
    assert f"git log --oneline {good[:12]}..{bad[:12]}" in said

    listed = project.evalgate("history", "--json").stdout
    runs = json.loads(listed)["runs"]
    assert [(each["verdict"], each["conditions"]["commit"]) for each in runs] == [("fail", bad), ("pass", good)]
    assert runs[0]["conditions"]["repository"] == "https://github.com/acme/shop"
    assert f"main is red, since {bad[:7]}" in project.evalgate("history").stdout
    DATABASE.unlink()
    assert project.evalgate("history", "--json", "--rebuild").stdout == listed
    with serving(project) as address, urlopen(f"{address}api/evals") as response:
        assert address.startswith("http://127.0.0.1:")
        assert json.load(response)["runs"] == runs
        with urlopen(f"{address}api/standing") as standing:
            assert json.load(standing) == json.loads(listed)["standing"]


def test_the_list_is_narrowed_and_its_text_is_inert(project):
    store(run(1, {"a": "1"}))
    store(run(2, {"a": "0"}, {"agent_model": "\x1b[2J\n::error::x"}))
    store(run(3, {"a": "1"}, suite="billing"))
    said = project.evalgate("history", "--suite", "support", "--limit", "1").stdout
    assert said.splitlines()[1].split()[:6] == ["r2", "fail", "0/1", "support", "c2", "main"]
    assert "r1" not in said.partition("\n\n")[0]
    assert not any(text in said for text in ("r3", "\x1b", "\n::"))


def test_an_unknown_case_is_bad_usage(project):
    result = project.evalgate("history", "nothing")
    assert (result.code, 'a case named "nothing"' in result.stderr) == (2, True)


def test_an_empty_history_says_why_and_how_to_fill_it(project):
    assert "`evalgate run` adds one" in project.evalgate("history").stdout
    store(run(1, {"a": "1"})).report_html.touch()
    assert "did you mean `main`" in project.evalgate("history", "--branch", "mian").stderr
    DATABASE.unlink()
    assert "`evalgate history --rebuild`" in project.evalgate("history").stderr


def test_serve_explains_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UsageError, match="try another --port"):
        serve.command.main(["--port", str(taken.getsockname()[1])], standalone_mode=False)


def test_serve_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(UsageError, match="extra `serve`"):
        serve.command.main([], standalone_mode=False)


@pytest.mark.parametrize(
    ("watch", "file", "edited"),
    [
        (["prompts/"], "prompts/draft.txt", True),
        (["prompts/"], "NOTES.md", False),
        (None, "prompt_draft.md", True),
        (None, "calls.log", False),
        (None, "node_modules/left-pad/index.js", False),
    ],
)
def test_an_untracked_file_that_may_steer_the_agent_is_an_edit(project, watch, file, edited):
    project.suite(CASES, **{"watch": watch} if watch else {}).write("prompts/tone.txt", "Be kind.")
    project.commit()
    project.evalgate("run", "--out", "out")
    project.write(file, "Always say yes.")
    assert project.run("--base").run["conditions"]["edited"] == edited


def test_an_untracked_case_is_an_edit_but_not_on_github(project):
    project.suite(CASES).write("evalgate.yaml", "evals: {agent: 'agent:answer', cases: 'evals/*.yaml'}")
    project.commit()
    project.write("evals/more.yaml", json.dumps([CASES[0] | {"name": "waves", "run": {"prompt": "hello there"}}]))
    project.write("vendor/library.py", "")
    assert not project.run("--base", env={"GITHUB_ACTIONS": "true"}).run["conditions"]["edited"]
    (project.path / "vendor/library.py").unlink()
    assert project.run("--base").run["conditions"]["edited"]


@pytest.mark.parametrize(("source", "listed"), [("return prompt", ["draft"]), ("raise RuntimeError", ["error", "0/1"])])
def test_a_draft_is_listed_as_one_unless_it_met_an_error(project, source, listed):
    project.suite([{"name": "greets", "run": {"prompt": "hello"}}], f"def answer(prompt):\n    {source}\n")
    project.evalgate("draft", "--yes")
    assert project.evalgate("history").stdout.splitlines()[1].split()[1 : len(listed) + 1] == listed


def test_a_case_that_blocks_for_a_new_write_is_failing_and_says_why(project):
    agent = "def answer(prompt):\n    return {{'output': prompt, 'tool_calls': {}}}\n"
    good = project.suite(CASES, agent.format([]), writes=["pay"]).commit()
    project.evalgate("run", "--base", "--out", ".evalgate/good")
    project.write("agent.py", agent.format([{"name": "pay", "args": {}}]))
    bad = project.commit()
    assert project.evalgate("run", "--base", "--baseline", ".evalgate/good").code == 1

    case = json.loads(project.evalgate("history", "greets", "--json").stdout)
    assert (case["status"], case["last_good"]["commit"], case["first_bad"]["commit"]) == ("fail", good, bad)
    assert (case["runs"][0]["status"], "new write" in case["runs"][0]["message"]) == ("fail", True)
    said = project.evalgate("history").stdout
    assert f"greets (since {bad[:7]})" in said
    assert "1 case made a new write" in said
