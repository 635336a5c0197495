from pathlib import Path
from typing import Annotated

import typer

from twin.cli.options import Json
from twin.output import result
lazy from twin.traces.export import export


def command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs from `twin collect`.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .parquet or .csv file to write.")],
    as_json: Json = False,
) -> None:
    """Write runs as one table, with a row for each step."""
    steps, columns = export(runs, output)
    data = {"steps": steps, "columns": columns, "output": str(output)}
    result(as_json, data, f"Wrote {output}: {steps:,} steps in {len(columns)} columns.")
