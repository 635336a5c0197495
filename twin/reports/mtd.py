"""The page of moving target defense: the paper's figures 8 to 10 for any model, and what its errors cost."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from learners.mtd import analysis
from learners.mtd.chains import Defender, Figures, figures, periodic, trusting, undefended_visits
from learners.mtd.model import Mtd
from twin.evaluation.mtd import Defences
from twin.reports.pages import Section, write_sheet
from twin.reports.style import PALETTE, legend, panels

_FIGURES = ("value", "steps to an attack", "suppression", "availability")
_DETECTIONS = np.linspace(0.5, 1, 11)


def write_scores(path: Path, scores: Defences) -> None:
    model, first = scores.model, next(iter(scores.defenders.values()))
    subtitle = f"With gamma = {model.gamma:g} and nu = {model.nu:g}."
    write_sheet(path, "Moving target defense", subtitle, scores.sheet(), _sections(model, first))


def _sections(model: Mtd, defender: Defender) -> Iterator[Section]:
    visits = ", ".join(
        f"{steps:.3g} in {phase}" for phase, steps in zip(model.phases, undefended_visits(model), strict=False)
    )
    rows = [
        (each.name, f"{each.cost:g}", *_cells(figures(model, periodic(model, n))))
        for n, each in enumerate(model.actions)
    ]
    text = f"An undefended attack's mean steps: {visits}."
    yield Section("One action in every step", None, text, [("action", "cost", *_FIGURES), *rows])
    for key in ("nu", "gamma"):
        shifts = analysis.shifts(model, key)
        rows = [(f"{at:.4g}", *(model.actions[action].name for action in policy)) for at, policy in shifts]
        text = "The best action in each phase, if the phase were known."
        figure = _staircase(model, shifts) if key == "nu" else None
        yield Section(f"Policy shifts over {key}", figure, text, [(f"from {key}", *model.phases), *rows])

    worlds, scale = list(map(model.with_detection, _DETECTIONS)), figures(model, defender).value
    policy = trusting(analysis.observed_policy(model))
    best = [figures(world, analysis.following(world, analysis.roughly_solved(world, scale).action)) for world in worlds]
    curves = {"solved for that detector": best, "trusting each report": [figures(world, policy) for world in worlds]}
    text = "With a detector that is right by this chance, and otherwise names a neighbouring phase."
    yield Section("Detection", _curves(_DETECTIONS, curves, "chance of a right report", "default"), text)

    rows = [
        (f"pace x{amount:g}" if kind == "pace" else f"{kind} {amount:+g}", *_cells(found), f"{loss:.2g}")
        for kind, amount, found, loss in analysis.sensitivity(model, defender)
    ]
    text = (
        "The first strategy, unchanged, in a world that differs from its model. Pace multiplies the attacker's odds of "
        "going forward; detection is added to each chance of a right report. The loss is the most that a strategy made "
        "for that world would add to the value."
    )
    yield Section("If the model is wrong", None, text, [("error", *_FIGURES, "loss"), *rows])


def _cells(found: Figures) -> list[str]:
    return [f"{found.value:.4g}", f"{found.tau:,.1f}", f"{found.suppression:.4f}", f"{found.availability:.4f}"]


def _staircase(model: Mtd, shifts: Sequence[analysis.Shift]) -> Figure:
    shifts = [*shifts, shifts[-1]._replace(at=analysis.NUS[-1])]
    worlds = {"phase known": model.with_detection(1), "trusting this detector": model}
    curves = {name: [figures(world, trusting(policy)) for _, policy in shifts] for name, world in worlds.items()}
    figure = _curves([at for at, _ in shifts], curves, "nu", "steps-post")
    figure.axes[-1].set_xscale("log")
    return figure


def _curves(
    places: Sequence[float] | np.ndarray, curves: Mapping[str, Sequence[Figures]], label: str, style: str
) -> Figure:
    figure, axes = panels(4.5, (1, 1))
    for panel, key in zip(axes, _FIGURES[2:], strict=True):
        for (name, found), colour in zip(curves.items(), PALETTE, strict=False):
            heights = [getattr(each, key) for each in found]
            panel.plot(places, heights, color=colour, drawstyle=style, label=name if panel is axes[0] else None)
        panel.set_ylabel(key)
    axes[-1].set_xlabel(label)
    return legend(figure)
