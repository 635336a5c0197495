"""The compiled simulator and the game's true, joint reward. Arrays of play are [node, episode]."""

from typing import NamedTuple

import numpy as np
from numba import njit

from learners.arrays import Flags, Floats, Ints
from learners.response.model import COMPROMISED, HEALTHY, MIGRATE, WAIT
from learners.response.rules import IN_SERVICE, REDIRECTED, STATUS_AFTER, Decomposition, next_place, stacked
from learners.response.world import Outcome
from learners.sampling import stream, uniform

TOTALS = ("compromised", "unserved", "responses")
"""Counted in each step: compromised servers in service, nodes cut off from the gateway, and responses taken."""


class Board(NamedTuple):
    """The `Rules` of all kinds, stacked, and the tree."""

    kind: Ints
    reward: Floats
    moves: Floats
    after: Ints
    may_attack: Flags
    may_respond: Flags
    likelihood: Floats
    reports: Ints
    downwards: Ints
    """Rows of a node and its parent, with parents first. A root is its own parent."""
    service: Floats
    routes: Ints
    """[node, place]: the zone, and the place that follows a migration."""


def board_of(parts: Decomposition) -> Board:
    tables = [stacked(arrays) for arrays in list(zip(*parts.rules, strict=True))[:-1]]
    reports = stacked([np.array(kind.reports) for kind in parts.kinds])
    downwards = np.array([(path * 2)[:2] for path in sorted(parts.paths, key=len)])
    routes = [np.array([(zone, next_place(at, len(way))) for at, zone in enumerate(way)]) for way in parts.routes]
    return Board._make(
        [parts.kind, *tables, reports, downwards, parts.game.constants.eta * parts.serves, stacked(routes)]
    )


class SimulatedWorld:
    """A `ResponseWorld`. Given an array of seeds, it plays that many episodes at once. It has no clients."""

    def __init__(self, board: Board) -> None:
        self._board, self._none = board, np.zeros_like(board.kind)

    def reset(self, seed: int | Ints) -> None:
        self._streams = streams(np.atleast_1d(seed), 0)
        self._hidden = np.zeros((3, len(self._board.kind), len(self._streams)), np.int64)

    def step(self, attacks: Ints | None, responses: Ints, zones: Ints) -> Outcome:
        if attacks is None:
            raise ValueError("the simulator has no campaign of its own")
        moves = attacks.reshape(len(attacks), -1), responses.reshape(len(responses), -1)
        alerts, state, made = _step(self._board, self._streams, self._hidden, *moves).reshape(3, *responses.shape)
        return Outcome(alerts, state, made, self._none, self._none)


@njit(cache=True)
def streams(seeds: Ints, purpose: int) -> Ints:
    return np.array([stream(seed, purpose) for seed in seeds])


@njit(cache=True)
def episode_seeds(seed: int, indices: Ints) -> Ints:
    return np.array([stream(seed, index) & (2**63 - 1) for index in indices])


@njit(cache=True, nogil=True)
def _step(board: Board, streams: Ints, hidden: Ints, attacks: Ints, responses: Ints) -> Ints:
    """Every server takes two draws in every step, so that all defenders meet the same luck."""
    kinds, _, moves, after, may_attack, _, likelihood, reports = board[:8]
    seen = np.zeros_like(hidden)
    for node, kind in enumerate(kinds):
        for episode in range(len(streams) if kind >= 0 else 0):
            state, mode, status = hidden[0, node, episode], hidden[1, node, episode], hidden[2, node, episode]
            attack, response = attacks[node, episode], responses[node, episode]
            attack *= may_attack[kind, 0, attack] & ((status == IN_SERVICE) | (status == REDIRECTED))
            streams[episode], u = uniform(streams[episode])
            row = kind, mode, response, state, attack
            state = (u >= moves[(*row, HEALTHY)]) + (u >= 1 - moves[(*row, COMPROMISED)])
            then = STATUS_AFTER[status, response]
            streams[episode], u = uniform(streams[episode])
            if then == IN_SERVICE or then == status == REDIRECTED:
                heard, source, found = attack if then == status else WAIT, state if then == IN_SERVICE else HEALTHY, 0
                for column in range(1, likelihood.shape[1] - 1):
                    u -= likelihood[kind, column, heard, source]
                    found += u >= 0
                seen[0, node, episode] = reports[kind, found]
            seen[1, node, episode], seen[2, node, episode] = state, attack
            hidden[0, node, episode], hidden[1, node, episode] = state, after[kind, mode, response]
            hidden[2, node, episode] = then
    return seen


@njit(cache=True, nogil=True)
def respond(board: Board, states: Ints, responses: Ints, posture: Ints, totals: Ints) -> Floats:
    """The rewards of a step. Moves on `posture`, which is [mode, status, place, zone], and adds to the TOTALS."""
    rewards, reached = np.zeros(states.shape[1]), np.ones(states.shape, np.bool_)
    reward, after, routes = board.reward, board.after, board.routes
    for node, parent in board.downwards:
        kind, service = board.kind[node], board.service[node]
        for episode in range(len(rewards)):
            reached[node, episode] = reached[parent, episode] & (posture[1, node, episode] == IN_SERVICE)
            rewards[episode] += service * reached[node, episode]
            totals[1, episode] += not reached[node, episode]
        for episode in range(len(rewards) if kind >= 0 else 0):
            status, response = posture[1, node, episode], responses[node, episode]
            exposed = states[node, episode] if status == IN_SERVICE else HEALTHY
            rewards[episode] += reward[kind, 0, exposed, response] - service
            totals[0, episode] += exposed == COMPROMISED
            totals[2, episode] += response != WAIT
            posture[0, node, episode] = after[kind, posture[0, node, episode], response]
            posture[1, node, episode] = STATUS_AFTER[status, response]
            if response == MIGRATE:
                place = posture[2, node, episode] = routes[node, posture[2, node, episode], 1]
                posture[3, node, episode] = routes[node, place, 0]
    return rewards
