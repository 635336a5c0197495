"""The optimal strategy, between two bounds that hold up to rounding error.

Upper: the value is convex in the belief, so the chain on a grid, which interpolates it, can only overstate it.
Lower: that chain's policy is also a real controller, whose memory is a grid point and which moves at random with the
interpolation weights. Its return from each point is linear in the true belief. The strategy written takes the action
of whichever line is highest, and so earns at least that much. Neither argument needs TP2 or a threshold shape.
"""

import math
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from learners.arrays import Flags, Floats
from learners.grids import belief_grid, optimal_stopping, policy_value
from learners.observations import ObservationModel
from learners.stopping.grid import moves_by_level
from learners.stopping.plans import plan
from learners.stopping.problem import CONTINUE, STOP, Problem
from learners.stopping.rules import Rule

FIRST_POINTS, MAX_POINTS = 300, 2400
_REGIME_STATES = 1200


@dataclass(frozen=True)
class Solution:
    rule: Rule
    lower: float
    """What the best strategy earns at least. Without regimes, so does `rule`."""
    upper: float
    """What no strategy can exceed."""
    grid: Floats
    values: Floats
    """The upper bound at each grid point, from 1 stop left on."""


def solve(model: ObservationModel, problem: Problem, tolerance: float = 0.005) -> Solution:
    """Refine the grid until the bounds are within `tolerance`, or it has MAX_POINTS. Regimes give wider bounds."""
    if model.regimes:
        return _solve_with_regimes(model, problem)
    tables, points = model.tables(problem.stops), FIRST_POINTS
    with threadpool_limits(1):  # The matrices are small, and on a busy machine threads wait for each other.
        while True:
            solution = _solve_on(belief_grid(points), tables, problem)
            excess = (solution.upper - solution.lower) / tolerance
            if excess <= 1 or points == MAX_POINTS:
                return solution
            points = min(int(1.2 * points * math.sqrt(excess)), MAX_POINTS)  # The gap falls as 1 / points².


def warm_up() -> None:
    """Load the compiled code, so that a clock around `solve` times only the solving."""
    _solve_on(belief_grid(3), np.ones((2, 2, 1)), Problem(stops=1))


def _solve_on(grid: Floats, tables: Floats, problem: Problem) -> Solution:
    p, gamma = problem.p, problem.gamma
    beliefs = np.stack([1 - grid, grid])
    predicted = (grid + (1 - grid) * p)[:, None]
    # What follows a stop: the upper bound, and the controller's return when now quiet and when now under intrusion.
    after_upper = after_quiet = after_intrusion = np.zeros(len(grid))
    values, switches = [], []
    for reward, (if_quiet, if_intrusion) in zip(problem.rewards()[1:], moves_by_level(grid, tables, p), strict=True):
        chain = gamma * ((1 - predicted) * if_quiet + predicted * if_intrusion)
        stopping = reward[STOP] @ beliefs + after_upper
        # Without a discount, certainty may not wait: that gains nothing and would never end.
        value, waits = optimal_stopping(chain, reward[CONTINUE] @ beliefs, stopping, (grid < 1) | (gamma < 1))
        after_upper = chain @ value

        # Where waiting out an intrusion is free, a token cost keeps the strategy from waiting for ever.
        waiting = min(reward[CONTINUE, 1], -1e-6) if gamma == 1 else reward[CONTINUE, 1]
        intrusion = policy_value(gamma * if_intrusion, waiting, reward[STOP, 1] + after_intrusion, waits)
        after_intrusion = gamma * (if_intrusion @ intrusion)
        stays_quiet = gamma * (1 - p) * if_quiet
        quiet = policy_value(stays_quiet, reward[CONTINUE, 0] + p * after_intrusion, after_quiet, waits)
        after_quiet = stays_quiet @ quiet + p * after_intrusion

        values.append(value)
        switches.append(_switches(quiet, intrusion, waits))
    lower, upper = float(quiet.max()), float(value[0])
    return Solution(Rule(statistic="belief", switches=switches), min(lower, upper), upper, grid, np.array(values))


def _solve_with_regimes(model: ObservationModel, problem: Problem) -> Solution:
    """Upper: a defender who is also told each step's regime can only do better, and again has one number as belief.

    Lower: the return of real plans, from `plans`. The rule is their nearest threshold, so `lower` is not its guarantee.
    """
    switching, count = model.chain(), len(model.regimes)
    assert switching is not None
    grid, tables = belief_grid(_REGIME_STATES // count), model.regime_tables(problem.stops)
    beliefs = np.tile([1 - grid, grid], count)
    predicted, may_wait = (grid + (1 - grid) * problem.p)[:, None], (beliefs[1] < 1) | (problem.gamma < 1)
    by_regime = [moves_by_level(grid, tables[regime::count], problem.p) for regime in range(count)]
    after, first_after, values = np.zeros(count * len(grid)), np.zeros(len(grid)), []
    for reward, *moves in zip(problem.rewards()[1:], *by_regime, strict=True):
        within = np.array([(1 - predicted) * quiet + predicted * intrusion for quiet, intrusion in moves])
        chain = problem.gamma * np.einsum("rn,nbc->rbnc", switching, within).reshape(-1, len(after))
        chain, first = chain[: len(after)], chain[len(after) :]
        value, _ = optimal_stopping(chain, reward[CONTINUE] @ beliefs, reward[STOP] @ beliefs + after, may_wait)
        stopping = reward[STOP] @ [1 - grid, grid] + first_after
        after, first_after = chain @ value, first @ value
        values.append(np.maximum(reward[CONTINUE] @ [1 - grid, grid] + first_after, stopping))
    rule, lower = plan(model, problem)
    return Solution(rule, min(lower, values[-1][0]), float(values[-1][0]), grid, np.array(values))


def _switches(quiet: Floats, intrusion: Floats, waits: Flags) -> list[float]:
    """The beliefs at which the highest of the lines (1 - b) quiet + b intrusion changes its action."""
    envelope: list[tuple[float, float, float, bool]] = []
    for slope, height, wait in sorted(zip((intrusion - quiet).tolist(), quiet.tolist(), waits.tolist(), strict=True)):
        start = 0.0
        while envelope:
            last_start, last_slope, last_height, _ = envelope[-1]
            if slope > last_slope and (crossing := (last_height - height) / (slope - last_slope)) > last_start:
                start = crossing
                break
            envelope.pop()
        if start < 1:
            envelope.append((start, slope, height, wait))
    switches: list[float] = []
    for start, _, _, wait in envelope:
        if wait == (len(switches) % 2 == 1):
            switches.append(start)
    return switches
