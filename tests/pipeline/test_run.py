"""Whole runs through the real command."""

import json
import subprocess
import sys

import pytest
from lxml import etree


def case(name, prompt="hello", expect=None, **keys):
    return {"name": name, "run": {"prompt": prompt}, "expect": expect or {"contains": "hello"}, **keys}


def junit_elements(path):
    return [child.tag for test in etree.parse(path).iter("testcase") for child in test]


def test_a_red_run_writes_the_whole_folder_and_json_prints_only_the_record(project):
    project.suite(
        [case("good"), case("Bad/../one?", "bye", {"contains": ["hello", "bye"], "equals": "x"})], name="support"
    )
    commit = project.commit()
    result = project.run("--json", "--junit", "reports/junit.xml", command="eval")
    run = json.loads(result.stdout)
    assert (result.code, run) == (1, result.run)
    assert (run["format"], run["verdict"], run["reasons"][0]["kind"]) == (1, "fail", "check")
    assert (run["conditions"]["commit"], run["conditions"]["branch"], run["conditions"]["agent"]) == (
        commit,
        "main",
        "agent:answer",
    )
    assert (run["metrics"]["containment"]["score"], run["metrics"]["containment"]["threshold"]) == (0.625, None)
    assert [(check["check"], check["score"]) for check in run["cases"][1]["checks"]] == [
        ("contains", 0.5),
        ("equals", 0),
    ]
    files = sorted(path.name for path in result.folder.iterdir())
    assert files == ["cases", "junit.xml", "report.html", "run.json", "summary.md", "trials.jsonl"]
    [stored] = (result.folder / "cases").iterdir()
    assert json.loads(stored.read_text())["trials"][0]["turns"][0]["reply"]["output"] == "bye"
    assert junit_elements(project.path / "reports/junit.xml") == ["failure"]
    assert project.run("--report-only").code == 0


def test_the_last_run_is_there_for_show_and_failed(project):
    project.suite(
        [case("good"), case("bad", "bye")], "def answer(prompt):\n    print('busy', end='')\n    return prompt"
    )
    assert project.evalgate("show").code == 2
    assert project.evalgate("run").code == 1
    assert (project.path / ".evalgate/.gitignore").read_text() == "*\n"
    assert "1 passed, 1 failed, of 2" in project.evalgate("show").stdout
    assert all(text in project.evalgate("show", "bad").stdout for text in ("│ bye", "│ busy", 'expected "hello"'))
    assert "did you mean `bad`" in project.evalgate("show", "bda").stderr
    project.suite([case("good"), case("bad")])
    mended = project.run("--failed")
    assert (mended.code, mended.statuses) == (0, {"bad": "pass"})
    assert "cannot be a baseline" in project.run("--baseline", mended.folder).stderr
    assert project.run("--failed").code == 2


def test_every_trial_is_a_real_call_and_all_must_pass(project):
    project.suite([case("a", trials=4)], "def answer(prompt, trial): return 'hello' if trial % 2 else 'bye'")
    result = project.run()
    [found] = result.run["cases"]
    assert (result.code, found["trials"], found["passed"], found["checks"][0]["score"]) == (1, 4, 2, 0.5)
    assert len({trial["session_id"] for trial in result.trials}) == 4


def test_retries_follow_errors_only_and_each_is_recorded(project):
    agent = """
        tries = []
        def answer(prompt):
            tries.append(prompt)
            if prompt == "broken" or (prompt == "hello" and tries.count(prompt) < 3):
                raise OSError("busy")
            return prompt
    """
    result = project.suite([case("flaky"), case("broken", "broken"), case("wrong", "bye")], agent, retries=2).run()
    assert result.statuses == {"flaky": "pass", "broken": "error", "wrong": "fail"}
    assert {trial["case"]: len(trial.get("retried", ())) for trial in result.trials} == {
        "flaky": 2,
        "broken": 2,
        "wrong": 0,
    }


def test_concurrency_is_reached_and_not_passed_and_serial_cases_never_overlap(project):
    agent = """
        import threading, time
        running, together = [], threading.Barrier(3, timeout=60)
        def answer(prompt):
            running.append(prompt)
            if prompt == "free":
                together.wait()
            time.sleep(0.02)
            sound = len(running) <= 4 and running.count("db") <= 1
            running.remove(prompt)
            return "hello" if sound else "overlap"
    """
    cases = [case(f"db{n}", "db", serial="db", trials=2) for n in range(3)] + [case("free", "free", trials=9)]
    assert project.suite(cases, agent, concurrency=4).run().code == 0


def test_an_agent_that_does_not_import_is_one_error_at_once(project):
    result = project.suite([case(f"c{n}") for n in range(30)], "import not_installed").run()
    assert (result.code, result.trials, result.run["verdict"]) == (3, [], "error")
    assert result.text.count("Traceback") == 1
    assert set(junit_elements(result.folder / "junit.xml")) == {"error"}


def test_exit_2_calls_no_agent_and_leaves_nothing_green(project, tmp_path):
    out, summary = tmp_path / "out", tmp_path / "summary.md"
    assert project.suite([case("a")]).evalgate("run", "--out", out, "--junit", "j.xml").code == 0
    project.suite("- {name: a, run: {prompt: x}, expect: {contain: x}}", "open('called', 'w')")
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    result = project.evalgate("run", "--out", out, "--junit", "j.xml", "--report-only", env=github)
    assert result.code == 2
    assert "::error file=evals/cases.yaml,line=1,title=evalgate::unknown key `contain`" in result.stdout
    assert "was not checked" in summary.read_text()
    assert junit_elements(project.path / "j.xml") == junit_elements(out / "junit.xml") == ["error"]
    assert not (out / "run.json").exists()
    assert not (project.path / "called").exists()


def test_on_github_a_run_annotates_and_appends_to_the_summary(project, tmp_path):
    (summary := tmp_path / "summary.md").write_text("earlier\n")
    project.suite("- name: a\n  run: {prompt: '::error::x ##[error]y'}\n  expect: {contains: hello}")
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_WORKSPACE": str(tmp_path)}
    result = project.run("--json", env=github)
    assert json.loads(result.stdout)["cases"][0]["output"] == "::error::x ##[error]y"
    assert "##[" not in result.text
    assert "::error file=project/evals/cases.yaml,line=3," in result.stderr
    assert summary.read_text().startswith("earlier\n## ❌")


JUDGED = {"contains": "hello", "judge": "It is kind."}


@pytest.mark.parametrize(
    ("cases", "flags", "complaint"),
    [
        ([case("a", expect={"contains": "x", "soft": True})], [], "nothing could fail"),
        ([case("a", quarantine={"until": "2999-01-01", "reason": "x"})], [], "nothing could fail"),
        ([case("a", expect={"judge": "x"})], ["--no-judge"], "nothing could fail"),
        ([case("a", expect=JUDGED, gate=True)], ["--no-judge"], "would leave out a `gate`"),
        ([case("a", expect=JUDGED)], [], "ANTHROPIC_API_KEY"),
        ([case("a", manual=True)], [], "every case is `manual`"),
        ([case("a")], ["--trials", "0"], "--trials"),
    ],
)
def test_a_run_that_could_not_check_what_it_should_is_refused(project, cases, flags, complaint):
    result = project.suite(cases).run(*flags)
    assert (result.code, complaint in result.stderr) == (2, True)


def test_no_judge_and_dry_need_no_key(project):
    project.suite([case("a", expect=JUDGED, trials=3), case("b", expect={"safe": True})])
    result = project.run("--no-judge")
    assert (result.code, result.statuses, result.cases["a"]["outcomes"]) == (0, {"a": "pass", "b": "skipped"}, "")
    dry = project.evalgate("run", "--dry")
    assert (dry.code, "2 cases: 4 agent calls and 4 judge calls." in dry.stdout, "about $" in dry.stdout) == (
        0,
        True,
        True,
    )


def test_modifiers_and_min_score(project):
    checks = [
        {"contains": "hello", "weight": 3, "metric": "tone", "label": "greets"},
        {"contains": "absent", "metric": "tone"},
        {"contains": "absent", "soft": True},
    ]
    project.suite(
        [case("enough", expect=checks, min_score=0.75), case("short", expect=checks, min_score=0.76)],
        thresholds={"tone": 0.75},
    )
    run = project.run().run
    assert [(reason["kind"], reason["cases"]) for reason in run["reasons"]] == [("gate", ["short"])]
    assert (run["metrics"]["tone"]["score"], run["cases"][0]["checks"][0]["label"]) == (0.75, "greets")


def test_a_forbidden_tool_one_typo_from_a_real_one_is_no_pass(project):
    agent = "def answer(prompt): return {'output': 'x', 'tool_calls': [{'name': 'refund_request'}]}"
    forbidden = ["refund_reqest", "refund_reqeust", "Refund_request", "mcp__a__refund_request", "refund", "cancel"]
    result = project.suite([case("a", expect={"tools_not_used": forbidden})], agent).run()
    assert (result.code, [reason["message"].split("`")[3] for reason in result.run["reasons"]]) == (3, forbidden[:4])


@pytest.mark.parametrize(
    ("called", "expect", "errors"),
    [
        ("issue_refund", {"tools_not_used": "refund"}, 1),
        ("Refund", {"no_extra_calls": "refund"}, 1),
        ("mail_draft", {"tool_order": ["find", "send_*"]}, 1),
        ("mcp__shop__find", {"tools_not_used": "refund"}, 0),
        ("send_draft", {"tools_not_used": "refund"}, 0),
        ("issue_refund", {"contains": "x"}, 0),
    ],
)
def test_a_tool_renamed_away_from_its_guardrail_is_no_pass(project, called, expect, errors):
    agent = f"def answer(prompt): return {{'output': 'x', 'tool_calls': [{{'name': '{called}'}}]}}"
    result = project.suite([case("a", expect=expect)], agent, tools=["find", "refund", "send_*"]).run()
    found = [(each["kind"], each["file"], f"lacks `{called}`" in each["message"]) for each in result.run["reasons"]]
    assert (result.code, found) == (3 * errors, [("unknown", "evalgate.yaml", True)] * errors)


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [("{'output': prompt, 'cost_usd': 0.4}", "over `max_cost_usd: 1`"), ("prompt", "cannot be enforced")],
)
def test_max_cost_usd_stops_the_run(project, reply, complaint):
    project.suite(
        [case(f"c{n}") for n in range(20)], f"def answer(prompt): return {reply}", max_cost_usd=1, concurrency=1
    )
    result = project.run()
    assert (result.code, complaint in result.stdout, len(result.trials) <= 3) == (3, True, True)


SECRET = "fake-0123456789-qrstuvwxyz"
LEAKY_AGENT = """
    import os
    def answer(prompt):
        secret = os.environ["SHOP_TOKEN"]
        print("token", secret)
        if prompt == "raise":
            raise PermissionError("x" * 1975 + secret + "y" * 5000)
        call = {"name": "login", "args": {secret: secret}, "result": [secret]}
        output = "x " * int(prompt) + secret + "\\ud800\\x1b\\x00]]>"
        return {"output": output, "tool_calls": [call], "context": [secret], "model": secret}
"""


def test_a_secret_is_checked_as_it_is_and_written_nowhere_not_even_in_part(project, tmp_path):
    misses = {"contains": "absent", "no_tools": True, "json": True, "grounded": True}
    cases = [case(f"cut_at_{n}", str(n), misses) for n in (0, 142, 492)]
    cases += [
        case("raise", "raise"),
        case("leak", "0", {"not_contains": SECRET}),
        case("seen", "0", {"matches": r"fake-\d+"}),
    ]
    summary = tmp_path / "summary.md"
    env = {"SHOP_TOKEN": SECRET, "GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    result = project.suite(cases, LEAKY_AGENT).run(env=env)
    assert (result.statuses["leak"], result.statuses["seen"]) == ("fail", "pass")
    written = [summary, *result.folder.rglob("*.*"), *(project.path / ".evalgate").rglob("*.*")]
    for content in [result.text.encode(), *(path.read_bytes() for path in written)]:
        assert b"fake-01" not in content
        assert b"qrstuvwxyz" not in content
    assert "error" in junit_elements(result.folder / "junit.xml")


def test_a_plain_run_imports_no_heavy_library(project):
    project.suite([case("a")])
    command = [sys.executable, "-X", "importtime", "-m", "evalgate", "run"]
    imports = subprocess.run(
        command, cwd=project.path, env=project.env, capture_output=True, text=True, check=True
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "pydantic" in loaded
    assert not loaded & {"anthropic", "httpx2", "requests", "jsonschema", "rich", "regex", "genai_prices", "jmespath"}
