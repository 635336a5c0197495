"""`twin compare --problem game`: the methods, each over several seeds, by their true exploitability."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from typing import Any

from learners.game.model import Game
from learners.observations import ObservationModel
from twin.evaluation.common import LabelledProgress, unwatched
from twin.output import table
from twin.training.common import apply_settings
from twin.training.game import TrainedGame, learn, options_of

QUICK_METHODS = ("exact", "tfp")
HEADER = ("method", "runs", "median guarantee", "median exploitability", "worst exploitability", "median seconds")


@dataclass
class Study:
    game: Game
    runs: dict[str, list[TrainedGame]] = field(default_factory=dict)
    interrupted: bool = False

    def summaries(self) -> list[dict[str, Any]]:
        found = []
        for method, runs in self.runs.items():
            each = [_run_as_json(run) for run in runs]
            medians = {key: median(run[key] for run in each) for key in ("value", "exploitability", "seconds")}
            worst = max(run["exploitability"] for run in each)
            found.append({"method": method, **medians, "worst_exploitability": worst, "runs": each})
        return found

    def as_json(self) -> dict[str, object]:
        return {"parameters": self.game.model_dump(), "interrupted": self.interrupted, "methods": self.summaries()}

    def cells(self) -> list[list[str]]:
        figures = ("value", "exploitability", "worst_exploitability")
        return [
            [
                each["method"],
                str(len(each["runs"])),
                *(f"{each[key]:z.4f}" for key in figures),
                f"{each['seconds']:.2f}",
            ]
            for each in self.summaries()
        ]

    def remarks(self) -> list[str]:
        exact = "Guarantees and exploitabilities come from exact best responses. An equilibrium's exploitability is 0."
        return [exact] + self.interrupted * ["Cut short: these runs had finished."]

    def as_text(self) -> str:
        return "\n".join([table(HEADER, self.cells()), *self.remarks()])


def run_study(
    model: ObservationModel,
    methods: Sequence[str] | None,
    settings: Mapping[str, object],
    seeds: Sequence[int],
    progress: LabelledProgress = unwatched,
) -> Study:
    """A setting goes to the game, or to each method that has it."""
    kinds = {method: options_of(method) for method in methods or QUICK_METHODS}
    study = Study(apply_settings(settings, Game, *kinds.values()))
    chosen = {method: apply_settings(settings, kind, Game, *kinds.values()) for method, kind in kinds.items()}
    plan = [(method, seed) for method in kinds for seed in (seeds[:1] if method == "exact" else seeds)]
    try:
        for method, seed in plan:
            watched = partial(progress, method if method == "exact" else f"{method}, seed {seed}")
            run = learn(model, method, dict(study.game) | dict(chosen[method]), seed, watched)
            if run.interrupted:
                raise KeyboardInterrupt
            study.runs.setdefault(method, []).append(run)
    except KeyboardInterrupt:
        study.interrupted = True
    return study


def _run_as_json(run: TrainedGame) -> dict[str, Any]:
    curve = [[point.steps, point.bounds.lower, point.bounds.upper] for point in run.curve]
    return {"seed": run.strategy.seed, **run.summary, "curve": curve}
