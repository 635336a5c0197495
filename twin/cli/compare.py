from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from twin.cli.options import Json, Seed, Settings
from twin.output import bars, result
lazy from twin.files import check_output
lazy from twin.training.common import parse_settings


def command(
    input: Annotated[Path | None, typer.Argument(help="The problem's input, as for `train`.")] = None,
    problem: Annotated[
        Literal["stopping", "game", "web", "markov"], typer.Option(help="Whose methods to compare.")
    ] = "stopping",
    methods: Annotated[
        list[str] | None, typer.Option("--method", help="A method of `train`; repeat it. By default the quick ones.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="Runs of each learner, from --seed on.")] = 5,
    report: Annotated[Path | None, typer.Option(help="Write the learning curves and values to this HTML file.")] = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Compare a problem's methods over several seeds. Ctrl-C reports the runs that have finished."""
    chosen = parse_settings(settings or [])
    if report:
        check_output(report, [input, *chosen.values()])
    study = import_module(f"twin.studies.{problem}").Study(input, methods, chosen, range(seed, seed + seeds))
    with bars() as bar:
        study.run(bar)
    if report:
        import_module(f"twin.reports.{problem}").write_study(report, study)
    result(as_json, study.as_json(), str(study.sheet()))
    if study.interrupted:
        raise typer.Exit(130)
