"""The stopping problem's figures in docs/results.md.

python benchmarks/stopping.py [speed] [exact] [learners] [randomised] [--model FILE] [--csle PYTHON]

PYTHON is the interpreter of an environment that has gym-csle-stopping-game and csle-agents. It is run with no network.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import gymnasium
import numpy as np

from learners.observations import ObservationModel
from learners.stopping.env import StoppingVectorEnv
from learners.stopping.exact import solve
from learners.stopping.problem import Problem
from learners.stopping.search import threshold_rule
from learners.stopping.simulator import Simulator
from twin.evaluation.intervals import interval
from twin.files import read_json
from twin.identification.models import Options, fit_model
from twin.identification.series import Measured, Series
from twin.studies.stopping import Study
from twin.training.stopping import LEARNERS, learn

HERE = Path(__file__).parent


def timed(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """The median of five runs, after one that loads compiled code."""
    marks = []
    for _ in range(6):
        work()
        marks.append(clock())
    return float(np.median(np.diff(marks)))


def speed(model: ObservationModel, options: argparse.Namespace) -> None:
    """Everyone plays the optimal thresholds, and the time to choose actions is counted."""
    problem = Problem()
    optimum, simulator = solve(model, problem), Simulator(model, problem)
    thresholds = [1.0, *optimum.rule.thresholds]
    single, vector = gymnasium.make("twin/Stopping-v0", model=model), StoppingVectorEnv(1024, model)

    def play_single() -> None:
        seen, _ = single.reset(seed=0)
        for _ in range(200_000):
            seen, _, ended, cut, _ = single.step(int(seen[0] >= thresholds[int(seen[1])]))
            if ended or cut:
                seen, _ = single.reset()

    def play_vector() -> None:
        (seen, _), table = vector.reset(seed=0), np.array(thresholds)
        for _ in range(10_000):
            seen = vector.step(seen[:, 0] >= table[seen[:, 1].astype(int)])[0]

    steps = simulator.run(optimum.rule, 500_000, 0)["steps"].sum()
    rates = {
        "built-in rollouts": steps / timed(lambda: simulator.run(optimum.rule, 500_000, 0)),
        "vector environment of 1,024": 1024 * 10_000 / timed(play_vector),
        "single environment": 200_000 / timed(play_single),
    }
    for name, rate in rates.items():
        print(f"{name}: {rate:,.0f} steps per CPU-second")
    ours = timed(lambda: learn(model, "spsa", {}))
    print(f"T-SPSA, with the scoring of its result: {ours:.2f} CPU-seconds")
    if not options.csle:
        return

    job = {"rewards": problem.rewards().tolist(), "p": problem.p, "table": model.tables(1)[1].tolist()}
    job |= {"thresholds": thresholds[1:], "seeds": options.csle_seeds}
    isolated = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    command = [*isolated, options.csle, HERE / "stopping_csle.py"]
    output = subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True).stdout
    csle = json.loads(output.splitlines()[-1])
    ratios = ", ".join(f"{rate / csle['steps_per_second']:,.0f}" for rate in rates.values())
    print(f"CSLE: {csle['steps_per_second']:,.0f} steps per CPU-second; ratios {ratios}")
    for run in csle["spsa"]:
        value = simulator.value(threshold_rule(np.array(run["theta"])), 200_000, 0)
        print(f"CSLE's T-SPSA: {run['cpu_seconds']:.1f} CPU-seconds, {value / optimum.upper:.1%} of the optimum")
    theirs, solving = median(run["cpu_seconds"] for run in csle["spsa"]), timed(lambda: solve(model, problem))
    print(
        f"its median against our T-SPSA: {theirs / ours:,.0f}; against exact ({solving:.4f}): {theirs / solving:,.0f}"
    )


def exact(model: ObservationModel, options: argparse.Namespace) -> None:
    def show(label: str, model: ObservationModel, problem: Problem) -> None:
        found, seconds = solve(model, problem), timed(lambda: solve(model, problem), time.perf_counter)
        thresholds = np.round(found.rule.thresholds[:3], 3)
        print(
            f"{label}: {found.lower:.4f} to {found.upper:.4f}, {thresholds}, {len(found.grid)} points, {seconds:.3f} s"
        )

    for stops in (1, 3):
        show(f"{stops} stops", model, Problem(stops=stops))
    for stops in (5, 10, 20, 35):
        show(f"{stops} stops, r_intrusion -100", model, Problem(stops=stops, r_intrusion=-100))
    for bins in (100, 1000, 10_000, 100_000):
        shares = np.random.default_rng(0).dirichlet(np.ones(bins), 2)
        shares[0, ::7] = shares[1, ::11] = 0
        quiet, intrusion = (shares / shares.sum(axis=1, keepdims=True)).tolist()
        show(f"{bins} random bins", ObservationModel(format=1, quiet=quiet, intrusion=intrusion), Problem())
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "twin", "train", "stopping", options.model, "-o", f"{folder}/strategy.json"]
        seconds = timed(lambda: subprocess.run(command, check=True, capture_output=True), time.perf_counter)
    print(f"the whole command: {seconds:.2f} s")


def learners(model: ObservationModel, options: argparse.Namespace) -> None:
    for method in options.method or LEARNERS:
        study = Study(options.model, [method], {}, range(10)).run()
        print(study.sheet(), f"Slowest run: {max(run.summary['seconds'] for run in study.runs[method]):.2f} s")


def randomised(model: ObservationModel, options: argparse.Namespace) -> None:
    """Strategies from fits to ten samples of the model, half quiet and half under intrusion, scored in the model."""
    problem = Problem()
    optimum = Simulator(model, problem).value(solve(model, problem).rule, 50_000, 0)
    for steps in (60, 600):
        shortfalls = {method: [] for method in ("exact", "cem", "randomised")}
        for seed in range(10):
            random = np.random.default_rng(seed)
            alerts = np.concatenate([random.choice(model.lower_ends, steps // 2, p=p) for p in model.tables(1)[1]])
            fit, _ = fit_model(Measured(Series.of(alerts, np.arange(steps) >= steps // 2), 1), Options())
            for method, found in shortfalls.items():
                rule = learn(fit, method, {}, seed).strategy.rule
                found.append(100 - 100 * Simulator(model, problem, (fit, problem)).value(rule, 50_000, 0) / optimum)
        for method, found in shortfalls.items():
            more = interval(np.subtract(found, shortfalls["exact"]))
            print(f"{steps} steps, {method}: {np.mean(found):.2f}% short, {max(found):.2f}% at worst, {more:.2f} more")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, exact, learners, randomised)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--model", type=Path, default=HERE.parent / "tests/data/beta_binomial.json")
    parser.add_argument("--method", action="append", choices=list(LEARNERS))
    parser.add_argument("--csle", metavar="PYTHON")
    parser.add_argument("--csle-seeds", type=int, nargs="+", default=[0, 1])
    options = parser.parse_args()
    for part in options.parts:
        parts[part](read_json(options.model, ObservationModel), options)
