import json

import pytest

from evalgate.common.errors import UsageError
from evalgate.common.masking import Masker
from evalgate.pipeline.calibration import read_examples
from evalgate.record.trial import Spend
from evalgate.reports.agreement import Agreement, Rated
from support.model_server import ModelServer, verdict


def measured(**cells):
    """The figures for so many rows of each `label_judged`."""
    pairs = [name.split("_") for name, size in cells.items() for _ in range(size)]
    rows = [Rated(file="f", line=1, output="", label=a, judged=b, verdict=b, explanation="") for a, b in pairs]
    return Agreement("model", rows, Spend())


def test_the_figures_match_a_worked_example():
    figures = measured(pass_pass=20, pass_fail=5, fail_pass=10, fail_fail=15).as_json()
    names = ("agreement", "kappa", "false_pass_rate", "false_fail_rate")
    assert [figures[name] for name in names] == pytest.approx([0.7, 0.4, 0.4, 0.2])
    assert figures["intervals"]["agreement"] == pytest.approx((0.5625, 0.8090), abs=1e-4)
    assert len(figures["disagreements"]) == 15


def test_a_judge_that_passes_everything_has_no_kappa_to_show_for_it():
    figures = measured(pass_pass=9, fail_pass=1).as_json()
    assert (figures["agreement"], figures["kappa"], figures["false_pass_rate"]) == (0.9, 0, 1)


def test_errors_stay_in_the_count():
    figures = measured(pass_pass=1, pass_error=2, fail_error=1).as_json()
    assert (figures["rows"], figures["errors"], figures["agreement"]) == (4, 3, 0.25)


def test_what_one_label_cannot_show_is_unknown():
    result = measured(pass_pass=3)
    assert (result.as_json()["kappa"], result.as_json()["false_pass_rate"]) == (None, None)
    assert "no rows labelled fail" in result.as_text()


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return [(each.question, each.label) for each in read_examples(tmp_path / name, Masker())]


def test_a_spreadsheet_reads_as_the_clean_file_does(tmp_path):
    clean = read(tmp_path, "rows.jsonl", '{"input": "a", "output": 7, "reference": 7, "label": "pass"}')
    assert (
        read(tmp_path, "rows.csv", "\ufeffNote;Input ;OUTPUT;Criterion;Reference;Label\r\n\r\nx;a;7;;7; Pass") == clean
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input,output,label\na,b,pass\nc,d,fail", r"^\S+:2:1: expected the columns .* got: input, output, label$"),
        ("input,output,criterion,label\na,b,c,pass\na,b,c,good", r':3:1: expected the label pass or fail, got "good"'),
        ("input,output,criterion,label\na,b,,pass", "a criterion or a reference, got neither"),
        ("input,output,criterion,label\n", "at least one row"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, "rows.csv", text)


def test_the_command_measures_gates_and_fails_closed(project):
    rows = ["q,@pass@,c,,pass", "q,@subset@,,r,fail", "q,@pass@ fake-0123456789,c,,fail"]
    project.write("rows.csv", "\n".join(["input,output,criterion,reference,label", *rows]))
    project.suite([], judge={"provider": "openai"})
    with ModelServer(lambda request: verdict(request.text.split("@")[1])) as server:
        project.env |= {**server.env, "SHOP_TOKEN": "fake-0123456789"}
        result = project.evalgate("calibrate", "rows.csv", "--json", "--model", "other", "--min-agreement", "0.66")
        figures = json.loads(result.stdout)
        assert (result.code, figures["false_pass_rate"], figures["false_fail_rate"]) == (0, 0.5, 0)
        assert [(row["line"], row["output"]) for row in figures["disagreements"]] == [(4, "@pass@ ***")]

        result = project.evalgate("calibrate", "rows.csv", "--model", "other", "--min-agreement", "0.67")
        assert (result.code, "rows.csv:4: labelled fail, judged pass" in result.stdout) == (1, True)
        assert [request.body["model"] for request in server.requests] == ["other"] * 3
        assert not [request for request in server.requests if "fake-0123456789" in request.text]

        server.respond = lambda _: "Looks fine to me."
        result = project.evalgate("calibrate", "rows.csv", "--model", "other", "--no-cache", "--min-agreement", "0")
        assert (result.code, "no verdict on 3 rows" in result.text) == (3, True)
