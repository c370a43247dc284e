from __future__ import annotations

import json

import click

from convcalc.render.terminal import Terminal
from convcalc.spec.schema import schema


@click.command("schema", short_help="Print a JSON Schema of specs, for editors.")
def command() -> None:
    """Print a JSON Schema of specs, which gives editors completion and checks.

    \b
    Example:
      convcalc schema > convcalc.schema.json
    """
    Terminal().write_document(json.dumps(schema(), indent=1) + "\n")
