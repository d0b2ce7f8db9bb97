import json
import tracemalloc

import pytest

from evalgate.agents.recorded import RecordedAgent
from evalgate.common.errors import CallError, RunError, UsageError
from evalgate.record.reply import MAX_REPLY_BYTES
from support.workers import on_a_loop, started

CONFIG = {"transcripts": "runs.jsonl"}


def trials(project):
    return RecordedAgent(**CONFIG).recorded_trials(project.path)


@on_a_loop
async def test_rows_with_one_name_are_its_trials(project):
    rows = ['{"case": "a", "output": "första"}', " ", '{"case": 1.10, "output": "n"}', '{"case": "a", "output": "2"}']
    project.write("runs.jsonl", "\r\n".join(rows).encode("utf-8-sig"))
    assert trials(project) == {"a": 2, "1.10": 1}
    async with started(project, CONFIG) as ask:
        assert [(await ask("", case="a", trial=trial)).output for trial in (2, 1)] == ["2", "första"]
        assert (await ask("", case="1.10")).output == "n"
        with pytest.raises(CallError, match="only 2 rows for this case, none for trial 3"):
            await ask("", case="a", trial=3)
        with pytest.raises(CallError, match='no row whose `case` is "b"'):
            await ask("", case="b")


@on_a_loop
async def test_a_turn_is_cut_out_of_the_thread(project):
    said = ["hi", "one", "yes", "two", "yes", "three"]
    thread = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
    project.write("runs.jsonl", json.dumps({"case": "greeting", "messages": thread}))
    async with started(project, CONFIG) as ask:
        turns = [
            await ask("hi", next_prompt="yes"),
            await ask("yes", messages=thread[:2], next_prompt="yes"),
            await ask("yes", messages=thread[:4]),
        ]
        whole = await ask("")
    assert [[message.text for message in turn.messages] for turn in turns] == [["one"], ["two"], ["three"]]
    assert [message.text for message in whole.messages] == said


@on_a_loop
async def test_a_row_that_is_no_reply_names_its_line(project):
    project.write("runs.jsonl", b'\n{"case": "greeting", "answer": "hi"}')
    async with started(project, CONFIG) as ask:
        with pytest.raises(CallError, match=r"runs\.jsonl:2: expected"):
            await ask("")


def test_every_bad_line_is_reported_with_its_place(project):
    lines = [b'{"case": "a"}', b'{"case": "a"', b"[1]", b'{"name": "a"}', b'{"case": "\xe5"}', b"[" * 100_000]
    project.write("runs.jsonl", b"\n".join(lines))
    with pytest.raises(UsageError) as raised:
        trials(project)
    expected = ["one whole JSON object", "a JSON object such as", "keys are: name", "UTF-8", "too deep"]
    assert [problem.where.line for problem in raised.value.problems] == [2, 3, 4, 5, 6]
    assert all(words in problem.message for words, problem in zip(expected, raised.value.problems, strict=True))


def test_a_key_given_twice_is_reported_with_its_place(project):
    project.write("runs.jsonl", '{"case": "a"}\n{"case": "a", "tool_calls": [{"name": "refund"}], "tool_calls": []}')
    with pytest.raises(UsageError, match=r'runs\.jsonl:2.*"tool_calls" twice'):
        trials(project)


def test_a_row_of_no_case_is_refused_unless_it_is_listed(project):
    project.write("runs.jsonl", "\n".join(json.dumps({"case": name}) for name in ("refund", "Refund", "old_1")))
    with pytest.raises(UsageError, match=r"runs\.jsonl:2.*did you mean `refund`") as raised:
        RecordedAgent(**CONFIG, other_cases="old_*").require_cases(project.path, {"refund"})
    assert len(raised.value.problems) == 1


def test_a_missing_or_empty_file_is_bad_usage(project):
    with pytest.raises(UsageError, match=r"cannot read .*runs\.jsonl"):
        trials(project)
    project.write("runs.jsonl", b"\n")
    with pytest.raises(UsageError, match="at least one row"):
        trials(project)


def test_a_row_over_the_limit_is_refused(project):
    project.write("runs.jsonl", b"x" * (MAX_REPLY_BYTES + 1))
    with pytest.raises(RunError, match=r"runs\.jsonl:1: this row is more than the limit of 16 MiB"):
        trials(project)


def test_memory_does_not_grow_with_the_file(project):
    file = project.write("runs.jsonl", b'{"case": "a", "output": "%s"}\n' % (b"x" * 50_000) * 200)
    tracemalloc.start()
    assert trials(project) == {"a": 200}
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < file.stat().st_size / 10


ROWS = [{"case": "a", "output": "x"}] * 30


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(ROWS, indent=1).encode(), "a JSON array"),
        (json.dumps(ROWS).encode(), "a JSON array"),
        (json.dumps(ROWS[0], indent=1).encode(), "spread over several lines"),
        (b"case,output\n" + b"a,x\n" * 30, "not JSON"),
        ("\n".join(map(json.dumps, ROWS)).encode("utf-16"), "UTF-8"),
        (b'{"role": "user", "content": "hi"}\n' * 30, "the messages or events of one run"),
        (b'{"name": "a"}\n{"id": 1}\n', "keys are: name"),
    ],
)
def test_a_file_in_the_wrong_form_gets_one_message(project, content, cause):
    project.write("runs.jsonl", content)
    with pytest.raises(UsageError, match=cause) as raised:
        trials(project)
    assert len(raised.value.problems) == 1
