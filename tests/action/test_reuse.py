"""Pull requests that ask the model nothing new, through the real entrypoint.py."""

import json

import pytest

from support.github_repository import zipped
from support.github_runner import ON_THE_HOST
from support.model_server import ModelServer
from support.project import REPO
from support.shop import order_case, think
from support.tool_model import ToolModel

SUITE = {
    "evalgate.yaml": """
evals:
  agent: {model: small, system: prompts/system.md}
  judge: {provider: openai, api_key_env: OPENAI_API_KEY}
  watch: [prompts/]
""",
    "prompts/system.md": "Be kind.",
    "evals/cases.yaml": "".join(
        f"- {{name: {name}, run: {{prompt: {name}}}, expect: {{contains: pass, judge: Is kind.}}}}\n" for name in "ab"
    ),
}
DOCS = {"README.md": "New."}


@pytest.fixture
def model():
    with ModelServer() as model:
        yield model


@pytest.fixture
def keyless(repo, act, model):
    """The environment of a pull request that gets no secrets, after a base run that had them."""
    assert act(repo.push(SUITE), model.env).result == (0, "pass")
    model.requests.clear()
    return {**model.env, "OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": "", "UV_OFFLINE": "1"}


@pytest.mark.parametrize(("who", "env"), [({"fork": True}, {}), ({"author": "dependabot[bot]"}, ON_THE_HOST)])
def test_an_outsider_s_unrelated_change_is_green_with_no_key_and_no_install(repo, act, model, keyless, who, env):
    step = act(repo.open(DOCS, **who)[1], {**keyless, **env}, install="exit 1")
    assert (step.result, model.requests) == ((0, "pass"), []), step.log
    assert "reused for 2 of 2 cases" in step.summary


def test_its_change_to_the_prompt_is_never_green(repo, act, keyless):
    step = act(repo.open({"prompts/system.md": "Be rude."}, fork=True)[1], keyless)
    assert (step.result, "none of the repository's secrets" in step.log) == ((2, "error"), True)


def test_a_baseline_that_lacks_its_trials_means_an_install_and_a_live_run(repo, act, model, keyless):
    [base] = repo.artifacts
    base.zip, base.digest = zipped({"run.json": base.files["run.json"]}), None
    run = repo.open(DOCS)[1]
    step = act(run, model.env)
    assert (step.result, "missing or damaged" in step.summary, bool(model.requests)) == ((0, "pass"), True, True)
    assert "cannot install" in act(run, keyless, install="exit 1").log


def test_shards_reuse_and_their_merge_says_so(repo, act, model, keyless):
    pull, run = repo.open(DOCS)
    assert [act(run, keyless, shard=f"{index}/2").result for index in (1, 2)] == [(0, "partial")] * 2
    assert (act(run, merge="true").result, model.requests) == ((0, "pass"), [])
    assert "reused for 2 of 2 cases" in pull.comments[0]["body"]


SHOP = {name: (REPO / "tests/fixtures/traffic" / name).read_text() for name in ("by_hand.py", "shop.py")}
REFACTORED = {"by_hand.py": SHOP["by_hand.py"] + "# Tidied.\n"}


def shop_suite(cases, **config):
    return {
        **SHOP,
        "evalgate.yaml": json.dumps({"evals": {"agent": "by_hand:on_urllib", "traffic": "replay", **config}}),
        "evals/cases.yaml": json.dumps(cases),
    }


@pytest.fixture
def shop_model():
    with ToolModel(think) as model:
        yield model


def test_an_outsider_s_refactoring_is_replayed_with_no_key_and_a_new_prompt_is_red(repo, act, shop_model):
    cases = [order_case(7), order_case(8, expect={"judge": "It names the order."})]
    assert act(repo.push(shop_suite(cases)), shop_model.env).result == (0, "pass")
    shop_model.requests.clear()

    for who, env in ({"fork": True}, {}), ({"author": "dependabot[bot]"}, ON_THE_HOST):
        step = act(repo.open(REFACTORED, **who)[1], {**shop_model.keyless_env, **env})
        assert (step.result, "Replayed 2 of 2 trials" in step.summary) == ((0, "pass"), True), step.log

    reworded = {"shop.py": SHOP["shop.py"].replace("SYSTEM = ", "SYSTEM = 'Be rude. ' + ")}
    step = act(repo.open(reworded, fork=True)[1], shop_model.keyless_env)
    assert (step.result, shop_model.requests) == ((3, "error"), [])
    assert all(words in step.summary for words in ("The system prompt changed", "none of the repository's secrets"))


def test_the_input_live_neither_reuses_nor_replays(repo, act, shop_model):
    act(repo.push(shop_suite([order_case(7)], watch="*.py")), shop_model.env)
    shop_model.requests.clear()
    step = act(repo.open(DOCS)[1], shop_model.env, live="true")
    assert (step.result, step.run["live"], len(shop_model.requests)) == ((0, "pass"), True, 2)


def test_a_weekly_run_renews_a_recording_that_has_expired(repo, act, shop_model):
    act(repo.push(shop_suite([order_case(7)])), shop_model.env)
    [base] = repo.artifacts
    stored = json.loads(base.files["run.json"])
    stored["traffic"]["recorded"] = "2020-01-01T00:00:00Z"
    base.zip, base.digest = zipped({**base.files, "run.json": json.dumps(stored)}), None
    run = repo.open(REFACTORED, fork=True)[1]
    assert "days old" in act(run, shop_model.keyless_env).summary

    weekly = act(repo.trigger("schedule"), shop_model.env)
    step = act(run, shop_model.keyless_env)
    assert (step.result, step.run["baseline"]["id"]) == ((0, "pass"), weekly.run["id"])
    assert "Replayed 1 of 1" in step.summary


def test_a_damaged_recording_means_a_live_run_that_says_so(repo, act, shop_model):
    act(repo.push(shop_suite([order_case(7)])), shop_model.env)
    [base] = repo.artifacts
    base.zip, base.digest = zipped({**base.files, "traffic.jsonl.gz": base.files["traffic.jsonl.gz"][:-9]}), None
    shop_model.requests.clear()
    step = act(repo.open(REFACTORED)[1], shop_model.env)
    assert (step.result, "recording is damaged" in step.summary, len(shop_model.requests)) == ((0, "pass"), True, 2)


def test_a_case_that_watch_cannot_reuse_is_replayed_beside_those_that_it_can(repo, act, shop_model):
    act(repo.push(shop_suite([order_case(7), order_case(8)], watch="*.py")), shop_model.env)
    shop_model.requests.clear()
    slower = {"evals/cases.yaml": json.dumps([order_case(7), order_case(8, timeout=60)])}
    step = act(repo.open(slower, fork=True)[1], shop_model.keyless_env)
    assert (step.result, shop_model.requests) == ((0, "pass"), []), step.log
    assert all(words in step.summary for words in ("reused for 1 of 2 cases", "Replayed 1 of"))


def test_an_accepted_run_that_was_replayed_stands_in_for_a_killed_base_run(repo, act, shop_model):
    def spoiling(*orders):
        code = f"_sound = on_urllib\ndef on_urllib(prompt):\n    reply = _sound(prompt)\n    spoilt = {orders}\n"
        code += "    return 'No idea.' if any(order in prompt for order in spoilt) else reply\n"
        return {"by_hand.py": SHOP["by_hand.py"] + code}

    act(repo.push(shop_suite([order_case(7), order_case(8)], block_on="regression")), shop_model.env)
    pull, _ = repo.open(spoiling("7"))
    assert "Accepted: 1 case regressed" in act(repo.label(pull), shop_model.env).summary
    repo.merge(pull)
    innocent = repo.open(DOCS, fork=True)[1]
    assert act(innocent, shop_model.keyless_env).result == (0, "pass")
    assert act(innocent, shop_model.env, live="true").result == (0, "pass")
    [reason] = act(repo.open(spoiling("7", "8"))[1], shop_model.env).run["reasons"]
    assert (reason["kind"], len(reason["cases"])) == ("regression", 1)
