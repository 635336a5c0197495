from typing import Annotated

import typer

from twin.cli.options import Json, Name
from twin.output import result
lazy from twin.client import down


def command(
    name: Name = None,
    everything: Annotated[bool, typer.Option("--all", help="Every twin on the engine.")] = False,
    as_json: Json = False,
) -> None:
    """Remove a twin's containers, networks and volumes, in a Swarm from every engine."""
    left: list[str] = []
    removed = down(name, everything, left.append)
    lines = [f"Removed {twin}: {count} containers." for twin, count in removed.items()]
    result(as_json, {"removed": removed, "left": left}, "\n".join([*lines, *left]) or "Nothing to remove.")
