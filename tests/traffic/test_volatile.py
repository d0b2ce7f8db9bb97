"""Ids and clocks match their counterparts in the recording, and nothing else does."""

import json
from datetime import UTC, datetime, timedelta, timezone
from uuid import NAMESPACE_URL, UUID, uuid5

import pytest

from evalgate.common.masking import Masker
from evalgate.traffic import clocks
from evalgate.traffic.clocks import Clock
from evalgate.traffic.playback import Playback
from evalgate.traffic.sent import Sent
from evalgate.traffic.tape import Response, Tape
from evalgate.traffic.trial_recorder import TrialRecorder
from evalgate.traffic.varying import what_varies
from evalgate.traffic.volatile import Volatile
from support.shop import edit, open_shop, order_case
from support.tool_model import _FORMS, Use, _event

THEN, NOW = datetime(2027, 1, 1, 15, 4, 5, 678901, UTC), datetime(2027, 1, 11, 5, 40, 50, 123, UTC)
A, B, C, D = (str(UUID(bytes=uuid5(NAMESPACE_URL, name).bytes, version=4)) for name in "abcd")
TOKYO = timezone(timedelta(hours=9))


def request(text, path="/chat/completions", **fields):
    key = {"/responses": "input", "enerateContent": "contents"}.get(path, "messages")
    body = {"model": "m", key: [{"role": "user", "content": text}], **fields}
    return Sent(f"http://127.0.0.1/v1{path if path[0] == '/' else '/m:g' + path}", {}, json.dumps(body).encode())


def response(text="Fine.", uses=(), path="/chat/completions", stream=False):
    whole, events = _FORMS[path]
    made = whole("m", text, list(uses))
    if not stream:
        return Response(status=200, body=json.dumps(made))
    return Response(status=200, content_type="text/event-stream", body="".join(map(_event, events(made, {}))))


@pytest.fixture
def replay(monkeypatch):
    def recorder(moment, playback=None):
        monkeypatch.setattr(clocks, "time", moment.timestamp)
        tape = Tape(case="c", trial=1, session_id="id-0000", clock=Clock(spans=[(moment.timestamp() - 2, 0)]))
        made = TrialRecorder(tape, playback, [], Masker(), replaying=True)
        made.begin_turn("")
        return made

    def replay(recorded, *asked, patterns=(), now=NOW):
        """The recorder of a trial that asks this, after main had those exchanges."""
        main = recorder(THEN)
        for sent, answer in recorded:
            main.end(main.begin(sent), answer)
        main._note_outcomes()
        trial = recorder(now, Playback(None, main.tape, True, Volatile(patterns)))
        for sent in asked:
            trial.begin(sent)
        return trial

    return replay


def source(replay, old, new, answer=None, **options):
    return replay([(request(old), answer or response())], request(new), **options).source


@pytest.mark.parametrize(
    "spell",
    [
        datetime.isoformat,
        datetime.ctime,
        lambda moment: moment.astimezone(TOKYO).isoformat(),
        lambda moment: str(moment.timestamp()),
        lambda moment: str(int(moment.timestamp() * 1000)),
        *(
            lambda moment, layout=layout: moment.strftime(layout)
            for layout in ("%F", "%d.%m.%Y", "%m/%d/%Y %I:%M %p", "%A, %B %d, %Y", "%-d %b %Y", "%F (%A)", "%H:%M")
        ),
    ],
)
@pytest.mark.parametrize("padding", ["", "Be kind. " * 500])
def test_the_clock_matches_however_it_is_spelt(replay, spell, padding):
    old, new = (f"{padding}It is {spell(moment)}. {padding}" for moment in (THEN, NOW))
    assert source(replay, old, new) == "replayed"
    assert source(replay, old, new + "!") == source(replay, "!" + old, new) == "live"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Sale ends 2027-02-01.", "Sale ends 2027-03-01."),
        ("Sale ends 2027-02-01.", "Sale ends 2027-01-11."),
        ("Today is 2027-01-01.", "Today is 2027-01-10."),  # yesterday, though it is today in Hawaii
        ("Today is 2027-01-01.", "Today is 11/01/2027."),
        ("We close on Friday.", "We close on Monday."),
        ("We close at 17:00.", "We close at 18:00."),
        (f"It is {THEN:%H:%M}.", f"It is {NOW.astimezone(TOKYO):%H:%M}."),
        (f"It is {THEN:%H:%M}.", f"It is {NOW + timedelta(minutes=10):%H:%M}."),
        (f"{A} and {A}", f"{B} and {C}"),
        (f"{A} and {B}", f"{C} and {C}"),
        (f"{A} and {B}", f"{B} and {B}"),
        (f"Ticket {A}", "Ticket None"),
        (f"Ticket {A}", f"Ticket {UUID(int=0)}"),
        (f"Ticket {A}", f"Ticket {uuid5(NAMESPACE_URL, 'b')}"),
        ("Ticket CMP-1234", "Ticket CMP-5678"),
    ],
)
def test_an_edit_that_only_looks_volatile_goes_live_and_is_reported(replay, old, new):
    trial = replay([(request(old), response())], request(new))
    assert (trial.source, [each.kind for each in trial.differences()]) == ("live", ["message"])


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("%I:%M %p", "live"),
        ("%I:%M %p JST", "replayed"),
        ("%H:%M%z", "replayed"),
        ("%F %H:%M", "replayed"),
        ("%T", "replayed"),
    ],
)
def test_a_time_in_a_far_zone_needs_seconds_a_date_or_a_zone(replay, layout, expected):
    old, new = (f"It is {moment.astimezone(TOKYO):{layout}}." for moment in (THEN, NOW))
    assert source(replay, old, new) == expected
    [difference] = replay([(request(old), response())], request(f"{new} Hurry.")).differences()
    assert ("<clock>" in difference.diff) == (expected == "replayed")


def test_a_tools_result_is_named_before_the_prompt_that_it_changed(replay):
    def asked(system, *results):
        call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
        thread = [{"role": "system", "content": system}, {"role": "user", "content": "Hi."}]
        for result in results:
            thread += [
                {"role": "assistant", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "1", "content": result},
            ]
        return request("", messages=thread)

    finds = json.dumps({"choices": [{"message": asked("", "").thread[2], "finish_reason": "tool_calls"}]})
    main = [(asked("Help."), Response(status=200, body=finds)), (asked("Seat 1A.", "1A"), response())]
    trial = replay(main, asked("Help."), asked("Seat 2B.", "2B"))
    assert [each.kind for each in trial.differences()] == ["tool_result", "system"]

    trial = replay(main)
    trial.end(trial.begin(asked("Be kind.")), main[0][1])
    trial.begin(asked("Seat 2B.", "2B"))
    assert [each.kind for each in trial.differences()] == ["system", "tool_result"]


def test_a_typed_date_stays_as_it_is_beside_the_clock(replay):
    old, new = (f"Revised 2027-01-01. It is {moment:%F}." for moment in (THEN, NOW))
    assert source(replay, old, new) == "replayed"
    assert source(replay, old, new, response("As of 2027-01-01, yes.")) == "live"


def test_settings_are_matched_exactly_but_for_metadata(replay):
    def with_fields(old, new):
        return replay([(request("a", **old), response())], request("a", **new)).source

    assert with_fields({"stop": A}, {"stop": B}) == "live"
    assert with_fields({"user": "a", "metadata": {"id": "1"}}, {"safety_identifier": "b"}) == "replayed"


def test_the_ids_that_a_client_gives_its_messages_are_no_part_of_the_request(replay):
    def asking(kind, name):
        item = {"role": "user", "content": "a"} if kind == "message" else {}
        return request("", "/responses", input=[{"type": kind, "id": name, **item}])

    for kind, expected in (("message", "replayed"), ("item_reference", "live")):
        recorded = [(asking(kind, "msg_1"), response(path="/responses"))]
        assert replay(recorded, asking(kind, "msg_2")).source == expected


def test_an_id_stands_for_one_other_through_the_whole_trial(replay):
    recorded = [(request(f"1 {A}"), response(f"Use {C}.")), (request(f"2 {A} {C}"), response())]
    assert replay(recorded, request(f"1 {B}"), request(f"2 {B} {C}")).source == "replayed"
    for second in (f"2 {A} {C}", f"2 {D} {C}", f"2 {B} {D}"):
        assert replay(recorded, request(f"1 {B}"), request(second)).source == "continued"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", _FORMS)
@pytest.mark.parametrize("as_a_call", [False, True])
def test_a_replayed_response_carries_todays_values(replay, path, stream, as_a_call):
    old, new = f"{A}, CMP-12, CMP-123 at {THEN.isoformat()}", f"{B}, CMP-98765, CMP-7 at {NOW.isoformat()}"
    answer = response(*(("", [Use("note", {"text": old})]) if as_a_call else (old, [])), path=path, stream=stream)
    trial = replay([(request(old, path), answer)], request(new, path), patterns=[r"CMP-\d+"])
    [event] = trial.turn.last.events[-1:]
    assert (trial.source, event.args["text"] if as_a_call else event.text) == ("replayed", new)


@pytest.mark.parametrize(
    "answer",
    [
        response("Your number is 1234."),
        response("It is January 1, 2027."),
        response("", [Use("book", {"on": "2027-01-02"})]),
    ],
    ids=["a part of an id", "the date, spelt otherwise", "tomorrow"],
)
def test_an_answer_that_was_worked_out_from_an_old_value_is_not_replayed(replay, answer):
    trial = replay(
        [(request("CMP-1234 on 2027-01-01"), answer)], request("CMP-5678 on 2027-01-11"), patterns=[r"CMP-\d+"]
    )
    assert (trial.source, "rests on that run's clock or ids" in trial.playback.why_missed) == ("live", True)


def test_what_varies_by_itself_is_left_out_of_a_real_change(replay):
    def asking(moment, ticket, rule):
        return request(f"Ticket {ticket}\n{rule}", "/messages", system=f"It is {moment.isoformat()}.")

    trial = replay([(asking(THEN, A, "Be kind."), response(path="/messages"))], asking(NOW, B, "Be curt."))
    [change] = trial.differences()
    assert (change.kind, change.diff) == ("message", " Ticket <id>\n-Be kind.\n+Be curt.")


def test_a_compaction_is_replayed_and_billed(replay):
    sent = Sent("http://127.0.0.1/v1/responses/compact", {}, json.dumps({"model": "m", "input": "a"}).encode())
    body = json.dumps({"output": [{"type": "compaction"}], "usage": {"input_tokens": 900, "output_tokens": 80}})
    trial = replay([(sent, Response(status=200, body=body))], sent)
    assert [spent.usage.total for spent in trial.turn.replayed] == [980]


def test_a_new_conversation_is_named_as_the_cause(replay):
    old, new = (request("a", "/responses", conversation=name) for name in ("conv_1", "conv_2"))
    [change] = replay([(old, response(path="/responses"))], new).differences()
    assert "new `conversation`" in change.summary


@pytest.mark.parametrize(
    ("old", "new", "what", "patterns"),
    [
        ("Case CMP-1042 is open", "Case CMP-98311 is open", "an id", (r"\bCMP-\d+\b",)),
        ("Seat hold X4K9ZQ.", "Seat hold 77ABCD.", "an id", (r"\b[0-9A-Z]{6}\b",)),
        ("req_0f8fad5b took", "req_7c9e6679 took", "an id", (r"\breq_[0-9a-f]{8}\b",)),
        ("Due 2026-12-25.", "Due 2026-12-26.", "a date or time", (r"\d+-\d+-\d+",)),
        ("In /tmp/tmpab12/x", "In /tmp/tmpzz9_/x", "a temporary path", (r"/tmp/[\w.-]+",)),
        ("At http://localhost:41873/a", "At http://localhost:50112/a", "a port", (r"localhost:\d{5}",)),
        ("At http://127.0.0.1:8080/a", "At http://127.0.0.1:9090/a", "", ()),
        ("See file-a1b2c3", "See file-d4e5f6", "the id of an uploaded file", ()),
        ("Colours: red, blue", "Colours: blue, red", "the order of its parts", ()),
        ("Case CMP-1042. Be kind.", "Case CMP-1043. Be curt.", "", ()),
        ("Refund up to 1000.", "Refund up to 2000.", "", ()),
        ("Since 1798761600.", "Since 1798761600123.", "", ()),
        ("Closed on Monday.", "Closed on Friday.", "", ()),
    ],
)
def test_what_may_vary_by_itself_is_told_from_an_edit(old, new, what, patterns):
    assert what_varies(old, new) == (what, patterns)


@pytest.mark.parametrize("said", [A[:8], A[-6:], A.upper()[:4], "123"])
def test_an_answer_that_quotes_a_part_of_an_old_id_is_not_replayed(replay, said):
    old, new, answer = f"{A} CMP-123", f"{B} CMP-456", response(f"Your reference is {said}.")
    assert source(replay, old, new, answer, patterns=[r"CMP-\d+"]) == "live"


def test_a_request_that_has_lost_its_key_is_not_replayed(replay):
    def sent(key):
        return Sent(request("a").url, {"authorization": f"Bearer {key}"}, json.dumps(request("a").body).encode())

    sources = [replay([(sent("key-1"), response())], sent(key)).source for key in ("key-2", "None", "")]
    assert sources == ["replayed", "live", "live"]


def test_a_question_that_still_has_a_recorded_id_is_not_put_in_the_baselines_terms(replay):
    counterparts = replay([(request(A), response())], request(B)).playback.counterparts
    assert [counterparts.as_recorded(each) for each in ([B], [A, B])] == [[A], [A, B]]


def test_an_edit_to_a_uuid_in_the_project_goes_live_and_is_shown(project, model):
    source = f"import by_hand, shop\nshop.SYSTEM += ' Pay to {A}.'\nanswer = by_hand.on_urllib"
    main = open_shop(project, [order_case(1)], source=source).run("--base", env=model.env)
    edit(project, "agent.py", A, B)
    result = project.run("--baseline", main.folder, env=model.env)
    assert ("No model call was replayed" in result.text, f"+Be brief. Pay to {B}." in result.text) == (True, True)


DESK = """
    import by_hand, datetime, random, shop, uuid
    def find_order(order):
        return f"order {order} has shipped, see CMP-{random.randrange(10**8, 10**9)} and {uuid.uuid4()}"
    shop.TOOLS["find_order"] = find_order
    shop.SYSTEM += f" It is {datetime.datetime.now()}."
    def answer(prompt):
        return f"{by_hand.on_urllib(prompt)} ({uuid.uuid4()})"
"""


def test_the_report_gives_the_line_to_add_and_then_a_fork_needs_no_key(project, model):
    cases = [order_case(1), order_case(2)]
    cases[0]["expect"]["judge"] = "It is polite."
    main = open_shop(project, cases, source=DESK).run("--base", env=model.env)
    project.commit()
    line = r"add `volatile: ['\bCMP-\d{9}\b']`"
    paid = project.run("--baseline", main.folder, env=model.env)
    assert (paid.code, line in paid.text, "What changed" in paid.text) == (0, True, False), paid.text
    assert line in project.run("--baseline", main.folder, env=model.keyless_env).text

    open_shop(project, cases, source=DESK, volatile=[r"\bCMP-\d{9}\b"])
    model.requests.clear()
    fork = project.run("--baseline", main.folder, env=model.keyless_env)
    assert (fork.code, model.requests, "No change was found" in fork.text) == (0, [], True), fork.text
    assert "`volatile`" in project.run("--against", "HEAD", env=model.env).run["weakenings"][0]["message"]
    edit(project, "agent.py", "has shipped", "is lost")
    assert "The result of `find_order` changed" in project.run("--baseline", main.folder, env=model.keyless_env).text


def test_an_edit_to_a_typed_id_goes_live_though_a_pattern_matches_it(project, model):
    source = "import by_hand, shop\nshop.SYSTEM += ' Never refund ORD-1001.'\nanswer = by_hand.on_urllib"
    main = open_shop(project, [order_case(1)], source=source, volatile=[r"ORD-\d+"]).run("--base", env=model.env)
    edit(project, "agent.py", "1001", "1002")
    text = project.run("--baseline", main.folder, env=model.env).text
    assert "No model call was replayed" in text
    assert ("+Be brief. Never refund ORD-1002." in text, "volatile" in text) == (True, False), text
