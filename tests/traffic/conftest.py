import pytest

from support.shop import think
from support.tool_model import ToolModel


@pytest.fixture
def model():
    with ToolModel(think) as server:
        yield server
