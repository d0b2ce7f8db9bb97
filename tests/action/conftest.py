import pytest

from support.github_runner import Runner


@pytest.fixture
def act(server, tmp_path):
    return Runner(server, tmp_path)
