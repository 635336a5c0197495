"""The web defense's figures.

web.py figures [--sessions N]   mistakes and speed on corpus 2, and the proxy's decision at a full table
web.py mistakes | decision      either half of that
web.py tune [--sessions N]      the same grid search for both learners, on corpus 1 and other seeds
"""

import argparse
import asyncio
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import aiohttp.web
import numpy as np

from learners.web.contexts import unpack
from learners.web.strategy import MAX_BALLS, Clusters, Cmabfas, Objective, Strategy
from learners.web.table import Table
from twin.evaluation.intervals import interval
from twin.files import write_json
from twin.training.web import Plan, learn
from twin.web.generator import visits

ROUNDS = 10**6
EXPLORATION = (0.14, 0.2, 0.28, 0.4, 0.56)
GRIDS = {Cmabfas: ("lipschitz", (0.15, 0.2, 0.3, 0.4, 0.5)), Clusters: ("radius", (0.03, 0.06, 0.1, 0.14, 0.18))}
TUNING_SEEDS = {1126: (100, 101, 102), 20000: (100,)}
TUNED = {
    1126: {"cmabfas": Cmabfas(), "clusters": Clusters(), "clusters, c = sqrt(1.2)": Clusters(c=1.1, radius=0.3)},
    20000: {"cmabfas": Cmabfas(c=0.2, lipschitz=0.15), "clusters": Clusters(c=0.14, radius=0.14)},
}


def runs(learner, corpus, seeds):
    return [learn(Strategy(method="", learner=learner), corpus, ROUNDS, seed) for seed in seeds]


def tune(sessions):
    corpus = Plan(corpus=1, sessions=sessions).load(None, Objective())
    means = corpus.means()
    slopes = (
        abs(means[n + 1 :] - own).max(1) / corpus.distances(corpus.prints[..., n, None])[n + 1 :]
        for n, own in enumerate(means[:-1])
    )
    print(f"the rewards' Lipschitz constant: {max(map(np.max, slopes)):.1f}", flush=True)
    for kind, (key, values) in GRIDS.items():
        found = {}
        for value, c in itertools.product(values, EXPLORATION):
            learner = kind(c=c, **{key: value})
            found[learner] = mean(run.summary["mistakes"] for run in runs(learner, corpus, TUNING_SEEDS[sessions]))
            print(learner, round(found[learner]), flush=True)
        print("best:", min(found, key=found.get))


def mistakes(sessions):
    corpus = Plan(corpus=2, sessions=sessions).load(None, Objective())
    for name, learner in TUNED[sessions].items():
        began = time.process_time()
        found = runs(learner, corpus, range(5))
        seconds = (time.process_time() - began) / len(found)
        for rounds in (10**4, 10**5, ROUNDS):
            counts = [np.interp(rounds, *np.transpose(run.curve)[:2]) for run in found]
            print(f"{name}: {interval(counts)} mistakes in {rounds:,} rounds")
        print(f"{name}: by seed, {[run.summary['mistakes'] for run in found]}")
        balls = median(run.summary["balls"] for run in found)
        print(f"{name}: {balls} balls, {seconds:.2f} CPU-seconds for {ROUNDS:,} rounds ({learner})", flush=True)


def full_table():
    """What training on a large corpus leaves, filled up with balls around further sessions."""
    trained = learn(Strategy(method="cmabfas"), Plan(sessions=5000).load(None, Objective()), ROUNDS).strategy
    table = Table(trained)
    for number, visit in enumerate(visits(MAX_BALLS - table.size, "filling")):
        table.add(unpack(visit.requests[0].fingerprint()), number % 3, 3, 0.5)
    return trained.model_copy(update={"cover": table.cover()})


async def timed(port, pid, request):
    """The answer's head, the client's wait and the proxy's processor time, in ms, on a new connection."""

    def clocks():
        return np.array([1000 * time.perf_counter(), int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6])

    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.sleep(0.002)
    began = clocks()
    writer.write(f"{request}\r\n".encode())
    head = await reader.readuntil(b"\r\n\r\n")
    waited = time.perf_counter()
    await asyncio.sleep(0.002)  # The kernel books a process's time when it goes to sleep.
    taken = np.array([1000 * waited, clocks()[1]]) - began
    writer.close()
    return head.decode(), taken


async def with_and_without(port, pid, folder):
    """Each request that is let through is sent again with its session's cookie, which needs no decision."""
    times = []
    for visit in visits(1000, "timing"):
        _, target, agent, referer = visit.requests[0]
        request = f"HEAD {target} HTTP/1.1\r\nHost: x\r\nUser-Agent: {agent}\r\nReferer: {referer}\r\n"
        head, decided = await timed(port, pid, request)
        if " 200 " in head:
            cookie = head.partition("Set-Cookie: ")[2].partition(";")[0]
            times.append((decided, (await timed(port, pid, f"{request}Cookie: {cookie}\r\n"))[1]))
    connector = aiohttp.UnixConnector(f"{folder}/control.sock")
    async with aiohttp.ClientSession(connector=connector) as client, client.get("http://proxy/status") as answer:
        return np.array(times), json.loads(await answer.text())


async def decision():
    async def page(request):
        return aiohttp.web.Response(text="A page")

    site = await asyncio.get_running_loop().create_server(aiohttp.web.Server(page), "127.0.0.1", 0)
    with tempfile.TemporaryDirectory() as folder:
        write_json(Path(folder, "strategy.json"), full_table())
        url = f"http://127.0.0.1:{site.sockets[0].getsockname()[1]}"
        words = [sys.executable, "-m", "twin.web", url, "--state", folder, "--port", "0"]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as proxy:
            try:
                times, status = await with_and_without(int(proxy.stdout.readline().split()[-1]), proxy.pid, folder)
            finally:
                proxy.terminate()
    print(f"{status['balls']} balls: a decision takes {status['decision_ms']:.3f} ms by the proxy's clock (median)")
    for name, (decided, undecided) in zip(("The client's wait", "The proxy's processor time"), times.T, strict=True):
        both = f"{median(decided):.3f} ms with a decision, {median(undecided):.3f} without"
        print(f"{name}: {both}; {median(decided - undecided):.3f} added")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["figures", "mistakes", "decision", "tune"], nargs="?", default="figures")
    parser.add_argument("--sessions", type=int, choices=[1126, 20000], default=1126)
    options = parser.parse_args()
    if options.what == "tune":
        tune(options.sessions)
    if options.what in ("figures", "mistakes"):
        mistakes(options.sessions)
    if options.what in ("figures", "decision"):
        asyncio.run(decision())
