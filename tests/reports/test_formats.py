import io
import re
from contextlib import redirect_stdout

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from evalgate.common.errors import Problem
from evalgate.common.text import score_text
from evalgate.record.run import Baseline, CaseHistory, Conditions, Selection, Shard
from evalgate.reports import annotations, junit, markdown, terminal, wording
from evalgate.reports.console import Console
from support import records
from support.records import WEAKENING, case, check, decided

LINKS = markdown.Links.on_github(
    {"GITHUB_SERVER_URL": "https://github.test", "GITHUB_REPOSITORY": "o/r", "GITHUB_SHA": "abc", "GITHUB_RUN_ID": "9"}
)


def on_screen(run):
    with redirect_stdout(io.StringIO()) as screen:
        terminal.print_report(run, "out", Console())
    return screen.getvalue()


def every_report(run):
    comment = markdown.render(run, LINKS, markdown.COMMENT_BYTES)
    return [on_screen(run), comment, junit.render(run).decode(), "\n".join(annotations.render(run))]


def test_the_terminal_report():
    run = decided(
        case("fine", check()), case("refund 1", check("fail", 0.5)), thresholds={"containment": 0.8, "judge": 0}
    )
    assert on_screen(run).splitlines() == [
        "",
        "FAIL refund 1",
        "  evals/cases.yaml:4: contains",
        "  │ expected a",
        "  │ got b",
        "  rerun: evalgate run 'refund 1'",
        "",
        "  metric       score  threshold   cases",
        "✗ containment  0.75   0.8         1 of 2 passed",
        "- judge        -      0 (unused)",
        "",
        "FAIL support failed: 1 passed, 1 failed, of 2",
        "  - `containment` scored 0.75, under its threshold of 0.8; 1 case missed: refund 1.",
        "0.0 s",
        "Report: out/report.html",
    ]


def test_a_run_that_passes_says_that_its_failures_do_not_block():
    run = decided(case("fine", check()), case("refund", check("fail", 0.5)), thresholds={"containment": 0.7})
    assert "PASS support passed: 1 passed, 1 failed but not blocking, of 2" in on_screen(run)


@pytest.mark.parametrize(
    ("score", "bar", "shown"),
    [(199 / 250, 0.8, "0.796"), (0.55, 0.55, "0.55"), (0.8049, 0.804, "0.805"), (0.9999, None, "0.9999")],
)
def test_a_shown_score_never_contradicts_the_verdict(score, bar, shown):
    assert score_text(score, bar) == shown


def test_errors_are_counted_beside_the_passes():
    run = decided(case("a", check()), *(case(name, check("error")) for name in "bcd"))
    assert wording.tally(run) == "1 passed, 3 errors, of 4"


def test_a_threshold_of_0_is_shown_as_unable_to_fail():
    assert "0 (cannot fail)" in on_screen(decided(case("a", check("fail")), thresholds={"containment": 0}))


def test_every_report_says_that_the_judge_was_left_out():
    assert all(
        "--no-judge" in report for report in every_report(decided(case("a", check()), policy={"no_judge": True}))
    )


def test_every_report_names_a_regression_in_words_with_the_baseline_s_output():
    past = CaseHistory(fingerprint="", outcomes="1" * 10, output="Refund sent.")
    steady = [case(f"c{n}", check(), baseline=past, outcomes="1") for n in range(20)]
    broken = case("refund", check("fail"), baseline=past, outcomes="0", reruns="0" * 7, output="No.")
    run = decided(broken, *steady, thresholds={"containment": 0.5}, baseline=Baseline(id="b", branch="main"))
    for report in every_report(run):
        assert "regressed: 0 of 8 now, 10 of 10 on main" in report
        assert "Refund sent." in report


def test_every_report_lists_a_weakening_and_how_to_accept_it():
    for report in every_report(decided(case("a", check()), weakenings=[WEAKENING])):
        assert all(text in report for text in ("was x", "now y", "evalgate:accept"))


@given(records.cases(), records.THRESHOLDS, st.booleans(), st.booleans(), st.booleans())
def test_junit_agrees_with_the_verdict(cases, thresholds, weakened, sharded, base):
    selection = Selection(shard=Shard(index=1, total=2) if sharded else None)
    run = decided(
        *cases, thresholds=thresholds, weakenings=[WEAKENING] * weakened, selection=selection, policy={"base": base}
    )
    tests = etree.fromstring(junit.render(run)).findall(".//testcase")
    elements = {child.tag for test in tests for child in test}
    assert ("error" in elements) == (run.verdict == "error")
    assert bool(elements & {"error", "failure"}) == (run.verdict in ("error", "fail"))
    assert all(len(test) <= 1 and test.get("time") for test in tests)
    assert len({(test.get("classname"), test.get("name")) for test in tests}) == len(tests)


def test_in_junit_a_tolerated_miss_is_skipped_and_a_threshold_is_a_test():
    run = decided(case("a", check()), case("b", check("fail")), thresholds={"containment": 0.5})
    _, tolerated, threshold = etree.fromstring(junit.render(run)).iter("testcase")
    assert tolerated.find("skipped").get("message") == "contains: expected a; got b · not blocking"
    assert (tolerated.get("file"), tolerated.get("line")) == ("evals/cases.yaml", "4")
    assert (threshold.get("classname"), threshold.get("name"), len(threshold)) == (
        "support.thresholds",
        "containment",
        0,
    )


def many_failures(**fields):
    failing = (case(f"case_{n}", check("fail", message="é" * 2000)) for n in range(300))
    return decided(*failing, case("tolerated", check("fail", metric="tone")), thresholds={"tone": 0}, **fields)


@pytest.mark.parametrize("limit", [markdown.COMMENT_BYTES, 20_000])
def test_markdown_fits_with_the_verdict_first_and_counts_what_it_leaves_out(limit):
    text = markdown.render(many_failures(), LINKS, limit)
    assert len(text.encode()) <= limit
    assert text.startswith("## ❌ evalgate: support failed")
    left_out = re.findall(r"… and (\d+) more cases?, left out", text)
    assert len(re.findall(r"\*\*`\w+`\*\*", text)) + sum(map(int, left_out)) == 301
    assert "### What to do" in text


def test_markdown_links_each_miss_to_its_line_and_says_how_to_rerun_it():
    run = decided(case("a", check("fail")), conditions=Conditions(directory="apps/bot", config="ci.yaml"))
    text = markdown.render(run, LINKS, markdown.COMMENT_BYTES)
    assert "(https://github.test/o/r/blob/abc/apps/bot/evals/cases.yaml#L4)" in text
    assert "`evalgate run -c apps/bot/ci.yaml a`" in text


def test_a_checkout_below_the_workspace_keeps_its_folder_out_of_links_and_commands():
    conditions = Conditions(directory="..", config="src/evalgate.yaml")
    text = markdown.render(
        decided(case("a", check("fail", file="src/evals/a.yaml")), conditions=conditions), LINKS, 9000
    )
    assert "/blob/abc/evals/a.yaml#L4" in text
    assert "`evalgate run a`" in text


def test_annotations_put_the_verdict_first_and_keep_within_the_quota():
    commands = annotations.render(many_failures(conditions=Conditions(directory="bot")))
    assert commands[0].startswith("::error title=evalgate%3A support failed::")
    assert commands[1].startswith("::error file=bot/evals/cases.yaml,line=4,title=case_0%3A contains::")
    assert [command.split()[0] for command in commands] == ["::error"] * 9 + ["::warning"]
    assert max(len(command.encode("utf-16")) // 2 for command in commands) < 4096


def test_a_tolerated_miss_is_a_warning_even_in_a_case_that_blocks():
    run = decided(case("a", check("fail", metric="tone"), check("fail", gate=True)), thresholds={"tone": 0})
    assert [command.split()[0] for command in annotations.render(run)] == ["::error", "::warning", "::error"]


def test_junit_s_times_are_decimals_even_with_no_run():
    times = etree.fromstring(junit.render_problems([Problem("no config")])).xpath("//@time")
    assert [time.replace(".", "").isdecimal() for time in times] == [True] * 3
