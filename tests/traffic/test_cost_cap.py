import time

import pytest

from evalgate.record.folder import RunFolder
from support.shop import open_shop, order_case

LOOP = """
    import by_hand
    def answer(prompt):
        for _ in range(60):
            try:
                by_hand.on_urllib(prompt)
            except Exception:
                pass
        return "Order 1 has shipped."
"""


@pytest.mark.parametrize("traffic", ["observe", "replay"])
def test_the_cap_stops_an_agent_in_the_middle_of_its_loop(project, model, traffic):
    model.think = lambda chat: "Still thinking."
    one_call = open_shop(project, [order_case(1)], source="from by_hand import on_urllib as answer").run(env=model.env)
    price = one_call.cases["order_1"]["agent_spend"]["cost_usd"]
    result = open_shop(project, [order_case(1)], source=LOOP, traffic=traffic, max_cost_usd=2.5 * price, retries=2)
    result = result.run(env=model.env)
    assert (result.code, len(model.requests) - 1) == (3, 3), result.text
    assert "over `max_cost_usd" in result.cases["order_1"]["error"]
    assert result.cases["order_1"]["agent_spend"]["cost_usd"] == pytest.approx(3 * price)


OUTLIVES = """
    import by_hand, os, threading, time
    go, threads = threading.Event(), []
    def ask(prompt): return by_hand.post(**by_hand.chat_request([{"role": "user", "content": prompt}]))
    def later():
        go.wait()
        for _ in range(int(os.environ.get("CALLS", 1))): ask("late")
    def answer(prompt):
        ask(prompt)
        if prompt == "last":
            go.set(); open("go", "w")
            for thread in threads: thread.join()
        else:
            threads.append(threading.Thread(target=later if prompt == "later" else lambda: ask("slow"), daemon=True))
            threads[-1].start()
            while prompt == "under way" and not os.path.exists("asked"): time.sleep(0.01)
        usage = {"input_tokens": 1000, "output_tokens": 100}
        return {"output": "done", "tool_calls": [], "usage": usage, "model": "gpt-4o-mini"}
"""
ONE_CALL = 0.00021


def with_a_thread_left(project, model, prompts, calls=1, **config):
    def think(chat):
        if chat.prompt == "slow":
            (project.path / "asked").touch()
            deadline = time.monotonic() + 60
            while not (project.path / "go").exists() and time.monotonic() < deadline:
                time.sleep(0.01)
        return "Fine."

    model.think = think
    cases = [{"name": prompt, "run": {"prompt": prompt}, "expect": {"contains": "done"}} for prompt in prompts]
    open_shop(project, cases, source=OUTLIVES, traffic="observe", concurrency=1, **config)
    result = project.run(env=model.env | {"CALLS": str(calls)})
    (project.path / "go").touch()
    return result, RunFolder(result.folder).read_run()


@pytest.mark.parametrize("first", ["later", "under way"])
def test_the_run_and_no_case_pays_for_a_thread_that_outlives_its_trial(project, model, first):
    result, run = with_a_thread_left(project, model, [first, "last"])
    assert (result.code, [case.agent_spend.tokens for case in run.cases]) == (0, [1100, 1100]), result.text
    assert (run.agent_spend.tokens, run.agent_spend.cost_usd) == (3300, pytest.approx(3 * ONE_CALL))


def test_the_cap_stops_a_thread_that_outlives_its_trial(project, model):
    result, _ = with_a_thread_left(project, model, ["later", "last"], calls=50, max_cost_usd=4.5 * ONE_CALL)
    assert (result.code, len(model.requests)) == (3, 5), result.text
    assert "over `max_cost_usd" in result.text


def test_a_call_that_outlives_the_run_makes_its_cost_unknown(project, model):
    result, run = with_a_thread_left(project, model, ["under way"])
    assert (result.code, run.agent_spend.cost_usd) == (0, None), result.text


def test_an_untied_call_that_the_agent_reports_is_paid_for_once(project, model):
    source = """
        import by_hand, threading
        both = threading.Barrier(2)
        def answer(prompt):
            thread = threading.Thread(target=by_hand.on_urllib, args=[prompt])
            both.wait(); thread.start(); thread.join(); both.wait()
            usage = {"input_tokens": 2000, "output_tokens": 200}
            return {"output": "done", "tool_calls": [], "usage": usage, "model": "gpt-4o-mini"}
    """
    cases = [order_case(number, expect={"contains": "done"}) for number in (1, 2)]
    result = open_shop(project, cases, source=source, traffic="observe", max_cost_usd=4.5 * ONE_CALL).run(env=model.env)
    assert (result.code, RunFolder(result.folder).read_run().agent_spend.tokens) == (0, 4400), result.text
