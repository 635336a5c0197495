"""What `twin stream` says with no broker. tests/live runs it on one."""

import socket
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--bootstrap 127.0.0.1:{port} --topology small", 1, "no Kafka broker answers at 127.0.0.1"),
        ("--bootstrap 127.0.0.1 --topology small", 2, "expected HOST:PORT"),
        ("--bootstrap 127.0.0.1:{port}", 2, "go together"),
        ("--master local", 2, "for --engine spark"),
    ],
)
def test_the_stream_says_what_is_missing(words, status, cause):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        command = [sys.executable, "-m", "twin", "stream", *words.format(port=refusing.getsockname()[1]).split()]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (status, "", 1)
    assert cause in done.stderr
