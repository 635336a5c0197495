"""Strategies as the console plays them: one step at a time, each choice with its reason."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from learners.arrays import Floats, Ints
from learners.world import Reading

NAN = float("nan")
Curve = tuple[tuple[float, ...], tuple[float, ...]]


@dataclass(frozen=True, slots=True)
class Choice:
    stops_left: int
    action: str = ""
    """What it did, unless it let the step pass."""
    belief: float = NAN
    value: float = NAN
    """Of the statistic that the strategy follows."""
    chance: float = NAN
    """That it would stop."""
    responses: Sequence[str] = ()
    nodes: Ints | None = None
    """These two are the response game's: what to tell the twin, and how the defender stands at each node."""

    @property
    def defends(self) -> bool:
        return not all(part.startswith("restore") for part in self.action.split("; ") if part)


class Pilot(ABC):
    """A player in the middle of an episode. One that only advises starts anew after its last stop, as in a replay."""

    stops = stops_left = 1

    @abstractmethod
    def see(self, reading: Reading, level: int = 0, taken: Sequence[str] = ()) -> None:
        """An adviser is also told the level in force, and the other responses of this step, as none is its own."""

    @abstractmethod
    def choose(self) -> Choice: ...


@dataclass(frozen=True, eq=False)
class Player(ABC):
    """Compared by identity, so that what is worked out from one can be cached."""

    name: str
    per_node: ClassVar[bool] = False
    baselines: ClassVar[Sequence[str]]

    @abstractmethod
    def pilot(self, advising: bool, seed: int, index: int = 0) -> Pilot:
        """It tosses the coins of that episode of `twin evaluate`."""

    @abstractmethod
    def observed(self, reading: Reading) -> int: ...

    @abstractmethod
    def curve(self, choice: Choice) -> Curve:
        """The chance to act, by the statistic, as things stood at this choice."""

    @abstractmethod
    def why(self, choice: Choice) -> str: ...

    @abstractmethod
    def baseline(self, name: str) -> Player: ...

    @abstractmethod
    def moved(self, thresholds: Mapping[int, float]) -> Self:
        """With other thresholds, by stops left."""

    @property
    @abstractmethod
    def thresholds(self) -> list[float]:
        """From 1 stop left on."""

    @property
    @abstractmethod
    def step_seconds(self) -> float | None: ...

    @property
    def features(self) -> Sequence[str]:
        return ()

    @property
    def statistic(self) -> str:
        return "belief"

    @property
    def drawn(self) -> bool:
        """Whether its thresholds are lines on the belief. A server's depend on a second belief too."""
        return self.statistic == "belief" and not self.per_node

    @property
    def top(self) -> float:
        """The end of the statistic's scale."""
        return 1


def midpoint(beliefs: Floats, chances: Floats) -> float:
    """The threshold of a curve: where it first reaches half its height."""
    return float(beliefs[np.argmax(chances >= chances.max() / 2)]) if chances.any() else 1.0


def shifted(beliefs: Floats, old: float, new: float) -> Ints:
    """For each belief, the one whose chances it takes over, so that a curve keeps its shape and has a new threshold."""
    sources = np.where(beliefs < new, old * beliefs / max(new, 1e-12), np.interp(beliefs, [new, 1], [old, 1]))
    return np.asarray(np.searchsorted(beliefs, sources, "right") - 1)
