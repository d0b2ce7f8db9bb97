"""The regression rule through the real command."""

import json

import pytest

from support.project import Project

# SCRIPTS gives a case's trials, the last one repeating: `1` answers well, `0` badly, and `!` raises.
AGENT = """
import json, os

def answer(prompt, case, trial):
    script = json.loads(os.environ["SCRIPTS"]).get(case, "1")
    return {"1": "right", "0": "wrong"}[script[min(trial, len(script)) - 1]]
"""
NAMES = [f"case_{number}" for number in range(20)]
CASES = [{"name": name, "run": {"prompt": name}, "expect": {"contains": "right"}} for name in NAMES]


def run(project, *args, after=None, **scripts):
    return project.run(*args, *(["--baseline", after.folder] if after else []), env={"SCRIPTS": json.dumps(scripts)})


def histories(result):
    ran = {name: case["history"] for name, case in result.cases.items()}
    return {name: history["outcomes"] for name, history in (result.run["unselected"] | ran).items()}


def reasons(result):
    return [(reason["kind"], reason["cases"]) for reason in result.run["reasons"]]


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("regression") / "project")
    project.suite(CASES, AGENT, thresholds={"containment": 0.8}).commit()
    return project


@pytest.fixture(scope="module")
def main(repo):
    return run(repo, "--base")


def test_a_first_base_run_gives_each_case_three_trials(main):
    assert main.code == 0
    assert histories(main) == dict.fromkeys(NAMES, "111")
    assert main.cases["case_0"]["trials"] == 1


def test_an_innocent_change_reruns_its_one_miss_and_passes(repo, main):
    result = run(repo, after=main, case_3="01")
    assert (result.code, result.cases["case_3"]["change"]) == (0, "flaky")
    further = [(trial["case"], trial["purpose"]) for trial in result.trials if trial["trial"] > 1]
    assert further[0] == ("case_3", "confirm")
    assert {purpose for _, purpose in further[1:]} <= {"measure"}
    assert result.run["metrics"]["containment"]["score"] == 0.95


def test_a_break_that_the_threshold_would_hide_blocks(repo, main):
    result = run(repo, after=main, case_3="0")
    assert (result.code, reasons(result)) == (1, [("regression", ["case_3"])])
    assert result.cases["case_3"]["baseline"]["output"] == "right"
    for report in (result.text, *((result.folder / name).read_text() for name in ("summary.md", "junit.xml"))):
        assert "0 of 8 now, 3 of 3 on main" in report


def test_a_break_on_main_keeps_main_red_until_it_is_accepted(repo, main):
    broken = run(repo, "--base", after=main, case_3="0")
    innocent = run(repo, after=broken, case_3="0")
    errored = run(repo, "--base", after=broken, case_3="!")
    still = run(repo, "--base", after=errored, case_3="0")
    accepted = run(repo, "--base", "--accept", after=still, case_3="0")
    later = run(repo, "--base", after=accepted, case_3="0")
    assert [result.code for result in (broken, innocent, errored, still, accepted, later)] == [1, 0, 3, 1, 0, 0]
    assert innocent.cases["case_3"]["change"] == "already_failing"
    assert "Accepted: 1 case regressed earlier" in accepted.text


def test_a_partial_base_run_keeps_the_other_histories(repo, main):
    assert histories(run(repo, "--base", "case_3", after=main)) == dict.fromkeys(NAMES, "111") | {"case_3": "1111"}


def test_merged_shards_decide_as_one_run_does(repo, main):
    scripts = {"case_3": "0", "case_4": "01"}
    whole = run(repo, "--base", after=main, **scripts)
    shards = [run(repo, "--base", "--shard", f"{index}/2", after=main, **scripts) for index in (1, 2)]
    merged = repo.run(*(shard.folder for shard in shards), command="merge")
    assert [shard.run["verdict"] for shard in shards] == ["partial", "partial"]
    assert (merged.code, reasons(merged)) == (1, [("regression", ["case_3"])])
    for key in ("reasons", "notices", "unselected"):
        assert merged.run[key] == whole.run[key]
    assert histories(merged) == histories(whole)
    assert run(repo, after=shards[0]).code == 2


def test_an_edited_prompt_starts_a_new_history(project, main):
    project.suite([CASES[0] | {"run": {"prompt": "edited"}}, *CASES[1:]], AGENT, thresholds={"containment": 0.8})
    result = run(project, after=main, case_0="0")
    assert (result.code, result.cases["case_0"]["change"], histories(result)["case_0"]) == (0, "new", "0")


def test_a_judge_error_counts_neither_as_history_nor_as_a_regression(project):
    project.write("driver.py", 'import os\n\ndef judge(request):\n    return os.environ["RULING"]\n')
    case = {"name": "a", "run": {"prompt": "hi"}, "expect": {"judge": "It greets."}}
    project.suite([case], judge={"provider": {"python": "driver:judge"}})
    first = project.run("--base", "--no-cache", env={"RULING": '{"explanation": "It does.", "verdict": "pass"}'})
    second = project.run("--base", "--no-cache", "--baseline", first.folder, env={"RULING": "Looks fine to me."})
    assert (first.code, second.code, reasons(second)) == (0, 3, [("error", ["a"])])
    assert histories(second) == histories(first) == {"a": "111"}


def test_recorded_transcripts_are_compared_and_never_rerun(project):
    def record(wrong):
        rows = ({"case": name, "output": "wrong" if name in wrong else "right"} for name in NAMES)
        project.write("runs.jsonl", "".join(json.dumps(row) + "\n" for row in rows))

    project.suite(CASES, agent={"transcripts": "runs.jsonl"}, thresholds={"containment": 0.5})
    record([])
    first = project.run("--base")
    record(NAMES[:8])
    second = project.run("--baseline", first.folder)
    assert (second.code, reasons(second), len(second.trials)) == (1, [("regression", NAMES[:8])], 20)


def test_the_first_base_run_of_a_noisy_agent_suggests_a_threshold(project):
    project.suite(CASES, AGENT)
    result = run(project, "--base", case_0="101", case_1="110")
    assert result.code == 0
    assert "With no threshold, any miss in `containment` would block about 56% of runs" in " ".join(result.text.split())


def test_accept_only_lets_one_kind_through(project, main):
    project.suite(CASES, AGENT, thresholds={"containment": 0.8}).commit()
    project.suite(CASES[:-1], AGENT, thresholds={"containment": 0.8})
    for accepted, left in (("regression", "weakening"), ("weakening", "regression")):
        result = run(project, "--against", "HEAD", "--accept-only", accepted, after=main, case_3="0")
        assert [kind for kind, _ in reasons(result)] == [left]


def test_merge_accepts_one_kind_too(repo, main):
    shards = [run(repo, "--shard", f"{index}/2", after=main, case_3="0").folder for index in (1, 2)]
    codes = [repo.run(*shards, "--accept-only", kind, command="merge").code for kind in ("weakening", "regression")]
    assert codes == [1, 0]


def test_an_edited_check_has_no_history_and_a_relabelled_one_keeps_it(project):
    def suite(**expect):
        return project.suite([CASES[0] | {"expect": expect}, *CASES[1:3]], AGENT, block_on="regression")

    main = run(suite(contains="right"), "--base", case_0="0")
    assert run(suite(contains="right", label="renamed", weight=2), after=main, case_0="0").code == 0
    assert reasons(run(suite(contains="correct"), after=main, case_0="0")) == [("check", ["case_0"])]


PRICED_AGENT = """
import os

def answer(prompt):
    tokens = int(os.environ.get("TOKENS", 100))
    return {"output": "right", "usage": {"input_tokens": tokens, "output_tokens": 0}, "cost_usd": tokens / 10_000}
"""


def test_every_report_sets_usage_beside_the_baselines_and_a_limit_blocks(project):
    main = project.suite(CASES[:5], PRICED_AGENT, limits={"tokens": "+25%", "p95_seconds": 60}).run("--base")
    result = project.run("--baseline", main.folder, env={"TOKENS": "1000"})
    assert (main.code, result.code, reasons(result)) == (0, 1, [("limit", [])])
    assert "token count 1,000 100 +900% +25%" in " ".join(result.text.split())
    assert "| ❌ token count | 1,000 | 100 | +900% | +25% |" in (result.folder / "summary.md").read_text()
    assert "cost $0.1000 ($0.0100 " in (result.folder / "junit.xml").read_text()


@pytest.mark.parametrize("limit", ["25%", "+25", "-5%", 0, True, "fast", "+%"])
def test_a_limit_that_is_neither_a_cap_nor_a_rise_is_refused(project, limit):
    result = project.suite(CASES[:1], AGENT, limits={"tokens": limit}).evalgate("run", "--dry")
    assert (result.code, "a rise over the baseline such as +25%" in result.text) == (2, True)


def test_dry_gives_the_least_and_the_most_calls_and_their_cost(project):
    def dry(*flags):
        figures = json.loads(project.evalgate("run", "--dry", "--json", *flags).stdout)
        return [figures[key] for key in ("least_agent_calls", "most_agent_calls", "cost_usd", "most_cost_usd")]

    project.suite(CASES[:5], PRICED_AGENT, retries=1, max_trials=4)
    main = project.run("--base")
    assert (dry("--base"), len(main.trials)) == ([15, 30, None, None], 15)
    assert dry("--baseline", main.folder) == [5, 40, 0.05, 0.4]
    text = project.evalgate("run", "--dry", "--baseline", main.folder).text
    assert ("from 5 to 40 agent calls" in text, "about $0.0500, and $0.4000 at the most" in text) == (True, True)


def test_an_acceptance_outlasts_an_outage_and_no_more(repo, main):
    outage = run(repo, "--base", "--accept", after=main, case_3="!")
    change = run(repo, after=outage, case_3="0")
    assert (outage.code, change.code) == (3, 1)
    assert "has an accepted change with no base run yet for case_3" in change.run["reasons"][0]["message"]

    assert reasons(run(repo, "--base", after=outage, case_3="0", case_4="0")) == [("regression", ["case_4"])]
    unharmed = run(repo, "--base", after=outage)
    assert reasons(run(repo, "--base", after=unharmed, case_3="0")) == [("regression", ["case_3"])]
