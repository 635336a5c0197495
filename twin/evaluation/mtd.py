"""`twin evaluate` for moving target defense: exact figures, simulated episodes, and the same episodes live."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from learners.mtd import analysis
from learners.mtd.chains import Defender, figures, periodic, trusting
from learners.mtd.model import Mtd, pomdp_of
from learners.mtd.strategy import Strategy
from learners.observations import Record
from learners.pomdp.despot import Despot, Planner
from twin.errors import InputError
from twin.evaluation.common import Evaluated, Request
from twin.evaluation.pomdp import following
from twin.evaluation.scores import Played, Scores
from twin.mtd.models import BASELINES, read_model
from twin.training.common import apply_settings
from twin.training.mtd import Changes, adjusted
lazy from twin.mtd.episodes import Match

_LONGEST_PERIOD = 32
_LEFT_OUT = 0.05
"""The share of the discounted future that a live episode does not play."""


class _Length(Record):
    steps: int | None = Field(None, ge=2, le=10**6, description="Of an episode")


def evaluate(request: Request) -> Evaluated:
    if request.attacker:
        raise InputError("--attacker is for games; in moving target defense the attacker is part of the model")
    files = {name: request.player(name, BASELINES, Strategy) for name in request.strategies if Path(name).is_file()}
    model = read_model(request.model) if request.model else next(iter(files.values())).model
    model = adjusted(model, request.settings, _Length)
    defenders = {name: _defender(name, files.get(name), model, request.seed) for name in request.strategies}
    length = apply_settings(request.settings, _Length, Changes).steps or 0
    if request.live is not None:
        length = length or max(int(np.ceil(np.log(_LEFT_OUT) / np.log(max(model.gamma, _LEFT_OUT)))), 10)
    scores = Defences(request, model, defenders, length)
    scores.play()
    return scores.finish()


@dataclass
class Defences(Scores):
    model: Mtd
    defenders: Mapping[str, Defender]
    length: int
    """Of an episode, or 0 for as long as the discount leaves anything."""
    measured: dict[Played, dict[str, Any]] = field(default_factory=dict)
    live_remarks: list[str] = field(default_factory=list)
    problem = "mtd"
    columns = ("return", "steps")

    def play(self) -> None:
        request, model = self.request, self.model
        with self.keeping():
            for name, defender in self.defenders.items():
                world = pomdp_of(model.transitions, defender.signals(model), model.rewards, model.gamma)
                run = following(world, defender.controller, request.seed, self.length)
                self.simulate(name, run, request.simulated_episodes)
            if request.live is not None:
                match = Match(model, self.defenders, self.length, request.seed)
                with match.targets(request) as targets:
                    counts = dict.fromkeys(self.defenders, request.live_episodes)
                    self.take_turns("live", targets, match.play, counts)
        if self.live:
            self.measured, self.live_remarks = match.score(self.live), list(match.remarks())

    def setting(self) -> dict[str, object]:
        own = {"gamma": self.model.gamma, "nu": self.model.nu, "penalty": self.model.penalty}
        return {"parameters": own | {"steps": self.length or None}}

    def figures(self, played: Played) -> dict[str, Any]:
        if played.world == "live":
            lead = self.first("live").less(played)
            return {"name": played.name, **self.measured[played], "lead_of_first": lead.as_json()}
        return {"name": played.name, **figures(self.model, self.defenders[played.name])._asdict()}

    def cells(self, played: Played) -> dict[str, str | None]:
        found, behind = self.figures(played), self.behind(played)
        cells: dict[str, str | None] = {"return": f"{played.mean():.4f}"}
        cells |= {key: f"{found[key]:.4f}" for key in ("suppression", "availability") if key in found}
        if played.world == "live":
            cells |= {"attacks landed": str(found["attacks"]), "lead of the first": f"{behind:.4f}" if behind else None}
        return cells

    def remarks(self) -> Iterator[str]:
        cost, steps = f"{self.model.penalty:.4g}", f", over {self.length} steps" * bool(self.length)
        yield f"A return is the discounted seconds of service lost, and {cost} for each step under attack{steps}."
        yield "Means have 95% intervals. Suppression and availability are exact in the model."
        yield from self.live_remarks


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
        raise InputError(f"{name}: no such file, and not one of {', '.join([*BASELINES, *actions[1:]])}")
    return periodic(model, actions.index(name))
