"""The attacker's moves as real traffic, from its own node or from a compromised one."""

import asyncio
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from twin.actors import protocols
from twin.alerts.rules import marker
from twin.rpc import IMPLANT_PIPE

PATIENCE = 3
SCRIPT_SECONDS = 30
_DATAGRAMS_PER_SECOND = 5000


@dataclass
class Order:
    """One move against one address. Each of `tries` is a port, a path, a login or a vulnerability with its port."""

    do: str
    address: str
    tries: list[Any] = field(default_factory=list)
    service: str = ""
    script: str = ""
    count: int = 0


async def perform(order: Order) -> list[Any]:
    """Returns the tries that worked; for a flood how many datagrams went out, and for a script its output."""
    if order.do in ("scan", "syn-scan"):
        return await _scan(order)
    if order.do == "flood":
        return [await _flood(order)]
    if order.do == "script":
        return await _script(order)
    if order.do == "exploit":
        # A firewall that silences one port says nothing of the others.
        ports = dict.fromkeys(port for _, port in order.tries)
        by_port = [[item for item in order.tries if item[1] == port] for port in ports]
        return [item for found in await asyncio.gather(*(_try(order, tries) for tries in by_port)) for item in found]
    return await _try(order, order.tries)


async def _try(order: Order, tries: list[Any]) -> list[Any]:
    """In turn, until one gets no answer."""
    worked = []
    with suppress(OSError):
        for item in tries:
            with suppress(ConnectionError):
                if await asyncio.wait_for(_ATTEMPTS[order.do](order, item), PATIENCE):
                    worked.append(item)
    return worked


async def _knock(order: Order, port: int) -> bool:
    async with protocols.connection(order.address, port):
        return True


async def _probe(order: Order, path: str) -> bool:
    return await protocols.http_get(order.address, path) < 400


async def _guess(order: Order, login: list[str]) -> bool:
    user, password = login
    if order.service == "http":
        return await protocols.http_login(order.address, user, password)
    return await protocols.ssh_login(order.address, user, password, f"echo > {IMPLANT_PIPE}")


async def _exploit(order: Order, exploit: list[Any]) -> bool:
    name, port = exploit
    return b"uid=" in await protocols.exchange(order.address, port, f"{marker(name)}\n".encode())


_ATTEMPTS: dict[str, Callable[[Order, Any], Awaitable[bool]]] = {
    "knock": _knock,
    "probe": _probe,
    "guess": _guess,
    "exploit": _exploit,
}


async def _scan(order: Order) -> list[int]:
    ports = ",".join(map(str, order.tries))
    # Once one port has answered, nmap would wait only 100 ms, and a busy IDS would hide the others.
    options = f"-sT -Pn -n --max-retries 0 --min-rtt-timeout 500ms -oG - -p {ports}"
    report = await _output("nmap", *options.split(), order.address)
    if "scan initiated" not in report:
        raise RuntimeError(f"nmap did not run: {report}")
    return [int(port) for port in re.findall(r"(\d+)/open/", report)]


async def _flood(order: Order) -> int:
    sent, began = 0, time.monotonic()
    with socket.socket(type=socket.SOCK_DGRAM) as flood:
        flood.setblocking(False)
        for number in range(order.count):
            with suppress(OSError):
                sent += bool(await asyncio.get_running_loop().sock_sendto(flood, bytes(1200), (order.address, 9)))
            if number % 25 == 24:
                await asyncio.sleep(began + number / _DATAGRAMS_PER_SECOND - time.monotonic())
    return sent


async def _script(order: Order) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script")
        script.write_text(order.script)
        script.chmod(0o700)
        return (await _output(str(script), order.address)).splitlines()


async def _output(*words: str) -> str:
    """The first 64 KiB that a program prints. It is killed, with all that it started, when the move ends."""
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0)
        except OSError as error:
            return f"cannot run: {error.strerror}"
        try:
            deadline = time.monotonic() + SCRIPT_SECONDS
            while process.poll() is None and time.monotonic() < deadline:
                await asyncio.sleep(0.02)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return output.read(1 << 16).decode(errors="replace")
