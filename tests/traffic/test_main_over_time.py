"""What a pull request replays after bad luck, an outage or a partial run on main."""

import json
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from support.model_server import failure
from support.shop import edit, open_shop, order_case, think
from support.tool_model import Use

CASES = [order_case(1, tags=["quick"]), order_case(2), order_case(3, "refund")]
WRAPPED = "import by_hand\ndef answer(prompt): return by_hand.on_urllib(prompt)\n"


def on_main(project, model, *flags, after=None):
    result = project.run("--base", *flags, *(["--baseline", after.folder] if after else []), env=model.env)
    model.think = think
    model.requests.clear()
    return result


def on_a_fork(project, model, main):
    return project.run("--baseline", main.folder, env=model.keyless_env)


def botch(model, prompt, times):
    """The model's next answers to this prompt are wrong."""
    left = iter(range(times))
    model.think = lambda chat: (
        "No idea." if chat.prompt == prompt and chat.results and next(left, None) is not None else think(chat)
    )


@pytest.mark.parametrize("block_on", ["miss", "regression"])
def test_mains_bad_luck_neither_blocks_a_pull_request_nor_excuses_one(project, model, block_on):
    gated = order_case(1, expect={"contains": "order 1", "gate": True})
    main = on_main(open_shop(project, [gated, *CASES[1:]], source=WRAPPED, block_on=block_on), model)
    botch(model, "order 1", 1)
    main = on_main(project, model, after=main)
    assert main.code == 1
    innocent = on_a_fork(project, model, main)
    assert innocent.code == 0
    assert innocent.run["metrics"]["containment"]["score"] == main.run["metrics"]["containment"]["score"]

    edit(project, "agent.py", "on_urllib(prompt)", "on_urllib(prompt).replace('order 1', 'it')")
    assert on_a_fork(project, model, main).cases["order_1"]["change"] == "regressed"


def test_a_miss_on_the_answers_that_main_passed_is_a_regression_with_no_rerun(project, model):
    botch(model, "order 1", 2)
    main = on_main(open_shop(project, CASES, source=WRAPPED, block_on="regression"), model)
    assert main.cases["order_1"]["history"]["outcomes"] == "001"
    edit(project, "agent.py", "on_urllib(prompt)", "on_urllib(prompt).replace('order 1', 'it')")
    result = on_a_fork(project, model, main)
    assert result.code == 1
    assert "1 case regressed: order_1 (it misses on the very answers that passed" in result.text


def test_such_a_miss_is_a_regression_in_a_case_that_has_regressed_on_main_too(project, model):
    main = on_main(open_shop(project, CASES, source=WRAPPED, block_on="regression"), model, "--trials", "10")
    botch(model, "order 1", 7)
    main = on_main(project, model, after=main)
    assert (main.code, main.cases["order_1"]["history"]["broken"]) == (1, True)
    assert on_a_fork(project, model, main).code == 0
    edit(project, "agent.py", "on_urllib(prompt)", "on_urllib(prompt).replace('order 1', 'it')")
    result = on_a_fork(project, model, main)
    assert result.code == 1
    assert "1 case regressed: order_1 (it misses on the very answers that passed" in result.text


def test_a_pull_request_that_mends_the_code_after_the_model_gets_its_own_score(project, model):
    lossy = WRAPPED.replace("on_urllib(prompt)", "on_urllib(prompt).replace('order', 'it')")
    main = on_main(open_shop(project, CASES, source=lossy, thresholds={"containment": 0.9}), model)
    project.write("agent.py", WRAPPED)
    assert (main.code, on_a_fork(project, model, main).code) == (1, 0)


def test_recordings_are_carried_through_outages_and_runs_of_some_cases(project, model):
    main = on_main(open_shop(project, CASES, retries=0), model)
    main = on_main(project, model, "--tag", "quick", after=main)
    assert on_a_fork(project, model, main).code == 0
    model.think = lambda chat: failure(529, "Overloaded.", retry_after=None)
    main = on_main(project, model, after=main)
    assert (main.code, on_a_fork(project, model, main).code) == (3, 0)

    edit(project, "by_hand.py", 'return messages[-1]["content"]\n\n\ndef post', 'return "No."\n\n\ndef post')
    assert "did not measure order_1, order_2" in on_a_fork(project, model, main).text

    carried = main.folder / "carried.jsonl"
    trials = [json.loads(line) for line in carried.read_text().splitlines()]
    for trial in trials:
        trial["carried"]["recorded"] = (datetime.now(UTC) - timedelta(days=15)).isoformat()
    carried.write_text("".join(json.dumps(trial) + "\n" for trial in trials))
    assert on_a_fork(project, model, main).code == 3


def test_shards_carry_each_recording_once(project, model, tmp_path):
    main = on_main(open_shop(project, CASES), model)
    shards = [on_main(project, model, "--tag", "quick", "--shard", f"{n}/2", after=main).folder for n in (1, 2)]
    merged = project.evalgate("merge", *shards, "--out", tmp_path / "merged")
    assert merged.code == 0
    assert len((tmp_path / "merged/carried.jsonl").read_text().splitlines()) == 2
    assert project.run("--baseline", tmp_path / "merged", env=model.keyless_env).code == 0


@pytest.mark.parametrize(("old", "new"), [("Be brief.", "Be kind."), ("has shipped", "has left")])
def test_a_recording_of_an_earlier_prompt_or_tool_is_not_carried(project, model, old, new):
    botch(model, "order 1", 2)
    main = on_main(open_shop(project, CASES, block_on="regression"), model)
    edit(project, "shop.py", old, new)
    botch(model, "order 1", 1)
    main = on_main(project, model, after=main)
    assert main.cases["order_1"]["history"]["outcomes"] == "0010"
    assert on_a_fork(project, model, main).code == 0


def test_failures_of_the_provider_that_retries_absorb_are_no_regression(project, model):
    main = on_main(open_shop(project, CASES, retries=1), model, "--trials", "10")
    edit(project, "shop.py", "Be brief.", "Be kind.")
    left = {case["run"]["prompt"] for case in CASES}
    model.think = lambda chat: left.discard(chat.prompt) or failure(529) if chat.prompt in left else think(chat)
    result = project.run("--baseline", main.folder, env=model.env)
    assert (result.code, len(result.trials)) == (0, 3)
    assert "absorbed 3 failures of the model's provider." in result.text


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_resuming_does_not_forget_a_forbidden_call_in_the_turn_that_was_stopped(project, model, tmp_path, stop):
    open_shop(project, [order_case(1, expect={"tools_not_used": "find_refund"})], max_cost_usd=1)
    command = [sys.executable, "-m", "evalgate", "run", "--out", tmp_path / "out"]

    def misbehave(chat):
        if chat.results:
            running.send_signal(stop)
            running.wait(30)
        return [Use("find_refund", {"order": "1"})]

    model.think = misbehave
    with subprocess.Popen(command, cwd=project.path, env=project.env | model.env) as running:
        running.wait(60)
    model.think = think
    resumed = project.run("--resume", tmp_path / "out", env=model.env)
    assert resumed.code == 1
    assert resumed.cases["order_1"]["agent_spend"]["tokens"] == 3 * 1100


def test_a_miss_is_carried_through_an_outage_and_a_renamed_case_through_a_run_without_it(project, model):
    botch(model, "order 1", 3)
    main = on_main(open_shop(project, CASES, block_on="regression", retries=0), model)
    model.think = lambda chat: failure(503, retry_after=None)
    main = on_main(project, model, after=main)
    open_shop(project, [*CASES[:2], CASES[2] | {"name": "renamed"}], block_on="regression", retries=0)
    assert on_a_fork(project, model, main).code == 0
    assert on_a_fork(project, model, on_main(project, model, "--tag", "quick", after=main)).code == 0


def test_a_resume_under_another_system_prompt_is_an_error(project, model):
    source = "import os, shop\nshop.SYSTEM = os.environ['tone'.upper()]\n" + WRAPPED  # which no file names
    model.think = lambda chat: failure(503, retry_after=None) if chat.prompt == "order 2" else think(chat)
    first = open_shop(project, CASES, source=source, retries=0).run(env=model.env | {"TONE": "Be brief."})
    model.think = think
    resumed = project.run("--resume", first.folder, env=model.env | {"TONE": "Be rude."})
    assert (resumed.code, "The system prompt changed since the run that this resumes" in resumed.text) == (3, True)
    assert project.run("--resume", first.folder, env=model.env | {"TONE": "Be rude."}).code == 3
