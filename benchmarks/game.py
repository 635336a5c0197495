"""The stopping game's figures in docs/results.md.

python benchmarks/game.py [speed] [exact] [learners] [--model FILE] [--csle PYTHON]

PYTHON is the interpreter of an environment that has gym-csle-stopping-game and csle-agents. It is run with no network.
"""

import argparse
import json
import os
import subprocess
import time
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from stopping import HERE, timed

from learners.game.env import GameVectorEnv
from learners.game.exact import solve
from learners.game.model import Arena, Game
from learners.game.players import USUAL_RATE, seat_attacker
from learners.game.responses import exploit
from learners.game.simulator import Table
from learners.observations import ObservationModel
from twin.evaluation.intervals import interval
from twin.files import read_json
from twin.studies.game import Study
from twin.training.game import learn

THRESHOLD = 0.9
"""Of the agent that plays the environments, ours and CSLE's, against a fixed-rate attacker. Its time is counted."""


def play_single(env: gymnasium.Env, steps: int) -> None:
    seen, _ = env.reset(seed=0)
    for _ in range(steps):
        seen, _, ended, _, _ = env.step(int(seen[0] >= THRESHOLD))
        seen = env.reset()[0] if ended else seen


def play_vector(env: GameVectorEnv, steps: int) -> int:
    """Returns the steps played. Those that only start a game anew do not count."""
    (seen, _), restarts = env.reset(seed=0), 0
    for _ in range(steps):
        seen, _, ended, _, _ = env.step(seen[:, 0] >= THRESHOLD)
        restarts += ended.sum()
    return steps * env.num_envs - restarts


def speed(model: ObservationModel, options: argparse.Namespace) -> None:
    arena = Arena(Game(), model)
    pair = solve(arena)
    defender, rates = pair.defender(arena), {}
    attackers = {"best response": exploit(arena, defender).attacker, "equilibrium": pair.attacker(arena)}
    for name, attacker in (attackers | {"fixed rate": seat_attacker(arena, USUAL_RATE)}).items():
        run = partial(Table(arena, defender, attacker).run, 500_000, 0)
        rates[f"rollouts against {name}"] = run()["steps"].sum() / timed(run)
    for side in ("defender", "attacker"):
        vector = partial(play_vector, GameVectorEnv(1024, side, model=model), 5000)
        single = partial(play_single, gymnasium.make(f"twin/Game{side.title()}-v0", model=model), 100_000)
        rates |= {f"{side}, vector of 1,024": vector() / timed(vector), f"{side}, single": 100_000 / timed(single)}
    started = time.process_time()
    tfp = learn(model, "tfp", {})
    per_round = (time.process_time() - started) / 100
    print(f"T-FP: {tfp.summary['seconds']:.1f} s, {per_round:.3f} CPU-seconds a round, {tfp.curve[-1].steps:,} steps")
    their_rate = None
    if options.csle:
        job = {"reward": arena.reward, "survival": arena.survival, "table": arena.tables[1]}
        job |= {"gamma": arena.game.gamma, "threshold": THRESHOLD, "rounds": 5}
        user = ["--map-root-user"] if os.geteuid() else []
        command = ["unshare", "--net", *user, options.csle, HERE / "game_csle.py"]
        output = subprocess.check_output(command, input=json.dumps(job, default=list), text=True)
        their_rate, theirs = json.loads(output.splitlines()[-1])
        print(
            f"CSLE: {their_rate:,.0f} steps per CPU-second; T-FP {theirs:.2f} a round, {theirs / per_round:.0f} x ours"
        )
    for name, rate in rates.items():
        print(f"{name}: {rate:,.0f} steps per CPU-second", f"({rate / their_rate:,.0f} x CSLE)" if their_rate else "")


def exact(model: ObservationModel, options: argparse.Namespace) -> None:
    for stops in (1, 7, 35):
        seconds = timed(partial(learn, model, "exact", {"stops": stops}), time.perf_counter)
        strategy = learn(model, "exact", {"stops": stops}).strategy
        arena = Arena(strategy.parameters, model)
        defender = strategy.tables.pair().defender(arena)
        table = Table(arena, defender, exploit(arena, defender).attacker)
        played = interval(table.run(2_000_000, 0)["return"])
        bounds = f"{strategy.lower:.4f} to {strategy.upper:.4f} in {seconds:.2f} s"
        print(f"{stops} stops: {bounds}; simulated against its best response {played.mean:.4f} ± {played.margin:.4f}")
        if stops == 1:
            more = np.concatenate([table.run(2_000_000, seed)["return"] for seed in range(1, 11)])
            print(f"  seeds 1 to 10 together: {interval(more):.4f}")


def learners(model: ObservationModel, options: argparse.Namespace) -> None:
    study = Study(options.model, options.method or ["exact", "tfp", "nfsp"], {}, range(options.seeds)).run()
    print(study.sheet())
    for method, runs in study.runs.items():
        print(f"{method}, at the last checkpoint:", *(f"{run.curve[-1].bounds.exploitability:.3f}" for run in runs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "exact", "learners"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", action="append")
    parser.add_argument("--csle")
    parser.add_argument("--model", type=Path, default=HERE.parent / "tests/data/beta_binomial.json")
    options = parser.parse_args()
    for part in options.parts:
        {"speed": speed, "exact": exact, "learners": learners}[part](
            read_json(options.model, ObservationModel), options
        )
