"""Tests that use the `evalgate` fixture or the `evals` mark call models, so they run only under `--evals`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from evalgate.api import Result


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--evals", action="store_true", help="also run the tests that evaluate an agent with evalgate")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "evals: evaluates an agent; skipped unless --evals is given")


@pytest.hookimpl(tryfirst=True)  # before `-m evals` selects
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for item in items:
        if "evalgate" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.evals)
        if item.get_closest_marker("evals") and not config.getoption("evals"):
            item.add_marker(pytest.mark.skip(reason="an eval: run it with --evals"))


@pytest.fixture(name="evalgate")
def _evalgate() -> "Callable[..., Result]":
    """`evalgate(reply, expect, prompt=...)` fails the test unless the reply meets `expect`."""
    from evalgate.api import assert_reply

    return assert_reply
