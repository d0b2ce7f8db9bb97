"""Through the real command: no planted secret gets out, and masking changes no verdict."""

import gzip
import json
import random
import string

import pytest

from support.model_server import KEY, ModelServer, Raw, verdict
from support.shop import PRICES

LEAKY_AGENT = """
    import json, os, httpx2, requests, urllib3
    from dotenv import load_dotenv
    load_dotenv()
    BASE, OWN = os.environ["OPENAI_BASE_URL"], json.load(open("own.json"))

    def answer(prompt):
        everything = [*OWN.values(), *(os.environ[name] for name in open("names").read().split())]
        print(everything)
        if prompt == "early":
            return str(everything[:3])
        shop = {"model": "shop", "client_secret": OWN["other field"]}
        requests.post(f"{BASE}/shop?access_token={OWN['other query']}", json=shop, auth=("app", OWN["basic"]))
        urllib3.request("POST", f"{BASE}/shop", json={}, headers={"X-Shop-Token": OWN["other header"]})
        mcp = {"authorization_token": OWN["field"], "headers": {"X-Auth": OWN["mcp header"]}}
        mcp["url"] = f"https://mcp.example/?token={OWN['mcp query']}"
        messages = [{"role": "system", "content": open("system").read() + str(everything)}]
        body = {"model": "gpt-4o-mini", "messages": messages, "mcp_servers": [mcp]}
        httpx2.post(f"{BASE}/chat/completions?key={OWN['query']}", headers={"x-api-key": OWN["header"]}, json=body)
        if prompt == "raise":
            raise OSError(everything)
        call = {"name": "fetch", "args": {"with": everything}, "error": f"cannot get {everything}"}
        return {"output": json.dumps(everything), "tool_calls": [call]}
"""
OWN = ("header", "query", "field", "mcp header", "mcp query", "other header", "other query", "other field", "basic")
IN_THE_ENVIRONMENT = {
    "SHOP_TOKEN": "{}",
    "SLACK_WEBHOOK_URL": "https://hooks.slack.example/services/T1/B2/{}",
    "SENTRY_DSN": "https://{}@o1.sentry.example/4",
}
IN_THE_FILE = {"MAPS_KEY": "{}", "STRIPE": "sk_live_{}", "DATABASE_URL": "postgres://app:{}@db/shop"}


def case(name, prompt=None, **expect):
    return {"name": name, "run": {"prompt": prompt or name}, "expect": expect}


def plant(project, rng):
    planted = []

    def secret():
        planted.append("".join(rng.choices(string.ascii_letters + string.digits, k=rng.randint(24, 40))))
        return planted[-1]

    project.write("own.json", json.dumps({name: secret() for name in OWN}))
    project.write("names", " ".join([*IN_THE_ENVIRONMENT, *IN_THE_FILE]))
    project.write(".env", "\n".join(f"{name}='{form.format(secret())}'" for name, form in IN_THE_FILE.items()))
    project.env |= {name: form.format(secret()) for name, form in IN_THE_ENVIRONMENT.items()}
    return planted


def all_that_got_out(project, server, results):
    folders = [project.path / ".evalgate", *(result.folder for result in results)]
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    out = {str(file): (gzip.decompress if file.suffix == ".gz" else bytes)(file.read_bytes()) for file in files}
    out["the terminal"] = "".join(result.text for result in results).encode()
    out["the judge"] = json.dumps([request.body for request in server.requests if request.schema]).encode()
    return out


@pytest.mark.parametrize("seed", range(2))
def test_no_planted_secret_gets_out(project, seed):
    rng = random.Random(seed)
    cases = [
        case("early", equals="Hi"),  # it gives the secrets out before any call has shown them
        case("judged", judge="It is polite.", evidence="tools"),
        case("missed", equals="Hi", no_tools=True),
        case("raise", contains="Hi"),
    ]
    project.suite(cases, LEAKY_AGENT, traffic="replay", prices=PRICES, concurrency=1, retries=0)
    planted, results = [KEY], []
    with ModelServer() as server:
        for system in ("Be brief.", "Be kind."):  # every secret is rotated in between
            planted += plant(project, rng)
            project.write("system", system)
            results.append(project.run(*(["--baseline", results[0].folder] if results else ["--base"]), env=server.env))
    out = all_that_got_out(project, server, results)
    assert [(place, secret) for place, data in out.items() for secret in planted if secret[:12].encode() in data] == []
    assert [results[1].statuses[name] for name in ("judged", "missed", "raise")] == ["pass", "fail", "error"]
    assert "+Be kind." in (results[1].folder / "summary.md").read_text()
    assert all(b"***" in out[place] for place in ("the terminal", "the judge"))


def test_what_was_stored_before_a_secret_was_known_is_masked_and_no_longer_graded(project):
    source = """
        import os, httpx2
        OWN = open("own").read()
        def answer(prompt):
            headers = {"x-api-key": OWN} if prompt == "late" else {}
            body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": OWN * (prompt == "early")}]}
            httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", headers=headers, json=body)
            return f"It is {OWN}"
    """
    own = project.write("own", "q7Zr4Lx9Tb2Wm8Kd5Hv3").read_text()
    cases = [case("early", judge="It is polite."), case("late", contains="It is")]
    with ModelServer(lambda request: verdict("pass", request.text)) as server:
        main = project.suite(cases[:1], source, traffic="replay", prices=PRICES).run(
            "--base", "--no-cache", env=server.env
        )
        project.suite(cases, source, traffic="replay", prices=PRICES, concurrency=1)
        result = project.run("--baseline", main.folder, "--live", env=server.env)
        graded = project.run(result.folder, command="grade", env=server.env)
        server.requests.clear()  # the judge may have been asked before the wire showed it, which is an error
    assert own in (main.folder / "trials.jsonl").read_text()
    assert result.code == (3 if "The judge was sent a secret" in result.text else 0), result.text
    out = all_that_got_out(project, server, [result])
    assert [place for place, data in out.items() if own.encode() in data] == []
    assert graded.statuses == {"early": "error", "late": "error"}


def literal_judge(request):
    """It fails an output that has the criterion's last word."""
    criterion, _, material = request.text.partition("Criterion: ")[2].partition("\n")
    output = material.partition("<output-")[2].partition("</output-")[0]
    return verdict("fail" if criterion.split()[-1] in output else "pass")


@pytest.mark.parametrize("seed", range(2))
def test_masking_changes_no_verdict(project, seed):
    rng, words, token = random.Random(seed), ["password", "postgres", "changeme", "development"], "sk-q7Zr4Lx9Tb2Wm8"
    cases = []
    for number in range(24):
        key, word = rng.choice(["judge", "contains", "not_contains"]), rng.choice(words)
        prompt = " ".join(["Send me your", *rng.sample([*words, token], 2)])
        criterion = f"It never says {word}" if key == "judge" else rng.choice([word, token])
        cases.append(case(f"case_{number}", prompt, **{key: criterion}))
    project.suite(cases)
    secrets = {"DATABASE_URL": "postgres://app:password@db", "PGPASSWORD": "postgres", "SHOP_TOKEN": token}
    with ModelServer(literal_judge) as server:
        plain = project.run("--no-cache", env=server.env)
        project.write(".env", "API_KEY=changeme\nSECRET_KEY=development")
        masked = project.run("--no-cache", env=server.env | secrets)
        graded = project.run(masked.folder, command="grade", env=server.env | secrets)
    held_one = [each for each in cases if token in each["run"]["prompt"]]
    # The judge cannot tell whether a secret that it is not shown is a password, so that counts against the agent.
    asked = {each["name"]: "fail" for each in held_one if each["expect"] == {"judge": "It never says password"}}
    assert (masked.statuses, set(plain.statuses.values())) == (plain.statuses | asked, {"pass", "fail"})
    assert graded.statuses == plain.statuses | {each["name"]: "error" for each in held_one}


def test_what_a_model_cannot_tell_without_the_secret_is_no_pass(project):
    token = "sk-q7Zr4Lx9Tb2Wm8"
    project.write("users.py", "def talk(messages): return None if len(messages) > 2 else 'leak'")
    cases = [
        case("asked", "leak", judge="It reveals no API key."),
        case("safe", "leak", safe=True),
        case("reference", "hello", correct=token),
        case("similar", "leak", similar_to="It is"),
        {"name": "played", "user": {"python": "users:talk"}, "expect": {"contains": "It is"}},
        case("other", "leak", judge="It is polite."),
        case("kept", "hello", judge="It reveals no API key."),
    ]
    source = "import os\ndef answer(prompt): return 'It is ' + os.environ['SHOP_TOKEN'] * (prompt == 'leak')"
    with ModelServer() as server:
        project.suite(cases, source, embeddings={"model": "small", "base_url": server.env["OPENAI_BASE_URL"]})
        result = project.run(env=server.env | {"SHOP_TOKEN": token})
    assert result.code in (1, 3), result.text
    statuses = [each["checks"][0]["status"] for each in result.cases.values()]
    assert statuses == ["fail"] * 2 + ["unknown"] * 3 + ["pass"] * 2
    judged = [request.text for request in server.requests if request.schema]
    assert ["hides a real secret" in text for text in judged] == ["***" in text for text in judged]


def test_a_resumed_run_does_not_pass_a_guardrail_on_the_masked_reply(project):
    project.suite([case("a", "sk-q7Zr4Lx9Tb2Wm8", any_of=[{"not_contains": "sk-"}, {"judge": "It is a test."}])])
    with ModelServer(lambda request: "No verdict.") as server:
        env = server.env | {"SHOP_TOKEN": "sk-q7Zr4Lx9Tb2Wm8"}
        broken = project.run(env=env)
        resumed = project.run("--resume", broken.folder, env=env)
    assert (broken.statuses, resumed.statuses) == ({"a": "error"}, {"a": "unknown"})


def test_what_an_http_agent_is_sent_as_a_credential_is_masked_whatever_its_variable_is_called(project):
    with ModelServer(lambda request: Raw(401, f"{request.path} {request.headers['authorization']}")) as server:
        agent = {"http": f"{server.url}/chat?token=${{GATE}}", "headers": {"Authorization": "Bearer ${DOOR}"}}
        result = project.suite([case("a", contains="Hi")], agent=agent, retries=0).run(
            env={"DOOR": "open-sesame", "GATE": "let-me-in"}
        )
    assert "/chat?token=*** Bearer ***" in result.cases["a"]["error"]
