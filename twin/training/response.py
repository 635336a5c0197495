"""`twin train response`: DFSP, and NFSP to compare it with."""

import time
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from pydantic import Field

from learners.response.dfsp import Learner, Method
from learners.response.model import Constants
from learners.response.rules import Decomposition
from learners.response.sensors import NodeSensor, Sensors
from learners.response.strategy import Strategy
from twin.errors import InputError
from twin.files import read_json
from twin.output import say
from twin.shipped import CONFIGS
from twin.topology.loading import load_topology
from twin.training.common import Request, Trained, apply_settings
from twin.training.response_game import game_of

__all__ = ["OPTIONS", "Nfsp", "Strategy", "read_sensors", "train"]

SHIPPED = CONFIGS / "recorded" / "enterprise.sensors.json"
MAX_POINTS = 10**6


class Nfsp(Method):
    thrift: float = Field(0, ge=0, le=0)
    learning_rate: float = Field(2e-3, gt=0, le=1)
    anticipation: float = Field(0.3, gt=0, le=1, description="The share of games in which a player best-responds")

    def learner(self, parts: Decomposition, kind: int, seed: int) -> Learner:
        play: Learner = import_module("learners.response.nfsp").SelfPlay(
            parts, kind, seed, **self.model_dump(exclude={"rounds", "tolerance", "thrift", "workers"})
        )
        return play


OPTIONS = {"dfsp": Method, "nfsp": Nfsp}


class _Source(Constants):
    model: Path | None = None


def train(request: Request) -> Trained[Strategy]:
    if request.input is None:
        raise InputError("name a topology: a file, or a shipped one such as enterprise")
    topology, settings = load_topology(str(request.input)), request.settings
    options = apply_settings(settings, OPTIONS[request.method], _Source)
    source = apply_settings(settings, _Source, type(options))
    servers = list(topology.with_role("server"))
    sensors, step_seconds = read_sensors(source.model, servers) if source.model else _shipped(topology.name, servers)
    constants = source.model_dump(exclude_unset=True, exclude={"model"})
    parts = Decomposition(game_of(topology, sensors, constants, step_seconds))

    if (points := sum(len(rules.after) for rules in parts.rules) * options.grid**2) > MAX_POINTS:
        raise InputError(
            f"--set grid={options.grid}: the sub-games would have {points:,} points; the limit is {MAX_POINTS:,}"
        )

    Method(rounds=1, grid=2, workers=1).solve(parts)  # Loading compiled code is not solving.
    started, best, interrupted, curve = time.perf_counter(), None, False, list[tuple[float, float]]()
    try:
        for best in options.learn(parts, request.seed, request.progress):
            curve.append((best.rounds, best.lower))
            say(f"round {best.rounds}: value {best.lower:.3f}, exploitability {best.exploitability:.5f}")
    except KeyboardInterrupt:
        interrupted = True
    if best is None:
        raise KeyboardInterrupt
    seconds = time.perf_counter() - started
    strategy = Strategy.model_construct(
        method=request.method,
        settings=options.model_dump(exclude={"workers"}),
        seed=request.seed if isinstance(options, Nfsp) else None,
        value=best.lower,
        lower=best.lower,
        upper=best.upper,
        curve=curve if len(curve) > 1 else None,
        game=parts.game,
        grid=options.grid,
        doubt=options.doubt,
        plans=best.plans(),
    )
    workflows = parts.workflows()
    summary = {
        "value": best.lower,
        "lower": best.lower,
        "upper": best.upper,
        "exploitability": best.exploitability,
        "unattacked": parts.unattacked,
        "nodes": len(parts.kind),
        "sub_games": len(parts.kinds),
        "workflows": list(workflows),
        "workflow_values": [float(best.guarantees[members].sum()) for members in workflows.values()],
        "model": str(source.model or "shipped"),
        "rounds": best.rounds,
        "seconds": seconds,
    }
    return Trained(strategy, summary, interrupted)


def _shipped(topology: str, servers: Iterable[str]) -> tuple[dict[str, NodeSensor], float | None]:
    """Elsewhere than in the recorded topology, a server that has the same name is not the same server."""
    shipped = read_json(SHIPPED, Sensors)
    own = shipped.nodes if topology == shipped.origin["topology"] else {}
    which = "those" if own else "the mean of those"
    say(f"No --model was given, so the sensors are {which} recorded from the shipped topology `enterprise`.")
    return dict.fromkeys(servers, shipped.pooled()) | own, shipped.step_seconds


def read_sensors(path: Path, servers: Iterable[str]) -> tuple[dict[str, NodeSensor], float | None]:
    """The file must name every server, since one of another topology would otherwise pass unnoticed."""
    sensors = read_json(path, Sensors)
    if missing := [name for name in servers if name not in sensors.nodes]:
        raise InputError(f"{path}: nodes: there is no sensor for the server {missing[0]}")
    return sensors.nodes, sensors.step_seconds
