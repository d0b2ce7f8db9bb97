"""`evalgate schema`."""

import json

import click

from evalgate.cli.options import examples
from evalgate.suite.schema import json_schema


@click.command("schema", epilog=examples("evalgate schema > evalgate.schema.json"))
def command() -> None:
    """Print the JSON Schema of configs and case files.

    To have an editor use it, start a file with `# yaml-language-server: $schema=evalgate.schema.json`.
    """
    click.echo(json.dumps(json_schema(), indent=2))
