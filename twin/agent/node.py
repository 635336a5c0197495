"""The agent's gRPC service."""

import json
import os
import selectors
import subprocess
import threading
from collections.abc import Iterator
from functools import partial

import grpc

from twin.agent.compromise import Compromise, end_sessions
from twin.agent.containment import Containment
from twin.agent.host import HostSensor
from twin.agent.ids import IdsSensor
from twin.agent.processes import GUEST, kill, spawn
from twin.agent.reporter import Reporter
from twin.agent.services import Services
from twin.agent.switch import Switch
from twin.agent.wiring import Wires, device
from twin.agent.worker import Worker
from twin.rpc.agent_pb2 import Applied, Command, Json, MarkRequest, NodeState, Nothing, Output
from twin.rpc.agent_pb2_grpc import AgentServicer
from twin.rpc.records_pb2 import Sample
from twin.rpc.transport import explained


class NodeAgent(AgentServicer):
    def __init__(self, containment: Containment) -> None:
        self._containment = containment
        self._state = NodeState()
        self._lock = threading.Lock()
        self._reporter = Reporter()
        self._host = HostSensor()
        self._wires = Wires(containment)
        self._switch = Switch()
        self._services = Services(self._reporter)
        self._worker = Worker(self._reporter)
        self._ids: IdsSensor | None = None
        self._compromise: Compromise | None = None

    def Apply(self, state: NodeState, context: grpc.ServicerContext) -> Applied:
        with explained(context), self._lock:
            applied, links = Applied(), state.wiring.links
            peers = set() if state.unplugged else {link.peer for link in links}
            self._containment.allow(
                state.kafka, state.openflow, peers, state.wiring.bridges, state.forwarding, state.HasField("ids")
            )
            self._reporter.connect(state.kafka)
            self._wires.apply(state.wiring)
            if state.openflow:
                self._switch.apply(state.openflow, {device(link): link.SerializeToString() for link in links})
            if state.HasField("ids"):
                self._ids = self._ids or IdsSensor(state.ids.engine, self._reporter)
                applied.reload_seconds = self._ids.apply(state.ids)
            if state.HasField("serving"):
                applied.was_compromised = self._serve(state)
            if state.HasField("job"):
                self._worker.apply(state.job, state.episode)
            self._state = state
            applied.shaper = self._wires.shaper
            return applied

    def _serve(self, state: NodeState) -> bool:
        before, now = self._state.serving, state.serving
        recovering = now.recoveries > before.recoveries
        self._compromise = self._compromise or Compromise(now)
        was_compromised = (recovering or state.episode != self._state.episode) and self._compromise.end()
        self._compromise.revive()
        self._services.apply(now, restart=recovering)
        if recovering or (now.revoked and not before.revoked and not self._compromise.present):
            end_sessions()
        return was_compromised

    def Mark(self, request: MarkRequest, context: grpc.ServicerContext) -> Nothing:
        with explained(context):
            faults = self._ids.prove() if self._ids else []
            with self._lock:
                for part in (self._wires, self._switch, self._services, self._worker, self._compromise):
                    faults += part.faults() if part else []
            self._reporter.flush(
                Sample(
                    mark=request.time,
                    faults=faults,
                    lag=self._worker.take_lag(),
                    host=self._host.sample(self._ids.canary_connections if self._ids else 0),
                    compromised=bool(self._compromise and self._compromise.present),
                    attacking=self._worker.job.running and self._worker.job.module.endswith("attacker"),
                )
            )
            return Nothing()

    def Strike(self, request: Json, context: grpc.ServicerContext) -> Json:
        with explained(context):
            return Json(text=json.dumps(self._worker.ask(strike=json.loads(request.text))))

    def Exec(self, command: Command, context: grpc.ServicerContext) -> Iterator[Output]:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # The shell only finds the program, and says so if it cannot. The words stay words.
        words = ["sh", "-c", 'exec "$@"', "twin", *command.words]
        with spawn(words, 0 if command.root else GUEST, **pipes) as process, selectors.DefaultSelector() as selector:
            assert process.stdout and process.stderr
            # A caller that has gone already gets no callback.
            if not context.add_callback(partial(_abandon, process)):
                _abandon(process)
            selector.register(process.stdout, selectors.EVENT_READ)
            selector.register(process.stderr, selectors.EVENT_READ)
            while selector.get_map():
                # What the command leaves in the background may hold its pipes open for ever.
                ended = process.poll() is not None
                ready = selector.select(0 if ended else 0.1)
                if ended and not ready:
                    break
                for key, _ in ready:
                    if data := os.read(key.fd, 1 << 16):
                        yield Output(out=data) if key.fileobj is process.stdout else Output(error=data)
                    else:
                        selector.unregister(key.fileobj)
            status = process.wait()
            yield Output(status=status if status >= 0 else 128 - status)


def _abandon(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        kill(process)
