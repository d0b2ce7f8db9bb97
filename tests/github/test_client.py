import pytest

from evalgate.github.client import GitHubError


@pytest.fixture(autouse=True)
def pull(repo):
    repo.push()
    return repo.open()[0]


def test_a_list_is_read_to_its_last_page(github, server, pull):
    pull.comments = list(range(250))
    assert list(github.items("issues/1/comments")) == pull.comments
    assert len(server.requests) == 3


def test_pages_can_be_capped(github, server, pull):
    pull.comments = list(range(250))
    assert len(list(github.items("issues/1/comments", max_pages=2))) == 200
    assert len(server.requests) == 2


def test_an_empty_list_is_empty(github):
    assert list(github.items("actions/artifacts", "artifacts")) == []


@pytest.mark.parametrize("body", [b"", b"<html>", b"{}", b"null"])
def test_an_empty_or_foreign_reply_is_not_an_empty_list(github, server, body):
    server.fail("artifacts", 200, body)
    with pytest.raises(GitHubError, match="GET actions/artifacts gave a reply that"):
        list(github.items("actions/artifacts", "artifacts"))


def test_the_token_follows_no_link_to_another_origin(github, server):
    server.fail("comments", 200, [1], {"Link": f'<{server.storage_url}/more>; rel="next"'})
    with pytest.raises(GitHubError, match="another server"):
        list(github.items("issues/1/comments"))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("status", "body", "headers", "wait"),
    [
        (429, None, {"Retry-After": 7}, 7),
        (403, None, {"Retry-After": 0}, 0),
        (403, None, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1030}, 31),
        (403, {"message": "You have exceeded a secondary rate limit"}, {}, 60),
        (429, None, {}, 1),
        (500, None, {}, 1),
        (502, b"<html>Bad Gateway", {}, 1),
        (None, None, {}, 1),
        (200, b'{"number"', {"Content-Length": 99}, 1),
    ],
)
def test_a_passing_fault_is_waited_out(github, server, waits, status, body, headers, wait):
    server.fail("pulls", status, body, headers, times=1)
    assert github.get("pulls/1")["number"] == 1
    assert waits == [wait]


def test_retries_end(github, server, waits):
    server.fail("pulls", 503)
    with pytest.raises(GitHubError, match=r"GET pulls/1 answered 503 \(scripted fault\)"):
        github.get("pulls/1")
    assert waits == [1, 2, 4, 8]


def test_a_limit_that_resets_in_an_hour_is_not_waited_for(github, server, waits):
    headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 4600}
    server.fail("pulls", 403, {"message": "API rate limit exceeded"}, headers)
    with pytest.raises(GitHubError, match=r"rate limit exceeded\)$"):
        github.get("pulls/1")
    assert waits == []


def test_a_refusal_names_the_permission(github, server, waits):
    server.fail("artifacts", 403, {"message": "Resource not accessible by integration"})
    with pytest.raises(GitHubError, match="needs the permission `actions: read`"):
        github.get("actions/artifacts")
    assert waits == []


def test_a_conflict_is_not_retried(github, server, waits):
    server.fail("commits", 409, {"message": "Git Repository is empty."})
    with pytest.raises(GitHubError, match="409") as raised:
        github.get("commits")
    assert (raised.value.status, waits) == (409, [])


def test_a_post_is_repeated_only_after_a_rate_limit(github, server):
    server.fail("POST", 429, headers={"Retry-After": 1}, times=1)
    server.fail("POST", 502, times=1)
    with pytest.raises(GitHubError, match="502"):
        github.write("POST", "issues/1/comments", body="x")
    assert len(server.requests) == 2


def test_a_cancelled_step_does_not_wait(github, server, waits):
    server.fail("pulls", 503)
    github.transport.hurry()
    with pytest.raises(GitHubError):
        github.get("pulls/1")
    assert waits == []


def test_a_netrc_file_does_not_replace_the_token(github, project, monkeypatch):
    monkeypatch.setenv("NETRC", str(project.write("netrc", "machine 127.0.0.1 login me password stale")))
    assert github.get("pulls/1")["number"] == 1


def test_a_token_that_no_header_can_hold_is_not_shown(github):
    github.token = "ghs_first\nsecond"
    with pytest.raises(GitHubError) as raised:
        github.get("pulls/1")
    assert "ghs_first" not in f"{raised.value} {github!r}"
