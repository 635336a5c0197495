"""Exact best responses by dynamic programming, and with them exploitability."""

from dataclasses import dataclass

import numpy as np

from learners.arrays import Floats
from learners.game.controllers import Controller, Pair, moving, watcher
from learners.game.model import Arena
from learners.grids import optimal_stopping


@dataclass(frozen=True)
class Exploit:
    """The attacker's best response to one defender. It sees the defender's node, but not its next coin."""

    attacker: Controller
    values: Floats
    """[stops left, node, intrusion]: the defender's expected return."""
    ahead: Floats
    """[stops left, node, defender stops, next state]: the mean of `values` in the next step, if there is one."""

    @property
    def value(self) -> float:
        """What the defender is guaranteed against any attacker."""
        return float(self.values[-1, 0, 0])


@dataclass(frozen=True)
class Bounds:
    lower: float
    """What the defender is guaranteed."""
    upper: float
    """The most that any defender earns against the attacker."""

    @property
    def exploitability(self) -> float:
        """What the two players together gain by deviating alone: 0 at an equilibrium."""
        return max(self.upper - self.lower, 0.0)


def bounds(arena: Arena, pair: Pair) -> Bounds:
    return Bounds(exploit(arena, pair.defender(arena)).value, best_defence(arena, pair.attacker(arena)))


def exploit(arena: Arena, defender: Controller) -> Exploit:
    shape = arena.stops + 1, len(defender.beliefs), 2
    values, attack, ahead = np.zeros(shape), np.zeros(shape), np.zeros((*shape, 2))
    for left in range(1, arena.stops + 1):
        moves, choice = moving(arena, defender, left), _choice(defender.stop[left, :, 0])
        ahead[left, :, 1] = np.einsum("snm,ms->ns", moves[1], values[left - 1])
        # An intrusion never turns quiet again, so it is solved first.
        for state in (1, 0):
            reward = choice @ arena.reward[left, state].T
            flow = choice[:, None] * arena.survival[left, state]
            stopping = reward[:, 1] + (flow[:, 1] * ahead[left, :, :, 1]).sum(axis=1)
            waiting = reward[:, 0] + flow[:, 0, 1] * ahead[left, :, 1, state]
            gain, waits = optimal_stopping(flow[:, 0, :1] * moves[0, state], -waiting, -stopping)
            values[left, :, state], attack[left, :, state] = -gain, ~waits
            ahead[left, :, 0, state] = moves[0, state] @ -gain
    return Exploit(watcher(attack), values, ahead)


def best_defence(arena: Arena, attacker: Controller) -> float:
    """The most that a defender earns against a `filtering_attacker`, even one that is shown the attacker's node."""
    flows, values = arena.flows(attacker.beliefs, attacker.stop), np.zeros(len(attacker.beliefs))
    for left in range(1, arena.stops + 1):
        reward = np.einsum(
            "ns,nsa,sad->dn", _choice(attacker.beliefs), _choice(attacker.stop[left]), arena.reward[left]
        )
        moves = np.einsum("nds,dsnm->dnm", flows[left], moving(arena, attacker, left))
        values, _ = optimal_stopping(moves[0], reward[0], reward[1] + moves[1] @ values)
    return float(values[0])


def occupancy(arena: Arena, defender: Controller, attack: Floats) -> Floats:
    """The expected number of steps in each [stops left, node, intrusion], against `watcher(attack)`."""
    visits = np.zeros(attack.shape)
    visits[-1, 0, 0] = 1
    for left in range(arena.stops, 0, -1):
        moves, choice = moving(arena, defender, left), _choice(defender.stop[left, :, 0])
        flow = np.einsum("nd,nsa,sad->sadn", choice, _choice(attack[left]), arena.survival[left])
        for state in (0, 1):
            staying = flow[state, 0, 0, :, None] * moves[0, state]
            here = visits[left, :, state] = np.linalg.solve(np.eye(len(staying)) - staying.T, visits[left, :, state])
            visits[left - 1, :, state] += (here * flow[state, 0, 1]) @ moves[1, state]
            for stopped in (0, 1):
                visits[left - stopped, :, 1] += (here * flow[state, 1, stopped]) @ moves[stopped, 1]
    return visits


def _choice(stop: Floats) -> Floats:
    return np.stack([1 - stop, stop], axis=-1)
