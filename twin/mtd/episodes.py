"""Defenders take turns in the live twin. They see the detector's reports, and are scored by what the clients saw."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from learners.mtd.chains import Defender
from learners.mtd.model import Mtd
from twin.errors import InputError, TwinError
from twin.evaluation.common import Request
from twin.evaluation.scores import Outcomes, Played
from twin.mtd.measuring import Measured, likeliest_phase, request_rate
from twin.mtd.world import Target
from twin.topology.campaign import PHASES

_ATTEMPTS = 10
_LANDED = len(PHASES) - 1


class Match:
    def __init__(self, model: Mtd, defenders: Mapping[str, Defender], length: int, seed: int) -> None:
        if not model.sensor or len(model.phases) != len(PHASES) or not all(each.response for each in model.actions[1:]):
            needs = f"the twin's {len(PHASES)} phases, a `sensor`, and a `response` for each defence"
            raise InputError(f"to be played live a model needs {needs}; `twin collect --problem mtd` leads to one")
        self._model, self._sensor, self._defenders = model, model.sensor, defenders
        self._length, self._seed, self._spoilt, self._step_seconds = length, seed, 0, model.step_seconds

    @contextmanager
    def targets(self, request: Request) -> Iterator[list[Target]]:
        """A model that was identified from a twin is played at its own step, and any other at the topology's."""
        with request.sessions(step_seconds=self._model.step_seconds if self._sensor.target else None) as sessions:
            self._step_seconds = sessions[0].step_seconds
            yield [Target(session, self._sensor.target) for session in sessions]

    def play(self, target: Target, name: str, number: int) -> Outcomes:
        """An episode with no incomplete step. Its return is known once `score` has the clients' rate over them all."""
        for _ in range(_ATTEMPTS):
            steps = list(self._episode(target, self._defenders[name], random.Random(f"live {self._seed} {number}")))
            if steps[-1].complete:
                return {"measured": steps}
            self._spoilt += 1
        raise TwinError(f"{_ATTEMPTS} episodes in a row had an incomplete step: {steps[-1].faults[0]}")

    def _episode(self, target: Target, defender: Defender, rng: random.Random) -> Iterator[Measured]:
        (actions, following), node = defender.controller, 0
        target.session.reset(rng.getrandbits(63))
        for number in range(self._length):
            yield (step := target.step(self._model.actions[actions[node]].response))
            # Once an undefended attack has landed, the rest of its return is known.
            if not step.complete or (number and step.phase == _LANDED and not actions.any()):
                return
            heads = rng.random() < (defender.coin or 0)
            node = following[node, heads * len(PHASES) + likeliest_phase(self._sensor.alerts, step, self._step_seconds)]

    def score(self, everyone: Sequence[Played]) -> dict[Played, dict[str, Any]]:
        """Gives the episodes their returns, and each defender its other figures."""
        model, weights, found = self._model, self._model.gamma ** np.arange(self._length), {}
        measured: dict[Played, list[Any]] = {played: [part["measured"] for part in played.parts] for played in everyone}
        per_step = self._step_seconds * request_rate([episode for own in measured.values() for episode in own])
        for played, episodes in measured.items():
            lost = [np.array([step.clients.failed for step in episode]) / per_step for episode in episodes]
            # The steps that began before the attack had landed.
            safe = [min(sum(step.phase < _LANDED for step in episode) + 1, self._length) for episode in episodes]
            returns = [
                -model.step_seconds * shares @ weights[: len(shares)] - model.penalty * weights[steps:].sum()
                for shares, steps in zip(lost, safe, strict=True)
            ]
            played.parts = [{"return": returns, "steps": list(map(len, episodes))}]
            asked = [step.clients for each, steps in zip(episodes, safe, strict=True) for step in each[:steps]]
            failed, requests = sum(each.failed for each in asked), sum(each.requests for each in asked)
            found[played] = {
                "availability": 1 - failed / max(requests, failed, 1),
                "attacks": sum(episode[-1].phase == _LANDED for episode in episodes),
                "defences": Counter(step.defence for episode in episodes for step in episode if step.defence),
            }
        return found

    def remarks(self) -> Iterator[str]:
        yield "Live, downtime is measured from the clients, and availability is the share of their requests answered."
        yield "A lead is the mean difference from the first strategy, over episodes with the same seed."
        if self._spoilt:
            yield f"Episodes that were played again after an incomplete step: {self._spoilt}."
        if not self._sensor.target:
            yield "This model was not identified from a twin, so its simulated figures do not predict the live ones."
