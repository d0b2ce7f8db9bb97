"""What a run may write over, and what it does when nobody reads its output."""

import subprocess
import time

import pytest

from support.project import EVALGATE

CASES = [{"name": "one", "run": {"prompt": "hello"}, "expect": {"contains": "hello"}}]


@pytest.mark.parametrize("file", ["evals/cases.yaml", "agent.py"])
@pytest.mark.parametrize("flags", [[], ["--dry"], ["--no-such-flag"]])
def test_junit_never_replaces_a_file_of_the_user_s(project, file, flags):
    before = (project.suite(CASES).path / file).read_bytes()
    result = project.evalgate("run", *flags, "--junit", file)
    assert (result.code, "no JUnit report" in result.stderr, (project.path / file).read_bytes()) == (2, True, before)


def test_junit_replaces_a_report_or_an_empty_file_but_not_the_run_s_record(project):
    project.suite(CASES).write("report.xml", "")
    assert [project.evalgate("run", "--junit", "report.xml").code for _ in range(2)] == [0, 0]
    assert project.evalgate("run", "--out", "out", "--junit", "out/trials.jsonl").code == 2


@pytest.mark.parametrize("name", ["summary.md", "trials.jsonl", "run.json", "junit.xml"])
def test_out_never_replaces_a_file_of_the_user_s(project, name):
    mine = project.suite(CASES).write(f"notes/{name}", "mine")
    result = project.evalgate("run", "--out", "notes")
    assert (result.code, name in result.stderr, mine.read_text()) == (2, True, "mine")


def test_a_folder_that_a_run_is_using_is_refused(project):
    agent = """
        import os, time
        def answer(prompt):
            open("../started", "w").close()
            while not os.path.exists("../go"):
                time.sleep(0.01)
            return prompt
    """
    project.suite(CASES, agent)
    with subprocess.Popen([*EVALGATE, "run", "--out", "out"], cwd=project.path, env=project.env) as first:
        while not (project.path / "../started").exists() and first.poll() is None:
            time.sleep(0.01)
        others = [project.evalgate("run", *flags) for flags in (["--out", "out"], ["--resume", "out"])]
        project.write("../go", "")
    assert [(each.code, "another run is using out" in each.stderr) for each in others] == [(2, True)] * 2
    assert (first.returncode, b"<error" in (project.path / "out/junit.xml").read_bytes()) == (0, False)


def test_only_a_base_run_may_replace_its_baseline(project):
    project.suite(CASES).evalgate("run", "--base", "--out", "main")
    before = (project.path / "main/run.json").read_bytes()
    refused = project.evalgate("run", "--baseline", "main", "--out", "./main")
    assert (refused.code, (project.path / "main/run.json").read_bytes()) == (2, before)
    assert project.evalgate("run", "--base", "--baseline", "main", "--out", "main").code == 0
    assert (project.path / "main/run.json").read_bytes() != before
    assert list((project.path / ".evalgate/runs").iterdir()) == []
    assert "hello" in project.evalgate("show", CASES[0]["name"]).stdout


@pytest.mark.parametrize("signal", ["SIGKILL", "SIGINT"])
def test_a_baseline_stands_until_its_successor_is_whole(project, signal):
    agent = """
        import os, signal, time
        def answer(prompt):
            if os.path.exists("../signal"):
                name = open("../signal").read()
                os.remove("../signal")
                os.kill(os.getppid(), getattr(signal, name))
                time.sleep(5)
            return "hello"
    """
    project.suite(CASES, agent).evalgate("run", "--base", "--out", "main")
    before = {file: file.read_bytes() for file in (project.path / "main").iterdir()}
    replace = ("run", "--baseline", "main", "--out", "main")
    project.write("../signal", signal)
    assert project.evalgate(*replace, "--base").code in (-9, 130)
    assert {file: file.read_bytes() for file in (project.path / "main").iterdir()} == before
    [stopped] = (project.path / ".evalgate/runs").iterdir()
    assert project.evalgate(*replace, "--resume", stopped).code == 0
    assert (project.path / "main/run.json").read_bytes() != before[project.path / "main/run.json"]


@pytest.mark.parametrize("flags", [["--out", ".evalgate/main"], ["--junit", ".evalgate/junit.xml", "--trials", "0"]])
def test_the_state_folder_stays_out_of_git_however_it_is_made(project, flags):
    project.suite(CASES).commit()
    project.evalgate("run", *flags)
    assert (project.path / ".evalgate").is_dir()
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("ending", [">&-", "2>&-", "<&- >&- 2>&-", "| true", "2>&1 | true", "--json | true"])
@pytest.mark.parametrize(("reply", "code"), [("hello", 0), ("no", 1)])
def test_the_exit_code_is_the_verdict_whoever_reads_the_output(project, ending, reply, code):
    project.suite(CASES, f"def answer(prompt): return {reply!r}")
    shell = ["bash", "-o", "pipefail", "-c", f'"$@" run {ending}', "bash", *EVALGATE]
    done = subprocess.run(shell, cwd=project.path, env=project.env, capture_output=True, text=True)
    assert (done.returncode, "Error" in done.stderr) == (code, False)
