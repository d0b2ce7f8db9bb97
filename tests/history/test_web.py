import json
import shutil
from pathlib import Path
from urllib.parse import quote

import pytest
from starlette.testclient import TestClient

from evalgate.history import dashboard
from evalgate.history.database import DATABASE
from evalgate.history.web import application
from support.pages import page_data
from support.past_runs import run, store, write


@pytest.fixture
def client():
    return TestClient(application("desk.test"), base_url="http://localhost")


def test_runs_come_newest_first_a_page_at_a_time_while_more_are_added(client):
    for number in range(5):
        store(run(number, {"a": str(number % 2)}))
    first = client.get("/api/evals?limit=3&suite=support").json()
    store(run(5, {"a": "1"}))
    second = client.get(first["next"]).json()
    assert [(each["id"], each["verdict"]) for each in first["runs"]] == [("r4", "fail"), ("r3", "pass"), ("r2", "fail")]
    assert ([each["id"] for each in second["runs"]], second["next"]) == (["r1", "r0"], None)


def test_an_empty_history_is_served(client):
    assert client.get("/api/evals").json() == {"runs": [], "next": None}
    assert page_data(client.get("/").text)["message"].startswith("No runs found")


def test_one_run_and_one_case_outlive_their_folder(client):
    name = "a/b ?#%' OR 1=1"
    store(run(1, {name: "1"}))
    shutil.rmtree(store(run(2, {name: "0"})).path)
    assert client.get("/api/evals/r2").json()["cases"] == [
        {"name": name, "status": "fail", "outcomes": "0", "change": None, "message": 'contains: expected "refund"'}
        | {"blocking": True, "former_name": None}
    ]
    assert client.get(f"/api/cases/{quote(name)}").json()["first_bad"]["commit"] == "c2"
    assert "removed or written over" in client.get("/runs/r2").text
    assert [each["has_files"] for each in page_data(client.get("/").text)["runs"]] == [True, False]


def test_a_folder_that_holds_another_run_is_not_passed_off_as_this_one(client):
    write(run(2, {"a": "1"}), store(run(1, {"a": "0"}), Path("out")).path)
    assert client.get("/runs/r1").status_code == 404


def test_a_stored_page_is_never_served(client):
    store(run(1, {"a": "1"})).report_html.write_text("<script>planted()</script>")
    response = client.get("/runs/r1")
    assert page_data(response.text)["id"] == "r1"
    assert "planted" not in response.text


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/api/evals?limit=0", 400, "from 1 to 1000"),
        ("/api/evals?limit=many", 400, "many"),
        ("/api/evals?limit=" + "9" * 5000, 400, "from 1 to 1000"),
        ("/api/evals?before=nothing", 404, "no run"),
        ("/api/evals?suite=suport", 404, "did you mean"),
        ("/api/evals/..%2F..%2Fhistory.db", 404, "no run"),
        ("/api/cases/nothing", 404, "no whole run"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_explained(client, path, status, words):
    store(run(1, {"a": "1"}))
    response = client.get(path)
    assert response.status_code == status
    assert words in response.json()["error"]


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_nothing_can_be_written(client, method):
    store(run(1, {"a": "1"}))
    assert client.request(method, "/api/evals/r1").status_code == 405


@pytest.mark.parametrize("host", ["other.test", "localhost.other.test", "127.0.0.1.other.test:80", "deskxtest", ""])
def test_another_host_name_is_refused(client, host):
    assert client.get("/api/evals", headers={"Host": host}).status_code == 400


@pytest.mark.parametrize("host", ["127.0.0.1:8765", "[::1]:8765", "LOCALHOST", "desk.test:80"])
def test_its_own_names_are_answered(client, host):
    assert client.get("/api/evals", headers={"Host": host}).status_code == 200


def test_a_damaged_history_is_explained(client):
    store(run(1, {"a": "1"}))
    DATABASE.write_bytes(b"x" * 5000)
    response = client.get("/")
    assert (response.status_code, "--rebuild" in response.text) == (500, True)


def test_the_dashboard_shows_one_suite_and_marks_its_changes(client):
    store(run(0, {"other": "1"}, suite="billing"))
    store(run(1, {"a": "1"}, {"agent_model": "large"}))
    store(run(2, {"a": "0"}, {"agent_model": "tiny"}, kind="compare"))
    store(run(3, {"a": "0", "b": "1"}, {"agent_model": "small"}))
    data = page_data(client.get("/").text)
    assert [(each["id"], each["changes"]) for each in data["runs"]] == [("r1", []), ("r3", ["model large → small"])]
    assert {row["name"]: {run: cell[0] for run, cell in row["results"].items()} for row in data["grid"]["rows"]} == {
        "a": {"r1": "pass", "r3": "fail"},
        "b": {"r3": "pass"},
    }


def test_a_grid_that_cannot_hold_every_case_holds_the_misses_and_finds_the_rest(client, monkeypatch):
    monkeypatch.setattr(dashboard, "ROWS", 2)
    store(run(1, {"a": "1", "b": "1", "y": "0", "z": "1"}))
    store(run(2, {"a": "1", "b": "1", "y": "1", "z": "0"}))
    grid = page_data(client.get("/").text)["grid"]
    assert ([row["name"] for row in grid["rows"]], grid["more"]) == (["y", "z"], True)
    assert [row["name"] for row in page_data(client.get("/?search=B").text)["grid"]["rows"]] == ["b"]


def test_the_api_names_no_path_of_this_machine(client, tmp_path):
    store(run(1, {"a": "1"}), tmp_path / "elsewhere")
    assert "elsewhere" not in json.dumps(client.get("/api/evals").json())
