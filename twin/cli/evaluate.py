from pathlib import Path
from typing import Annotated

import typer

from twin.cli import log_options as logs
from twin.cli.options import (
    Campaign,
    Controller,
    Json,
    Name,
    Replicas,
    Seed,
    Settings,
    Step,
    TokenFile,
    check_replicas,
    step_seconds,
)
from twin.errors import InputError
from twin.output import bars, result
lazy from twin.console.records import keep
lazy from twin.evaluation.common import Request
lazy from twin.evaluation.dispatch import evaluate
lazy from twin.evaluation.replay import evaluate_on
lazy from twin.files import check_output
lazy from twin.training.common import parse_settings


def command(
    strategies: Annotated[
        list[str],
        typer.Argument(
            metavar="STRATEGY...",
            help="Strategy files, your own module:callable, or baselines. For stopping: any-alert, timer, count, "
            "shiryaev, cusum, clairvoyant. For response: nothing, random, any-alert, blind. For mtd and web: never, "
            "always and more. For markov: minimal, maximal, expert, random.",
        ),
    ],
    live: Annotated[bool, typer.Option("--live", help="Play in the running twin as well as the simulator.")] = False,
    episodes: Annotated[
        int | None,
        typer.Option(min=1, max=10**7, help="Episodes of each strategy. Usually 10,000, or 20 live."),
    ] = None,
    model: Annotated[Path | None, typer.Option(help="Simulate this model, not the first strategy's own.")] = None,
    settings: Settings = None,
    attacker: Annotated[
        str | None,
        typer.Option(
            help="For game: best-response (the default), equilibrium or fixed-rate=RATE. For response: learned (the "
            "default), best-response or campaign. Or a strategy file, or your own module:callable."
        ),
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Write one row per episode to this file.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write a self-contained HTML report to this file.")] = None,
    replay: Annotated[
        list[Path] | None, typer.Option(metavar="SOURCE", help="Score on a recorded run or log. May be repeated.")
    ] = None,
    intrusions: logs.Intrusions = None,
    outages: logs.Outages = None,
    year: logs.Year = None,
    timezone: logs.Timezone = None,
    date_order: logs.DateOrder = None,
    step: Step = None,
    campaign: Campaign = None,
    replicas: Replicas = 1,
    name: Name = None,
    controller: Controller = None,
    token_file: TokenFile = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Play strategies on the same episodes. Ctrl-C reports those that have finished."""
    if replay and (live or episodes or attacker or csv or report):
        raise InputError("--replay does not go with --live, --episodes, --attacker, --csv or --report")
    if not replay and (intrusions or outages or year or timezone or date_order):
        raise InputError("--intrusions, --outages, --year, --timezone and --date-order need --replay")
    if not live and ((step and not replay) or campaign or replicas > 1 or controller or token_file):
        raise InputError("--step, --campaign, --replicas, --controller and --token-file need --live")
    check_replicas(replicas, controller)
    if csv and report and csv.resolve() == report.resolve():
        raise InputError(f"{csv}: --csv and --report need a file each")
    chosen = parse_settings(settings or [])
    inputs = [model, token_file, *strategies, attacker, campaign, *chosen.values()]
    for output in filter(None, (csv, report)):
        check_output(output, inputs)
    twin = {"name": name, "controller": controller, "token_file": token_file, "campaign": campaign}
    with bars() as bar:
        request = Request(
            strategies=strategies,
            attacker=attacker,
            model=model,
            settings=chosen,
            episodes=episodes,
            seed=seed,
            live=twin | {"step_seconds": step_seconds(step)} if live else None,
            replicas=replicas,
            csv=csv,
            report=report,
            progress=bar,
        )
        if replay:
            reading = logs.log_options(year, timezone, date_order, intrusions=intrusions, outages=outages)
            evaluated = evaluate_on(request, replay, step_seconds(step), reading)
        else:
            evaluated = evaluate(request)
    result(as_json, evaluated.data, evaluated.text)
    if live and (file := next(filter(Path.is_file, map(Path, strategies)), None)):
        keep(file, evaluated.data)
    if evaluated.interruption:
        raise evaluated.interruption
