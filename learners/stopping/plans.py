"""Point-based value iteration (Pineau, Gordon and Thrun, 2003) for a model with regimes.

A point is a belief over (intrusion now, regime of the next step). Each point keeps a plan, as its return from every
such state. A plan stops, or waits one step and then follows earlier plans, so its return is one that can be earned.
"""

import numpy as np
from numba import njit

from learners.arrays import Floats, Ints
from learners.observations import ObservationModel
from learners.regimes import FIRST
from learners.stopping.baselines import TUNING_SEED
from learners.stopping.problem import CONTINUE, STOP, Problem
from learners.stopping.rules import Rule
from learners.stopping.simulator import Simulator

_POINTS, _ROUNDS = 160, 60
_EPISODES, _STEPS, _VISITS = 300, 500, 20_000
_TUNING_STEPS = 2e6


def plan(model: ObservationModel, problem: Problem) -> tuple[Rule, float]:
    """Thresholds near to what the plans do, and what the plans earn from the start."""
    chain, count, p = model.chain(), len(model.regimes), problem.p
    assert chain is not None
    start = np.append(chain[FIRST], np.zeros(count))
    tables = model.regime_tables(problem.stops).reshape(-1, count, 2, model.bins)
    onset, thresholds, after = np.array([[1 - p, p], [0, 1]]), [], None
    for reward, table in zip(np.repeat(problem.rewards(), count, axis=2)[1:], tables[1:], strict=True):
        # The chance of a bin and of the next state, as [bin, state, next state].
        flows = np.einsum("st,rto,rn->osrtn", onset, table, chain[:FIRST]).reshape(-1, *[2 * count] * 2)
        visits = _visits(flows, start, np.random.default_rng(0))
        points, flows = _spread(visits), problem.gamma * flows
        stopping = reward[STOP] + (_ahead(visits, *after) if after else np.zeros_like(visits))
        plans = stopping[points]
        for sweeps in np.geomspace(1, max(0.5 / p, 2), _ROUNDS).round().astype(int):
            _improve(plans, visits[points], reward[CONTINUE], flows, _best(visits[points], flows, plans), sweeps)
        after = flows, plans
        gain = np.sum(visits * (stopping - reward[CONTINUE] - _ahead(visits, *after)), axis=1)
        thresholds.append(_best_cut(visits[:, count:].sum(axis=1), gain))
    return _tuned(np.array(thresholds), Simulator(model, problem)), float(np.max(plans @ start))


def _visits(flows: Floats, start: Floats, random: np.random.Generator) -> Floats:
    """Beliefs that episodes meet until they are all but certain, with the start first."""
    chances, count = flows.sum(axis=2).T, len(start) // 2
    beliefs, met = np.tile(start, (_EPISODES, 1)), []
    for _ in range(_STEPS):
        forecast = beliefs @ chances
        # Half of the episodes meet rare bins more often than they should, so that those have points too.
        forecast[::2] **= 0.6
        cumulative = forecast.cumsum(axis=1)
        bins = (cumulative < random.random((len(beliefs), 1)) * cumulative[:, -1:]).sum(axis=1)
        beliefs = np.einsum("es,est->et", beliefs, flows[bins])
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        met.append(beliefs.copy())
        beliefs[beliefs[:, count:].sum(axis=1) > 0.999] = start
    every = np.concatenate(met)
    # Equally many from each range of log odds: the beliefs at which the action turns are rare.
    intrusion = every[:, count:].sum(axis=1).clip(1e-4, 1 - 1e-4)
    band = np.unique(np.round(2 * np.log(intrusion / (1 - intrusion))), return_inverse=True)[1]
    return np.vstack([start, every[random.random(len(every)) * np.bincount(band)[band] < _VISITS / (band.max() + 1)]])


def _spread(visits: Floats) -> Ints:
    """The first visit, and then always the one that is furthest from those taken."""
    places, taken, distance = visits**0.25, [0], np.full(len(visits), np.inf)
    for _ in range(_POINTS - 1):
        distance = np.minimum(distance, np.square(places - places[taken[-1]]).sum(axis=1))
        taken.append(int(distance.argmax()))
    return np.array(taken)


def _best(beliefs: Floats, flows: Floats, plans: Floats) -> Ints:
    """The plan to follow after each bin, as [bin, belief]."""
    return np.array([(beliefs @ (flow @ plans.T)).argmax(axis=1) for flow in flows])


def _ahead(beliefs: Floats, flows: Floats, plans: Floats) -> Floats:
    """For each belief, the return by state of observing a step and then following the best plan."""
    best = _best(beliefs, flows, plans)
    return np.asarray(sum((plans @ flow.T)[chosen] for flow, chosen in zip(flows, best, strict=True)))


@njit(cache=True, fastmath=True)
def _improve(plans: Floats, points: Floats, waiting: Floats, flows: Floats, following: Ints, sweeps: int) -> None:
    """Give each point the plan that waits one step more, wherever that is better."""
    states, waited = len(waiting), waiting.copy()
    for _ in range(sweeps):
        for point in range(len(points)):
            gain = 0.0
            for state in range(states):
                total = waiting[state]
                for o in range(len(flows)):
                    for after in range(states):
                        total += flows[o, state, after] * plans[following[o, point], after]
                waited[state] = total
                gain += points[point, state] * (total - plans[point, state])
            if gain > 0:
                plans[point] = waited


def _best_cut(beliefs: Floats, gain: Floats) -> float:
    """The threshold above which stopping gains most in total."""
    order = np.argsort(-beliefs)
    falling = np.concatenate([[1], beliefs[order].clip(0, 1), [0]])
    taken = int(np.append(0, gain[order].cumsum()).argmax())
    return min(float(falling[taken : taken + 2].mean()), 1 - 1e-9)


def _tuned(thresholds: Floats, simulator: Simulator) -> Rule:
    """The plans understate what waiting is worth, so raise all the odds together while simulation shows a gain."""
    best, best_value = Rule.at("belief", thresholds), -np.inf
    for factor in 1.6 ** np.arange(8):
        rule = Rule.at("belief", factor * thresholds / (1 + (factor - 1) * thresholds))
        value = simulator.value(rule, simulator.episodes_in(_TUNING_STEPS), TUNING_SEED)
        if value <= best_value:
            break
        best, best_value = rule, value
    return best
