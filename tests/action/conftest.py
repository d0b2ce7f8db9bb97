import pytest

from support.github_runner import Runner
from support.github_server import GitHubServer


@pytest.fixture
def server():
    with GitHubServer() as server:
        yield server


@pytest.fixture
def repo(server):
    return server.repo


@pytest.fixture
def act(server, tmp_path):
    return Runner(server, tmp_path)
