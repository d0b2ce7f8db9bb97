"""`watch` through the real command."""

import json
import shutil
import sys

import pytest

from support.model_server import ModelServer, verdict

AGENT = """
    import os
    open("calls", "a").write("import\\n")

    def answer(prompt):
        open("calls", "a").write(prompt + "\\n")
        if prompt == os.environ.get("NO_KEY_FOR"):
            raise RuntimeError("down")
        reply = open("prompts/style.txt").read() + prompt + os.environ.get("SHOP_TOKEN", "")
        return {"output": reply, "cost_usd": 1}
"""
OPENAI = {"provider": "openai", "api_key_env": "OPENAI_API_KEY"}


def case(name, expect=None, **keys):
    return {"name": name, "run": {"prompt": name}, "expect": expect or {"contains": f"Dear {name}"}, **keys}


CASES = [case("ann"), case("bob")]


class Repository:
    def __init__(self, project):
        self.project = project

    def base(self, cases=CASES, env=None, **config):
        self.project.write("prompts/style.txt", "Dear ")
        self.project.suite(cases, AGENT, watch=["prompts/**", "$MODEL"], **config)
        self.main = self.project.run("--base", env=env)
        return self.main

    def change(self, *flags, cases=None, env=None):
        """Runs against the base run, and notes what the agent was asked."""
        if cases:
            self.project.write("evals/cases.yaml", json.dumps(cases))
        calls = self.project.write("calls", "")
        result = self.project.run("--baseline", self.main.folder, *flags, env=env)
        result.calls = set(calls.read_text().split())
        return result


@pytest.fixture
def repo(project):
    return Repository(project)


def test_an_unrelated_change_does_not_start_the_agent_and_every_report_says_so(project, repo):
    repo.base(trials=2)
    project.write("README.md", "New.")
    result = repo.change()
    assert (result.code, result.calls, result.statuses) == (0, set(), {"ann": "pass", "bob": "pass"}), result.text
    reports = [(result.folder / name).read_text() for name in ("summary.md", "junit.xml", "report.html")]
    assert all("were reused for 2 of 2 cases (4 trials)" in text for text in [" ".join(result.text.split()), *reports])
    for name, each in result.cases.items():
        assert (each["agent_spend"]["calls"], each["agent_spend"]["cost_usd"]) == (0, 0)
        assert each["history"] | {"usage": {}} == repo.main.cases[name]["history"]
    dry = project.evalgate("run", "--dry", "--json", "--baseline", repo.main.folder)
    assert json.loads(dry.stdout)["agent_calls"] == 0


def test_the_agent_s_interpreter_need_not_be_installed(project, repo):
    (python := project.path.parent / "python").symlink_to(sys.executable)
    assert repo.base(agent={"python": "agent:answer", "interpreter": str(python)}).code == 0
    python.unlink()
    assert repo.change().code == 0


def test_a_played_user_s_conversation_is_reused_until_its_code_changes(project, repo):
    source = "def speak(goal, messages):\n    return None if messages else 'ann'\n"
    project.write("people.py", source)
    played = {"name": "talk", "user": {"python": "people:speak"}, "expect": {"contains": "Dear ann"}}
    assert repo.base([played]).code == 0, repo.main.text
    same = repo.change()
    project.write("people.py", source.replace("ann", "bob"))
    edited = repo.change()
    assert (same.code, same.calls, edited.code, edited.calls) == (0, set(), 1, {"import", "bob"})


def test_a_watched_change_is_run_and_blocked(project, repo):
    repo.base()
    project.write("prompts/style.txt", "Oi ")
    result = repo.change()
    assert (result.code, result.calls) == (1, {"import", "ann", "bob"})
    assert "there is a change in `prompts/**`" in " ".join(result.text.split())


@pytest.mark.parametrize("flag", ["--base", "--live"])
def test_some_runs_are_always_live(repo, flag):
    repo.base()
    assert repo.change(flag).calls == {"import", "ann", "bob"}


def test_only_new_and_edited_cases_and_further_trials_call_the_agent(repo):
    repo.base([*CASES, case("cat"), case("dan"), case("eve")])
    renamed, edited = {**case("ann"), "name": "anna"}, {**case("bob"), "run": {"prompt": "bobby"}}
    result = repo.change(
        cases=[renamed, edited, case("cat", trials=2), case("dan", timeout=9), case("eve"), case("new")]
    )
    assert (result.code, result.calls) == (0, {"import", "bobby", "cat", "dan", "new"}), result.text
    assert {name: each["reused"] for name, each in result.cases.items() if each["reused"]} == {
        "anna": 1,
        "cat": 1,
        "eve": 1,
    }


def test_a_reused_reply_meets_today_s_checks(repo):
    repo.base()
    result = repo.change(cases=[case("ann", {"contains": "Yours"}), case("bob")])
    assert (result.code, result.calls, result.statuses) == (1, set(), {"ann": "fail", "bob": "pass"})


def test_a_miss_of_the_baseline_s_stays_a_miss(repo):
    repo.base([case("ann", {"contains": "Yours", "gate": True}), case("bob")])
    result = repo.change()
    assert (result.code, result.calls, result.statuses["ann"]) == (1, set(), "fail")


def test_an_errored_trial_is_run_again(repo):
    repo.base(env={"NO_KEY_FOR": "ann"})
    result = repo.change()
    assert (result.code, result.calls) == (0, {"import", "ann"})


def test_a_masked_reply_cannot_hide_its_secret_from_a_check(repo):
    leaky = {"SHOP_TOKEN": "sk-0123456789"}
    repo.base(env=leaky)
    result = repo.change(cases=[case("ann", {"not_contains": "sk-"})], env=leaky)
    assert (result.code, result.calls) == (1, {"import", "ann"})


def test_a_conversation_that_was_stopped_is_reused_only_under_the_same_checks(repo):
    def talk(first):
        return [
            {
                "name": "talk",
                "turns": [
                    {"run": {"prompt": "ann"}, "expect": first},
                    {"run": {"prompt": "bob"}, "expect": {"contains": "bob"}},
                ],
            }
        ]

    repo.base(talk({"contains": "Yours", "stop": True}))
    same, mended = repo.change(), repo.change(cases=talk({"contains": "Dear", "stop": True}))
    assert (same.code, same.calls) == (1, set())
    assert (mended.code, mended.calls) == (0, {"import", "ann", "bob"})


def test_a_custom_check_runs_again_and_on_a_live_agent_if_it_may_read_state(project, repo):
    project.write("checks.py", "def fine(output):\n    return True\n")
    project.write("setups.py", "def shop():\n    yield\n")
    custom = {"python": "checks:fine"}
    with_files = {**case("bob", custom), "run": {"prompt": "bob", "files": {"a.txt": ""}}}
    repo.base(
        [
            case("ann", custom),
            with_files,
            case("cat", custom, fixture="setups:shop"),
            case("dan", fixture="setups:shop"),
        ]
    )
    assert repo.change().calls == {"import", "bob", "cat"}
    project.write("setups.py", "def shop():\n    yield  # edited\n")
    project.write("checks.py", "def fine(output):\n    return 'ann' not in output\n")
    result = repo.change()
    assert (result.code, result.calls, result.statuses["ann"]) == (1, {"import", "bob", "cat", "dan"}, "fail")


@pytest.mark.parametrize("content", [None, b"", b"{]\n", b'{"case": "ann"}\n{"case": "bob"}\n'])
def test_a_damaged_or_missing_file_means_a_live_run_that_says_so(repo, content):
    trials = repo.base().folder / "trials.jsonl"
    trials.unlink() if content is None else trials.write_bytes(content)
    result = repo.change()
    assert (result.code, result.calls) == (0, {"import", "ann", "bob"}), result.text
    assert "missing or damaged" in " ".join(result.text.split())


def test_a_graded_run_does_not_pass_its_old_replies_off_as_today_s_agent_s(project, repo):
    old = repo.base().folder
    project.write("prompts/style.txt", "Oi ")
    repo.main = project.run(old, command="grade")
    assert repo.change().code != 0


def test_the_baseline_s_verdicts_need_no_key_and_a_new_criterion_is_never_green_without_one(project, repo):
    with ModelServer() as server:
        repo.base([case("ann", {"judge": "Polite."})], env=server.env, judge=OPENAI)
        server.requests.clear()
        server.respond = lambda _: verdict("fail")
        same = repo.change("--no-cache", env={**server.env, "OPENAI_API_KEY": ""})
        assert (same.code, same.cases["ann"]["judge_spend"]["calls"]) == (0, 0), same.text
        edited = [case("ann", {"judge": "Brief."})]
        keyless = repo.change(cases=edited, env={**server.env, "OPENAI_API_KEY": ""})
        assert (keyless.code, "OPENAI_API_KEY is blank" in keyless.text) == (3, True)
        assert (repo.change(env=server.env).code, len(server.requests)) == (1, 1)


def test_shards_make_a_baseline_and_reuse_one(project, repo):
    def merged(*flags):
        shards = [project.run("--shard", f"{index}/2", *flags).folder for index in (1, 2)]
        return project.run(*shards, command="merge")

    repo.base()
    main = merged("--base")
    calls = project.write("calls", "")
    result = merged("--baseline", main.folder)
    assert (result.code, calls.read_text()) == (0, ""), result.text
    assert "reused for 2 of 2 cases" in (result.folder / "summary.md").read_text()


def test_shards_of_two_agents_make_no_baseline_to_reuse(project, repo):
    repo.base()
    second = project.run("--shard", "2/2", "--base", env={"MODEL": "other"}).folder
    repo.main = project.run(project.run("--shard", "1/2", "--base").folder, second, command="merge")
    assert repo.change().calls == {"import", "ann", "bob"}


def test_a_resumed_run_keeps_what_it_reused_and_refuses_another_agent(project, repo):
    data = project.write("prompts/data.bin", "one")
    repo.base()
    first = repo.change(cases=[*CASES, case("new")], env={"NO_KEY_FOR": "new"})
    resumed = repo.change("--resume", first.folder)
    assert (first.code, resumed.code, resumed.calls) == (3, 0, {"import", "new"}), resumed.text
    assert [each["reused"] for each in resumed.cases.values()] == [1, 1, 0]
    data.write_text("two")
    refused = repo.change("--resume", first.folder)
    assert (refused.code, "`prompts/**`" in refused.text) == (2, True)


def test_a_pattern_that_matches_no_file_is_exit_2(project, repo):
    repo.base()
    shutil.rmtree(project.path / "prompts")
    result = repo.change()
    assert (result.code, "selects no file" in result.text, result.calls) == (2, True, set())


@pytest.mark.parametrize("thresholds", [{}, {"containment": 0.9, "custom": 0.9}])
def test_under_block_on_regression_only_the_baseline_s_own_misses_are_excused(project, repo, thresholds):
    def cases(wanted):
        return [case("ann", {"contains": wanted}), case("bob", {"python": "checks:fine"}, trials=2), case("cat")]

    checks = "def fine(output, trial):\n    return trial == 1\n"
    project.write("checks.py", checks)
    repo.base(cases("Yours"), block_on="regression", thresholds=thresholds)
    same = repo.change()
    assert (same.code, same.calls) == (0, set()), same.text

    project.write("checks.py", checks.replace("== 1", "== 0"))
    stricter = repo.change()
    project.write("checks.py", checks)
    edited = repo.change(cases=cases("Regards"))
    for result, name in (stricter, "bob"), (edited, "ann"):
        assert (result.code, result.calls, result.cases[name]["blocking"]) == (1, set(), True), result.text
