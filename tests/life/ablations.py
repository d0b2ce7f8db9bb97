"""Takes a rule out of evalgate, by patching the function that decides it, to show that the simulation needs it."""

from typing import NamedTuple
from unittest.mock import patch


class Ablation(NamedTuple):
    target: str
    stand_in: object
    probes: tuple[str, ...]  # kinds of pull request or courses of a run; only pasts that have one are searched

    def taken_out(self):
        return patch(f"evalgate.{self.target}", self.stand_in)

    def is_probed_by(self, past):
        return any(
            event.course in self.probes or any(each.kind in self.probes for each in pull_requests)
            for event, pull_requests in past.steps
        )


def _always(value):
    return lambda *_, **__: value


ABLATIONS = {
    "provider-failure": Ablation("traffic.trial_recorder.standing_failure", _always(None), ("outage", "empty balance")),
    "unread-route": Ablation("traffic.trial_recorder.TrialRecorder._cannot_read", _always(None), ("unread route",)),
    "offered-tools": Ablation("suite.rules.enter_unoffered", _always(None), ("renamed tool",)),
    "routing-headers": Ablation("traffic.sent._may_route", _always(False), ("routing header",)),
    "client-timeout": Ablation("traffic.tape.Response.is_too_slow_for", _always(False), ("timeout",)),
    "empty-key": Ablation("pipeline.traffic.empty_key_variables", _always([]), ("new key",)),
    "imported-modules": Ablation("trials.reuse.changed_modules", _always([]), ("syntax error",)),
}
