import pytest

from evalgate.providers.prices import Price, cost_usd
from evalgate.record.reply import Usage

MODEL = "claude-sonnet-5-5"
USAGE = Usage(1100, 100, cache_read_tokens=1000)


def test_a_listed_model_is_priced_offline():
    assert cost_usd(MODEL, USAGE, {}) == pytest.approx((100 * 2 + 1000 * 0.1 + 100 * 10) / 1e6)


@pytest.mark.parametrize(
    ("price", "millionths"),
    [
        (Price(input=1, output=5), 1100 + 500),
        (Price(input=1, output=5, cache_read=0), 100 + 500),
        (Price(input=0, output=0), 0),
    ],
)
def test_the_configs_price_comes_first(price, millionths):
    assert cost_usd(MODEL, USAGE, {MODEL: price}) == pytest.approx(millionths / 1e6)


@pytest.mark.parametrize(
    ("model", "usage"),
    [("no-such-model", USAGE), ("", USAGE), (None, USAGE), (MODEL, None), (MODEL, Usage(1, 1, cache_read_tokens=9))],
)
def test_what_cannot_be_worked_out_is_unknown(model, usage):
    assert cost_usd(model, usage, {}) is None


@pytest.mark.parametrize(("prefix", "dollars"), [("us.anthropic.", 2.2), ("global.anthropic.", 2), ("", 2)])
def test_a_bedrock_id_has_bedrock_s_price(prefix, dollars):
    assert cost_usd(prefix + MODEL, Usage(1000, 0), {}) == pytest.approx(dollars / 1000)
