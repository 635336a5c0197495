from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from twin.cli.options import Json, Seed, Settings
from twin.errors import InputError
from twin.output import bars, result, say, table
from twin.training import PROBLEMS, options_of, problem_module
lazy from twin.files import check_output, write_json
lazy from twin.training.common import Request, parse_settings


def command(
    problem: Annotated[str, typer.Argument(help=f"One of: {', '.join(PROBLEMS)}.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="STRATEGY", help="The strategy file to write.")],
    input: Annotated[
        Path | None, typer.Argument(help="The problem's input, such as a model file or a topology.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="How to solve it. By default exact, where there is such a method.")
    ] = None,
    model: Annotated[Path | None, typer.Option(help="For response: the nodes' sensors, from `identify`.")] = None,
    settings: Settings = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Compute a strategy. Ctrl-C ends a long search and keeps its best result."""
    trainer = problem_module(problem)
    options_of(problem, method := method or next(iter(trainer.OPTIONS)))
    chosen = parse_settings(settings or []) | ({"model": str(model)} if model else {})
    if model and problem != "response":
        raise InputError(f"--model is for response; {problem} takes its model as INPUT")
    check_output(output, [input, *chosen.values()])
    with bars() as bar:
        trained = trainer.train(Request(input, method, chosen, seed, partial(bar, method)))
    curve = [(point.steps, point.value) for point in trained.curve]
    write_json(output, trained.strategy.model_copy(update={"curve": curve}) if len(curve) > 1 else trained.strategy)
    summary = {"problem": problem, "method": method, **trained.summary, "output": str(output)}
    first, *rest = [(key, _plain(value)) for key, value in summary.items()]
    result(as_json, summary | {"interrupted": trained.interrupted}, table(first, rest))
    if trained.interrupted:
        say(f"Interrupted. {output} holds the best strategy so far.")
        raise typer.Exit(130)


def _plain(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)
