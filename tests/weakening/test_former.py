"""A config that is moved, copied or renamed is still compared with what it was."""

from pathlib import Path

import pytest

from evalgate.suite.loader import load_suite
from evalgate.weakening.comparison import compare_with
from support.revisions import revision

CASES = "[{name: c, run: {prompt: %s}, expect: {contains: %s}}]"
WORKFLOW = "jobs:\n  evals:\n    runs-on: ubuntu-latest\n"
BASE = {
    "evalgate.yaml": "evals: {name: shop, agent: 'a:b'}",
    "evals/cases.yaml": CASES % ("p", "refund"),
    "desk.yaml": "evals: {name: desk, agent: 'a:b', cases: evals/desk.yaml}",
    "evals/desk.yaml": CASES % ("q", "ticket"),
    "app.yaml": "port: 80",
    ".github/workflows/ci.yml": WORKFLOW,
}


def said(config, name, *, gone, prompt="p"):
    """What is listed once `config` is written, with a check rewritten, and the files that are `gone` are deleted."""
    files = {file: text for file, text in BASE.items() if file not in gone}
    files[config] = f"evals: {{name: {name}, agent: 'a:b', cases: new.yaml}}"
    files[Path(config).with_name("new.yaml").as_posix()] = CASES % (prompt, "x")
    comparison = compare_with(load_suite(Path(config), revision(files)), revision(BASE))
    return comparison and (comparison.former_name, [each.message for each in comparison.found])


@pytest.mark.parametrize("config", ["evalgate.yml", "other.yaml", "deep/evalgate.yaml", "app.yaml"])
@pytest.mark.parametrize(
    ("name", "gone"),
    [("shop", ["evalgate.yaml"]), ("store", ["evalgate.yaml"]), ("desk", ["evalgate.yaml", "desk.yaml"]), ("shop", [])],
)
def test_a_check_that_is_rewritten_in_the_move_is_listed(config, name, gone):
    assert said(config, name, gone=gone) == ("shop", ["`c`: `contains` was changed"])


def test_so_is_a_suite_that_takes_the_place_of_another():
    found = ["`c`: `prompt` was edited", "`c`: `contains` was changed"]
    assert said("other.yaml", "other", gone=["evalgate.yaml"], prompt="new") == ("shop", found)


@pytest.mark.parametrize("config", ["other.yaml", "app.yaml"])
@pytest.mark.parametrize(("name", "prompt"), [("nightly", "p"), ("shop", "new")])
def test_a_further_suite_weakens_nothing(config, name, prompt):
    assert said(config, name, gone=[".github/workflows/ci.yml"], prompt=prompt) is None


def test_a_local_baseline_follows_a_change_of_name(project):
    cases = [{"name": name, "run": {"prompt": name}, "expect": {"contains": name}} for name in "abcdefghij"]
    config = {"trials": 3, "thresholds": {"containment": 0.5}}
    baseline = project.suite(cases, name="shop", **config).run("--base")
    project.commit()
    project.suite(cases, "def answer(prompt): return prompt.strip('abc') or '?'", name="store", **config)
    result = project.run("--against", "HEAD", "--baseline", baseline.folder)
    assert (result.code, [reason["kind"] for reason in result.run["reasons"]]) == (1, ["regression"])
