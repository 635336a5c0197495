"""`twin train pomdp`: the solver with bounds, and the online planner."""

import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

import numpy as np
from pydantic import BaseModel, Field
from scipy import sparse

from learners.pomdp.despot import Despot, Planner
from learners.pomdp.model import Pomdp
from learners.pomdp.simulator import play
from learners.pomdp.solver import Exact, Solver
from learners.pomdp.strategy import Parameters, StoredController, StoredModel, Strategy
from learners.progress import Progress
from twin.errors import InputError, naming
from twin.evaluation.intervals import interval
from twin.pomdp.reading import read_pomdp
from twin.training.common import Request, Trained, apply_settings

__all__ = ["OPTIONS", "Strategy", "load_solver", "posed", "run", "train"]

_TRIAL_EPISODES = 1000


class _Planning(Despot):
    seconds: float = Field(10, gt=0, le=10**6, description="For the episodes that estimate the planner's value")


OPTIONS: dict[str, type[Exact | _Planning]] = {"exact": Exact, "despot": _Planning}


def train(request: Request) -> Trained[Strategy]:
    if request.input is None:
        raise InputError("name a file in Cassandra's .pomdp format")
    file, kind = read_pomdp(request.input), OPTIONS[request.method]
    parameters, model = posed(file.model, {"gamma": file.model.gamma, **request.settings}, kind)
    options = apply_settings(request.settings, kind, Parameters)
    parts: dict[str, object] = {"method": request.method, "settings": options.model_dump(), "parameters": parameters}
    if isinstance(options, Exact):
        load_solver()
        started = time.perf_counter()
        solver = run(Solver(model, options), request.progress)
        controller, interrupted = solver.controller(), solver.ended == "interrupted"
        worth = {"value": solver.lower, "lower": solver.lower, "upper": solver.upper}
        more = {"ended_by": solver.ended, "beliefs": solver.beliefs, "nodes": len(controller.actions)}
        parts["controller"] = StoredController.of(controller)
    else:
        planning = apply_settings(options.model_dump(), Despot, _Planning)
        episodes, started = play(model, Planner(model, planning, request.seed), request.seed), time.perf_counter()
        returns, interrupted = [next(episodes)[0]], True
        with suppress(KeyboardInterrupt):
            while len(returns) < _TRIAL_EPISODES and (spent := time.perf_counter() - started) < options.seconds:
                request.progress(int(spent), int(np.ceil(options.seconds)))
                returns.append(next(episodes)[0])
            interrupted = False
        estimate = interval(returns)
        worth, more = {"value": estimate.mean}, {"ci95": estimate.ci95, "episodes": len(returns)}
        parts |= {"planner": planning, "seed": request.seed}
    summary = {**worth, **({"cost": 0 - worth["value"]} if file.costs else {}), **more}
    summary["seconds"] = time.perf_counter() - started
    strategy = Strategy.model_validate({**parts, **worth, "model": StoredModel.of(file.model, file.names)})
    return Trained(strategy, summary, interrupted)


def posed(model: Pomdp, settings: Mapping[str, object], *others: type[BaseModel]) -> tuple[Parameters, Pomdp]:
    parameters = apply_settings(settings, Parameters, *others)
    with naming("--set horizon"):
        return parameters, parameters.applied(model)


@cache
def load_solver() -> None:
    """Loading compiled code is not solving, and must not use up the solver's seconds."""
    Solver(Pomdp.of(np.eye(1), sparse.csr_array(np.eye(1)), np.zeros((1, 1)), np.ones(1), 0.5), Exact())


def run(solver: Solver, progress: Progress) -> Solver:
    with suppress(KeyboardInterrupt):
        solver.run(progress)
    return solver
