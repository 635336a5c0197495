import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from twin.cli.options import (
    Campaign,
    Controller,
    Json,
    Name,
    Replicas,
    Seed,
    Step,
    TokenFile,
    check_replicas,
    step_seconds,
)
from twin.output import bars, result, say
lazy from twin.client import connect
lazy from twin.traces.collection import collector


def command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="RUN", help="The run to write, or to carry on.")],
    steps: Annotated[int, typer.Option(min=1, help="How many steps the run should hold.")] = 600,
    problem: Annotated[
        Literal["stopping", "response", "mtd"],
        typer.Option(help="Whose model the run is for. stopping serves game too."),
    ] = "stopping",
    defender: Annotated[str, typer.Option(help="explore (random stops), none, or a strategy file.")] = "explore",
    stops: Annotated[int, typer.Option(min=1, max=100, help="The stops of an exploring defender.")] = 3,
    step: Step = None,
    campaign: Campaign = None,
    replicas: Replicas = 1,
    name: Name = None,
    controller: Controller = None,
    token_file: TokenFile = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Record short episodes from the twin. Every step is on disk before the next begins."""
    check_replicas(replicas, controller)
    collect = collector(problem, campaign, defender, stops)
    seconds, began = step_seconds(step), time.monotonic()
    with bars() as bar:
        done = collect(
            connect(name, controller, token_file),
            output,
            steps,
            step_seconds=seconds,
            seed=seed,
            replicas=replicas,
            progress=lambda count: bar("collecting", count, steps),
            say=say,
        )
    data = asdict(done) | {"seconds": time.monotonic() - began, "output": str(output)}
    late = f" The machine could not keep the clock for {done.late}." * bool(done.late)
    alerts = f"Alerts: {done.counted} in steps, and {done.unclocked} while the clock waited."
    result(as_json, data, f"{output} holds {done.steps} steps, {done.incomplete} of them incomplete.{late}\n{alerts}")
