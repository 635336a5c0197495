import time
from typing import Annotated

import typer

from twin.cli.inspect import describe
from twin.cli.options import Config, Ids, IdsImage, Json
from twin.output import result, say
lazy from twin.client import up
lazy from twin.topology.loading import load_topology, with_ids


def command(
    config: Config,
    name: Annotated[
        str | None, typer.Option(help="The twin's name; by default the topology's.", envvar="TWIN_NAME")
    ] = None,
    swarm: Annotated[
        bool, typer.Option("--swarm", help="Spread the nodes over the engines of this Swarm.", envvar="TWIN_SWARM")
    ] = False,
    ids: Ids = None,
    ids_image: IdsImage = None,
    as_json: Json = False,
) -> None:
    """Bring a twin up. Returns once every host's canary has raised an alert that came through Kafka."""
    began = time.monotonic()
    topology = with_ids(load_topology(config), ids, ids_image)
    data, text = describe(up(topology, name, say, swarm))
    name, seconds = name or topology.name, time.monotonic() - began
    result(as_json, {"name": name, "seconds": seconds} | data, f"{text}\n{name} is up after {seconds:.1f} s.")
