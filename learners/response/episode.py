"""Any defender against any attacker in any world, one step at a time."""

import numpy as np
from numpy.typing import ArrayLike

from learners.arrays import Floats, Ints
from learners.response.players import Player, choose, observe
from learners.response.sensors import SIGN
from learners.response.simulator import TOTALS, Board, episode_seeds, respond, streams
from learners.response.world import Outcome, ResponseWorld

OBSERVATION = ("discovered", "compromised", "alerts", "status", "zone", "state")


class Episodes:
    """One episode, or in a SimulatedWorld a batch of them. Its arrays are [node, episode] either way.

    Without an attacker, the world's own campaign attacks.
    """

    def __init__(self, board: Board, defender: Player, attacker: Player | None, world: ResponseWorld) -> None:
        self.board, self.defender, self.attacker, self.world = board, defender, attacker, world
        self.servers = np.flatnonzero(board.kind >= 0)
        kinds = board.kind[self.servers]
        self.possible = {"defender": board.may_respond[kinds], "attacker": board.may_attack[kinds, 0]}

    def reset(self, seed: int, index: int | Ints) -> None:
        """An episode depends on the seed and its index alone, whichever batch it is in."""
        seeds, nodes = episode_seeds(seed, np.atleast_1d(index)), len(self.board.kind)
        self.world.reset(seeds if np.ndim(index) else int(seeds[0]))  # type: ignore[arg-type]
        self._shape, self._streams = (nodes, *np.shape(index)), (streams(seeds, 1), streams(seeds, 2))
        arrays = np.zeros((9, nodes, len(seeds)), np.int64)
        self._posture, (self.states, self.alerts, self.responses, self.points, self._own_points) = np.split(arrays, [4])
        self.modes, self.statuses, _, self.zones = self._posture
        self.zones[:] = self.board.routes[:, 0, :1]
        self.totals, self.steps = np.zeros((len(TOTALS), len(seeds)), np.int64), 0

    def step(self, responses: Ints | None = None, attacks: Ints | None = None) -> tuple[Floats, Outcome]:
        """The defender's undiscounted rewards, and what happened. Moves that are given replace a player's own."""
        defender, attacker, before = self.defender, self.attacker, self.modes.copy()
        if responses is None:
            responses = choose(defender, self._streams[0], before, self.points, self.states)
        if attacks is None and attacker:
            points = self._own_points if len(attacker.after) else self.points
            attacks = choose(attacker, self._streams[1], before, points, self.states)
        rewards = respond(self.board, self.states, responses, self._posture, self.totals)
        outcome = self.world.step(
            None if attacks is None else attacks.reshape(self._shape),
            responses.reshape(self._shape),
            self.zones.reshape(self._shape).copy(),
        )
        self.states, self.alerts = (
            np.asarray(a, np.int64).reshape(before.shape) for a in (outcome.state, outcome.alerts)
        )
        self.responses, self.steps = responses, self.steps + 1
        seen = before, responses, self.modes, self.alerts if outcome.complete else np.full_like(before, -1), self.states
        observe(defender, self._streams[0], *seen, self.points)
        if attacker and len(attacker.after):
            observe(attacker, self._streams[1], *seen, self._own_points)
        return rewards, outcome

    def observation(self, side: str) -> Floats:
        """[episode, server, OBSERVATION], for a user's agent. Only the attacker gets the state."""
        seen, counts = np.empty((*self.modes.shape, len(OBSERVATION))), self.alerts % SIGN
        seen[..., :2] = self.defender.grid[self.points, 1:]
        seen[..., 2], seen[..., 3], seen[..., 4], seen[..., 5] = counts, self.statuses, self.zones, self.states
        return seen[self.servers, :, : len(OBSERVATION) - (side == "defender")].swapaxes(0, 1)

    def moves(self, side: str, action: ArrayLike) -> Ints:
        """For `step`, from such an agent's action [episode, server]. A move that is not possible counts as waiting."""
        chosen, possible, moves = np.atleast_2d(action), self.possible[side], np.zeros_like(self.modes)
        shaped = chosen.shape == (moves.shape[1], len(possible)) and chosen.dtype.kind in "iu"
        if not shaped or chosen.min() < 0 or chosen.max() >= possible.shape[1]:
            raise ValueError(f"the {side} needs a move from 0 to {possible.shape[1] - 1} for each server")
        moves[self.servers] = (chosen * possible[np.arange(len(possible)), chosen]).T
        return np.asarray(moves)
