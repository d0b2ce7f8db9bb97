"""`evalgate add`."""

import os
import shlex
import sys
from pathlib import Path

import click

from evalgate.cli.options import FILE, config_option, examples
from evalgate.common.errors import UsageError
from evalgate.common.files import display
from evalgate.common.masking import Masker
from evalgate.common.text import listing, printable, quote
from evalgate.scaffold.add import add_case, default_file, require_free_name
from evalgate.scaffold.draft import slug, to_yaml
from evalgate.scaffold.incident import Incident, read_incident
from evalgate.suite.config import load_config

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
    )
)
@click.argument("transcript", type=FILE)
@config_option
@click.option("--name", help="The case's name. By default, the longest prompt's first words.")
@click.option("--to", metavar="FILE", type=Path, help="The case file. By default, the first.")
@click.option("--should", metavar="TEXT", multiple=True, help="The right outcome, as a criterion for the judge.")
@click.option("--expect", metavar="YAML", multiple=True, help="The right outcome, as a check: 'contains: 30 days'.")
@click.option("--prompt", metavar="TEXT", help="The user's words, for a transcript that lacks them.")
def command(
    transcript: Path,
    config: Path | None,
    name: str | None,
    to: Path | None,
    should: tuple[str, ...],
    expect: tuple[str, ...],
    prompt: str | None,
) -> None:
    """Turn a production transcript into a case.

    Asks for the right outcome, unless --should or --expect gives it. What the agent did is kept only in comments.
    """
    settings = load_config(config)
    masker = Masker.from_environment(os.environ, settings.judge.secret_variables)
    incident = read_incident(transcript, prompt, masker)
    name = slug(max((turn.text for turn in incident.prompts), key=len)) if name is None else masker.text(name)
    require_free_name(settings, name)
    checks = [*expect, *(to_yaml({"judge": criterion}) for criterion in should)] or _interview(incident)
    if not checks:
        raise UsageError(
            "a case needs the right outcome, and the transcript may hold the wrong one; "
            "give it with --should 'The agent ...' or --expect 'contains: ...'"
        )
    *attachments, file = add_case(settings, to or default_file(settings), name, incident, masker.data(checks))
    for path in attachments:
        click.echo(printable(f"Wrote {display(path)}"))
    click.echo(printable(f"Added `{name}` to {display(file)}. Read it for personal data before you commit it."))
    run = ["evalgate", "run", *(["-c", display(config)] if config else []), name]
    click.echo(printable(f"It should fail until the agent is fixed: {shlex.join(run)}"))


def _interview(incident: Incident) -> list[str]:
    if not sys.stdin.isatty():
        return []
    tools = list(dict.fromkeys(call.name for call in incident.reply.tool_calls or ()))
    click.echo(printable(f"The user said:    {quote(incident.prompts[-1].text, 300)}"))
    click.echo(printable(f"The agent called: {listing(tools, 10) or 'no tool'}"))
    click.echo(printable(f"The agent said:   {quote(incident.reply.output, 300)}"))
    click.echo("\nAnswer at least one question. Enter skips.")
    checks = []
    for key, question in _QUESTIONS.items():
        if answer := click.prompt(question, default="", show_default=False).strip():
            checks.append(to_yaml({key: answer.replace(",", " ").split() if key.startswith("tools") else answer}))
    return checks
