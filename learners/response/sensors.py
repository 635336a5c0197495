"""What each node's alerts say about it. This is the response game's model file."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from learners.arrays import Floats, Ints
from learners.observations import MAX_ALERTS, Distribution, Record

MAX_BINS = 32
CAUSES = ("wait", "scan", "guess", "exploit", "compromised")
SIGN = 2**60
"""What a defender hears of a node in a step is its count of alerts, plus this if one was a sign of a compromise."""


def heard(names: Iterable[str], features: Mapping[str, int]) -> Ints:
    return np.array([features.get(f"node:{name}", 0) + SIGN * bool(features.get(f"signs:{name}")) for name in names])


class NodeSensor(Record):
    """Distributions of a node's plain alert count in one step, over bins.

    The first four are for a node that is not compromised after both sides' moves, by the attacker's move.
    """

    edges: list[Annotated[int, Field(ge=0, le=MAX_ALERTS)]] = Field(
        min_length=1, max_length=MAX_BINS, description="The bins' lower ends, from 0. The last bin is open"
    )
    wait: Distribution
    scan: Distribution
    guess: Distribution
    exploit: Distribution
    compromised: Distribution
    signs: Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=5, max_length=5)] | None = Field(
        None, description="For each of the five, the chance of a sign. The distributions are of the steps without one"
    )

    @model_validator(mode="after")
    def _one_entry_per_bin(self) -> Self:
        if self.edges[0] or any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError("edges must start at 0 and rise")
        for cause in CAUSES:
            if len(getattr(self, cause)) != len(self.edges):
                raise ValueError(f"{cause} needs {len(self.edges)} entries, one per edge")
        return self

    @classmethod
    def of(cls, edges: list[int], counts: Floats | list[list[float]], signs: list[float] | None = None) -> Self:
        """From rows in the order of CAUSES."""
        rows = dict(zip(CAUSES, np.asarray(counts).tolist(), strict=True))
        return cls.model_validate({"edges": edges, "signs": signs, **rows})

    @classmethod
    def alarm(cls, *chances: float) -> Self:
        """One alert or none, with a chance for each of CAUSES."""
        return cls.of([0, 1], [[1 - chance, chance] for chance in chances])

    def counts(self) -> Floats:
        """[cause, edge], in steps without a sign."""
        rows = np.array([getattr(self, cause) for cause in CAUSES])
        return np.asarray(rows / rows.sum(axis=1, keepdims=True))

    def reports(self) -> list[int]:
        """What the simulator reports for each bin. Steps with a sign have a bin of their own, which comes last."""
        return self.edges if self.signs is None else [*self.edges, SIGN + max(self.edges[-1], 1)]

    def table(self) -> Floats:
        """[cause, bin]"""
        if self.signs is None:
            return self.counts()
        signs = np.array(self.signs)[:, None]
        return np.hstack([self.counts() * (1 - signs), signs])


EXAMPLE = NodeSensor.alarm(0.05, 0.2, 0.2, 0.3, 0.9)
DEAF = NodeSensor.of([0], [[1.0]] * len(CAUSES))


class Sensors(Record):
    format: Literal[1] = 1
    nodes: dict[str, NodeSensor] = Field(min_length=1)
    step_seconds: float | None = Field(None, gt=0)
    origin: dict[str, JsonValue] = Field(default_factory=dict)

    def pooled(self) -> NodeSensor:
        """The mean of the nodes' sensors. A node's bin counts as its lower end."""
        sensors = self.nodes.values()
        edges = sorted({edge for sensor in sensors for edge in sensor.edges})[:MAX_BINS]
        table = np.zeros((len(edges), len(CAUSES)))
        for sensor in sensors:
            np.add.at(table, np.searchsorted(edges, sensor.edges, "right") - 1, sensor.counts().T)
        signs = [sensor.signs for sensor in sensors if sensor.signs]
        return NodeSensor.of(edges, table.T / len(sensors), np.mean(signs, axis=0).tolist() if signs else None)
