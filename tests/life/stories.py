"""Shrinks a past in which a promise was broken to the least that still breaks it, and tells that."""

from dataclasses import fields, replace

from life.past import Step, live_through
from life.world import Case, Setup


def shrink(past, outcome, repository):
    """Returns the smaller past, and its broken outcome."""
    *earlier, last = (Step(step.event, ()) for step in past.steps[: outcome.step + 1])
    pull_requests = (outcome.pull_request,) if outcome.pull_request else ()
    past = replace(past, steps=(*earlier, Step(last.event, pull_requests)))
    while True:
        for smaller in filter(_makes_sense, _smaller_pasts(past)):
            broken = (each for each in live_through(smaller, repository) if not each.kept)
            if again := next((each for each in broken if _is_like(each, outcome)), None):
                past, outcome = smaller, again
                break
        else:
            return past, outcome


def _is_like(one, other):
    return (one.promise, one.by_chance) == (other.promise, other.by_chance)


def _smaller_pasts(past):
    for steps in _fewer_events(past.steps):
        yield replace(past, steps=steps)
    for setup in _plainer_setups(past.setup):
        yield replace(past, setup=setup)


def _fewer_events(steps):
    for index in range(len(steps) - 1):
        yield steps[:index] + steps[index + 1 :]
    for index, (event, pull_requests) in enumerate(steps):
        nothing = replace(event, change="nothing", course="killed")  # which leaves no trace
        for plainer in (nothing, replace(event, change="nothing"), replace(event, course="plain")):
            if event not in (plainer, nothing):
                yield *steps[:index], Step(plainer, pull_requests), *steps[index + 1 :]


def _plainer_setups(setup):
    for index in range(len(setup.cases)):
        yield replace(setup, cases=setup.cases[:index] + setup.cases[index + 1 :])
    yield from _with_one_default(setup, Setup)
    for index, case in enumerate(setup.cases):
        for plainer in _with_one_default(case, Case):
            yield replace(setup, cases=(*setup.cases[:index], plainer, *setup.cases[index + 1 :]))


def _with_one_default(value, kind):
    for field in fields(kind)[1:]:
        if getattr(value, field.name) != field.default:
            yield replace(value, **{field.name: field.default})


def _makes_sense(past):
    """Whether it is a past that could have been drawn, but for having fewer cases."""
    setup, events = past.setup, [step.event for step in past.steps]
    pull_requests = past.steps[-1].pull_requests
    needed = {each.topic for each in pull_requests}
    needed |= {event.topic for event in events if event.change in ("rename", "accepted", "break")}
    needs_tools = any(case.old_miss == "tool" for case in setup.cases) or any(
        event.part == "tool" and event.change in ("accepted", "break") for event in events
    )
    return (
        len(setup.cases) >= 2
        and needed <= {case.topic for case in setup.cases}
        and all(each.fits(setup) for each in pull_requests)
        and (setup.tools or not needs_tools)
        and (setup.traffic != "off" or not (setup.apologises or setup.limit))
        and (setup.judge or all(event.change != "new judge" for event in events))
        and (any(case.tagged for case in setup.cases) or all(event.course != "tagged" for event in events))
    )


def tell(past, outcome):
    events = [step.event for step in past.steps]
    lines = [
        *past.setup.describe(),
        *(event.describe() for event in events if (event.change, event.course) != ("nothing", "killed")),
        *([outcome.pull_request.describe()] if outcome.pull_request else []),
        f"Expected: {outcome.promise}. Came: {outcome.came}.",
    ]
    return "\n  ".join([f"Seed {past.seed}:", *lines])
