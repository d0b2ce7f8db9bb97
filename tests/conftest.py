import pytest
from hypothesis import HealthCheck, settings

from support.forked import ForkedProject
from support.github_server import GitHubServer

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    return ForkedProject(tmp_path / "project")


@pytest.fixture
def server():
    """A loopback GitHub."""
    with GitHubServer() as server:
        yield server


@pytest.fixture
def repo(server):
    return server.repo
