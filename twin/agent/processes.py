"""Starting and ending the node's other programs. None of them inherits the agent's environment."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from twin.errors import TwinError

GUEST = 2000
NOBODY = 65534
_KEPT = ("PATH", "PYTHONPATH", "LANG")


def run(*words: str, lines: Sequence[str] = (), check: bool = True) -> str:
    """Run a tool to its end, feeding it `lines`."""
    feed = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(words, input=feed, capture_output=True, text=True, timeout=60, check=False)
    if check and done.returncode:
        raise TwinError(f"`{' '.join(words[:6])}` failed: {done.stderr.strip()}")
    return done.stdout


def spawn(words: Sequence[str], user: int, **streams: Any) -> subprocess.Popen[bytes]:
    home = "/home/guest" if user == GUEST else "/tmp"
    environment = {key: os.environ[key] for key in _KEPT} | {"HOME": home, "LOGNAME": "guest"}
    return subprocess.Popen(
        words, user=user, group=user, extra_groups=[], env=environment, cwd=home, start_new_session=True, **streams
    )


def kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def in_background(work: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Child:
    """A long-running program, whose output goes to `on_line`."""

    def __init__(self, words: Sequence[str], user: int, on_line: Callable[[str], object] = len) -> None:
        self.words, self.last_line = words, ""
        self._process = spawn(words, user, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        in_background(self._read, on_line)

    def _read(self, on_line: Callable[[str], object]) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            while line := output.readline(1 << 20):
                self.last_line = line.decode(errors="replace").strip()
                on_line(self.last_line)

    def tell(self, line: str) -> None:
        assert self._process.stdin
        self._process.stdin.write(line.encode() + b"\n")
        self._process.stdin.flush()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        kill(self._process)
