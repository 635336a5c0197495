from typing import Annotated

import typer

from twin.cli.options import Controller, Json, Name, TokenFile
from twin.output import result
lazy from twin.client import connect


def command(
    words: Annotated[list[str], typer.Argument(metavar="ACTION [NODE]")],
    name: Name = None,
    controller: Controller = None,
    token_file: TokenFile = None,
    as_json: Json = False,
) -> None:
    """Apply a response, and return once it is in force.

    \b
    block-class CLASS     block-address NODE   revoke-credentials NODE
    block-gateway         isolate NODE         redirect NODE [HONEYPOT]
    migrate NODE ZONE     relocate NODE ZONE   shuffle NODE
    rotate NODE           shut-down NODE       recover NODE
    restore NODE          admit NODE           reset
    """
    action = " ".join(words)
    acted = connect(name, controller, token_file).act(action)
    data = {"action": action, "seconds": acted.seconds, "reload_seconds": acted.reload_seconds}
    result(as_json, data, f"{action}: done in {acted.seconds * 1000:.0f} ms")
