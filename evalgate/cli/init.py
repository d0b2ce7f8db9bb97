"""`evalgate init`."""

import re
from pathlib import Path

import click

from evalgate.cli.options import examples
from evalgate.common.errors import UsageError
from evalgate.common.files import display
from evalgate.common.text import listing, quote
from evalgate.reports.console import Console
from evalgate.scaffold.init import PLACEHOLDER_OWNER, create, first_files, installed_action, survey

PLACEHOLDER = f"{PLACEHOLDER_OWNER}/evalgate-action@v1"


@click.command(epilog=examples("evalgate init && evalgate run", "evalgate init --action acme/evalgate-action@v1"))
@click.option(
    "--action",
    metavar="OWNER/REPO@REF",
    default=lambda: installed_action() or PLACEHOLDER,
    help="Where the workflows take the action from. By default, where evalgate was installed from.",
)
def command(action: str) -> None:
    """Write a config, sample cases, a sample agent and workflows.

    No file is overwritten. Where there is a config already, only the workflows are written.
    """
    if not re.fullmatch(r"[\w.-]+/[\w.-]+@[\w./+-]+", action, re.ASCII):
        raise UsageError(f"--action: expected OWNER/REPO@REF, such as {PLACEHOLDER}, got {quote(action)}")
    project = survey(Path.cwd())
    created = {path: create(path, text) for path, text in first_files(project, action).items()}
    console = Console()
    for path, is_new in created.items():
        console.print(f"Wrote {display(path)}" if is_new else f"Kept  {display(path)}, which was there already")

    *suite, workflow, weekly = created
    written = [display(path) for path in (workflow, weekly) if created[path]]
    steps = ["Run `evalgate run`."]
    if suite:
        steps.append("Point `agent` in evalgate.yaml at your own agent, and delete the samples in evals/.")
        steps.append("List real prompts in prompts.txt, and run `evalgate draft --prompts prompts.txt`.")
    steps.append("Run `evalgate audit`, which shows what the checks would let through.")
    if written and action == PLACEHOLDER:
        files = " and ".join(written)
        steps.append(f"In {files}, `your-org` is a placeholder: name the owner of your copy of the action.")
    if created[weekly] and not created[workflow]:
        steps.append(f"Give {display(weekly)} the same steps as {workflow.name}, since its runs become baselines.")
    if written and project.key_variables:
        steps.append(f"Add {listing(project.key_variables)} to the repository's secrets, for the workflows to pass on.")
    steps.append("Run `evalgate doctor`, which finds what the first run on GitHub would hit.")
    steps.append(f"Commit and push, then make `{workflow.stem}` a required check of your default branch.")
    console.print("\nNext:")
    for number, step in enumerate(steps, start=1):
        console.print(f"  {number}. {step}")
