"""Just enough of each protocol for one request. Each raises OSError when it gets no answer."""

import asyncio
import base64
import socket
import struct
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

lazy import asyncssh  # slow to import, and an implant seldom needs it

_ABORT, _LINGER = struct.pack("ii", 1, 0), struct.pack("ii", 0, 0)
_ECHO_REQUEST = struct.pack("!BBHHH", 8, 0, 0, 0, 1)


@asynccontextmanager
async def connection(address: str, port: int) -> AsyncIterator[socket.socket]:
    """Unless it ends well it is reset, or the kernel would send what the IPS blocked again in the next episode."""
    with socket.socket() as stream:
        stream.setblocking(False)
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _ABORT)
        await asyncio.get_running_loop().sock_connect(stream, (address, port))
        yield stream
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _LINGER)


async def exchange(address: str, port: int, request: bytes) -> bytes:
    loop, answer = asyncio.get_running_loop(), bytearray()
    async with connection(address, port) as stream:
        await loop.sock_sendall(stream, request)
        while len(answer) < 4 << 20 and (data := await loop.sock_recv(stream, 1 << 16)):
            answer += data
    return bytes(answer)


async def http_get(address: str, path: str, login: Sequence[str] = ()) -> int:
    lines = [f"GET {path} HTTP/1.1", f"Host: {address}", "Connection: close"]
    if login:
        lines.append(f"Authorization: Basic {base64.b64encode(':'.join(login).encode()).decode()}")
    answer = await exchange(address, 80, "\r\n".join([*lines, "", ""]).encode())
    if not answer[9:12].isdigit():
        raise ConnectionError("no HTTP status")
    return int(answer[9:12])


async def http_login(address: str, user: str, password: str) -> bool:
    return await http_get(address, "/account/", (user, password)) == 200


async def ssh_login(address: str, user: str, password: str, command: str = "") -> bool:
    async with connection(address, 22) as stream:
        try:
            async with asyncssh.connect(
                sock=stream.dup(),
                username=user,
                password=password,
                preferred_auth="password",
                kex_algs=["curve25519-sha256"],
                known_hosts=None,
                client_keys=None,
                config=None,
            ) as session:
                if command:
                    await session.run(command)
        except asyncssh.PermissionDenied:
            return False
        except asyncssh.Error as error:
            raise ConnectionError(error) from None
    return True


async def ping(address: str) -> None:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM, socket.IPPROTO_ICMP) as probe:
        probe.setblocking(False)
        probe.sendto(_ECHO_REQUEST, (address, 0))
        await asyncio.get_running_loop().sock_recv(probe, 64)
