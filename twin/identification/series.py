"""Steps in the order of time, from runs and logs alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from learners.arrays import Flags, Floats, Ints
from learners.observations import MAX_ALERTS

BLOCKS = 20


@dataclass(frozen=True)
class Series:
    values: Ints
    """What is binned: the weighted alerts, or a weighted sum of features."""
    state: Ints
    """1 under intrusion."""
    level: Ints
    complete: Flags
    first: Flags
    """True where a log or an episode begins."""

    @classmethod
    def of(cls, values: Ints, state: Ints | Flags) -> Self:
        """One unbroken stretch with no response in force."""
        steps = np.arange(len(values))
        return cls(values, state.astype(np.int64), 0 * steps, steps >= 0, steps == 0)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, steps: Flags | Ints | slice) -> Self:
        return replace(self, **{name: column[steps] for name, column in vars(self).items()})

    def seen(self, state: int) -> Flags:
        return np.asarray(self.complete & (self.state == state))

    def blocks(self) -> Ints:
        """Each state's steps cut into BLOCKS stretches of time, numbered from 0 if quiet and from BLOCKS if not."""
        blocks = np.zeros(len(self), np.int64)
        for state in (0, 1):
            count = int(self.seen(state).sum())
            blocks[self.seen(state)] = BLOCKS * state + np.arange(count) * min(BLOCKS, count) // max(count, 1)
        return blocks

    def thinned(self, steps: int) -> Self:
        """At most about this many steps of each state, in stretches that are spread over all of its time."""
        kept = np.zeros(len(self), bool)
        for state in (0, 1):
            own = np.flatnonzero(self.state == state)
            kept[own[np.arange(len(own)) * BLOCKS % max(len(own), 1) < steps]] = True
        return replace(self, first=self.first | ~np.roll(kept, 1))[kept]

    def stretches(self, state: int) -> Ints:
        """Rows of [start, end) of the unbroken stretches in a state."""
        starts = np.flatnonzero(self.first | (np.diff(self.state, prepend=-1) != 0))
        return np.stack([starts, np.append(starts[1:], len(self))], axis=1).compress(self.state[starts] == state, 0)


@dataclass(frozen=True)
class Measured:
    """What the sources held."""

    series: Series
    step_seconds: float
    labelled: bool = True
    features: Mapping[str, Ints] = field(default_factory=dict)
    responses: int | None = None
    origin: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    compromised: Mapping[str, Flags] | None = None
    """For each node of a run that was ever compromised, in which steps."""

    def at_node(self, node: str | None) -> Self:
        """The same steps, under intrusion only while this node is compromised. A log's labels stay as they are."""
        if node is None or self.compromised is None:
            return self
        state = self.compromised.get(node, np.zeros(len(self.series))).astype(np.int64)
        return replace(self, series=replace(self.series, state=state))

    def weighed(self, weights: Mapping[str, float] | None) -> Series:
        """The series with the values that `ObservationModel.observed` gives."""
        if weights is None:
            return self.series
        total: Floats = np.zeros(len(self.series))
        for name, weight in weights.items():
            total += weight * self.features.get(name, 0)
        return replace(self.series, values=total.round().clip(max=MAX_ALERTS).astype(np.int64))
