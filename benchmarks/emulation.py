"""How fast a twin starts, steps and responds, and whether it stays flat. Run it alone, with the images built."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks import inputs
from twin import client
from twin.engine import images, objects
from twin.engine.connection import find_engine
from twin.topology.campaign import Move

ENGINE = find_engine()
NAME = f"bench-{int(time.time()) % 100_000}"
TWIN = [sys.executable, "-m", "twin"]


def show(label: str, **figures: object) -> None:
    print(
        label, json.dumps({key: round(x, 3) if isinstance(x, float) else x for key, x in figures.items()}), flush=True
    )


@contextmanager
def running(config: str, options: list[str]) -> Iterator[tuple[client.Twin, float]]:
    """A twin, and the seconds that the whole `twin up` command took."""
    images.ensure_images(ENGINE, print)
    began = time.monotonic()
    try:
        subprocess.run([*TWIN, "up", config, "--name", NAME, *options], check=True, capture_output=True)
        yield client.connect(NAME), time.monotonic() - began
    finally:
        client.down(NAME)


def bare_start(count: int) -> float:
    """Idle containers of the same image on one internal network, from 8 threads."""
    labels, image = {objects.NAME: NAME}, images.image_names()["node"]
    try:
        began, network = time.monotonic(), ENGINE.networks.create(NAME, internal=True, labels=labels)
        objects.in_parallel(
            lambda _: ENGINE.containers.create(image, ["sleep", "600"], network=network.name, labels=labels).start(),
            range(count),
        )
        return time.monotonic() - began
    finally:
        client.down(NAME)


def memory_mib() -> float:
    """What the containers' cgroups are charged for, less the file cache that the kernel can drop."""

    def used(container: dict) -> int:
        memory = ENGINE.api.stats(container["Id"], stream=False)["memory_stats"]
        return memory["usage"] - memory["stats"].get("total_inactive_file", memory["stats"].get("inactive_file", 0))

    with ThreadPoolExecutor(80) as pool:
        return sum(pool.map(used, objects.containers(ENGINE, NAME))) / 2**20


def disk_mib(twin: client.Twin) -> float:
    """The containers' own layers, and the blocks under the IDS's volume."""
    layers = sum(found.get("SizeRw", 0) for found in ENGINE.api.containers(size=True, filters=objects.labelled(NAME)))
    volume = b"".join(output.out for output in twin.run("gateway", ["du", "-sB1", "/ids"], root=True))
    return (layers + int(volume.split()[0])) / 2**20


def start(config: str, options: list[str], steps: int) -> None:
    """`twin up` beside a bare start, then `steps` steps of the topology's own length."""
    with running(config, options) as (twin, seconds), tempfile.TemporaryDirectory() as folder:
        count = len(objects.containers(ENGINE, NAME))
        collect = [*TWIN, "collect", "--name", NAME, "--steps", str(steps), "-o", f"{folder}/run.jsonl", "--json"]
        done = json.loads(subprocess.run(collect, check=True, capture_output=True).stdout)
        show(
            "collect", step=twin.topology.step, **{key: done[key] for key in ("steps", "incomplete", "late", "seconds")}
        )
        with closing(client.Session(twin)) as world:
            closings = [time.time() - step.end for step in (world.watch(False, 0) for _ in range(10))]
        show("closing a step", median=statistics.median(closings), memory_mib=memory_mib())
    bare = bare_start(count)
    show("up", seconds=seconds, containers=count, bare=bare, ratio=seconds / bare)


def scale(config: str, options: list[str], nodes: int) -> None:
    """`twin up` of a generated topology of 64 nodes, and of a larger one."""
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (64, nodes):
            (path := Path(folder, f"{count}.yaml")).write_text(json.dumps(inputs.topology(count)))
            with running(str(path), options) as (twin, took):
                show("up", nodes=len(twin.topology.nodes), seconds=took)
                seconds.append(took)
    show("scale", nodes=nodes / 64, seconds=seconds[1] / seconds[0])


def respond(config: str, options: list[str], repeats: int) -> None:
    """From the call to its return, which is when the response is in force, with the IDS's reload apart."""
    with running(config, options) as (twin, _):
        topology = twin.topology
        server = next(iter(topology.with_role("server")))
        other = list(topology.zones)[-1]
        responses = [
            "block-class attempted-recon",
            "block-address attacker",
            "block-gateway",
            f"migrate {server} {other}",
        ]
        responses += [f"{verb} {server}" for verb in ("revoke-credentials", "isolate", "shut-down", "recover")]
        responses += [f"redirect {server}"] * bool(topology.with_role("honeypot"))

        def timed(action: str) -> tuple[float, float]:
            began, reload_seconds = time.monotonic(), twin.act(action).reload_seconds
            return time.monotonic() - began - reload_seconds, reload_seconds

        def medians(label: str, times: list[tuple[float, float]]) -> None:
            own, reloads = (1000 * statistics.median(column) for column in zip(*times, strict=True))
            show(label, ms=round(own), reload_ms=round(reloads))

        for response in responses:
            medians(response, [(timed(response), timed("reset"))[0] for _ in range(repeats)])
        resets, restores = [], []
        for _ in range(repeats):
            twin.act(f"isolate {server}")
            restores.append(timed(f"restore {server}"))
            twin.strike(Move(do="exploit", target=server, tries=100))
            for response in responses[:3]:
                twin.act(response)
            resets.append(timed("reset"))
        medians("restore", restores)
        medians("reset after a compromise and three responses", resets)


def burst(config: str, options: list[str], alerts: int) -> None:
    with running(config, options) as (twin, _), closing(client.Session(twin)) as world, ThreadPoolExecutor() as pool:
        steps = [world.watch(False, 0)]
        flood = pool.submit(twin.strike, Move(do="flood", target="dmz", tries=alerts))
        while not flood.done():
            steps.append(world.watch(False, 0))
        steps.append(world.watch(False, 0))
        log = b"".join(out.out for out in twin.run("gateway", ["sh", "-c", "grep -ac attempted-dos /ids/*json*"], True))
    show(
        "burst",
        sent=flood.result()["worked"][0],
        in_log=int(log),
        in_steps=sum(step.by_class["attempted-dos"] for step in steps),
        incomplete=sum(not step.complete for step in steps),
        late=sum(step.late for step in steps),
    )


def soak(config: str, options: list[str], minutes: int) -> None:
    with running(config, options) as (twin, _), tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run.jsonl")
        words = [*TWIN, "collect", "--name", NAME, "--steps", "1000000", "-o", str(run)]
        with subprocess.Popen(words, stderr=subprocess.DEVNULL) as collection:
            began = time.monotonic()
            for minute in range(0, minutes + 1, 3):
                time.sleep(max(0, began + 60 * minute - time.monotonic()))
                show("soak", minute=minute, memory_mib=memory_mib(), disk_mib=disk_mib(twin))
            collection.terminate()
        steps = [json.loads(line) for line in run.read_text().splitlines()[1:]]
    show("soak", steps=len(steps), incomplete=sum(not s["complete"] for s in steps), late=sum(s["late"] for s in steps))


if __name__ == "__main__":
    tasks = {"start": (start, 600), "respond": (respond, 15), "burst": (burst, 20_000), "soak": (soak, 30)}
    tasks["scale"] = (scale, 200)
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `twin up`.")
    parser.add_argument("task", choices=tasks)
    parser.add_argument("config", nargs="?", default="small", help="`scale` generates its own")
    parser.add_argument("--size", type=int, help="steps, repeats, alerts, minutes or nodes")
    arguments, rest = parser.parse_known_args()
    task, size = tasks[arguments.task]
    task(arguments.config, rest, arguments.size or size)
