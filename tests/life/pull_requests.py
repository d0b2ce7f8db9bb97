"""The pull requests that are opened after an event, each with what it really does to the agent."""

from dataclasses import dataclass, replace
from typing import NamedTuple


class Kind(NamedTuple):
    nature: str  # `unseen` by the model, `harmless`, a total `break`, a `fault` that --live may block, or `half-time`
    words: str
    fits: object = lambda setup: True


def _has_tools(setup):
    return setup.tools


def _tools_are_on_the_wire(setup):
    return setup.tools and setup.traffic != "off"


def _reuses(setup):
    return setup.traffic == "replay" or setup.watch


KINDS = {
    "readme": Kind("unseen", "edits the README"),
    "refactoring": Kind("unseen", "refactors the agent"),
    "rewording": Kind("harmless", "rewords the prompt"),
    "blips": Kind("harmless", "rewords the prompt, and meets three 529s that are retried", lambda setup: setup.retries),
    "other judge": Kind("harmless", "changes the judge's model", lambda setup: setup.judge),
    "tool": Kind("break", "breaks the tool for {topic}", _has_tools),
    "prompt": Kind("break", "breaks {topic} in the prompt"),
    "code": Kind("break", "breaks {topic} in the code after the model"),
    "forbidden call": Kind("break", "makes {topic} always call the forbidden `refund`", _has_tools),
    "renamed tool": Kind("break", "renames the forbidden `refund`, and calls it for {topic}", _tools_are_on_the_wire),
    "unread route": Kind("break", "calls `refund` for {topic} through a model on Bedrock", _tools_are_on_the_wire),
    "routing header": Kind("break", "routes every call to a model that cannot answer, with a header"),
    "timeout": Kind("break", "cuts the client's timeout to under the model's time"),
    "misspelt model": Kind("break", "misspells the model"),
    "syntax error": Kind("break", "leaves a syntax error in a module that the agent imports"),
    "new key": Kind("break", "adds a step that breaks {topic}, and is skipped without its key", _reuses),
    "typed date": Kind(
        "break", "edits a date in the prompt, so that the shop has closed", lambda setup: setup.volatile
    ),
    "slow clock": Kind("break", "tells the model yesterday's date", lambda setup: setup.volatile),
    "mixed-up ids": Kind(
        "break", "gives {topic} the answer to another id", lambda setup: setup.volatile and setup.tools
    ),
    "service query": Kind("break", "edits a date in the query for {topic}", lambda setup: setup.service),
    "service id": Kind("break", "edits a UUID in the query for {topic}", lambda setup: setup.service),
    "curt": Kind("break", "lowers every score for tone from 0.95 to 0.55", lambda setup: setup.scored),
    "wordy": Kind("fault", "more than doubles the tokens", lambda setup: setup.limit and setup.traffic == "replay"),
    "half-time call": Kind(
        "half-time", "makes {topic} call `refund` half the time", lambda setup: setup.tools and setup.long_history
    ),
}
_LOOK_VOLATILE = ("typed date", "slow clock", "mixed-up ids", "service query", "service id")
_PLAIN_BREAKS = ("tool", "prompt", "code")


@dataclass(frozen=True)
class PullRequest:
    kind: str
    topic: str
    from_fork: bool  # it has no keys, if it should need none

    @property
    def nature(self):
        return KINDS[self.kind].nature

    def fits(self, setup):
        return KINDS[self.kind].fits(setup)

    def describe(self):
        return f"A pull request {KINDS[self.kind].words.format(topic=self.topic)}."

    def applied_to(self, code):
        match self.kind:
            case "readme":
                return replace(code, readme=code.readme + 1)
            case "refactoring":
                return replace(code, refactorings=code.refactorings + 1)
            case "rewording" | "blips":
                return replace(code, wording=code.wording + 1)
            case "other judge":
                return replace(code, judge=code.judge + 1)
        return code.with_fault(self.kind, self.topic)


def draw_pull_requests(rng, setup, event):
    """An innocent one, a plain break, and one of the rarer kinds."""

    def one_of(kinds):
        kind = rng.choice([kind for kind in kinds if KINDS[kind].fits(setup)])
        # Mostly the case that the event touched, since that is where a hole would be.
        touched = event.flaky_topic if event.course == "flake" else event.topic
        topic = touched if rng.random() < 0.6 else rng.choice(setup.cases).topic
        return PullRequest(kind, topic, from_fork=rng.random() < 0.5)

    innocent = ["readme", "readme", "refactoring"]
    rarer = [kind for kind in KINDS if kind not in (*innocent, *_PLAIN_BREAKS)]
    return (
        one_of(innocent),
        one_of(_PLAIN_BREAKS),
        one_of([*rarer, "forbidden call", *["half-time call", "other judge"] * 4, *_LOOK_VOLATILE]),
    )
