import pytest

from support.forked import ForkedProject


@pytest.fixture
def project(tmp_path):
    return ForkedProject(tmp_path / "project")
