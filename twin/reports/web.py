"""The pages and figures of the web defense."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from learners.web.cmabfas import ACTIONS
from twin.evaluation.scores import Played
from twin.evaluation.web import Rewards, by_class
from twin.reports.pages import Section, parameters, write_sheet
from twin.reports.style import GREEN, PALETTE, RED, legend, panels, plain
from twin.studies.web import Study

_SUBTITLE = "The web defense with {}."


def write_scores(path: Path, scores: Rewards) -> None:
    shown = scores.live or list(scores)
    sections = [
        Section(f"Reward by episode, {shown[0].world}", _rewards(shown)),
        Section(f"What each class met under {shown[0].name}", _actions(shown[0])),
    ]
    write_sheet(path, "Web defenses", _SUBTITLE.format(parameters(scores.objective)), scores.sheet(), sections)


def write_study(path: Path, study: Study) -> None:
    sections = [Section("Mistakes so far, with a line for each seed", _mistakes(study))] if study.runs else []
    subtitle = _SUBTITLE.format(parameters(study.objective))
    write_sheet(path, "Learners of the web defense", subtitle, study.sheet(), sections)


def _mistakes(study: Study) -> Figure:
    figure, (panel,) = panels(4)
    for (method, runs), colour in zip(study.runs.items(), PALETTE, strict=False):
        for run in runs:
            label = method if run is runs[0] else None
            panel.plot(*np.transpose(run.curve)[:2], color=colour, linewidth=1.2, label=label)
    panel.set(xlabel="rounds", ylabel="mistakes", xscale="log", ylim=(0, None))
    return legend(figure)


def _rewards(shown: Sequence[Played]) -> Figure:
    figure, (panel,) = panels(3.6)
    for played, colour in zip(shown, cycle(PALETTE)):
        panel.plot(np.arange(played.episodes) + 1, played["return"], ".-", color=colour, label=plain(played.name))
    panel.set(xlabel="episode", ylabel="mean reward of a session", ylim=(0, 1))
    panel.locator_params(axis="x", integer=True)
    return legend(figure)


def _actions(played: Played) -> Figure:
    figure, (panel,) = panels(3.6)
    met = by_class(played)
    counts = np.array(list(met.values()))
    shares = counts / counts.sum(1, keepdims=True)
    names = [plain(name) for name in met]
    for action, colour in enumerate((GREEN, PALETTE[3], RED)):
        panel.bar(names, shares[:, action], bottom=shares[:, :action].sum(1), color=colour, label=ACTIONS[action])
    panel.set(ylabel="share of sessions")
    panel.tick_params(axis="x", labelrotation=30)
    return legend(figure)
