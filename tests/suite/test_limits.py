"""Each limit refuses its input under a cap on memory and CPU time, with a message and no traceback."""

import subprocess

import pytest

from support.project import EVALGATE

resource = pytest.importorskip("resource")

CASE = "- {name: a, run: {prompt: x, inputs: {v: %s}}, expect: {contains: x}}\n"
LAUGHS = "[&n0 [a, a, a, a, a, a, a, a, a, a]" + "".join(f", &n{n} [{f'*n{n - 1}, ' * 10}]" for n in range(1, 12)) + "]"


def capped_run(project):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    done = subprocess.run(
        [*EVALGATE, "run"], cwd=project.path, env=project.env, preexec_fn=cap, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr + done.stdout
    return done.returncode, done.stderr + done.stdout


@pytest.mark.parametrize(
    ("cases", "complaint"),
    [
        (lambda: CASE % ("[" * 50_000), "limit of 100 levels"),
        (
            lambda: CASE % ("[&n0 [a]" + "".join(f", &n{n} [*n{n - 1}]" for n in range(1, 200)) + "]"),
            "limit of 100 levels",
        ),
        (lambda: CASE % LAUGHS, "limit of 5 million nodes"),
        (lambda: CASE % f"[&text {'a' * 2**20}{', *text' * 10_000}]", "limit of 5 million nodes"),
        (lambda: CASE % 1 * 200_001, "limit of 200,000 cases"),
    ],
    ids=["nesting", "nesting by alias", "aliases", "aliased text", "cases"],
)
def test_a_case_file_past_a_limit(project, cases, complaint):
    project.suite([]).write("evals/cases.yaml", cases().encode())
    code, text = capped_run(project)
    assert code == 2
    assert complaint in text


@pytest.mark.parametrize("file", ["evals/cases.yaml", "rows.csv"])
def test_a_file_over_64_mib(project, file):
    project.suite("- {name: a, dataset: rows.csv, run: {prompt: x}, expect: {contains: x}}")
    with (project.path / file).open("ab") as huge:
        huge.truncate(2**33)
    code, text = capped_run(project)
    assert code == 2
    assert f"{file} is over the limit of 64 MiB" in text


def test_a_dataset_with_too_many_rows(project):
    project.suite("- {name: a, dataset: rows.csv, run: {prompt: x}, expect: {contains: x}}")
    project.write("rows.csv", b"a\n" * 10_000_000)
    code, text = capped_run(project)
    assert code == 2
    assert "limit of 200,000 cases" in text


def test_a_reply_over_16_mib_and_a_regex_over_2_seconds(project):
    project.suite(
        [
            {"name": "huge", "run": {"prompt": "huge"}, "expect": {"contains": "a"}},
            {"name": "slow", "run": {"prompt": "a" * 60 + "!"}, "expect": {"matches": "^(a|a)+$"}},
        ],
        "def answer(prompt): return 'a' * 2**27 if prompt == 'huge' else prompt",
    )
    code, text = capped_run(project)
    assert code == 3
    assert "limit of 16 MiB" in text
    assert "limit of 2 s" in text
