"""`twin train stopping`: the exact solver, the learners, and the baselines that can be kept as a strategy."""

import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from pydantic import Field

from learners.observations import ObservationModel, Record
from learners.progress import Progress, unwatched
from learners.stopping import search
from learners.stopping.baselines import BASELINES, any_alert
from learners.stopping.exact import solve, warm_up
from learners.stopping.learning import Checkpoint, Learning
from learners.stopping.ppo import Ppo
from learners.stopping.problem import Problem
from learners.stopping.replay import DAY, MAX_QUIET_STEPS, Replay, false_stop_rate
from learners.stopping.rules import Rule
from learners.stopping.simulator import Simulator
from learners.stopping.strategy import Strategy
from learners.stopping.uncertainty import RandomisedSimulator
from twin.errors import InputError
from twin.evaluation.intervals import Interval, interval
from twin.identification.summary import warnings
from twin.output import say
from twin.training.common import Request, Trained, apply_settings

__all__ = ["LEARNERS", "OPTIONS", "Strategy", "learn", "train", "train_exact"]

LEARNERS: dict[str, type[search.Search | Ppo]] = {
    "spsa": search.Spsa,
    "cem": search.Cem,
    "cmaes": search.Cmaes,
    "de": search.DifferentialEvolution,
    "bo": search.BayesianOptimisation,
    "ppo": Ppo,
}
_SCORING_STEPS = 2e7
_SCORING_SEED = 2**62  # Beyond the seeds that learners draw, so no strategy is scored on episodes it has seen.


class Exact(Record):
    tolerance: float = Field(0.005, gt=0, description="The widest gap between the bounds")


class Budget(Record):
    false_stops_per_day: float | None = Field(None, gt=0, description="Sets the thresholds, in place of the rewards")


OPTIONS: dict[str, type[Record]] = {"exact": Exact, **LEARNERS, "randomised": search.Cem}
OPTIONS |= {name: Record for name in BASELINES if name != "clairvoyant"}


def train(request: Request) -> Trained[Strategy]:
    """`learn`, and what an operator should know of its result."""
    trained = learn(model := request.model(), request.method, request.settings, request.seed, request.progress)
    strategy, summary = trained.strategy, dict(trained.summary)
    if model.step_seconds and not _guessed(model):
        rate = false_stop_rate(model, strategy.parameters, strategy.rule, _SCORING_SEED)
        summary["false_stops_per_day"] = rate * DAY / model.step_seconds
    if model.resamples:
        shifts = RandomisedSimulator(model, strategy.parameters).shifts(strategy.rule)
        summary["fit_ci95"] = np.quantile((strategy.value or 0) + shifts, [0.025, 0.975], method="weibull").tolist()
    if model.origin:
        summary["separable"] = model.origin.separable
    for warning in warnings(model):
        say(warning)
    return replace(trained, summary=summary)


def train_exact(model: ObservationModel, **settings: float) -> Strategy:
    """The optimal strategy, for example `train_exact(model, p=0.1)`."""
    return learn(model, "exact", settings).strategy


def learn(
    model: ObservationModel, method: str, settings: Mapping[str, object], seed: int = 0, progress: Progress = unwatched
) -> Trained[Strategy]:
    kind = OPTIONS[method]
    problem, options = apply_settings(settings, Problem, kind, Budget), apply_settings(settings, kind, Problem, Budget)
    budget = apply_settings(settings, Budget, Problem, kind)
    rate = _rate(budget, model, method)
    curve: list[Checkpoint] = []
    interrupted = False
    summary: dict[str, object] = {}
    if isinstance(options, Exact):
        warm_up()
        started = time.perf_counter()
        solution = solve(model, problem, options.tolerance)
        rule, lower, upper = solution.rule, solution.lower, solution.upper
    else:
        if method == "randomised" and not model.resamples:
            raise InputError("--method randomised needs resamples, which `twin identify` writes if the data separate")
        simulator = (RandomisedSimulator if method == "randomised" else Simulator)(model, problem)
        simulator.run(any_alert(simulator), 1, 0)  # Loading compiled code is not solving.
        started = time.perf_counter()
        if isinstance(options, search.Search | Ppo):
            learning = Learning(simulator, seed, progress)
            interrupted = learning.run(options.learn)
            rule, curve = learning.best(), learning.curve
        else:
            rule = BASELINES[method](simulator)
    if rate:
        rule = Replay.quiet(model, problem, rate, seed).rule_within(rule.statistic, rate)
    seconds = time.perf_counter() - started
    if isinstance(options, Exact) and not (rate or model.regimes):
        worth = {"value": lower}
    else:
        score = _score(model, problem, rule)
        worth, summary = {"value": score.mean}, {"ci95": score.ci95}
    if isinstance(options, Exact):
        # Noise must not take a simulated value past the optimum, and a lower bound stays true when it is lowered.
        value = min(worth["value"], upper)
        worth = {"value": value, "lower": lower if rate else min(lower, value), "upper": upper}
        summary["within_tolerance"] = upper - lower <= options.tolerance
    used = options.model_dump() | budget.model_dump(exclude_none=True)
    made_by = {"method": method, "settings": used, "seed": seed if curve or rate else None}
    strategy = Strategy.model_validate({**made_by, **worth, "parameters": problem, "rule": rule, "model": model})
    return Trained(strategy, {**worth, **summary, "seconds": seconds, **_shape(rule)}, interrupted, curve)


def _guessed(model: ObservationModel) -> bool:
    """Then the model's quiet time lacks the log's loud hours, and says nothing of its false stops."""
    return bool(model.origin and model.origin.labels == "guessed")


def _rate(budget: Budget, model: ObservationModel, method: str) -> float | None:
    """The false stops allowed per step."""
    if budget.false_stops_per_day is None:
        return None
    if method not in ("exact", "shiryaev", "cusum", "count"):
        raise InputError("--set false_stops_per_day: it works with the methods exact, shiryaev, cusum and count")
    if _guessed(model):
        raise InputError(
            "--set false_stops_per_day: this model took the log's loudest hours for intrusions, so it cannot count "
            "false stops; fit it with --intrusions, --uplift or --added-from"
        )
    if not model.step_seconds:
        raise InputError("--set false_stops_per_day: the model has no step_seconds, so a day has no length")
    if budget.false_stops_per_day < (least := 20 / MAX_QUIET_STEPS * DAY / model.step_seconds):
        raise InputError(f"--set false_stops_per_day: with this step, the least that can be measured is {least:.3g}")
    return budget.false_stops_per_day * model.step_seconds / DAY


def _score(model: ObservationModel, problem: Problem, rule: Rule) -> Interval:
    simulator = Simulator(model, problem)
    regrets = simulator.run(rule, simulator.episodes_in(_SCORING_STEPS), _SCORING_SEED)["regret"]
    return interval(simulator.clairvoyant_value - regrets)


def _shape(rule: Rule) -> dict[str, object]:
    shape: dict[str, object]
    shape = {"statistic": rule.statistic, "thresholds": rule.thresholds, "threshold_shaped": rule.threshold_shaped}
    return shape if rule.threshold_shaped else shape | {"switches": rule.switches}
