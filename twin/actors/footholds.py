"""The attacker's end of the beacons. A compromised node is of use only while its beacons get through."""

import asyncio
import itertools
import json
import time
from contextlib import closing, suppress
from dataclasses import asdict
from typing import Any

from twin.actors.implant import BEACON_SECONDS
from twin.actors.moves import PATIENCE, SCRIPT_SECONDS, Order
from twin.rpc import BEACON_PORT

# Longer than an implant needs to start, or to give up a beacon that was cut off and send the next.
_SILENCE = 5


class Footholds:
    def __init__(self) -> None:
        self._heard: dict[str, float] = {}
        self._unsent: dict[str, tuple[str, Order]] = {}
        self._results: dict[str, asyncio.Future[list[Any]]] = {}
        self._numbers = itertools.count()

    async def listen(self) -> asyncio.Server:
        return await asyncio.start_server(self._answer, "0.0.0.0", BEACON_PORT, limit=4 << 20)

    def forget(self) -> None:
        self._heard.clear()

    def reachable(self) -> list[str]:
        return sorted(node for node, heard in self._heard.items() if time.monotonic() - heard < 5 * BEACON_SECONDS)

    async def answers(self, node: str) -> bool:
        """Waits for a new beacon: the last may be from before a response, and a new implant has sent none yet."""
        asked = time.monotonic()
        while self._heard.get(node, 0) < asked:
            if time.monotonic() > asked + _SILENCE:
                return False
            await asyncio.sleep(BEACON_SECONDS / 10)
        return True

    async def perform(self, node: str, order: Order) -> list[Any]:
        number = str(next(self._numbers))
        self._unsent[number] = (node, order)
        self._results[number] = asyncio.get_running_loop().create_future()
        try:
            return await asyncio.wait_for(self._results[number], SCRIPT_SECONDS + PATIENCE)
        except TimeoutError:
            return []
        finally:
            self._unsent.pop(number, None)
            del self._results[number]

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, ValueError, LookupError, asyncio.LimitOverrunError):
            async with asyncio.timeout(PATIENCE):
                await reader.readuntil(b"\r\n\r\n")
                beacon = json.loads(await reader.readline())
            self._heard[beacon["node"]] = time.monotonic()
            for number, worked in beacon["results"].items():
                if number in self._results and not self._results[number].done():
                    self._results[number].set_result(worked)
            due = [number for number, (node, _) in self._unsent.items() if node == beacon["node"]]
            orders = {number: asdict(self._unsent.pop(number)[1]) for number in due}
            writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(orders).encode())
