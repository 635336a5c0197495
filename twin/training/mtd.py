"""`twin train mtd`: a strategy for a model, with the paper's analysis of it."""

import time
from collections.abc import Mapping
from contextlib import suppress

from pydantic import BaseModel, Field

from learners.arrays import Ints
from learners.mtd import analysis
from learners.mtd.chains import Defender, figures, periodic, trusting
from learners.mtd.model import Gamma, Mtd, Nu
from learners.mtd.strategy import Strategy
from learners.observations import Record
from learners.pomdp.despot import Despot, Planner
from learners.pomdp.solver import Exact, Solver
from learners.pomdp.strategy import StoredController
from twin.errors import InputError
from twin.mtd.models import PAPER, read_model
from twin.training.common import Request, Trained, apply_settings
from twin.training.pomdp import load_solver, run

__all__ = ["OPTIONS", "Changes", "Strategy", "adjusted", "analysed", "train"]


class Changes(Record):
    gamma: Gamma | None = None
    nu: Nu | None = None
    detection: float | None = Field(None, ge=0, le=1)


class _Solving(Exact):
    min_suppression: float | None = Field(None, ge=0, lt=1)


OPTIONS: dict[str, type[_Solving | Despot]] = {"exact": _Solving, "despot": Despot}


class _Line(dict[str, object]):
    """An object in JSON, and a line in a terminal."""

    def __str__(self) -> str:
        return ", ".join(
            f"{key} {f'{value:.5g}' if isinstance(value, float) else value}" for key, value in self.items()
        )


class _Lines(tuple[_Line, ...]):
    def __str__(self) -> str:
        return f"{len(self)} rows, in --json and in `twin evaluate STRATEGY --report FILE`"


def train(request: Request) -> Trained[Strategy]:
    kind = OPTIONS[request.method]
    model = adjusted(read_model(request.input or PAPER), request.settings, kind)
    options = apply_settings(request.settings, kind, Changes)
    load_solver()
    started, solving = time.perf_counter(), options if isinstance(options, Exact) else Exact()
    solver = run(Solver(model.pomdp(), solving), request.progress)
    interrupted = solver.ended == "interrupted"
    if isinstance(options, _Solving) and options.min_suppression is not None:
        if interrupted:
            raise KeyboardInterrupt
        defender, interrupted = _most_available(model, options.min_suppression, options)
    else:
        policy = Planner(model.pomdp(), options, request.seed) if isinstance(options, Despot) else solver.action
        defender = analysis.following(model, policy)
    found = figures(model, defender)
    worth = {"value": found.value, "lower": found.value, "upper": max(found.value, solver.upper)}
    summary = worth | found._asdict() | {"nodes": len(defender.controller.actions)}
    summary["seconds"] = time.perf_counter() - started
    if not interrupted:
        interrupted = True
        with suppress(KeyboardInterrupt):
            summary, interrupted = summary | analysed(model, defender), False
    made_by = {"method": request.method, "settings": options.model_dump(exclude_none=True)}
    parts = {"controller": StoredController.of(defender.controller), "coin": defender.coin, "model": model}
    seed = request.seed if isinstance(options, Despot) else None
    return Trained(Strategy.model_validate({**made_by, **worth, **parts, "seed": seed}), summary, interrupted)


def adjusted(model: Mtd, settings: Mapping[str, object], *others: type[BaseModel]) -> Mtd:
    changes = apply_settings(settings, Changes, *others)
    model = model.changed(**changes.model_dump(exclude_none=True, exclude={"detection"}))
    return model if changes.detection is None else model.with_detection(changes.detection)


def analysed(model: Mtd, defender: Defender) -> dict[str, object]:
    """The absorbing chain, the fully observed policy with its shifts, and what errors in the model cost."""

    def named(policy: Ints) -> list[str]:
        return [model.actions[action].name for action in policy]

    policy = analysis.observed_policy(model)
    observed, taus = figures(model.with_detection(1), trusting(policy)), _Line()
    for number, action in enumerate(model.actions):
        taus[action.name] = figures(model, periodic(model, number)).tau
    errors = analysis.sensitivity(model, defender)
    return {
        "tau_1": taus[model.actions[0].name],
        "tau_always": taus,
        "observed_policy": named(policy),
        "observed": _Line(observed._asdict()),
        **{
            f"{key}_shifts": _Lines(_Line({key: at, "policy": named(new)}) for at, new in analysis.shifts(model, key))
            for key in ("nu", "gamma")
        },
        "sensitivity": _Lines(_Line(error=e.kind, amount=e.amount, **e.figures._asdict(), loss=e.loss) for e in errors),
    }


def _most_available(model: Mtd, suppression: float, options: Exact) -> tuple[Defender, bool]:
    found, interrupted = [], True
    with suppress(KeyboardInterrupt):
        each = options.model_copy(update={"seconds": options.seconds / analysis.BISECTIONS})
        for defender in analysis.most_available(model, suppression, each):
            found.append(defender)
        interrupted = False
    if found:
        return found[-1], interrupted
    if interrupted:
        raise KeyboardInterrupt
    most = max(figures(model, periodic(model, action)).suppression for action in range(len(model.actions)))
    raise InputError(f"--set min_suppression: no strategy was found that meets it; always defending gives {most:.8g}")
