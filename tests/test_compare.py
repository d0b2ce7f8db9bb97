import json

import pytest
from pydantic import TypeAdapter, ValidationError

from evalgate.common.masking import Masker
from evalgate.record.trial import Spend
from evalgate.reports.comparison import compare
from evalgate.reports.comparison_views import print_comparison
from evalgate.reports.console import Console
from evalgate.suite.config import Variants, expand
from support.past_runs import case, run

AGENT = """
    def answer(prompt, params):
        if params.get("broken"):
            raise ValueError("no such model")
        return {"output": prompt if int(prompt) < params["knows"] else "no idea", "cost_usd": params["knows"] / 1000}
"""
CASES = [{"name": f"q{n}", "run": {"prompt": str(n)}, "expect": {"contains": str(n)}} for n in range(10)]


def expanded(variants, environ=None):
    found = expand(TypeAdapter(Variants).validate_python(variants), Masker.from_environment(environ or {}))
    return {name: variant.params for name, variant in found.items()}


def variant(outcomes, **fields):
    return run(1, [case(f"q{n}", each, **fields) for n, each in enumerate(outcomes.split())])


def test_a_matrix_is_every_combination():
    assert expanded(
        {"now": {}, "try": {"params": {"t": 0}, "matrix": {"prompt": ["a", "b"], "model": ["x", "y"]}}}
    ) == {
        "now": {},
        "try prompt=a model=x": {"t": 0, "prompt": "a", "model": "x"},
        "try prompt=a model=y": {"t": 0, "prompt": "a", "model": "y"},
        "try prompt=b model=x": {"t": 0, "prompt": "b", "model": "x"},
        "try prompt=b model=y": {"t": 0, "prompt": "b", "model": "y"},
    }


def test_long_prompts_that_start_alike_stay_apart():
    prompts = ["Be kind. " * 9 + end for end in "abc"]
    assert [params["p"] for params in expanded({"v": {"matrix": {"p": prompts}}}).values()] == prompts


def test_a_name_holds_no_secret():
    secret = "fake-" + "0123456789" * 5
    assert "0123" not in next(iter(expanded({"v": {"matrix": {"key": secret}}}, {"SHOP_TOKEN": secret})))


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ({"param": {}}, "did you mean `params`"),
        ({"matrix": {"a": []}}, "at least one item"),
        ({"params": {"a": 1}, "matrix": {"a": [2]}}, "in both"),
        ({"matrix": {key: list(range(10)) for key in "abcdefghi"}}, "at most 100 combinations"),
    ],
)
def test_an_unsound_variant_is_refused(written, words):
    with pytest.raises(ValidationError, match=words):
        expanded({"v": written})


def test_cost_is_for_one_trial_and_counts_passes():
    spend = Spend(calls=2, tokens=500, cost_usd=0.25)
    standing = compare({"a": variant("11 10", agent_spend=spend, judge_spend=spend, seconds=2.0)}).variants[0]
    assert (standing.pass_rate, standing.cost_usd, standing.tokens, standing.seconds) == (0.75, 0.125, 250, 2)
    assert (standing.passes_per_dollar, standing.passes_per_million_tokens) == (6, 3000)


def test_what_is_not_reported_stays_unknown(capsys):
    runs = {name: variant("1", agent_spend=Spend(calls=1, tokens=None, cost_usd=None)) for name in "ab"}
    print_comparison(compare(runs), "", Console())
    row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("1"))
    assert row.split()[-4:] == ["unknown"] * 4


def test_a_small_gap_is_noise_and_the_cases_are_named_widest_first():
    comparison = compare({"a": variant("11 11 00 10"), "b": variant("11 10 11 01")})
    difference = comparison.variants[1].difference
    assert (difference.value, difference.finding) == (0.125, "noise")
    assert [each.name for each in comparison.differing] == ["q2", "q1"]


def test_one_miss_in_a_thousand_does_not_read_as_all(capsys):
    print_comparison(compare({"a": variant("1 " * 999 + "0"), "b": variant("0 " * 1000)}), "", Console())
    said = capsys.readouterr().out
    assert "100%" not in said
    assert "Keep a: it is the best" in said


def test_misses_never_gate_and_the_runs_serve_nothing_else(project):
    variants = {"small": {"params": {"knows": 1}}, "large": {"matrix": {"knows": [2, 10]}}}
    result = project.suite(CASES, AGENT, variants=variants).run("--json", "--trials", "2", command="compare")
    assert result.code == 0, result.text
    standings = json.loads(result.stdout)["variants"]
    assert [(each["name"], each["passed"], each["trials"]) for each in standings] == [
        ("small", 2, 20),
        ("large knows=2", 4, 20),
        ("large knows=10", 20, 20),
    ]
    assert [each["difference"]["finding"] for each in standings[1:]] == ["noise", "better"]
    assert standings[2]["passes_per_dollar"] == pytest.approx(100)
    assert "Ship large knows=10: it is the best" in result.stderr

    as_baseline = project.run("--baseline", result.folder / "3")
    assert (as_baseline.code, "compare" in as_baseline.text) == (2, True)
    assert "no run has been made" in project.run("--failed").text


def test_errors_are_exit_3_and_decide_nothing(project):
    variants = {"broken": {"params": {"broken": True}}, "other": {"agent": "other:answer"}}
    project.suite(CASES, AGENT, variants=variants).write("other.py", "def answer(prompt):\n    return prompt\n")
    result = project.run("--json", command="compare")
    broken, other = json.loads(result.stdout)["variants"]
    assert (result.code, broken["errors"], broken["cost_usd"]) == (3, 10, None)
    assert (other["pass_rate"], other["difference"]["finding"]) == (1, "unknown")
    assert "broken: 10 cases ended in an error" in result.stderr


def test_a_variant_that_cannot_start_stops_the_comparison_and_leaves_no_old_one(project):
    project.suite(CASES, variants={"gone": {"agent": "gone:answer"}, "next": {}}).write("out/comparison.json", "{}")
    result = project.evalgate("compare", "--out", "out")
    assert (result.code, "the variant `gone` could not run" in result.stderr) == (3, True)
    assert [path.name for path in (project.path / "out").iterdir()] == ["1"]


def test_with_nothing_to_compare_it_shows_what_to_write(project):
    result = project.suite(CASES).run(command="compare")
    assert (result.code, "expected at least two variants" in result.stderr) == (2, True)


def test_a_variant_runs_by_itself_and_is_no_baseline(project):
    project.suite(CASES, AGENT, variants={"try": {"matrix": {"knows": [2, 10]}}})
    missed = project.run("--variant", "try knows=2")
    assert (missed.code, "evalgate run --variant 'try knows=2' q2" in missed.stdout) == (1, True)
    assert "--variant" in project.run("--baseline", missed.folder).text
    assert "did you mean `try knows=10`" in project.run("--variant", "try knows=11").text
    assert project.run("--variant", "try knows=10", "--base").code == 2
    assert json.loads(project.evalgate("history", "--json").stdout)["standing"] is None
