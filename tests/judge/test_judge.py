import asyncio
import json
import os
from dataclasses import replace

import pytest
from pydantic import ValidationError

from evalgate.common.errors import MissingEvidence, UsageError
from evalgate.judge.question import estimate_usd
from evalgate.judge.settings import JudgeSettings
from evalgate.providers.prices import Price
from evalgate.record.reply import Attachment, Message, Usage
from evalgate.workers import Workers
from support.judge_faults import faults_of
from support.judging import MODEL, ask, ask_all, judge, question
from support.model_server import KEY, ModelServer, Said, failure, verdict

both_apis = pytest.mark.parametrize("provider", ["anthropic", "openai"])


def with_file(media_type, data):
    return question(input=(Message("user", "See this.", (Attachment("file", media_type, data),)),))


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@both_apis
def test_a_ruling_has_the_verdict_the_exact_request_and_the_cost(server, provider):
    ruling = ask(server, provider=provider, prices={MODEL: Price(input=2, output=10)})
    assert (ruling.verdict, ruling.score, ruling.explanation, ruling.error) == ("pass", 1, "Because.", None)
    assert (ruling.usage, ruling.cost_usd) == (Usage(1000, 100), pytest.approx(0.003))
    [request] = server.requests
    assert ruling.request == request.body
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert request.schema["required"] == ["explanation", "verdict"]
    assert not request.body.keys() & {"tools", "tool_choice", "thinking", "temperature"}


@both_apis
def test_every_fault_is_an_error_and_is_not_cached(server, provider, tmp_path):
    faults = faults_of(provider)
    server.respond = lambda request: faults[request.text.split("@")[1]][0]
    rulings = ask_all(server, [question(f"@{name}@") for name in faults], provider=provider, cache_dir=tmp_path)
    for (name, (_, expected)), ruling in zip(faults.items(), rulings, strict=True):
        assert (ruling.verdict, ruling.score) == (None, None), name
        assert expected in ruling.error
        assert len(ruling.error) <= 1000
    assert not list(tmp_path.iterdir())
    assert not [request for request in server.requests if "elsewhere" in request.path]


def test_a_reply_that_is_no_verdict_is_still_paid_for(server):
    server.respond = lambda _: Said("Fine.", stop="max_tokens")
    assert ask(server).cost_usd > 0


@pytest.mark.parametrize(("model", "usage"), [("no-such-model", (10, 1)), (MODEL, None), (MODEL, (-1, "many"))])
def test_an_unknown_price_or_usage_is_an_unknown_cost(server, model, usage):
    server.respond = lambda _: Said(verdict("pass"), usage=usage)
    ruling = ask(server, model=model)
    assert (ruling.verdict, ruling.cost_usd) == ("pass", None)


@pytest.mark.parametrize("reply", [failure(400, "x" * 940 + KEY), "x" * 910 + KEY, verdict("pass", KEY)])
def test_a_key_that_the_server_repeats_is_masked_before_it_is_cut_or_cached(server, reply, tmp_path):
    server.respond = lambda _: reply
    ruling = ask(server, cache_dir=tmp_path)
    kept = "".join([ruling.error or ruling.explanation, *(file.read_text() for file in tmp_path.iterdir())])
    assert "***" in kept
    assert KEY[:4] not in kept


@both_apis
def test_an_image_is_sent_whole_and_recorded_by_its_hash(server, provider):
    ruling = ask(server, with_file("image/png", "QUJD" * 100), provider=provider, max_bytes=100)
    image = server.requests[0].body["messages"][-1]["content"][0]
    assert image in (
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD" * 100}},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 100}},
    )
    assert "QUJD" not in json.dumps(ruling.request)
    assert "(file, sha256 " in json.dumps(ruling.request)


def test_material_over_the_limit_is_never_cut(server):
    bare = replace(question("é" * 50), input=())
    assert ask(server, bare, max_bytes=100).verdict == "pass"
    with pytest.raises(MissingEvidence, match=r"100 bytes, and `judge\.max_bytes` is 99"):
        ask(server, bare, max_bytes=99)
    assert len(server.requests) == 1


def test_extra_body_adds_merges_and_removes_fields(server):
    ask(server, extra_body={"output_config": {"effort": "low"}, "max_tokens": None, "top_k": 0})
    body = server.requests[0].body
    assert (body["output_config"].keys(), body["top_k"], "max_tokens" in body) == ({"format", "effort"}, 0, False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"extra_body": {"tools": []}}, "`tools` cannot be set"),
        ({"provider": "antropic"}, "expected anthropic, openai, bedrock, vertex or"),
        ({"base_url": "localhost:8080"}, "starts with http://"),
        ({"base_url": "http://localhost:port"}, "starts with http://"),
        ({"api_key_env": "sk-ant-123"}, "never the key"),
    ],
)
def test_bad_settings_say_what_was_expected(settings, message):
    with pytest.raises(ValidationError, match=message):
        JudgeSettings(**settings)


def test_a_judge_is_another_when_its_answers_could_differ():
    others = [{}, {"provider": "openai"}, {"provider": {"python": "a:b"}}, {"base_url": "http://127.0.0.1"}]
    identities = {JudgeSettings(**settings).identity("m") for settings in [*others, {"extra_body": {"seed": 1}}]}
    assert len(identities | {JudgeSettings().identity("n")}) == 6
    assert JudgeSettings(timeout=1, concurrency=1, api_key_env="K").identity("m") == JudgeSettings().identity("m")


class TestKey:
    @both_apis
    @pytest.mark.parametrize("key", [None, "", " \n"])
    def test_a_missing_or_blank_one_is_a_usage_error(self, provider, key):
        variable = f"{provider.upper()}_API_KEY"
        with pytest.raises(UsageError, match=f"{variable} is (not set|blank).*--no-judge") as raised:
            judge({} if key is None else {variable: key}, provider=provider, base_url="https://127.0.0.1:9")
        assert "fork" not in str(raised.value)

    def test_on_github_forks_are_named(self):
        with pytest.raises(
            UsageError, match=r"forks, and runs that Dependabot starts, get no secrets: docs/github\.md"
        ):
            judge({"ANTHROPIC_API_KEY": "", "GITHUB_ACTIONS": "true"})

    def test_one_with_a_line_break_is_refused_unseen(self):
        with pytest.raises(UsageError, match="line break") as raised:
            judge({"ANTHROPIC_API_KEY": "first\nsecond"})
        assert "first" not in str(raised.value)

    @both_apis
    def test_a_named_variable_is_the_only_one_tried(self, server, provider):
        with pytest.raises(UsageError, match="MINE is not set"):
            ask(server, provider=provider, api_key_env="MINE")
        server.env["MINE"] = "my-own-key\n"
        ask(server, provider=provider, api_key_env="MINE")
        assert server.requests[0].headers["authorization"] == "Bearer my-own-key"

    def test_a_local_server_needs_none(self, server):
        server.env = {}
        assert ask(server, provider="openai", base_url=f"{server.url}/v1/").verdict == "pass"
        assert server.requests[0].path == "/v1/chat/completions"
        assert "authorization" not in server.requests[0].headers


class TestCache:
    def test_a_verdict_is_asked_for_once_and_is_then_free(self, server, tmp_path):
        first, second = ask(server, cache_dir=tmp_path), ask(server, cache_dir=tmp_path)
        assert second == replace(first, cached=True, usage=Usage(0, 0), cost_usd=0)
        assert len(server.requests) == 1

    def test_a_fresh_question_is_asked_again(self, server, tmp_path):
        ask(server, cache_dir=tmp_path)
        server.respond = lambda _: verdict("fail")
        assert ask(server, cache_dir=tmp_path, fresh=True).verdict == "fail"

    def test_any_change_to_the_request_or_the_endpoint_asks_again(self, server, tmp_path):
        files = [with_file(kind, data) for kind in ("image/png", "text/plain") for data in ("AAAA", "BBBB")]
        texts = [question(), question("other"), question(criterion="other"), question(reference="other")]
        for asked in [*texts, *files, question(context=("other",)), question(scale={"a": 1, "b": 0})]:
            assert not ask(server, asked, cache_dir=tmp_path, provider="openai").cached
        for change in [{"model": "other"}, {"base_url": f"{server.url}/other"}, {"extra_body": {"seed": 1}}]:
            assert not ask(server, cache_dir=tmp_path, provider="openai", **change).cached

    def test_a_cached_verdict_takes_todays_score(self, server, tmp_path):
        ask(server, question(scale={"a": 1, "b": 0}), cache_dir=tmp_path)
        assert ask(server, question(scale={"a": 0.5, "b": 0}), cache_dir=tmp_path).score == 0.5

    @pytest.mark.parametrize("damage", [b"", b"\xff\xfe", b'{"verdict": "pass"}', verdict("passable").encode()])
    def test_damage_costs_one_call(self, server, tmp_path, damage):
        server.respond = lambda _: verdict("fail")
        ask(server, cache_dir=tmp_path)
        [entry] = tmp_path.iterdir()
        entry.write_bytes(damage)
        assert [ask(server, cache_dir=tmp_path).verdict for _ in range(2)] == ["fail", "fail"]
        assert len(server.requests) == 2

    def test_a_folder_that_cannot_be_written_costs_only_calls(self, server, tmp_path):
        (tmp_path / "file").touch()
        assert ask(server, cache_dir=tmp_path / "file" / "cache").verdict == "pass"


def test_a_driver_of_the_users_own_is_validated_and_never_cached(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import json, os, time\n"
        "def judge(prompt, system, schema, model):\n"
        "    name = prompt.split('@')[1]\n"
        "    if name == 'crash': os._exit(1)\n"
        "    if name == 'hang': time.sleep(600)\n"
        "    sound = {'explanation': model, 'verdict': schema['properties']['verdict']['enum'][0]}\n"
        "    return {'mapping': sound, 'text': json.dumps(sound), 'true': True, 'none': None}[name]\n"
    )

    async def ask_each(*names, timeout=60):
        options = {"provider": {"python": "mine:judge"}, "cache_dir": tmp_path / "cache", "timeout": timeout}
        async with Workers(tmp_path, None, os.environ) as workers, judge({}, workers=workers, **options) as mine:
            return await asyncio.gather(*(mine.ask(question(f"@{name}@")) for name in names))

    mapping, text, *faulty = asyncio.run(ask_each("mapping", "text", "true", "none", "raise", "crash"))
    assert [(each.verdict, each.explanation, each.cost_usd) for each in (mapping, text)] == [("pass", MODEL, None)] * 2
    faulty += asyncio.run(ask_each("hang", timeout=0.2))
    for ruling, expected in zip(faulty, ['got "true"', 'got "null"', "KeyError", "crashed", "0.2 s"], strict=True):
        assert expected in ruling.error
    assert not (tmp_path / "cache").exists()


def test_the_estimate_grows_with_the_material_and_stays_unknown_without_a_price():
    prices = {"m": Price(input=1, output=0)}
    short, long = estimate_usd("m", prices, [question("a")]), estimate_usd("m", prices, [question("a" * 3001)])
    assert long - short == pytest.approx(0.001)
    assert estimate_usd("m", prices, [question("a")] * 10) == pytest.approx(10 * short)
    assert estimate_usd("m", prices, []) == 0
    assert estimate_usd("m", {}, [question()]) is None


def ask_knowing(environ, asked, known, *, fresh=False, **options):
    async def ask_once():
        async with judge(environ, on_demand=True, **options) as on_demand:
            return await on_demand.ask(asked, known=known, fresh=fresh)

    return asyncio.run(ask_once())


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_known_verdict_needs_no_key_and_any_other_request_does(server, provider):
    settings = {"provider": provider, "api_key_env": "ANTHROPIC_API_KEY"}
    known, keyless = [ask(server, **settings)], {**server.env, "ANTHROPIC_API_KEY": ""}

    same = ask_knowing(keyless, question(), known, **settings)
    assert (same.verdict, same.replayed, same.cost_usd, same.saved_usd) == ("pass", True, 0, known[0].cost_usd)
    for asked, fresh in (question("Another reply."), False), (question(), True):
        assert "ANTHROPIC_API_KEY is blank" in ask_knowing(keyless, asked, known, fresh=fresh, **settings).error
    assert len(server.requests) == 1


def test_a_known_verdict_gets_today_s_score_and_a_known_error_is_asked_again(server):
    known = ask(server, question(scale={"warm": 1, "cold": 0}))
    rescored = ask_knowing(server.env, question(scale={"warm": 0.5, "cold": 0}), [known])
    assert (rescored.replayed, rescored.score) == (True, 0.5)
    failed = replace(ask(server), verdict=None, error="cut short")
    assert not ask_knowing(server.env, question(), [failed]).replayed
