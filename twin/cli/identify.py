from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from twin.cli import log_options as logs
from twin.cli.options import Json, Seed, step_seconds
from twin.errors import InputError
from twin.output import result, say
lazy from learners.stopping.problem import Problem
lazy from twin.files import check_output, write_json
lazy from twin.identification import summary
lazy from twin.identification.models import Options, fit_model
lazy from twin.identification.sources import other_problem, read_sources
lazy from twin.reports.fit import write_fit
lazy from twin.training.common import apply_settings, parse_settings

Estimator = Literal["auto", "empirical", "gaussian", "negative-binomial", "hmm"]


def command(
    context: typer.Context,
    sources: Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Runs from `twin collect`, or logs.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    intrusions: logs.Intrusions = None,
    uplift: Annotated[
        float | None, typer.Option(metavar="N", help="Assume that an intrusion adds N weighted alerts per step.")
    ] = None,
    added_from: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Assume that an intrusion adds what it added in this run.")
    ] = None,
    step: Annotated[str | None, typer.Option(metavar="DURATION", help="A log's step. By default 30s.")] = None,
    estimator: Annotated[Estimator, typer.Option(help="auto chooses by held-out likelihood.")] = "auto",
    feature: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="What to observe: alerts, priority, logins, node or class, or one of a kind, such as node:web. "
            "May be repeated.",
        ),
    ] = None,
    node: Annotated[
        str | None, typer.Option(metavar="NAME", help="Model this node: its alerts, and in runs its compromise.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write a self-contained HTML report to this file.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="The report's stopping problem.")
    ] = None,
    outages: logs.Outages = None,
    include: logs.Include = None,
    exclude: logs.Exclude = None,
    year: logs.Year = None,
    timezone: logs.Timezone = None,
    date_order: logs.DateOrder = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Fit the distributions of alerts, when quiet and under intrusion, to runs or to your own logs."""
    if other := other_problem(sources):
        for option in context.command.params:
            given = context.params[str(option.name)] not in (option.default, (), [])
            if given and option.name not in ("sources", "output", "seed", "as_json"):
                raise InputError(f"{option.opts[0]} is for logs and the stopping problem, not for {other} runs")
        check_output(output, sources)
        data, text = import_module(f"twin.{other}.identification").identify(sources, output)
        result(as_json, data | {"output": str(output)}, f"{text}\nWrote {output}.")
        return
    if settings and not report:
        raise InputError("--set needs --report")
    if report and report.resolve() == output.resolve():
        raise InputError(f"{report}: the model and the report need a file each")
    for path in filter(None, (output, report)):
        check_output(path, [*sources, intrusions, outages, added_from])
    problem = apply_settings(parse_settings(settings or []), Problem)
    reading = logs.log_options(year, timezone, date_order, include, exclude, intrusions, outages)
    options = Options(estimator, feature or (), uplift, added_from, reading.filter, seed=seed, node=node)
    measured = read_sources(sources, step_seconds(step), reading, options.observed)
    for note in measured.notes:
        say(note)
    model, series = fit_model(measured, options)
    write_json(output, model)
    if report:
        write_fit(report, model, series, problem, seed)
    for warning in summary.warnings(model):
        say(warning)
    result(as_json, summary.as_json(model) | {"output": str(output)}, f"{summary.as_text(model)}\nWrote {output}.")
