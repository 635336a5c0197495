"""What a learner is given: a prior, and the only way to episodes, which counts them."""

from abc import abstractmethod
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from learners.arrays import Floats, Ints
from learners.observations import Record
from learners.rl.arena import Actor, Arena, Observations, Paths, record
lazy from learners.rl.network import Network
lazy from learners.rl.table import Table

Guess = Callable[[Observations], ArrayLike]


class Prior(Record):
    mean: float | list[float] | Guess | None = None
    """What each action is thought to be worth: a number, one per action, or a function that gives a row of them for
    each row of observations. The tables start from it. The policy gradients take it as a reward that fades."""
    variance: float = Field(1, ge=1e-9, le=1e9)
    """With alpha and beta, the Normal-Gamma prior of bql. The mean weighs as much as 1 / variance returns."""
    alpha: float = Field(2, ge=0.05, le=1e9)
    beta: float = Field(0.05, ge=1e-9, le=1e9)
    strength: float = Field(1000, gt=0, le=1e18)
    """After n episodes, the share of `mean` in a policy gradient's rewards is strength / (strength + n)."""

    def means(self, observations: Observations, actions: int) -> Floats:
        given = self.mean(observations) if callable(self.mean) else self.mean or 0
        try:
            means = np.broadcast_to(np.asarray(given, float), (len(observations), actions))
        except TypeError, ValueError:
            raise ValueError(f"the prior's mean must be a number, or one for each of the {actions} actions") from None
        if not np.abs(means).max() <= 1e9:
            raise ValueError("the prior's mean must lie between -1e9 and 1e9")
        return means


class Run:
    def __init__(self, arena: Arena, prior: Prior, budget: int, seed: int) -> None:
        self.arena, self.prior, self.budget = arena, prior, budget
        self.random = np.random.default_rng(seed)
        self.seed = int(self.random.integers(2**63))
        """Of the episodes. It is drawn, so that an evaluation with the run's own seed meets other ones."""
        self.episodes = self.steps = 0

    def batches(self, act: Actor, size: int) -> Iterator[Paths]:
        while count := min(size, self.budget - self.episodes):
            paths = record(self.arena, act, count, self.seed, self.episodes)
            self.episodes, self.steps = self.episodes + count, self.steps + len(paths.actions)
            yield paths

    def blend(self, observations: Observations, actions: Ints, rewards: Floats) -> Floats:
        """The rewards and the prior's guess at them, each weighed by the episodes that stand behind it."""
        if self.prior.mean is None:
            return rewards
        guesses = self.prior.means(observations, self.arena.actions)[np.arange(len(actions)), actions]
        return rewards + (guesses - rewards) * self.prior.strength / (self.prior.strength + self.episodes)


class Learner(Record):
    gamma: float = Field(0.999, ge=0, le=1)

    @abstractmethod
    def numbers(self, inputs: int, actions: int, steps: int) -> int:
        """About how many an update holds in memory, if every episode lasts so many steps."""

    @abstractmethod
    def updates(self, run: Run) -> Iterator[Network | Table]:
        """The policy at the start, and after each update until the run's budget is spent."""
