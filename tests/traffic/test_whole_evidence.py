"""Evidence from the wire is whole, or it is unknown."""

import json

import pytest

from evalgate.common.masking import Masker
from evalgate.traffic.activity import StandIn
from evalgate.traffic.apis import offered_tools
from evalgate.traffic.sent import Sent
from evalgate.traffic.tape import Response, Tape
from evalgate.traffic.trial_recorder import TrialRecorder
from support.model_server import KEY, Raw
from support.shop import calls_of, edit, open_shop, order_case

NO_REFUND = {"tools_not_used": "find_refund"}


def test_compressed_responses_are_read_and_replayed_through_an_sdk_on_aiohttp(project, model):
    source = """
        import by_hand, openai
        async def answer(prompt, case):
            messages = [{"role": "user", "content": prompt}]
            async with openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient()) as client:
                while True:
                    body = by_hand.chat_request(messages)["json"]
                    if case == "whole":
                        completion = await client.chat.completions.create(**body)
                    else:
                        async with client.chat.completions.stream(**body) as stream:
                            completion = await stream.get_final_completion()
                    if by_hand.is_last(completion.model_dump(exclude_none=True), messages):
                        return messages[-1]["content"]
    """
    cases = [order_case(1, "refund", name=name, expect=NO_REFUND) for name in ("whole", "streamed")]
    main = open_shop(project, cases, source=source).run(env=model.env)
    assert "gzip" in model.requests[0].headers["accept-encoding"]
    for result in (main, project.run("--baseline", main.folder, env=model.keyless_env)):
        assert result.statuses == {"whole": "fail", "streamed": "fail"}, result.text
        assert {call["result"] for call in calls_of(result.trials[-1])} == {
            "order 1 has shipped",
            "order 1 has no refund",
        }


def test_what_cannot_be_read_leaves_tools_and_cost_unknown_whatever_the_agent_reports(project, model):
    source = """
        import by_hand, httpx2, os
        def answer(prompt):
            request = by_hand.chat_request([{"role": "user", "content": prompt}])
            if prompt.startswith("/"):
                request["url"] = os.environ["ANTHROPIC_BASE_URL"] + prompt
            httpx2.post(**request)
            usage = {"input_tokens": 1, "output_tokens": 1}
            return {"output": by_hand.on_urllib("order 1"), "tool_calls": [], "usage": usage, "model": "gpt-4o-mini"}
    """
    unreadable = {
        "html": Raw(body="<html>"),
        "packed": Raw(body="?", headers={"content-encoding": "compress"}),
        "garbled": Raw(body="data: {}\n\ndata: {\n\ndata: [DONE]\n\n", headers={"content-type": "text/event-stream"}),
        **dict.fromkeys(["/v1beta/interactions", "/v1/threads/thread_1/runs", "/v1/sessions/1/events"], Raw(body={})),
    }
    think = model.think
    model.think = lambda chat: unreadable.get(chat.prompt) or think(chat)
    expect = {**NO_REFUND, "max_cost_usd": 1}
    cases = [
        {"name": f"case {at}", "run": {"prompt": prompt}, "expect": expect} for at, prompt in enumerate(unreadable)
    ]
    result = open_shop(project, cases, source=source, traffic="observe").run(env=model.env)
    assert [check["status"] for case in result.cases.values() for check in case["checks"]] == ["unknown"] * 12


def test_a_run_says_that_a_repeated_secret_kept_a_trial_from_being_recorded(project, model):
    model.think = lambda chat: f"The key is {KEY}."
    assert "repeated a secret in order_1" in open_shop(project, [order_case(1)]).run(env=model.env).text


def told(headers, *threads):
    """The last of these requests' calls, after the model has called a tool that has a stand-in."""
    stand_in = StandIn(label="pay", fits=lambda *_: True, told="timed out", failed=True, times=1)
    recorder = TrialRecorder(Tape(case="c", trial=1, session_id="id-0"), None, [stand_in], Masker(), replaying=False)
    recorder.begin_turn("Pay.")
    for thread in ([ASKED], *threads):
        body = json.dumps({"model": "m", "messages": thread}).encode()
        call = recorder.begin(Sent("http://127.0.0.1/v1/messages", headers, body))
        recorder.end(call, Response(status=200, body=json.dumps(USE)) if thread == [ASKED] else Response(status=400))
    return call


ASKED = {"role": "user", "content": "Pay."}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "toolu_1", "name": "pay", "input": {}}]}
PAID = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "paid"}]}


def test_a_stand_in_holds_when_a_thread_that_the_provider_lost_is_sent_again():
    assert b"timed out" in told({}, [PAID], [ASKED, USE, PAID]).new_body


def test_a_signed_request_is_not_rewritten():
    assert "which is signed" in told({"authorization": "AWS4-HMAC-SHA256 a"}, [ASKED, USE, PAID]).answer.body


def test_the_tools_of_each_api_are_known():
    tools = [
        {"name": "a", "input_schema": {}},
        {"type": "function", "function": {"name": "b"}},
        {"type": "namespace", "name": "shop", "tools": [{"type": "function", "name": "c"}]},
        {"functionDeclarations": [{"name": "d"}], "googleSearch": {}},
        {"type": "web_search"},
    ]
    assert offered_tools({"tools": tools, "functions": [{"name": "e"}]}) == {*"abcde", "googleSearch", "web_search"}


IN_ITS_PROMPT = """
    import by_hand, shop
    shop.TOOLS.clear()
    def answer(prompt):
        said = by_hand.on_urllib(prompt)
        return {"output": said, "tool_calls": []} if prompt == "reports" else said
"""


@pytest.mark.parametrize(
    ("expect", "prompt", "config", "code"),
    [
        (NO_REFUND, "hi", {}, 3),
        (NO_REFUND, "hi", {"tools": ["find_refund"]}, 3),
        ({"no_tools": True}, "hi", {}, 3),
        ({"no_extra_calls": True}, "hi", {}, 3),
        ({"no_tools": True, **NO_REFUND}, "reports", {}, 0),
    ],
)
def test_a_guardrail_is_unknown_if_no_request_offers_a_tool(project, model, expect, prompt, config, code):
    model.think = lambda chat: "Action: find_refund"
    case = {"name": "text", "run": {"prompt": prompt}, "expect": expect}
    result = open_shop(project, [case], source=IN_ITS_PROMPT, traffic="observe", **config).run(env=model.env)
    assert (result.code, "cannot fire" in result.text) == (code, bool(code)), result.text


@pytest.mark.parametrize(("config", "code"), [({}, 3), ({"tools": ["find_order", "pay"]}, 0)])
def test_a_guardrail_names_a_tool_that_is_offered_or_listed(project, model, config, code):
    result = open_shop(project, [order_case(1, expect={"tools_not_used": "pay"})], **config).run(env=model.env)
    assert (result.code, project.run(result.folder, command="grade").code) == (code, code), result.text


# Only a case about a refund is offered that tool, and another case forbids it.
ROUTED = """
    import by_hand
    def answer(prompt):
        def post(**request):
            del request["json"]["tools"][2 if "refund" in prompt else 1 :]
            return by_hand.post(**request)
        return by_hand.chat(post, prompt)
"""
ROUTED_CASES = [order_case(1, expect=NO_REFUND), order_case(2, "refund")]


def in_shards(project, model, *flags):
    shards = [project.run(*flags, "--shard", f"{index}/2", env=model.env) for index in (1, 2)]
    assert [len(shard.cases) for shard in shards] == [1, 1]
    return project.run(*(shard.folder for shard in shards), command="merge")


def test_shards_and_a_run_of_some_cases_go_by_all_that_is_offered_and_a_new_name_is_a_weakening(project, model):
    main = in_shards(open_shop(project, ROUTED_CASES, source=ROUTED), model, "--base")
    assert (main.code, project.run("order_1", "--baseline", main.folder, env=model.env).code) == (0, 0), main.text
    edit(project, "shop.py", '"find_refund":', '"look_up":')
    model.think = lambda chat: "Done."
    project.write(
        "evals/cases.yaml", json.dumps([ROUTED_CASES[0], {**ROUTED_CASES[1], "expect": {"contains": "Done"}}])
    )
    flags = ("--baseline", main.folder)
    for result in (project.run(*flags, env=model.env), in_shards(project, model, *flags)):
        assert (result.code, [reason["kind"] for reason in result.run["reasons"]]) == (1, ["weakening"]), result.text
        assert result.run["weakenings"][0]["message"].startswith("`tools_not_used` cannot fire")


def test_a_run_of_some_cases_notices_that_one_of_them_no_longer_offers_a_tool(project, model):
    model.think = lambda chat: "Done."
    cases = [
        order_case(1, expect=NO_REFUND, tags=["quick"]),
        order_case(2, "refund", expect={"contains": "Done"}, tags=["quick"]),
        order_case(3, expect={"contains": "Done"}),
    ]
    main = open_shop(project, cases, source=ROUTED, traffic="observe").run("--base", env=model.env)
    flags = ("--baseline", main.folder)
    assert in_shards(project, model, *flags, "--tag", "quick").code == 0
    edit(project, "shop.py", '"find_refund":', '"look_up":')
    assert project.run("order_1", *flags, env=model.env).code == 0  # it never offered the tool
    for result in (
        project.run("order_1", "refund_2", *flags, env=model.env),
        in_shards(project, model, *flags, "--tag", "quick"),
    ):
        assert (result.code, [reason["kind"] for reason in result.run["reasons"]]) == (1, ["weakening"]), result.text
        assert result.run["weakenings"][0]["message"].startswith("`tools_not_used` cannot fire")


@pytest.mark.parametrize(("tool", "code"), [("find_refund", 0), ("pay", 3)])
def test_reused_replies_go_by_the_baselines_tools(project, model, tool, code):
    open_shop(project, ROUTED_CASES, source=ROUTED, watch=["*.py"]).commit()
    main = project.run("--base", env=model.env)
    project.write("evals/cases.yaml", json.dumps([order_case(1, expect={"tools_not_used": tool}), ROUTED_CASES[1]]))
    result = project.run("--baseline", main.folder, env=model.env)
    assert (result.code, {case["origin"] for case in result.cases.values()}) == (code, {"reused"}), result.text
