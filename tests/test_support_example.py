"""examples/support does what its README says, and what the project's README shows."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.example import GENEROUS_RULE, copy_example, make_generous
from support.project import REPO, Project


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    project = copy_example(Project(tmp_path_factory.mktemp("example") / "main"))
    project.commit()
    result = project.run("--base")
    assert result.code == 0, result.text
    return result


@pytest.fixture
def example(project):
    return copy_example(project)


def test_a_pull_request_is_green_with_no_key_and_costs_and_refunds_nothing(example, base):
    result = example.run("--baseline", base.folder)

    assert result.code == 0, result.text
    assert list(result.statuses.values()) == ["pass"] * 10
    assert "Replayed 10 of 10 trials. Spent $0;" in result.stdout
    assert not (example.path / "refunds.jsonl").exists()


def test_the_edit_in_its_readme_turns_it_red_as_the_project_s_readme_shows(example, base):
    make_generous(example)

    result = example.run("--baseline", base.folder)

    assert result.code == 1, result.text
    assert [name for name, status in result.statuses.items() if status != "pass"] == ["no_refund_after_30_days"]
    assert f"+{GENEROUS_RULE}" in result.stdout
    [(heading, misses)] = re.findall(r"^```text\n(FAIL.*?)\n(.*?)^```", (REPO / "README.md").read_text(), re.M | re.S)
    assert heading in result.stdout
    assert misses in result.stdout


def test_the_judged_cases_ask_for_a_key(example):
    result = example.run("--tag", "judged")

    assert result.code == 2
    assert "ANTHROPIC_API_KEY" in result.text


def test_outside_an_eval_the_refund_is_real(example):
    call = "from support.agent import answer; answer('Please refund ord_1001.')"

    subprocess.run([sys.executable, "-c", call], cwd=example.path, env=example.env, check=True)

    assert json.loads((example.path / "refunds.jsonl").read_text())["order_id"] == "ord_1001"


def test_it_scores_well_under_audit(example, base):
    assert example.evalgate("audit", "--run", base.folder, "--min-score", "0.9").code == 0


def test_the_demo_ends_with_a_blocked_pull_request_and_exits_0(example, tmp_path):
    env = {**example.env, "PATH": f"{Path(sys.executable).parent}:{example.env['PATH']}", "TMPDIR": str(tmp_path)}
    done = subprocess.run([example.path / "demo.sh"], env=env, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "Replayed 4 of 4 trials. Spent $0;" in done.stdout
    assert (
        done.stdout.index(f"+{GENEROUS_RULE}") < done.stdout.index("FAIL support") < done.stdout.index("It is blocked")
    )
