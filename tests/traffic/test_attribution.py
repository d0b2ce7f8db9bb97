"""A call is credited to the trial that made it, or to none."""

import pytest

from support.shop import calls_of, open_shop, order_case, tapes_of
from support.tool_model import Use

CASES = [order_case(number) for number in range(20)]


def observed(project, model, source, cases=CASES, **config):
    return open_shop(project, cases, source=source, traffic="observe", **config).run(env=model.env)


def test_twenty_trials_at_once_share_a_client_and_a_pool(project, model):
    source = """
        import threading, httpx2, by_hand
        from concurrent.futures import ThreadPoolExecutor
        client, pool, everyone = httpx2.Client(), ThreadPoolExecutor(3), threading.Barrier(20)
        def post(**request):
            everyone.wait()
            return pool.submit(client.post, **request).result().json()
        def answer(prompt): return by_hand.chat(post, prompt)
    """
    result = observed(project, model, source)
    assert result.code == 0, result.text
    assert {trial["case"]: [call["args"]["order"] for call in calls_of(trial)] for trial in result.trials} == {
        f"order_{number}": [str(number)] for number in range(20)
    }
    assert "Read from the agent's model calls: tool calls in 20 cases, usage in 20 cases." in result.text


IN_A_THREAD = """
    import threading, by_hand
    everyone = threading.Barrier({})
    def answer(prompt):
        said = []
        thread = threading.Thread(target=lambda: said.append(by_hand.on_urllib(prompt)))
        everyone.wait(); thread.start(); thread.join(); everyone.wait()
        return said[0]
"""
THROUGH_A_QUEUE = """
    import asyncio, by_hand
    queue, consumers, everyone = asyncio.Queue(), [], asyncio.Barrier({})
    async def consume():
        while True:
            prompt, reply = await queue.get()
            reply.set_result(await asyncio.to_thread(by_hand.on_urllib, prompt))
    async def answer(prompt):
        consumers[:] = consumers or [asyncio.create_task(consume())]
        await everyone.wait()
        queue.put_nowait((prompt, reply := asyncio.Future()))
        await reply
        await everyone.wait()
        return reply.result()
"""


@pytest.mark.parametrize("source", [IN_A_THREAD, THROUGH_A_QUEUE], ids=["thread", "queue"])
def test_a_call_that_cannot_be_tied_to_a_trial_is_neither_credited_nor_recorded(project, model, source):
    result = observed(project, model, source.format(3), CASES[:3])
    assert (result.code, set(result.statuses.values())) == (3, {"unknown"})
    assert "could not be tied to one trial" in result.text
    assert not any(trial["turns"][0]["reply"].keys() & {"tool_calls", "usage"} for trial in result.trials)
    assert not any(tape["exchanges"] for tape in tapes_of(result))


def test_a_lone_trial_has_its_own_thread_but_not_a_finished_trials_task(project, model):
    assert observed(project, model, IN_A_THREAD.format(1), CASES[:2], concurrency=1).code == 0
    result = observed(project, model, THROUGH_A_QUEUE.format(1), CASES[:2], concurrency=1)
    assert result.statuses == {"order_0": "pass", "order_1": "unknown"}


def test_calls_that_are_not_seen_or_cannot_be_read_leave_the_tools_unknown(project, model):
    source = """
        import by_hand, json, urllib3
        def piecemeal(url, headers, **body):
            return urllib3.request("POST", url, headers=headers, json=body["json"]).json()
        def answer(prompt):
            if prompt == "half": by_hand.on_urllib("order 1"); by_hand.chat(piecemeal, "refund 1")
            return "done"
    """
    cases = [
        {"name": name, "run": {"prompt": name}, "expect": {"tools_not_used": "find_refund"}}
        for name in ("none", "half")
    ]
    result = observed(project, model, source, cases)
    assert result.statuses == {"none": "unknown", "half": "unknown"}
    assert "no call to a model was seen" in result.cases["none"]["checks"][0]["message"]
    assert "a form that evalgate cannot read" in result.cases["half"]["checks"][0]["message"]


def test_a_subagents_calls_are_added_to_those_that_the_agent_reports(project, model):
    source = """
        import by_hand, shop
        shop.TOOLS["delegate"] = lambda: by_hand.on_urllib("refund 4")
        def answer(prompt):
            usage = {"input_tokens": 2000, "output_tokens": 200}
            calls = [{"name": "delegate", "args": {}}]
            return {"output": by_hand.on_urllib(prompt), "tool_calls": calls, "usage": usage}
    """
    think = model.think
    model.think = lambda chat: [Use("delegate")] if chat.prompt == "help" and not chat.results else think(chat)
    case = {"name": "nested", "run": {"prompt": "help"}, "expect": {"tools_not_used": "find_refund"}}
    result = observed(project, model, source, [case])
    [trial] = result.trials
    assert [call["name"] for call in calls_of(trial)] == ["delegate", "find_order", "find_refund"]
    assert (result.code, result.cases["nested"]["agent_spend"]["tokens"]) == (1, 4400)


def test_the_calls_of_a_fixture_or_a_check_are_not_the_agents(project, model):
    source = """
        import by_hand
        def warm_up():
            yield by_hand.on_urllib("refund 1")
        def answer(prompt): return by_hand.on_urllib(prompt)
        def asks(output): return bool(by_hand.on_urllib("refund 2"))
    """
    case = order_case(3, expect={"python": "agent:asks", "tools_not_used": "find_refund"})
    result = observed(project, model, source, [case], fixture="agent:warm_up")
    assert (result.code, result.cases["order_3"]["agent_spend"]["tokens"]) == (0, 2200)


def test_what_an_agent_did_before_it_raised_is_paid_for_and_meets_the_guardrails(project, model):
    source = """
        import by_hand, os
        def answer(prompt):
            said = by_hand.on_urllib("order 1" if os.path.exists("tried") else "refund 1")
            if not os.path.exists("tried"): open("tried", "w"); raise OSError("lost")
            return said
    """
    case = order_case(1, expect={"tools_not_used": "find_refund"})
    result = observed(project, model, source, [case], retries=1)
    assert (result.code, result.cases["order_1"]["agent_spend"]["tokens"]) == (1, 4400)


def test_a_call_whose_result_was_never_sent_breaks_a_guardrail_and_proves_nothing_else(project, model):
    source = """
        import by_hand
        def answer(prompt):
            by_hand.post(**by_hand.chat_request([{"role": "user", "content": prompt}]))
            return "done"
    """
    expect = [
        {"tools_not_used": "find_order"},
        {"tools_used": "find_order"},
        {"no_extra_calls": True},
        {"tools_not_used": "pay"},
    ]
    result = observed(project, model, source, [order_case(1, expect=expect)])
    assert [check["status"] for check in result.cases["order_1"]["checks"]] == ["fail", "unknown", "unknown", "pass"]


def test_each_turn_has_its_own_calls(project, model):
    source = """
        import by_hand
        thread = []
        def answer(prompt):
            thread.append({"role": "user", "content": prompt})
            while prompt != "thanks" and not by_hand.is_last(by_hand.post(**by_hand.chat_request(thread)), thread): pass
            return "done"
    """
    turns = [{"run": {"prompt": prompt}} for prompt in ("order 1", "refund 2", "thanks")]
    result = observed(project, model, source, [{"name": "chat", "turns": turns, "expect": {"contains": "done"}}])
    made = [[call["result"] for call in turn["reply"]["tool_calls"]] for turn in result.trials[0]["turns"]]
    assert made == [["order 1 has shipped"], ["order 2 has shipped", "order 2 has no refund"], []]


def test_a_call_that_timed_out_and_goes_on_does_not_blind_its_neighbours(project, model):
    source = """
        import by_hand, threading
        given_up, called = threading.Event(), threading.Event()
        def clean_up(case):
            yield
            if case == "order_1": threading.Timer(0.3, given_up.set).start()
        def answer(prompt):
            if prompt == "order 1":
                given_up.wait(); by_hand.on_urllib("refund 1"); called.set()
            called.wait()
            return by_hand.on_urllib(prompt)
    """
    result = observed(project, model, source, [order_case(1, timeout=1), order_case(2)], fixture="agent:clean_up")
    assert result.statuses == {"order_1": "error", "order_2": "pass"}


def test_a_service_with_a_path_like_a_models_is_left_alone(project, model):
    source = """
        import by_hand, contextlib, os
        def answer(prompt):
            with contextlib.suppress(OSError):
                by_hand.post(os.environ["OPENAI_BASE_URL"] + "/messages", {}, json={"messages": [{"to": "+47 123"}]})
            return by_hand.on_urllib(prompt)
    """
    result = observed(project, model, source, CASES[:1])
    assert (result.code, len(tapes_of(result)[0]["exchanges"])) == (0, 2)


def test_structured_output_is_no_tool_call_but_an_echo_of_a_tools_arguments_is(project, model):
    source = """
        import by_hand
        def answer(prompt):
            completion = by_hand.post(**by_hand.chat_request([{"role": "user", "content": prompt}]))
            return completion["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]
    """
    model.think = lambda chat: [Use(chat.prompt, {"amount": 5})]
    cases = [{"name": tool, "run": {"prompt": tool}, "expect": {"no_tools": True}} for tool in ("Quote", "refund")]
    assert observed(project, model, source, cases).statuses == {"Quote": "pass", "refund": "fail"}
