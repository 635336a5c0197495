import sys
from typing import Annotated

import typer

from twin.cli.options import Controller, Name, TokenFile
lazy from twin.client import connect


def command(
    node: str,
    words: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    root: Annotated[bool, typer.Option("--root", help="As root, who can change the node's firewall.")] = False,
    name: Name = None,
    controller: Controller = None,
    token_file: TokenFile = None,
) -> None:
    """Run a command in a node, as its unprivileged user, and pass on the output and exit status."""
    status = 1
    for output in connect(name, controller, token_file).run(node, words, root):
        for stream, data in ((sys.stdout, output.out), (sys.stderr, output.error)):
            stream.buffer.write(data)
            stream.flush()
        status = output.status
    raise typer.Exit(status)
