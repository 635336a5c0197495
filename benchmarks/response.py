"""The response game's simulated figures in docs/results.md.

python benchmarks/response.py [joint] [scale] [baselines] [speed] [nfsp]
"""

import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

from learners.response.baselines import BASELINES, BLIND, deafened
from learners.response.dfsp import Method
from learners.response.env import ResponseEnv, ResponseVectorEnv
from learners.response.model import ResponseGame
from learners.response.rules import Decomposition
from learners.response.sensors import NodeSensor
from learners.response.strategy import Strategy
from tests.response.games import DEFAULTS, brisk, game_like, tree
from tests.response.joint import Joint
from twin.evaluation.common import Request
from twin.evaluation.response import evaluate
from twin.files import write_json
from twin.training import common
from twin.training.response import Nfsp, train

SAME_WORK = {"rounds": 48, "tolerance": 0}


def timed(work: Callable[[], Any]) -> tuple[Any, str]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, f"{time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} CPU-s"


@cache
def enterprise() -> Strategy:
    trained = train(common.Request(Path("enterprise"), "dfsp"))
    print("enterprise:", trained.summary)
    assert isinstance(trained.strategy, Strategy)
    return trained.strategy


def joint() -> None:
    cases = {"one node": (DEFAULTS, 0.03), "siblings": (brisk(None, None), 0.02), "parent": (brisk(None, 0), 0.02)}
    for name, (instance, tolerance) in cases.items():
        game = game_like(instance)
        found = Method(doubt=0, thrift=0, grid=41, **SAME_WORK).solve(Decomposition(game))
        blind = BLIND.solve(deafened(game))
        (lower, upper), seconds = timed(partial(Joint(instance).solve, tolerance))
        print(f"{name}: decomposed [{found.lower:.4f}, {found.upper:.4f}], joint [{lower:.4f}, {upper:.4f}]", end=" ")
        print(f"in {seconds}; decomposed and blind at most {blind.upper:.4f}", flush=True)


def copies(game: ResponseGame, count: int) -> ResponseGame:
    """So many of the game side by side under its first gateway, with every sensor a little different."""
    random, root, nodes = np.random.default_rng(0), game.nodes[0], []
    for copy in range(count):
        for node in game.nodes:
            table = node.sensor.counts() * random.uniform(0.95, 1.05, (5, len(node.sensor.edges)))
            parent = f"{node.parent}.{copy}" if node.parent else f"{root.name}.0" if copy else None
            sensor = NodeSensor.of(node.sensor.edges, table / table.sum(axis=1, keepdims=True), node.sensor.signs)
            nodes.append(node.model_copy(update={"name": f"{node.name}.{copy}", "parent": parent, "sensor": sensor}))
    return game.model_copy(update={"nodes": nodes})


def scale() -> None:
    game = enterprise().game
    for count, workers in ((1, 1), (1, 2), (10, 2)):
        parts = Decomposition(copies(game, count))
        found, seconds = timed(partial(Method(workers=workers, **SAME_WORK).solve, parts))
        sizes = f"{len(parts.kind)} nodes, {len(parts.kinds)} sub-games, {workers} workers"
        print(f"{sizes}: exploitability {found.exploitability:.4f} in {seconds}", flush=True)


def baselines() -> None:
    strategy = enterprise()
    print("any blind defender guarantees at most", BLIND.solve(deafened(strategy.game)).upper)
    with TemporaryDirectory() as folder:
        write_json(path := Path(folder, "dfsp.json"), strategy)
        evaluated, seconds = timed(lambda: evaluate(Request([str(path), *BASELINES], episodes=2000)))
    print(evaluated.text, seconds, sep="\n")


def speed() -> None:
    strategy = enterprise()
    for env, steps, count in ((ResponseEnv(game=strategy), 5000, 1), (ResponseVectorEnv(512, game=strategy), 100, 512)):
        env.reset(seed=0)
        env.step(np.zeros(env.action_space.shape, int))
        (seen, _), started = env.reset(seed=0), time.process_time()
        for _ in range(steps):
            seen, _, _, over, _ = env.step((seen[..., 1] > 0.3).astype(int))
            seen = env.reset()[0] if np.all(over) else seen
        print(f"{count} environments: {steps * count / (time.process_time() - started):,.0f} steps per CPU-second")


def nfsp() -> None:
    parts = Decomposition(tree(None))
    Nfsp(rounds=1).solve(parts)
    for name, method in (("dfsp", Method(tolerance=0.005)), ("nfsp", Nfsp(tolerance=0.005))):
        found, seconds = timed(partial(method.solve, parts))
        figures = f"value {found.lower:.3f}, exploitability {found.exploitability:.4f}"
        print(f"{name}, {found.rounds} rounds: {figures} in {seconds}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (joint, scale, baselines, speed, nfsp)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
