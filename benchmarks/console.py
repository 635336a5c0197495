"""The console in headless Chromium: opening a long run, stepping, and with --name how soon a twin's alerts show.

Run it from the repository's root. It needs the extra `dev`, and `chromium` on the PATH.
"""

import argparse
import gzip
import json
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from tests.console.browsing import chromium, serving, tab
from twin.demo import RECORDED_RUN
from twin.files import write_json
from twin.identification.models import identify
from twin.topology.loading import load_topology
from twin.training.stopping import train_exact

STEPS, REPEATS, WATCHED_SECONDS = 10_000, 3, 20
OBSERVER = """() => {
  const [seen, scene] = [new Set(), document.querySelector("#scene")];
  window.delays = {steps: [], alerts: []};
  const note = (kind, times) => times.filter(time => !seen.has(time)).forEach(time => {
    seen.add(time);
    window.ready && delays[kind].push(Date.now() / 1000 - time);
  });
  const look = () => {
    note("steps", [scene.dataset.end]);
    note("alerts", [...scene.querySelectorAll("[data-time]")].map(row => row.dataset.time));
  };
  look();
  window.ready = true;
  new MutationObserver(look).observe(scene, {attributes: true, childList: true, subtree: true});
}"""


def write_run(path: Path, config: str) -> None:
    """The recorded steps over and over as one episode, which is the worst case, with a sample for every node."""
    header, *rows = map(json.loads, gzip.decompress(RECORDED_RUN.read_bytes()).splitlines())
    header["topology"] = load_topology(config).model_dump(mode="json", exclude_none=True)
    nodes = header["topology"]["nodes"]
    rows = [row | {"episode": 0, "hosts": dict.fromkeys(nodes, row["hosts"]["web"])} for row in rows]
    lines = [json.dumps(line, separators=(",", ":")) + "\n" for line in (header, *rows)]
    path.write_text("".join([lines[0], *islice(cycle(lines[1:]), STEPS)]))


def timed(label: str, process: psutil.Process, work, repeats: int) -> None:
    samples = []
    for _ in range(repeats):
        cpu, wall = sum(process.cpu_times()[:2]), time.perf_counter()
        work()
        samples.append((time.perf_counter() - wall, sum(process.cpu_times()[:2]) - cpu))
    walls, cpus = zip(*samples, strict=True)
    print(f"{label}: median {median(walls):.2f} s, at most {max(walls):.2f} s; console's CPU {median(cpus):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", help="A twin that is up. Its clock is taken, and it is reset.")
    name = parser.parse_args().name
    with TemporaryDirectory() as folder, chromium() as browser, tab(browser) as page:
        write_json(Path(folder, "strategy.json"), train_exact(identify([RECORDED_RUN]), p=0.1))
        for config in ("small", "enterprise"):
            write_run(Path(folder, f"{config}.jsonl"), config)
        with serving(Path(folder), name) as console:
            process = psutil.Process(console.process.pid)
            page.goto(console.url("/examine"))

            def open_run(path: Path) -> None:
                path.touch()  # So that nothing of it is cached.
                page.goto(console.url("/examine", run=path.name))
                assert page.locator(".believed").count()

            def step() -> None:
                now = int(page.inner_text("#now"))
                page.keyboard.press("ArrowRight")
                page.wait_for_selector(f"#now:text-is('{now + 1}')")

            for path in (Path(folder, "small.jsonl"), Path(folder, "enterprise.jsonl")):
                label = f"Opening {STEPS:,} steps of {path.stem} ({path.stat().st_size / 1e6:.0f} MB)"
                timed(label, process, lambda path=path: open_run(path), REPEATS)
            timed("A step forward", process, step, 10)
            if name:
                page.goto(console.url("/"))
                page.wait_for_selector("#alerts [data-time]")
                page.click("text=Start campaign")
                page.evaluate(OBSERVER)
                timed("Watching", process, lambda: page.wait_for_timeout(1000 * WATCHED_SECONDS), 1)
                print(page.inner_text(".lamp"))
                for kind, delays in page.evaluate("delays").items():
                    since = "from its end" if kind == "steps" else "from the alert"
                    figures = f"median {median(delays):.3f} s, at most {max(delays):.3f} s"
                    print(f"{len(delays)} {kind}, {since} to the page: {figures}")


if __name__ == "__main__":
    main()
