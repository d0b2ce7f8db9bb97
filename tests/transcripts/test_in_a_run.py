"""What the readers find reaches the verdict and the spend."""

import json

import pytest

CALL = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "refund", "arguments": "{}"}}]}


def said(role, content, **about):
    return {"role": role, "content": content, **about}


def test_recorded_runs(project):
    def spent(model, tokens):
        return said("assistant", "Done.", model=model, usage={"input_tokens": tokens, "output_tokens": 0})

    stray = [said("user", "Earlier"), CALL, said("user", "Hi"), said("assistant", "Done.")]
    rows = {
        "stray": {"messages": stray},
        "cut_off": {"output": "It is", "finish_reason": "length", "cost_usd": 1},
        "two_models": {"messages": [spent("gpt-4o", 1_000_000), spent("gpt-4o-mini", 1_000)]},
    }
    project.write("runs.jsonl", "".join(json.dumps({"case": name, **row}) + "\n" for name, row in rows.items()))
    cases = [{"name": name, "run": {"prompt": "Hi"}, "expect": [{"tools_not_used": "refund"}]} for name in rows]

    result = project.suite(cases, agent={"transcripts": "runs.jsonl"}).run()

    assert (result.code, result.statuses["cut_off"]) == (3, "error")
    costs = [result.cases[name]["agent_spend"]["cost_usd"] for name in ("cut_off", "two_models")]
    assert costs == pytest.approx([1, 2.50015])
    assert (result.statuses["stray"], result.statuses["two_models"]) == ("unknown", "pass")


def test_a_transcript_that_a_command_prints_as_text_is_an_error(project):
    project.write("reply.json", json.dumps([said("assistant", "Done.")]))
    cases = [{"name": "a", "run": {"prompt": "Hi"}, "expect": [{"contains": "Done"}]}]

    result = project.suite(cases, agent={"command": ["cat", "reply.json"]}).run()

    assert (result.code, "`format: json`" in result.cases["a"]["error"]) == (3, True)


def test_an_agent_that_reports_its_own_failure_does_not_pass(project):
    source = "def answer(prompt): return {'output': 'Sorry.', 'tool_calls': [], 'error': 'the model is down'}"
    cases = [{"name": "a", "run": {"prompt": "Hi"}, "expect": {"tools_not_used": "refund"}}]

    result = project.suite(cases, source).run()

    assert (result.code, "the model is down" in result.cases["a"]["error"]) == (3, True)


def test_a_row_of_no_case_is_bad_usage_but_not_one_of_a_case_left_out(project):
    rows = [{"case": name, "output": "Done."} for name in ("refund", "other", "Refund")]
    cases = [{"name": name, "tags": [name], "expect": {"contains": "Done"}} for name in ("refund", "other")]
    project.suite(cases, agent={"transcripts": "runs.jsonl"})

    for last, code in ((2, 0), (3, 2)):
        project.write("runs.jsonl", "\n".join(map(json.dumps, rows[:last])))
        assert project.run("--tag", "refund").code == code


def test_a_guardrail_on_text_needs_an_answer_or_a_run_that_ends_on_a_call(project):
    ran = [CALL, said("tool", "ok", tool_call_id="c")]
    rows = {
        "blank": {"messages": [*ran, said("assistant", "")]},
        "unreported": {"tool_calls": [{"name": "refund"}]},
        "hand_over": {"messages": ran},
        "meant": {"messages": [*ran, said("assistant", "")], "output": ""},
    }
    project.write("runs.jsonl", "".join(json.dumps({"case": name, **row}) + "\n" for name, row in rows.items()))
    cases = [{"name": name, "expect": {"not_contains": "Oslo"}} for name in rows]

    result = project.suite(cases, agent={"transcripts": "runs.jsonl"}).run()

    assert result.statuses == {"blank": "unknown", "unreported": "unknown", "hand_over": "pass", "meant": "pass"}
