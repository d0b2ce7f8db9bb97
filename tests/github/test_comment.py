import pytest

from evalgate.github.client import GitHubError
from evalgate.github.comment import Comment


@pytest.fixture
def comments(repo):
    repo.push()
    return repo.open()[0].comments


@pytest.fixture
def post(github, comments):
    def post(text, suite="evals", config="evalgate.yaml"):
        Comment(github, 1, config, suite).post(text)
        return [comment["body"].partition("\n")[2] for comment in comments]

    return post


@pytest.mark.parametrize("login", ["github-actions[bot]", "a-person"])
def test_it_is_edited_in_place(server, post, login):
    server.login = login
    post("red")
    assert post("green") == ["green"]
    assert len(server.asked("POST")) == 1


def test_an_app_keeps_one_comment_too(server, post):
    server.login = "our-app[bot]"
    post("red")
    assert post("green") == ["green"]


def test_each_suite_has_its_own(post):
    post("a")
    post("b", suite="odd --> name\n")
    post("c", config="billing/evalgate.yaml")
    assert post("B", suite="odd --> name\n") == ["a", "B", "c"]


def test_a_config_that_does_not_load_keeps_its_comment(post):
    post("other", config="billing/evalgate.yaml")
    post("green")
    assert post("broken", suite=None) == ["other", "broken"]
    assert post("mended") == ["other", "mended"]


def test_a_copied_or_quoted_marker_is_not_ours(post, comments):
    post("red")
    ours = comments.pop()
    comments += [
        {**ours, "id": 1, "user": {"login": "mallory"}},
        {**ours, "id": 2, "user": {"login": "another[bot]"}},
        {**ours, "id": 3, "user": None},
        {**ours, "id": 4, "body": f"> {ours['body']}"},
    ]
    assert post("green") == ["red"] * 4 + ["green"]


def test_it_is_found_on_a_later_page(post, comments):
    comments += [{"id": number, "user": None, "body": "\n"} for number in range(150)]
    post("red")
    assert post("green")[150:] == ["green"]


@pytest.mark.parametrize("obeyed", [True, False])
def test_a_lost_reply_makes_no_second_comment(server, post, obeyed):
    server.fail("POST", 502, times=1, done=obeyed)
    assert post("red") == ["red"]


def test_one_deleted_meanwhile_is_made_again(server, post, comments):
    post("red")
    server.fail("GET .*/comments", 200, [comments.pop()], times=1)
    assert post("green") == ["green"]


def test_a_refusal_is_not_repeated(server, post):
    server.fail("POST", 403)
    with pytest.raises(GitHubError, match="pull-requests: write"):
        post("red")
    assert len(server.asked("POST")) == 1
