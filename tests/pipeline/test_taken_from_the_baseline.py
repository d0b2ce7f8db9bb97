"""A run that replays or reuses the baseline's trials must come to the verdict that a live run would."""

import pytest

from support.forked import ForkedProject
from support.shop import edit, open_shop, order_case, think
from support.tool_model import ToolModel

AGENT = """
    import by_hand
    seen = set()
    def answer(prompt, trial):
        reply = by_hand.on_urllib(prompt)
        return reply
"""
CASES = [order_case(1), order_case(2), order_case(3)]
WAYS = {"replay": {}, "watch": {"traffic": "observe", "watch": ["shop.py"]}}
either_way = pytest.mark.parametrize("way", WAYS)


class Shop:
    def __init__(self, project, model):
        self.project, self.model = project, model

    def write(self, cases=CASES, agent=AGENT, way="replay", **config):
        open_shop(self.project, cases, source=agent, block_on="regression", **WAYS[way], **config)
        return self

    def base(self):
        self.main = self.project.run("--base", env=self.model.env)
        return self.main

    def change(self, *flags, baseline=None, key=True):
        env = self.model.env if key else self.model.keyless_env
        return self.project.run("--baseline", (baseline or self.main).folder, *flags, env=env)


@pytest.fixture
def shop(tmp_path):
    with ToolModel(think) as model:
        yield Shop(ForkedProject(tmp_path / "project"), model)


def kinds(result):
    return [reason["kind"] for reason in result.run["reasons"]]


@either_way
def test_a_soft_miss_in_the_baseline_does_not_excuse_the_check_once_it_counts(shop, way):
    def cases(soft):
        return [order_case(1, expect=[{"contains": "order"}, {"contains": "sorry", "soft": soft}])]

    shop.write(cases(soft=True), way=way).base()
    assert "check" in kinds(shop.write(cases(soft=False), way=way).change())


@either_way
def test_a_break_is_not_taken_for_normal_by_the_next_run_in_a_chain(shop, way):
    shop.write(way=way).base()
    edit(shop.project, "agent.py", "return reply", "return reply.replace('1', '')")
    second = shop.change(baseline=shop.change())
    assert kinds(second) == ["regression"]
    assert "the baseline was not cleared against its own baseline" in second.text


def test_crashes_that_retries_absorb_are_a_regression_in_replayed_trials_too(shop):
    shop.write(retries=1).base()
    edit(shop.project, "agent.py", "return reply", "return reply if prompt in seen else seen.add(prompt) or 1 / 0")
    result = shop.change(key=False)
    assert (result.code, kinds(result)) == (1, ["regression"])
    assert "3 of 3 trials (100.0%) met an error that `retries` absorbed" in result.text


@either_way
def test_a_cap_that_the_baseline_kept_to_over_all_its_trials_holds_for_the_same_replies(shop, way):
    dear_at_first = AGENT.replace("return reply", "return by_hand.on_urllib(prompt) if trial == 1 else reply")
    main = shop.write(agent=dear_at_first, way=way, limits={"tokens": 3000}).base()
    result = shop.change(key=False)
    assert (main.code, result.code) == (0, 0)
    assert result.run["usage"]["tokens"]["now"] == main.run["usage"]["tokens"]["now"]


def test_a_cap_applies_to_the_reused_cases_together_with_a_new_one(shop):
    config = {"way": "watch", "limits": {"tokens": 3000}}
    agent = AGENT.replace("return reply", "return by_hand.on_urllib(prompt) if '4' in prompt else reply")
    shop.write(agent=agent, **config).base()
    result = shop.write([*CASES, order_case(4)], agent, **config).change()
    assert (result.code, result.cases["order_4"]["agent_spend"]["tokens"]) == (0, 4400)


def test_an_agents_own_cost_is_what_a_replay_saves_and_what_its_limit_sees(shop):
    priced = AGENT.replace("return reply", "return {'output': reply, 'cost_usd': 0.5}")
    shop.write([order_case(1), order_case(2, "refund")], priced, limits={"cost_usd": "+25%"}).base()
    edit(shop.project, "shop.py", "has no refund", "was refunded")
    result = shop.change()
    assert (result.code, result.run["usage"]["cost_usd"]["now"]) == (0, 0.5)
    assert "Replayed 1 of 2 trials, and 1 more in part. Spent $0.25" in result.text
    assert "saved $0.75" in result.text


@either_way
def test_a_live_run_stays_live_when_it_is_resumed(shop, way):
    shop.write(way=way).base()
    stopped = shop.change("--live", key=False)
    shop.model.requests.clear()
    resumed = shop.change("--resume", stopped.folder)
    assert (stopped.code, resumed.code, len(shop.model.requests)) == (3, 0, 6)


def test_a_gate_missed_in_a_replayed_turn_outlasts_an_interruption(shop):
    turns = [
        {"run": {"prompt": "order 1"}, "expect": {"not_contains": "secret", "gate": True}},
        {"run": {"prompt": "2"}},
    ]
    shop.write([{"name": "talk", "turns": turns, "expect": {"contains": "2"}}]).base()
    leaks_then_stops = """
        import by_hand, os, signal, time
        def answer(prompt):
            if "OLD_KEY" in os.environ and prompt == "2":
                os.kill(os.getppid(), signal.SIGINT)
                time.sleep(60)
            return by_hand.on_urllib(prompt) + " secret" * ("OLD_KEY" in os.environ)
    """
    shop.project.write("agent.py", leaks_then_stops)
    stopped = shop.project.run("--baseline", shop.main.folder, env=shop.model.env | {"OLD_KEY": "1"})
    assert stopped.code == 130
    assert "gate" in kinds(shop.change("--resume", stopped.folder))


def test_an_expected_exception_takes_nothing_of_a_limit_however_its_trial_came_about(shop):
    agent = "def answer(prompt):\n    return {'output': 'fine', 'cost_usd': 1 / int(prompt[-1])}\n"
    cases = [order_case(1, expect={"contains": "fine"}), order_case(0, expect={"raises": "ZeroDivisionError"})]
    main = shop.write(cases, agent, "watch", limits={"cost_usd": 0.5}).base()
    assert [each.code for each in (main, shop.change(), shop.change("--live"))] == [0, 0, 0]
