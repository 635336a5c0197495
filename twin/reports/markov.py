"""The pages and figures of the Markov game."""

from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from learners.markov.game import Game
from learners.markov.matches import MODES
from learners.rl.learning import LEARNERS
from twin.evaluation.markov import Wins
from twin.reports.pages import Section, write_sheet
from twin.reports.style import GREY, INK, PALETTE, legend, panels, plain
from twin.studies.markov import COLUMNS, Study

_COLOURS = dict(zip(LEARNERS, PALETTE, strict=False))
_AXES = {"episodes": "episodes sampled", "seconds": "CPU-seconds of learning"}


def write_scores(path: Path, scores: Wins) -> None:
    write_sheet(path, "Players of the Markov game", _subtitle(scores.game), scores.sheet())


def write_study(path: Path, study: Study) -> None:
    text = "The mean over the seeds, in a band from the worst to the best."
    sections = [Section(f"Against {label}", _curves(study, axis), text) for axis, label in _AXES.items() if study.runs]
    write_sheet(path, f"How the {study.plan.training.side} learns", _subtitle(study.plan.game), study.sheet(), sections)


def _subtitle(game: Game) -> str:
    layers = " → ".join(["outside", *map(", ".join, game.layers)])
    scans = "reconnaissance" if game.reconnaissance else "no reconnaissance"
    return f"The Markov game on {layers}, with {game.attack_types} types of attack, {scans} and a {game.layout} layout."


def _curves(study: Study, axis: str) -> Figure:
    figure, axes = panels(7.5, (1, 1))
    dashes = {method: cycle(["--", ":", "-."]) for method in LEARNERS}
    for name, runs in study.runs.items():
        method, _, prior = name.partition(":")
        colour, dash = _COLOURS[method], next(dashes[method]) if prior else "-"
        spent = [run.curve[:, COLUMNS.index(axis)] for run in runs]
        grid = np.geomspace(max(each[0] for each in spent), np.mean([each[-1] for each in spent]), 60)
        for panel, mode in zip(axes, MODES, strict=True):
            wins = [np.interp(grid, x, run.curve[:, COLUMNS.index(mode)]) for x, run in zip(spent, runs, strict=True)]
            label = plain(name) if panel is axes[0] else None
            panel.plot(grid, np.mean(wins, 0), dash, color=colour, linewidth=1.8, label=label)
            panel.fill_between(grid, np.min(wins, 0), np.max(wins, 0), color=colour, alpha=0.08, linewidth=0)
    for panel, mode in zip(axes, MODES, strict=True):
        panel.set(xscale="log", ylabel=f"win probability, {mode}")
        for name, wins_scripted in study.baselines.items():
            panel.axhline(wins_scripted, color=GREY, linewidth=1, zorder=1)
            panel.text(1.005, wins_scripted, name, color=INK, va="center", transform=panel.get_yaxis_transform())
    axes[-1].set_xlabel(_AXES[axis])
    axes[-1].xaxis.set_major_formatter("{x:,g}")
    return legend(figure, 5)
