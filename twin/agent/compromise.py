"""Whether a server is compromised, and the two inert ways in: a marker sent to a stand-in, or a write to a pipe."""

import os
import select
import socket
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from twin.agent.listener import listen
from twin.agent.processes import GUEST, Child, in_background
from twin.alerts.rules import marker
from twin.rpc import IMPLANT_PIPE
from twin.rpc.agent_pb2 import Serving


class Compromise:
    def __init__(self, serving: Serving) -> None:
        self._beacon_to = serving.beacon_to
        self._implant: Child | None = None
        self._lock = threading.RLock()
        stand_ins = dict(serving.stand_ins)
        for port in set(stand_ins.values()):
            markers = [marker(name).encode() for name in stand_ins if stand_ins[name] == port]
            listen(port, partial(self._stand_in, markers, port))
        os.mkfifo(IMPLANT_PIPE)
        Path(IMPLANT_PIPE).chmod(0o622)
        self._pipe = os.open(IMPLANT_PIPE, os.O_RDWR | os.O_NONBLOCK)
        in_background(self._watch_pipe)

    @property
    def present(self) -> bool:
        self._read_pipe()
        return self._implant is not None

    def faults(self) -> list[str]:
        with self._lock:
            return [f"the implant died: {self._implant.last_line}"] if self._implant and not self._implant.alive else []

    def revive(self) -> None:
        if self.faults():
            self._begin()

    def end(self) -> bool:
        """Make the node healthy. Returns whether it was compromised."""
        with self._lock:
            self._read_pipe()
            implant, self._implant = self._implant, None
            if implant:
                implant.stop()
                end_sessions()
            return implant is not None

    def _begin(self) -> None:
        with self._lock:
            words = [sys.executable, "-m", "twin.actors.implant", socket.gethostname(), self._beacon_to]
            if not (self._implant and self._implant.alive):
                self._implant = Child(words, GUEST)

    def _stand_in(self, markers: list[bytes], port: int, request: bytes) -> bytes:
        if not any(known in request for known in markers):
            return b"unknown request\n"
        self._begin()
        return b"uid=0(root)\n" if port < 1024 else b"uid=2000(guest)\n"

    def _watch_pipe(self) -> None:
        while select.select([self._pipe], [], []):
            self._read_pipe()

    def _read_pipe(self) -> None:
        """Not left to the watcher alone, or a login could take effect after the recovery that followed it."""
        with self._lock, suppress(BlockingIOError):
            os.read(self._pipe, 1 << 16)
            self._begin()


def end_sessions() -> None:
    """End everything that runs under a made-up account."""
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if (process := psutil.Process(pid)).uids().real == GUEST:
                process.kill()
