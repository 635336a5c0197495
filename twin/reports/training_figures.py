"""Figures of solutions and of learning."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from learners.stopping.exact import Solution
from learners.stopping.rules import Rule
from twin.reports.style import INK, PALETTE, legend, panels
from twin.training.common import Trained


def learning_curves(learned: Mapping[str, Sequence[Trained[Any]]], height: Callable[[Any], float]) -> Figure:
    """The `height` of each method's checkpoints: the median over its seeds, in a band from the best to the worst."""
    figure, (panel,) = panels(4)
    for (method, runs), colour in zip(learned.items(), cycle(PALETTE)):
        aligned = list(zip(*(run.curve for run in runs), strict=False))
        steps = [np.median([point.steps for point in points]) for points in aligned]
        best, middle, worst = np.percentile([list(map(height, points)) for points in aligned], [0, 50, 100], axis=1)
        panel.plot(steps, middle, color=colour, linewidth=2, label=method)
        panel.fill_between(steps, best, worst, color=colour, alpha=0.15, linewidth=0)
    panel.set(xscale="log", xlabel="simulated steps used")
    return legend(figure)


def learning_curve(points: Sequence[tuple[float, float]], spent: str) -> Figure:
    """One run of a learner, from its strategy file."""
    figure, (panel,) = panels(3)
    panel.plot(*np.transpose(points), "o-", color=PALETTE[0], linewidth=2, markersize=4)
    panel.set(xlabel=spent, ylabel="value")
    panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure


def thresholds(optimal: Rule, learned: Mapping[str, Sequence[Rule]]) -> Figure:
    figure, (panel,) = panels(3.6)
    levels = np.arange(1, len(optimal.switches) + 1)
    panel.hlines(optimal.thresholds, levels - 0.4, levels + 0.4, color=INK, label="optimal")
    shifts = np.linspace(-0.4, 0.4, len(learned) + 2)[1:-1]
    for (method, rules), shift, colour in zip(learned.items(), shifts, cycle(PALETTE)):
        heights = np.concatenate([rule.thresholds for rule in rules])
        panel.scatter(np.tile(levels + shift, len(rules)), heights, 22, colour, alpha=0.7, linewidths=0, label=method)
    panel.set(xlabel="stops left", ylabel="threshold on the belief")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return legend(figure)


def values(solution: Solution) -> Figure:
    """The optimal value by belief, dashed where the strategy stops, for a spread of stops left."""
    figure, (panel,) = panels(3.6)
    levels = np.unique(np.linspace(1, len(solution.values), len(PALETTE)).round().astype(int))
    for left, colour in zip(levels.tolist(), PALETTE, strict=False):
        value = solution.values[left - 1]
        stops = [solution.rule.stops_at(belief, left) for belief in solution.grid]
        panel.plot(solution.grid, np.where(stops, np.nan, value), color=colour, linewidth=2, label=f"{left} left")
        panel.plot(solution.grid, value, color=colour, linewidth=1.2, linestyle="--")
    panel.set(xlabel="belief in an intrusion", ylabel="expected return from here", xlim=(0, 1))
    return legend(figure)
