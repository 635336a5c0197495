"""Figures of a model and of episodes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from learners.observations import Level, ObservationModel
from learners.stopping.episode import Moment
from learners.stopping.rules import Rule
from twin.evaluation.intervals import Interval
from twin.reports.style import BLUE, GREEN, GREY, INK, RED, legend, panels

REGRET = "regret per episode (less is better)"
_MOST_LEVELS, _MOST_BARS = 6, 250


def distributions(model: ObservationModel) -> Figure:
    """f(o | s), in one panel for each measured number of responses in force."""
    shown: Sequence[Level | ObservationModel] = model.levels[:_MOST_LEVELS] or [model]
    figure, axes = panels(1.2 + max(1.25 * len(shown), 2), [1] * len(shown))
    firsts = range(0, model.bins, -(-model.bins // _MOST_BARS))
    for panel, level in zip(axes, shown, strict=True):
        for state, colour, shift in (("quiet", BLUE, -0.2), ("intrusion", RED, 0.2)):
            shares = np.add.reduceat(getattr(level, state), firsts)
            label = state if panel is axes[0] else None
            panel.bar(np.arange(len(firsts)) + shift, shares, 0.4, color=colour, label=label)
        if isinstance(level, Level):
            steps = f" ({level.steps.quiet} quiet and {level.steps.intrusion} intrusion steps)" if level.steps else ""
            panel.set_title(f"Responses in force: {level.level}{steps}", loc="right", fontsize=9.5, color=INK)
        panel.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        panel.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    lows = [model.lower_ends[first] for first in firsts]
    labels = [f"{low}" if high == low + 1 else f"{low}-{high - 1}" for low, high in pairwise(lows)]
    every = -(-len(lows) // 16)
    axes[-1].set_xticks(range(0, len(lows), every), [*labels, f"{lows[-1]}+"][::every])
    axes[-1].set_xlabel("weighted alerts in a step")
    figure.supylabel("share of steps", fontsize=10)
    return legend(figure)


def episode(moments: Sequence[Moment], defender: object = None) -> Figure:
    """Alerts, belief and stops over time, with the threshold if the defender has one on the belief."""
    figure, (alerts, belief) = panels(4.2, (2, 3))
    heights = []
    if isinstance(defender, Rule) and defender.statistic == "belief" and defender.threshold_shaped:
        thresholds = defender.thresholds
        heights = [thresholds[moment.stops_left - 1] for moment in moments]
    draw_episode(alerts, belief, moments, heights)
    alerts.set(ylabel="weighted alerts")
    belief.set(ylabel="belief in an intrusion", xlabel="step")
    return legend(figure)


def draw_episode(
    alerts: Axes, belief: Axes, moments: Sequence[Moment], thresholds: Sequence[float], first: int = 0
) -> None:
    """`first` is the number of the first moment's step. A belief or threshold that is not a number is left out."""
    steps = first + np.arange(len(moments))
    sides, beliefs = np.add.outer(steps, [-0.5, 0.5]).ravel(), np.array([moment.belief for moment in moments])
    counts = [moment.alerts * moment.complete for moment in moments]
    alerts.fill_between(sides, np.repeat(counts, 2), color=GREY, linewidth=0)
    belief.plot(steps, beliefs, color=BLUE, linewidth=2, label="belief")
    if thresholds:
        belief.plot(sides, np.repeat(thresholds, 2), color=INK, linewidth=1, linestyle=":", label="threshold")
    for label, colour, intrusion in (("stop", GREEN, True), ("false stop", RED, False)):
        if stops := [n for n, moment in enumerate(moments) if moment.stop and moment.intrusion == intrusion]:
            heights = np.nan_to_num(beliefs[stops], nan=0.5)
            belief.plot(steps[stops], heights, "o", color=colour, mec="white", ms=10, clip_on=False, label=label)
    if missing := [n for n, moment in enumerate(moments) if not moment.complete]:
        alerts.plot(steps[missing], [0] * len(missing), "x", color=INK, clip_on=False, label="incomplete step")
    if (attacked := np.repeat([moment.intrusion for moment in moments], 2)).any():
        for panel, name in ((alerts, None), (belief, "intrusion")):
            shade: dict[str, Any] = {"color": RED, "alpha": 0.1, "linewidth": 0, "zorder": 0, "label": name}
            panel.fill_between(sides, 0, 1, attacked, transform=panel.get_xaxis_transform(), **shade)
    alerts.set(ylim=(0, 1.05 * max([1, *counts])))
    belief.set(ylim=(-0.04, 1.08), xlim=(first - 0.5, first + max(len(moments), 1) - 0.5))
    alerts.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    belief.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def side_by_side(means: Sequence[tuple[str, str, Interval]], label: str) -> Figure:
    """For each strategy and world, a mean and its interval, simulated above live."""
    names = list(dict.fromkeys(name for name, _, _ in means))
    figure, (panel,) = panels(1.1 + 0.55 * len(names))
    both = any(world == "live" for _, world, _ in means)
    digits = 1 if any(abs(each.mean) >= 5 for _, _, each in means) else 2
    for world, colour, shift in (("simulated", GREY if both else BLUE, -0.19), ("live", BLUE, 0.19)):
        if own := {name: mean for name, where, mean in means if where == world}:
            bars = panel.barh(
                [names.index(name) + shift * both for name in own],
                [each.mean for each in own.values()],
                0.36 if both else 0.55,
                xerr=[each.margin or 0 for each in own.values()],
                color=colour,
                ecolor=INK,
                label=world,
            )
            panel.bar_label(bars, [f"{each.mean:z.{digits}f}" for each in own.values()], padding=5, color=INK)
    panel.set_yticks(
        range(len(names)), [name if len(name) < 32 else f"…{name[-30:]}" for name in names], parse_math=False
    )
    panel.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
    panel.margins(x=0.08)
    panel.grid(False)
    return legend(figure)
