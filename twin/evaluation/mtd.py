"""`twin evaluate` for moving target defense: exact figures, simulated episodes, and the same episodes live."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field

from learners.mtd import analysis
from learners.mtd.chains import Defender, figures, periodic, trusting
from learners.mtd.model import Mtd, pomdp_of
from learners.mtd.strategy import Strategy
from learners.observations import Record
from learners.pomdp.despot import Despot, Planner
from learners.pomdp.simulator import simulate
from twin.errors import InputError, TwinError
from twin.evaluation.common import Evaluated, Request
from twin.evaluation.intervals import interval
from twin.evaluation.pomdp import Score, precisely, write_episodes
from twin.files import read_json
from twin.mtd.models import BASELINES, read_model
from twin.output import table
from twin.training.common import apply_settings
from twin.training.mtd import Changes, adjusted

HEADER = ("strategy", "world", "episodes", "return", "suppression", "availability")
_LIVE_HEADER = ("attacks landed", "lead of the first")
_LONGEST_PERIOD = 32
_LEFT_OUT = 0.05
"""The share of the discounted future that a live episode does not play."""


class _Length(Record):
    steps: int | None = Field(None, ge=2, le=10**6, description="Of an episode")


def evaluate(request: Request) -> Evaluated:
    if request.attacker:
        raise InputError("--attacker is for games; in moving target defense the attacker is part of the model")
    files = {name: read_json(Path(name), Strategy) for name in request.strategies if Path(name).is_file()}
    model = read_model(request.model) if request.model else next(iter(files.values())).model
    model = adjusted(model, request.settings, _Length)
    defenders = {name: _defender(name, files.get(name), model, request.seed) for name in request.strategies}
    length = apply_settings(request.settings, _Length, Changes).steps or 0
    if request.live is not None:
        length = length or max(int(np.ceil(np.log(_LEFT_OUT) / np.log(max(model.gamma, _LEFT_OUT)))), 10)
    simulated = [_simulate(name, defender, model, length, request) for name, defender in defenders.items()]
    scores, entries, remarks = list(simulated), [score.as_json() for score in simulated], list(_remarks(model, length))
    cells = [[*score.cells(), *(f"{score.more[key]:.4f}" for key in HEADER[4:])] for score in simulated]
    header, interruption = list(HEADER), None
    if request.live is not None:
        from twin.mtd.episodes import Match

        match = Match(model, defenders, length, request.seed)
        try:
            match.play(request)
        except (KeyboardInterrupt, TwinError) as error:
            if not match.rounds:
                raise
            interruption = error
        live = match.scores()
        leads = [interval(live[0].episodes.returns - score.episodes.returns) for score in live]
        entries = [
            score.as_json() | {"lead_of_first": lead.as_json(), "simulated": entry}
            for score, lead, entry in zip(live, leads, entries, strict=True)
        ]
        cells = [[*row, "", ""] for row in cells] + [
            [
                *score.cells(),
                "",
                f"{score.more['availability']:.4f}",
                str(score.more["attacks"]),
                precisely(lead) * bool(place),
            ]
            for place, (score, lead) in enumerate(zip(live, leads, strict=True))
        ]
        header, scores = [*HEADER, *_LIVE_HEADER], scores + live
        remarks += [*match.remarks(), *["Cut short: these are the episodes that had finished."] * bool(interruption)]
    if request.csv:
        write_episodes(request.csv, scores)
    if request.report:
        from twin.reports.mtd import write_report

        write_report(request.report, model, next(iter(defenders.values())), header=header, rows=cells, remarks=remarks)
    parameters = {"gamma": model.gamma, "nu": model.nu, "penalty": model.penalty, "steps": length or None}
    run = {"seed": request.seed, "parameters": parameters, "interrupted": interruption is not None}
    return Evaluated(
        entries[0] | run | {"strategies": entries}, "\n".join([table(header, cells), *remarks]), interruption
    )


def _defender(name: str, file: Strategy | None, model: Mtd, seed: int) -> Defender:
    actions = [action.name for action in model.actions]
    if file:
        if file.model.phases != model.phases or [action.name for action in file.model.actions] != actions:
            raise InputError(f"{name}: its phases or defences are not those of the model")
        return file.defender
    match name:
        case "never":
            return periodic(model, 0)
        case "always" | "periodic":
            periods = range(1, 2 if name == "always" else _LONGEST_PERIOD + 1)
            blind = [periodic(model, action, period) for action in range(1, len(actions)) for period in periods]
            return max(blind, key=lambda defender: figures(model, defender).value)
        case "trusting":
            return trusting(analysis.observed_policy(model))
        case "despot":
            return analysis.following(model, Planner(model.pomdp(), Despot(budget=20_000), seed))
    if name not in actions:
        raise InputError(f"{name}: no such file, and none of {', '.join([*BASELINES, *actions[1:]])}")
    return periodic(model, actions.index(name))


def _simulate(name: str, defender: Defender, model: Mtd, length: int, request: Request) -> Score:
    world, started = (
        pomdp_of(model.transitions, defender.signals(model), model.rewards, model.gamma),
        time.perf_counter(),
    )
    progress = partial(request.progress, name)
    episodes = simulate(world, defender.controller, request.simulated_episodes, request.seed, progress, length)
    return Score(name, "simulated", episodes, time.perf_counter() - started, figures(model, defender)._asdict())


def _remarks(model: Mtd, length: int) -> Iterator[str]:
    yield (
        f"A return is the discounted seconds of service lost, and {model.penalty:.4g} for each step under attack"
        + f", over {length} steps" * bool(length)
        + ". Means have 95% intervals."
    )
    yield "Suppression and availability are exact in the model."
