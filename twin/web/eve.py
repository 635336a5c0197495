"""Following Suricata's EVE log, so that a proxy outside a twin keeps learning."""

import asyncio
import json
import sys
from contextlib import closing, suppress
from ipaddress import ip_address
from pathlib import Path

from twin.errors import InputError
from twin.files import is_file
from twin.watching.following import Follower, Position
from twin.web.defence import HARMLESS_PRIORITY, Defence, Peer

_POLL_SECONDS = 0.2


def check(path: Path) -> None:
    if not is_file(path):
        raise InputError(f"--alerts {path}: not a file")
    with path.open("rb") as file:
        if (start := file.read(1 << 16)).strip() and b'"event_type"' not in start:
            raise InputError(f"--alerts {path}: expected Suricata's EVE log (eve.json), with alert and http records")


async def follow(path: Path, defence: Defence) -> None:
    with closing(Follower(path, Position())) as follower:
        # What is there already is about earlier connections, whose ports are used again.
        while await asyncio.to_thread(follower.read):
            pass
        print(f"Following {path}", flush=True)
        while True:
            try:
                while found := await asyncio.to_thread(follower.read):
                    defence.note(*await asyncio.to_thread(_connections, found[0]))
            except OSError as error:
                print(f"twin: {path}: {error.strerror}", file=sys.stderr, flush=True)
                await asyncio.sleep(10)
            await asyncio.sleep(_POLL_SECONDS)


def _connections(text: bytes) -> tuple[set[Peer], set[Peer]]:
    """Both ends of those that raised an alert, and of those in which an exchange was inspected."""
    ends: dict[str, set[Peer]] = {"alert": set(), "http": set()}
    for line in text.splitlines():
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            record = json.loads(line)
            if (kind := record["event_type"]) == "http" or (
                kind == "alert" and record["alert"]["severity"] < HARMLESS_PRIORITY
            ):
                # Suricata writes IPv6 addresses in full.
                ends[kind] |= {(str(ip_address(record[f"{end}_ip"])), record[f"{end}_port"]) for end in ("src", "dest")}
    return ends["alert"], ends["http"]
