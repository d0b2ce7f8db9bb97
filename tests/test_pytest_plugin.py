import subprocess
import sys

import evalgate

TESTS = """
    import asyncio
    import pytest
    from evalgate import assert_reply

    @pytest.fixture
    def reply():
        return {"output": "Refund sent.", "tool_calls": [{"name": "pay", "args": {"usd": 5}}]}

    def test_ordinary():
        assert 1 + 1 == 2

    def test_right(evalgate, reply):
        evalgate(reply, {"contains": "refund", "tools_used": {"name": "pay", "args": {"usd": 5}}}, prompt="Refund me")

    def test_wrong(evalgate, reply):
        evalgate(reply, [{"contains": "sorry"}, {"no_tools": True}])

    def test_unknown(evalgate):
        evalgate("text", {"no_tools": True})

    def test_typo(evalgate):
        evalgate("text", {"contain": "text"})

    @pytest.mark.evals
    def test_inside_an_event_loop():
        async def main():
            assert_reply("text", {"equals": "TEXT"})
        asyncio.run(main())
"""


def run_pytest(project, *flags):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *flags]
    return subprocess.run(command, cwd=project.path, env=project.env, capture_output=True, text=True).stdout


def test_evals_are_skipped_unless_asked_for_and_fail_with_evalgate_s_messages(project):
    project.write("test_agent.py", TESTS)
    assert "1 passed, 5 skipped" in run_pytest(project)
    output = run_pytest(project, "--evals", "-m", "evals")
    assert "3 failed, 2 passed, 1 deselected" in output
    for message in (
        'expected "sorry"',
        'got pay({"usd": 5})',
        "did not report its tool calls",
        "test_agent.py:22:1: unknown key",
    ):
        assert message in output


def test_the_public_api_is_small_and_named():
    assert evalgate.__all__ == ["CheckResult", "EvalgateError", "Result", "assert_reply", "check"]
    assert all(getattr(evalgate, name) for name in evalgate.__all__)
    result = evalgate.check("one", {"contains": ["one", "two"]})
    assert (bool(result), result.status, result.checks[0].score) == (False, "fail", 0.5)
