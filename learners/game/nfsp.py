"""Neural fictitious self-play (Heinrich and Silver, 2016). Importing this module imports torch.

A player sees the belief, the stops left and, if it attacks, the state. On a grid these are few, so after each
iteration its networks are written down as tables, which play the next games and make the strategy.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from learners.arrays import Flags, Floats, Ints
from learners.game.controllers import Pair, forecasts, watcher
from learners.game.learning import Learning
from learners.game.simulator import Batch, Table
from learners.grids import belief_grid

NODES, GAMES, STEPS, UPDATES, MINIBATCH, HIDDEN = 101, 512, 8, 4, 512, 64
REPLAY, RESERVOIR = 200_000, 2_000_000


def self_play(learning: Learning, iterations: int, learning_rate: float, anticipation: float) -> None:
    arena, random, grid = learning.arena, learning.random, belief_grid(NODES)
    features = [_features(grid, arena.stops, states) for states in (1, 2)]
    players = seat([(rows, np.ones((len(rows), 2), np.bool_)) for rows in features], learning_rate, random)

    def averages() -> Pair:
        stop, attack = (player.average[:, 1].reshape(arena.stops + 1, NODES, -1) for player in players)
        return Pair(grid, stop[..., 0], forecasts(arena, grid, attack), attack)

    def points() -> tuple[Ints, Ints]:
        public = games.states[:, 0] * NODES + np.minimum(games.states[:, 2], NODES - 1)
        return public, 2 * public + games.states[:, 1]

    pair = averages()
    games = Batch(Table(arena, pair.defender(arena), watcher(pair.attack)), GAMES, int(random.integers(2**31)))
    responding = random.random((2, GAMES)) < anticipation
    for done in range(1, iterations + 1):
        for _ in range(STEPS):
            before, playing = points(), ~games.over
            actions = [players[n].choose(before[n], responding[n], done) for n in (0, 1)]
            rewards = games.step(*actions)
            for n, (sign, after) in enumerate(zip((1, -1), points(), strict=True)):
                steps: Floats = np.column_stack([before[n], actions[n], sign * rewards, after, ~games.over])
                players[n].remember(steps[playing], before[n][playing & responding[n]])
            responding = np.where(games.over, random.random((2, GAMES)) < anticipation, responding)
            learning.steps += int(playing.sum())
        for player in players:
            player.train()
        pair = averages()
        games.table = Table(arena, pair.defender(arena), watcher(pair.attack))
        learning.report(pair, done, iterations)


def seat(sides: list[tuple[Floats, Flags]], learning_rate: float, random: np.random.Generator) -> list[Player]:
    """A side is its features and its possible actions, with a row for each point at which it chooses."""
    torch.set_num_threads(1)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(random.integers(2**31)))
        return [Player(*side, learning_rate, random) for side in sides]


class Player:
    """A Q-network that learns a best response, and a classifier that learns the average of those responses."""

    def __init__(self, features: Floats, possible: Flags, learning_rate: float, random: np.random.Generator) -> None:
        self._features, self._random = torch.tensor(features, dtype=torch.float32), random
        self._even = possible / possible.sum(axis=1, keepdims=True)
        self._barred = torch.tensor(np.where(possible, 0, -np.inf), dtype=torch.float32)
        self._q, self._policy = (_network(features.shape[1], possible.shape[1] - fixed) for fixed in (0, 1))
        self._optimiser = torch.optim.Adam(
            [*self._q.parameters(), *self._policy.parameters()], learning_rate, fused=True
        )
        self._replay, self._reservoir = np.zeros((REPLAY, 5), np.float32), np.zeros((RESERVOIR, 2), np.float32)
        self._played = self._responded = 0
        self._tabulate()

    def choose(self, points: Ints, responding: Flags, iteration: int) -> Ints:
        exploration = 0.02 + 0.1 / np.sqrt(iteration)
        best = exploration * self._even[points]
        best[np.arange(len(points)), self._greedy[points]] += 1 - exploration
        tails = np.where(responding[:, None], best, self.average[points])[:, :0:-1].cumsum(axis=1)
        return np.asarray((self._random.random((len(points), 1)) < tails).sum(axis=1))

    def remember(self, steps: Floats, answered: Ints) -> None:
        """The replay keeps the latest steps, and the reservoir an even sample of all best responses.

        It takes the greedy action, since exploration alone would attack about as often as an equilibrium does.
        """
        responses = np.column_stack([answered, self._greedy[answered]])
        self._replay[(self._played + np.arange(len(steps))) % REPLAY] = steps
        numbers = self._responded + np.arange(len(responses))
        slots = np.where(numbers < RESERVOIR, numbers, self._random.integers(numbers + 1))
        self._reservoir[slots[slots < RESERVOIR]] = responses[slots < RESERVOIR]
        self._played, self._responded = self._played + len(steps), self._responded + len(responses)

    def train(self) -> None:
        for _ in range(UPDATES):
            point, action, reward, after, goes_on = self._sample(self._replay, self._played)
            q = self._q(self._features[point.long()]).gather(1, action.long()[:, None])[:, 0]
            loss = nn.functional.mse_loss(q, reward + goes_on * self._targets[after.long()])
            point, action = self._sample(self._reservoir, self._responded)
            self._optimiser.zero_grad()
            torch.autograd.backward(loss + nn.functional.cross_entropy(self._odds(point.long()), action.long()))
            self._optimiser.step()
        self._tabulate()

    def _odds(self, points: torch.Tensor | slice) -> torch.Tensor:
        """Logarithms, against those of the first action."""
        return nn.functional.pad(self._policy(self._features[points]), (1, 0)) + self._barred[points]

    def _sample(self, memory: NDArray[np.float32], count: int) -> torch.Tensor:
        return torch.from_numpy(memory[self._random.integers(np.clip(count, 1, len(memory)), size=MINIBATCH)].T)

    def _tabulate(self) -> None:
        """The table of values also serves as the target network."""
        with torch.no_grad():
            self._targets, greedy = (self._q(self._features) + self._barred).max(dim=1)
            self._greedy = greedy.numpy()
            self.average: Floats = self._odds(slice(None)).double().softmax(dim=1).numpy()


def _network(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs)
    )


def _features(grid: Floats, stops: int, states: int) -> Floats:
    """A row for each [stops left, node, state]."""
    left, node, state = np.indices((stops + 1, len(grid), states)).reshape(3, -1)
    odds = np.log((grid[node] + 1e-3) / (1 - grid[node] + 1e-3))
    return np.column_stack([4 * grid[node] - 2, odds / 3, 2 * state - 1, np.eye(stops + 1)[left]])
