import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.checks.judged import Correct
from evalgate.common.errors import CallError
from evalgate.judge.question import PASS_OR_FAIL
from evalgate.judge.verdict import read_verdict
from support.judge_faults import BAD_TEXTS
from support.model_server import verdict


@pytest.mark.parametrize("name", BAD_TEXTS)
def test_anything_but_one_sound_object_is_an_error(name):
    reply, expected = BAD_TEXTS[name]
    with pytest.raises(CallError, match=expected):
        read_verdict(reply, PASS_OR_FAIL)


def test_the_error_shows_the_reply():
    with pytest.raises(CallError, match=r'got "Looks fine to me\."'):
        read_verdict("Looks fine to me.", PASS_OR_FAIL)


@pytest.mark.parametrize("wrapping", ["{}", "\n {} \n", "```json\n{}\n```", "```\n{}\n```\n", "```JSON\r\n{}\r\n```"])
@given(explanation=st.sampled_from(["{a} and }", "```", verdict("pass")]) | st.text())
def test_a_sound_verdict_stands_whatever_its_explanation_holds(wrapping, explanation):
    assert read_verdict(wrapping.format(verdict("fail", explanation)), PASS_OR_FAIL) == ("fail", 0, explanation)


@pytest.mark.parametrize(
    ("said", "scale", "word", "score"),
    [
        ("pass", PASS_OR_FAIL, "pass", 1),
        ("PASS", PASS_OR_FAIL, "pass", 1),
        ("Fail", PASS_OR_FAIL, "fail", 0),
        ("unclear", PASS_OR_FAIL, "unclear", 0),
        ("equal", Correct.scale, "equal", 1),
        ("approximately_equal", Correct.scale, "approximately_equal", 0.9),
        ("superset", Correct.scale, "superset", 0.8),
        ("subset", Correct.scale, "subset", 0.6),
        ("disagreement", Correct.scale, "disagreement", 0),
        ("unclear", Correct.scale, "unclear", 0),
        ("warm", {"Warm": 0.5, "Cold": 0}, "Warm", 0.5),
        ("ok", {"OK": 1, "ok": 0.5}, "ok", 0.5),
    ],
)
def test_a_verdict_takes_its_score_from_the_scale(said, scale, word, score):
    assert read_verdict(verdict(said), scale)[:2] == (word, score)


@pytest.mark.parametrize(("said", "scale"), [("pass", Correct.scale), ("Ok", {"OK": 1, "ok": 0})])
def test_a_word_that_is_not_one_of_the_scales_is_an_error(said, scale):
    with pytest.raises(CallError, match="one of the verdicts"):
        read_verdict(verdict(said), scale)
