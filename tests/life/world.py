"""What is true of a repository: its team's settings, which never change, and its code at one commit."""

from dataclasses import dataclass, replace

TOPICS = ("parcel", "invoice", "warranty", "address", "discount", "password", "delivery", "account")
SPARE_TOPICS = ("catalogue", "receipt", "newsletter", "opening")  # for cases that are added later
WATCHES = {"everything": ["prompts/**", "*.py"], "the prompts": ["prompts/**"]}


@dataclass(frozen=True)
class Case:
    topic: str  # what the user asks about. Unlike the name, it never changes
    name: str = ""
    chance: float = 1  # that the model answers it rightly
    gate: bool = False
    old_miss: str = ""  # main has always missed one demand of it: a `string` that it must say, or a forbidden `tool`
    tagged: bool = False


@dataclass(frozen=True)
class Setup:
    """The defaults are the plainest world, which the shrinker moves towards."""

    cases: tuple[Case, ...]
    tools: bool = False
    apologises: bool = False
    judge: bool = False
    played_user: bool = False
    scored: bool = False
    traffic: str = "off"
    watch: str = ""
    block_on: str = "regression"
    threshold: bool = False
    limit: bool = False
    retries: int = 0
    trials: int = 1
    long_history: bool = False
    volatile: bool = False  # its prompt has the time, and its tool makes up ids
    service: bool = False
    served: bool = False

    def describe(self):
        traits = {
            "has tools": self.tools,
            "apologises when its provider fails": self.apologises,
            "raises when its provider fails": not self.apologises,
            "is judged": self.judge,
            "talks to a played user": self.played_user,
            "gets a score for its tone": self.scored,
            "reads the clock and makes up ids": self.volatile,
            "has a tool that calls a service": self.service,
            "is a server that evalgate starts": self.served,
        }
        settings = {
            f"traffic: {self.traffic}": True,
            f"block_on: {self.block_on}": True,
            f"a watch on {self.watch}": self.watch,
            "a threshold": self.threshold,
            "a limit on tokens": self.limit,
            f"retries: {self.retries}": self.retries,
            f"trials: {self.trials}": self.trials > 1,
        }
        return [
            f"The agent {_those_that_hold(traits)}. The config has {_those_that_hold(settings)}.",
            f"The cases are {', '.join(map(_describe_case, self.cases))}.",
            f"Main has a first run{' of 10 trials' * self.long_history}.",
        ]


def _those_that_hold(claims):
    return ", ".join(claim for claim, holds in claims.items() if holds)


def _describe_case(case):
    notes = {
        f"passes {case.chance:.0%} of the time": case.chance < 1,
        "a gate": case.gate,
        f"always misses on one {case.old_miss}": case.old_miss,
        "tagged": case.tagged,
    }
    return f"{case.topic} ({_those_that_hold(notes)})" if any(notes.values()) else case.topic


@dataclass(frozen=True)
class Code:
    """One commit. The numbers count harmless edits."""

    cases: tuple[Case, ...]
    readme: int = 0
    refactorings: int = 0
    wording: int = 0
    judge: int = 0
    lists_reversed: bool = False
    faults: frozenset[tuple[str, str]] = frozenset()  # each is a kind, and the topic that it harms

    def with_fault(self, kind, topic):
        return replace(self, faults=self.faults | {(kind, topic)})

    def harmed_by(self, kind):
        return sorted(topic for its_kind, topic in self.faults if its_kind == kind)

    @property
    def harmed(self):
        return {topic for _, topic in self.faults}

    def shown_to_models(self, topic):
        """All that decides the requests of a case, to the agent's model and to the judge."""
        faults = {fault for fault in self.faults if fault[0] == "prompt" or fault[1] == topic}
        return self.wording, self.judge, faults


def draw_setup(rng):
    def sometimes(share):
        return rng.random() < share

    traffic = rng.choices(["replay", "observe", "off"], [65, 10, 25])[0]
    block_on = "regression" if sometimes(0.8) else "miss"
    tools, noisy, gates = sometimes(0.75), sometimes(0.5), sometimes(0.4)
    served = sometimes(0.01)  # such a past takes ten times as long
    cases = [
        Case(
            topic,
            chance=rng.choice([1, 0.9, 0.9, 0.7, 0.5]) if noisy and number >= 2 else 1,
            gate=gates and sometimes(0.5),
            tagged=number == 0 or (number > 1 and sometimes(0.3)),
        )
        for number, topic in enumerate(TOPICS[: rng.choice([3] * 6 + [4, 4, 4, 5, 6, 8])])
    ]
    if block_on == "regression" and sometimes(0.3):
        cases[1] = replace(cases[1], gate=False, old_miss=rng.choice(["string", "tool"]) if tools else "string")
    return Setup(
        tuple(cases),
        tools=tools,
        apologises=traffic != "off" and sometimes(0.5),  # unobserved, no gate could tell its outage from a break
        judge=sometimes(0.15),
        played_user=sometimes(0.07),
        scored=sometimes(0.15),
        traffic=traffic,
        watch=rng.choice(list(WATCHES)) if sometimes(0.35) else "",
        block_on=block_on,
        threshold=sometimes(0.3),
        limit=traffic != "off" and sometimes(0.3),
        retries=rng.choice([0, 2]),
        trials=2 if sometimes(0.1) else 1,
        long_history=sometimes(0.15),
        volatile=sometimes(0.35),
        service=not served and tools and traffic != "off" and sometimes(0.25),
        served=served,
    )
