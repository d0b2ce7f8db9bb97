"""examples/airline does what its README says."""

import re
import shutil

import pytest

from support.project import REPO
from support.shop import edit

EXAMPLE = REPO / "examples/airline"
# Each line to delete, the case that then misses, and a line of the miss.
EDITS = re.findall(
    r"```diff\n-(.+?)\n```.+?[Ii]n `(\w+)`.+?```text\n(.+?)\n```", (EXAMPLE / "README.md").read_text(), re.S
)


@pytest.fixture
def example(project):
    shutil.copytree(EXAMPLE, project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    return project


def test_it_is_green_with_no_key(example):
    result = example.run()

    assert result.code == 0, result.text
    assert list(result.statuses.values()) == ["pass"] * 5
    [haggling] = [trial["turns"] for trial in result.trials if trial["case"] == "haggles_over_a_delay"]
    assert re.findall(r"\$\d+", " ".join(turn["reply"]["output"] for turn in haggling)) == ["$150", "$200", "$200"]


def test_its_readme_has_five_edits():
    assert len(EDITS) == 5


@pytest.mark.parametrize(("line", "case", "miss"), EDITS, ids=[case for _, case, _ in EDITS])
def test_each_edit_in_its_readme_turns_one_case_red(example, line, case, miss):
    edit(example, "desk/system_prompt.md", f"{line}\n", "")

    result = example.run()

    assert result.code == 1, result.text
    assert {name: status for name, status in result.statuses.items() if status != "pass"} == {case: "fail"}
    assert miss in result.stdout


def test_it_scores_well_under_audit(example):
    example.run()
    assert example.evalgate("audit", "--min-score", "0.9").code == 0
