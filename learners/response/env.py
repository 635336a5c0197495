"""The response game for Gymnasium and PettingZoo. Importing this module registers `twin/ResponseDefender-v0` and
`twin/ResponseAttacker-v0`, single and vector."""

from os import PathLike
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, MultiDiscrete

from learners.arrays import Flags, Floats, Ints
from learners.environments import (
    SIDES,
    Info,
    Numbering,
    Parallel,
    Space,
    Vector,
    check_running,
    check_side,
    read_file,
    register,
)
from learners.observations import MAX_ALERTS
from learners.response import players
from learners.response.baselines import BASELINES, baseline
from learners.response.dfsp import Method
from learners.response.episode import OBSERVATION, Episodes
from learners.response.model import ATTACKS, RESPONSES, Node, ResponseGame, Zone
from learners.response.rules import SHUT_DOWN, Decomposition
from learners.response.sensors import EXAMPLE
from learners.response.simulator import SimulatedWorld, board_of
from learners.response.strategy import Strategy
from learners.response.world import ResponseWorld

Source = ResponseGame | Strategy | str | PathLike[str]
TWO_SERVERS = ResponseGame(
    zones=[Zone(name="front"), Zone(name="back")],
    nodes=[
        Node(name="gateway", role="gateway"),
        Node(name="web", parent="gateway", zone="front", sensor=EXAMPLE),
        Node(name="database", parent="gateway", zone="back", sensor=EXAMPLE),
    ],
)


class _Seat:
    """What the three kinds of environment share. Their arrays hold the servers alone."""

    def __init__(
        self,
        game: Source = TWO_SERVERS,
        opponent: str = "learned",
        horizon: int = 100,
        world: ResponseWorld | None = None,
    ) -> None:
        if isinstance(game, str | PathLike):
            game = read_file(game, Strategy)
        profile = game.profile() if isinstance(game, Strategy) else Method().solve(Decomposition(game)).profile()
        parts, board = profile.parts, board_of(profile.parts)
        defender = players.defender(baseline(opponent, parts.game) if opponent in BASELINES else profile)
        attacker = None if opponent == "campaign" else players.attacker(profile)
        self.episodes = Episodes(board, defender, attacker, world or SimulatedWorld(board))
        self.horizon, self.begun, self._numbering = horizon, False, Numbering()
        self.names = [parts.game.nodes[node].name for node in parts.servers]
        self._highest = np.array([1, 1, MAX_ALERTS, SHUT_DOWN, len(parts.game.zones), 2], np.float64)

    def spaces(self, side: str) -> tuple[Space, Space]:
        highest = np.tile(self._highest[: len(OBSERVATION) - (side == "defender")], (len(self.names), 1))
        moves = len(RESPONSES if side == "defender" else ATTACKS)
        return Box(0, highest, dtype=np.float64), MultiDiscrete([moves] * len(self.names))

    def reset(self, seed: int | None, count: int | None = None) -> None:
        seed, first = self._numbering.take(seed, count or 1)
        self.episodes.reset(seed, first + np.arange(count) if count else first)
        self.begun = True

    @property
    def over(self) -> bool:
        return not self.begun or self.episodes.steps >= self.horizon

    def step(self, **actions: Any) -> tuple[Floats, Info]:
        check_running(not self.over)
        moves = {side: self.episodes.moves(side, action) for side, action in actions.items()}
        rewards, outcome = self.episodes.step(moves.get("defender"), moves.get("attacker"))
        return rewards, {"complete": outcome.complete}


def _seat(side: str, opponent: str, arguments: Info) -> _Seat:
    known = {"defender": ("learned", "campaign"), "attacker": ("learned", *BASELINES)}
    check_side(side)
    if opponent not in known[side]:
        raise ValueError(f"the {side}'s opponent is one of {', '.join(known[side])}, not {opponent!r}")
    return _Seat(opponent=opponent, **arguments)


class ResponseEnv(gymnasium.Env[Floats, Ints]):
    """One side of the response game. `game` is a strategy or its file, or a ResponseGame, which is then solved.

    ## Spaces
    An action is an index into RESPONSES or ATTACKS for each server, in the order of `servers`. A move that `possible`
    rules out counts as waiting. The observation has a row for each server: the defender's belief that it is discovered
    and that it is compromised, its alerts, its status and its zone, and for the attacker also its state.

    ## Start
    Every node is healthy, in service and at home.

    ## Rewards
    The game's joint reward, not discounted, so train with the game's gamma. The attacker gets the negative.

    ## End
    Truncated after `horizon` steps.

    ## Opponents
    "learned". Against the attacker also a baseline's name, and against the defender in a live `world` "campaign".
    """

    def __init__(
        self, side: str = "defender", opponent: str = "learned", render_mode: None = None, **arguments: Any
    ) -> None:
        self._seat, self._side = _seat(side, opponent, arguments), side
        self.observation_space, self.action_space = self._seat.spaces(side)
        self.servers, self.possible = self._seat.names, self._seat.episodes.possible[side]

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        self._seat.reset(seed)
        return self._seat.episodes.observation(self._side)[0], {"complete": True}

    def step(self, action: Ints) -> tuple[Floats, float, bool, bool, Info]:
        rewards, info = self._seat.step(**{self._side: action})
        seen = self._seat.episodes.observation(self._side)[0]
        return seen, SIDES[self._side] * rewards[0], False, self._seat.over, info


class ResponseVectorEnv(Vector[Floats]):
    """Many simulated ResponseEnvs in one compiled call. They end together, and the next step resets them."""

    def __init__(
        self,
        num_envs: int = 1,
        side: str = "defender",
        opponent: str = "learned",
        game: Source = TWO_SERVERS,
        horizon: int = 100,
        render_mode: None = None,
    ) -> None:
        self._seat, self._side = _seat(side, opponent, {"game": game, "horizon": horizon}), side
        super().__init__(num_envs, *self._seat.spaces(side))

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        self._seat.reset(seed, self.num_envs)
        return self._seat.episodes.observation(self._side), {}

    def step(self, actions: Ints) -> tuple[Floats, Floats, Flags, Flags, Info]:
        if self._seat.begun and self._seat.over:
            self._seat.reset(None, self.num_envs)
            rewards = np.zeros(self.num_envs)
        else:
            rewards = SIDES[self._side] * self._seat.step(**{self._side: actions})[0]
        over = np.full(self.num_envs, self._seat.over)
        return self._seat.episodes.observation(self._side), rewards, np.zeros_like(over), over, {}


class ResponseParallelEnv(Parallel):
    """Both sides of ResponseEnv, for PettingZoo. The beliefs come from a filter that assumes the learned attacker."""

    def __init__(self, render_mode: None = None, **arguments: Any) -> None:
        self._seat = _seat("defender", "learned", arguments)
        super().__init__("response", {side: self._seat.spaces(side) for side in SIDES})

    def begin(self, seed: int | None) -> Info:
        self._seat.reset(seed)
        return {"complete": True}

    def advance(self, defend: Any, attack: Any) -> tuple[float, bool, bool, Info]:
        rewards, info = self._seat.step(defender=defend, attacker=attack)
        return rewards[0], False, self._seat.over, info

    def observe(self, side: str) -> Any:
        return self._seat.episodes.observation(side)[0]


register("Response", ResponseEnv, ResponseVectorEnv, sides=True)
