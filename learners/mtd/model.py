"""An attack that moves through phases towards the last, which it never leaves, and defences that set it back."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import sparse

from learners.arrays import Floats
from learners.observations import Distribution, Record
from learners.pomdp.model import Pomdp

MAX_PHASES, MAX_DEFENCES = 16, 16
Response = Literal["rotate", "shuffle"]
Gamma = Annotated[float, Field(ge=0, le=0.999)]
Nu = Annotated[float, Field(ge=0, le=1e9)]


class Action(Record):
    name: str
    cost: float = Field(ge=0, le=1e9, description="Seconds of service lost")
    transitions: list[Distribution]
    detection: list[Distribution] = Field(description="[phase after the step, phase reported]")
    response: Response | None = Field(None, description="The twin's response that carries it out")


class Sensor(Record):
    """What the twin's attacker aims at, and how a step's alerts become a reported phase."""

    target: str | None = None
    alerts: list[dict[str, Annotated[float, Field(gt=0, le=1e9)]]] = Field(description="By phase: each class's mean")


class Mtd(Record):
    phases: list[str] = Field(min_length=2, max_length=MAX_PHASES)
    actions: list[Action] = Field(min_length=2, max_length=MAX_DEFENCES + 1, description="The first does nothing")
    step_seconds: float = Field(gt=0)
    gamma: Gamma
    nu: Nu
    sensor: Sensor | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        tables = [table for action in self.actions for table in (action.transitions, action.detection)]
        sizes = {*map(len, tables), *(len(row) for table in tables for row in table)}
        if sizes != {len(self.phases)} or (self.sensor and len(self.sensor.alerts) != len(self.phases)):
            raise ValueError("every table needs a row and a column for each phase")
        if (self.transitions[:, -1, -1] < 1).any():
            raise ValueError(f"no attack leaves the last phase, {self.phases[-1]}")
        if not np.linalg.matrix_power(self.transitions[0] > 0, len(self.phases))[0, -1]:
            raise ValueError(f"an undefended attack never reaches the last phase, {self.phases[-1]}")
        return self

    @property
    def transitions(self) -> Floats:
        return normalised([action.transitions for action in self.actions])

    @property
    def detection(self) -> Floats:
        return normalised([action.detection for action in self.actions])

    @property
    def costs(self) -> Floats:
        return np.array([action.cost for action in self.actions])

    @property
    def penalty(self) -> float:
        """For each step in the last phase: nu times the cheapest defence that costs anything."""
        return self.nu * min((action.cost for action in self.actions if action.cost), default=self.step_seconds)

    @property
    def rewards(self) -> Floats:
        return -self.costs[:, None] - self.penalty * np.eye(len(self.phases))[-1:]

    def pomdp(self) -> Pomdp:
        return pomdp_of(self.transitions, self.detection, self.rewards, self.gamma)

    def changed(self, **fields: object) -> Mtd:
        return self.model_copy(update=fields)

    def with_tables(self, key: str, tables: Floats) -> Mtd:
        pairs = zip(self.actions, tables.tolist(), strict=True)
        return self.changed(actions=[action.model_copy(update={key: table}) for action, table in pairs])

    def with_detection(self, chance: float) -> Mtd:
        return self.with_tables("detection", np.array([neighbourly(len(self.phases), chance)] * len(self.actions)))

    def with_pace(self, factor: float) -> Mtd:
        """An attacker whose odds of going forward, against staying, are so many times as high. Setbacks are kept."""
        forward, staying = np.triu(self.transitions, 1), self.transitions * np.eye(len(self.phases))
        # In the first phase a setback cannot be told from staying, so only the undefended row's odds are known.
        base = self.transitions[0]
        ahead, still = np.triu(base, 1).sum(1), base.diagonal()
        gain = np.divide(factor * (ahead + still), factor * ahead + still, np.ones(len(base)), where=ahead > 0)
        moved = np.minimum((gain - 1) * forward.sum(2), staying.sum(2))
        shares = forward / np.maximum(forward.sum(2, keepdims=True), 1e-300) - np.eye(len(base))
        return self.with_tables("transitions", np.maximum(self.transitions + moved[..., None] * shares, 0))


def normalised(rows: object) -> Floats:
    table = np.array(rows, float)
    return np.asarray(table / table.sum(-1, keepdims=True))


def neighbourly(phases: int, chance: float) -> Floats:
    """A detector that is right with this chance, and otherwise names a neighbouring phase."""
    return chance * np.eye(phases) + (1 - chance) * normalised(np.eye(phases, k=1) + np.eye(phases, k=-1))


def setting_back(undefended: Floats, success: float) -> Floats:
    """The paper's equation 1: a defence that succeeds returns an unfinished attack to its first phase."""
    back = np.zeros_like(undefended)
    back[:-1, 0] = back[-1, -1] = 1
    return success * back + (1 - success) * undefended


def pomdp_of(transitions: Floats, detection: Floats, rewards: Floats, gamma: float) -> Pomdp:
    signals = sparse.csr_array(np.concatenate(detection))
    return Pomdp.of(np.concatenate(transitions), signals, rewards, np.eye(rewards.shape[1])[0], gamma)
