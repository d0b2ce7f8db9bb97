"""A pull request against main's recording, through the real command."""

import json
import sys
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from support.model_server import KEY, failure
from support.shop import edit, open_shop, order_case, recording_of, tapes_of
from support.tool_model import ToolModel, Use

CASES = [order_case(1), order_case(2), order_case(3, "refund")]
COMMAND = {"command": [sys.executable, "-S", "agent.py"]}
FORGIVING = """
    import by_hand, json, sys
    def answer(prompt):
        try: return by_hand.on_urllib(prompt)
        except Exception: return "Sorry, try again later."
    if __name__ == "__main__": print(answer(json.load(sys.stdin)["prompt"]))
"""


def run_main(project, model):
    main = project.run("--base", env=model.env)
    model.requests.clear()
    return main


def pull_request(project, model, main, *flags, key=True):
    return project.run("--baseline", main.folder, *flags, env=model.env if key else model.keyless_env)


def sources(result):
    return {
        trial["case"]: trial["traffic"].get("source", "live") for trial in result.trials if trial.get("planned", True)
    }


def changes(result):
    return [(change["summary"], change["difference"]["diff"]) for change in result.run["traffic"]["changes"]]


def test_only_the_trials_that_meet_a_changed_tool_go_on_live(project, model):
    main = run_main(open_shop(project, CASES), model)
    edit(project, "shop.py", "has no refund", "was refunded")
    result = pull_request(project, model, main)
    assert (result.code, len(model.requests)) == (0, 1)
    assert sources(result) == {"order_1": "replayed", "order_2": "replayed", "refund_3": "continued"}
    assert changes(result) == [
        ("The result of `find_refund` changed in 1 case", "-order 3 has no refund\n+order 3 was refunded")
    ]
    for report in (result.text, (result.folder / "summary.md").read_text().replace("`", "")):
        assert "Replayed 2 of 3 trials, and 1 more in part. Spent $0.0002; saved $0.0011 (5 model calls)." in report
        assert report.index("What changed") < report.index("+order 3 was refunded") < report.index("containment")
    for name, case in result.cases.items():
        assert (case["history"] or case["baseline"])["outcomes"] == main.cases[name]["history"]["outcomes"]


@pytest.mark.parametrize("agent", ["agent:answer", COMMAND], ids=["python", "command"])
def test_a_keyless_divergence_is_an_error_even_if_the_agent_swallows_it(project, model, agent):
    open_shop(project, [order_case(1, expect={"not_contains": "rude"})], agent, FORGIVING, traffic="replay", retries=2)
    main = run_main(project, model)
    edit(project, "shop.py", "Be brief.", "Be rude.")
    result = pull_request(project, model, main, key=False)
    assert (result.code, model.requests) == (3, [])
    assert result.cases["order_1"]["error"] == (
        "not measured: a live call needs OPENAI_API_KEY, which is not set. The system prompt changed:\n"
        " You help the customers of a shop.\n-Be brief.\n+Be rude."
    )
    assert "retried" not in result.trials[0]
    assert "No model call was replayed.\n" in result.stdout
    assert not any(noise in result.stdout for noise in ("(nothing)", "Read from the agent's model calls"))


def test_a_local_model_on_another_picked_port_is_replayed(project, model):
    main = run_main(open_shop(project, CASES), model)
    with ToolModel(model.think) as other:
        result = pull_request(project, other, main)
    assert (result.code, changes(result), other.requests) == (0, [], [])


def test_a_crash_before_any_call_is_not_called_no_change(project, model):
    main = run_main(open_shop(project, CASES), model)
    open_shop(project, CASES, source="def answer(prompt):\n    return {}[prompt]\n", retries=0)
    report = pull_request(project, model, main).stdout
    assert ("No change was found" in report, report.count("Traceback")) == (False, 1)


def test_the_terminal_shows_a_keyless_runs_diff_once(project, model):
    main = run_main(open_shop(project, CASES), model)
    edit(project, "shop.py", "Be brief.", "Be rude.")
    report = pull_request(project, model, main, key=False).stdout
    assert (report.count("+Be rude."), report.count("│ not measured"), "the same in 2 more cases" in report) == (
        1,
        1,
        True,
    )


def test_a_diff_of_a_cases_own_is_still_shown(project, model):
    main = run_main(open_shop(project, [order_case(1, "refund"), order_case(2, "refund")]), model)
    edit(project, "shop.py", "has no refund", "was refunded")
    report = pull_request(project, model, main, key=False).stdout
    assert [report.count(f"+order {number} was refunded") for number in (1, 2)] == [1, 1]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("os.environ['OPENAI_API_KEY']", "'a-key-of-its-own'"),
        ("os.environ['OPENAI_BASE_URL']", "'http://127.0.0.1:9'"),
        ("return chat(post, prompt)", "raise OSError('no key for the other provider')"),
    ],
    ids=["wrong key", "no connection", "no call"],
)
def test_a_fork_cannot_pass_by_failing_in_another_way(project, model, old, new):
    main = run_main(open_shop(project, [order_case(1, expect={"not_contains": "rude"})], source=FORGIVING), model)
    edit(project, "shop.py", "Be brief.", "Be rude.")
    edit(project, "by_hand.py", old, new)
    if "BASE_URL" in old:
        edit(project, "by_hand.py", "os.environ['OPENAI_API_KEY']", "'a-key-of-its-own'")
    result = pull_request(project, model, main, key=False)
    assert result.code == 3
    assert result.cases["order_1"]["error"].startswith("not measured: ")


def test_code_after_the_model_is_always_run_and_its_miss_needs_no_rerun(project, model):
    main = run_main(open_shop(project, CASES), model)
    edit(
        project,
        "by_hand.py",
        'return messages[-1]["content"]\n\n\ndef post',
        'return messages[-1]["content"].replace("2", "")\n\n\ndef post',
    )
    result = pull_request(project, model, main)
    assert (result.code, result.cases["order_2"]["change"]) == (1, "regressed")
    assert set(sources(result).values()) == {"replayed"}
    assert (model.requests, pull_request(project, model, main, key=False).code) == ([], 1)


def test_a_replayed_miss_that_main_had_is_no_suspect(project, model):
    asked, think = count(), model.think
    model.think = lambda chat: "No idea." if chat.prompt == "order 2" and next(asked) < 3 else think(chat)
    main = run_main(open_shop(project, CASES, block_on="regression"), model)
    assert main.cases["order_2"]["history"]["outcomes"] == "000"
    result = pull_request(project, model, main, key=False)
    assert (result.code, result.cases["order_2"]["status"], len(result.trials)) == (0, "fail", 3), result.text
    assert "No change was found in the requests to the model." in result.text


def test_each_trial_has_its_own_answers_and_verdicts_and_further_trials_are_live(project, model):
    numbers = count()
    model.think = lambda chat: f"Answer {next(numbers)}"
    case = {"name": "varied", "trials": 3, "run": {"prompt": "hello"}, "expect": {"judge": "It answers."}}
    main = run_main(open_shop(project, [case]), model)
    result = pull_request(project, model, main, "--no-cache", key=False)

    def answers(run):
        return {trial["trial"]: trial["turns"][0]["reply"]["output"] for trial in run.trials}

    assert (result.code, answers(result), model.requests) == (0, answers(main), []), result.text
    assert "(6 model calls)" in result.text
    assert answers(pull_request(project, model, main, "--trials", 4)) == {**answers(main), 4: "Answer 3"}


def damage(main):
    recording = main.folder / "traffic.jsonl.gz"
    recording.write_bytes(recording.read_bytes()[:-30])


def age(main):
    run = main.run
    run["traffic"]["recorded"] = (datetime.now(UTC) - timedelta(days=15)).isoformat()
    (main.folder / "run.json").write_text(json.dumps(run))


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (damage, "is damaged"),
        (lambda main: (main.folder / "traffic.jsonl.gz").unlink(), "is missing"),
        (age, "is 15 days old"),
    ],
)
def test_without_a_sound_recording_the_run_is_live_and_says_so(project, model, spoil, why):
    main = run_main(open_shop(project, [order_case(1, expect={"not_contains": "rude"})], source=FORGIVING), model)
    spoil(main)
    result = pull_request(project, model, main)
    assert (result.code, len(model.requests)) == (0, 2)
    assert f"This run is live, since the baseline's recording {why}" in result.text
    fork = pull_request(project, model, main, key=False)
    assert fork.code == 3
    assert why in fork.cases["order_1"]["error"]


@pytest.mark.parametrize("flag", ["--live", "--base"])
def test_some_runs_are_live_and_still_say_what_changed(project, model, flag):
    main = run_main(open_shop(project, CASES[:1]), model)
    edit(project, "shop.py", "has shipped", "has left")
    result = pull_request(project, model, main, flag)
    assert (sources(result), len(model.requests)) == ({"order_1": "live"}, 2)
    assert [summary for summary, _ in changes(result)] == ["The result of `find_order` changed in 1 case"]


def test_the_workspace_and_the_session_id_make_no_difference(project, model):
    source = """
        import by_hand, shop
        shop.TOOLS["read"] = lambda path: open(path).read()
        def answer(prompt, workspace, session_id, case):
            print(session_id)
            return by_hand.on_urllib(f"{session_id} {workspace}" if case == "reads" else f"order {session_id}")
    """
    think = model.think

    def reads(chat):
        if chat.results or chat.prompt.startswith("order"):
            return "Quietly." if "quiet" in chat.system else think(chat)
        return [Use("read", {"path": chat.prompt.split()[1] + "/note"})]

    model.think = reads
    cases = [
        {"name": "reads", "run": {"prompt": "a", "files": {"note": "seeded"}}, "expect": {"equals": "seeded"}},
        {"name": "echoes", "run": {"prompt": "b"}, "expect": {"contains": "shipped"}},
    ]
    main = run_main(open_shop(project, cases, source=source), model)
    result = pull_request(project, model, main, key=False)
    assert result.code == 0, result.text
    ids = [
        {trial["case"]: trial["log"] for trial in run.trials if trial.get("planned", True)} for run in (main, result)
    ]
    assert ids[0]["reads"] != ids[1]["reads"]  # so an agent with a memory does not find main's conversation


def test_shards_are_merged_into_a_recording_and_replay_from_one(project, model):
    open_shop(project, CASES)
    shards = [project.run("--base", "--shard", f"{index}/2", env=model.env).folder for index in (1, 2)]
    main = project.run(*shards, command="merge")
    edit(project, "shop.py", "has no refund", "was refunded")
    shards = [pull_request(project, model, main, "--shard", f"{index}/2").folder for index in (1, 2)]
    result = project.run(*shards, command="merge")
    assert (result.code, len(changes(result))) == (0, 1)
    assert "Replayed 2 of 3 trials, and 1 more in part." in result.text


def test_a_resumed_run_has_a_whole_recording(project, model):
    think = model.think
    model.think = lambda chat: failure(500) if chat.prompt == "order 2" else think(chat)
    main = run_main(open_shop(project, CASES), model)
    with (main.folder / "traffic.jsonl.gz").open("ab") as recording:
        recording.write(b"\x1f\x8b\x08half a tape")
    model.think = think
    assert (main.code, project.evalgate("run", "--resume", main.folder, "--out", main.folder, env=model.env).code) == (
        3,
        0,
    )
    assert pull_request(project, model, main, key=False).code == 0


def test_a_model_agent_is_replayed(project, model):
    project.write("prompt.txt", "Be kind.")
    agent = {"model": "gpt-4o-mini", "system": "prompt.txt"}
    project.suite(
        [order_case(1, expect={"contains": "order 1"})], agent=agent, traffic="replay", judge={"provider": "openai"}
    )
    main = run_main(project, model)
    result = pull_request(project, model, main, key=False)
    assert (result.code, model.requests) == (0, [])
    assert "Spent $0; saved $0.0002 (1 model call)." in result.text
    project.write("prompt.txt", "Be curt.")
    assert "-Be kind.\n+Be curt." in pull_request(project, model, main, key=False).cases["order_1"]["error"]


def test_a_replayed_trial_is_as_slow_and_as_dear_as_it_was(project, model):
    model.delay = 0.1
    case = order_case(1, expect=[{"max_seconds": 0.2}, {"max_tokens": 2000}, {"max_cost_usd": 0.0003}])
    result = pull_request(project, model, run_main(open_shop(project, [case]), model), key=False)
    assert [check["status"] for check in result.cases["order_1"]["checks"]] == ["fail"] * 3


def test_a_key_in_a_dotenv_file_is_not_shadowed_by_a_placeholder(project, model):
    source = f"import by_hand, os; os.environ.setdefault('OPENAI_API_KEY', '{KEY}'); answer = by_hand.on_urllib"
    main = run_main(open_shop(project, CASES[:1], source=source), model)
    project.write(".env", f"OPENAI_API_KEY={KEY}\n")
    edit(project, "shop.py", "Be brief.", "Be kind.")
    assert project.run("--baseline", main.folder, env={"OPENAI_BASE_URL": model.env["OPENAI_BASE_URL"]}).code == 0


def test_no_key_reaches_a_recording(project, model):
    source = """
        import by_hand, os, shop
        OWN = "written-in-the-code"
        shop.SYSTEM += os.environ["SHOP_SECRET"] + OWN
        shop.TOOLS["find_refund"] = lambda order: os.environ["OPENAI_API_KEY"]
        def post(url, headers, **body):
            credentials = {**headers, "x-api-key": OWN, "cookie": "a=crumbs-123"}
            return by_hand.post(f"{url}?api_key=in-the-query", credentials, **body)
        def answer(prompt): return by_hand.chat(post, "order 1") and by_hand.gemini(prompt)
    """
    result = open_shop(project, CASES[1:], source=source).run(env={**model.env, "SHOP_SECRET": "hunter2-hunter2"})
    recording = recording_of(result)
    assert not [secret for secret in (KEY, "hunter2", "written-in", "in-the-query", "crumbs") if secret in recording]
    # The model's answer about the refund has the key in it, streamed in pieces of seven characters.
    assert {tape["case"]: len(tape["exchanges"]) for tape in tapes_of(result)} == {"order_2": 4, "refund_3": 0}


def test_observe_records_no_response(project, model):
    main = run_main(open_shop(project, CASES[:1], traffic="observe"), model)
    assert [exchange["response"] for exchange in tapes_of(main)[0]["exchanges"]] == [None, None]
    result = pull_request(project, model, main)
    assert (len(model.requests), changes(result)) == (2, [])


def run_stranded(project, model, cases):
    """A pull request whose refund case has to go on from a response that the provider has forgotten."""
    source = """
        import by_hand, json, shop
        def ask(**body):
            request = by_hand.chat_request([])
            body |= {"model": "gpt-4o-mini", "tools": request["json"]["tools"]}
            return by_hand.post(request["url"].replace("chat/completions", "responses"), request["headers"], json=body)
        def run(call): return shop.TOOLS[call["name"]](**json.loads(call["arguments"]))
        def answer(prompt):
            first = ask(input=prompt)
            results = [{**call, "type": "function_call_output", "output": run(call)} for call in first["output"]]
            return ask(input=results, previous_response_id=first["id"])["output"][0]["content"][0]["text"]
    """
    main = run_main(open_shop(project, CASES, source=source), model)
    edit(project, "shop.py", "has no refund", "was refunded")
    project.write("evals/cases.yaml", json.dumps(cases))
    model.threads.clear()
    return pull_request(project, model, main)


def test_a_run_that_the_provider_will_not_continue_starts_again_live(project, model):
    result = run_stranded(project, model, [*CASES, order_case(4)])
    assert (result.code, set(sources(result).values())) == (0, {"live"}), result.text
    assert "This run started again, live" in result.text
    answered = len(model.requests) - 1  # the new case was paid for in both starts
    assert f"{answered * 1100:,} tokens" in result.text


def test_a_run_does_not_start_again_after_a_miss_that_blocks(project, model):
    result = run_stranded(project, model, [*CASES, order_case(4, expect={"contains": "sorry"})])
    assert (result.code, result.statuses["order_4"]) == (3, "fail")
    assert result.cases["refund_3"]["error"].endswith("Run with --live.")


def test_calls_that_an_import_makes_are_replayed_and_traces_need_no_key(project, model):
    source = """
        import by_hand, contextlib, os, shop
        def post(path, **body):
            request = by_hand.chat_request([])
            with contextlib.suppress(OSError):
                return by_hand.post(os.environ["OPENAI_BASE_URL"] + path, request["headers"], json=body)
        INDEX = post("/embeddings", model="small", input=["a handbook"])
        def answer(prompt):
            if "placeholder" in os.environ["OPENAI_API_KEY"]: post("/traces/ingest", data=[])
            return by_hand.on_urllib(prompt)
    """
    main = run_main(open_shop(project, CASES[:1], source=source), model)
    assert (pull_request(project, model, main, key=False).code, model.requests) == (0, [])
    edit(project, "agent.py", "a handbook", "a new handbook")
    result = pull_request(project, model, main, key=False)
    assert result.code == 3
    assert "the agent's import was not measured: a live call needs OPENAI_API_KEY" in result.text
