import pytest

from evalgate.github.client import GitHub, Transport
from evalgate.github.event import Event
from support.github_repository import NAME


@pytest.fixture
def waits():
    return []


@pytest.fixture
def github(server, waits):
    return GitHub(server.url, NAME, server.token, Transport(sleep=waits.append, clock=lambda: 1000))


@pytest.fixture
def event_of(server, tmp_path):
    return lambda run, **changes: Event.read({**server.environ(run, tmp_path / "runner"), **changes})
