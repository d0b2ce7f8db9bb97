import random
import traceback

import pytest

from evalgate.github import upload
from evalgate.github.artifacts import Name
from evalgate.github.client import GitHubError
from evalgate.github.upload import Uploader, is_enterprise_server
from support.github_server import SIGNATURE

NAME = Name("evals", "run")
FILES = {"run.json": b"{}", "cases/a.json": random.Random(1).randbytes(5000)}


@pytest.fixture
def send(server, github, project, tmp_path):
    for name, content in FILES.items():
        project.write(name, content)
    environ = server.environ(server.repo.push(), tmp_path / "runner")

    def send(days=None, **changes):
        return Uploader({**environ, **changes}, github.transport).upload(project.path, NAME, days)

    return send


def test_the_files_arrive_at_the_root_in_blocks(send, server, repo, monkeypatch):
    monkeypatch.setattr(upload, "BLOCK_BYTES", 400)
    assert send() == str(repo.artifacts[0].id)
    assert (repo.artifacts[0].name, repo.artifacts[0].files) == ("evalgate-evals.run", FILES)
    puts = server.asked("PUT")
    assert len(puts) > 11
    assert len({len(put.query["blockid"]) for put in puts[:-1]}) == 1
    assert not any("Authorization" in put.headers for put in puts)


def test_a_link_does_not_bring_another_file_along(send, repo, project, tmp_path):
    (project.path / "event.json").symlink_to(tmp_path / "runner/event.json")
    send()
    assert repo.artifacts[0].files == FILES


def test_a_taken_name_gets_a_number(send, repo, waits):
    send(), send(), send()
    assert [artifact.name for artifact in repo.artifacts] == [f"{NAME}", f"{NAME}.2", f"{NAME}.3"]
    assert waits == []


@pytest.mark.parametrize(("days", "expiry"), [(None, None), (5, "1970-01-06T00:16:40Z"), (400, "1970-04-01T00:16:40Z")])
def test_retention_is_capped_by_the_repository(send, server, days, expiry):
    send(days)
    assert server.asked("CreateArtifact")[0].json.get("expires_at") == expiry


@pytest.mark.parametrize("step", ["CreateArtifact", "PUT", "FinalizeArtifact"])
@pytest.mark.parametrize("status", [429, 503, None])
def test_each_step_is_retried(send, server, repo, step, status):
    server.fail(step, status, times=2)
    send()
    assert repo.artifacts[0].files == FILES


def test_a_lost_reply_to_create_costs_only_the_name(send, server, repo):
    server.fail("CreateArtifact", 502, times=1, done=True)
    send()
    assert [artifact.name for artifact in repo.artifacts] == [f"{NAME}.2"]


def test_camel_case_replies_are_read(send, server):
    server.fail("FinalizeArtifact", 200, {"ok": True, "artifactId": "12"})
    assert send() == "12"


@pytest.mark.parametrize("reply", [{}, {"ok": False, "artifact_id": "12"}, {"ok": True}, []])
def test_a_reply_without_ok_is_a_failure(send, server, reply):
    server.fail("FinalizeArtifact", 200, reply)
    with pytest.raises(GitHubError, match="FinalizeArtifact was not granted"):
        send()


def test_full_storage_is_named_at_once(send, server, waits):
    server.fail("CreateArtifact", 403, {"msg": "insufficient usage to create artifact"})
    with pytest.raises(GitHubError, match="insufficient usage"):
        send()
    assert waits == []


@pytest.mark.parametrize("status", [403, 500, None])
def test_the_signed_url_is_in_no_error(send, server, status):
    server.fail("PUT", status, f"<Error>bad sig={SIGNATURE}</Error>".encode())
    with pytest.raises(GitHubError, match="blob storage") as raised:
        send()
    assert SIGNATURE not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("token", ["opaque", "a.!.c", "a.e30.c"])
def test_a_foreign_runtime_token_is_a_clear_error(send, token):
    with pytest.raises(GitHubError, match="ACTIONS_RUNTIME_TOKEN does not name"):
        send(ACTIONS_RUNTIME_TOKEN=token)


@pytest.mark.parametrize(
    ("host", "expected"), [("github.com", False), ("acme.ghe.com", False), ("github.acme.example", True)]
)
def test_enterprise_server_is_told_by_its_host(host, expected):
    assert is_enterprise_server({"GITHUB_SERVER_URL": f"https://{host}"}) is expected
