from pathlib import Path
from typing import Annotated

import typer

from twin.cli.options import Config, Json
from twin.output import result
lazy from twin.files import check_output, write_text
lazy from twin.topology.drawing import as_mermaid, as_svg
lazy from twin.topology.loading import load_topology


def command(
    config: Config,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write to this file: SVG if it ends in .svg, else Mermaid.")
    ] = None,
    svg: Annotated[bool, typer.Option("--svg", help="Draw SVG, not Mermaid.")] = False,
    as_json: Json = False,
) -> None:
    """Draw a topology. Needs no Docker."""
    topology = load_topology(config)
    kind = "svg" if svg or (output and output.suffix.lower() == ".svg") else "mermaid"
    drawing = as_svg(topology) if kind == "svg" else as_mermaid(topology)
    if output:
        check_output(output, [Path(config)])
        write_text(output, drawing + "\n")
    result(as_json, {kind: drawing, "output": output and str(output)}, f"Wrote {output}" if output else drawing)
