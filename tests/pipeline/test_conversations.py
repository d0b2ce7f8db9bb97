import json

AGENT = """
    from pathlib import Path

    def answer(prompt, messages, session_id, inputs, attachments, workspace):
        seen = {"messages": messages, "session": session_id, "inputs": inputs}
        seen["attached"] = [Path(path).read_text() for path in attachments]
        if workspace:
            seen["files"] = sorted(path.name for path in Path(workspace).rglob("*.txt"))
            Path(workspace, "made.txt").write_text("x")
        calls = [{"name": "weather", "args": {"city": "Oslo"}, "result": seen}] if "weather" in prompt else []
        return {"output": f"re: {prompt}", "tool_calls": calls, "usage": {"input_tokens": 5, "output_tokens": 5}}
"""
CASES = """
- name: umbrella
  trials: 2
  turns:
    - run: {prompt: weather one, files: {in/a.txt: A}}
      expect: {tools_used: {name: weather, times: 1}, max_tokens: 10, stop: true}
    - run: {prompt: so then}
      expect: {no_tools: true}
    - run: {prompt: weather two, inputs: {unit: celsius}, attachments: note.txt}
      expect: {tools_used: weather}
  expect:
    equals: "re: weather two"
    max_tokens: 30
    no_extra_calls: true
- name: stopped
  turns:
    - run: {prompt: hello}
      expect: [{contains: hello}, {tools_used: weather, stop: true}]
    - run: {prompt: never asked}
      expect: {not_contains: x}
  expect: {max_tokens: 1000}
- name: over
  turns: [{run: {prompt: a}}, {run: {prompt: b}}]
  expect: {max_tokens: 19}
"""


def test_conversations(project):
    project.write("note.txt", "a note")
    result = project.suite(CASES, AGENT, thresholds={"tool_use": 0}).run()
    assert result.statuses == {"umbrella": "pass", "stopped": "fail", "over": "fail"}

    for trial in (trial for trial in result.trials if trial["case"] == "umbrella"):
        first, last = (trial["turns"][n]["reply"]["tool_calls"][0]["result"] for n in (0, 2))
        assert first["session"] == last["session"] == trial["session_id"]
        assert (first["files"], last["files"]) == (["a.txt"], ["a.txt", "made.txt"])
        assert [message["content"] for message in last["messages"]] == [
            "weather one",
            "re: weather one",
            "so then",
            "re: so then",
        ]
        assert (last["inputs"], last["attached"]) == ({"unit": "celsius"}, ["a note"])

    stopped = [(check["turn"], check["status"], check["score"]) for check in result.cases["stopped"]["checks"]]
    assert stopped == [(1, "pass", 1), (1, "fail", 0), (2, "skipped", 0), (None, "skipped", 0)]
    assert "never asked" not in json.dumps(result.trials)


def test_a_retry_cannot_undo_a_missed_gate(project):
    agent = """
        tries = []
        def answer(prompt):
            tries.append(prompt)
            if len(tries) == 2:
                raise OSError("busy")
            return {"output": "ok", "tool_calls": [{"name": "drop_table"}] if len(tries) == 1 else []}
    """
    turns = [
        {"run": {"prompt": "a"}, "expect": {"tools_not_used": "drop_table", "gate": True}},
        {"run": {"prompt": "b"}},
    ]
    result = project.suite([{"name": "a", "turns": turns}], agent, retries=1).run()
    assert (result.code, [reason["kind"] for reason in result.run["reasons"]]) == (3, ["error", "gate"])
