"""A rule on one long stream of steps, recorded or simulated. After its last stop it starts anew, at belief 0."""

import numpy as np
from numba import njit

from learners.arrays import Flags, Floats, Ints
from learners.observations import MAX_ALERTS, ObservationModel
from learners.regimes import FIRST, UNSEEN, first_forecast, next_regime, weigh
from learners.sampling import bin_sampler, draw_bin, stream, uniform
from learners.stopping.problem import Problem, next_belief
from learners.stopping.rules import STATISTICS, Rule, Statistic, next_cusum

DAY = 86_400
MAX_QUIET_STEPS = 10_000_000
_WANTED_STOPS = 400


class Replay:
    """`values` are what the model bins. `first` marks a new episode, and `level` the responses that were in force."""

    def __init__(
        self, model: ObservationModel, problem: Problem, values: Ints, level: Ints, complete: Flags, first: Flags
    ) -> None:
        chain, levels = _chain(model), np.flatnonzero(np.bincount(level))
        bins = np.where(complete, np.searchsorted(model.lower_ends, values, side="right") - 1, UNSEEN)
        rows = np.searchsorted(levels, level) * chain.shape[1]
        self._stream = values, bins, rows, first, chain, model.regimes_at_levels(levels.tolist()), problem.p
        self._stops, self._values = problem.stops, values
        self._bin_starts: Floats | None = None

    @classmethod
    def quiet(cls, model: ObservationModel, problem: Problem, rate: float, seed: int = 0) -> Replay:
        """Simulated quiet steps, enough to measure about this many stops per step."""
        steps = int(np.clip(_WANTED_STOPS / rate, 200_000, MAX_QUIET_STEPS))
        always = np.ones(steps, np.bool_)
        replay = cls(model, problem, simulate_quiet(model, steps, seed), np.zeros(steps, np.int64), always, ~always)
        # Simulated values are their bins' lower ends, so a threshold inside a bin would stop only on real ones.
        replay._bin_starts = np.array([*model.lower_ends, MAX_ALERTS], float)
        return replay

    def run(self, rule: Rule) -> tuple[Flags, Floats]:
        """Whether the rule stopped on seeing each step, and its belief then."""
        return _follow(STATISTICS.index(rule.statistic), rule.table(), *self._stream)

    def rate(self, rule: Rule) -> float:
        return float(self.run(rule)[0].mean())

    def rule_within(self, statistic: Statistic, rate: float, counted: Flags | slice = slice(None)) -> Rule:
        """The lowest threshold, the same for every stop, at which no more than this share of `counted` steps stop."""
        if statistic == "alerts":
            candidates = np.append(0.0, np.unique(self._values) + 1.0) if self._bin_starts is None else self._bin_starts
        elif statistic == "step":
            candidates = np.arange(1.0, self._stops / rate + 2)
        else:
            candidates = np.append(1 / (1 + np.exp(-np.linspace(-10, 27, 2047))), 1)
        low, high = 0, len(candidates) - 1
        while low < high:
            middle = (low + high) // 2
            stops, _ = self.run(Rule.at(statistic, [candidates[middle]] * self._stops))
            low, high = (low, middle) if stops[counted].mean() <= rate else (middle + 1, high)
        return Rule.at(statistic, [candidates[low]] * self._stops)


def false_stop_rate(model: ObservationModel, problem: Problem, rule: Rule, seed: int = 0) -> float:
    """Stops per step in simulated quiet time. A short run first shows how long a run it takes."""
    rough = Replay.quiet(model, problem, 1, seed).rate(rule)
    return Replay.quiet(model, problem, rough + 2e-5, seed).rate(rule)


def simulate_quiet(model: ObservationModel, steps: int, seed: int) -> Ints:
    """Each step's value is the lower end of its bin."""
    bins = _quiet_bins(_chain(model), bin_sampler(model.regimes_at_levels([0])), steps, seed)
    return np.asarray(np.array(model.lower_ends)[bins])


def _chain(model: ObservationModel) -> Floats:
    chain = model.chain()
    return np.ones((2, 1)) if chain is None else chain


@njit(cache=True)
def _quiet_bins(chain: Floats, sampler: Floats, steps: int, seed: int) -> Ints:
    bins, regime, random = np.empty(steps, np.int64), FIRST, stream(seed, 0)
    for step in range(steps):
        random, u = uniform(random)
        regime = next_regime(chain, regime, u)
        random, u = uniform(random)
        bins[step] = draw_bin(sampler, regime, 0, u)
    return bins


@njit(cache=True, error_model="numpy")
def _follow(
    statistic: int,
    switches: Floats,
    values: Ints,
    bins: Ints,
    rows: Ints,
    first: Flags,
    chain: Floats,
    tables: Floats,
    p: float,
) -> tuple[Flags, Floats]:
    stops, beliefs = np.zeros(len(bins), np.bool_), np.zeros(len(bins))
    forecast, scratch, stops_left = first_forecast(chain), first_forecast(chain), 0
    for t in range(len(bins)):
        if first[t]:
            forecast[:], stops_left = chain[FIRST], 0
        if stops_left == 0:
            belief, cusum, step, stops_left = 0.0, 0.0, 0.0, len(switches) - 1
        f0, f1 = weigh(forecast, scratch, chain, tables, rows[t], bins[t], belief, p)
        belief, cusum, step = next_belief(belief, p, f0, f1), next_cusum(cusum, f0, f1), step + 1
        value = (belief, float(values[t]), step, cusum)[statistic]
        for k in range(switches.shape[1]):
            stops[t] ^= value >= switches[stops_left, k]
        beliefs[t], stops_left = belief, stops_left - stops[t]
    return stops, beliefs
