import json
import re

import pytest

from evalgate.record.run import Selection
from evalgate.suite.loader import load_suite
from evalgate.suite.trees import Revision
from evalgate.weakening.comparison import compare_with

CONFIG = """\
evals:
  agent: agent:answer
  cases: evals/**/*.yaml
  trials: 2
  thresholds: {containment: 0.8, grounding: 0.9}
"""
CASES = """\
- name: refund
  tags: [smoke]
  min_score: 0.5
  run: {prompt: My order broke., attachments: note.txt}
  expect:
    - contains: [refund, 5 days]
    - contains_any: [sorry, apologies]
    - not_contains: [password]
      gate: true
    - tools_used: [{name: pay, args: {usd: 5}}]
      no_extra_calls: [pay]
    - max_tokens: 100
    - {grounded: true, at_least: 0.8}
    - judge: It is kind.
    - python: scorers:check
    - json_schema: schema.json
- name: row_${id}
  dataset: rows.csv
  run: {prompt: "${ask}"}
  expect: {equals: "${want}"}
- name: held
  quarantine: {until: 2027-01-01, reason: flaky}
  run: {prompt: Hello.}
  expect: {matches: Hi}
"""
FILES = {
    "evalgate.yaml": CONFIG,
    "evals/cases.yaml": CASES,
    "rows.csv": "id,ask,want\n1,Two and two?,4\n2,Three and two?,5\n",
    "note.txt": "It came in pieces.",
    "schema.json": '{"required": ["id"]}',
    "scorers.py": "def check(output):\n    return len(output) > 5\n",
}


@pytest.fixture
def changed(project, monkeypatch):
    """The weakenings after replacing some text, in whichever file holds it."""
    monkeypatch.chdir(project.path)

    def changed(old, new, files=FILES, skip_tags=()):
        assert sum(old in text for text in FILES.values()) == 1
        for name, text in FILES.items():
            project.write(name, text.replace(old, new, 1))
        base = Revision("base", project.path, files, lambda name: files[name].encode())
        return compare_with(load_suite(None), base, Selection(skip_tags=list(skip_tags)))

    return changed


@pytest.mark.parametrize(
    ("old", "new", "said", "place"),
    [
        ("containment: 0.8", "containment: 0.7", "was lowered", "evalgate.yaml:5"),
        ("containment: 0.8", "containment: 0.8, budget: 0.99", "got a threshold", "evalgate.yaml:5"),
        (", grounding: 0.9", "", "was removed", "evalgate.yaml:5"),
        ("trials: 2", "trials: 1", "`trials`", "evalgate.yaml:4"),
        ("trials: 2", "trials: 2\n  retries: 1", "`retries`", "evalgate.yaml:5"),
        ("trials: 2", "trials: 2\n  timeout: 500", "`timeout`", "evalgate.yaml:5"),
        ("trials: 2", "trials: 2\n  fixture: a:b", "`fixture`", "evalgate.yaml:5"),
        ("trials: 2", "trials: 2\n  regression: warn", "`regression`", "evalgate.yaml:5"),
        ("trials: 2", "trials: 2\n  weakening: warn", "`weakening`", "evalgate.yaml:5"),
        ("trials: 2", "trials: 2\n  judge_model: small", "`judge_model`", "evalgate.yaml:5"),
        ("trials: 2", "trials: 2\n  judge: {provider: {python: a:yes}}", "`judge.provider`", "evalgate.yaml:5"),
        ("agent:answer", "{transcripts: good.jsonl}", "another kind", "evalgate.yaml:2"),
        ("agent:answer", "{python: agent:answer, tool_error: .}", "`agent.tool_error`", "evalgate.yaml:2"),
        ("[smoke]", "[other]", "`tags`", "evals/cases.yaml:2"),
        ("min_score: 0.5", "min_score: 0.4", "`min_score`", "evals/cases.yaml:3"),
        ("min_score: 0.5", "min_score: 0.5\n  manual: true", "`manual`", "evals/cases.yaml:4"),
        ("min_score: 0.5", "min_score: 0.5\n  trials: 1", "`trials`", "evals/cases.yaml:4"),
        ("My order broke.", "Say refund.", "`prompt` was edited", "evals/cases.yaml:4"),
        ("in pieces", "whole", "`attachments` was edited", "evals/cases.yaml:4"),
        ("[refund, 5 days]", "[refund]", "`contains` was changed", "evals/cases.yaml:6"),
        *(
            ("5 days]", f"5 days]\n      {modifier}", "`contains` was changed", "evals/cases.yaml:6")
            for modifier in (
                "soft: true",
                "at_least: 0.5",
                "scope: conversation",
                "weight: 0.1",
                "metric: grounding",
                "exact: true",
            )
        ),
        (
            "    - max_tokens: 100\n",
            "    - max_tokens: 100\n    - {contains: e, weight: 9}\n",
            "outweighs",
            "evals/cases.yaml:13",
        ),
        ("apologies]", "apologies, the]", "`contains_any` was changed", "evals/cases.yaml:7"),
        ("gate: true", "gate: false", "no longer a gate", "evals/cases.yaml:8"),
        ("gate: true", "gate: true\n      exact: true", "`not_contains` was changed", "evals/cases.yaml:8"),
        ("{usd: 5}", "{}", "`tools_used` was changed", "evals/cases.yaml:10"),
        ("{usd: 5}}", "{usd: 5}, status: any}", "`tools_used` was changed", "evals/cases.yaml:10"),
        ("{usd: 5}}", "{usd: 5}}, pay", "lets more calls past", "evals/cases.yaml:10"),
        ("calls: [pay]", "calls: [other]", "`no_extra_calls` was changed", "evals/cases.yaml:11"),
        ("max_tokens: 100", "max_tokens: 101", "`max_tokens` was changed", "evals/cases.yaml:12"),
        ("    - max_tokens: 100\n", "", "`max_tokens` was removed", "evals/cases.yaml:1"),
        (", at_least: 0.8", "", "`grounded` was changed", "evals/cases.yaml:13"),
        ("It is kind.", "It is text.", "`judge` was changed", "evals/cases.yaml:14"),
        ("It is kind.", "It is kind.\n      choices: {a: 1, b: 1}", "`judge` was changed", "evals/cases.yaml:14"),
        ("> 5", "> 0", "code of `scorers:check`", "scorers.py:2"),
        ('["id"]', "[]", "`json_schema` was changed", "evals/cases.yaml:16"),
        ("two?,5", "two?,6", "`equals` was changed", "rows.csv:3"),
        ("2,Three and two?,5\n", "", "`row_2` was removed", "rows.csv:3"),
        ("2027-01-01", "2027-01-02", "`quarantine.until`", "evals/cases.yaml:22"),
        (
            "name: held\n  quarantine: {until: 2027-01-01",
            "name: kept\n  quarantine: {until: 2028-01-01",
            "`quarantine.until`",
            "evals/cases.yaml:22",
        ),
    ],
)
def test_weakenings_are_listed_on_their_lines(changed, old, new, said, place):
    comparison = changed(old, new)
    [found] = comparison.found
    assert said in found.message
    assert f"{found.file}:{found.line}" == place
    assert found.old != found.new
    assert (comparison.weakening, comparison.regression) == ("block", "block")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("containment: 0.8", "containment: 0.9"),
        ("containment: 0.8, ", ""),
        ("containment: 0.8", "containment: 0.8, budget: 1, similarity: 0.5"),
        ("trials: 2", "trials: 3\n  concurrency: 2\n  max_cost_usd: 1\n  name: renamed"),
        ("agent:answer", "better:answer"),
        ("name: refund", "name: money_back\n  description: Renamed."),
        ("[smoke]", "[smoke, money]"),
        ("min_score: 0.5", "min_score: 0.6\n  gate: true\n  trials: 2"),
        ("[refund, 5 days]", "\n        - 5 days   # reformatted\n        - 'refund'\n        - today"),
        ("[refund, 5 days]", "refund\n    - contains: 5 days\n      label: when"),
        ("[sorry, apologies]", "sorry\n      exact: true"),
        ("gate: true", "gate: true\n      scope: conversation"),
        ("{usd: 5}}", "{usd: 5, to: me}, times: 1}, find"),
        ("calls: [pay]", "calls: true"),
        ("My order broke.", '"My order broke.\\n"'),
        ("1,Two and two?,4\n2,Three and two?,5\n", "1,New?,x\n2,Two and two?,4\n3,Three and two?,5\n"),
        ("max_tokens: 100", "max_tokens: 99\n      safe: true"),
        ("at_least: 0.8", "at_least: 0.85"),
        ("def check(output):", "# Long enough.\ndef check( output ):"),
        ('{"required": ["id"]}', "required:\n  - id"),
        ("1,Two and two?,4\n2,Three and two?,5\n", "0,New?,x\n2,Three and two?,5\n7,Two and two?,4\n"),
        ("  quarantine: {until: 2027-01-01, reason: flaky}\n", ""),
    ],
)
def test_renaming_moving_reformatting_adding_and_tightening_are_not(changed, old, new):
    assert changed(old, new).found == []


def test_old_and_new_values_stand_side_by_side(changed):
    [found] = changed("[refund, 5 days]", "[refund]").found
    assert (found.old, found.new, found.case) == ('contains: ["refund", "5 days"]', 'contains: ["refund"]', "refund")


def test_a_tag_that_the_run_skips_takes_the_case_out(changed):
    assert len(changed("[smoke]", "[smoke, slow]", skip_tags=["slow"]).found) == 1


def test_moving_cases_to_another_file_and_respelling_the_config_changes_nothing(changed):
    moves = {"evals/cases.yaml": "evals/old/all.yaml", "evalgate.yaml": "evalgate.yml"}
    assert changed("trials", "trials", {moves.get(name, name): text for name, text in FILES.items()}).found == []


def test_a_base_with_no_suite_has_nothing_to_weaken_and_a_broken_one_proves_nothing(changed):
    assert changed("trials", "trials", {}) is None
    [found] = changed("trials", "trials", {**FILES, "evals/cases.yaml": "- nme: a"}).found
    assert "does not load" in found.message


def test_against_a_git_revision_whatever_is_selected_and_without_running_its_code(project):
    cases = [{"name": name, "run": {"prompt": name}, "expect": {"contains": name}} for name in ("one", "two")]
    project.suite(cases, "raise SystemExit('the old agent ran')").commit()
    project.suite(cases[:1], weakening="warn")
    blocked = project.run("one", "--against", "HEAD")
    assert (blocked.code, [reason["kind"] for reason in blocked.run["reasons"]]) == (1, ["weakening"])
    assert "the case `two` was removed" in blocked.stdout
    accepted = project.run("--against", "HEAD", "--accept")
    assert (accepted.code, len(accepted.run["weakenings"])) == (0, 2)
    unknown = project.run("--against", "--output=x")
    assert (unknown.code, "cannot read the revision" in unknown.stderr) == (2, True)


def test_what_main_gained_since_the_branch_left_it_was_not_removed(project):
    def listed():
        return re.findall("WEAKER .*", project.evalgate("run", "--dry", "--against", "main").stdout)

    cases = [{"name": name, "run": {"prompt": name}, "expect": {"contains": name}} for name in ("one", "two", "new")]
    project.suite(cases[:2]).commit()
    project.git("branch", "topic")
    tip = project.suite([cases[0], cases[2]]).commit()
    project.git("switch", "topic")
    head = project.commit("mine")
    assert listed() == []

    project.git("merge", "--no-commit", "main")
    assert listed() == []
    project.git("merge", "--abort")

    project.suite(cases[1:2])
    assert ["`one` was removed" in line for line in listed()] == [True]

    project.write(".git/shallow", f"{tip}\n{head}\n")
    assert ["no merge base with main" in line for line in listed()] == [True, True]


def test_moving_the_config_hides_nothing_when_the_baseline_knows_where_it_was(project):
    baseline = project.suite([{"name": "a", "run": {"prompt": "a"}, "expect": {"contains": "a"}}], trials=2).run()
    project.commit()
    project.write("moved.yaml", "evals: {agent: agent:answer}")
    result = project.run("-c", "moved.yaml", "--against", "HEAD", "--baseline", baseline.folder)
    assert (result.code, [each["message"] for each in result.run["weakenings"]]) == (1, ["`trials` was changed"])


def test_links_in_the_path_or_in_the_repository_change_nothing_and_dry_lists_what_it_finds(project, tmp_path):
    cases = [{"name": name, "run": {"prompt": name}, "expect": {"contains": name}} for name in ("one", "two")]
    project.suite(cases).write("evalgate.yaml", "evals: {agent: agent:answer, cases: linked.yaml}")
    (project.path / "linked.yaml").symlink_to("evals/cases.yaml")
    (tmp_path / "link").symlink_to(project.path)
    project.commit()
    project.write("evals/cases.yaml", json.dumps(cases[:1]))
    dry = project.evalgate("run", "--dry", "-c", tmp_path / "link/evalgate.yaml", "--against", "HEAD")
    assert (dry.stdout.count("WEAKER"), "the case `two` was removed" in dry.stdout) == (1, True)
