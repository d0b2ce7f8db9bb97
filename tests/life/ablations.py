"""Takes a rule out of evalgate, by patching the function that decides it, to show that the simulation needs it."""

from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from unittest.mock import patch

from evalgate.regression.evidence import Track
from evalgate.regression.histories import settled


class Ablation(NamedTuple):
    stand_ins: dict[str, object]
    probe: str  # a change, a course, both, or a kind of pull request. Only the pasts that have it are searched
    needs: object = lambda setup: True

    @contextmanager
    def taken_out(self):
        with ExitStack() as patches:
            for target, stand_in in self.stand_ins.items():
                patches.enter_context(patch(f"evalgate.{target}", stand_in))
            yield

    def is_probed_by(self, past):
        probes = {name for event, _ in past.steps for name in (event.change, event.course)}
        probes |= {f"{event.change}, {event.course}" for event, _ in past.steps}
        probes |= {each.kind for _, pull_requests in past.steps for each in pull_requests}
        return self.probe in probes and self.needs(past.setup)


def _always(value):
    return lambda *_, **__: value


def _replays(setup):
    return setup.traffic == "replay"


def _is_noisy(setup):
    return any(case.chance < 1 for case in setup.cases)


def _has_an_old_miss(setup):
    return any(case.old_miss for case in setup.cases)


def _restarting_all_if_accepted(evidence, *, fallen, accepted, **others):
    return settled(evidence, fallen=evidence.tracks if accepted else fallen, accepted=accepted, **others)


_suspect = Track.suspect.fget

ABLATIONS = {
    # A provider's failure is never the agent's behaviour.
    "provider-failure": Ablation(
        {"traffic.trial_recorder.standing_failure": _always(None)}, "outage", lambda setup: setup.apologises
    ),
    # Evidence from the wire is whole, or it is unknown.
    "unread-route": Ablation({"traffic.trial_recorder.TrialRecorder._cannot_read": _always(None)}, "unread route"),
    "offered-tools": Ablation({"suite.rules.enter_unoffered": _always(None)}, "renamed tool"),
    # Replay starts from main's last good run of the case.
    "carried-recordings": Ablation({"pipeline.carrying.carry_recordings": _always(None)}, "tagged", _replays),
    "best-trial": Ablation(
        {"record.stored_trials.badness": _always(0), "pipeline.carrying.badness": _always(0)},
        "flake",
        lambda setup: _replays(setup) and _is_noisy(setup),
    ),
    # A repeat is no evidence, and a difference is proof.
    "repeat": Ablation(
        {"regression.evidence.Evidence.is_repeat": False}, "flake", lambda setup: setup.watch == "everything"
    ),
    "proof": Ablation(
        {"regression.evidence.Evidence.proof": None},
        "code",
        lambda setup: _replays(setup) and setup.block_on == "regression" and any(c.chance <= 0.5 for c in setup.cases),
    ),
    # A request is all that can decide its answer.
    "routing-headers": Ablation({"traffic.sent._may_route": _always(False)}, "routing header", _replays),
    "client-timeout": Ablation({"traffic.tape.Response.is_too_slow_for": _always(False)}, "timeout", _replays),
    "empty-key": Ablation({"pipeline.traffic.empty_key_variables": _always([])}, "new key", _replays),
    "imported-modules": Ablation(
        {"trials.reuse.changed_modules": _always([]), "trials.watch.with_imports": lambda files, root: set(files)},
        "code",
        lambda setup: setup.watch == "the prompts",
    ),
    # Only what varies by itself is matched loosely.
    "clocks": Ablation({"traffic.volatile.are_the_clocks": _always(True)}, "typed date", _replays),
    "one-to-one": Ablation(
        {"traffic.volatile.Counterparts.pair": lambda _, matches: all(matches)}, "mixed-up ids", _replays
    ),
    "service-ids": Ablation({"traffic.services._are_made_up": _always(True)}, "service id", _replays),
    # A history belongs to one demand.
    "demands": Ablation(
        {"trials.planning._listed_demands": _always(()), "scoring.evaluation._missed_demands": _always(())},
        "forbidden call",  # a second missing string would still show in the score
        lambda setup: any(case.old_miss == "tool" for case in setup.cases),
    ),
    "new-judge": Ablation({"trials.planning._without_the_judge": _always(None)}, "other judge", _has_an_old_miss),
    "acceptance": Ablation(
        {"regression.histories.settled": _restarting_all_if_accepted},
        "accepted harmless, flake",
        lambda setup: setup.block_on == "regression",
    ),
    "scores": Ablation({"regression.evidence.Evidence.scores_before": _always([])}, "curt"),
    # A doubt about one case is bought out.
    "buying-out": Ablation({"trials.sampler._to_confirm": _always([])}, "flake", _is_noisy),
    "lasting-suspicion": Ablation(
        {"regression.evidence.Track.suspect": property(lambda track: "1" not in track.now and _suspect(track))},
        "half-time call",
    ),
}
