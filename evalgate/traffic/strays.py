"""Bills the run for the live model calls that no turn pays for, such as those of a thread that outlives its trial."""

from collections.abc import Iterable

from evalgate.providers.billing import CostGuard
from evalgate.providers.prices import price_call
from evalgate.record.trial import Payment, Spend
from evalgate.traffic.responses import read_response
from evalgate.traffic.sent import Sent
from evalgate.traffic.tape import Response
from evalgate.transcripts.events import Spent

_UNKNOWN = Spend(tokens=None, cost_usd=None)


class Strays:
    """A call that is untied while trials are answering may be in the usage that one of them reports.

    Which one cannot be known, so the run pays for what all such calls come to beyond all those reports.
    """

    def __init__(self, cap: CostGuard) -> None:
        self.cap = cap
        self._open: dict[str, tuple[Sent, bool]] = {}
        self._sure, self._untied, self._reported = Spend(), Spend(), Spend()
        self._has_untied = False
        self._held_usd = 0.0

    def take(self) -> Spend:
        """What has surely been spent since the last time."""
        sure, self._sure = self._sure, Spend()
        return sure

    def take_the_rest(self) -> Spend:
        """At the run's end. It is unknown if a call has no response."""
        return Spend.total([self.take(), self._unreported(), *[_UNKNOWN] * bool(self._open)])

    def begin(self, key: str, sent: Sent, *, may_be_reported: bool = False) -> None:
        if sent.is_model_call and not sent.opens_a_socket:
            self._open[key] = sent, may_be_reported

    def end(self, key: str, response: Response) -> None:
        if key not in self._open:
            return
        sent, may_be_reported = self._open.pop(key)
        spent = read_response(sent.api, response, sent.model).spent
        if sent.is_unreadable and response.is_success:
            spent = Spent(None, sent.model)
        if spent is None:
            return
        cost = price_call(spent, self.cap.prices)
        payment = Payment(role="agent", model=spent.model, usage=spent.usage, cost_usd=cost, calls=0)
        if may_be_reported:
            self._has_untied = True
            self.settle(seen=[payment], reported=[])
        else:
            self._sure = Spend.total([self._sure, payment.spend])
            self.cap.add(payment)

    def settle(self, *, seen: Iterable[Payment], reported: Iterable[Payment]) -> None:
        """Enter calls that were `seen` on the wire, and what was paid for a turn that may have made untied ones."""
        self._untied = Spend.total([self._untied, Spend.of(seen)])
        self._reported = Spend.total([self._reported, Spend.of(reported)])
        held = self._unreported().cost_usd or 0
        self.cap.unbilled += held - self._held_usd
        self._held_usd = held

    def _unreported(self) -> Spend:
        if not self._has_untied:
            return Spend()
        seen, reported = self._untied, self._reported
        tokens = None if seen.tokens is None or reported.tokens is None else max(0, seen.tokens - reported.tokens)
        cost = None if seen.cost_usd is None or reported.cost_usd is None else max(0, seen.cost_usd - reported.cost_usd)
        return Spend() if tokens == 0 else Spend(tokens=tokens, cost_usd=cost)
