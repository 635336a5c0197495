import json
from contextlib import closing
from itertools import islice
from typing import Annotated, Literal

import typer

from twin.cli.options import Name, Step, step_seconds
from twin.errors import InputError
from twin.output import say
lazy from twin.streaming.source import find_source
lazy from twin.streaming.steps import stream


def command(
    engine: Annotated[Literal["builtin", "spark"], typer.Option(help="What reads and groups the events.")] = "builtin",
    step: Step = None,
    steps: Annotated[int | None, typer.Option(min=1, max=10**12, help="End after this many steps.")] = None,
    name: Name = None,
    bootstrap: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="A Kafka broker, in place of the local twin's.")
    ] = None,
    topology: Annotated[
        str | None, typer.Option(metavar="CONFIG", help="With --bootstrap: the topology of the twin that reports.")
    ] = None,
    master: Annotated[str | None, typer.Option(metavar="URL", help="Spark's master. By default local[*].")] = None,
    conf: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="A setting of Spark's.")] = None,
) -> None:
    """Follow a twin's Kafka topic, and print each step's counts as a line of JSON."""
    settings = [*(conf or []), *[f"spark.master={master}"] * bool(master)]
    if settings and engine != "spark":
        raise InputError("--master and --conf are for --engine spark")
    if wrong := [setting for setting in settings if not (setting.startswith("spark.") and "=" in setting)]:
        raise InputError(f"--conf: expected spark.KEY=VALUE, not {wrong[0]!r}")
    seconds, source = step_seconds(step), find_source(name, bootstrap, topology)
    spark_conf = dict(setting.split("=", 1) for setting in settings) if engine == "spark" else None
    with closing(stream(source, seconds or source.step, spark_conf, say)) as lines:
        for line in islice(lines, steps):
            print(json.dumps(line), flush=True)
