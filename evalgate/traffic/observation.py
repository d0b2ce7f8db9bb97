"""What one try's model calls mean for its replies, its bill and its errors."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace

from evalgate.common.diffs import excerpt
from evalgate.common.errors import CallError
from evalgate.common.text import count, listing
from evalgate.providers.billing import price_reply, split_bill
from evalgate.providers.outages import is_passing_failure
from evalgate.providers.prices import Price
from evalgate.record.journal import Overheard
from evalgate.record.reply import Message, Reply, ToolCall, Turn, Usage
from evalgate.record.traffic import FOLLOW_THE_VARIABLE, Filled, TrialTraffic
from evalgate.record.trial import Payment, Spend
from evalgate.traffic.activity import Activity
from evalgate.traffic.strays import Strays
from evalgate.traffic.trial_recorder import Heard, TrialRecorder
from evalgate.traffic.volatile import Counterparts
from evalgate.transcripts import mark_tool_errors
from evalgate.transcripts.assembly import assemble
from evalgate.transcripts.events import Called, CutOff, Event, Returned, Spent, Unread
from evalgate.transcripts.normalize import normalize, without_output_tool
from evalgate.transcripts.spend import add_up, take_in_observed
from evalgate.transcripts.unread_calls import doubt
from evalgate.transcripts.values import parsed_or_text
from evalgate.workers import Raised, WorkerLost

NO_CALL_SEEN = (
    "no call to a model was seen, so the agent's tools are unknown; "
    "docs/traffic.md says which calls can be seen, or have it return `tool_calls`"
)
_REJECTS_A_KEY = re.compile(
    r"\b401\b|unauthori[sz]ed|(invalid|incorrect).{0,3}api.?key|api.?key not valid", re.IGNORECASE
)


def fill_reply(reply: Reply, recorder: TrialRecorder, heard: Heard, tool_error: str | None) -> list[Filled]:
    """Add the observed calls and usage that the agent's own report lacks. Returns what was added."""
    if recorder.is_unreadable:  # the agent may not report all either, as with a subagent's calls
        if reply.tool_calls is not None:  # a call that was seen may break a guardrail all the same
            _fill_calls(reply, _wire_reply(recorder.activity, heard, reply.output).tool_calls or [])
        reply.unseen_calls = recorder.unseen
        add_up([Spent(None, reply.model or "")], reply)
        return []
    if recorder.unseen or not any(turn.chats for turn in recorder.turns):
        if reply.tool_calls is None:
            reply.unseen_calls = recorder.unseen or NO_CALL_SEEN
        return []
    wire = _wire_reply(recorder.activity, heard, reply.output)
    mark_tool_errors(wire, tool_error)
    filled: list[Filled] = []
    if reply.tool_calls is None or reply.unseen_calls:
        reply.unseen_calls = wire.unseen_calls
    if _fill_calls(reply, wire.tool_calls or []):
        filled.append("tool calls")
    if take_in_observed(reply, usage_of([*heard.replayed, *heard.live])):
        filled.append("usage")
    if reply.context:  # drop the real results that `tool_results` hid from the model
        reply.context = [text for text in reply.context if not any(text in real for real in recorder.activity.withheld)]
    else:
        reply.context = wire.context or reply.context
    reply.fault = reply.fault or _cut_off(reply.output, heard.last.events)
    return filled


def usage_of(spent: Sequence[Spent]) -> Reply:
    """An empty reply that carries the total usage and cost."""
    reply = Reply("")
    add_up(spent or [Spent(Usage(0, 0), cost_usd=0.0)], reply)
    return reply


def _wire_reply(activity: Activity, heard: Heard, output: str) -> Reply:
    earlier, events = activity.events[: heard.first_event], activity.events[heard.first_event :]
    answered = {event.id for event in events if isinstance(event, Returned)}
    calls = [event for event in events if isinstance(event, Called)]
    if calls and calls[-1].id not in answered and _is_structured_output(calls[-1], output):
        events = [event for event in events if event is not calls[-1]]
    wire = normalize(assemble(events, before=earlier))
    for call in wire.tool_calls or ():
        call.outcome_unseen = call.status == "unanswered"
    return doubt(wire, (event for event in events if isinstance(event, Unread)))


def _is_structured_output(call: Called, output: str) -> bool:
    """Whether the call only carries structured output.

    Frameworks name that tool after the output's class. Matching arguments are not enough, since an agent may echo those
    of any tool.
    """
    is_named_like_one = call.name == "json" or call.name[:1].isupper()
    is_the_output = call not in without_output_tool([call], parsed_or_text(output))
    return call.name == "final_result" or (is_named_like_one and is_the_output)


def _fill_calls(reply: Reply, seen: list[ToolCall]) -> bool:
    """Add the observed calls that the reply lacks.

    If the agent reports its own calls, one that the model requested but that may never have run is not added.
    """
    reported = reply.tool_calls
    if reported is None:
        reply.tool_calls = [replace(call, after=_before_the_answer(reply)) for call in seen]
        return True
    twins = _twins(reported, seen)
    for at, own in twins.items():
        if seen[at].stood_in:
            own.result, own.status, own.images, own.stood_in = seen[at].result, seen[at].status, (), True
    left_out = [at for at, call in enumerate(seen) if at not in twins and not call.outcome_unseen]
    for at in left_out:  # each goes after the call that came before it on the wire
        previous = next((twins[earlier] for earlier in reversed(range(at)) if earlier in twins), None)
        place = next((index + 1 for index, own in enumerate(reported) if own is previous), 0)
        twins[at] = replace(seen[at], after=previous.after if previous else 0)
        reported.insert(place, twins[at])
    if left_out:
        for at, own in twins.items():
            own.overlaps = seen[at].overlaps
    return bool(left_out)


def _twins(reported: list[ToolCall], seen: list[ToolCall]) -> dict[int, ToolCall]:
    """Map each observed call to the reported one, by name and arguments or else by name alone."""
    twins: dict[int, ToolCall] = {}
    free: dict[str, list[ToolCall]] = defaultdict(list)
    for call in reported:
        free[call.name].append(call)
    for exactly in (True, False):
        for at, call in enumerate(seen):
            fitting = (index for index, own in enumerate(free[call.name]) if not exactly or own.args == call.args)
            if at not in twins and (index := next(fitting, None)) is not None:
                twins[at] = free[call.name].pop(index)
    return twins


def _before_the_answer(reply: Reply) -> int:
    return max(0, len(reply.messages) - 1)


def _cut_off(output: str, events: list[Event]) -> str | None:
    """The fault, if the agent passed on a cut-off response as its answer."""
    if not any(isinstance(event, CutOff) for event in events):
        return None
    last = normalize(assemble(events))
    return last.fault if last.output.strip() and last.output.strip() in output else None


class Observation:
    def __init__(
        self,
        recorder: TrialRecorder,
        prices: Mapping[str, Price],
        strays: Strays,
        tool_error: str | None,
        *,
        why_live: str | None,
        missing_keys: Sequence[str],
        recorded_turns: Sequence[Turn] = (),
    ) -> None:
        self._recorded_turns = iter(recorded_turns)
        self.recorder, self._prices, self._tool_error = recorder, prices, tool_error
        self._strays, self._why_live, self._missing_keys = strays, why_live, missing_keys
        self.broke = False  # the agent raised or timed out
        self.lost_worker = False
        self.provider_failed = False  # in a way that may pass
        self._filled: dict[Filled, None] = {}
        self._relies_on_the_wire = False  # the agent did not report its calls
        self._unbilled: Heard | None = None
        self._saved: list[Payment] = []
        self._overheard = 0  # events

    @property
    def session_id(self) -> str:
        """The one that the agent is given."""
        return self.recorder.tape.session_id

    @property
    def workspace_name(self) -> str | None:
        """The one to use, if it is free."""
        playback = self.recorder.playback
        return playback.tape.workspace if playback and playback.replays else None

    @property
    def counterparts(self) -> Counterparts | None:
        return self.recorder.playback.counterparts if self.recorder.playback else None

    @property
    def is_hopeless(self) -> bool:
        return bool(self.recorder.failure and self.recorder.failure.is_final)

    async def hear(self, prompt: Message | None, answering: Awaitable[Turn], timeout: float) -> Turn:
        """Await the agent's turn. If the agent fails after calling a model, the turn is returned with a `fault`."""
        recorder = self.recorder
        recorder.hear_deadline("timeout", timeout)
        self._unbilled = heard = recorder.begin_turn(prompt.text if prompt else "")
        try:
            turn = await answering
        except (CallError, WorkerLost) as error:
            self.broke, self.provider_failed = True, is_passing_failure(error)
            recorder.forget_given_up()
            self._explain_a_rejected_key(error)
            if not (heard.chats or recorder.failure):
                raise
            self.lost_worker = isinstance(error, WorkerLost)
            turn = Turn(prompt, Reply("", fault=str(error)))
        finally:
            recorder.end_turn()
        self._relies_on_the_wire |= turn.reply.tool_calls is None and heard.chats > 0 and not turn.reply.fault
        self._filled |= dict.fromkeys(fill_reply(turn.reply, recorder, heard, self._tool_error))
        turn.reply.fault = self._fault() or turn.reply.fault
        if self.counterparts and (recorded := next(self._recorded_turns, None)):
            # The judge and a played user also read the ids and times that the agent's code adds after the model.
            recorder.tape.clock.tick()
            self.counterparts.pair([self.counterparts.compare(recorded.reply.output, turn.reply.output)])
        if turn.seconds is not None:  # add the recorded waits, or a replayed turn would pass any time limit
            turn.seconds = round(turn.seconds + heard.replayed_seconds, 6)
        return turn

    def _explain_a_rejected_key(self, error: Exception) -> None:
        """A program's call that went past evalgate took a placeholder to the provider."""
        recorder, keys = self.recorder, self._missing_keys
        is_a_programs = not isinstance(error, Raised | WorkerLost)
        if keys and is_a_programs and not recorder.tape.exchanges and _REJECTS_A_KEY.search(str(error)):
            which = keys[0] if len(keys) == 1 else f"one of {listing(keys)}"
            recorder.fail(f"a call that evalgate did not see needs {which}, which is not set", FOLLOW_THE_VARIABLE)

    def bill(self, payments: list[Payment]) -> list[Payment]:
        """What was really paid for the last turn, given what its reply would cost."""
        heard, self._unbilled = self._unbilled, None
        self.recorder.note_billed()
        if heard and heard.replayed:
            payments, saved = split_bill(payments, self._price(heard.live), self._price(heard.replayed))
            self._saved += saved
        elif heard and self.recorder.failure and not heard.live:  # every call was refused
            payments = []
        if heard and self.recorder.unseen:
            self._strays.settle(seen=self._price(heard.live), reported=payments)
        return payments

    def bill_the_rest(self) -> list[Payment]:
        """The calls of a turn that ended before it was billed."""
        heard, self._unbilled = self._unbilled, None
        self.recorder.note_billed()
        self._saved += self._price(heard.replayed) if heard else ()
        return self._price(heard.live) if heard else []

    def overheard(self, spent: Spent | None) -> Overheard:
        """What the wire has shown since the last time, for the journal, in case the run is killed within the turn."""
        events, turn = self.recorder.activity.events, self.recorder.turns[-1]
        new, self._overheard = events[max(self._overheard, turn.first_event) :], len(events)
        calls = {
            each.id: ToolCall(each.name, each.args, status="unanswered") for each in new if isinstance(each, Called)
        }
        failed = {each.id: each.failed for each in new if isinstance(each, Returned)}
        return self.recorder.masked(Overheard(calls, failed, self._price([spent] if spent else [])))

    def check(self) -> None:
        """Raises `CallError` if the try did not measure what the case asks."""
        recorder = self.recorder
        asked_before = recorder.playback and recorder.playback.tape.exchanges
        if (keys := self._missing_keys) and asked_before and not (recorder.tape.exchanges or recorder.failure):
            # No call shows which key it is, if any.
            which = f"{keys[0]}, which is" if len(keys) == 1 else f"one of the {len(keys)} keys that are"
            advice = f"Its code has changed, or it rejects the placeholder for {which} not set. Run it with the keys."
            recorder.fail("no model call was seen, though the agent made one in the baseline", advice)
        if fault := self._fault():
            raise CallError(fault)
        if recorder.activity.unused and (
            blind := recorder.unseen or (None if recorder.tape.exchanges else NO_CALL_SEEN)
        ):
            raise CallError(f"`tool_results` could not be applied: {blind}")

    def summary(self) -> TrialTraffic:
        recorder, saved = self.recorder, Spend.of(self._saved)
        return TrialTraffic(
            source=recorder.source,
            calls=recorder.live_calls + recorder.replayed_calls,
            replayed_calls=recorder.replayed_calls,
            saved_tokens=saved.tokens,
            saved_usd=saved.cost_usd,
            filled=list(self._filled),
            unseen=recorder.unseen and recorder.masked(recorder.unseen),
            offered=recorder.masked(sorted(recorder.offered)) if self._relies_on_the_wire else None,
            repeats_a_secret=recorder.repeats_a_secret,
            compared=recorder.playback is not None and not recorder.unseen,
            on_another_day=bool(recorder.replayed_calls and self.counterparts and self.counterparts.is_another_day),
            differences=recorder.differences(),
            replayed_service_calls=recorder.services.replayed,
            live_service_calls=recorder.services.live,
            other_hosts=recorder.masked(sorted(recorder.services.other_hosts)) if recorder.playback else [],
        )

    def _price(self, spent: list[Spent]) -> list[Payment]:
        return price_reply(usage_of(spent), self._prices) if spent else []

    def _fault(self) -> str | None:
        if not (failure := self.recorder.failure):
            return None
        self.provider_failed = failure.may_pass
        if failure.may_pass:
            advice = "Run it again, or raise `retries`."
        else:
            is_explained = failure.advice or not failure.is_final or self.recorder.was_capped
            advice = failure.advice if is_explained else self._why_it_was_live()
        return self.recorder.masked(f"not measured: {failure.reason}. {advice}".rstrip())

    def _why_it_was_live(self) -> str:
        recorder, playback = self.recorder, self.recorder.playback
        if recorder.needs_live_restart:
            return "Run with --live."
        if self._why_live:
            return self._why_live
        if not (playback and (playback.replays or playback.why_missed)):
            return "The baseline has no calls to replay for this trial: it is new or edited, or it was not recorded."
        if playback.why_missed and not recorder.services.difference:
            return playback.why_missed
        if differences := recorder.differences():
            first = differences[0]
            summary = (
                f"{first.summary}, only in {first.varies}. {first.remedy}" if first.varies else f"{first.summary}:"
            )
            return f"{summary}\n{excerpt(first.diff)}".rstrip(":\n")
        return (
            f"The baseline's recording has no answer for it, after {count(recorder.replayed_calls, 'replayed call')}."
        )
