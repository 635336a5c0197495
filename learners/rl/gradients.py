"""REINFORCE (Williams, 1992), the Bayesian policy gradient and the Bayesian actor-critic (Ghavamzadeh, Engel and
Valko, 2016). They differ only in how they turn a batch of paths into a direction."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import Field

from learners.arrays import Floats, Ints
from learners.rl.arena import returns_to_go
from learners.rl.gaussian import Kernel, Shape, kernel_of, regress
from learners.rl.network import Network, Scores
from learners.rl.policy import Bounds, Singles
from learners.rl.run import Learner, Run


class NetworkLearner(Learner):
    hidden: int = Field(64, ge=1, le=512, description="Units in each of the two hidden layers")
    learning_rate: float = Field(0.02, gt=0, le=1)
    entropy: float = Field(0.3, ge=0, le=10)

    def network(self, run: Run) -> Network:
        bounds = Bounds.of(run.arena.space)
        return Network(bounds, [len(bounds.low), self.hidden, self.hidden, run.arena.actions])


class PolicyGradient(NetworkLearner):
    batch: int = Field(50, ge=2, le=1000, description="Episodes in each update")
    weight_decay: float = Field(0.03, ge=0, le=1, description="Keeps the softmax from saturating")
    settling: float = Field(3000, ge=1, le=1e18, description="Episodes until the entropy's weight has halved")

    def numbers(self, inputs: int, actions: int, steps: int) -> int:
        return self.batch * steps * (inputs + 2 * self.hidden + actions)

    def updates(self, run: Run) -> Iterator[Network]:
        policy = self.network(run)
        policy.randomize(run.random)
        yield policy
        mean, square, variance = np.zeros_like(policy.weights), np.zeros_like(policy.weights), 0.0
        for n, paths in enumerate(run.batches(partial(policy.act, random=run.random), self.batch), 1):
            returns = returns_to_go(run.blend(paths.observations, paths.actions, paths.rewards), paths.last, self.gamma)
            # A running scale, since a batch of equal outcomes has none of its own.
            variance += (returns.var() - variance) * max(1 / n, 0.02)
            scores = policy.scores(paths.observations, paths.actions)
            fade = self.settling / (self.settling + run.episodes)
            bonus = self.entropy * fade * scores.surprise
            direction = self.direction(scores, returns / (variance**0.5 + 1e-8), bonus, paths.starts)
            # Adam (Kingma and Ba, 2015).
            mean += 0.1 * (direction - mean)
            square += 0.001 * (direction**2 - square)
            step = (1 - 0.999**n) ** 0.5 / (1 - 0.9**n) * mean / (np.sqrt(square) + 1e-8)
            policy.weights += self.learning_rate * fade**0.5 * (step - self.weight_decay * policy.weights)
            yield policy

    @abstractmethod
    def direction(self, scores: Scores, returns: Floats, bonus: Singles, starts: Ints) -> Singles:
        """Of ascent, from each step's score, return to go and entropy bonus. The paths begin at `starts`."""


class Reinforce(PolicyGradient):
    batch: int = Field(64, ge=2, le=1000)

    def direction(self, scores: Scores, returns: Floats, bonus: Singles, starts: Ints) -> Singles:
        return scores.weighted((returns - returns.mean() + bonus) / len(starts))


class Bayesian(PolicyGradient):
    """Puts a Gaussian process on the returns, and integrates its posterior mean against the score u.

    With the Fisher kernel u·u' and weights w on the dictionary, that integral is G U w for the Fisher information G,
    so U w is the posterior's natural gradient. As in Nesti Lopes (2021), the other kernels use U w too.
    """

    kernel: Shape = "fisher"
    width: float = Field(1, ge=1e-3, le=1e6, description="The variance of the Gaussian and the Cauchy kernel")
    noise: float = Field(10, ge=1e-4, le=1e6, description="The variance of a return around its mean")
    threshold: float = Field(0.01, ge=1e-4, le=1, description="What a sample must add to join the dictionary")
    dictionary: int = Field(50, ge=1, le=1000, description="The most samples in it")

    def weights(self, kernel: Kernel, targets: Floats) -> tuple[Ints, Floats]:
        return regress(kernel, targets - targets.mean(), self.noise, self.threshold, self.dictionary)


class Bpg(Bayesian):
    """Model 2 of the paper: the samples are whole paths."""

    def numbers(self, inputs: int, actions: int, steps: int) -> int:
        return super().numbers(inputs, actions, steps) + self.batch * self.hidden * (inputs + self.hidden + actions)

    def direction(self, scores: Scores, returns: Floats, bonus: Singles, starts: Ints) -> Singles:
        paths = scores.of_paths(starts)
        gram = paths @ paths.T
        kernel = kernel_of(self.kernel, lambda these, those: gram[these][:, those], gram.diagonal(), self.width)
        kept, weights = self.weights(kernel, returns[starts] + np.add.reduceat(bonus, starts))
        return weights.astype(np.float32) @ paths[kept]


class Bac(Bayesian):
    """The samples are steps, and the critic is GPTD: rewards = H Q + noise, with the covariance noise * H H'.

    Over whole episodes H is invertible and turns returns to go into rewards, so GPTD is regression on those returns.
    """

    learning_rate: float = Field(0.01, gt=0, le=1)
    batch: int = Field(16, ge=2, le=1000)
    dictionary: int = Field(100, ge=1, le=1000)

    def numbers(self, inputs: int, actions: int, steps: int) -> int:
        return super().numbers(inputs, actions, steps) + self.batch * steps * self.dictionary

    def direction(self, scores: Scores, returns: Floats, bonus: Singles, starts: Ints) -> Singles:
        states = scores.inputs[0][:, :-1] - scores.inputs[0][:, :-1].mean(0)
        near = kernel_of("gaussian", lambda these, those: states[these] @ states[those].T, np.vecdot(states, states), 1)
        alike = kernel_of(self.kernel, scores.products, scores.squares(), self.width)
        targets = returns + bonus
        kept, weights = self.weights(lambda these, those: near(these, those) + alike(these, those), targets)
        return scores.weighted(weights, kept)
