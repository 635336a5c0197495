"""The gateway's side of the IDS that runs beside it: its rules, its alerts, and proof that it is inspecting."""

import os
import re
import shutil
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from twin.agent.listener import listen
from twin.agent.logtail import LogTail
from twin.agent.processes import in_background
from twin.agent.reporter import Reporter
from twin.alerts.engines import DIRECTORY, ENGINES
from twin.alerts.rules import CANARY_SID, CANARY_TEXT, rule_file
from twin.errors import TwinError
from twin.rpc import CANARY_PORT
from twin.rpc.agent_pb2 import Ids
from twin.rpc.records_pb2 import Alert
from twin.shipped import CONTAINERS

_FOLDER = Path(DIRECTORY)
_QUEUES = Path("/proc/net/netfilter/nfnetlink_queue")
_LOOPBACK = "127.0.0.1"
_CANARY_SECONDS = 4
_RELOAD_SECONDS = 50
_REPORTED = list(Alert.DESCRIPTOR.fields_by_name)
# Suricata's record of a dropped packet. Most are those that a response blocks.
_DROPPED, _AT_A_CAP = b'"event_type":"drop"', re.compile(rb'"reason":"(\w+ memcap|stream reassembly)"')


def _queue() -> tuple[str, int] | None:
    """Who listens to the packet queue, and how many packets it has lost."""
    # The file comes with its kernel module, which the first IDS to start makes the kernel load.
    fields = _QUEUES.read_text().split() if _QUEUES.exists() else []
    return (fields[1], int(fields[5]) + int(fields[6])) if fields else None


class IdsSensor:
    def __init__(self, engine: str, reporter: Reporter) -> None:
        self.canary_connections = 0
        self._engine = ENGINES[engine]
        self._reporter = reporter
        self._settings = Ids()
        self._generation = 0
        self._canary = (0.0, 0)
        self._queue: tuple[str, int] | None = None
        self._faults: list[str] = []
        self._lock = threading.Lock()
        shutil.copy(CONTAINERS / "ids" / self._engine.config, _FOLDER)
        (_FOLDER / "classes").write_text(self._engine.classes() + "\n")
        self._tail = LogTail(_FOLDER / self._engine.log)
        listen(CANARY_PORT, lambda _: b"")
        in_background(self._follow)

    def apply(self, settings: Ids) -> float:
        """Returns once the engine uses these rules, with the seconds that it took to load them."""
        if settings == self._settings:
            return 0
        self._settings = settings
        self._generation += 1
        (_FOLDER / "rules").write_text(
            rule_file(settings.rules, settings.blocked, self._engine.block_action, self._generation)
        )
        began = time.time()
        if _queue():
            os.kill(int((_FOLDER / "pid").read_text()), self._engine.reload)
            while self._canary[1] != self._generation and _queue():
                if time.time() > began + _RELOAD_SECONDS:
                    raise TwinError(f"the IDS did not load its rules within {_RELOAD_SECONDS} s")
                time.sleep(0.005)
                self._send_canary()
        return time.time() - began

    def prove(self) -> list[str]:
        """Report every alert raised until now. Returns the reasons, if any, why some may be missing."""
        before, self._queue = self._queue, _queue()
        if not self._queue:
            self._faults.append("the IDS is not running, so no traffic passes")
        elif not self._send_canary():
            self._faults.append("the IDS raised no alert for the canary")
        elif self._canary[1] != self._generation:
            self._faults.append("the IDS runs old rules")
        elif before and before[0] != self._queue[0]:
            self._faults.append("the IDS was restarted")
        elif before and before[1] != self._queue[1]:
            self._faults.append(f"the IDS's queue overflowed, and {self._queue[1] - before[1]} packets were dropped")
        faults, self._faults = self._faults, []
        return faults

    def _send_canary(self) -> bool:
        sent = time.time()
        self.canary_connections += 2
        with suppress(OSError), socket.create_connection((_LOOPBACK, CANARY_PORT), _CANARY_SECONDS / 2) as canary:
            canary.sendall(f"{CANARY_TEXT}\n".encode())
            canary.recv(1)
        while True:
            self._drain()
            if self._canary[0] >= sent:
                return True
            if time.time() > sent + _CANARY_SECONDS or not _queue():
                return False
            time.sleep(0.001)

    def _follow(self) -> None:
        while True:
            time.sleep(0.25)
            self._drain()
            with self._lock:
                self._tail.free_old()

    def _drain(self) -> None:
        with self._lock:
            while lines := self._tail.read():
                for line in lines:
                    self._take(line)

    def _take(self, line: bytes) -> None:
        if _DROPPED in line:
            if (cap := _AT_A_CAP.search(line)) and not self._faults:
                self._faults.append(f"the IDS ran out of memory ({cap[1].decode()}), and dropped traffic unseen")
            return
        try:
            logged = self._engine.parse(line)
        except ValueError, LookupError, TypeError:
            if not self._faults:
                self._faults.append(f"skipped an unreadable line of the IDS's log: {line[:80]!r}")
            return
        if logged.sid == CANARY_SID and logged.source == _LOOPBACK:
            self._canary = (logged.time, logged.revision)
        else:
            fields = {name: getattr(logged, name) for name in _REPORTED}
            self._reporter.add(time=logged.time, alert=fields)
