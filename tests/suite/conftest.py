import pytest

from evalgate.common.errors import UsageError
from evalgate.suite.loader import load_suite


@pytest.fixture
def load(project, monkeypatch):
    """Load these cases, with these further keys in the config."""
    monkeypatch.chdir(project.path)

    def load(cases=None, **config):
        if cases is not None:
            project.suite(cases, **config)
        return load_suite(None)

    return load


@pytest.fixture
def problems(load):
    def problems(cases=None, **config):
        with pytest.raises(UsageError) as raised:
            load(cases, **config)
        return [str(problem) for problem in raised.value.problems]

    return problems
