"""The page of a POMDP's strategies."""

from pathlib import Path

from twin.evaluation.pomdp import Returns
from twin.reports.pages import write_sheet


def write_scores(path: Path, scores: Returns) -> None:
    subtitle = f"{scores.states:,} states, at a discount of {scores.parameters.gamma:g}."
    write_sheet(path, "Strategies for a POMDP", subtitle, scores.sheet())
