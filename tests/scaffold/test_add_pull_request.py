"""`evalgate add --pull-request`, against the loopback GitHub."""

import pytest

from support.github_server import GitHubServer

REVIEWER = """
import json
from pathlib import Path

def answer(prompt, workspace):
    event = json.loads(Path(workspace, "event.json").read_text())
    return f"{event['action']} {event['pull_request']['number']} {Path(workspace, 'pull_request.diff').read_text()}"
"""


@pytest.fixture
def github():
    with GitHubServer() as github:
        github.repo.push({"app.py": "safe()\n"})
        github.repo.open({"app.py": f"eval(text)\nkey = '{github.token}'  # ada@example.com\n"})
        yield github


@pytest.fixture
def add(project, github):
    project.suite("", REVIEWER)

    def add(reference, *args, token=github.token):
        environ = {"GITHUB_API_URL": github.url, "GH_TOKEN": token}
        return project.evalgate("add", "--pull-request", reference, "--expect", *args, env=environ)

    return add


@pytest.mark.parametrize("reference", ["acme/shop#1", "https://github.example/acme/shop/pull/1/files"])
def test_the_agent_finds_the_event_and_the_diff_in_its_workspace(project, add, reference):
    added = add(reference, "contains: [opened 1, '+eval(text)', \"key = '***'\"]")
    assert (added.code, "personal data: an email address" in added.stderr) == (0, True)
    assert project.run().statuses == {"acme_shop_1": "pass"}


@pytest.mark.parametrize(
    ("reference", "check", "complaint"),
    [
        ("acme/shop#2", "contains: x", "cannot read acme/shop#2"),
        ("acme/..#1", "contains: x", "expected a pull request as OWNER/REPO#N"),
        ("acme/shop#1", "contans: x", "did you mean `contains`"),
    ],
)
def test_nothing_is_written_on_a_fault(project, add, reference, check, complaint):
    result = add(reference, check)
    assert (result.code, complaint in result.stderr) == (2, True)
    assert [path.name for path in (project.path / "evals").iterdir()] == ["cases.yaml"]


def test_with_no_token_it_asks_as_anybody_may(add, github):
    assert "GH_TOKEN" in add("acme/shop#1", "contains: x", token="").stderr
    assert [request.headers["Authorization"] for request in github.requests] == [None]
