"""Copies of a twin, among which episodes are shared."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from twin.client.launch import down, up
from twin.client.session import Session
from twin.client.twin import Twin
from twin.engine.interrupts import interrupted_once


@contextmanager
def sessions[AnySession: Session](
    twin: Twin, replicas: int, session: Callable[[Twin], AnySession], say: Callable[[str], None]
) -> Iterator[list[AnySession]]:
    """A session in the twin, and one in each of the copies that make it `replicas`. The copies are removed after."""
    with interrupted_once(), ExitStack() as stack:
        opened = [session(twin)]
        for _ in range(replicas - 1):
            name = f"{twin.topology.name[:18]}-copy-{secrets.token_hex(3)}"
            stack.callback(down, name)
            opened.append(session(up(twin.topology, name, say, swarm=twin.status().swarm)))
        try:
            yield opened
        finally:
            for each in opened:
                each.retire()
            for each in opened:
                each.close()
