"""The figures of the Markov game in docs/results.md. All times are CPU time.

python benchmarks/markov.py [speed] [targets] [data] [--idsgame PYTHON] [--reports FOLDER]

PYTHON is the interpreter of an environment that has gym-idsgame. It is run with no network.
"""

import argparse
import os
import subprocess
import time
from pathlib import Path

import gymnasium
import numpy as np

import learners.markov.env  # noqa: F401
from learners.markov.game import ENV2, GAMES
from learners.markov.matches import Matches, measure
from learners.markov.priors import PLAYERS, named_player
from learners.rl.gradients import Bpg
from learners.rl.learning import learn
from twin.reports.markov import write_study
from twin.studies.markov import Study
from twin.training.common import Request
from twin.training.markov import train

SEEDS = range(5)
MATCHES = [(game, side) for side in PLAYERS for game in GAMES]


def single_rate(env: gymnasium.Env) -> float:
    actions = np.random.default_rng(0).integers(env.action_space.n, size=50_000).tolist()
    env.reset(seed=0)
    started = time.process_time()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return len(actions) / (time.process_time() - started)


def batch_rate(env: gymnasium.vector.VectorEnv) -> float:
    """A call that only resets a game is no step of it."""
    batches = np.random.default_rng(0).integers(env.single_action_space.n, size=(3000, env.num_envs))
    env.reset(seed=0)
    resets, started = 0, time.process_time()
    for actions in batches:
        _, _, terminated, truncated, _ = env.step(actions)
        resets += np.count_nonzero(terminated | truncated)
    return (batches.size - resets) / (time.process_time() - started)


def speed(options: argparse.Namespace) -> None:
    for game, side in MATCHES:
        name = f"twin/Markov{side.title()}-v0"
        single, batch = (
            single_rate(gymnasium.make(name, game=game)),
            batch_rate(gymnasium.make_vec(name, 1024, game=game)),
        )
        print(f"{game} {side}: {single:,.0f} steps/s single, {batch:,.0f} in batches of 1,024")
    if options.idsgame:
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        script = Path(__file__).with_name("markov_idsgame.py")
        subprocess.run(["unshare", "--net", *user, options.idsgame, script], check=True)
    learn(Matches(ENV2, "attacker"), "bpg", 50)
    for kernel in "fisher", "gaussian", "cauchy":
        learned = learn(Matches(ENV2, "attacker"), Bpg(kernel=kernel, hidden=128, batch=50), 50 * 40)
        print(f"BPG, {kernel}, 2 x 128 units: {learned.seconds / 40 * 1000:.1f} ms for 50 paths, sampling included")


def targets(options: argparse.Namespace) -> None:
    for game, side in MATCHES:
        runs = [train(Request(Path(game), "reinforce", {"side": side}, seed)).summary for seed in SEEDS]
        for key in "win_probability_sampled", "win_probability_greedy", "seconds":
            print(game, side, key, *(f"{run[key]:.3f}" for run in runs))
        for name in PLAYERS[side]:
            outcomes = measure(Matches(GAMES[game], side), named_player(name, GAMES[game], side), 200_000, 0)
            print(game, side, name, f"{outcomes.won.mean():.3f}")


def data(options: argparse.Namespace) -> None:
    for game, side in MATCHES:
        study = Study(Path(game), None, {"side": side}, SEEDS).run()
        print(f"\n{game} {side}\n{study.sheet()}")
        if options.reports:
            write_study(options.reports / f"{game}-{side}.html", study)
        # The plain learners again, with what may explain a Bayesian one's lead: little exploring, and small batches.
        controls = {"side": side, "exploration": 0, "batch": 16, "learning_rate": 0.01}
        for row in Study(Path(game), ["q", "reinforce"], controls, SEEDS).run().sheet().rows:
            print("control:", *row)
    print(Study(Path("env2"), ["reinforce:best-known"], {}, SEEDS).run().sheet())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "targets", "data"])
    parser.add_argument("--idsgame")
    parser.add_argument("--reports", type=Path)
    arguments = parser.parse_args()
    for part in arguments.parts:
        {"speed": speed, "targets": targets, "data": data}[part](arguments)
