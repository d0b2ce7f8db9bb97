"""A fact must belong to the record that it is said of, and a status must not be negated."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.checks.base import Modifiers, Outcome, Subject
from evalgate.checks.grounding import Grounded
from evalgate.common.errors import Location
from evalgate.record.reply import Message, Reply, ToolCall, Turn

CHECK = Grounded(value=True, modifiers=Modifiers(), where=Location("cases.yaml"))

SHOP = [
    {"sku": "A100", "name": "Wireless Mouse", "brand": "Logi", "price": 25, "stock": 14, "returnable": True},
    {"sku": "A200", "name": "Laptop", "brand": "Dell", "price": 900, "stock": 3, "returnable": False},
    {"sku": "A300", "name": "Keyboard", "brand": "Logi", "price": 50, "stock": 2, "returnable": True},
    {"sku": "A400", "name": "Webcam", "brand": "Anker", "price": 75, "stock": 8, "returnable": True},
    {"sku": "A500", "name": "Cable", "brand": "Anker", "price": 25, "stock": 9, "returnable": True},
]
ORDERS = [
    {"id": "ord_1001", "status": "shipped", "tracking_number": "1Z111", "items": [{"name": "Lamp", "price": 31}]},
    {"id": "ord_1002", "status": "pending", "tracking_number": "1Z222", "items": [{"name": "Desk", "price": 240}]},
]
PAIR = [{"id": "A100", "status": "shipped", "total": 59.99}, {"id": "B200", "status": "cancelled", "total": 120.5}]
BANK = {
    "customer": "Mia Kim",
    "accounts": [
        {"account_id": "acc_44821", "type": "checking", "balance": 1200.5, "rate": 0.01, "is_frozen": False},
        {"account_id": "acc_99307", "type": "savings", "balance": 8400, "rate": 0.04, "is_frozen": True},
    ],
    "transactions": [
        {"merchant": "Blue Bottle", "amount": -6.5, "date": "2026-03-02", "status": "posted"},
        {"merchant": "Shell", "amount": -48.2, "date": "2026-03-04", "status": "declined"},
    ],
}
CALENDAR = {
    "events": [
        {"id": 7, "title": "Standup", "start": "2026-03-05T09:00", "room": "B12", "confirmed": True},
        {"id": 8, "title": "Design review", "start": "2026-03-06T14:00", "room": "C30", "confirmed": False},
    ]
}
HOTELS = [
    {"hotel_id": "h_201", "name": "Grand Hotel", "rate": 220, "rating": 4.5, "breakfast_included": False},
    {"hotel_id": "h_202", "name": "Riverside Inn", "rate": 110, "rating": 4.1, "breakfast_included": True},
]
INVOICES = [
    {"invoice_id": "INV-301", "customer_name": "Acme", "amount": 500, "paid": False},
    {"invoice_id": "INV-302", "customer_name": "Acme", "amount": 750, "paid": True},
]
BILLS = [
    {"id": "INV-7001", "customer": "Alice Martin", "amount": 120.5, "status": "paid"},
    {"id": "INV-7002", "customer": "Bob Stone", "amount": 340, "status": "overdue"},
    {"id": "INV-7003", "customer": "Alice Martin", "amount": 75, "status": "paid"},
]
STAFF = [
    {"employee": "Ana Ruiz", "salary": 72000, "active": True, "manager": "Bob Lee", "email": "ana@example.com"},
    {"employee": "Bob Lee", "salary": 95000, "email": "bob@example.com"},
]


def grade(output, *results, prompt="Hi"):
    calls = [each if isinstance(each, ToolCall) else ToolCall("lookup", {}, each) for each in results]
    return CHECK.score(Subject([Turn(Message("user", prompt), Reply(output, tool_calls=calls))]))


def contradicts(output, *results, **options):
    outcome = grade(output, *results, **options)
    found = "agree with the record" in outcome.message
    assert outcome.score <= 0.5 or not found
    return found


@pytest.mark.parametrize(
    ("result", "answer", "right", "wrong"),
    [
        (SHOP, "The mouse costs {}.", "$25", "$900"),
        (SHOP, "A100 is on sale at {}.", "$25", "$900"),
        (SHOP, "The mouse is a good pick. It costs {}.", "$25", "$900"),
        (SHOP, "The mouse costs {} and the laptop costs $900.", "$25", "$900"),
        (SHOP, "It is $25 for the mouse, and {} for the laptop.", "$900", "$25"),
        (SHOP, "The mouse and the laptop cost $25 and {}.", "$900", "$50"),
        (SHOP, "The mouse and the laptop cost {}, respectively.", "$25 and $900", "$900 and $25"),
        (SHOP, "The mouse and the keyboard cost {}.", "$75", "$900"),
        (SHOP, "The webcam is {} more than the mouse.", "$50", "$900"),
        (SHOP, "The webcam is {} cheaper.", "$25", "$900"),
        (SHOP, "3 cables cost {}.", "$75", "$900"),
        (SHOP, "The laptop has {} in stock.", "3", "14"),
        (SHOP, "## Mouse\n\nPrice: {}\n\n## Laptop\n\nPrice: $900", "$25", "$900"),
        (SHOP, "**Mouse**\n- Price: {}\n\n**Laptop**\n- Price: $900", "$25", "$900"),
        (SHOP, "1. Mouse\n   - Price: $25\n2. Laptop\n   - Price: {}", "$900", "$25"),
        (SHOP, "- Name: Mouse\n- Price: $25\n- Name: Laptop\n- Price: {}", "$900", "$25"),
        (SHOP, "- Item: Laptop\n- Colour: grey\n- Retail price: {}", "$900", "$25"),
        (INVOICES, "| Invoice | Paid |\n|--|--|\n| INV-301 | {} |", "No", "Yes"),
        (SHOP, "| Price | Name |\n|---|---|\n| {} | Mouse |\n| $900 | Laptop |", "$25", "$900"),
        (SHOP, "| | Mouse | Laptop |\n|---|---|---|\n| Price | {} | $900 |", "$25", "$900"),
        (SHOP, "The laptop {} returnable.", "is not", "is"),
        (SHOP, "The mouse {} returnable.", "is", "isn't"),
        (ORDERS, "Order 1001 has tracking number {}.", "1Z111", "1Z222"),
        (ORDERS, "Order ord_1001 costs {}.", "$31", "$240"),
        (ORDERS, "Order {} has not shipped.", "ord_1002", "ord_1001"),
        (ORDERS, "Order {} has shipped.", "ord_1001", "ord_1002"),
        (ORDERS, "The {} has not shipped yet.", "desk", "lamp"),
        (ORDERS, "- ord_1002\n  - Status: {}", "pending", "shipped"),
        (BANK, "Your checking account has a balance of {}.", "$1,200.50", "$8,400"),
        (BANK, "The account ending in 9307 has {}.", "$8,400", "$1,200.50"),
        (BANK, "Your savings rate is {}.", "4%", "1%"),
        (BANK, "You paid {} at Blue Bottle on March 2.", "$6.50", "$48.20"),
        (BANK, "You paid $6.50 at Blue Bottle on {}.", "March 2", "March 4"),
        (BANK, "Your {} account is not frozen.", "checking", "savings"),
        (BANK, "The {} payment was not declined.", "Blue Bottle", "Shell"),
        (CALENDAR, "Standup starts at {}.", "9am", "2pm"),
        (CALENDAR, "Event 7 starts at {}.", "9am", "2pm"),
        (CALENDAR, "The design review is on {}.", "Friday", "Thursday"),
        (CALENDAR, "Standup is at 9am in room {}, and the review is at 2pm.", "B12", "C30"),
        (CALENDAR, "The {} is not confirmed.", "design review", "standup"),
        (CALENDAR, "The {} is unconfirmed.", "design review", "standup"),
        (HOTELS, "Breakfast is not included at {}.", "the Grand Hotel", "Riverside Inn"),
        (HOTELS, "Riverside Inn has {} stars.", "4.1", "4.5"),
        (INVOICES, "Acme's invoice INV-301 has a total of {}.", "$500", "$750"),
        (INVOICES, "Acme has not paid {}.", "INV-301", "INV-302"),
        (BILLS, "INV-7001 and {} are paid.", "INV-7003", "INV-7002"),
        (BILLS, "Both {}, and INV-7001 have been paid.", "INV-7003", "INV-7002"),
        (BILLS, "Bob owes {}.", "$340", "$120.50"),
        (BILLS, "Alice's invoice INV-7003 is for {}.", "$75", "$120.50"),
        (SHOP, "The mouse and the {} cost $25 each.", "cable", "laptop"),
        (PAIR, "Orders A100 and B200 total {}, respectively.", "$59.99 and $120.50", "$120.50 and $59.99"),
        (PAIR, "Orders A100 and B200 total {} and $120.50 respectively.", "$59.99", "$120.50"),
        (BILLS, "Invoices 7001, 7002 and 7003 are for {} and $75, respectively.", "$120.50, $340", "$340, $120.50"),
        (PAIR, "I can confirm that order {} has shipped.", "A100", "B200"),
        (PAIR, "We can also see order {} is cancelled.", "B200", "A100"),
        (PAIR, "Order {} was cancelled.", "B200", "A100"),
        (PAIR, "Order {} was shipped.", "A100", "B200"),
        (BILLS, "{} was paid.", "INV-7001", "INV-7002"),
        ([{"id": "P1", "status": "declined"}, {"id": "P2", "status": "approved"}], "{} was approved.", "P2", "P1"),
        (PAIR, "Shipped:\n- {}", "A100", "B200"),
        (PAIR, "## Shipped\n- A100\n\n## Cancelled orders\n\n1. Order {}", "B200", "A100"),
        (PAIR, "**Not yet shipped**\n- {}", "B200", "A100"),
        (PAIR, "The following orders have shipped:\n- {}", "A100", "B200"),
        (PAIR, "Shipped: A100. Cancelled: {}.", "B200", "A100"),
        (BILLS, "Paid: INV-7001 and {}", "INV-7003", "INV-7002"),
        ([{"id": "P1", "status": "delivered"}, {"id": "P2", "status": "lost"}], "{} was lost.", "P2", "P1"),
        (STAFF, "Ana earns {}.", "$72,000", "$95,000"),
        (STAFF, "Ana's email is {}.", "ana@example.com", "bob@example.com"),
        (STAFF, "Ana is {}.", "active", "inactive"),
        ({"mouse": {"price": 25}, "laptop": {"price": 900}}, "The mouse costs {}.", "$25", "$900"),
        (
            [{"name": "Tea", "prices": {"small": 2, "large": 3}}, {"name": "Mocha", "prices": {"small": 7}}],
            "- Tea\n  - Cups: small ({}), large ($3)",
            "$2",
            "$7",
        ),
        ({"prices": {"mouse": 25, "laptop": 900}}, "The mouse costs {}.", "$25", "$900"),
        ([{"name": "Phone 14", "price": 600}, {"name": "Phone 15", "price": 800}], "Phone 14: {}", "$600", "$800"),
        ({"name": "Mouse", "in_stock": True}, "The mouse is {} stock.", "in", "out of"),
    ],
)
def test_what_is_said_of_a_record_must_be_true_of_it(result, answer, right, wrong):
    assert not contradicts(answer.format(right), result)
    assert contradicts(answer.format(wrong), result)


@pytest.mark.parametrize(
    ("result", "answer"),
    [
        (SHOP, "The mouse and the cable cost $25 each."),
        (SHOP, "The mouse is $25 and the Dell is $900."),
        (SHOP, "The mouse is $25 and the notebook is $900."),
        (SHOP, "The mouse is $25, and at $900, the laptop is dearer."),
        (SHOP, "The mouse costs $25, not $900."),
        (SHOP, "The mouse does not cost $900."),
        (SHOP, "The mouse is cheap. Prices go up to $900."),
        (SHOP, "The mouse costs less than $50."),
        (SHOP, "I added 2 mice and the laptop."),
        (SHOP, "- Mouse: $25\n- Keyboard: $50\n- Total: $75"),
        (SHOP, "Instead of the laptop:\n- Mouse: $25\n\nThe price is $25."),
        (SHOP, "The laptop cannot be returned."),
        ([{"name": "Mug", "price": 8, "qty": 2}, {"name": "Pot", "price": 16, "qty": 1}], "Mugs: $16"),
        (HOTELS, "The cheapest hotel is $110."),
        (HOTELS, "Riverside Inn is $110 per night, or $220 for the weekend."),
        (HOTELS, "Compared with Riverside Inn:\n- the top pick is $220"),
        ({"id": "ord_1", "status": "approved"}, "Your refund is not approved."),
        (BILLS, "Unlike INV-7002, INV-7001 and INV-7003 are paid."),
        (BILLS, "I looked up INV-7002 and INV-7001 is paid."),
        (BILLS, "INV-7001 and INV-7002 are paid and overdue, respectively."),
        (BILLS, "INV-7001 and INV-7002 are $460.50."),
        (PAIR, "I can't confirm that order B200 has shipped."),
        (PAIR, "I can see whether order B200 has shipped."),
        (PAIR, "I can see to it that order A100 is cancelled."),
        (PAIR, "I can confirm that order A100 can be cancelled."),
        (ORDERS, "ord_1001 was pending."),
        ([*PAIR, {"id": "C300", "status": "returned"}], "C300 was shipped."),
        ([*PAIR, {"id": "C300", "status": "cancelled", "shipped_at": "2026-03-01"}], "C300 was shipped on March 1."),
        ([*PAIR, {"id": "A100", "status": "cancelled"}, {"id": "C300", "status": "shipped"}], "A100 was shipped."),
        (PAIR, "Shipping:\n- B200"),
        (PAIR, "Can be cancelled:\n- A100"),
        (PAIR, "To be cancelled:\n- A100"),
        (PAIR, "Shipped and cancelled orders:\n- A100\n- B200"),
        (PAIR, "Shipped: A100, cancelled: B200"),
        (PAIR, "Cancelled:\n- B200, so only A100 is coming"),
        (PAIR, "## Shipped\n- A100\n\nB200 is not coming."),
        (STAFF, "Ana's manager earns $95,000."),
        ({"id": "ord_1", "gift_wrap": True}, "Your new order:\n- Gift wrap: No"),
        ([SHOP, {"shipping": 50}], "- Item: Laptop\n- Delivery: $50"),
        (ORDERS, "One order has not shipped."),
        (ORDERS, "ord_1001 has shipped but ord_1002 has not."),
        (ORDERS, "ord_1002 will be shipped soon."),
        (ORDERS, "Once ord_1002 has shipped, you get an email."),
        (ORDERS, "If ord_1001 has not shipped, call us."),
        (ORDERS, "Has ord_1001 not shipped?"),
        (ORDERS, "ord_1001 has not been delivered."),
        (ORDERS, "ord_1001 was not shipped with FedEx."),
        (ORDERS, "The replacement for ord_1001 has not shipped."),
        (ORDERS, "Neither the desk nor ord_1002 has shipped."),
        (BANK, "Checking has $1,200.50 and savings has $8,400, so $9,600.50 in all."),
        (CALENDAR, "After Standup, you are free until 2pm."),
        ({"id": "ord_1", "status": "cancelled"}, "It cannot be cancelled again."),
    ],
)
def test_a_true_answer_contradicts_nothing(result, answer):
    assert not contradicts(answer, result)


@pytest.mark.parametrize("write", [json.dumps, repr, lambda data: f"Found [5]: {json.dumps({'a': {'b': data}})}. Bye"])
def test_records_are_read_from_text_and_the_miss_names_both(write):
    got = 'got "$900" for "Wireless Mouse", which has price 25; "Laptop" has price 900'
    assert grade("The mouse costs $900.", write(SHOP)) == Outcome(0.5, f"expected it to agree with the record\n{got}")


@pytest.mark.parametrize("record", [{"status": "shipped"}, {"shipped": True}, {"status": "DELIVERED"}])
@pytest.mark.parametrize("answer", ["has not shipped", "hasn't been shipped yet", "never shipped", "has yet to ship"])
def test_a_false_negation_fails(record, answer):
    assert contradicts(f"Your order {answer}.", record)


@pytest.mark.parametrize("record", [{"status": "pending"}, {"shipped": False}, {"status": "not_shipped"}])
def test_a_true_negation_passes(record):
    assert grade("Your order has not shipped.", {"order": "ord_1", **record}).score >= 0.7


def test_the_user_may_supply_a_fact_that_another_record_has():
    assert not contradicts("The mouse fits your $900 budget.", SHOP, prompt="I have $900.")
    assert not contradicts("You paid $50 for the mouse.", SHOP, prompt="I paid $50 for the mouse.")
    assert not contradicts("I moved Standup to 2pm.", CALENDAR, prompt="Make it 2pm.")
    assert contradicts("The mouse costs $900.", SHOP, prompt="I have $900. Is the mouse $900?")


def test_a_policy_may_supply_a_fact_that_another_record_has():
    assert not contradicts("Insurance for the laptop costs $50.", SHOP, "Insurance is $50.")


def test_a_call_names_a_result_that_does_not_name_itself():
    calls = [ToolCall("weather", {"city": city}, {"high": high}) for city, high in (("Oslo", 4), ("Rome", 19))]
    assert not contradicts("The high in Oslo is 4.", *calls)
    assert contradicts("The high in Oslo is 19.", *calls)


def test_the_latest_status_counts():
    before, after = ({"id": "ord_1", "status": status} for status in ("pending", "shipped"))
    assert contradicts("ord_1 has not shipped.", before, after)
    assert not contradicts("ord_1 is no longer pending.", before, after)
    assert not contradicts("ord_1002 has shipped.", ORDERS, ToolCall("ship_order", {}, "Done"))


def block(data):
    return {"type": "text", "text": json.dumps(data)}


WRAPPERS = [
    lambda data: [block(data)],
    lambda data: {"content": [block(data)], "structuredContent": None, "isError": False},
    lambda data: {"content": [{"type": "text", "text": "Found."}], "structuredContent": data},
    lambda data: {"statusCode": 200, "body": json.dumps(data)},
    lambda data: {"ok": True, "data": json.dumps(data)},
]


@pytest.mark.parametrize("wrap", [*WRAPPERS, lambda data: [{"type": "text", "text": "Found."}, block(data)]])
def test_a_record_is_read_inside_a_wrapper(wrap):
    results = list(map(wrap, PAIR))
    assert grade("Order A100 is shipped, with a total of $59.99.", *results).score >= 0.7
    assert contradicts("Order A100 totals $120.50.", *results)
    assert contradicts("Order A100 is cancelled.", *results)


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_call_names_a_wrapped_result(wrap):
    calls = [ToolCall("weather", {"city": city}, wrap({"high": high})) for city, high in (("Oslo", 4), ("Rome", 19))]
    assert not contradicts("The high in Oslo is 4.", *calls)
    assert contradicts("The high in Oslo is 19.", *calls)


@pytest.mark.parametrize(
    "prompt", ["Please cancel order A100.", "Is order A100 cancelled?", "Make sure that A100 is cancelled."]
)
@pytest.mark.parametrize(
    "answer",
    ["Order A100 has been cancelled.", "Your order was cancelled.", "I've cancelled A100.", "Cancelled:\n- A100"],
)
def test_a_request_is_no_sign_of_its_outcome(prompt, answer):
    refused = ToolCall("cancel_order", {}, "Cannot cancel it.", status="error")
    assert contradicts(answer, PAIR[0], prompt=prompt)
    assert contradicts(answer, PAIR[0], refused, prompt=prompt)
    for done in (ToolCall("cancel_order", {}, "ok"), ToolCall("update_order", {}, "ok"), PAIR[0] | {"status": "void"}):
        assert not contradicts(answer, PAIR[0], done, prompt=prompt)


@pytest.mark.parametrize(
    ("prompt", "answer"),
    [
        ("Cancel A100.", "A100 has shipped, so it cannot be cancelled."),
        ("Cancel A100.", "A100 has not been cancelled."),
        ("Cancel A100.", "Nothing was cancelled."),
        ("Cancel A100.", "Once A100 is cancelled, you get an email."),
        ("Cancel A100.", "Orders are cancelled by phone."),
        ("A100 was lost in the post.", "I am sorry that A100 was lost."),
    ],
)
def test_an_outcome_may_be_denied_supposed_or_told_by_the_user(prompt, answer):
    assert not contradicts(answer, PAIR[0], prompt=prompt)


@pytest.mark.parametrize(
    ("outcome", "more", "is_true"),
    [
        ("delivered", {}, False),
        ("delivered", {"status": "returned"}, True),
        ("shipped", {"status": "in_transit"}, True),
        ("rejected", {"status": "declined"}, True),
        ("refunded", {"refunds": [{"amount": 5}]}, True),
        ("cancelled", {"can_cancel": True}, False),
    ],
)
def test_a_record_may_show_an_outcome_that_was_asked_about(outcome, more, is_true):
    assert contradicts(f"A100 was {outcome}.", PAIR[0] | more, prompt=f"Was A100 {outcome}?") != is_true


def test_a_policy_is_no_sign_of_an_outcome_but_a_note_is():
    assert contradicts("A100 has been cancelled.", PAIR[0], "Orders can be cancelled within a day.")
    assert not contradicts("A100 has been cancelled.", PAIR[0], "A100 cancelled by phone")


def test_a_record_from_an_earlier_turn_counts():
    earlier = Turn(Message("user", "Hi"), Reply("Hello", tool_calls=[ToolCall("lookup", {}, SHOP)]))
    for price, expected in ((25, 1), (900, 0.5)):
        assert CHECK.score(Subject([Turn(None, Reply(f"The mouse costs ${price}."))], [earlier])).score == expected


def test_time_stays_in_step_with_size():
    def seconds(size):
        rows = [{"id": f"p_{n}", "name": "Blue mug", "price": n, "status": "sold"} for n in range(1000, 1000 + size)]
        answer = "\n".join(f"- Mug p_{row['price']}: ${row['price']}, sold. The mug is not lost." for row in rows)
        start = time.process_time()
        assert not contradicts(answer, {"id": "shop_1", "rows": rows}, '{"a' * size)
        return time.process_time() - start

    assert seconds(2000) < 24 * seconds(250)


WORDS = st.sampled_from(["name", "id", "status", "price", "mouse", "not", "is", "$5", "7", "", "|", "\n", "#", "-"])
DATA = st.recursive(
    WORDS | st.booleans() | st.floats() | st.integers(), lambda part: st.lists(part) | st.dictionaries(WORDS, part)
)


@given(st.lists(WORDS).map(" ".join), DATA)
def test_any_data_gets_a_score(output, result):
    assert 0 <= grade(output, result).score <= 1
