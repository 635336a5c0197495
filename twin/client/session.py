"""Episodes in a live twin."""

import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import grpc

from learners.world import Reading, responses_in_force
from twin.client.twin import CALL_SECONDS, Twin, connect, controller_errors
from twin.errors import TwinError
from twin.rpc.controller_pb2 import Reset, Step, StrikeRequest, Turn
from twin.topology.campaign import Move
from twin.topology.loading import load_campaign
from twin.traces.features import features


def untouched(step: Step) -> Step:
    """After a change by hand the twin is not in an episode's state, so the step is no evidence of that."""
    if step.by_hand:
        step.complete = False
        step.faults.append(f"the twin was changed by hand: {', '.join(step.by_hand)}")
    return step


class Session:
    """The live implementation of `learners.world.World`. It has the twin's clock to itself until it is closed."""

    def __init__(
        self, twin: Twin, step_seconds: float | None = None, campaign: str | dict[str, Any] | None = None
    ) -> None:
        topology = twin.topology
        assert topology.campaign
        self.twin = twin
        self.step_seconds = step_seconds or topology.step
        self.campaign = load_campaign(campaign, topology) if campaign else topology.campaign
        self._turns: queue.SimpleQueue[Turn | None] = queue.SimpleQueue()
        self._steps: Any = None
        self._turning = threading.Lock()
        self._retired = False

    def reset(self, seed: int) -> None:
        self._turn(Turn(reset=Reset(seed=seed, campaign=self.campaign.model_dump_json())))

    def watch(self, intrusion: bool, level: int) -> Step:
        """One step with the first `level` of the topology's responses in force, and all that was measured in it."""
        return self.turn(intrusion=intrusion, level=level)

    def turn(
        self,
        responses: Sequence[str] = (),
        strikes: Sequence[Move] = (),
        *,
        intrusion: bool = False,
        level: int = 0,
        listed: int = 0,
        seconds: float | None = None,
    ) -> Step:
        """One step that opens with the attacker's moves, all at once, and then the defender's responses.

        The responses stay until a reset. The step lists up to `listed` alerts. With 0 `seconds`, nothing is watched.
        """
        moves = [StrikeRequest(move=move.model_dump_json()) for move in strikes]
        seconds = self.step_seconds if seconds is None else seconds
        return self._turn(
            Turn(intrusion=intrusion, level=level, seconds=seconds, strikes=moves, responses=responses, listed=listed)
        )

    def step(self, intrusion: bool, stops_left: int, stops: int) -> Reading:
        return self.reading(self.episode_step(intrusion, stops_left, stops))

    def episode_step(self, intrusion: bool, stops_left: int, stops: int) -> Step:
        return untouched(self.watch(intrusion, self.level(stops_left, stops)))

    @staticmethod
    def reading(step: Step) -> Reading:
        """All of a step that a defender may see."""
        return Reading(step.alerts, step.complete, step.late, step.requests, step.served, features(step))

    def finish(self, stops_left: int, stops: int) -> None:
        self._turn(Turn(level=self.level(stops_left, stops)))

    def level(self, stops_left: int, stops: int) -> int:
        return responses_in_force(stops_left, stops, len(self.twin.topology.responses))

    def retire(self) -> None:
        """End an episode that another thread plays. A long step is cut short."""
        self._retired = True
        if self._turning.acquire(timeout=2):
            self._turning.release()
        elif steps := self._steps:
            steps.cancel()

    def close(self) -> None:
        """Returns once the twin is reset."""
        with self._turning:
            steps, self._steps = self._steps, None
        if steps:
            self._turns.put(None)
            with suppress(grpc.RpcError), self._deadline(steps):
                list(steps)

    def _turn(self, turn: Turn) -> Step:
        with self._turning:
            if self._retired:
                raise TwinError("the session has ended")
            return self._exchange(turn)

    def _exchange(self, turn: Turn) -> Step:
        if not self._steps:
            self._turns = queue.SimpleQueue()
            self._steps = self.twin.stub.Play(iter(self._turns.get, None), metadata=self.twin.metadata)
        self._turns.put(turn)
        try:
            with controller_errors(), self._deadline(self._steps, turn.seconds):
                step: Step = next(self._steps)
                return step
        except BaseException:
            # Its answer could otherwise be taken for that of a later turn.
            self._steps.cancel()
            self._turns.put(None)
            self._steps = None
            raise

    @contextmanager
    def _deadline(self, steps: Any, seconds: float = 0) -> Iterator[None]:
        """gRPC's own deadline would be for the whole stream."""
        timer = threading.Timer(seconds + CALL_SECONDS, steps.cancel)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def live_world(
    *,
    name: str | None = None,
    controller: str | None = None,
    token_file: Path | None = None,
    step_seconds: float | None = None,
    campaign: str | dict[str, Any] | None = None,
) -> Session:
    """The twin that is up, for an environment's `world`. The step and the campaign default to its topology's."""
    return Session(connect(name, controller, token_file), step_seconds, campaign)
