"""The game for Gymnasium and PettingZoo. Importing this module registers `twin/GameDefender-v0` and
`twin/GameAttacker-v0`, single and vector."""

from os import PathLike
from typing import Annotated, Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field

from learners.arrays import Flags, Floats, Ints
from learners.environments import (
    SIDES,
    Info,
    Numbering,
    Parallel,
    Vector,
    check_running,
    check_side,
    read_file,
    register,
)
from learners.game.controllers import watcher
from learners.game.episode import OBSERVATION, Episode
from learners.game.model import Arena, Game
from learners.game.players import USUAL_RATE, Attacker, Defender, game_of, onlooker, seat_attacker, seat_defender
from learners.game.simulator import OWN_CHOICE, Batch, Table
from learners.game.strategy import Strategy
from learners.observations import MAX_ALERTS
from learners.simulated import SimulatedWorld
from learners.stopping.env import EXAMPLE, ModelSource, are_stops, is_stop, model_of
from learners.stopping.strategy import Strategy as StoppingStrategy
from learners.world import World

Opponent = Attacker | Defender | str | PathLike[str]
_SEEN = {"defender": len(OBSERVATION) - 1, "attacker": len(OBSERVATION)}
_FILE: Any = Annotated[Strategy | StoppingStrategy, Field(discriminator="problem")]


class GameEnv(gymnasium.Env[Floats, np.int64]):
    """One side of the stopping game against a fixed `opponent`. Keywords beyond those named set the Game.

    ## Spaces
    Action 0 continues and 1 stops; the attacker's first stop starts the intrusion and its second aborts it. The
    observation is [belief, stops left, weighted alerts, complete, step], and for the attacker also [intrusion].

    ## Start
    Quiet, with belief 0. After `reset(seed=s)` the episodes are those of `twin evaluate --seed s`.

    ## Rewards
    The defender gets r_false / stops left for a stop while quiet. While an intrusion goes on it gets
    r_stop / stops left for a stop, and otherwise r_intrusion. The attacker gets the negative.

    ## End
    An abort, a prevention or the last stop. Also, in place of a discount, chance: 1 - gamma in every step.

    ## Opponents
    "equilibrium", or a strategy or its file, which also gives the default model and game. Against the defender also a
    rate (the default, 0.05); against the attacker also "any-alert" (the default). `world` is as in StoppingEnv.
    """

    def __init__(
        self,
        side: str = "defender",
        opponent: Opponent | None = None,
        model: ModelSource | None = None,
        world: World | None = None,
        render_mode: None = None,
        **parameters: Any,
    ) -> None:
        table = _seat(side, opponent, model, parameters)
        self.action_space, self.observation_space = Discrete(2), _observation_space(side, table)
        self.episode = Episode(table, world or SimulatedWorld(table.arena.model))
        self._defending, self._seen, self._sign = side == "defender", _SEEN[side], SIDES[side]
        self._numbering = Numbering()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        self.episode.reset(*self._numbering.take(seed))
        return self.episode.observation()[: self._seen], {"complete": True, "late": False}

    def step(self, action: np.int64) -> tuple[Floats, float, bool, bool, Info]:
        actions = (is_stop(action), OWN_CHOICE) if self._defending else (OWN_CHOICE, is_stop(action))
        reward, info = _advance(self.episode, *actions)
        return self.episode.observation()[: self._seen], self._sign * reward, self.episode.over, False, info

    def close(self) -> None:
        self.episode.world.close()


class GameVectorEnv(Vector[Floats]):
    """Many simulated GameEnvs in one compiled call. A finished one is reset by the next step."""

    def __init__(
        self,
        num_envs: int = 1,
        side: str = "defender",
        opponent: Opponent | None = None,
        model: ModelSource | None = None,
        render_mode: None = None,
        **parameters: Any,
    ) -> None:
        self._side, self._table = side, _seat(side, opponent, model, parameters)
        super().__init__(num_envs, _observation_space(side, self._table), Discrete(2))
        self._opponent = np.full(num_envs, OWN_CHOICE)
        self._batch: Batch | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        if seed is not None or self._batch is None:
            self._batch = Batch(self._table, self.num_envs, (self.np_random_seed or 0) % 2**63)
        else:
            self._batch.restart()
        return self._batch.observations[:, : _SEEN[self._side]].copy(), {}

    def step(self, actions: Ints) -> tuple[Floats, Floats, Flags, Flags, Info]:
        if (batch := self._batch) is None:
            raise gymnasium.error.ResetNeeded("call reset() first")
        own = are_stops(actions, self.num_envs).astype(np.int64)
        rewards = batch.step(own, self._opponent) if self._side == "defender" else -batch.step(self._opponent, own)
        seen = batch.observations[:, : _SEEN[self._side]].copy()
        return seen, rewards, batch.over.copy(), np.zeros_like(batch.over), {}


class GameParallelEnv(Parallel):
    """Both sides of GameEnv, for PettingZoo. The belief is that of a filter which `assumes` some attacker."""

    def __init__(self, assumes: Opponent | None = None, **arguments: Any) -> None:
        self._env = GameEnv("defender", assumes, **arguments)
        table = self._env.episode.table
        super().__init__("game", {side: (_observation_space(side, table), Discrete(2)) for side in _SEEN})

    def begin(self, seed: int | None) -> Info:
        return self._env.reset(seed=seed)[1]

    def advance(self, defend: Any, attack: Any) -> tuple[float, bool, bool, Info]:
        reward, info = _advance(self._env.episode, is_stop(defend), is_stop(attack))
        return reward, self._env.episode.over, False, info

    def observe(self, side: str) -> Floats:
        # A slice would share its memory with the attacker's view of the state.
        return self._env.episode.observation()[: _SEEN[side]].copy()

    def close(self) -> None:
        self._env.close()


def _seat(side: str, opponent: Any, model: ModelSource | None, parameters: Info) -> Table:
    check_side(side)
    if isinstance(opponent, str | PathLike) and opponent not in ("equilibrium", "any-alert"):
        opponent = read_file(opponent, _FILE)
    if isinstance(opponent, Strategy | StoppingStrategy):
        model, parameters = model or opponent.model, game_of(opponent) | parameters
    game, observations = Game(**parameters), model_of(model or EXAMPLE)
    if side == "attacker":
        if isinstance(opponent, int | float):
            raise ValueError("a rate is an attacker, and this opponent has to defend")
        arena, defender = seat_defender(game, observations, opponent or "any-alert")
        return Table(arena, defender, watcher(np.zeros((*defender.stop.shape[:2], 2))))
    if isinstance(opponent, StoppingStrategy) or opponent == "any-alert":
        raise ValueError("that is a defender, and this opponent has to attack")
    arena = Arena(game, observations)
    attacker = seat_attacker(arena, USUAL_RATE if opponent is None else opponent)
    return Table(arena, onlooker(arena, attacker), attacker)


def _advance(episode: Episode, defend: int, attack: int) -> tuple[float, Info]:
    check_running(not episode.over)
    reward, _, _ = episode.step(int(defend), int(attack))
    reading, unread = episode.reading, episode.over
    return reward, {"complete": unread or reading.complete, "late": not unread and reading.late}


def _observation_space(side: str, table: Table) -> gymnasium.Space[Any]:
    highest = np.array([1, table.arena.stops, MAX_ALERTS, 1, 2**53, 1], np.float64)
    return Box(0, highest[: _SEEN[side]], dtype=np.float64)


register("Game", GameEnv, GameVectorEnv, sides=True)
