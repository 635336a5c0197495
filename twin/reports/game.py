"""The pages and figures of the game."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from learners.game.strategy import Tables
from twin.evaluation.duels import Duels
from twin.reports.evaluation_figures import distributions
from twin.reports.pages import Section, parameters, write_sheet
from twin.reports.style import PALETTE, legend, panels
from twin.reports.training_figures import learning_curves
from twin.studies.game import Study

_SUBTITLE = "The stopping game with {}."


def write_scores(path: Path, duels: Duels) -> None:
    sections = [Section("The model", distributions(duels.model))]
    write_sheet(path, "Defenders in the game", _SUBTITLE.format(parameters(duels.game)), duels.sheet(), sections)


def write_study(path: Path, study: Study) -> None:
    write_sheet(path, "Methods for the game", _SUBTITLE.format(parameters(study.game)), study.sheet(), _sections(study))


def _sections(study: Study) -> Iterator[Section]:
    if learned := {method: runs for method, runs in study.runs.items() if method != "exact"}:
        figure = learning_curves(learned, lambda point: point.bounds.exploitability)
        figure.axes[0].set(ylabel="exploitability", ylim=(0, None))
        yield Section("Learning curves", figure, "The median over the seeds, in a band from the best to the worst.")
    for method, runs in study.runs.items():
        heading = f"The strategies of {method}" + (len(runs) > 1) * ", first seed"
        yield Section(heading, _chances(runs[0].strategy.tables))


def _chances(tables: Tables) -> Figure:
    """Each player's chance to stop by belief, for a spread of stops left."""
    figure, axes = panels(6, (1, 1, 1))
    levels = np.unique(np.linspace(1, len(tables.stop), len(PALETTE)).round().astype(int)).tolist()
    shown = {"defender stops": tables.stop, "attacker starts": tables.start, "attacker aborts": tables.abort}
    for panel, (label, rows) in zip(axes, shown.items(), strict=True):
        for left, colour in zip(levels, PALETTE, strict=False):
            name = f"{left} left" if panel is axes[0] else None
            panel.plot(tables.beliefs, rows[left - 1], color=colour, linewidth=1.6, label=name)
        panel.set(ylabel=label, xlim=(0, 1))
    axes[-1].set_xlabel("belief in an intrusion")
    return legend(figure)
