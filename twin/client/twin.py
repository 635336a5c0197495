"""A connection to a twin's controller."""

import io
import json
import tarfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from docker.errors import NotFound

from twin.engine import objects
from twin.engine.connection import Engine, find_engine
from twin.errors import InputError, TwinError
from twin.rpc import TOKEN_FILE
from twin.rpc.agent_pb2 import Command, Nothing, Output
from twin.rpc.controller_pb2 import Acted, Action, Status, StrikeRequest
from twin.rpc.controller_pb2_grpc import ControllerStub
from twin.rpc.transport import bearer, calling, channel
from twin.topology.campaign import Move
from twin.topology.document import unknown
from twin.topology.schema import Topology

CALL_SECONDS = 600
controller_errors = partial(calling, "the twin's controller")


class Twin:
    def __init__(self, address: str, token: str) -> None:
        self.address = address
        self.token = token
        self.metadata = bearer(token)
        self._channel = channel(address)
        self.stub = ControllerStub(self._channel)

    def status(self) -> Status:
        with controller_errors():
            return self.stub.Inspect(Nothing(), CALL_SECONDS, self.metadata)

    @cached_property
    def topology(self) -> Topology:
        return Topology.model_validate_json(self.status().topology)

    def act(self, response: str) -> Acted:
        """Apply a response, such as "isolate web", or "reset". Returns once it is in force."""
        with controller_errors():
            return self.stub.Act(Action(text=response), CALL_SECONDS, self.metadata)

    def strike(self, move: Move, source: str | None = None) -> dict[str, Any]:
        """Make one attacker's move, from its own node or from a compromised one."""
        with controller_errors():
            request = StrikeRequest(move=move.model_dump_json(), source=source or "")
            return dict(json.loads(self.stub.Strike(request, CALL_SECONDS, self.metadata).text))

    def run(self, node: str, words: Sequence[str], root: bool = False) -> Iterator[Output]:
        """A command's output as it comes, and last its exit status. The controller ends it after an hour."""
        call = self.stub.Exec(Command(node=node, words=words, root=root), 3600 + CALL_SECONDS, self.metadata)
        try:
            with controller_errors():
                yield from call
        finally:
            call.cancel()


def choose(name: str | None, known: list[str]) -> str:
    if not known:
        raise TwinError("no twin is up; start one with `twin up small`")
    if name is None and len(known) > 1:
        raise InputError(f"several twins are up ({', '.join(known)}); choose one with --name")
    if name is not None and name not in known:
        raise InputError(unknown("twin", name, known))
    return name or known[0]


def connect(name: str | None = None, controller: str | None = None, token_file: Path | None = None) -> Twin:
    """To a twin on the Docker engine, or through a tunnel to one elsewhere."""
    if controller or token_file:
        if not (controller and token_file):
            raise InputError("--controller and --token-file go together")
        token = token_file.read_text(encoding="utf-8-sig", errors="replace").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError(f"{token_file}: expected the one line that `twin inspect --token` prints")
        return Twin(controller, token)
    return connect_through(find_engine(), name)


def connect_through(engine: Engine, name: str | None) -> Twin:
    if urlsplit(engine.address).hostname not in (None, "localhost", "127.0.0.1"):
        raise TwinError(f"{engine.address} is another machine: run `twin up` there, and use --controller here")
    deadline = time.monotonic() + 60
    with objects.docker_errors():
        while True:
            found = {item["Labels"][objects.NAME]: item for item in objects.containers(engine, None, "controller")}
            container = found[name := choose(name, sorted(found))]
            if container["State"] not in ("created", "running") or time.monotonic() > deadline:
                cause = objects.last_words(engine, container["Id"]) or "no message"
                raise TwinError(f"the controller of {name} is down ({cause}); run `twin up` again, or `twin down`")
            ports = [port["PublicPort"] for port in container["Ports"] or [] if "PublicPort" in port]
            with suppress(NotFound):
                if ports and (token := _read_file(engine, container["Id"], TOKEN_FILE)):
                    return Twin(f"127.0.0.1:{ports[0]}", token)
            time.sleep(0.1)


def _read_file(engine: Engine, container: str, path: str) -> str:
    chunks, _ = engine.api.get_archive(container, path)
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
        file = archive.extractfile(archive.getmembers()[0])
        return file.read().decode().strip() if file else ""
