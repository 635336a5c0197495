"""Times every feature on a small and a ten times larger input, and prints the tables of docs/results.md.

Run it from the repository's root, on Linux, with the extra `dev`.
"""

import argparse
import io
import os
import re
import sys
from collections import defaultdict
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from functools import partial
from multiprocessing import get_context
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

    def __init__(self, n: int, seed: int, launcher) -> None:
        self._files, self._launcher, self._warm = features.files(n, seed), launcher, n != SCALES[0]
        self._writers = {found[1]: row for row in features.offline(n) if (found := re.search(r"-o (\S+)", row.command))}

    def python(self, *words: str) -> Cost:
        return self._launcher.apply(of_process, ([sys.executable, *words], Path.cwd()))[0]

    def provide(self, text: str) -> None:
        """Makes the files that the text names, but for its output."""
        for name in re.split(r"-o \S+|[ =&]", text):
            if name in self._files and not Path(name).exists():
                self.provide("network.yaml" * (name == "response.jsonl"))
                self._files[name](Path(name))
            elif name in self._writers and not Path(name).exists():
                self.command(self._writers[name])

    def command(self, row: Row) -> Cost:
        self.provide(row.command)
        return self.python("-m", "twin", *row.command.split())

    def feature(self, row: Row, once: bool = False) -> Costs:
        """The small call goes first, so the commands find compiled code, and is timed when it has loaded its own."""
        self.provide(f"{row.command} {row.reads}")
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            if row.call and not (self._warm or once):
                row.call()
            return self.command(row) if row.command else None, row.call and of_call(row.call)

    def pages(self, rows: list[Row]) -> list[Costs]:
        def fetch(address: str) -> None:
            status, page = console.ask(f"{address}&token={console.token}")
            assert status == 200, page

        self.provide(" ".join(row.command for row in rows))
        with serving(Path.cwd()) as console:
            fetch("/examine?")  # What the console itself loads at its start.
            return [tuple(of_call(partial(fetch, row.command), console.process.pid) for _ in "12") for row in rows]

    def limit(self, row: Row) -> Cost:
        key, _, file = row.limit.partition(" ")
        return self.python("-c", LIMITS[key].replace("FILE", file))


def cells(small: Cost | None, large: Cost | None, clock: str) -> list[str]:
    if not (small and large):
        return ["", "", ""]
    times = [getattr(cost, clock) for cost in (small, large)]
    shown = ", ".join(f"{each:.{3 if each < 0.1 else 2}f}" for each in times)
    return [shown, f"{times[1] / times[0]:.1f}" if times[0] else "", f"{small.mib:.0f}, {large.mib:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="Only the rows whose names hold one of these.")
    parser.add_argument("--live", action="store_true", help="The rows that need a Docker engine, and no others.")
    parser.add_argument("--seed", type=int, default=0, help="Of the inputs.")
    parser.add_argument("--cpu", action="store_true", help="Processor time in place of the clock's.")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Keep the inputs here, or use those that are.")
    options = parser.parse_args()
    clock = "cpu_seconds" if options.cpu else "seconds"

    def chosen(rows: list[Row]) -> list[Row]:
        return [row for row in rows if any(name in row.name for name in options.names or [""]) and not options.live]

    found: defaultdict[str, list[Costs]] = defaultdict(list)
    limits: dict[str, str] = {"": ""}
    with ExitStack() as stack:
        launcher = stack.enter_context(get_context("spawn").Pool(1))
        root = (options.keep or Path(stack.enter_context(TemporaryDirectory()))).absolute()
        if options.live:
            images.ensure_images(find_engine(), partial(print, file=sys.stderr))
            stack.callback(client.down, NAME)
        for n in SCALES:
            (folder := root / f"seed-{options.seed}-scale-{n}").mkdir(parents=True, exist_ok=True)
            with chdir(folder):
                bench = Bench(n, options.seed, launcher)
                Path("live.jsonl").unlink(missing_ok=True)
                for row in features.live(n, NAME) if options.live else chosen(features.offline(n)):
                    found[row.name].append(bench.feature(row, once=options.live))
                    print(row.name, row.size, *filter(None, found[row.name][-1]), file=sys.stderr)
                    if n == SCALES[-1] and row.limit not in limits:
                        limits[row.limit] = f"{getattr(bench.limit(row), clock):.2f} {row.limit.split()[0]}"
                if pages := chosen(features.pages(n)):
                    for row, costs in zip(pages, bench.pages(pages), strict=True):
                        found[row.name].append(costs)

    for rows, first, second in (
        (features.offline(1) + features.live(1, NAME), "Command", "Python"),
        (features.pages(1), "First request", "Again"),
    ):
        lines = [
            ["Feature", "Small input", f"{first}, s", "Growth", "MiB", f"{second}, s", "Growth", "MiB", "Limit, s"]
        ]
        for row in (row for row in rows if row.name in found):
            both = (cell for pair in zip(*found[row.name], strict=True) for cell in cells(*pair, clock))
            lines.append([f"`{row.name}`", row.size, *both, limits[row.limit]])
        if len(lines) > 1:
            width = 9 if any(line[-1] for line in lines[1:]) else 8
            head, *rest = (f"| {' | '.join(line[:width])} |" for line in lines)
            print(head, "|---" * width + "|", *rest, "", sep="\n")


if __name__ == "__main__":
    main()
