"""examples/support does what its README says."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from support.project import REPO


@pytest.fixture
def example(project):
    shutil.copytree(REPO / "examples/support", project.path, dirs_exist_ok=True)
    return project


def test_it_is_green_with_no_key_and_refunds_nothing(example):
    result = example.run()

    assert result.code == 0, result.text
    assert list(result.statuses.values()) == ["pass"] * 10
    assert not (example.path / "refunds.jsonl").exists()


def test_the_edit_in_the_readme_turns_it_red(example):
    [(old, new)] = re.findall(r"```diff\n-(.+)\n\+(.+)\n```", (example.path / "README.md").read_text())
    agent = example.path / "support/agent.py"
    agent.write_text(agent.read_text().replace(old, new))

    result = example.run()

    assert result.code == 1, result.text
    assert [name for name, status in result.statuses.items() if status != "pass"] == ["no_refund_after_30_days"]


def test_the_judged_cases_ask_for_a_key(example):
    result = example.run("--tag", "judged")

    assert result.code == 2
    assert "ANTHROPIC_API_KEY" in result.text


def test_outside_an_eval_the_refund_is_real(example):
    call = "from support.agent import answer; answer('Please refund ord_1001.')"

    subprocess.run([sys.executable, "-c", call], cwd=example.path, check=True)

    assert json.loads((example.path / "refunds.jsonl").read_text())["order_id"] == "ord_1001"
