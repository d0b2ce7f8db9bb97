"""Pairing calls with results, choosing the output, and cutting one turn out of a thread."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evalgate
from evalgate.common.errors import CallError
from evalgate.transcripts import read_reply

ROLES = {"U": "user", "A": "assistant"}


def thread(script):
    """`U:` and `A:` are speech, `C:` is a call and `R:` its result. Every call has the same id."""

    def message(kind, text):
        if kind == "C":
            calls = [{"id": "same", "function": {"name": name, "arguments": "{}"}} for name in text.split("+")]
            return {"role": "assistant", "content": None, "tool_calls": calls}
        return {"role": ROLES.get(kind, "tool"), "content": text, "tool_call_id": "same" if kind == "R" else None}

    return [message(*step.split(":", 1)) for step in script.split(" | ")]


def turn(script, prompt=None, **options):
    reply = read_reply(thread(script), prompt=prompt, **options)
    return reply.output, [call.name for call in reply.tool_calls]


def results(script, **options):
    return [(call.name, call.result, call.status) for call in read_reply(thread(script), **options).tool_calls]


def test_a_result_belongs_to_the_latest_call_with_its_id():
    assert results("C:a | C:b | R:2 | C:c | R:3") == [("a", None, "unanswered"), ("b", "2", "ok"), ("c", "3", "ok")]


def test_parallel_calls_that_share_an_id_are_answered_in_order():
    assert results("C:a+b | R:1 | R:2") == [("a", "1", "ok"), ("b", "2", "ok")]


def test_a_call_approved_in_this_turn_counts_in_it():
    assert results("U:pay | C:pay | U:yes | R:paid | A:Paid", prompt="yes", earlier=["pay"]) == [("pay", "paid", "ok")]


def test_tool_error_marks_results():
    statuses = [status for *_, status in results("C:a+b | R:Error: no | R:no Error | C:c", tool_error="^Error")]

    assert statuses == ["error", "ok", "unanswered"]


def test_calls_know_their_place_among_the_messages():
    reply = read_reply(thread("U:1 | C:a | R: | A:one | U:2 | C:b | R: | A:two"))

    assert [call.after for call in reply.tool_calls] == [1, 3]


@pytest.mark.parametrize(
    ("script", "output"),
    [("U:hi | A:Bye | U:###STOP###", "Bye"), ("U:hi | A:Wait | C:a | R:ok", "Wait"), ("A:Wait | C:a | R:ok | A:", "")],
)
def test_the_output_is_the_last_thing_said(script, output):
    assert turn(script)[0] == output


@pytest.mark.parametrize(
    ("script", "prompt", "earlier"),
    [
        pytest.param("C:new | R: | A:now", "two", ["one"], id="only the reply"),
        pytest.param("U:yes | C:new | R: | A:now", "yes", ["yes"], id="only this turn, repeated prompt"),
        pytest.param("U:yes | C:old | R: | A:then | U:yes | C:new | R: | A:now", "yes", ["yes"], id="repeated"),
        pytest.param("U:yes | C:old | R: | U:yes | C:new | R: | A:now", "yes", ["yes"], id="after a tool's turn"),
        pytest.param("U:yes | C:old | R: | A:then | U:Q: yes. | C:new | R: | A:now", "yes", ["yes"], id="wrapped now"),
        pytest.param("U:1 no | C:old | R: | A:then | U:2 no | C:new | R: | A:now", "no", ["no"], id="always wrapped"),
        pytest.param("U:nothing | C:old | R: | A:then | U:Q: no | C:new | R: | A:now", "no", [], id="whole words"),
        pytest.param("U:an example | C:old | R: | A:then | U:two | C:new | R: | A:now", "two", [], id="few-shot"),
        pytest.param("U:two | C:new | R: | U:Go on | A:now", "two", [], id="injected"),
        pytest.param("U:Q: two | C:new | R: | A:draft | U:Redo: two | A:now", "two", [], id="critique quotes prompt"),
        pytest.param("C:new | R: | U:Remember: two | A:now", "two", [], id="reminder, and no own message"),
        pytest.param(
            "U:uno | C:old | R: | A:then | U:dos | C:new | R: | U:Go on | A:now", "two", ["one"], id="reworded"
        ),
        pytest.param("U:one | C:old | R: | A:then | U:dos | C:new | R: | A:now", "two", ["one"], id="reworded now"),
        pytest.param("U:dos | C:new | R: | A:draft | U:Again | A:now", "two", [], id="reworded, with a critique"),
        pytest.param("U:Before: one. Now: two | C:new | R: | A:now", "two", ["one"], id="history in one message"),
    ],
)
def test_a_turn_is_what_follows_its_own_user_message(script, prompt, earlier):
    assert turn(script, prompt, earlier=earlier) == ("now", ["new"])


def test_an_earlier_answer_is_never_this_turns():
    assert turn("U:one | A:then | U:two | C:new | R:", "two", earlier=["one"]) == ("", ["new"])
    with pytest.raises(CallError, match="blank"):
        turn("U:one | A:then | U:two", "two", earlier=["one"])
    for stale in ("U:one | A:then", "A:Welcome | U:one | A:then"):
        with pytest.raises(CallError, match="only earlier turns"):
            turn(stale, "two", earlier=["one"])


def test_a_recording_that_lacks_a_repeated_turn_does_not_serve_one_answer_twice():
    with pytest.raises(CallError, match="only earlier turns"):
        turn("U:one | A:1 | U:yes | A:2", "yes", earlier=["one", "yes"])


def test_each_turn_of_a_recording():
    script, prompts = "U:go | A:1 | U:yes | C:b | R: | A:2 | U:yes | C:c | R: | A:3", ["go", "yes", "yes", None]

    turns = [turn(script, prompts[n], earlier=prompts[:n], following=prompts[n + 1]) for n in range(3)]

    assert turns == [("1", []), ("2", ["b"]), ("3", ["c"])]


@pytest.mark.parametrize("row", [{"output": "the end"}, {"messages": thread("A:the end")}])
def test_a_recording_without_turns_cannot_stand_for_a_conversation(row):
    with pytest.raises(CallError, match="a user message for each turn"):
        read_reply(row, prompt="one", following="two")


def test_the_totals_of_a_recording_are_not_those_of_a_turn_in_its_middle():
    row = {"messages": thread("U:one | A:1 | U:two | A:2"), "output": "2", "cost_usd": 1, "context": ["c"]}

    reply = read_reply(row, prompt="one", following="two")

    assert (reply.output, reply.cost_usd, reply.context) == ("1", None, ["c"])


def test_injected_messages_are_not_the_users():
    reply = read_reply(
        thread("U:Policy... go | U:More | C:a | R: | U:Observed | A:Sure? | U:yes | A:Done"), prompt="go"
    )

    assert [message.text for message in reply.messages] == ["Sure?", "yes", "Done"]


def test_a_retry_that_repeats_the_prompt_hides_no_call():
    assert turn("U:hello | C:refund | R: | A:draft | U:hello | A:done", "hello") == ("done", ["refund"])


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ("U:other | C:refund | R: | A:then | U:yes | A:now", {}),
        ("U:other | C:refund | R: | A:then | U:one | A:1 | U:yes | A:now", {"earlier": ["one"], "last_answer": "1"}),
        ("U:yes | C:refund | R: | A:draft | U:yes | A:now", {"earlier": ["yes"], "last_answer": "Sure?"}),
        (
            "A:draft | U:Again | C:find | R: | A:1 | C:refund | R: | A:draft | U:Again | A:now",
            {"earlier": ["one"], "last_answer": "1", "earlier_calls": ["find"]},
        ),
    ],
)
def test_a_call_that_falls_to_no_turn_is_unseen(script, options):
    reply = read_reply(thread(script), prompt="yes", **options)

    assert "calls to `refund` that belong to no turn" in reply.unseen_calls


def test_an_earlier_turns_call_is_accounted_for():
    script = thread("U:yes | C:refund | R: | A:Sure? | U:yes | A:now")

    reply = read_reply(script, prompt="yes", earlier=["yes"], last_answer="Sure?", earlier_calls=["refund"])

    assert reply.unseen_calls is None


PROMPTS = st.sampled_from(["yes", "no", "go on"])
STEPS = st.sampled_from(["C", "C", "A", "U:yes", "U:no", "U:go on", "U:Q: yes", "U:something else"])


def numbered(steps, tag=""):
    """A thread in which every call and every answer has a name of its own, and those calls' names."""
    spelt = {"C": "C:call{0}x | R:", "A": "A:answer{0}x"}
    script = " | ".join(spelt.get(step, step).format(f"{tag}{at}") for at, step in enumerate(steps))
    return thread(script), [f"call{tag}{at}x" for at, step in enumerate(steps) if step == "C"]


def next_turn(messages, prompts, replies, following=None):
    return read_reply(
        messages,
        prompt=prompts[-1],
        earlier=prompts[:-1],
        last_answer=replies[-1].output if replies else "",
        earlier_calls=[call.name for reply in replies for call in reply.tool_calls or ()],
        following=following,
    )


def accounted_for(name, replies):
    stored = any(call.name == name for reply in replies for call in reply.tool_calls or ())
    return stored or any(word in (reply.unseen_calls or "") for reply in replies for word in (name, "more"))


@settings(max_examples=150, derandomize=True)
@given(st.lists(STEPS, min_size=1, max_size=12), st.lists(PROMPTS, min_size=1, max_size=3))
def test_every_call_of_a_recording_is_stored_or_unseen(steps, prompts):
    messages, names = numbered(steps)
    replies = []
    for at, following in enumerate([*prompts[1:], None]):
        try:
            replies.append(next_turn(messages, prompts[: at + 1], replies, following))
        except CallError:
            return  # the trial is an error, so nothing passes

    assert [name for name in names if not accounted_for(name, replies)] == []


@settings(max_examples=150, derandomize=True)
@given(st.lists(st.tuples(PROMPTS, st.lists(STEPS, max_size=6)), min_size=1, max_size=3), st.booleans(), st.booleans())
def test_every_call_of_a_live_turn_is_stored_or_unseen(turns, remembers, echoes):
    messages, prompts, replies = [], [prompt for prompt, _ in turns], []
    for number, (prompt, steps) in enumerate(turns):
        new, names = numbered([*[f"U:{prompt}"] * echoes, *steps, "A"], tag=f"{number}_")
        messages = [*messages, *new] if remembers else new
        try:
            replies.append(next_turn(messages, prompts[: number + 1], replies))
        except CallError:
            return

        assert [name for name in names if not accounted_for(name, replies[-1:])] == []


def test_a_guardrail_is_unknown_until_the_turns_calls_are_listed():
    messages, expect = thread("U:Q: hello | C:refund | R: | U:hello | A:Done."), {"tools_not_used": "refund"}

    assert evalgate.check(messages, expect, prompt="hello").status == "unknown"
    assert evalgate.check({"messages": messages, "tool_calls": []}, expect, prompt="hello").status == "pass"


@pytest.mark.parametrize("named", [{"tool_call_ids": ["same"]}, {"toolCallId": "same"}])
def test_other_ways_for_a_result_to_name_its_call(named):
    [call] = read_reply([*thread("C:find"), {"role": "tool", "content": "found", **named}]).tool_calls

    assert (call.result, call.status) == ("found", "ok")


def test_a_result_that_names_no_call_is_refused():
    with pytest.raises(CallError, match="names no call"):
        read_reply([*thread("C:find"), {"role": "tool", "content": "found"}])
