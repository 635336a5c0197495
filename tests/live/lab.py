"""Twins for tests. With TWIN_TEST_IDS=snort and TWIN_TEST_IDS_IMAGE, the same tests run on Snort."""

import json
import os
import secrets
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from twin import client
from twin.engine import objects
from twin.topology.campaign import Move
from twin.topology.loading import load_topology, with_ids

LAB = str(Path(__file__).with_name("lab.yaml"))
TWIN = [sys.executable, "-m", "twin"]
LONG_EPISODE = 1317
"""A seed with which `collect` does not reset for 38 steps. A reset would undo what a test does to the twin, unseen."""


def fresh_name():
    return f"test-{secrets.token_hex(3)}"


def topology_of(config):
    return with_ids(load_topology(str(config)), os.environ.get("TWIN_TEST_IDS"), os.environ.get("TWIN_TEST_IDS_IMAGE"))


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return found


def at_once(work, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


def answer_of(process):
    """What a command that must succeed prints with --json."""
    out, said = process.communicate()
    assert process.returncode == 0, said
    return json.loads(out)


@contextmanager
def ending(process):
    """Whatever happens, no test waits for ever for a line."""
    watchdog = threading.Timer(300, process.terminate)
    watchdog.start()
    with process:
        try:
            yield process
        finally:
            watchdog.cancel()
            process.terminate()


def lines(process, count):
    return [json.loads(line) for line in islice(process.stdout, count)]


def steps_of(run):
    """Of a run that may still be growing."""
    written = run.read_text().splitlines(keepends=True) if run.exists() else []
    return [json.loads(line) for line in written[1:] if line.endswith("\n")]


def await_more(run, count):
    """Wait for this many more complete steps in a row."""
    held = len(steps_of(run))
    return eventually(
        lambda: (
            len(steps := steps_of(run)) >= held + count and all(step["complete"] for step in steps[-count:]) and steps
        ),
        120,
    )


def doubts(faults):
    """A step's faults, without the one that tells only how busy this machine is. test_loop is strict about that."""
    return [fault for fault in faults if "too busy" not in fault]


def leftovers(engine, name):
    filters = objects.labelled(name)
    volumes = engine.volumes.list(filters=filters)
    return [*objects.containers(engine, name), *engine.api.networks(filters=filters), *volumes]


@dataclass
class Lab:
    name: str
    twin: client.Twin

    def address(self, node):
        return next(found.address for found in self.twin.status().nodes if found.name == node)

    def run(self, node, *words, root=False):
        outputs = list(self.twin.run(node, words, root))
        out, error = (b"".join(getattr(output, key) for output in outputs).decode() for key in ("out", "error"))
        return subprocess.CompletedProcess(words, outputs[-1].status, out, error)

    def shell(self, node, script, root=False):
        return self.run(node, "sh", "-c", script, root=root)

    def who_answers(self, source, address):
        """The node whose web server answers at an address, or None."""
        words = f"curl -sS -m 1.5 -o /dev/null -w %header{{x-node}} http://{address}/"
        return self.run(source, *words.split()).stdout or None

    def strike(self, do, target, source=None, **options):
        return self.twin.strike(Move(do=do, target=target, **{"tries": 100} | options), source)["worked"]

    def cli(self, *words, **options):
        """Start the `twin` command on this twin."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*TWIN, *map(str, words)], env=os.environ | {"TWIN_NAME": self.name}, **pipes | options)

    def ask(self, *words, **options):
        return answer_of(self.cli(*words, "--json", **options))

    def container(self, engine, key):
        return engine.containers.get(f"twin_{self.name}_{key}")

    @contextmanager
    def session(self, step=0.2, campaign=None, seed=0):
        with closing(client.Session(self.twin, step, campaign)) as session:
            session.reset(seed)
            yield session


@contextmanager
def running(config):
    name = fresh_name()
    try:
        yield Lab(name, client.up(topology_of(config), name))
    finally:
        client.down(name)
