"""How far to trust a fit: its separation, shape, memory and calibration, and what its uncertainty costs."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats
from learners.observations import ObservationModel
from learners.stopping.exact import solve
from learners.stopping.problem import Problem
from learners.stopping.replay import Replay, simulate_quiet
from learners.stopping.rules import Rule
from learners.stopping.simulator import Simulator
from twin.evaluation.intervals import Interval, interval
from twin.identification.fitting import bins_of
from twin.identification.series import Series

_STEPS = 400_000


@dataclass(frozen=True)
class Separation:
    total_variation: float
    divergence: float
    """Kullback and Leibler's, of intrusion from quiet: the evidence in an average intrusion step."""
    falls: list[int]
    """The lower ends of the bins in which the likelihood ratio falls. TP2 means that there are none."""


def separation(model: ObservationModel) -> Separation:
    quiet, intrusion = np.array(model.quiet), np.array(model.intrusion)
    ratio = np.log(intrusion / quiet)
    falls = np.array(model.lower_ends)[1:][np.diff(ratio) < -1e-4]
    return Separation(np.abs(intrusion - quiet).sum() / 2, intrusion @ ratio, falls.tolist())


def autocorrelations(model: ObservationModel, series: Series, seed: int = 0) -> tuple[Floats, Floats]:
    """Of the bins of quiet steps, at lags 1, 2, ...: in the data, and in a simulation of the model."""
    lags = int(np.clip(np.ptp(series.stretches(0), axis=1).max() // 3, 1, 120))
    simulated = Series.of(simulate_quiet(model, _STEPS, seed), np.zeros(_STEPS, bool))

    def of(steps: Series) -> Floats:
        quiet, episode = steps.seen(0), steps.first.cumsum()
        bins = bins_of(np.array(model.lower_ends), steps.values)
        scores = (bins - bins[quiet].mean()) / (bins[quiet].std() + 1e-12)
        pairs = ((n, quiet[n:] & quiet[:-n] & (episode[n:] == episode[:-n])) for n in range(1, lags + 1))
        return np.array([(scores[n:] * scores[:-n]) @ both / max(both.sum(), 1) for n, both in pairs])

    return of(series), of(simulated)


def calibration(model: ObservationModel, problem: Problem, series: Series, seed: int = 0) -> Floats:
    """Rows of (mean belief, share of steps under intrusion), for ten ranges of the belief.

    The episodes are spliced from the data: quiet steps until an onset drawn with `p`, and then an intrusion's.
    """
    random, length = np.random.default_rng(seed), int(2 / problem.p) + 5
    quiet, intrusion = (np.flatnonzero(series.seen(state)) for state in (0, 1))
    steps, shape = np.arange(1, length + 1), (max(_STEPS // length, 100), 1)
    since_onset = steps - random.geometric(problem.p, shape)
    begin = np.searchsorted(intrusion, random.choice(series.stretches(1)[:, 0], shape))
    before = quiet.take(random.integers(len(quiet), size=shape) + steps, mode="wrap")
    spliced = series[np.where(since_onset < 0, before, intrusion.take(begin + since_onset, mode="wrap")).ravel()]
    replay = Replay(model, problem, spliced.values, spliced.level, spliced.complete, np.tile(steps == 1, shape[0]))
    _, beliefs = replay.run(Rule.at("belief", [1] * problem.stops))
    tenths = (10 * beliefs).astype(int)
    ranges = [tenths == tenth for tenth in range(10) if np.sum(tenths == tenth) >= 30]
    return np.array([(beliefs[own].mean(), spliced.state[own].mean()) for own in ranges]).reshape(-1, 2)


@dataclass(frozen=True)
class Stability:
    rule: Rule
    value: float
    others: list[Rule]
    """The strategies of resampled fits."""
    loss: Interval
    """What `rule` earns less in such a fit's world than that fit's own strategy."""

    @property
    def settled(self) -> bool:
        return self.loss.mean <= 0.01 * abs(self.value)


def stability(model: ObservationModel, problem: Problem, seed: int = 0) -> Stability:
    rule, simulator = solve(model, problem, 0.05).rule, Simulator(model, problem)
    episodes = simulator.episodes_in(2e6)

    def tried(world: ObservationModel) -> tuple[Rule, float]:
        other = solve(world, problem, 0.05).rule
        own = Simulator(world, problem).value(other, episodes, seed)
        return other, own - Simulator(world, problem, (model, problem)).value(rule, episodes, seed)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        others, losses = zip(*pool.map(tried, model.resampled()[: 5 if model.regimes else 20]), strict=True)
    return Stability(rule, simulator.value(rule, episodes, seed), list(others), interval(losses))
