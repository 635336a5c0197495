"""The decomposition into one sub-game per server, and a sub-game's rules as tables for the simulator and the solvers.

A mode is what the defender sees of a node: 2 * (its place on its route through the zones) + (1 if out of service).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from learners.arrays import Flags, Floats, Ints
from learners.response import model
from learners.response.model import ATTACKS, COMPROMISED, DISCOVERED, HEALTHY, RESPONSES, STATES, ResponseGame
from learners.response.sensors import CAUSES

IN_SERVICE, ISOLATED, REDIRECTED, SHUT_DOWN = range(4)
STATUS_AFTER = np.array([[status] * 3 + [ISOLATED, REDIRECTED, SHUT_DOWN, IN_SERVICE] for status in range(4)])
"""[status, response]"""


class Rules(NamedTuple):
    reward: Floats
    """[mode, state, response]"""
    moves: Floats
    """[mode, response, state, attack, next state]"""
    after: Ints
    """[mode, response]: the next mode."""
    may_attack: Flags
    """[mode, attack]"""
    may_respond: Flags
    likelihood: Floats
    """[column, attack, next state]. Column 0 stands for no observation, and the bins follow."""
    gamma: float


@dataclass(frozen=True)
class SubGame:
    """All that matters about a server, so that servers which compare equal are solved once."""

    gamma: float
    service: float
    outage: float
    """What a step out of service is charged: the node's own service and that of all its descendants."""
    damage: float
    costs: tuple[float | None, ...]
    chances: tuple[float, ...]
    exposures: tuple[float, ...]
    """Along the route, or just one if they are all the same."""
    reports: tuple[int, ...]
    sensor: tuple[tuple[float, ...], ...]

    def rules(self) -> Rules:
        modes, costs = 2 * len(self.exposures), np.array([cost or 0.0 for cost in self.costs])
        reward = np.tile(self.service - costs, (modes, len(STATES), 1))
        reward[0::2, COMPROMISED] -= self.damage
        reward[1::2] -= self.outage
        chances = np.zeros((modes, len(ATTACKS)))
        chances[0::2] = np.minimum(np.outer(self.exposures, self.chances), 1)
        may_attack = np.array([np.array(self.chances) > 0, [False] * len(ATTACKS)] * len(self.exposures))
        may_attack[:, model.WAIT] = True

        attacked = np.tile(np.eye(len(STATES))[:, None], (modes, 1, len(ATTACKS), 1))
        for state, attack in ((HEALTHY, model.SCAN), (DISCOVERED, model.GUESS), (DISCOVERED, model.EXPLOIT)):
            attacked[:, state, attack, state] = 1 - chances[:, attack]
            attacked[:, state, attack, state + 1] = chances[:, attack]
        becomes = np.tile(np.arange(len(STATES)), (len(RESPONSES), 1))
        becomes[[model.RECOVER, model.SHUT_DOWN]] = becomes[model.MIGRATE, DISCOVERED] = HEALTHY
        moves = np.ascontiguousarray(np.einsum("msat,dtu->mdsau", attacked, np.eye(len(STATES))[becomes]))

        after = np.empty((modes, len(RESPONSES)), np.int64)
        for place, out in product(range(len(self.exposures)), (0, 1)):
            after[2 * place + out] = 2 * place + (STATUS_AFTER[out] != IN_SERVICE)
            after[2 * place + out, model.MIGRATE] = 2 * next_place(place, len(self.exposures)) + out
        cause = np.where(np.arange(len(STATES)) == COMPROMISED, len(CAUSES) - 1, np.arange(len(ATTACKS))[:, None])
        likelihood = np.vstack([np.ones(len(CAUSES)), np.transpose(self.sensor)])[:, cause].copy()
        may_respond = np.array([cost is not None for cost in self.costs])
        return Rules(reward, moves, after, may_attack, may_respond, likelihood, self.gamma)


def next_place(place: int, places: int) -> int:
    return place + 1 if place + 1 < places else max(places - 2, 0)


class Decomposition:
    """`kinds` are the distinct sub-games, and `kind` gives each node's, or -1 for a node that is no server."""

    def __init__(self, game: ResponseGame) -> None:
        self.game, self.paths = game, game.paths()
        self.routes = [game.route(node) for node in game.nodes]
        self.serves = np.array([node.role != "honeypot" for node in game.nodes])
        self.servers = np.flatnonzero([node.role == "server" for node in game.nodes])
        served = [node for path, serves in zip(self.paths, self.serves, strict=True) if serves for node in path]
        weights, numbers = np.bincount(served), dict[SubGame, int]()
        self.kind = np.full(len(game.nodes), -1)
        for index in self.servers:
            self.kind[index] = numbers.setdefault(self._sub_game(int(index), int(weights[index])), len(numbers))
        self.kinds = list(numbers)
        self.rules = [kind.rules() for kind in self.kinds]
        self._node_worth = game.constants.eta / (1 - game.constants.gamma)
        self.unattacked = self._node_worth * int(self.serves.sum())
        """The discounted reward of an infrastructure that nobody attacks."""

    def _sub_game(self, index: int, weight: int) -> SubGame:
        node, route = self.game.nodes[index], self.routes[index]
        given = self.game.constants.model_dump() | node.own
        eta, can = given["eta"], set(node.can) - ({"migrate"} if len(route) == 1 else set())
        exposures = tuple(self.game.zones[zone].exposure for zone in route)
        return SubGame(
            gamma=given["gamma"],
            service=eta,
            outage=eta * weight,
            damage=(1 - eta) * given["r_compromised"],
            costs=(0.0, *((1 - eta) * given[name] if name in can else None for name in RESPONSES[1:])),
            chances=(0.0, *(given[name] if name in can else 0.0 for name in ATTACKS[1:])),
            exposures=exposures if len(set(exposures)) > 1 else exposures[:1],
            reports=tuple(node.sensor.reports()),
            sensor=tuple(map(tuple, node.sensor.table().tolist())),
        )

    def members(self) -> list[list[str]]:
        """The names of each kind's servers."""
        names: list[list[str]] = [[] for _ in self.kinds]
        for index in self.servers:
            names[self.kind[index]].append(self.game.nodes[index].name)
        return names

    def by_node(self, values: Sequence[float], kind: Ints | None = None) -> Floats:
        """Each node's share of the game's value, from that of each kind."""
        kind = self.kind if kind is None else kind
        return np.where(kind < 0, self._node_worth * self.serves, np.array(values)[kind])

    def workflows(self) -> dict[str, list[int]]:
        """The nodes of each subtree of the root, by the name of its top node."""
        members: dict[str, list[int]] = {}
        for path in self.paths:
            if len(path) > 1:
                members.setdefault(self.game.nodes[path[-2]].name, []).append(path[0])
        return members


def stacked(arrays: Sequence[np.ndarray], fill: float = 0) -> np.ndarray:
    """One array for compiled code, from those of sub-games that differ in their modes and bins."""
    stack = np.full((len(arrays), *np.max([array.shape for array in arrays], axis=0)), fill, arrays[0].dtype)
    for layer, array in zip(stack, arrays, strict=True):
        layer[tuple(map(slice, array.shape))] = array
    return stack
