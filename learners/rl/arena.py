"""Where the learners play: episodes that advance side by side, each to its end. No step is sampled and thrown away."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from gymnasium import Env
from gymnasium.spaces import Box, Discrete, flatten, flatten_space
from numba import njit
from numpy.typing import NDArray

from learners.arrays import Flags, Floats, Ints
from learners.sampling import stream

Observations = NDArray[Any]
"""One flat observation to a row."""
Actor = Callable[[Observations], Ints]


class Arena(Protocol):
    """Up to `width` episodes at once, each in a row."""

    space: Box[Any]
    actions: int
    width: int

    def reset(self, rows: Ints, seed: int, first: int) -> Observations:
        """Begin the episodes first, first + 1, ... of this seed."""

    def step(self, rows: Ints, actions: Ints) -> tuple[Observations, Floats, Flags]:
        """The observations, the rewards, and which episodes are over."""


class GymArena:
    """Gymnasium environments as an Arena. Given one, such as a live twin, it plays one episode at a time."""

    def __init__(self, envs: Sequence[Env[Any, Any]]) -> None:
        self._envs, self._space, actions = envs, envs[0].observation_space, envs[0].action_space
        space = flatten_space(self._space)
        if not isinstance(actions, Discrete) or not isinstance(space, Box):
            raise ValueError("these learners need Discrete actions, and observations of a fixed size")
        self.space, self.actions, self.width, self._first = space, int(actions.n), len(envs), int(actions.start)

    def reset(self, rows: Ints, seed: int, first: int) -> Observations:
        seeds = (stream(seed, first + n) % 2**63 for n in range(len(rows)))
        return self._flat([self._envs[row].reset(seed=each)[0] for row, each in zip(rows, seeds, strict=True)])

    def step(self, rows: Ints, actions: Ints) -> tuple[Observations, Floats, Flags]:
        moves = zip(rows.tolist(), (actions + self._first).tolist(), strict=True)
        seen, rewards, ended, cut, _ = zip(*(self._envs[row].step(action) for row, action in moves), strict=True)
        return self._flat(seen), np.array(rewards, float), np.logical_or(ended, cut)

    def _flat(self, seen: Sequence[Any]) -> Observations:
        flat = seen if isinstance(self._space, Box) else [flatten(self._space, each) for each in seen]
        return np.array(flat).reshape(len(seen), -1)


def play(
    arena: Arena, act: Actor, count: int, seed: int, first: int = 0
) -> Iterator[tuple[Ints, Observations, Ints, Floats]]:
    """For each round: which of the `count` episodes are in it, what they saw, their actions and their rewards."""
    for done in range(0, count, arena.width):
        rows = np.arange(min(arena.width, count - done))
        seen = arena.reset(rows, seed, first + done)
        while len(rows):
            actions = act(seen)
            following, rewards, over = arena.step(rows, actions)
            yield rows + done, seen, actions, rewards
            going = (~over).nonzero()[0]
            rows, seen = rows[going], following.take(going, 0)


@dataclass(frozen=True)
class Paths:
    """Whole episodes, one after the other, with a row for each step."""

    observations: Observations
    actions: Ints
    rewards: Floats
    last: Flags

    @property
    def starts(self) -> Ints:
        return np.append(0, self.last.nonzero()[0][:-1] + 1)


def record(arena: Arena, act: Actor, count: int, seed: int, first: int = 0) -> Paths:
    episodes, *columns = map(np.concatenate, zip(*play(arena, act, count, seed, first), strict=True))
    order = episodes.argsort(kind="stable")
    seen, actions, rewards = (column.take(order, 0) for column in columns)
    return Paths(seen, actions, rewards, np.diff(episodes[order], append=count) > 0)


@njit(cache=True)
def returns_to_go(rewards: Floats, last: Flags, gamma: float) -> Floats:
    returns = rewards.copy()
    for step in range(len(rewards) - 2, -1, -1):
        if not last[step]:
            returns[step] += gamma * returns[step + 1]
    return returns
