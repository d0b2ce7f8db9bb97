"""Pull requests that ask the model nothing new, through the real entrypoint.py."""

import pytest

from support.github_repository import zipped
from support.github_runner import ON_THE_HOST
from support.model_server import ModelServer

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
