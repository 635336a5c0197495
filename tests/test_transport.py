"""Callers that fall silent without closing their connection."""

import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import grpc
import pytest

from twin.rpc.transport import guarded_server

_CALLER = """
import ctypes, queue, sys
from twin.rpc.transport import bearer, channel
asked = queue.SimpleQueue()
answers = channel(sys.argv[1]).stream_stream("/test/echo")(iter(asked.get, None), metadata=bearer("token"))
for _ in range(2):
    asked.put(b"")
    print(next(answers), flush=True)
    # As compiled code does, this holds the interpreter's lock.
    ctypes.PyDLL(None).sleep(4)
"""


@pytest.fixture
def call():
    """The caller after its first answer, and an event that is set when the server gives it up."""
    ended = threading.Event()

    def echo(requests, _):
        with suppress(grpc.RpcError):
            yield from requests
        ended.set()

    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    server = guarded_server(address, "token", patience=2)
    handlers = {"echo": grpc.stream_stream_rpc_method_handler(echo)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("test", handlers)])
    server.start()
    with subprocess.Popen([sys.executable, "-c", _CALLER, address], stdout=subprocess.PIPE) as caller:
        assert caller.stdout.readline()
        yield caller, ended
        caller.kill()
    server.stop(0)


def test_a_frozen_callers_call_is_ended(call):
    caller, ended = call
    caller.send_signal(signal.SIGSTOP)
    assert ended.wait(30)


def test_a_busy_callers_call_is_kept(call):
    caller, ended = call
    assert caller.stdout.readline()
    assert not ended.is_set()
