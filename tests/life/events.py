"""What happens on main. An event is a change that is merged, and the course that its base run takes."""

import shutil
from dataclasses import dataclass, replace

from evalgate.record.folder import RunFolder
from evalgate.record.run import Selection, Shard
from life.model import EMPTY_BALANCE, OUTAGE, Model
from life.world import SPARE_TOPICS, Case

# Each has its words, and how often it is drawn.
CHANGES = {
    "nothing": ("Main is run again", 4),
    "readme": ("A README edit is merged", 2),
    "refactoring": ("A refactoring is merged", 1),
    "rewording": ("A harmless prompt edit is merged", 2),
    "rename": ("The case {topic} is renamed", 2),
    "reordering": ("The cases, their checks and their lists are reordered", 2),
    "new case": ("A case is added", 1),
    "new judge": ("The judge's model is changed", 2),
    "accepted": ("A change to the {part} that breaks {topic} is accepted", 2),
    "accepted harmless": ("A harmless prompt edit is merged with the accept label", 1),
    "break": ("A change to the {part} that breaks {topic} is pushed to main", 2),
    "revert": ("What was broken is reverted", 0),
    "fortnight": ("Fifteen days pass with no run", 1),
    "week": ("Eight days pass, and main is run again", 1),
}
COURSES = {
    "plain": ("", 7),
    "flake": ("{topic} misses once by chance", 4),
    "outage": ("the provider answers 529", 2),
    "empty balance": ("the provider answers 400 for an empty balance", 1),
    "tagged": ("only the tagged cases are run", 2),
    "sharded": ("the run is made in two shards", 1),
    "killed": ("the run is killed", 1),
    "resumed": ("the run is killed and resumed", 1),
}
ACCEPTED = {"accepted": "regression", "accepted harmless": "regression", "new judge": "weakening"}


@dataclass(frozen=True)
class Event:
    change: str
    course: str
    topic: str  # the case that the change is about
    flaky_topic: str
    part: str  # of the agent, which a break is in
    luck: str

    def describe(self):
        change = CHANGES[self.change][0].format(topic=self.topic, part=self.part)
        course = COURSES[self.course][0].format(topic=self.flaky_topic)
        return f"{change}; {course}." if course else f"{change}."


def draw_event(rng, setup, after):
    def one_of(table):
        return rng.choices(list(table), [weight for _, weight in table.values()])[0]

    change = "revert" if after and after.change == "break" and rng.random() < 0.8 else one_of(CHANGES)
    if change == "new judge" and not setup.judge:
        change = "nothing"
    course = "plain" if change == "fortnight" else one_of(COURSES)
    topic, flaky_topic = (rng.choice(setup.cases).topic for _ in range(2))
    part = rng.choice(["prompt", "code", *["tool"] * setup.tools])
    return Event(change, course, topic, flaky_topic, part, luck=str(rng.random()))


def changed(code, event):
    match event.change:
        case "readme":
            return replace(code, readme=code.readme + 1)
        case "refactoring":
            return replace(code, refactorings=code.refactorings + 1)
        case "rewording" | "accepted harmless":
            return replace(code, wording=code.wording + 1)
        case "rename":
            renamed = {each: replace(each, name=f"new_{each.name or each.topic}") for each in code.cases}
            return replace(code, cases=tuple(renamed[each] if each.topic == event.topic else each for each in renamed))
        case "reordering":
            return replace(code, cases=code.cases[::-1], lists_reversed=not code.lists_reversed)
        case "new case":
            added = sum(case.topic in SPARE_TOPICS for case in code.cases)
            return replace(code, cases=(*code.cases, Case(SPARE_TOPICS[added])))
        case "new judge":
            return replace(code, judge=code.judge + 1)
        case "accepted" | "break":
            return code.with_fault(event.part, event.topic)
        case "revert":
            return replace(code, faults=frozenset())
    return code


def run_main(ci, code, event, accepted):
    """Returns the run, which is None if it never ended, and the model that it met."""
    down = {"outage": OUTAGE, "empty balance": EMPTY_BALANCE}.get(event.course)
    model = Model(code.cases, event.luck, down=down, flakes=event.flaky_topic * (event.course == "flake"))
    options = {"base": True, "accept_only": sorted(accepted)}
    match event.course:
        case "tagged":
            return ci.run(model, selection=Selection(tags=["smoke"]), **options), model
        case "sharded":
            parts = [Selection(shard=Shard(index=index, total=2)) for index in (1, 2)]
            shards = [ci.run(model, selection=part, **options) for part in parts]
            return ci.merge(shards, accept_only=sorted(accepted)), model
        case "killed":  # it uploads nothing
            return None, model
        case "resumed":
            left = _killed_run(ci, code, event, options)
            if not left.folder.path.exists():  # it ended before the kill
                return ci.run(model, **options), model
            return ci.run(model, resume=left.folder, accept_only=sorted(accepted)), left.joined_with(model)
    return ci.run(model, **options), model


@dataclass
class _Remains:
    folder: RunFolder
    lucky: set

    def joined_with(self, model):
        return replace(model, lucky=model.lucky | self.lucky)


def _killed_run(ci, code, event, options):
    """A kill leaves what is on the disk at that moment, so a copy that is taken during a call stands for it."""
    out, left = ci.new_folder(), _Remains(RunFolder(ci.new_folder()), set())

    def copy_at_the_third(call):
        if call == 3:
            shutil.copytree(out, left.folder.path)
            left.lucky = set(model.lucky)

    model = Model(code.cases, f"{event.luck} killed", on_call=copy_at_the_third)
    ci.run(model, out=out, **options)
    return left
