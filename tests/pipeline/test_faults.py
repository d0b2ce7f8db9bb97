"""Signals, a full disk and an unwritable folder."""

import json
import signal
import subprocess
import sys
import time

import pytest

from support.project import EVALGATE

CASES = [{"name": name, "run": {"prompt": name}, "expect": {"contains": name}} for name in ("quick", "slow")]
AGENT = """
    import os, subprocess, time
    def answer(prompt):
        with open("calls", "a") as calls:
            print(prompt, file=calls)
        if prompt == "slow" and not os.path.exists("child"):
            with open("pid", "w") as file:
                file.write(str(subprocess.Popen(["sleep", "600"]).pid))
            os.rename("pid", "child")
            time.sleep(600)
        return prompt
"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state[:1] in ("", "Z")


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_is_red_and_resume_finishes_it(project, stop, code):
    project.suite(CASES, AGENT, concurrency=1)
    out, child = project.path / "out", project.path / "child"
    process = subprocess.Popen(
        [*EVALGATE, "run", "--out", out], cwd=project.path, env=project.env, stdout=subprocess.DEVNULL
    )
    wait_until(child.exists)
    process.send_signal(stop)
    assert process.wait(60) == code
    wait_until(lambda: is_gone(child.read_text()))
    assert json.loads((out / "run.json").read_text())["verdict"] == "error"
    assert code != 130 or b"<error" in (out / "junit.xml").read_bytes()

    with (out / "trials.jsonl").open("a") as trials:
        trials.write('{"case": "slow", "tri')
    resumed = project.evalgate("run", "--resume", out, "--out", out, folder=out)
    assert (resumed.code, resumed.statuses, len(resumed.trials)) == (0, {"quick": "pass", "slow": "pass"}, 2)
    assert (project.path / "calls").read_text().split() == ["quick", "slow", "slow"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_calibration_ends_its_judge(project, stop):
    project.suite(CASES, AGENT, judge={"provider": {"python": "judge:rule"}})
    project.write("judge.py", "import agent\ndef rule(*_, **__): agent.answer('slow')")
    project.write("rows.csv", "input,output,criterion,label\na,b,c,pass")
    child = project.path / "child"
    process = subprocess.Popen(
        [*EVALGATE, "calibrate", "rows.csv"], cwd=project.path, env=project.env, stderr=subprocess.PIPE, text=True
    )
    wait_until(child.exists)
    process.send_signal(stop)
    assert (process.communicate(timeout=60)[1].strip(), process.returncode) == ("error: interrupted", 130)
    wait_until(lambda: is_gone(child.read_text()))


# As pydantic does with an interrupt that comes while it builds a validator.
SIGNALLED_INSIDE_A_LIBRARY = """
    import signal, sys
    from evalgate.cli import main

    moment, stop = sys.argv.pop(1), int(sys.argv.pop(1))

    def library(event, args):
        if event in ("import", "open") and str(args[0]).endswith(moment):
            try:
                signal.raise_signal(stop)
            except KeyboardInterrupt:
                raise ValueError("the library's own error") from None

    sys.addaudithook(library)
    main()
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("moment", ["pydantic", "cases.yaml"])
def test_a_signal_that_a_library_turns_into_its_own_error_is_still_an_interruption(project, moment, stop):
    script = project.suite(CASES).write("signalled.py", SIGNALLED_INSIDE_A_LIBRARY)
    command = [sys.executable, script, moment, str(stop.value), "run"]
    done = subprocess.run(command, cwd=project.path, env=project.env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "error: interrupted\n")


def test_resume_redoes_errors_only_and_is_no_way_round_the_rules(project):
    cases = [*CASES, {"name": "wrong", "run": {"prompt": "x"}, "expect": {"contains": "y"}}]
    baseline = project.suite(cases).run()
    agent = """
        import os
        def answer(prompt):
            return (None if prompt == "slow" else prompt) if "EXPIRED_KEY" in os.environ else "slow y"
    """
    first = project.suite(cases, agent).run("--baseline", baseline.folder, env={"EXPIRED_KEY": "1"})
    assert "pass it with --baseline" in project.run("--resume", first.folder).stderr
    assert project.run("--resume", first.folder, "quick").code == 2
    resumed = project.run("--resume", first.folder, "--baseline", baseline.folder)
    assert (first.code, resumed.code, resumed.statuses) == (3, 1, {"quick": "pass", "slow": "pass", "wrong": "fail"})
    project.suite(CASES)
    assert "has changed" in project.run("--resume", first.folder, "--baseline", baseline.folder).stderr


# Its first answer is wrong. Meanwhile it puts a folder in the place of one of the run's files.
BLOCKS_A_FILE = """
    import os, pathlib
    def answer(prompt):
        with open("calls", "a") as calls: calls.write(prompt)
        if blocked := os.environ.get("BLOCKED"):
            if len(pathlib.Path("calls").read_text()) == 1:
                pathlib.Path(blocked).unlink(missing_ok=True)
                os.mkdir(blocked)
                return "wrong"
        return "right"
"""


@pytest.mark.parametrize("prompts", ["a", "abc"])
def test_a_trial_that_cannot_be_stored_stops_the_run_and_its_miss_outlasts_a_resume(project, prompts):
    cases = [{"name": prompt, "run": {"prompt": prompt}, "expect": {"contains": "right"}} for prompt in prompts]
    project.suite(cases, BLOCKS_A_FILE, concurrency=1)
    first = project.evalgate("run", "--out", "out", env={"BLOCKED": "out/trials.jsonl"})
    assert (first.code, "cannot write out/trials.jsonl" in first.text) == (3, True)
    assert (project.path / "calls").read_text() == "a"
    (project.path / "out/trials.jsonl").rmdir()
    (project.path / "out/trials.jsonl").touch()
    resumed = project.run("--resume", "out", env={"BLOCKED": "out/trials.jsonl"})
    assert (resumed.code, resumed.statuses["a"], (project.path / "calls").read_text()) == (1, "fail", prompts)


def test_a_trial_is_stored_before_it_is_announced(project):
    script = """
        import os, pathlib
        from evalgate.cli import main
        from evalgate.reports.console import Console

        def on_print(self, line):
            if "[1/" in line:
                os._exit(pathlib.Path("out/trials.jsonl").read_text().count("\\n"))

        Console.print = on_print
        main()
    """
    command = [sys.executable, project.suite(CASES[:1]).write("watching.py", script), "run", "--out", "out"]
    done = subprocess.run(command, cwd=project.path, env=project.env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")


def test_a_folder_that_cannot_be_made_is_exit_3_before_any_call(project):
    project.suite(CASES[:1], AGENT).write("file", "")
    result = project.evalgate("run", "--out", "file/out")
    assert (result.code, "Not a directory" in result.text, "Traceback" in result.text) == (3, True, False)
    assert not (project.path / "calls").exists()


def test_a_report_that_cannot_be_written_turns_the_others_red(project):
    project.suite(CASES[:1]).write("file", "")
    result = project.run("--junit", "file/junit.xml")
    assert (result.code, result.run["verdict"]) == (3, "error")
    assert "cannot write file/junit.xml" in result.run["reasons"][0]["message"]
    assert b"<error" in (result.folder / "junit.xml").read_bytes()


@pytest.mark.parametrize("limit", [100, 4000, 20_000])
def test_a_full_disk_is_exit_3_with_the_cause_and_nothing_green(project, limit):
    resource = pytest.importorskip("resource")
    project.suite([{**CASES[0], "name": f"c{n}"} for n in range(30)])
    done = subprocess.run(
        [sys.executable, "-B", *EVALGATE[1:], "run", "--out", "out"],  # Python would cache bytecode that is cut short
        cwd=project.path,
        env=project.env,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    text = done.stdout + done.stderr
    assert (done.returncode, "File too large" in text, "Traceback" in text) == (3, True, False)
    assert all(json.loads(path.read_text())["verdict"] == "error" for path in project.path.glob("out/run.json"))


@pytest.mark.parametrize(
    "content", [None, "{", '{"format": 1}', '{"format": 99, "id": "a", "suite": "evals", "started": 0}']
)
def test_a_baseline_that_cannot_be_read_is_an_error(project, content):
    if content:
        project.write("base/run.json", content)
    result = project.suite(CASES).run("--baseline", "base")
    assert (result.code, "Traceback" in result.text) == (3, False)


def test_reusing_a_folder_leaves_no_stale_case_and_keeps_the_user_s_files(project):
    project.write("out/cases/mine.json", "{}")
    project.suite(CASES[:1], "def answer(prompt): return 'no'").evalgate("run", "--out", "out")
    assert (project.path / "out/cases/quick.json").exists()
    assert project.suite(CASES[:1]).evalgate("run", "--out", "out").code == 0
    assert [path.name for path in (project.path / "out/cases").iterdir()] == ["mine.json"]


@pytest.mark.parametrize("flags", [["--trials", "0"], ["--no-such-flag"], ["--config", ""]])
def test_a_bad_flag_leaves_no_green_report(project, flags):
    outputs = ["--out", "out", "--junit", "j.xml"]
    assert project.suite(CASES).evalgate("run", *outputs).code == 0
    result = project.evalgate("run", *flags, *outputs)
    assert (result.code, flags[0] in result.stderr, (project.path / "out/run.json").exists()) == (2, True, False)
    assert "<error" in (project.path / "j.xml").read_text()


def test_a_job_summary_that_cannot_be_written_turns_the_run_red(project):
    result = project.suite(CASES).run(env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "absent/summary.md"})
    assert (result.code, result.run["verdict"], "::error title=" in result.stdout) == (3, "error", True)
