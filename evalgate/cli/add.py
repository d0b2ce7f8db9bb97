"""`evalgate add`."""

import itertools
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from evalgate.cli.options import FILE, config_option, examples
from evalgate.common.errors import UsageError
from evalgate.common.files import display
from evalgate.common.text import count, listing, printable, quote
from evalgate.pipeline.execution import run_interruptibly
from evalgate.scaffold.add import Added, add_cases, default_file, existing_cases
from evalgate.scaffold.good_runs import draft_good_runs
from evalgate.scaffold.incident import Incident, IncidentLog, fetch_pull_request, parse_reference, read_incident
from evalgate.scaffold.new_case import NewCase, played_user, slug, to_yaml
from evalgate.suite.cases import Case
from evalgate.suite.config import Config, load_config

_QUESTIONS = {
    "judge": "What should the agent have done? One sentence, for the judge",
    "contains": "Text that a right answer must contain",
    "not_contains": "Text that it must not contain",
    "tools_used": "Tools that it must call",
    "tools_not_used": "Tools that it must not call",
}


@click.command(
    epilog=examples(
        "evalgate add incident.json",
        "evalgate add incident.json --name late_refund --expect 'tools_not_used: refund_request'",
        "evalgate add went_well.json --good",
        "evalgate add runs.jsonl --sample 20 --as-user --should 'The agent does what the user asks.'",
        "evalgate add --pull-request 'acme/shop#12' --expect 'contains: SQL injection'",
    )
)
@click.argument("transcript", type=FILE, required=False)
@config_option
@click.option("--name", help="The case's name. By default, the longest prompt's first words.")
@click.option("--to", metavar="FILE", type=Path, help="The case file. By default, the first.")
@click.option("--should", metavar="TEXT", multiple=True, help="The right outcome, as a criterion for the judge.")
@click.option("--expect", metavar="YAML", multiple=True, help="The right outcome, as a check: 'contains: 30 days'.")
@click.option("--good", is_flag=True, help="The agent did right: draft the checks from what it did.")
@click.option("--prompt", metavar="TEXT", help="The user's words, for a transcript that lacks them.")
@click.option("--sample", metavar="N", type=click.IntRange(1, 1000), help="Choose N unlike runs from a log of many.")
@click.option("--as-user", is_flag=True, help="Have a model play the user, in place of fixed turns.")
@click.option(
    "--pull-request", metavar="OWNER/REPO#N", help="Save a pull request's event and diff as the case's folder."
)
def command(
    transcript: Path | None,
    config: Path | None,
    name: str | None,
    to: Path | None,
    should: tuple[str, ...],
    expect: tuple[str, ...],
    good: bool,
    prompt: str | None,
    sample: int | None,
    as_user: bool,
    pull_request: str | None,
) -> None:
    """Make cases from a transcript, a log or a pull request.

    Asks for the right outcome, unless --should or --expect gives it, or --good says that the agent found it.
    """
    if (transcript is None) == (pull_request is None):
        raise UsageError("expected either a transcript or --pull-request OWNER/REPO#N")
    if pull_request is not None and (sample or as_user):
        raise UsageError("--sample and --as-user are for transcripts, not for --pull-request")
    if pull_request is not None and good:
        raise UsageError("--good needs a transcript, since no agent has met this pull request yet")
    if sample and prompt is not None:
        raise UsageError("--prompt would give every run of --sample the same words; leave one out")
    settings = load_config(config)
    masker = settings.masker(os.environ)
    name, existing = name and masker.text(name), existing_cases(settings)
    if transcript and sample:
        incidents = _sampled(IncidentLog.read(transcript, masker), sample, name, existing)
    elif transcript:
        incident = read_incident(transcript, prompt, masker)
        incidents = {_default_name(incident) if name is None else name: incident}
    else:
        repository, number = parse_reference(pull_request or "")
        incident = fetch_pull_request(repository, number, prompt, os.environ, masker)
        incidents = {name or f"{slug(repository)}_{number}": incident}
    if taken := next((case for case in existing if case.name in incidents), None):
        raise UsageError(f"the name `{taken.name}` is taken by this case; choose another with --name", taken.where)

    given = [*expect, *(to_yaml({"judge": criterion}) for criterion in should)]
    if good:
        drafts = _good_cases(settings, incidents, masker.data(given), as_user)
    else:
        drafts = [NewCase(key, run, masker.data(given or _interview(run)), as_user) for key, run in incidents.items()]
        if not (sample and settings.expect):  # a sample may be there for the suite's rules, but an incident has its own
            drafts = _with_checks(drafts)
    file = to or default_file(settings)
    _report(drafts, add_cases(settings, file, drafts), file)
    run = ["evalgate", "run", *(["-c", display(config)] if config else []), *(draft.name for draft in drafts)]
    lead = "Try them" if sample else "Try it" if pull_request or good else "It should fail until the agent is fixed"
    click.echo(printable(f"{lead}: {shlex.join(run)}"))


def _good_cases(config: Config, incidents: dict[str, Incident], given: list[str], as_user: bool) -> list[NewCase]:
    drafted = run_interruptibly(draft_good_runs(config, incidents, given, os.environ))
    if config.writes is None:
        _warn("the config has no `writes`, so the tools that change something were guessed from their names")
    cases = [NewCase(name, incidents[name], given, as_user, each) for name, each in drafted.items()]
    empty = [] if given or config.expect else [name for name, each in drafted.items() if not each.checks]
    message = f"no check could be drafted for {listing(empty)}; give one with --should or --expect"
    if len(empty) == len(cases):
        raise UsageError(message)
    if empty:
        _warn(message)
    return [case for case in cases if case.name not in empty]


def _default_name(incident: Incident) -> str:
    return slug(max((turn.text for turn in incident.prompts), key=len))


def _sampled(log: IncidentLog, size: int, name: str | None, existing: list[Case]) -> dict[str, Incident]:
    """The chosen runs, each under a name that is free. Says how they were chosen."""
    scripts = {tuple(given.prompt for given in case.inputs) for case in existing}
    goals = {case.user.goal for case in existing if case.user}
    chosen = log.choose(
        size, lambda run: tuple(each.text for each in run.prompts) in scripts or played_user(run)["goal"] in goals
    )
    if log.unreadable:
        _warn(log.faults())
    if not chosen:
        raise UsageError("every run in this log has its like in the suite already")
    click.echo(
        f"Chose {len(chosen):,} of {count(len(log.runs), 'run')}: first to cover the tools, the commonest first, "
        "and then to differ most in tools and in the user's words."
    )
    if len(chosen) < size:
        click.echo("The others only repeat these, or cases that the suite has.")
    incidents: dict[str, Incident] = {}
    taken = {case.name for case in existing}
    for number, incident, alike in chosen:
        free = next(each for each in _names(name, incident) if each not in taken and each not in incidents)
        incidents[free] = incident
        click.echo(printable(f"  run {number}, which stands for {count(alike, 'run')}: {free} ({_tools(incident)})"))
    return incidents


def _names(prefix: str | None, incident: Incident) -> Iterator[str]:
    if not prefix:
        yield _default_name(incident)
    yield from (f"{prefix or _default_name(incident)}_{number}" for number in itertools.count(1 if prefix else 2))


def _with_checks(drafts: list[NewCase]) -> list[NewCase]:
    """At a terminal, a run for which no question is answered is left out."""
    if kept := [draft for draft in drafts if draft.checks]:
        return kept
    raise UsageError(
        "a case needs the right outcome, and the transcript may hold the wrong one; "
        "give it with --should 'The agent ...' or --expect 'contains: ...'"
    )


def _report(drafts: list[NewCase], added: Added, file: Path) -> None:
    for path in added.files:
        click.echo(printable(f"Wrote {display(path)}"))
    what = f"`{drafts[0].name}`" if len(drafts) == 1 else count(len(drafts), "case")
    click.echo(printable(f"Added {what} to {display(file)}. Read it for personal data before you commit it."))
    for draft in drafts:
        if kinds := added.personal_data.get(draft.name):
            _warn(f"`{draft.name}` has what looks like personal data: {', '.join(kinds)}")
        if draft.as_user and any(prompt.attachments for prompt in draft.incident.prompts):
            _warn(f"`{draft.name}` lacks the files that the user attached, since a played user sends only text")


def _warn(message: str) -> None:
    click.echo(printable(f"warning: {message}"), err=True)


def _tools(incident: Incident) -> str:
    calls = (incident.reply.tool_calls if incident.reply else None) or ()
    return listing(list(dict.fromkeys(call.name for call in calls)), 10) or "no tool"


def _interview(incident: Incident) -> list[str]:
    if not sys.stdin.isatty():
        return []
    if incident.reply:
        click.echo(printable(f"The user said:    {quote(incident.prompts[-1].text, 300)}"))
        click.echo(printable(f"The agent called: {_tools(incident)}"))
        click.echo(printable(f"The agent said:   {quote(incident.reply.output, 300)}"))
    click.echo("\nAnswer at least one question. Enter skips.")
    checks = []
    for key, question in _QUESTIONS.items():
        if answer := click.prompt(question, default="", show_default=False).strip():
            checks.append(to_yaml({key: answer.replace(",", " ").split() if key.startswith("tools") else answer}))
    return checks
