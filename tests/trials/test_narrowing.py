import pytest

from evalgate.suite.config import Config
from evalgate.weakening.keys import weakened_keys


@pytest.mark.parametrize(
    ("old", "new", "weakens"),
    [
        (["a", "b"], ["a"], True),
        (["a/**"], ["a/*.py"], True),
        (["a", "$MODEL"], ["a"], True),
        (["a"], ["a", "!a/prompt.md"], True),
        (["!*.md", "a"], ["a", "!*.md"], True),
        (None, ["a"], True),
        (["a"], None, False),
        (["a"], ["b", "a"], False),
        (["a", "!*.md"], ["a"], False),
        (["a"], ["b", "!*.md", "a"], False),
    ],
)
def test_a_list_that_may_see_less_is_a_weakening(old, new, weakens):
    before, now = (Config.model_validate({"agent": "agent:answer", "watch": watch}) for watch in (old, new))
    assert [change.key for change in weakened_keys(before, now)] == ["watch"] * weakens
