import pytest

from evalgate.common.errors import UsageError
from evalgate.record.run import Selection, Shard
from evalgate.suite.selection import in_shard, parse_shard, select

KEYS = {
    "refund_a": {"tags": ["smoke"], "serial": "db"},
    "refund_b": {"tags": ["smoke", "slow"]},
    "what[1]": {},
    "live": {"tags": ["paid"], "manual": True},
    "last": {"serial": "db"},
}


@pytest.fixture
def cases(load):
    return load(
        [{"name": name, "run": {"prompt": "x"}, "expect": {"contains": "x"}, **keys} for name, keys in KEYS.items()]
    ).cases


@pytest.mark.parametrize(
    ("selection", "names"),
    [
        ({}, ["refund_a", "refund_b", "what[1]", "last"]),
        ({"names": ["refund_*"]}, ["refund_a", "refund_b"]),
        ({"names": ["live", "what[1]"]}, ["what[1]", "live"]),
        ({"tags": ["slow", "paid"]}, ["refund_b", "live"]),
        ({"tags": ["smoke"], "skip_tags": ["slow"]}, ["refund_a"]),
        ({"skip_tags": ["smoke"]}, ["what[1]", "last"]),
    ],
)
def test_selection(cases, selection, names):
    assert [case.name for case in select(cases, Selection(**selection))] == names


@pytest.mark.parametrize(
    ("selection", "complaint"),
    [
        ({"names": ["last", "refnud_a"]}, "no case is named `refnud_a`; did you mean `refund_a`"),
        ({"tags": ["smoke", "smok"]}, "no case has the tag `smok`"),
        ({"tags": ["slow"], "skip_tags": ["smoke"]}, "nothing is selected"),
    ],
)
def test_a_selection_that_misses_is_refused(cases, selection, complaint):
    with pytest.raises(UsageError, match=complaint):
        select(cases, Selection(**selection))


def test_shards_share_the_cases_out_and_keep_serial_ones_together(cases):
    shards = [[case.name for case in in_shard(cases, Shard(index=index, total=3))] for index in (1, 2, 3)]
    assert shards == [["refund_a", "live", "last"], ["refund_b"], ["what[1]"]]


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "a/b", "1/", "-1/2", ""])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(UsageError, match="I/N"):
        parse_shard(text)
