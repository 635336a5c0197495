"""The link shaping figures in docs/results.md.

python benchmarks/shaping.py [twin] [netem]

`twin` measures the links of a live twin, with whichever mechanism the engine's kernel allows. `netem` measures the same
links under user-mode-linux, whose kernel has netem, in a container with no network and no privilege.
"""

import argparse
import json
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict

from twin import client
from twin.controller.wiring import shaping
from twin.engine import images, objects
from twin.engine.connection import Engine, find_engine
from twin.errors import TwinError
from twin.output import say, table
from twin.topology.loading import load_campaign, resolve
from twin.topology.schema import Topology

FOLDER = Path(__file__).with_name("links")
FULL = 1464  # the largest frame that a link carries
LINKS = {
    "slow": {"rate": "10Mbit/s", "delay": "20ms"},
    "long": {"rate": "50Mbit/s", "delay": "100ms"},
    "shaky": {"delay": "20ms", "jitter": "10ms"},
    "lossy": {"loss": "5%"},
    "bursty": {"bursts": {"loss": "100%", "every": 100, "length": 5}},
    "narrow": {"rate": "1Mbit/s", "delay": "20ms", "queue": 100},
    "mixed": {"delay": "20ms", "jitter": "5ms", "loss": "1%", "bursts": {"loss": "10%"}},
}
Figures = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    link: str
    figure: str
    configured: float
    count: int
    frame: int
    offered: float
    window: int = 20_000

    @property
    def train(self) -> list[str]:
        return [str(self.count), str(self.frame), str(self.offered), str(self.window)]


TRIALS = {
    "rate, 10 Mbit/s": Trial("slow", "rate", 10e6, 1700, FULL, 20e6),
    "rate, 50 Mbit/s": Trial("long", "rate", 50e6, 10_000, FULL, 75e6),
    "delay, 20 ms": Trial("slow", "delay", 0.02, 200, 100, 160e3),
    "delay, 100 ms": Trial("long", "delay", 0.1, 200, 100, 160e3),
    "jitter, 10 ms": Trial("shaky", "jitter", 0.01, 2000, 100, 800e3),
    "loss, 5%": Trial("lossy", "loss", 0.05, 20_000, 100, 1e9, 2000),
    "bursts of 5 packets": Trial("bursty", "burst", 5, 20_000, 100, 1e9, 2000),
    "queue of 100 packets": Trial("narrow", "arrived", 100, 300, FULL, 1e9),
    # Small frames, sent at once: more are on their way than netem's default limit of 1,000 would let in.
    "no loss at 50 Mbit/s and 100 ms": Trial("long", "loss", 0, 3500, 400, 1e9),
}


def topology() -> Topology:
    nodes: dict[str, Any] = {name: {"zone": "lab", "link": link} for name, link in LINKS.items()}
    nodes |= {"gateway": {"role": "gateway", "serves": ["lab", "outside"]}}
    nodes |= {"attacker": {"role": "attacker", "zone": "outside"}}
    zones = {"lab": {"subnet": "10.50.0.0/24"}, "outside": {"subnet": "10.50.1.0/24", "external": True}}
    resolved = resolve({"name": "links", "zones": zones, "nodes": nodes})
    resolved.campaign = load_campaign("expert", resolved)
    return resolved


def output(twin: client.Twin, node: str, *words: str) -> str:
    parts = list(twin.run(node, words, root=True))
    if parts[-1].status:
        raise TwinError(b"".join(part.error for part in parts).decode())
    return b"".join(part.out for part in parts).decode()


def in_twin(twin: client.Twin, trial: Trial, inward: bool = False) -> Figures:
    """From the link's node to its gateway or, if `inward`, the other way."""
    probe = ["python", "-IS", "-c", (FOLDER / "probe.py").read_text()]
    node = next(found for found in twin.status().nodes if found.name == trial.link)
    sender, receiver, address = node.name, "gateway", str(twin.topology.router_address("lab"))
    if inward:
        sender, receiver, address = receiver, sender, node.address
    with ThreadPoolExecutor(1) as pool:
        figures = pool.submit(output, twin, receiver, *probe, "receive")
        output(twin, sender, *probe, "send", address, *trial.train)
        return {**json.loads(figures.result()), "shaper": node.shaper}


@contextmanager
def live_twin(name: str) -> Iterator[client.Twin]:
    try:
        yield client.up(topology(), name, say)
    finally:
        client.down(name)


def under_uml(engine: Engine, node_image: str, name: str) -> dict[str, Any]:
    """The `figures` of each trial, the read-back's `complaints` about wrong settings, and the `kernel`."""
    shapes = {
        key: MessageToDict(shaping(node.link), preserving_proto_field_name=True)
        for key, node in topology().nodes.items()
    }
    plan = {"trials": [(shapes[trial.link], trial.train) for trial in TRIALS.values()], "held": shapes["mixed"]}
    image, _ = engine.images.build(
        path=str(FOLDER),
        tag="twin-uml",
        buildargs={"NODE": node_image},
        network_mode="host",
        forcerm=True,
        timeout=600,
    )
    try:
        container = engine.containers.run(
            image,
            [json.dumps(plan)],
            detach=True,
            network_mode="none",
            # Its memory is a file that it executes, which Docker's /dev/shm forbids.
            tmpfs={"/dev/shm": "exec,size=512m"},
            labels={objects.NAME: name},
        )
        container.wait(timeout=300)
        log = container.logs().decode(errors="replace")
    finally:
        objects.remove_containers(engine, name)
    if not log.startswith("{"):
        raise TwinError(f"user-mode-linux failed:\n{log[-3000:]}")
    found: dict[str, Any] = json.loads(log)
    return found | {"figures": dict(zip(TRIALS, found["figures"], strict=True))}


def report(title: str, figures: dict[str, Figures]) -> None:
    rows = []
    for name, trial in TRIALS.items():
        found = figures[name]
        error = f"{found[trial.figure] / trial.configured - 1:+.1%}" if trial.configured else ""
        rows.append(
            [name, found["shaper"], f"{found[trial.figure]:.4g}", error, f"{found['loss']:.2%}", found["in flight"]]
        )
    print(title, table(["trial", "by", "measured", "error", "lost", "most in flight"], rows), "", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["twin", "netem"])
    parser.add_argument("--name", default=f"links-{secrets.token_hex(3)}", help="of the twin")
    arguments, engine = parser.parse_args(), find_engine()
    if "twin" in arguments.parts:
        with live_twin(arguments.name) as twin:
            report("In a twin", {name: in_twin(twin, trial) for name, trial in TRIALS.items()})
    if "netem" in arguments.parts:
        found = under_uml(engine, images.ensure_images(engine, say)["node"], arguments.name)
        report(f"Under user-mode-linux {found['kernel']}", found["figures"])


if __name__ == "__main__":
    main()
