"""Calls to the agents, many at once and each with a deadline."""

import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import grpc

from twin.controller.containers import Containers
from twin.errors import TwinError
from twin.rpc import AGENT_PORT
from twin.rpc.agent_pb2 import Applied, Command, Json, MarkRequest, NodeState
from twin.rpc.agent_pb2_grpc import AgentStub
from twin.rpc.transport import bearer, calling, channel

_APPLY_SECONDS = 120
_MARK_SECONDS = 10
# A container that has died may never say so: its network is simply gone. After this long, Docker is asked.
_DOUBT_SECONDS = 2
_EXEC_SECONDS = 3600


class Agents:
    def __init__(self, containers: Containers) -> None:
        self._containers = containers
        self.token = secrets.token_urlsafe()
        self.shapers: dict[str, str] = {}
        self._metadata = bearer(self.token)
        self._channels: dict[str, tuple[str, grpc.Channel]] = {}
        self._stubs: dict[str, AgentStub] = {}
        self._applied: dict[str, NodeState] = {}
        self._starting: set[str] = set()

    def connect(self, addresses: Mapping[str, str]) -> None:
        containers = self._containers.ids
        for name, address in addresses.items():
            if name in self._channels:
                if self._channels[name][0] == containers[name]:
                    continue
                self._channels[name][1].close()
            self._channels[name] = (containers[name], channel(f"{address}:{AGENT_PORT}"))
            self._stubs[name] = AgentStub(self._channels[name][1])
            self._starting.add(name)

    def doubt(self) -> None:
        """Send every node its state again next time, which makes it restart what has died."""
        self._applied.clear()

    def apply(self, states: Mapping[str, NodeState]) -> list[Applied]:
        """Only nodes whose state has changed are called."""
        calls = {
            name: self._stubs[name].Apply.future(
                state, _APPLY_SECONDS, self._metadata, wait_for_ready=name in self._starting
            )
            for name, state in states.items()
            if self._applied.pop(name, None) != state
        }
        for name, call in calls.items():
            while not _ends_within(call, _DOUBT_SECONDS):
                if name not in self._containers.running():
                    raise TwinError(f"{name} does not run: {self._containers.last_words(name)}")
        answers, faults = _gather(calls)
        self._applied |= {name: state for name, state in states.items() if name not in faults}
        self._starting -= answers.keys()
        self.shapers |= {name: answer.shaper for name, answer in answers.items()}
        if faults:
            raise TwinError("; ".join(list(faults.values())[:3]))
        return list(answers.values())

    def mark(self, time: float) -> dict[str, str]:
        """Ask every node for a sample. Returns, by node, why some will not send one."""
        request = MarkRequest(time=time)
        calls = {name: stub.Mark.future(request, _MARK_SECONDS, self._metadata) for name, stub in self._stubs.items()}
        if all(_ends_within(call, _DOUBT_SECONDS) for call in calls.values()):
            return _gather(calls)[1]
        dead = {name: f"{name} does not run" for name in sorted(calls.keys() - self._containers.running())}
        return _gather({name: call for name, call in calls.items() if name not in dead})[1] | dead

    def run(self, command: Command) -> Any:
        """The output, as a stream that can be cancelled."""
        return self._stubs[command.node].Exec(command, _EXEC_SECONDS, self._metadata)

    def output(self, node: str, *words: str, root: bool = False) -> str:
        with calling(f"the agent of {node}"):
            outputs = self.run(Command(node=node, words=words, root=root))
            return b"".join(output.out for output in outputs).decode(errors="replace")

    def comes_to_print(self, node: str, command: str, seconds: float) -> bool:
        """Repeat a shell command in a node until it prints something."""
        script = f"until {command} | grep .; do sleep 0.05; done"
        return bool(self.output(node, "timeout", str(seconds), "sh", "-c", script, root=True))

    def strike(self, attacker: str, strikes: list[dict[str, Any]]) -> list[dict[str, Any]]:
        with calling(f"the agent of {attacker}"):
            answer = self._stubs[attacker].Strike(Json(text=json.dumps(strikes)), _APPLY_SECONDS, self._metadata)
            return list(json.loads(answer.text))


def _ends_within(call: Any, seconds: float) -> bool:
    with suppress(grpc.FutureTimeoutError):
        call.exception(seconds)
    return bool(call.done())


def _gather(calls: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    answers, faults = {}, {}
    for name, call in calls.items():
        try:
            with calling("its agent"):
                answers[name] = call.result()
        except TwinError as error:
            faults[name] = f"{name}: {error}"
    return answers, faults
