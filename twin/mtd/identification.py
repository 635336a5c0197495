"""A model from runs of `twin collect --problem mtd`."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any, get_args

import numpy as np
import yaml

from learners.arrays import Floats
from learners.mtd.model import Response, normalised
from twin.errors import InputError
from twin.evaluation.intervals import Interval
from twin.files import write_text
from twin.mtd.measuring import Measured, likeliest_phase, request_rate
from twin.output import table
from twin.topology.campaign import PHASES
from twin.topology.units import parse_duration
from twin.traces.runs import Header, read_run_as

DEFENCES = get_args(Response)
_ACTIONS = (None, *DEFENCES)
_FOLDS = 5
_LEANING, _UNSEEN = 3, 0.5
"""In steps. They keep a report that was never seen in a phase from ruling it out."""
_BORROWED = 20
Episode = list[Measured]


def identify(sources: Sequence[Path], output: Path) -> tuple[dict[str, Any], str]:
    """Writes the model, and returns its summary as data and as text."""
    header, episodes, left_out = _read(sources)
    steps = [step for episode in episodes for step in episode]
    counts = np.zeros((len(_ACTIONS), len(PHASES), len(PHASES)))
    for episode in episodes:
        for before, step in zip([0, *(step.phase for step in episode)], episode, strict=False):
            counts[_ACTIONS.index(step.defence), before, step.phase] += 1
    unseen = [
        f"{('no defence', *DEFENCES)[a]} in the phase {PHASES[s]}" for a, s in np.argwhere(counts[:, :-1].sum(2) == 0)
    ]
    if unseen := unseen + ["an attack land"] * (not counts[0, :-1, -1].any()):
        raise InputError(f"{sources[0]}: its {len(steps)} complete steps never show {unseen[0]}; collect more")
    confusions, costs = _confusions(episodes, header.step_seconds), _downtimes(episodes, header)
    # A defence changes its step's traffic, so each has a matrix of its own, which leans on the undefended one.
    confusion = confusions[0]
    detection = normalised(confusions + _LEANING * normalised(confusion + _UNSEEN)).round(6)
    model = {
        "format": 1,
        "phases": list(PHASES),
        "step": f"{header.step_seconds:g}s",
        "gamma": 0.9,
        "nu": 100,
        "transitions": _rows(counts[0, :-1].astype(int)),
        "detection": _rows(detection[0]),
        "defences": {
            name: {
                "cost": round(max(cost.mean, 0), 5),
                "response": name,
                "transitions": _rows(_defended(counts[number, :-1], counts[0, :-1])),
                "detection": _rows(detection[number]),
            }
            for number, (name, cost) in enumerate(costs.items(), 1)
        },
        "sensor": {"target": steps[0].target, "alerts": dict(zip(PHASES, _alert_means(steps), strict=True))},
        "origin": {"sources": [path.name for path in sources], "seed": header.seed, "ids": header.ids},
    }
    write_text(output, yaml.safe_dump(model, sort_keys=False, default_flow_style=None, width=120))

    right, noise = (
        detection[0].diagonal(),
        [[step for step in steps if bool(step.phase) == busy] for busy in (0, 1)],
    )
    sides = dict(zip(("quiet", "intrusion"), noise, strict=True))
    data = {
        "left_out": left_out,
        "steps": {side: len(own) for side, own in sides.items()},
        "mean": {side: float(np.mean([sum(step.by_class.values()) for step in own])) for side, own in sides.items()},
        "detection": dict(zip(PHASES, right.tolist(), strict=True)),
        "costs": {name: cost.as_json() for name, cost in costs.items()},
    }
    rows = [
        (phase, int(seen), f"{share:.2f}") for phase, seen, share in zip(PHASES, confusion.sum(1), right, strict=True)
    ]
    lines = [
        f"Downtime of {name}: {Interval(cost.mean * 1e3, (cost.margin or 0) * 1e3)} ms." for name, cost in costs.items()
    ]
    return data, "\n".join(
        [table(("phase", "steps", "detected"), rows), *lines, f"Left out as incomplete: {left_out} steps."]
    )


def _read(sources: Sequence[Path]) -> tuple[Header, list[Episode], int]:
    runs = [read_run_as(path, Measured) for path in sources]
    first, episodes = runs[0][0], []
    for path, (header, steps) in zip(sources, runs, strict=True):
        if (header.step_seconds, header.topology) != (first.step_seconds, first.topology):
            raise InputError(f"{path}: its step or topology is not that of {sources[0]}; fit them separately")
        for _, episode in groupby(steps, lambda step: step.episode):
            episodes.append(list(takewhile(lambda step: step.complete, episode)))
    return first, list(filter(None, episodes)), sum(len(steps) for _, steps in runs) - sum(map(len, episodes))


def _rows(matrix: np.ndarray) -> dict[str, dict[str, float]]:
    rows = zip(PHASES, matrix.tolist(), strict=False)
    return {phase: {to: amount for to, amount in zip(PHASES, row, strict=True) if amount} for phase, row in rows}


def _defended(own: Floats, undefended: Floats) -> Floats:
    """How an attack goes on when it is not set back leans on the undefended rows, which show its rare moves too."""
    onward = normalised(np.triu(own) + _BORROWED * normalised(np.triu(undefended) + 1e-9 * np.eye(*own.shape)))
    return normalised(np.tril(own, -1) + np.triu(own).sum(1, keepdims=True) * onward).round(6)


def _alert_means(steps: Sequence[Measured]) -> list[dict[str, float]]:
    """Of the steps with no defence. Half an alert is added to each class in each phase."""
    steps = [step for step in steps if not step.defence]
    classes, seen = sorted({name for step in steps for name in step.by_class}), Counter(step.phase for step in steps)
    totals = [Counter[str]() for _ in PHASES]
    for step in steps:
        totals[step.phase].update(step.by_class)
    return [
        {name: float(f"{(total[name] + 0.5) / max(seen[phase], 1):.4g}") for name in classes}
        for phase, total in enumerate(totals)
    ]


def _confusions(episodes: Sequence[Episode], step_seconds: float) -> Floats:
    """[action, phase, report]. Each episode is judged by a detector that was fitted without it."""
    confusions = np.zeros((len(_ACTIONS), len(PHASES), len(PHASES)))
    for fold in range(_FOLDS):
        means = _alert_means([step for number, each in enumerate(episodes) if number % _FOLDS != fold for step in each])
        for step in (step for episode in episodes[fold::_FOLDS] for step in episode):
            confusions[_ACTIONS.index(step.defence), step.phase, likeliest_phase(means, step, step_seconds)] += 1
    return confusions


def _downtimes(episodes: Sequence[Episode], header: Header) -> dict[str, Interval]:
    """A request fails as late as its client's patience ends. So failures are regressed on the latest few defences.

    What fails with no defence is the intercept, and is charged to none. The intervals are robust to unequal variances.
    """
    nodes = header.topology.get("nodes", {}).values()
    patience = max((parse_duration(node["traffic"]["patience"]) for node in nodes if "traffic" in node), default=0)
    lags, rate = 1 + min(math.ceil(patience / header.step_seconds), 20), request_rate(episodes)
    causes = np.array(
        [
            [1, *(at >= lag and episode[at - lag].defence == name for name in DEFENCES for lag in range(lags))]
            for episode in episodes
            for at in range(len(episode))
        ]
    )
    lost = np.array([step.clients.failed for episode in episodes for step in episode]) / rate
    solver = np.linalg.pinv(causes)
    residuals, weights = lost - causes @ (solver @ lost), solver[1:].reshape(len(DEFENCES), lags, -1).sum(1)
    return {
        name: Interval(float(own @ lost), float(1.96 * np.linalg.norm(own * residuals)))
        for name, own in zip(DEFENCES, weights, strict=True)
    }
