"""`twin compare --problem web`: the learners' mistakes on one corpus, over several seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from learners.web.strategy import Objective, Strategy
from twin.errors import InputError
from twin.evaluation.common import LabelledProgress, unwatched
from twin.evaluation.intervals import interval
from twin.output import table
from twin.training.common import apply_settings
from twin.training.web import LEARNERS, METHODS, Plan, TrainedWeb, learn

HEADER = ("method", "runs", "mistakes", "regret", "median value", "median balls", "median seconds")


@dataclass
class Study:
    objective: Objective
    corpus: str
    rounds: int
    runs: dict[str, list[TrainedWeb]] = field(default_factory=dict)
    interrupted: bool = False

    def summaries(self) -> list[dict[str, Any]]:
        found = []
        for method, runs in self.runs.items():
            each: list[dict[str, Any]] = [
                {"seed": run.strategy.seed, **run.summary, "curve": run.curve} for run in runs
            ]
            means = {key: interval([run[key] for run in each]).as_json() for key in ("mistakes", "regret")}
            medians = {key: median(run[key] for run in each) for key in ("value", "balls", "seconds")}
            found.append({"method": method, **runs[0].strategy.learner.model_dump(), **means, **medians, "runs": each})
        return found

    def as_json(self) -> dict[str, object]:
        run = {"parameters": self.objective.model_dump(), "corpus": self.corpus, "rounds": self.rounds}
        return run | {"interrupted": self.interrupted, "methods": self.summaries()}

    def cells(self) -> list[list[str]]:
        return [
            [
                each["method"],
                str(len(each["runs"])),
                *(_whole(**each[key]) for key in ("mistakes", "regret")),
                *(format(each[key], form) for key, form in (("value", ".4f"), ("balls", ".0f"), ("seconds", ".2f"))),
            ]
            for each in self.summaries()
        ]

    def remarks(self) -> list[str]:
        return [
            f"Means with 95% intervals, of {self.rounds:,} rounds on the corpus {self.corpus}.",
            "A mistake is an action whose mean reward is below the best for that request; regret adds up by how much.",
        ] + self.interrupted * ["Cut short: these runs had finished."]

    def as_text(self) -> str:
        return "\n".join([table(HEADER, self.cells()), *self.remarks()])


def _whole(mean: float, ci95: list[float] | None) -> str:
    return f"{mean:,.0f}" + (f" ± {ci95[1] - mean:,.0f}" if ci95 else "")


def run_study(
    input: Path | None,
    methods: Sequence[str] | None,
    settings: Mapping[str, object],
    seeds: Sequence[int],
    progress: LabelledProgress = unwatched,
) -> Study:
    """A setting goes to the corpus, to the objective, or to each method that has it."""
    if unknown := [method for method in methods or () if method not in METHODS]:
        raise InputError(f"--method {unknown[0]}: web has {', '.join(METHODS)}")
    kinds = {method: LEARNERS[method] for method in methods or METHODS}
    known = Plan, Objective, *kinds.values()
    plan, objective = apply_settings(settings, Plan, *known), apply_settings(settings, Objective, *known)
    learners = {method: apply_settings(settings, kind, *known) for method, kind in kinds.items()}
    corpus = plan.load(input, objective)
    study = Study(objective, corpus.source, plan.rounds)
    for method, learner in learners.items():
        start = Strategy(method=method, parameters=objective, learner=learner)
        for seed in seeds:
            run = learn(start, corpus, plan.rounds, seed, partial(progress, f"{method}, seed {seed}"))
            if run.interrupted:
                study.interrupted = True
                return study
            study.runs.setdefault(method, []).append(run)
    return study
