import pytest

from evalgate.regression.matching import CaseKey, match_cases
from evalgate.suite.source import digest


def keys(text):
    """Each word is `name:input:checks`, with a letter for each check."""
    cases = (word.split(":") for word in text.split())
    return [CaseKey(name, given or digest([]), frozenset(map(ord, checks))) for name, given, checks in cases]


def pairs(old, new):
    return " ".join(sorted(f"{was.name}>{name}" for name, was in match_cases(keys(old), keys(new)).items()))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        pytest.param("a:p:x b:q:x", "b:q:x a:p:x", "a>a b>b", id="moved"),
        pytest.param("a:p:x", "b:p:y", "a>b", id="renamed"),
        pytest.param("a:p:x", "a:q:x", "a>a", id="input edited"),
        pytest.param("a:p:x", "b:q:x", "", id="replaced"),
        pytest.param("a:p:x b:q:x", "a:r:x b:p:x c:q:x", "a>b b>c", id="numbered rows shifted"),
        pytest.param("a:p:x", "b:p:x a:p:x", "a>a", id="copied"),
        pytest.param("a:p:x b:p:y", "d:p:y c:p:x", "a>c b>d", id="one prompt, renamed and moved"),
        pytest.param("a:p:x b:p:y", "a:p:y b:p:x", "a>b b>a", id="one prompt, names swapped"),
        pytest.param("a:p:x b:p:y", "b:p:w a:p:z", "a>a b>b", id="one prompt, checks rewritten"),
        pytest.param("a:p:xz b:p:yz", "d:p:wyz c:p:wxz", "a>c b>d", id="one prompt, renamed, moved and extended"),
        pytest.param("a:p:x b:p:y", "d:p:yz", "b>d", id="one prompt, one removed"),
        pytest.param("a:p: b:p:", "c:p:x d:p:y", "a>c b>d", id="checks unknown, renamed"),
        pytest.param("a:p: b:p:", "c:p:x a:p:y", "a>a b>c", id="checks unknown, one renamed"),
        pytest.param("a::x b::y", "a::y b::x", "a>a b>b", id="no input, checks swapped"),
        pytest.param("a::x b::y", "d::yz c::x", "a>c b>d", id="no input, renamed"),
        pytest.param("a::x", "b::y", "", id="no input, replaced"),
    ],
)
def test_a_case_is_recognised(old, new, expected):
    assert pairs(old, new) == expected


def test_thousands_of_renamed_cases_that_share_a_prompt_each_find_their_own():
    old = [CaseKey(f"old {n}", "p", frozenset({n})) for n in range(5000)]
    new = [CaseKey(f"new {n}", "p", frozenset({n})) for n in reversed(range(5000))]
    assert match_cases(old, new) == {f"new {n}": case for n, case in enumerate(old)}
