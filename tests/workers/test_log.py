from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from evalgate.workers import Log


@given(st.lists(st.text("ab\n", max_size=30), max_size=20))
def test_a_log_keeps_only_whole_lines_from_the_end(writes):
    with patch("evalgate.workers.process.MAX_LOG_CHARACTERS", 10):
        log = Log()
        for text in writes:
            log.write(text)
        shown = str(log)
    kept, whole = shown.removeprefix("[earlier lines left out]\n"), "".join(writes)
    assert len(kept) <= 10
    assert not kept or f"\n{whole}".endswith(f"\n{kept}")
    assert (shown == whole) == (len(whole) <= 10)


def test_the_ending_is_the_last_lines_or_nothing():
    assert Log("a\nb\nc\n").ending(2) == "; it printed:\nb\nc"
    assert Log("\n").ending() == ""
