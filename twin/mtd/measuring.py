"""What one step in the twin tells: the attacker's phase, the phase that the alerts suggest, and the clients' loss."""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, model_validator

from learners.mtd.model import Response
from twin.errors import InputError
from twin.topology.campaign import PHASES

_RARE = 0.01
"""The mean of an alert class in a phase that never showed it."""


class _Service(BaseModel):
    requests: NonNegativeInt = 0
    failed: NonNegativeInt = 0


class Measured(BaseModel):
    episode: int = 0
    defence: Response | None
    target: str
    complete: bool
    faults: list[str]
    start: float = Field(allow_inf_nan=False)
    end: float = Field(allow_inf_nan=False)
    by_class: dict[str, NonNegativeInt]
    service: dict[str, _Service]
    outcomes: list[str]
    phase: int = 0
    """After the step. Ground truth, like `outcomes` from which it comes."""

    @model_validator(mode="after")
    def _read_phase(self) -> Self:
        try:
            self.phase = PHASES.index(json.loads(self.outcomes[0])["worked"][0]) if self.complete else 0
        except LookupError, TypeError, ValueError:
            raise ValueError("the step names no phase of the attacker") from None
        return self

    @property
    def clients(self) -> _Service:
        return self.service.get(self.target, _Service())


def request_rate(episodes: Sequence[Sequence[Measured]]) -> float:
    """Requests to the target per second. Failed requests, divided by this, are seconds of downtime."""
    pairs = [pair for episode in episodes for pair in pairwise(episode)]
    requests = sum(step.clients.requests for _, step in pairs)
    seconds = sum(step.end - before.end for before, step in pairs)
    if not requests or seconds <= 0:
        raise InputError("no client sent the target a request, so its downtime cannot be measured")
    return requests / seconds


def likeliest_phase(means: Sequence[Mapping[str, float]], step: Measured, step_seconds: float) -> int:
    """The phase detector. It takes each class's count for Poisson; its real errors are measured, not assumed."""
    classes = sorted({name for phase in means for name in phase})
    rates = np.array([[phase.get(name, _RARE) for name in classes] for phase in means])
    # A step waits for the attacker's move. The clients' alerts in the extra time must not tell what that move was.
    rates += max((step.end - step.start) / step_seconds - 1, 0) * rates[0]
    return int((np.log(rates) @ [step.by_class.get(name, 0) for name in classes] - rates.sum(1)).argmax())
