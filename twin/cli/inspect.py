from typing import Annotated

import typer

from twin.cli.options import Controller, Json, Name, TokenFile
from twin.output import result, table
lazy from twin.client import Twin, connect

_COLUMNS = ("name", "role", "zone", "address", "state", "shaper", "engine")


def describe(twin: Twin) -> tuple[dict[str, object], str]:
    status = twin.status()
    nodes = [{column: getattr(node, column) for column in _COLUMNS} for node in status.nodes]
    data = {"nodes": nodes, "ids": status.ids, "responses": list(status.responses), "controller": twin.address}
    summary = f"IDS: {status.ids}. Controller: {twin.address}. Responses: {', '.join(status.responses) or 'none'}."
    shown = _COLUMNS if status.swarm else _COLUMNS[:-1]
    return dict(data), f"{table(shown, ([node[column] for column in shown] for node in nodes))}\n{summary}"


def command(
    token: Annotated[
        bool, typer.Option("--token", help="Print only the controller's token, for --token-file.")
    ] = False,
    name: Name = None,
    controller: Controller = None,
    token_file: TokenFile = None,
    as_json: Json = False,
) -> None:
    """Show a twin's nodes and the responses in force."""
    twin = connect(name, controller, token_file)
    result(as_json, *(({"token": twin.token}, twin.token) if token else describe(twin)))
