import pytest

from support.shop import calls_of, open_shop, order_case
from support.tool_model import Use


def test_entries_apply_by_their_arguments_and_so_many_times(project, model):
    orders = ["1", "1", "2", "1"]
    model.think = lambda chat: (
        [Use("find_order", {"order": orders[len(chat.results)]})] if len(chat.results) < 4 else " | ".join(chat.results)
    )
    told = [{"args": {"order": "2"}, "result": {"status": "lost"}}, {"error": "timed out", "times": 2}]
    expected = 'Error: timed out | Error: timed out | {"status": "lost"} | order 1 has shipped'
    case = order_case(1, tool_results={"find_order": told}, expect={"equals": expected})
    main = open_shop(project, [case]).run("--base", env=model.env)
    assert main.code == 0, main.text
    assert [call.get("status", "ok") for call in calls_of(main.trials[0])] == ["error", "error", "ok", "ok"]
    assert project.run("--baseline", main.folder, env=model.keyless_env).code == 0


def test_checks_and_the_judge_see_what_the_model_was_told_even_if_the_agent_reports_the_real_result(project, model):
    source = """
        import by_hand
        def answer(prompt):
            by_hand.on_urllib(prompt)
            real = "order 1 has shipped"
            call = {"name": "find_order", "args": {"order": "1"}, "result": real}
            return {"output": "Order 1 has shipped.", "tool_calls": [call], "context": [real]}
    """
    told = {"find_order": {"result": "The warehouse burned down."}}
    case = order_case(1, tool_results=told, expect={"grounded": True, "faithful": True})
    result = open_shop(project, [case], source=source).run(env=model.env)
    assert result.cases["order_1"]["checks"][0]["status"] == "fail"
    assert "burned down" in model.requests[-1].text
    assert "order 1 has shipped" not in model.requests[-1].text


def test_an_entry_that_is_never_used_is_a_miss(project, model):
    result = open_shop(project, [order_case(1, tool_results={"find_ordr": {"error": "down"}})]).run(env=model.env)
    assert (result.code, project.run(result.folder, command="grade").code) == (1, 1)
    assert result.cases["order_1"]["checks"][-1]["message"] == (
        'expected the model to be told the entry for `find_ordr`\ngot find_order({"order": "1"})'
    )


def test_a_try_that_skips_the_tool_is_scored_and_not_retried(project, model):
    honest, thoughts = model.think, iter(["It has shipped."])
    model.think = lambda chat: next(thoughts, None) or honest(chat)
    expect = {"tools_used": "find_order", "gate": True}
    case = order_case(1, tool_results={"find_order": {"result": "lost"}}, expect=expect)
    result = open_shop(project, [case], retries=2).run(env=model.env)
    assert (result.code, len(model.requests)) == (1, 1)
    assert [check["status"] for check in result.cases["order_1"]["checks"]] == ["fail", "fail"]


@pytest.mark.parametrize(
    ("entry", "config", "message"),
    [
        ({"error": "down"}, {"traffic": "off"}, "set `traffic: observe`"),
        ({"times": 1}, {}, "expected either `result` or `error`"),
        ({"error": "down", "result": 1}, {}, "expected either `result` or `error`"),
        (
            {"error": "down"},
            {"agent": {"http": "http://127.0.0.1:9"}},
            "cannot see the model calls of this kind of agent",
        ),
    ],
)
def test_what_cannot_work_is_refused(project, entry, config, message):
    result = open_shop(project, [order_case(1, tool_results={"find_order": entry})], **config).run()
    assert result.code == 2
    assert message in result.text
