import pytest

from support.shop import open_shop, order_case

LOOP = """
    import by_hand
    def answer(prompt):
        for _ in range(60):
            try:
                by_hand.on_urllib(prompt)
            except Exception:
                pass
        return "Order 1 has shipped."
"""


@pytest.mark.parametrize("traffic", ["observe", "replay"])
def test_the_cap_stops_an_agent_in_the_middle_of_its_loop(project, model, traffic):
    model.think = lambda chat: "Still thinking."
    one_call = open_shop(project, [order_case(1)], source="from by_hand import on_urllib as answer").run(env=model.env)
    price = one_call.cases["order_1"]["agent_spend"]["cost_usd"]
    result = open_shop(project, [order_case(1)], source=LOOP, traffic=traffic, max_cost_usd=2.5 * price, retries=2)
    result = result.run(env=model.env)
    assert (result.code, len(model.requests) - 1) == (3, 3), result.text
    assert "over `max_cost_usd" in result.cases["order_1"]["error"]
    assert result.cases["order_1"]["agent_spend"]["cost_usd"] == pytest.approx(3 * price)
