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
