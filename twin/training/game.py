"""`twin train game`: the exact solver and the two learners."""

import time
from collections.abc import Mapping
from importlib import import_module

from pydantic import Field

from learners.game.exact import Exact, equilibrium
from learners.game.learning import Learning
from learners.game.model import Arena, Game
from learners.game.strategy import Strategy, Tables
from learners.game.tfp import Tfp
from learners.observations import ObservationModel, Record
from learners.progress import Progress, unwatched
from twin.errors import InputError
from twin.training.common import Request, Trained, apply_settings

__all__ = ["OPTIONS", "Strategy", "learn", "train"]


class Nfsp(Record):
    iterations: int = Field(1000, ge=1, le=10**7, description="Of about 4,000 steps each")
    learning_rate: float = Field(2e-3, gt=0, le=1)
    anticipation: float = Field(0.3, gt=0, le=1, description="The share of games in which a player best-responds")

    def learn(self, learning: Learning) -> None:
        import_module("learners.game.nfsp").self_play(learning, **self.model_dump())


OPTIONS: dict[str, type[Exact | Tfp | Nfsp]] = {"exact": Exact, "tfp": Tfp, "nfsp": Nfsp}


def train(request: Request) -> Trained[Strategy]:
    return learn(request.model(), request.method, request.settings, request.seed, request.progress)


def learn(
    model: ObservationModel, method: str, settings: Mapping[str, object], seed: int = 0, progress: Progress = unwatched
) -> Trained[Strategy]:
    kind = OPTIONS[method]
    game, options = apply_settings(settings, Game, kind), apply_settings(settings, kind, Game)
    try:
        learning = Learning(Arena(game, model), seed, progress)
    except ValueError as error:
        raise InputError(str(error)) from None
    if isinstance(options, Exact):
        equilibrium(learning.arena, nodes=3, precision=1)  # Loading compiled code is not solving.
    started = time.perf_counter()
    interrupted = learning.run(options.learn)
    seconds, best = time.perf_counter() - started, learning.best()
    worth = {"value": best.value, "lower": best.bounds.lower, "upper": best.bounds.upper}
    summary: dict[str, object] = {**worth, "exploitability": best.bounds.exploitability}
    if model.regimes:
        summary["note"] = (
            "The game averages the model's regimes. Its bounds hold for independent steps, not for bursts."
        )
    if isinstance(options, Exact):
        summary["within_tolerance"] = best.bounds.exploitability <= options.tolerance
    else:
        summary["last_exploitability"] = learning.curve[-1].bounds.exploitability
    made_by = {"method": method, "settings": options.model_dump(), "seed": seed if learning.steps else None}
    parts = {"parameters": game, "tables": Tables.of(best.pair), "model": model}
    strategy = Strategy.model_validate({**made_by, **worth, **parts})
    return Trained(strategy, summary | {"seconds": seconds}, interrupted, learning.curve)
