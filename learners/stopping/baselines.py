"""The defences that a strategy has to beat, each tuned as well as its form allows, and the one it cannot beat."""

from collections.abc import Callable

import numpy as np

from learners.arrays import Floats
from learners.stopping.problem import CONTINUE, STOP
from learners.stopping.rules import Rule, Statistic
from learners.stopping.simulator import Simulator

_TUNING_STEPS = 1e6
TUNING_SEED = 0x7E57  # Not one that a user picks to evaluate with, so no baseline is scored on its own tuning.


def any_alert(simulator: Simulator) -> Rule:
    return Rule.at("alerts", [1] * simulator.problem.stops)


def clairvoyant(simulator: Simulator) -> Rule:
    return Rule.at("intrusion", [1] * simulator.problem.stops)


def timer(simulator: Simulator) -> Rule:
    """The best step for each stop when alerts are ignored, by dynamic programming over time."""
    problem = simulator.problem
    steps = np.arange(problem.horizon)
    quiet = (1 - problem.p) ** steps
    weights = np.stack([quiet, 1 - quiet]) * problem.gamma**steps
    value, scores = np.zeros(len(steps) + 1), []
    for reward in problem.rewards()[1:]:
        waited = np.cumsum(np.append(0, reward[CONTINUE] @ weights))
        # Entry t: wait from step 0, stop at step t, then do the best with one stop fewer. The last entry never stops.
        scores.append(waited + np.append(reward[STOP] @ weights + value[1:], 0))
        value = np.maximum.accumulate(scores[-1][::-1])[::-1] - waited
    times = [-1]
    for score in reversed(scores):
        earliest = min(times[-1] + 1, len(steps))
        ahead = score[earliest:]
        times.append(earliest + int(np.argmax(ahead >= ahead.max() - 1e-9)))
    return Rule.at("step", times[:0:-1])


def alert_count(simulator: Simulator) -> Rule:
    """Stop whenever a step's weighted alerts reach one fixed count."""
    return _best_threshold(simulator, "alerts", np.array(simulator.model.lower_ends, float))


def shiryaev(simulator: Simulator) -> Rule:
    """Shiryaev's (1963) detector: one threshold on the belief, the same for every stop."""
    return _best_threshold(simulator, "belief", 1 / (1 + np.exp(-np.linspace(-4, 10, 141))))


def cusum(simulator: Simulator) -> Rule:
    """Page's (1954) detector: one threshold on the cumulative log likelihood ratio."""
    return _best_threshold(simulator, "cusum", 1 / (1 + np.exp(-np.linspace(0, 16, 161))))


def _best_threshold(simulator: Simulator, statistic: Statistic, candidates: Floats) -> Rule:
    """Try a dozen candidates on the same episodes, then look between the neighbours of the best."""
    episodes = simulator.episodes_in(_TUNING_STEPS)
    while True:
        tried = np.unique(np.linspace(0, len(candidates) - 1, 12).round().astype(int))
        rules = [Rule.at(statistic, [value] * simulator.problem.stops) for value in candidates[tried].tolist()]
        best = int(np.argmax([simulator.value(rule, episodes, TUNING_SEED) for rule in rules]))
        if len(tried) == len(candidates):
            return rules[best]
        candidates = candidates[tried[max(best - 1, 0)] : tried[min(best + 1, len(tried) - 1)] + 1]


BASELINES: dict[str, Callable[[Simulator], Rule]] = {
    "any-alert": any_alert,
    "timer": timer,
    "count": alert_count,
    "shiryaev": shiryaev,
    "cusum": cusum,
    "clairvoyant": clairvoyant,
}
