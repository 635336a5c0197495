from pathlib import Path
from typing import Annotated

import typer

from twin.cli.options import Ids, IdsImage, Json, Seed
from twin.output import bars, result, say
lazy from twin.console.records import keep
lazy from twin.demo import fresh_folder, run_demo
lazy from twin.files import check_output
lazy from twin.shipped import CONFIGS
lazy from twin.topology.loading import load_topology, with_ids


def command(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="By default a new one under twin-demo/.")
    ] = None,
    steps: Annotated[int, typer.Option(min=40, help="Steps to collect.")] = 300,
    episodes: Annotated[int, typer.Option(min=2, help="Live episodes of each defender.")] = 10,
    ids: Ids = None,
    ids_image: IdsImage = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Run the whole loop: bring up `small`, measure it, fit a model, compute a defence, and test it live."""
    topology, folder = with_ids(load_topology(str(CONFIGS / "small.yaml")), ids, ids_image), output or fresh_folder()
    check_output(report := folder / "report.html")
    with bars() as bar:
        evaluated, notice = run_demo(topology, folder, steps, episodes, seed, bar, say)
    data = {**evaluated.data, "live": not notice, "notice": notice, "report": str(report)}
    result(as_json, data, "\n".join(filter(None, [evaluated.text, notice, f"Report: {report}"])))
    keep(folder / "strategy.json", data)
    if evaluated.interruption:
        raise evaluated.interruption
