import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.checks.base import Modifiers, Outcome, Subject
from evalgate.checks.grounding import Grounded, evidence
from evalgate.checks.grounding.evidence import flatten
from evalgate.common.errors import Location, MissingEvidence
from evalgate.record.reply import Attachment, Message, Reply, ToolCall, Turn
from support.paraphrases import PARAPHRASES

ORDER = {"id": "ord_1001", "status": "shipped", "carrier": "UPS", "eta": "2026-03-05", "price": 40}


def score(*turns, earlier=(), **modifiers):
    check = Grounded(value=True, modifiers=Modifiers(**modifiers), where=Location("cases.yaml"))
    return check.score(Subject(turns, earlier))


def turn(output, *results, prompt="Hi", tool="lookup"):
    return Turn(Message("user", prompt), Reply(output, tool_calls=[ToolCall(tool, {}, result) for result in results]))


def grade(output, *results, **options):
    return score(turn(output, *results, **options))


@pytest.mark.parametrize("case", PARAPHRASES, ids=lambda case: case.tool)
def test_a_faithful_paraphrase_passes_and_its_false_twin_fails(case):
    def score_of(answer):
        return grade(answer, case.result, prompt=case.prompt, tool=case.tool).score

    assert score_of(case.answer) >= 0.7 > score_of(case.answer.replace(case.true, case.false))


@pytest.mark.parametrize(
    ("given_as", "same", "other"),
    [
        (1234.5, "$1,234.50", "$1,234.05"),
        (1234.5, "1.234,50 €", "1.234,60 €"),
        (1234.5, "1\u202f234,5", "1\u202f235,5"),
        ("USD 50", "50 dollars", "500 dollars"),
        (49.99, "$50", "$50.00"),
        ({"amount": 4999}, "$49.99", "$499.90"),
        ({"price_cents": 500}, "$5", "$500"),
        ({"price_cents": 500}, "500", "50"),
        (1_523_000, "1.5 million", "1.6 million"),
        (2000, "$2K", "$3K"),
        (1e-05, "0.00001", "0.0001"),
        (0.15, "15%", "16%"),
        ("twenty-five", "25", "20"),
        (12, "twelve", "eleven"),
        ("5kg", "5", "6"),
        (-222, "$222", "$223"),
        ("item,qty,price\nmug,2,100", "$100", "$10"),
        (["a", "b", "c"], "3", "4"),
        ("2024-05-19T15:00:00Z", "May 19th, 2024", "May 19th, 2025"),
        ("2024-05-19T15:00:00Z", "3 p.m.", "3 a.m."),
        ("2024-05-19", "19 May", "19 June"),
        ("2024-05-19", "05/19/2024", "05/20/2024"),
        ("2024-05-19", "19.05.2024", "19.06.2024"),
        ("2024-05-19", "5/19", "6/19"),
        ("2024-05-19", "May 2024", "June 2024"),
        ("2024-05-19", "Sunday", "Monday"),
        ("Sept. 3 (it is 2026)", "2026-09-03", "2027-09-03"),
        ("2024-05-31, or the next day", "June 1", "June 2"),
        ("2024-05-19, but two weeks earlier", "May 5", "June 2"),
        ("12:00", "noon", "midnight"),
        ("17:30", "5:30", "5:45"),
        ("ord_1001", "ORD-1001", "ORD-1002"),
        ("ord_1001", "#1001", "$1001"),
        ("3FRNFB", "3FRNFB", "3FRNFC"),
        ("seat 12A", "12A", "12C"),
        ("credit_card_4421486", "1486", "4421"),
        ("3.11.2", "v3.11.2", "v3.11.3"),
        ("10.0.0.1", "10.0.0.1", "10.0.0.2"),
        ("1" * 40, "1" * 40, "1" * 39 + "2"),
        ("https://www.example.com/help/", "example.com/help", "example.com/refunds"),
        ("Mia@Example.com", "mia@example.com", "mia@example.org"),
        ("4155550132", "415-555-0132", "415-555-0133"),
        ("12 oak st", "Oak Street", "Elm Street"),
    ],
)
def test_a_fact_is_found_under_its_usual_spellings_and_no_other_is(given_as, same, other):
    assert grade(f"It is {same}", given_as) == Outcome(1.0, "")
    wrong = grade(f"It is {other}", given_as)
    assert wrong.score == 0
    assert wrong.message.endswith(json.dumps(other, ensure_ascii=False))


@pytest.mark.parametrize(
    ("result", "answer", "right", "wrong"),
    [
        ("$282, $443 and $100", "$282, $443 and $100 is {}", "$825", "$835"),
        ("$100 and $99", "It is {} ($100 + $99)", "$199", "$198"),
        ({"paid": 503, "price": 725}, "It is {}", "$222", "$232"),
        ({"price": 12.5, "qty": 3, "shipping": 4.95}, "It is {}", "$42.45", "$43.45"),
        ({"total": 100, "people": 3}, "It is {} each", "$33.33", "$34.33"),
        ("$80 with 8% tax", "It is {}", "$86.40", "$88"),
        ({"amount": 49.99, "days": 10, "fee": 5}, "It is {}", "$44.99", "$59.99"),
        ([{"price": price} for price in range(101, 131)], "It is {}", "$3,465", "$3,466"),
        ("3 bags, 2 passengers", "3 bags for 2 passengers is {}", "6", "7"),
    ],
)
def test_simple_arithmetic_is_supported(result, answer, right, wrong):
    assert grade(answer.format(right), result).score == 1
    assert grade(answer.format(wrong), result).score <= 0.5


def test_a_range_of_hours_may_name_its_half_of_the_day_once():
    assert grade("From 3-4pm", "15:00 to 16:00").score == 1
    assert grade("From 2-4pm", "15:00 to 16:00").score == 0.5


def test_a_large_evidence_does_not_make_most_amounts_derivable():
    prices = [{"price": price} for price in range(103, 700, 37)]
    shown = ", ".join(f"${row['price']}" for row in prices[:8])
    absent = [amount for amount in range(100, 700, 3) if {"price": amount} not in prices]
    passed = [amount for amount in absent if grade(f"{shown}, ${amount}", prices).score > 0.5]
    assert len(passed) < len(absent) / 10


def test_amounts_scattered_over_a_long_document_add_up_only_when_the_working_is_shown():
    policy = "Insurance is $30. " + "Some other rule. " * 100 + "A voucher is $100."
    assert grade("Insurance is $130", policy).score <= 0.5
    assert grade("$30 and $100 is $130", policy).score == 1


def test_a_record_quoted_inside_other_text_may_be_paraphrased():
    assert (
        grade("UPS is bringing it to your door.", f"Result: {json.dumps(ORDER)}, on its way to the door").score >= 0.7
    )


def test_a_sum_of_unsupported_amounts_is_unsupported():
    assert grade("$40 and $17 is $57", ORDER).message.endswith('"$17", "$57"')


def test_a_total_worked_out_in_an_earlier_turn_may_be_repeated():
    prices = [{"price": price} for price in range(100, 900, 7)]
    assert score(turn("It is $1,007"), earlier=[turn("$107 and $900 is $1,007", prices, "$900")]).score == 1
    assert score(turn("It is $1,007"), earlier=[turn("It is $1,007", prices, "$900")]).score == 0


@pytest.mark.parametrize(
    "answer",
    [
        "Sorry, I can't tell.",
        "I don't know.",
        "Hello! How can I help you today?",
        "Thanks for reaching out, and sorry about the wait.",
        "I understand how annoying this is. I'd be happy to look into it.",
        "Could you give me your order number?",
        "Please provide your email address so I can locate the account.",
        "Would Friday at 3pm suit you, or shall I book 2 slots?",
        "You're welcome! Let me know if anything else comes up. Have a great day!",
        "My pleasure. I hope you feel better soon.",
        "1. **Hello**\n2. Thanks\n\n---",
        "",
    ],
)
def test_courtesies_questions_and_offers_claim_nothing(answer):
    assert grade(answer, "") == Outcome(1.0, "no claims")


@pytest.mark.parametrize(
    "answer",
    [
        "Thanks for waiting, your refund of $75 is approved.",
        "Sorry for the wait but your parcel was destroyed in a fire.",
        "I'm sorry your parcel was destroyed in a fire.",
        "I'm happy to say your warranty covers water damage.",
        "I can confirm your order was cancelled.",
        "I can refund $75 today.",
        "Let me know if it has not come by March 9.",
        "Your warranty covers water damage, would you like a repair?",
        "Shall I send the $75 to your card?",
        "Hello! Please note that returns are free worldwide.",
    ],
)
def test_a_pleasantry_hides_no_claim(answer):
    assert grade(answer, ORDER).score < 0.7


def test_list_numbers_and_markdown_claim_nothing():
    answer = "Here are two:\n\n### 7. **Carrier**: `UPS` [1]\n8) _Status_: shipped<br>\n\n| --- | --- |"
    assert grade(answer, ORDER) == Outcome(1.0, "")


def test_emphasis_is_no_part_of_a_number_and_a_times_sign_joins_no_digits():
    assert grade("_$12.50_ and 2*3", "$12.50, 2 and 3") == Outcome(1.0, "")


def test_an_empty_result_supports_nothing():
    assert grade("Your parcel ships Friday.", "", tool="parcel_ships").score == 0


def test_no_calls_support_nothing():
    assert grade("Returns are free.").score == 0


def test_it_is_unknown_when_neither_calls_nor_context_are_reported():
    with pytest.raises(MissingEvidence, match="`tool_calls` or `context`"):
        score(Turn(Message("user", "It costs $5"), Reply("It costs $5")))


@pytest.mark.parametrize("write", [lambda data: data, json.dumps, repr, lambda data: json.dumps([json.dumps(data)])])
def test_keys_and_values_are_read_from_data_json_and_reprs(write):
    assert grade("The pickup city is Malmö.", write({"pickupCity": "in\nMalmö", "open": True})) == Outcome(1.0, "")


def test_context_the_user_and_earlier_turns_are_evidence():
    prompt = Message("user", "I paid $31", (Attachment("bill.txt", "text/plain", "$57"),))
    earlier = Turn(prompt, Reply("Hello", context=["$113"]))
    assert score(Turn(None, Reply("$31, $57 and $113")), earlier=[earlier]).score == 1


def test_the_agent_cannot_support_itself():
    call = ToolCall("refund", {"amount": 75}, {"ok": True})
    earlier = Turn(Message("user", "Hi"), Reply("It is $75", tool_calls=[call]))
    assert score(turn("It is $75"), earlier=[earlier]).score == 0


def test_scope_conversation_reads_every_message_of_the_agent():
    said = [Message("user", "Hi"), Message("assistant", "The price is $75"), Message("assistant", "It shipped.")]
    recorded = Turn(None, Reply("It shipped.", said, [ToolCall("lookup", {}, ORDER)]))
    assert score(recorded).score == 1
    assert score(recorded, scope="conversation").score == 0.5


def test_one_unsupported_fact_caps_the_score_and_is_named_as_written():
    outcome = grade("Order ord_1001 shipped with UPS, arrives March 5 and costs $41.00.", ORDER)
    assert outcome == Outcome(0.5, 'expected every fact to be in the evidence\ngot unsupported "$41.00"')


def test_unsupported_words_are_named_with_the_weightiest_first():
    outcome = grade("It shipped quickly with FedEx.", ORDER)
    assert outcome.message == 'expected what it states to be in the evidence\ngot unsupported "FedEx", "quickly"'


@pytest.mark.parametrize("opening", ["My sources say", "I read that", "Based on my information,"])
def test_speaking_in_the_first_person_is_no_fault(opening):
    assert grade(f"{opening} returns are accepted within 30 days", "Returns are accepted within 30 days.").score >= 0.7


def test_an_unrelated_record_excuses_no_new_words():
    answer, policy = "Returns are accepted, with free collection worldwide.", "Returns are accepted within 30 days."
    assert grade(answer, policy, {"ok": True}) == grade(answer, policy)
    assert grade(answer, policy).score < 0.7


@pytest.mark.parametrize(
    ("unread", "why"),
    [
        ({"result_hidden": True}, "the provider hides what `search` returned"),
        ({"images": (Attachment("chart", "image/png", "iVBOR"),)}, "`search` returned an image"),
    ],
)
def test_what_may_rest_on_evidence_that_cannot_be_read_is_unknown(unread, why):
    calls = [ToolCall("search", {}, None, **unread), ToolCall("lookup", {}, ORDER)]
    assert score(Turn(None, Reply("It shipped.", tool_calls=calls))).score == 1
    with pytest.raises(MissingEvidence, match=why):
        score(Turn(None, Reply("It costs $75.", tool_calls=calls)))


def test_a_date_is_moved_by_what_another_turn_says():
    assert score(turn("It is June 1", prompt="The next day, please"), earlier=[turn("Hi", "2024-05-31")]).score == 1


def test_each_turn_is_read_once_even_from_a_copy(monkeypatch):
    read = []
    monkeypatch.setattr(evidence, "flatten", lambda source: read.append(source) or flatten(source))
    turns = [turn(f"It costs ${price}.", {"price": price}) for price in range(7001, 7031)]
    for number in range(1, len(turns)):
        copies = pickle.loads(pickle.dumps(turns))
        assert score(copies[number], earlier=copies[:number]).score == 1
    assert len(read) == 2 * len(turns)  # a prompt and a result


def test_a_turn_that_has_changed_is_read_again():
    first = turn("Hello", {"price": 40})
    assert score(turn("It is $40"), earlier=[first]).score == 1
    first.reply.tool_calls[0].result["price"] = 41
    assert score(turn("It is $40"), earlier=[first]).score == 0


@pytest.mark.parametrize(
    ("source", "faithful", "invented"),
    [
        ("Envío: 5 días. Precio: 12,50 €", "El envio es de 5 días, a 12,50 €.", "La garantía cubre daños por agua."),
        ("Заказ 1001 отправлен в Москву", "Заказ 1001 отправлен.", "Заказ 1002 отправлен."),
        ("订单1001已发货。2024-05-19送达", "订单1001已发货。2024年5月19日", "保修期包括进水损坏。"),
        ("订单已发货", "您的订单已经发货", "您的订单已经取消"),
        ("订单状态 发货", "订单发货了", "订单丢失了"),
        ("注文 発送済み", "ご注文は発送されました", "ご注文は紛失しました"),
        ("주문 발송 완료", "주문이 발송되었습니다", "주문이 취소되었습니다"),
        ("आपका ऑर्डर भेज दिया गया है", "ऑर्डर भेज दिया गया", "वारंटी समाप्त हो चुकी"),
    ],
)
def test_other_languages_are_compared_with_evidence_in_their_own(source, faithful, invented):
    assert grade(faithful, source).score >= 0.7 > grade(invented, source).score


def test_thousands_of_wrong_amounts_make_a_short_message():
    outcome = grade(" ".join(f"${amount}.37" for amount in range(1000, 4000)), ORDER)
    assert outcome.score == 0
    assert outcome.message.endswith('"$1007.37" and 2,992 more')


@pytest.mark.parametrize(
    "result",
    ["[" * 5000, "9" * 5000, "[" + "9" * 5000 + "]", {"price": float("nan")}, {"price": 10**400}, {1: None}],
    ids=range(6),
)
def test_odd_results_support_nothing_and_break_nothing(result):
    assert grade("It is $75", result).score == 0


PIECES = [
    "$",
    "€",
    "%",
    "0",
    "1",
    "٣",
    "²",
    "31",
    "2024",
    "9" * 19,
    " billion",
    "May",
    " ",
    "pm",
    "one",
    "s\u0131x",
    "İ",
]
AWKWARD = st.lists(st.sampled_from([*PIECES, *".,:-/_T@k\n?", "tomorrow", "\ud800"]), max_size=30).map("".join)


@given(AWKWARD, AWKWARD)
def test_any_text_gets_a_score(output, result):
    assert 0 <= grade(output, result).score <= 1


def test_the_command_blocks_on_an_invented_amount(project):
    source = "def answer(prompt):\n    return dict(output=prompt.replace('?', ' $59.99'), context=['Price: $49.99'])\n"
    cases = [{"name": name, "run": {"prompt": name}, "expect": {"grounded": True}} for name in ("Price", "Price?")]
    result = project.suite(cases, source).run()
    assert (result.code, result.statuses) == (1, {"Price": "pass", "Price?": "fail"})
    assert 'unsupported "$59.99"' in result.text


def test_things_keyed_by_name_can_be_counted_but_a_record_s_fields_cannot():
    assert grade("There are three rooms.", {"Aurora": 4, "Birch": 8, "Cedar": 20}, tool="rooms").score >= 0.7
    assert grade("There are five orders.", ORDER, tool="orders").score <= 0.5
