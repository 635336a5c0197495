"""The controller's gRPC service."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import grpc

from twin.controller.clock import Clock, checked_strikes
from twin.controller.containers import Containers
from twin.controller.network import Network
from twin.controller.readiness import bring_up
from twin.engine.objects import docker_errors
from twin.errors import InputError, TwinError
from twin.rpc.agent_pb2 import Command, Json, Nothing, Output
from twin.rpc.controller_pb2 import Acted, Action, Status, Step, StrikeRequest, Turn
from twin.rpc.controller_pb2_grpc import ControllerServicer
from twin.rpc.transport import calling, explained
from twin.topology.document import Problem, unknown
from twin.topology.loading import resolve
from twin.topology.schema import Topology

_START_SECONDS = 300
_HANDOVER_SECONDS = 15


@contextmanager
def _answering(context: grpc.ServicerContext) -> Iterator[None]:
    with explained(context), docker_errors():
        try:
            yield
        except (Problem, json.JSONDecodeError) as problem:
            raise InputError(str(problem)) from None


class Controller(ControllerServicer):
    def __init__(self, containers: Containers) -> None:
        self._containers = containers
        self._network: Network | None = None
        self._ids = ""
        self._once = threading.Lock()
        self._started = threading.Event()
        self._driver = threading.Lock()
        self._tending = threading.Lock()
        self._caller: tuple[grpc.ServicerContext, threading.Event] | None = None
        """The last to drive the clock, and whether the twin has been reset after it."""

    def start(self, topology: Topology) -> None:
        if not self._once.acquire(blocking=False):
            raise TwinError(f"{self._containers.name} has been started already")
        try:
            # Left by a controller that was killed.
            self._containers.remove_all()
            network = Network(topology, self._containers)
            self._ids = bring_up(network)
            self._network = network
        finally:
            self._started.set()

    def tend(self) -> None:
        """While nobody drives the clock, which does this at every step: find and mend what has died."""
        if self._network and not self._driver.locked() and self._tending.acquire(blocking=False):
            try:
                if self._network.close_at(time.time())[1] or "exited" in self._containers.states().values():
                    self._network.repair()
                for repair in self._network.take_repairs():
                    print(repair, flush=True)
            finally:
                self._tending.release()

    @contextmanager
    def _running(self, context: grpc.ServicerContext) -> Iterator[Network]:
        with _answering(context):
            if not (self._started.wait(_START_SECONDS) and self._network):
                raise TwinError(f"{self._containers.name} did not start; run `twin down` and `twin up`")
            # The reset after a caller that has broken off comes first, or it would undo what is asked now.
            if (caller := self._caller) and not caller[0].is_active():
                caller[1].wait(_START_SECONDS)
            yield self._network

    def Start(self, request: Json, context: grpc.ServicerContext) -> Status:
        with _answering(context):
            self.start(resolve(json.loads(request.text)))
        return self.Inspect(Nothing(), context)

    def Inspect(self, request: Nothing, context: grpc.ServicerContext) -> Status:
        with self._running(context) as network:
            topology, posture, states = network.topology, network.in_force, self._containers.states()
            responses = [*topology.responses[: network.level], *network.by_hand]
            status = Status(topology=topology.model_dump_json(), ids=self._ids, responses=responses)
            status.swarm = self._containers.across_swarm
            for name, node in topology.nodes.items():
                state = states.get(name, "missing")
                address = posture.address(topology, name) or (node.serves and topology.router_address(node.serves[0]))
                status.nodes.add(
                    name=name,
                    role=node.role,
                    zone=posture.zone(topology, name),
                    address=str(address or ""),
                    state=posture.out_of_service.get(name, state) if state == "running" else state,
                    shaper=network.agents.shapers.get(name),
                    engine=self._containers.host(name).name,
                )
            return status

    def Exec(self, command: Command, context: grpc.ServicerContext) -> Iterator[Output]:
        with self._running(context) as network:
            if command.node not in network.topology.nodes:
                raise InputError(unknown("node", command.node, list(network.topology.nodes)))
            call = network.agents.run(command)
            if not context.add_callback(call.cancel):
                call.cancel()
            with calling(f"the agent of {command.node}"):
                yield from call

    def Act(self, action: Action, context: grpc.ServicerContext) -> Acted:
        with self._running(context) as network:
            began, response = time.monotonic(), " ".join(action.text.split())
            if response == "reset":
                with self._driving(context):
                    reload_seconds = network.reset()
            else:
                reload_seconds = network.act(response)
            return Acted(seconds=time.monotonic() - began, reload_seconds=reload_seconds)

    def Strike(self, request: StrikeRequest, context: grpc.ServicerContext) -> Json:
        with self._running(context) as network:
            strikes = checked_strikes(network.topology, [request])
            network.attacks_by_hand.add(f"attack {strikes[0]['move']['do']}")
            (outcome,) = network.agents.strike(network.topology.attacker, strikes)
            if "error" in outcome:
                raise TwinError(outcome["error"])
            return Json(text=json.dumps(outcome))

    def Play(self, turns: Iterator[Turn], context: grpc.ServicerContext) -> Iterator[Step]:
        with self._running(context) as network, self._driving(context):
            network.ledger.record(keep_events=True)
            network.take_repairs()
            try:
                # Raised when the caller vanishes.
                with suppress(grpc.RpcError):
                    yield from map(Clock(network, context.is_active).turn, turns)
            finally:
                network.ledger.record(keep_events=False)
                network.reset()

    @contextmanager
    def _driving(self, context: grpc.ServicerContext) -> Iterator[None]:
        if not self._driver.acquire(timeout=_HANDOVER_SECONDS):
            raise TwinError(f"another collection, evaluation or console has the clock of {self._containers.name}")
        self._caller = (context, left := threading.Event())
        try:
            # Not in the middle of a repair. That may take longer than a handover, and is no other caller's.
            with self._tending:
                yield
        finally:
            left.set()
            self._driver.release()
