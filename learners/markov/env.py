"""The game for Gymnasium and PettingZoo. Importing this module registers `twin/MarkovAttacker-v0` and
`twin/MarkovDefender-v0`, single and vector."""

from operator import index
from os import PathLike
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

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
from learners.markov.boards import Boards, Views
from learners.markov.game import GAMES, Game, Side
from learners.markov.matches import OTHER, Matches
from learners.markov.priors import PLAYERS
from learners.markov.strategy import Strategy, seat
from learners.rl.policy import Policy

Opponent = Policy | str | PathLike[str] | None
_ONLY = np.arange(1)


class MarkovEnv(gymnasium.Env[Views, np.int64]):
    """One side of a `game`: "env1", "env2" or a Game. Keywords beyond those named change its fields.

    ## Spaces
    See `learners.markov.boards`. Every action is allowed in every state.

    ## Start
    After `reset(seed=s)` the episodes are those of `twin evaluate --seed s`.

    ## Rewards
    The attacker gets 1 for a win, -1 for any other end, and `breach_reward` for each node before the last layer.
    The defender gets the negative.

    ## End
    Terminated when the last layer falls or an attack is detected. Truncated after `rounds`.

    ## Opponents
    A scripted player's name, a strategy file or a Policy. By default the minimal defender or the maximal attacker.
    """

    def __init__(self, side: Side = "attacker", game: Game | str = "env1", opponent: Opponent = None, **changes: Any):
        self._matches = _matches(side, _game(game, changes), opponent, 1)
        self.observation_space, self.action_space = self._matches.space, Discrete(self._matches.actions)
        self._action, self._view, self._numbering, self._over = _ONLY.copy(), self._matches.views[0], Numbering(), True

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Views, Info]:
        super().reset(seed=seed)
        self._over = False
        return self._matches.reset(_ONLY, *self._numbering.take(seed))[0], {}

    def step(self, action: np.int64) -> tuple[Views, float, bool, bool, Info]:
        check_running(not self._over)
        matches, boards = self._matches, self._matches.boards
        self._action[0] = _checked(action, matches.actions)
        matches.advance(_ONLY, self._action)
        terminated, truncated = boards.decided.item(), boards.cut.item()
        self._over = terminated or truncated
        return self._view.copy(), matches.sign * boards.rewards.item(), terminated, truncated, {}


class MarkovVectorEnv(Vector[Views]):
    """Many MarkovEnvs in one compiled call. A finished one is reset by the next step."""

    def __init__(
        self,
        num_envs: int = 1,
        side: Side = "attacker",
        game: Game | str = "env1",
        opponent: Opponent = None,
        **changes: Any,
    ) -> None:
        self._matches = _matches(side, _game(game, changes), opponent, num_envs)
        super().__init__(num_envs, self._matches.space, Discrete(self._matches.actions))
        self._rows, self._running = np.arange(num_envs), False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Views, Info]:
        super().reset(seed=seed)
        self._running = True
        drawn = int(self.np_random.integers(2**63)) if seed is None else seed % 2**63
        return self._matches.reset(self._rows, drawn, 0), {}

    def step(self, actions: Ints) -> tuple[Views, Floats, Flags, Flags, Info]:
        check_running(self._running)
        actions, count = np.asarray(actions), self._matches.actions
        if actions.shape != self._rows.shape or actions.dtype.kind not in "iu":
            raise ValueError(f"expected {self.num_envs} actions, each a whole number")
        _checked(actions.min(), count), _checked(actions.max(), count)
        matches, boards = self._matches, self._matches.boards
        matches.advance(self._rows, np.ascontiguousarray(actions, np.int64))
        return matches.views.copy(), matches.sign * boards.rewards, boards.decided.copy(), boards.cut.copy(), {}


class MarkovParallelEnv(Parallel):
    """Both sides of MarkovEnv, for PettingZoo."""

    def __init__(self, game: Game | str = "env1", **changes: Any) -> None:
        boards = self._boards = Boards(_game(game, changes), 1)
        self._numbering = Numbering()
        super().__init__("markov", {side: (boards.spaces[side], Discrete(boards.actions[side])) for side in SIDES})

    def begin(self, seed: int | None) -> Info:
        self._boards.reset(_ONLY, *self._numbering.take(seed))
        return {}

    def advance(self, defend: Any, attack: Any) -> tuple[float, bool, bool, Info]:
        boards, moves = self._boards, zip((defend, attack), SIDES, strict=True)
        boards.step(_ONLY, *(np.array([_checked(move, boards.actions[side])]) for move, side in moves))
        return -boards.rewards.item(), boards.decided.item(), boards.cut.item(), {}

    def observe(self, side: str) -> Views:
        return np.array(self._boards.views[side][0])


def _game(game: Game | str, changes: Info) -> Game:
    if not isinstance(game, Game) and game not in GAMES:
        raise ValueError(f"a game is env1, env2 or a Game, not {game!r}; twin.training.markov.read_game reads a file")
    if changes.pop("render_mode", None):  # Gymnasium's tools pass it to every environment.
        raise ValueError("the game has no render modes")
    return Game(**dict(game if isinstance(game, Game) else GAMES[game]) | changes)


def _matches(side: Side, game: Game, opponent: Opponent, width: int) -> Matches:
    check_side(side)
    if isinstance(opponent, PathLike | str) and opponent not in PLAYERS[OTHER[side]]:
        opponent = seat(read_file(opponent, Strategy).against(side), game, OTHER[side])
    return Matches(game, side, seat(opponent, game, OTHER[side]) if isinstance(opponent, str) else opponent, width)


def _checked(action: Any, count: int) -> int:
    if not (hasattr(action, "__index__") and 0 <= index(action) < count):
        raise ValueError(f"an action is a whole number from 0 to {count - 1}, not {action!r}")
    return index(action)


register("Markov", MarkovEnv, MarkovVectorEnv, sides=True)
