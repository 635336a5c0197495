import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from twin.cli.options import Controller, Json, Name, TokenFile
from twin.output import result, say
lazy from twin.client import connect
lazy from twin.console.server import serve
lazy from twin.console.workspace import Workspace


def command(
    workspace: Annotated[Path, typer.Argument(help="The folder whose runs, models and strategies to show.")] = Path(),
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. By default any that is free.")] = 0,
    name: Name = None,
    controller: Controller = None,
    token_file: TokenFile = None,
    as_json: Json = False,
) -> None:
    """Watch and drive a twin, examine strategies and read results, in a browser. Runs until Ctrl-C."""
    shown, twin = Workspace(workspace), partial(connect, name, controller, token_file and token_file.absolute())
    if controller or token_file:
        twin()  # Checks the two options, and sends nothing.
    os.chdir(shown.root)  # So that reports name a file as the workspace does.

    def announce(address: str, token: str) -> None:
        say(f"Showing {shown.root}. Open this address, and keep it to yourself; Ctrl-C ends the console.")
        result(as_json, {"address": address, "token": token, "workspace": str(shown.root)}, address)
        sys.stdout.flush()

    serve(shown, twin, port, announce)
