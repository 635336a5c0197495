"""The cost of a process or of a call. A child's peak memory starts at its parent's, so this imports nothing large."""

import ctypes
import os
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mib: float

    def __str__(self) -> str:
        return f"| {self.seconds:.2f} s, {self.cpu_seconds:.2f} CPU-s, {self.mib:.0f} MiB"


def of_process(words: list[str], folder: Path) -> tuple[Cost, bytes]:
    """From its start to its exit, with its peak resident memory; and what it printed."""
    with TemporaryFile() as out, TemporaryFile() as errors:
        began = time.perf_counter()
        child = subprocess.Popen(words, cwd=folder, stdout=out, stderr=errors)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        cost = Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
        shown = errors if child.returncode else out
        shown.seek(0)
        if child.returncode:
            raise RuntimeError(f"{' '.join(words)}: {shown.read().decode()}")
        return cost, shown.read(2**20)


def of_call(work: Callable[[], object], pid: int | None = None) -> Cost:
    """With the processor time of this or another process, and how far its resident memory rose."""
    process = psutil.Process(pid)
    ctypes.CDLL(None).malloc_trim(0)  # Or memory that earlier work has freed would hide this work's.
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # Linux then forgets the peak.
    resident, cpu, began = process.memory_info().rss, sum(process.cpu_times()[:2]), time.perf_counter()
    work()
    seconds, cpu = time.perf_counter() - began, sum(process.cpu_times()[:2]) - cpu
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    return Cost(seconds, cpu, max(peak / 1024 - resident / 2**20, 0))
