"""`twin compare`: the methods for the stopping problem, each over several seeds, against the optimum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from typing import Any

from learners.observations import ObservationModel
from learners.stopping.exact import Solution, solve
from learners.stopping.problem import Problem
from twin.errors import InputError
from twin.evaluation.common import LabelledProgress, unwatched
from twin.output import table
from twin.training.common import apply_settings
from twin.training.stopping import LEARNERS, METHODS, TrainedStopping, learn, options_of

QUICK_METHODS = [method for method in METHODS if method not in ("bo", "ppo", "randomised")]
HEADER = ("method", "runs", "median value", "median shortfall", "worst shortfall", "median seconds")


@dataclass
class Study:
    problem: Problem
    optimum: Solution
    runs: dict[str, list[TrainedStopping]] = field(default_factory=dict)
    interrupted: bool = False

    def shortfall(self, value: float) -> float:
        """How far a value is below the upper bound on the optimum, as a share of it."""
        return (self.optimum.upper - value) / (abs(self.optimum.upper) or 1)

    def summaries(self) -> list[dict[str, Any]]:
        found = []
        for method, runs in self.runs.items():
            each: list[dict[str, Any]] = [
                {"seed": run.strategy.seed, **run.summary, "curve": [[c.steps, c.value] for c in run.curve]}
                for run in runs
            ]
            value, seconds = (median(run[key] for run in each) for key in ("value", "seconds"))
            shortfalls = {"median": self.shortfall(value), "worst": self.shortfall(min(run["value"] for run in each))}
            found.append({"method": method, "value": value, "shortfall": shortfalls, "seconds": seconds, "runs": each})
        return found

    def as_json(self) -> dict[str, object]:
        bounds = {"lower": self.optimum.lower, "upper": self.optimum.upper}
        run = {"parameters": self.problem.model_dump(), "interrupted": self.interrupted}
        return {**bounds, **run, "methods": self.summaries()}

    def cells(self) -> list[list[str]]:
        return [
            [
                summary["method"],
                str(len(summary["runs"])),
                f"{summary['value']:.2f}",
                *(f"{share:z.2%}" for share in summary["shortfall"].values()),
                f"{summary['seconds']:.2f}",
            ]
            for summary in self.summaries()
        ]

    def as_text(self) -> str:
        bounds = f"The optimum is between {self.optimum.lower:.4f} and {self.optimum.upper:.4f}."
        return f"{table(HEADER, self.cells())}\n{bounds}" + self.interrupted * " Cut short: these runs had finished."


def run_study(
    model: ObservationModel,
    methods: Sequence[str] | None,
    settings: Mapping[str, object],
    seeds: Sequence[int],
    progress: LabelledProgress = unwatched,
) -> Study:
    """A setting goes to the problem, or to each method that has it."""
    methods = list(dict.fromkeys(methods or QUICK_METHODS))
    if unknown := [method for method in methods if method not in METHODS]:
        raise InputError(f"--method {unknown[0]}: stopping has {', '.join(METHODS)}")
    kinds = {method: options_of(method) for method in methods}
    problem = apply_settings(settings, Problem, *kinds.values())
    own = {method: apply_settings(settings, kind, Problem, *kinds.values()) for method, kind in kinds.items()}
    study = Study(problem, solve(model, problem))
    try:
        for method in methods:
            chosen = problem.model_dump() | own[method].model_dump()
            for number, seed in enumerate(seeds if method in LEARNERS else seeds[:1]):
                run = learn(model, method, chosen, seed, partial(_over_seeds, progress, method, number, len(seeds)))
                if run.interrupted:
                    raise KeyboardInterrupt
                study.runs.setdefault(method, []).append(run)
    except KeyboardInterrupt:
        study.interrupted = True
    return study


def _over_seeds(progress: LabelledProgress, method: str, number: int, seeds: int, done: int, total: int) -> None:
    progress(method, number * total + done, seeds * total)
