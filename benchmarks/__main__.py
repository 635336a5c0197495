"""Times every feature on a small and a ten times larger input, and prints the tables of docs/results.md.

Run it from the repository's root, on Linux, with the extra `dev`.
"""

import argparse
import io
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from functools import partial
from itertools import groupby
from multiprocessing import get_context
from multiprocessing.pool import Pool
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import features
from benchmarks.features import LIMITS, Row
from benchmarks.timing import Cost, of_call, of_process
from tests.console.browsing import serving
from twin import client
from twin.engine import images
from twin.engine.connection import find_engine

SCALES = (1, 10)
NAME = f"bench-{os.getpid()}"
Costs = tuple[Cost | None, Cost | None]


class Bench:
    """One scale. Its folder is the current one."""

    def __init__(self, n: int, seed: int, launcher: Pool, live: bool) -> None:
        self._files, self._launcher, self._live = features.files(n, seed), launcher, live
        self._writers = {found[1]: row for row in features.offline(n) if (found := re.search(r"-o (\S+)", row.command))}
        self._cold = n == SCALES[0] and not live

    def measure(self, rows: list[Row]) -> Iterator[tuple[Row, Costs]]:
        for is_page, (*alike,) in groupby(rows, lambda row: row.is_page):
            yield from zip(alike, self._pages(alike) if is_page else map(self._feature, alike), strict=True)

    def limit(self, row: Row) -> Cost:
        key, _, file = row.limit.partition(" ")
        collector = "import atexit, gc; gc.disable(); atexit.register(gc.freeze); "
        return self._python("-c", collector + LIMITS[key].replace("FILE", file))

    def _python(self, *words: str) -> Cost:
        return self._launcher.apply(of_process, ([sys.executable, *words], Path.cwd()))[0]

    def _provide(self, text: str) -> None:
        """Makes the files that the text names, but for its output."""
        for name in re.split(r"-o \S+|[ =&]", text):
            if name in self._files and not Path(name).exists():
                self._provide("network.yaml" * (name == "response.jsonl"))
                self._files[name](Path(name))
            elif name in self._writers and not Path(name).exists():
                self._command(self._writers[name])

    def _command(self, row: Row) -> Cost:
        self._provide(row.command)
        return self._python("-m", "twin", *row.command.split())

    def _feature(self, row: Row) -> Costs:
        """One call goes untimed, to compile what the command needs and to load it for the other calls."""
        self._provide(f"{row.command} {row.reads}")
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            if row.call and self._cold:
                row.call()
            return self._command(row) if row.command else None, row.call and of_call(row.call)

    def _pages(self, rows: list[Row]) -> Iterator[Costs]:
        def fetch(address: str) -> None:
            status, page = console.ask(f"{address}&token={console.token}")
            assert status == 200, page

        self._provide(" ".join(["stopping-spsa.json", *(row.command for row in rows)]))
        Path("stopping-spsa.json").touch()  # The console loads the newest strategy as it starts, and no row shows this.
        with serving(Path.cwd(), NAME if self._live else None) as console:
            fetch("/examine?")
            for _ in range(5 * self._live):  # So that it takes the twin's clock, and has steps to show.
                fetch("/?after=")
                time.sleep(0.5)
            for row in rows:
                yield tuple(of_call(partial(fetch, row.command), console.process.pid) for _ in range(2))


def cells(small: Cost | None, large: Cost | None, clock: str) -> list[str]:
    if not (small and large):
        return ["", "", ""]
    times = [getattr(cost, clock) for cost in (small, large)]
    shown = ", ".join(f"{each:.{3 if each < 0.1 else 2}f}" for each in times)
    return [shown, f"{times[1] / times[0]:.1f}" if times[0] else "", f"{small.mib:.0f}, {large.mib:.0f}"]


def show(rows: list[Row], found: dict[str, list[Costs]], limits: dict[str, str], clock: str) -> None:
    for is_page, titles in ((False, ("Command", "Python")), (True, ("First request", "Again"))):
        head = ["Feature", "Small input", *(cell for title in titles for cell in (f"{title}, s", "Growth", "MiB"))]
        lines = [[*head, "Limit, s"], ["---"] * 9]
        for row in (row for row in rows if row.is_page == is_page):
            both = (cell for pair in zip(*found[row.name], strict=True) for cell in cells(*pair, clock))
            lines.append([f"`{row.name}`", row.size, *both, limits.get(row.limit, "")])
        if len(lines) > 2:
            print(*(f"| {' | '.join(line[:-1] if is_page else line)} |" for line in lines), "", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("names", nargs="*", default=[""], metavar="NAME", help="Only rows with this in their names.")
    which.add_argument("--live", action="store_true", help="The rows that need a Docker engine, and no others.")
    parser.add_argument("--seed", type=int, default=0, help="Of the inputs.")
    parser.add_argument("--cpu", action="store_true", help="Processor time in place of the clock's.")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Keep the inputs here, or use those that are.")
    options = parser.parse_args()
    clock, os.environ["TWIN_NAME"] = "cpu_seconds" if options.cpu else "seconds", NAME

    def chosen(n: int) -> list[Row]:
        rows = features.live(n) if options.live else features.offline(n)
        return [row for row in rows if any(name in row.name for name in options.names)]

    if not chosen(1):
        parser.error(f"no row has such a name; they are {', '.join(row.name for row in features.offline(1))}")
    found, limits = defaultdict(list), {}
    with ExitStack() as stack:
        launcher = stack.enter_context(get_context("spawn").Pool(1))
        root = (options.keep or Path(stack.enter_context(TemporaryDirectory()))).absolute()
        if options.live:
            images.ensure_images(find_engine(), partial(print, file=sys.stderr))
            stack.callback(client.down, NAME)
        for n in SCALES:
            (folder := root / f"seed-{options.seed}-scale-{n}").mkdir(parents=True, exist_ok=True)
            (folder / "live.jsonl").unlink(missing_ok=True)  # `collect` would only carry on with it.
            with chdir(folder):
                bench = Bench(n, options.seed, launcher, options.live)
                for row, costs in bench.measure(chosen(n)):
                    print(row.name, row.size, *filter(None, costs), file=sys.stderr)
                    found[row.name].append(costs)
                    if n == SCALES[-1] and row.limit and row.limit not in limits:
                        limits[row.limit] = f"{getattr(bench.limit(row), clock):.2f} {row.limit.split()[0]}"
    show(chosen(1), found, limits, clock)


if __name__ == "__main__":
    main()
