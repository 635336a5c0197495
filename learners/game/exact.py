"""An equilibrium, by value iteration for each player on a grid of beliefs, one number of stops left after another.

The attacker picks the next belief, and how much of an intrusion goes on, to hold down the defender's better action.
Each of the defender's nodes holds a pair of promised values, one for each state. It picks a chance to stop and a
forecast, which selects the next promises, to raise its own. Neither search is trusted: the bounds come from exact
best responses to the strategies found.
"""

import numpy as np
from numba import njit
from pydantic import Field

from learners.arrays import Floats
from learners.game.controllers import Pair, filtering_defender, observing
from learners.game.learning import Learning
from learners.game.model import Arena
from learners.grids import belief_grid
from learners.observations import Record

GRIDS = (201, 401, 801)
MAX_SWEEPS = 5000
SCAN_EVERY = 16
"""A node tries every forecast once in so many sweeps, and otherwise only those near its last one."""

FREE_SWEEPS = 100
ATTACK, RAISE_MEAN, RAISE_BOTH = range(3)
"""What a sweep aims at. A node is a belief, or for RAISE_BOTH the fixed difference between its promises."""

Move = tuple[float, float, float, float]
"""Its worth to the player, the probability that the player picks, and the value in each state."""
Stakes = tuple[float, float, float, float]
"""The rewards of a false alarm, a catch and a step of intrusion, and the chance that an intrusion is not prevented."""


class Exact(Record):
    tolerance: float = Field(0.01, ge=1e-6, description="The widest gap between the bounds")

    def learn(self, learning: Learning) -> None:
        """Solve on ever finer grids, until the bounds are close enough."""
        for done, nodes in enumerate(GRIDS, 1):
            learning.report(equilibrium(learning.arena, nodes, self.tolerance / 2000), done, len(GRIDS))
            if learning.best().bounds.exploitability <= self.tolerance:
                return learning.progress(len(GRIDS), len(GRIDS))


def solve(arena: Arena) -> Pair:
    learning = Learning(arena)
    if learning.run(Exact().learn):
        raise KeyboardInterrupt
    return learning.best().pair


def equilibrium(arena: Arena, nodes: int, precision: float) -> Pair:
    grid, levels = belief_grid(nodes), arena.stops + 1
    stop, forecast, attack = np.zeros((levels, nodes)), np.zeros((levels, nodes)), np.zeros((levels, nodes, 2))
    plain_filter = filtering_defender(arena, grid, stop, forecast)
    values, promises, seen = np.zeros(nodes), np.zeros((2, nodes)), np.zeros((2, nodes, nodes))
    for left in range(1, levels):
        seen_after_stop, seen = seen, arena.game.gamma * observing(arena, plain_filter, left)
        reward = arena.reward[left]
        stakes = reward[0, 0, 1], reward[1, 0, 1], reward[1, 0, 0], arena.survival[left, 1, 0, 0] / arena.game.gamma
        values, attack[left] = _attacker(grid, stakes, seen, seen_after_stop, values, precision)
        stopping = np.matvec(seen_after_stop, promises)
        promises, stop[left], forecast[left] = _defender(grid, stakes, seen, stopping, values, precision)
    return Pair(grid, stop, forecast, attack)


def _attacker(
    grid: Floats, stakes: Stakes, seen: Floats, seen_after_stop: Floats, values: Floats, precision: float
) -> tuple[Floats, Floats]:
    """From the values with one stop fewer: this level's values, and the chances to start and to abort."""
    moves, moves_after_stop = np.einsum("sn,dsnm->dnm", [1 - grid, grid], [seen, seen_after_stop])
    stopping, where = moves_after_stop @ values, np.zeros(len(grid))
    for sweep in range(MAX_SWEEPS):
        ahead, before = [grid, moves @ values, stopping], values
        _, going_on, values, _ = _sweep(ATTACK, grid, stakes, ahead, where, sweep)
        if _settled(sweep, before, values, precision):
            break
    surviving = going_on * stakes[3]
    starting = _belief_at(grid, where) * (1 - grid + surviving) - surviving
    # A belief of 0 or 1 rules one state out; should it occur all the same, act as in the next node.
    start = np.pad(starting[:-1] / (1 - grid[:-1]), (0, 1), "edge")
    abort = np.pad(1 - going_on[1:] / grid[1:], (1, 0), "edge")
    return values, np.column_stack([start, abort]).clip(0, 1)


def _defender(
    grid: Floats, stakes: Stakes, seen: Floats, stopping: Floats, values: Floats, precision: float
) -> tuple[Floats, Floats, Floats]:
    """The promises [state, node], the chances to stop and the forecasts. Starts from the tangents to `values`.

    A node that is free to choose can flip for ever between two equally good pairs of promises, and keep neither.
    So its promises first settle as a running mean. Then their difference is fixed, which makes sweeps contract.
    """
    promises, where = values + np.gradient(values, grid) * [-grid, 1 - grid], np.zeros(len(grid))

    def improve(goal: int, nodes: Floats, sweep: int) -> Floats:
        waiting = np.matvec(seen, promises)
        return _sweep(goal, nodes, stakes, [*waiting, *(stopping - waiting)], where, sweep)

    for sweep in range(FREE_SWEEPS):
        promises += (improve(RAISE_MEAN, grid, sweep)[2:] - promises) * min(1, 2 - 2 * sweep / FREE_SWEEPS)
    slopes = promises[1] - promises[0]
    for sweep in range(MAX_SWEEPS):
        quiet, stop, _, _ = improve(RAISE_BOTH, slopes, sweep)
        before, promises = promises, np.array([quiet, quiet + slopes])
        if _settled(sweep, before, promises, precision):
            break
    return promises, stop, _belief_at(grid, where)


def _settled(sweep: int, before: Floats, after: Floats, precision: float) -> bool:
    return sweep >= SCAN_EVERY and np.abs(after - before).max() < precision


def _belief_at(grid: Floats, where: Floats) -> Floats:
    return np.asarray(np.interp(where, np.arange(len(grid)), grid))


def _sweep(goal: int, nodes: Floats, stakes: Stakes, columns: list[Floats], where: Floats, sweep: int) -> Floats:
    """Each node's best `Move`, as columns. `columns` says what follows from each forecast."""
    ahead, rows = np.ascontiguousarray(np.column_stack(columns)), np.arange(len(nodes), dtype=np.float64)
    # Rows can be nearly equal for long and then jump, with the peak inside the jump. So scan by distance as well.
    distance = np.abs(np.diff(ahead, axis=0, prepend=ahead[:1])).sum(axis=1).cumsum()
    scan = np.append(rows, np.interp(np.linspace(0, distance[-1], len(rows)), distance, rows))
    moves = np.empty((4, len(nodes)))
    _climb(goal, nodes, stakes, ahead, scan, sweep, where, moves)
    return moves


@njit(cache=True, error_model="numpy")
def _climb(
    goal: int, nodes: Floats, stakes: Stakes, ahead: Floats, scan: Floats, sweep: int, where: Floats, moves: Floats
) -> None:
    """Move each node's position among the forecasts, `where`, to the single peak of its worth."""
    for index, node in enumerate(nodes):
        at, stride = where[index], 1.0
        best = _best_move(goal, node, stakes, ahead, at)
        scanned = len(scan) if sweep == 0 or (sweep + index) % SCAN_EVERY == 0 else 0
        for trial in range(-scanned, 40):
            if trial < 0:
                other = scan[trial]
            else:
                other = min(max(at + stride, 0.0), len(nodes) - 1.0)
                stride *= -0.5 if trial % 2 else -1.0
            move = _best_move(goal, node, stakes, ahead, other)
            if move[0] > best[0]:
                best, at = move, other
        moves[0, index], moves[1, index], moves[2, index], moves[3, index] = best
        where[index] = at


@njit(cache=True, error_model="numpy", inline="always")
def _best_move(goal: int, node: float, stakes: Stakes, ahead: Floats, where: float) -> Move:
    below = min(int(where), len(ahead) - 2)
    up, down = where - below, below + 1 - where
    first = down * ahead[below, 0] + up * ahead[below + 1, 0]
    second = down * ahead[below, 1] + up * ahead[below + 1, 1]
    third = down * ahead[below, 2] + up * ahead[below + 1, 2]
    if goal == ATTACK:
        return _best_attack(node, stakes, first, second, third)
    return _best_stop(goal, node, stakes, first, second, third, down * ahead[below, 3] + up * ahead[below + 1, 3])


@njit(cache=True, error_model="numpy")
def _best_attack(belief: float, stakes: Stakes, forecast: float, waiting: float, stopping: float) -> Move:
    """Both of the defender's actions are linear in x = P(an intrusion goes on), so an end or their crossing is best."""
    false_alarm, caught, damage, unprevented = stakes
    most = belief
    if belief * unprevented * (1 - forecast) > forecast * (1 - belief):
        most = forecast * (1 - belief) / (unprevented * (1 - forecast))
    wait = (1 - belief) * waiting, damage + unprevented * waiting
    stop = (1 - belief) * (false_alarm + stopping), caught + unprevented * stopping
    best = -np.inf, 0.0, 0.0, 0.0
    for x in (0.0, most, _crossing(wait, stop, most)):
        value = max(wait[0] + x * wait[1], stop[0] + x * stop[1])
        if -value > best[0]:
            best = -value, x, value, value
    return best


@njit(cache=True, error_model="numpy")
def _best_stop(
    goal: int, node: float, stakes: Stakes, quiet: float, intrusion: float, quiet_rise: float, intrusion_rise: float
) -> Move:
    """Takes the next promises, and what a stop adds to them. Each attacker's move is a line in the chance to stop."""
    false_alarm, caught, damage, unprevented = stakes
    lurk, start = (quiet, false_alarm + quiet_rise), (intrusion, false_alarm + intrusion_rise)
    go_on = damage + unprevented * intrusion, caught - damage + unprevented * intrusion_rise
    if goal == RAISE_MEAN:
        one = other = _crossing(go_on, (0.0, 0.0), 1.0)
    else:
        shifted = go_on[0] - node, go_on[1]
        one, other = _crossing(lurk, shifted, 1.0), _crossing(start, shifted, 1.0)
    # Even a node that is sure of the state should promise what it can for the other one.
    belief = min(max(node, 1e-6), 1 - 1e-6)
    best = -np.inf, 0.0, 0.0, 0.0
    for stop in (0.0, 1.0, _crossing(lurk, start, 1.0), one, other):
        v0, v1 = min(lurk[0] + stop * lurk[1], start[0] + stop * start[1]), min(go_on[0] + stop * go_on[1], 0.0)
        worth = v0 + belief * (v1 - v0) if goal == RAISE_MEAN else min(v0, v1 - node)
        if worth > best[0]:
            best = worth, stop, v0, v1
    return best


@njit(cache=True, error_model="numpy")
def _crossing(one: tuple[float, float], other: tuple[float, float], most: float) -> float:
    """Where two lines (level, slope) cross, held within [0, most]."""
    return min(max((other[0] - one[0]) / (one[1] - other[1]), 0.0), most) if one[1] != other[1] else 0.0
