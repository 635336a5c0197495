from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from twin.cli.options import Json, Seed, Settings
from twin.output import bars, result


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
    from twin.files import check_output
    from twin.training.common import parse_settings, read_model

    studies, reports = ("study", "pages") if problem == "stopping" else (f"{problem}_study", problem)
    run_study = import_module(f"twin.training.{studies}").run_study
    given, chosen = read_model(input) if problem in ("stopping", "game") else input, parse_settings(settings or [])
    if report:
        check_output(report, [input, *chosen.values()])
    with bars() as bar:
        study = run_study(given, methods, chosen, range(seed, seed + seeds), bar)
    if report:
        import_module(f"twin.reports.{reports}").write_study(report, study)
    result(as_json, study.as_json(), study.as_text())
    if study.interrupted:
        raise typer.Exit(130)
