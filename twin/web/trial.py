"""A strategy's trial in a twin. The sessions run in one node and the proxy in another; we relay the IDS's alerts."""

import json
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event
from typing import Any

from learners.web.strategy import Strategy
from twin.client import Session
from twin.errors import InputError, TwinError
from twin.rpc.records_pb2 import Alert
from twin.web import SOCKET
from twin.web.defence import HARMLESS_PRIORITY, Watched

_SERVICE, _STATE = "proxy", "/tmp/proxy"
_LISTED = 10_000
_WORD = 100_000
"""Linux takes no longer argument than 128 KiB."""
_START_SECONDS = 60
_LAST_STEPS = 30
Outcome = tuple[str, int, bool | None]


class Trial:
    def __init__(self, session: Session) -> None:
        self._session, topology = session, session.twin.topology
        nodes = [name for name, node in topology.nodes.items() if _SERVICE in node.services]
        if len(nodes) != 1:
            raise InputError(f"{topology.name} needs one node with the service {_SERVICE}; try `twin up web`")
        self._node, self._visitors = nodes[0], topology.attacker
        self._server = str(topology.nodes[self._node].address), topology.service(_SERVICE).port

    def ask(self, path: str, body: str | None = None) -> Any:
        """A call to the proxy's control socket. It waits for a proxy that is starting."""
        words = [body[start : start + _WORD] for start in range(0, len(body), _WORD)] if body else []
        curl = f"curl -sS --fail-with-body -m 60 --unix-socket {_STATE}/{SOCKET} http://proxy/{path}"
        script = f'printf %s "$@" | {curl} -X PUT --data-binary @-' if body else curl
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                return json.loads(b"".join(self._lines(self._node, ["sh", "-c", script, "sh", *words], root=True)))
            except _Failed as failure:
                # curl's statuses for a server that is not there, or went away.
                if failure.status not in (7, 52, 55, 56) or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def hand_over(self, strategy: Strategy) -> None:
        self.ask("strategy", strategy.model_dump_json(exclude={"sample"}))

    def play(
        self, seed: int, episodes: int, sessions: int, pace: float, finished: Callable[[list[Outcome]], None]
    ) -> dict[str, Any]:
        """Returns the proxy's own account and the incomplete steps, once it has learnt from the last session."""
        self._session.reset(seed)
        site, abandoned = "http://{}:{}".format(*self._server), Event()
        words = ["python", "-m", "twin.web.driver", site, *map(str, (pace, sessions, seed, episodes))]

        def drive() -> None:
            with closing(self._lines(self._visitors, words)) as lines:
                for line in lines:
                    if abandoned.is_set():
                        return
                    finished(json.loads(line))

        incomplete, until = 0, self._session.turn(seconds=0.05).end
        afterwards = 0
        with ThreadPoolExecutor(1) as pool:
            try:
                driver = pool.submit(drive)
                while True:
                    over, step = driver.done(), self._session.turn(listed=_LISTED)
                    whole = step.complete and len(step.listed) < _LISTED
                    peers = {peer for entry in step.listed for peer in self._clients(entry.alert)}
                    watched = Watched(start=until if whole else step.end, end=step.end, alerts=sorted(peers))
                    account = dict(self.ask("alerts", watched.model_dump_json()))
                    incomplete, until = incomplete + (not whole), step.end
                    # Other clients of the proxy may keep sessions open for ever.
                    afterwards += over
                    if over and (driver.exception() or not account["open"] or afterwards > _LAST_STEPS):
                        driver.result()
                        return {"proxy": account, "incomplete": incomplete}
            finally:
                abandoned.set()

    def _clients(self, alert: Alert) -> list[tuple[str, int]]:
        """The client's end of the connection to the proxy that an alert is about, if it is."""
        ends = [(alert.source, alert.source_port), (alert.destination, alert.destination_port)]
        counts = self._server in ends and alert.priority < HARMLESS_PRIORITY
        return [end for end in ends if counts and end != self._server]

    def _lines(self, node: str, words: Sequence[str], root: bool = False) -> Generator[bytes]:
        rest, said, status = b"", b"", 1
        for output in self._session.twin.run(node, words, root):
            *lines, rest = (rest + output.out).split(b"\n")
            said, status = (said + output.error)[-500:], output.status
            yield from lines
        if status:
            raise _Failed(f"the web defense failed in {node}: {(said + rest[:500]).decode(errors='replace')}", status)
        if rest:
            yield rest


class _Failed(TwinError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status
