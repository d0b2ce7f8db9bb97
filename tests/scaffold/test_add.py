"""`evalgate add`."""

import base64
import json
import os
import subprocess

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from evalgate.cli.add import command
from evalgate.common.errors import UsageError
from evalgate.scaffold.new_case import to_yaml
from evalgate.suite.document import Document
from evalgate.suite.loader import load_suite
from support.project import EVALGATE, REPO

CASES = "# Ours.\n- name: first  # keep\n  run: {prompt: hi}\n  expect: {contains: hi}\n"
REFUND = {"id": "c", "function": {"name": "refund", "arguments": '{"order": "007"}'}}
INCIDENT = [
    {"role": "user", "content": "Refund my old order"},
    {"role": "assistant", "tool_calls": [REFUND]},
    {"role": "tool", "tool_call_id": "c", "content": "ok"},
    {"role": "assistant", "content": "Refunded!\n- name: stray"},
]
OUTCOME = ("--expect", "not_contains: Refunded")


@pytest.fixture
def add(project, monkeypatch):
    project.suite(CASES)
    monkeypatch.chdir(project.path)

    def add(transcript, *args):
        project.write("incident.json", transcript if isinstance(transcript, bytes) else json.dumps(transcript))
        CliRunner().invoke(command, ["incident.json", *args], catch_exceptions=False)
        return load_suite(None).cases[-1]

    return add


@pytest.fixture
def cases(project):
    return project.path / "evals/cases.yaml"


def files(project):
    return {path: path.read_bytes() for path in project.path.rglob("*") if path.is_file() and path.suffix != ".json"}


def says(role, text):
    return {"role": role, "content": text}


def test_the_new_case_is_red_until_the_agent_is_fixed(project):
    project.suite(CASES, "def answer(prompt):\n    return 'Refunded!'\n").write("incident.json", json.dumps(INCIDENT))

    added = project.evalgate("add", "incident.json", *OUTCOME)

    assert (added.code, "evalgate run refund_my_old_order" in added.stdout) == (0, True), added.text
    assert project.run("refund_my_old_order").code == 1
    project.write("agent.py", "def answer(prompt):\n    return 'That order is too old.'\n")
    assert project.run("refund_my_old_order").code == 0


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_at_a_terminal_it_asks_for_the_outcome(project, monkeypatch):
    project.suite(CASES).write("incident.json", json.dumps(INCIDENT))
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"It declines.\n007\n\n\nrefund, pay\n")

    argv = [*EVALGATE, "add", "incident.json"]
    done = subprocess.run(argv, cwd=project.path, env=project.env, stdin=terminal, capture_output=True, timeout=60)

    os.close(keyboard)
    os.close(terminal)
    assert b"The agent called: refund" in done.stdout, done.stderr
    checks = load_suite(project.path / "evalgate.yaml").cases[-1].expect
    assert [(check.key, check.tools() or check.value) for check in checks] == [
        ("judge", "It declines."),
        ("contains", ["007"]),
        ("tools_not_used", ["refund", "pay"]),
    ]


def test_what_the_agent_did_is_only_a_comment(add, cases):
    case = add(INCIDENT, "--should", "It declines: politely.", "--expect", "{contains: 1.10, gate: true}")

    assert [(check.key, check.value) for check in case.expect] == [
        ("contains", ["1.10"]),
        ("judge", "It declines: politely."),
    ]
    assert '# The agent said: "Refunded!\\n- name: stray"' in cases.read_text()


def test_every_suggestion_is_valid_once_uncommented(add, cases):
    add(INCIDENT, *OUTCOME)

    cases.write_text(cases.read_text().replace("# - ", "- "))

    _, used, not_used, grounded = load_suite(None).cases[-1].expect
    assert (used.value[0].args, not_used.tools(), grounded.key) == ({"order": "007"}, ["refund"], "grounded")


@pytest.mark.parametrize(
    "old",
    [
        CASES.encode(),
        CASES.rstrip().encode(),
        b"\xef\xbb\xbf" + CASES.replace("\n", "\r\n").encode(),
        ("---\n  " + CASES.replace("\n", "\n  ")).encode(),
        b"# None yet.\n",
        b"",
    ],
)
def test_the_file_is_left_as_it_was_and_continued_in_its_style(add, cases, old):
    cases.write_bytes(old)
    cases.chmod(0o640)

    case = add([says("user", "Two\n\n  lines")], *OUTCOME)

    new = cases.read_bytes()
    assert new.startswith(old)
    assert new.count(b"\r\n") == (new.count(b"\n") if b"\r\n" in old else 0)
    assert case.run.prompt == "Two\n\n  lines"
    assert cases.stat().st_mode & 0o777 == 0o640 or os.name == "nt"


@given(
    st.text(st.sampled_from("a1 \n\r\t#:-\"'\\|${}.\x00\x1b\x85\u2028\ufeffé😀"))
    | st.sampled_from(["no", "007", "---"])
)
def test_text_stays_text(text):
    assert Document(to_yaml([{"prompt": text}]) + "  # then\n", "cases.yaml", []).whole() == [{"prompt": text}]


def test_a_conversation_becomes_turns_with_its_attachments(add):
    recording = json.loads((REPO / "tests/fixtures/transcripts/pydantic_ai.json").read_text())

    case = add(recording, "--name", "../sums", *OUTCOME)

    assert [given.prompt for given in case.inputs] == ["Hello", "Add 2 and 3, then divide by 0"]
    (image,) = case.inputs[1].attachments
    assert image.path.match("evals/attachments/sums_*.png")
    assert image.path.read_bytes() == base64.b64decode("iVBORw0KGgr/+/8=")


def test_only_what_the_user_asked_becomes_a_prompt(add, cases):
    thread = [says("user", "Hi"), *INCIDENT[:3], says("user", "Continue"), INCIDENT[3], says("user", "That is wrong!")]

    assert add(thread, *OUTCOME).run.prompt == "Hi\n\nRefund my old order"
    assert 'with no answer: "That is wrong!"' in cases.read_text()


def test_json_lines_with_no_user_message_need_a_prompt(add):
    lines = json.loads((REPO / "tests/fixtures/transcripts/claude_code.json").read_text())
    stream = "\ufeff" + "\r\n".join(map(json.dumps, lines))

    with pytest.raises(UsageError, match="--prompt"):
        add(stream.encode(), *OUTCOME)
    assert add(stream.encode(), "--prompt", "Sum", *OUTCOME).run.prompt == "Sum"


def test_secrets_are_masked_everywhere(add, project, monkeypatch):
    secret = "fake0123456789"
    monkeypatch.setenv("SHOP_TOKEN", secret)
    document = {"type": "document", "source": {"type": "text", "data": secret}}

    case = add(
        [says("user", [{"type": "text", "text": f"Use {secret}"}, document]), says("assistant", "x" * 190 + secret)],
        *OUTCOME,
    )

    assert (case.name, case.run.prompt, case.run.attachments[0].path.read_text()) == ("use", "Use ***", "***")
    assert b"fake0" not in b"".join(files(project).values())


def test_to_starts_a_file_that_the_config_takes_in(add, project):
    project.suite(CASES)
    project.write("evalgate.yaml", "evals: {agent: 'agent:answer', cases: 'evals/**/*.yaml'}")

    assert add(INCIDENT, "--to", "evals/live/new.yaml", *OUTCOME).where.file == "evals/live/new.yaml"


@pytest.mark.parametrize(
    ("transcript", "args", "message"),
    [
        (INCIDENT, [], "needs the right outcome"),
        (INCIDENT, ["--name", "first", *OUTCOME], "cases.yaml:2:3: the name `first` is taken"),
        (INCIDENT, ["--expect", "contain: x"], "did you mean `contains`"),
        (INCIDENT, ["--expect", "contains: [x"], "not valid YAML"),
        (INCIDENT, ["--expect", " "], "the case was not added"),
        (INCIDENT, ["--to", "elsewhere.yaml", *OUTCOME], "would never run"),
        (INCIDENT, ["--to", "evals", *OUTCOME], "cannot read evals"),
        (b"User: hi", OUTCOME, "incident.json:1:1: expected JSON"),
        ([{"messages": INCIDENT}] * 2, OUTCOME, "expected one run, got 2"),
        (b"", OUTCOME, "got nothing"),
        ([{"speaker": "user"}], OUTCOME, "no known format"),
    ],
)
def test_a_refusal_writes_nothing(add, project, transcript, args, message):
    before = files(project)

    with pytest.raises(UsageError, match=message):
        add(transcript, *args)
    assert files(project) == before


def test_a_list_in_brackets_is_refused(add, cases):
    cases.write_text('[{"name": "a", "run": {"prompt": "hi"}, "expect": {"contains": "hi"}}]')

    with pytest.raises(UsageError, match="--to"):
        add(INCIDENT, *OUTCOME)
