"""Q-learning (Watkins, 1989) and Bayesian Q-learning (Dearden, Friedman and Russell, 1998).

Both go through each episode from its end, so that one outcome reaches all the steps that led to it.
"""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from numba import njit
from pydantic import Field

from learners.arrays import Flags, Floats, Ints
from learners.rl.arena import Observations, Paths
from learners.rl.policy import Bounds
from learners.rl.run import Learner, Prior, Run
from learners.rl.table import ALPHA, BETA, MEAN, WEIGHT, Table

MAX_ENTRIES = 2_000_000


class Tabular(Learner):
    batch: int = Field(16, ge=1, le=1000, description="Episodes in each update")
    bins: int = Field(11, ge=2, le=256, description="For each entry of an observation that is not a whole number")
    states: int = Field(20_000, ge=1, le=10**6, description="The most rows. States met later share one more")

    def numbers(self, inputs: int, actions: int, steps: int) -> int:
        return self.batch * steps * inputs

    def updates(self, run: Run) -> Iterator[Table]:
        space, actions = run.arena.space, run.arena.actions
        room = min(self.states, MAX_ENTRIES // actions)
        beliefs = np.tile(np.array([0.0, *self.first_belief(run.prior)]), (room + 1, actions, 1))
        table = Table(Bounds.of(space), Table.levels_of(space, self.bins), beliefs, self.epsilon_at(0))
        yield table

        def act(observations: Observations) -> Ints:
            states = table.states(observations)
            if len(table.index) < room and (met := {s: n for n, s in enumerate(states) if s not in table.index}):
                first, new = len(table.index) + 1, list(met)[: room - len(table.index)]
                means = run.prior.means(observations[[met[state] for state in new]], actions)
                beliefs[first : first + len(new), :, MEAN] = means
                table.index |= {state: row for row, state in enumerate(new, first)}
            return table.choose(table.rows(states), run.random)

        for paths in run.batches(act, self.batch):
            self.update(beliefs, table.rows(table.states(paths.observations)), paths)
            table.epsilon = self.epsilon_at(run.episodes)
            yield table

    def epsilon_at(self, episodes: int) -> float:
        return 0

    @abstractmethod
    def first_belief(self, prior: Prior) -> list[float]:
        """All but the mean."""

    @abstractmethod
    def update(self, beliefs: Floats, rows: Ints, paths: Paths) -> None: ...


class Q(Tabular):
    exploration: float = Field(10, ge=0, le=1e9, description="ε is this / (this + episodes), and at least 0.01")
    decay: float = Field(0.7, ge=0, le=1, description="The nth step size is (n + 1 / variance) ** -decay")

    def epsilon_at(self, episodes: int) -> float:
        return max(self.exploration / (self.exploration + episodes + 1), 0.01)

    def first_belief(self, prior: Prior) -> list[float]:
        return [1 / prior.variance]

    def update(self, beliefs: Floats, rows: Ints, paths: Paths) -> None:
        _q_update(beliefs, rows, paths.actions, paths.rewards, paths.last, self.gamma, self.decay)


class Bql(Tabular):
    """Q-value sampling and moment updating."""

    def first_belief(self, prior: Prior) -> list[float]:
        return [1 / prior.variance, prior.alpha, prior.beta]

    def update(self, beliefs: Floats, rows: Ints, paths: Paths) -> None:
        _bql_update(beliefs, rows, paths.actions, paths.rewards, paths.last, self.gamma)


@njit(cache=True)
def _best(beliefs: Floats, row: int) -> int:
    best = 0
    for action in range(beliefs.shape[1]):
        if beliefs[row, action, MEAN] > beliefs[row, best, MEAN]:
            best = action
    return best


@njit(cache=True)
def _q_update(
    beliefs: Floats, rows: Ints, actions: Ints, rewards: Floats, last: Flags, gamma: float, decay: float
) -> None:
    for step in range(len(rows) - 1, -1, -1):
        belief, target = beliefs[rows[step], actions[step]], rewards[step]
        if not last[step]:
            target += gamma * beliefs[rows[step + 1], _best(beliefs, rows[step + 1]), MEAN]
        belief[WEIGHT] += 1
        belief[MEAN] += (target - belief[MEAN]) * belief[WEIGHT] ** -decay


@njit(cache=True)
def observe(belief: Floats, mean: float, variance: float) -> None:
    """The Normal-Gamma update for one return, of which only these moments are known."""
    weight, surprise = belief[WEIGHT], mean - belief[MEAN]
    belief[MEAN] += surprise / (weight + 1)
    belief[WEIGHT] += 1
    belief[ALPHA] += 0.5
    belief[BETA] += (variance + weight * surprise**2 / (weight + 1)) / 2


@njit(cache=True)
def _bql_update(beliefs: Floats, rows: Ints, actions: Ints, rewards: Floats, last: Flags, gamma: float) -> None:
    for step in range(len(rows) - 1, -1, -1):
        mean, variance = rewards[step], 0.0
        if not last[step]:
            ahead = beliefs[rows[step + 1], _best(beliefs, rows[step + 1])]
            mean += gamma * ahead[MEAN]
            # The paper divides by alpha - 1, which leaves a vague prior (alpha <= 1) without a variance.
            variance = gamma**2 * (1 + 1 / ahead[WEIGHT]) * ahead[BETA] / ahead[ALPHA]
        observe(beliefs[rows[step], actions[step]], mean, variance)
