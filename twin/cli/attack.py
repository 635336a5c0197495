from pathlib import Path
from typing import Annotated

import typer

from twin.cli.options import Controller, Json, Name, TokenFile
from twin.errors import InputError
from twin.output import result
lazy from twin.client import connect
lazy from twin.topology.campaign import Move
lazy from twin.topology.document import Problem, read_text, validated


def command(
    move: Annotated[str, typer.Argument(help="scan, syn-scan, probe, guess, exploit, flood, advance or script.")],
    target: Annotated[str, typer.Argument(help="A node or a zone.")],
    source: Annotated[str | None, typer.Option("--from", help="Pivot from this compromised node.")] = None,
    tries: Annotated[int, typer.Option(help="Ports, paths, passwords, exploits or datagrams, at most.")] = 100,
    service: Annotated[str, typer.Option(metavar="ssh|http", help="Where to guess passwords.")] = "ssh",
    script: Annotated[Path | None, typer.Option(help="A program, which gets the target's address.")] = None,
    name: Name = None,
    controller: Controller = None,
    token_file: TokenFile = None,
    as_json: Json = False,
) -> None:
    """Make one of the attacker's moves, and show what worked."""
    written = {"do": move, "target": target, "tries": tries, "service": service, "script": script and read_text(script)}
    try:
        checked = validated(Move, written)
    except Problem as problem:
        raise InputError(str(problem)) from None
    outcome = connect(name, controller, token_file).strike(checked, source)
    worked = [":".join(map(str, item)) if isinstance(item, list) else str(item) for item in outcome["worked"]]
    heading = "{move} ({technique}) from {source} to {target}:".format_map(outcome)
    result(as_json, outcome, "\n".join([heading, *(worked or ["nothing worked"])]))
