from pathlib import Path
from typing import Annotated

import typer

from twin.cli.log_options import DateOrder, Outages, Timezone, Year, log_options
from twin.cli.options import step_seconds
from twin.output import say
lazy from twin.watching.session import Request, watch


def command(
    strategy: Annotated[Path, typer.Argument(metavar="STRATEGY", help="A strategy from `twin train stopping`.")],
    log: Annotated[Path, typer.Argument(metavar="LOG", help="The file that the IDS writes.")],
    on_stop: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Run on each live stop, without a shell; it reads the line.")
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="The log is finished: print its steps and exit.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Read the log from its start, and do not resume.")] = False,
    state: Annotated[
        Path | None, typer.Option(help="The file to resume from. By default under ~/.local/state.")
    ] = None,
    step: Annotated[
        str | None, typer.Option(metavar="DURATION", help="For a strategy that has no step length.")
    ] = None,
    delay: Annotated[
        float | None, typer.Option(min=0, max=3600, metavar="SECONDS", help="How long a step waits for slow alerts.")
    ] = None,
    year: Year = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    outages: Outages = None,
) -> None:
    """Follow an IDS log, and print each step's belief and recommended action as a line of JSON."""
    options = log_options(year, timezone, date_order, outages=outages)
    watch(Request(strategy, log, options, step_seconds(step), delay, once, state, fresh, on_stop), say)
