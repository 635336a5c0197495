"""Options that several verbs share."""

from pathlib import Path
from typing import Annotated

import typer

from twin.errors import InputError
lazy from twin.topology.units import parse_duration

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Replicas = Annotated[int, typer.Option(min=1, max=64, help="Share the episodes among so many copies of the twin.")]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Seed of all random numbers.")]
Config = Annotated[str, typer.Argument(help="A topology file, or a shipped name: small, medium, enterprise, mtd, web.")]
Name = Annotated[str | None, typer.Option(help="Which twin, if several are up.", envvar="TWIN_NAME")]
Controller = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="The near end of an SSH tunnel to a twin's controller.")
]
TokenFile = Annotated[Path | None, typer.Option(help="The file that holds the token for --controller.")]
Step = Annotated[str | None, typer.Option(metavar="DURATION", help="Length of a step, such as 0.5s.")]
Campaign = Annotated[
    str | None, typer.Option(help="The attacker's campaign: a file, or novice, experienced or expert.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A parameter of the problem or of the method.")
]
Ids = Annotated[str | None, typer.Option(metavar="suricata|snort", help="The IDS, in place of the topology's.")]
IdsImage = Annotated[str | None, typer.Option(help="An image with that IDS in it.", envvar="TWIN_IDS_IMAGE")]


def step_seconds(step: str | None) -> float | None:
    try:
        return None if step is None else parse_duration(step)
    except ValueError as error:
        raise InputError(f"--step: {error}") from None


def check_replicas(replicas: int, controller: str | None) -> None:
    if replicas > 1 and controller:
        raise InputError("--replicas needs the twin's Docker engine, so it does not go with --controller")
