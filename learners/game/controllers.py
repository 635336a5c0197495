"""Every player is a finite-state controller, so one simulator plays them all and best responses are exact.

A position is a node's index with a fraction: 3.25 stands for node 3 with probability 0.75, and otherwise node 4.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from learners.arrays import Floats
from learners.belief import posterior
from learners.game.model import Arena
from learners.observations import ObservationModel


class Controller(NamedTuple):
    """It starts in node 0. After each step it moves to `forecast`, and from there, by what it saw, to `successor`.

    The axis `state` has length 2 for an attacker, and length 1 for a defender, which cannot see it.
    """

    beliefs: Floats
    """[node]: the probability of an intrusion that the node stands for."""
    stop: Floats
    """[stops left, node, state]: the chance to stop."""
    forecast: Floats
    """[stops left, node, next state]: a position."""
    successor: Floats
    """[next stops left, node, bin, next state]: a position. One more bin at the end stands for no observation."""


@dataclass(frozen=True)
class Pair:
    """Both players' strategies over one grid of beliefs. Row 0 of each table, for no stops left, is never played."""

    beliefs: Floats
    stop: Floats
    """[stops left, node]: the defender's chance to stop."""
    forecast: Floats
    """[stops left, node]: the defender's belief in the next step, before it observes."""
    attack: Floats
    """[stops left, node, intrusion]: the attacker's chance to start, and to abort."""

    def defender(self, arena: Arena, model: ObservationModel | None = None) -> Controller:
        """`model` is the one that its filter assumes, by default the arena's."""
        return filtering_defender(arena, self.beliefs, self.stop, self.forecast, model)

    def attacker(self, arena: Arena) -> Controller:
        return filtering_attacker(arena, self.beliefs, self.attack)


def position(grid: Floats, beliefs: Floats) -> Floats:
    return np.asarray(np.interp(beliefs, grid, np.arange(len(grid))))


def forecasts(arena: Arena, grid: Floats, attack: Floats) -> Floats:
    """The belief before the next observation, given that the game goes on against this attacker."""
    flows = arena.flows(grid, attack)[:, :, 0]
    total = flows.sum(axis=-1)
    return np.asarray(np.divide(flows[..., 1], total, out=np.ones_like(total), where=total > 0))


def filtering_defender(
    arena: Arena, grid: Floats, stop: Floats, forecast: Floats, model: ObservationModel | None = None
) -> Controller:
    after = _posteriors(arena, grid, model or arena.model)
    return Controller(
        grid, stop[..., None].copy(), position(grid, forecast[..., None]), position(grid, after[..., None])
    )


def filtering_attacker(arena: Arena, grid: Floats, attack: Floats) -> Controller:
    """An attacker that acts on the belief of someone who knows its strategy."""
    before, after = forecasts(arena, grid, attack), _posteriors(arena, grid, arena.model)
    return Controller(grid, np.ascontiguousarray(attack), _split(grid, before), _split(grid, after))


def watcher(attack: Floats) -> Controller:
    """An attacker with no memory of its own: its node is the defender's."""
    return Controller(np.empty(0), np.ascontiguousarray(attack), np.empty((0, 0, 2)), np.empty((0, 0, 0, 2)))


def _posteriors(arena: Arena, grid: Floats, model: ObservationModel) -> Floats:
    likelihoods = model.tables(arena.stops)[:, :, [model.bin(edge) for edge in arena.edges]]
    return _bayes(grid, np.pad(likelihoods, [(0, 0), (0, 0), (0, 1)], constant_values=1))


@njit(cache=True)
def _bayes(grid: Floats, likelihoods: Floats) -> Floats:
    after = np.empty((len(likelihoods), len(grid), likelihoods.shape[2]))
    for left, node, column in np.ndindex(len(likelihoods), len(grid), likelihoods.shape[2]):
        belief, quiet, intrusion = float(grid[node]), likelihoods[left, 0, column], likelihoods[left, 1, column]
        after[left, node, column] = posterior(1 - belief, belief, quiet, intrusion)
    return after


def _split(grid: Floats, beliefs: Floats) -> Floats:
    """Positions for each state, such that whoever sees the node drawn holds exactly that node's belief.

    This is what makes the defender's best response, computed on the grid, a true upper bound.
    """
    where = position(grid, beliefs)
    below = np.minimum(where.astype(np.int64), len(grid) - 2)
    low, high, share = grid[below], grid[below + 1], where - below
    sides = [((1 - share) * (1 - low), share * (1 - high)), ((1 - share) * low, share * high)]
    return np.stack([below + up / np.maximum(down + up, 1e-300) for down, up in sides], axis=-1)


@njit(cache=True)
def spread(positions: Floats, weights: Floats) -> Floats:
    """The matrix P(node | row), where row i moves to positions[i, k] with probability weights[k]."""
    nodes = len(positions)
    matrix = np.zeros((nodes, nodes))
    for row, column in np.ndindex(positions.shape):
        below = min(int(positions[row, column]), nodes - 2)
        share = positions[row, column] - below
        matrix[row, below] += weights[column] * (1 - share)
        matrix[row, below + 1] += weights[column] * share
    return matrix


def observing(arena: Arena, player: Controller, left: int) -> Floats:
    """P(next node | forecast node) as [next state, node, next node]."""
    positions = np.broadcast_to(player.successor[left, :, :-1], (len(player.beliefs), len(arena.edges), 2))
    return np.array([spread(positions[..., state].copy(), arena.tables[left, state]) for state in (0, 1)])


def moving(arena: Arena, player: Controller, left: int) -> Floats:
    """P(next node | node) over a whole step, as [defender stops, next state, node, next node]."""
    where = np.broadcast_to(player.forecast[left].T, (2, len(player.beliefs)))
    below = np.minimum(where.astype(np.int64), len(player.beliefs) - 2)
    share, state = (where - below)[..., None], np.arange(2)[:, None]
    seen = np.array([observing(arena, player, left - stopped) for stopped in (0, 1)])
    return np.asarray((1 - share) * seen[:, state, below] + share * seen[:, state, below + 1])
