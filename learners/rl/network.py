"""A softmax policy on a tanh network, and its score function. At this size numpy is faster than torch."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from numba import njit
from pydantic import Field, PositiveInt, model_validator

from learners.arrays import Floats, Ints
from learners.observations import Record
from learners.rl.arena import Observations
from learners.rl.policy import Bounds, Policy, Scale, Singles

_FIRST_GAIN = 3
"""Most entries of an observation are 0, or change by a tenth."""


class StoredNetwork(Record):
    kind: Literal["network"] = "network"
    bounds: Bounds
    sizes: list[PositiveInt] = Field(min_length=2, max_length=10)
    """Of the observation, of each hidden layer, and the number of actions."""
    weights: list[Annotated[float, Field(ge=-1e6, le=1e6)]]
    """For each layer a row per input, and a last row of biases."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (
            len(self.weights) != _count(self.sizes)
            or not len(self.bounds.low) == len(self.bounds.span) == self.sizes[0]
        ):
            raise ValueError("the weights and the bounds do not fit the sizes")
        return self

    @property
    def actions(self) -> int:
        return self.sizes[-1]

    def load(self) -> Network:
        return Network(self.bounds, self.sizes, np.array(self.weights, np.float32))


@dataclass(frozen=True)
class Scores:
    """The gradient of log π(action | observation) at each step. In a layer it is the outer product of the layer's
    input and its error, so these two stand for it, in a small part of the memory."""

    inputs: list[Singles]
    errors: list[Singles]
    surprise: Singles
    """-log π(action) less its mean, the entropy. As a weight on the scores it gives the entropy's gradient."""

    def weighted(self, weights: Floats, steps: Ints | slice = slice(None)) -> Singles:
        """The sum of these steps' scores, each times its weight."""
        column = weights.astype(np.float32)[:, None]
        return np.concatenate([(x[steps].T @ (column * e[steps])).ravel() for x, e in self._layers()])

    def of_paths(self, starts: Ints) -> Singles:
        """A row for each path: the sum of its steps' scores."""
        ends = np.cumsum([0] + [x.shape[1] * e.shape[1] for x, e in self._layers()])
        paths = np.empty((len(starts), ends[-1]), np.float32)
        for (x, e), columns in zip(self._layers(), pairwise(ends), strict=True):
            for part, (first, end) in zip(paths[:, slice(*columns)], pairwise([*starts.tolist(), None]), strict=True):
                np.dot(x[first:end].T, e[first:end], out=part.reshape(x.shape[1], -1))
        return paths

    def products(self, these: Ints, those: Ints) -> Singles:
        """The inner products of two sets of steps' scores."""
        return sum((x[these] @ x[those].T) * (e[these] @ e[those].T) for x, e in self._layers())  # type: ignore[return-value]

    def squares(self) -> Singles:
        return sum(np.vecdot(x, x) * np.vecdot(e, e) for x, e in self._layers())  # type: ignore[return-value]

    def _layers(self) -> zip[tuple[Singles, Singles]]:
        return zip(self.inputs, self.errors, strict=True)


class Network(Policy):
    def __init__(self, bounds: Bounds, sizes: list[int], weights: Singles | None = None) -> None:
        self.scale, self.sizes = Scale(bounds), sizes
        self.weights = np.zeros(_count(sizes), np.float32) if weights is None else weights
        ends = [_count(sizes[: n + 1]) for n in range(1, len(sizes) - 1)]
        self.layers = [
            part.reshape(-1, size) for part, size in zip(np.split(self.weights, ends), sizes[1:], strict=True)
        ]

    def randomize(self, random: np.random.Generator) -> None:
        """Hidden layers only, so that all actions stay equally likely."""
        for layer, gain in zip(self.layers[:-1], [_FIRST_GAIN] + [1] * len(self.layers), strict=False):
            layer[:-1] = random.normal(0, gain / np.sqrt(len(layer) - 1), layer[:-1].shape)

    def act(self, observations: Observations, random: np.random.Generator, greedy: bool = False) -> Ints:
        logits = self._forward(observations)[-1]
        return logits.argmax(1) if greedy else _sample(logits, random.random(len(logits)))

    def scores(self, observations: Observations, actions: Ints) -> Scores:
        *inputs, logits = self._forward(observations)
        logits -= logits.max(1, keepdims=True)
        chances, taken = np.exp(logits), (np.arange(len(actions)), actions)
        chances /= chances.sum(1, keepdims=True)
        errors = [-chances]
        errors[0][taken] += 1
        for layer, activity in zip(self.layers[:0:-1], inputs[:0:-1], strict=True):
            errors.insert(0, (errors[0] @ layer[:-1].T) * (1 - activity**2))
        ones = np.ones((len(actions), 1), np.float32)
        return Scores([np.hstack([x, ones]) for x in inputs], errors, np.vecdot(chances, logits) - logits[taken])

    def stored(self) -> StoredNetwork:
        return StoredNetwork(bounds=self.scale.bounds, sizes=self.sizes, weights=self.weights.tolist())

    def _forward(self, observations: Observations) -> list[Singles]:
        signals = [self.scale(observations)]
        for layer in self.layers:
            signal = signals[-1] @ layer[:-1]
            signal += layer[-1]
            signals.append(signal if layer is self.layers[-1] else np.tanh(signal, out=signal))
        return signals


def _count(sizes: list[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


@njit(cache=True)
def _sample(logits: Singles, uniforms: Floats) -> Ints:
    chosen, sums = np.zeros(len(logits), np.int64), np.empty(logits.shape[1])
    for row in range(len(logits)):
        top, total = logits[row, 0], 0.0
        for logit in logits[row]:
            top = max(top, logit)
        for action in range(len(sums)):
            total = sums[action] = total + np.exp(logits[row, action] - top)
        for below in sums[:-1]:
            chosen[row] += below <= uniforms[row] * total
    return chosen
