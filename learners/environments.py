"""What the problems' environments for Gymnasium and PettingZoo share."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from pettingzoo import ParallelEnv
from pydantic import TypeAdapter

from learners.arrays import Ints
from learners.strategy_file import tables_as_text

Info = dict[str, Any]
Space = gymnasium.Space[Any]
SIDES = {"defender": 1.0, "attacker": -1.0}
"""What each side gets of the defender's reward."""


class Numbering:
    """Numbers the episodes since the last seed, as `twin evaluate --seed` does."""

    def __init__(self) -> None:
        self._seed, self._next = secrets.randbits(63), 0

    def take(self, seed: int | None, count: int = 1) -> tuple[int, int]:
        """The seed in force, and the number of the first of so many new episodes."""
        if seed is not None:
            self._seed, self._next = seed % 2**63, 0
        self._next += count
        return self._seed, self._next - count


class Vector[Observation](VectorEnv[Observation, Ints, Any]):
    """Many simulated environments, of which a finished one is reset by the next step."""

    metadata: ClassVar[Info] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(self, num_envs: int, observations: Space, actions: Space) -> None:
        self.num_envs, self.single_observation_space, self.single_action_space = num_envs, observations, actions
        self.observation_space, self.action_space = batch_space(observations, num_envs), batch_space(actions, num_envs)


class Parallel(ParallelEnv, ABC):  # type: ignore[misc]
    """A zero-sum game in which both SIDES move at once. `spaces` are each side's observations and actions."""

    render_mode = None

    def __init__(self, name: str, spaces: Mapping[str, tuple[Space, Space]]) -> None:
        self.metadata = {"name": f"twin_{name}_v0", "render_modes": []}
        self.possible_agents, self.agents = list(SIDES), list[str]()
        self.observation_spaces, self.action_spaces = ({side: spaces[side][n] for side in SIDES} for n in (0, 1))

    def observation_space(self, agent: str) -> Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[Info, Info]:
        info, self.agents = self.begin(seed), list(SIDES)
        return {side: self.observe(side) for side in SIDES}, {side: dict(info) for side in SIDES}

    def step(self, actions: Info) -> tuple[Info, Info, Info, Info, Info]:
        check_running(bool(self.agents))
        reward, terminated, truncated, info = self.advance(*map(actions.get, SIDES))
        self.agents = [] if terminated or truncated else self.agents
        return (
            {side: self.observe(side) for side in SIDES},
            {side: sign * reward for side, sign in SIDES.items()},
            dict.fromkeys(SIDES, terminated),
            dict.fromkeys(SIDES, truncated),
            {side: dict(info) for side in SIDES},
        )

    @abstractmethod
    def begin(self, seed: int | None) -> Info: ...

    @abstractmethod
    def advance(self, defend: Any, attack: Any) -> tuple[float, bool, bool, Info]:
        """The defender's reward, and whether the episode is terminated or truncated."""

    @abstractmethod
    def observe(self, side: str) -> Any: ...


def check_running(running: bool) -> None:
    if not running:
        raise gymnasium.error.ResetNeeded("no episode is running; call reset()")


def check_side(side: str) -> None:
    if side not in SIDES:
        raise ValueError(f"side is defender or attacker, not {side!r}")


def read_file[Stored](path: str | PathLike[str], kind: type[Stored]) -> Stored:
    return TypeAdapter(kind).validate_json(tables_as_text(Path(path).read_text(encoding="utf-8-sig")))


def register(name: str, single: type, vector: type, sides: bool = False) -> None:
    """As twin/NAME-v0, or with `sides` as twin/NAMEDefender-v0 and twin/NAMEAttacker-v0."""
    one, many = (f"{kind.__module__}:{kind.__name__}" for kind in (single, vector))
    for side in SIDES if sides else [""]:
        kwargs = {"side": side} if side else {}
        gymnasium.register(f"twin/{name}{side.title()}-v0", one, vector_entry_point=many, kwargs=kwargs)
