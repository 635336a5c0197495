"""Spreading work that releases the interpreter's lock: compiled code over the cores, and episodes over worlds."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from queue import SimpleQueue

from learners.progress import Progress


def in_slices(
    job: Callable[[slice], None], total: int, size: int, progress: Progress, workers: int | None = None
) -> None:
    """Call `job` on slices that cover range(total). Ctrl-C waits only for those that have begun."""
    parts = [slice(first, min(first + size, total)) for first in range(0, total, size)]
    if len(parts) == 1:
        return job(parts[0])
    pool = ThreadPoolExecutor(workers or os.cpu_count())
    try:
        for part, _ in zip(parts, pool.map(job, parts), strict=True):
            progress(part.stop, total)
    finally:
        pool.shutdown(cancel_futures=True)


def in_turns[World, Turn, Result](
    worlds: Sequence[World], turns: Iterable[Turn], play: Callable[[World, Turn], Result]
) -> Iterator[tuple[Turn, Result, float]]:
    """Each turn with its result and its seconds, in order, played in whichever world is free.

    Turns under way when the caller leaves are not waited for: closing their worlds ends them.
    """
    free, turns = SimpleQueue[World](), iter(turns)
    for world in worlds:
        free.put(world)

    def timed(turn: Turn) -> tuple[Turn, Result, float]:
        world, began = free.get(), time.perf_counter()
        try:
            return turn, play(world, turn), time.perf_counter() - began
        finally:
            free.put(world)

    if len(worlds) == 1:
        yield from map(timed, turns)
        return
    pool = ThreadPoolExecutor(len(worlds))
    try:
        # Far enough ahead that one long episode leaves no world idle.
        ahead = deque(pool.submit(timed, turn) for turn in islice(turns, 8 * len(worlds)))
        while ahead:
            yield ahead.popleft().result()
            ahead.extend(pool.submit(timed, turn) for turn in islice(turns, 1))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
