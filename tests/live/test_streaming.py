"""`twin stream`, by both engines."""

import json
import math
import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from ipaddress import ip_address

import psutil

from tests.live.broker import broker
from tests.live.lab import TWIN, ending, lines
from twin.alerts.rules import CANARY_SID
from twin.client import Session
from twin.client.replicas import sessions
from twin.errors import TwinError
from twin.rpc.records_pb2 import Event, Report, Sample
from twin.topology.campaign import Move
from twin.topology.loading import load_topology

NODES = load_topology("small").nodes
SERVERS = {str(NODES[name].address): name for name in ("web", "shell", "files", "database")}
BASE = 1_800_000_000
STEPS = 14
NEVER = [math.inf, -math.inf, math.nan, 1e308]


def random_event(rng, time):
    alert = {
        "sid": rng.choice([1, 2, CANARY_SID, CANARY_SID + 1]),
        "priority": rng.choice([0, 1, 2, 3, 4]),
        "class_name": rng.choice(["", "attempted-admin", "naïve"]),
        "source": rng.choice([*SERVERS, "10.10.0.99"]),
        "destination": rng.choice([*SERVERS, ""]),
        "blocked": rng.random() < 0.2,
        "source_port": rng.randrange(65536),
    }
    request = {"outcome": rng.choice(["begun", "served", "failed"]), "server": rng.choice(["web", "shell"])}
    kinds = [{"alert": alert}, {"login": {"accepted": rng.random() < 0.5}}, {"request": request}, {"move": {}}]
    return Event(time=time, **rng.choices(kinds, [6, 1, 2, 1])[0])


def scenario():
    """The records as they reach Kafka, and each node's events as they happened."""
    rng, sent, happened = random.Random(1), {}, []
    for node in NODES:
        reports = []
        for second in range(-1, STEPS + 1):
            for sample in (None, Sample(mark=BASE + second)):
                # Out of order, some on a step's very edge, and some from just after the mark.
                times = [BASE + second + rng.choice([-1, 0, rng.uniform(-1, 0.1)]) for _ in range(30)]
                events = [random_event(rng, time) for time in times]
                happened += [(node, event) for event in events]
                events += [Event(time=time, alert={"sid": 1}) for time in NEVER]
                reports.append(Report(node=node, boot=node, number=len(reports) + 1, events=events, sample=sample))
        sent[node] = reports
    # One record is lost, and one is overtaken by the next of its own node.
    sent["gateway"][16], sent["gateway"][17] = sent["gateway"][17], sent["gateway"][16]
    del sent["web"][8]
    arrived = [sent[node].pop(0) for node in NODES for _ in range(2)]
    while waiting := [reports for reports in sent.values() if reports]:
        arrived.append(rng.choice(waiting).pop(0))
        if rng.random() < 0.2:
            arrived.append(rng.choice(arrived))
    records = [report.SerializeToString() for report in arrived]
    wrong = [Report(node="web", boot="web", number=999, sample=Sample(mark=mark)) for mark in NEVER]
    return [*records[:40], b"\xff not a record", *map(Report.SerializeToString, wrong), *records[40:]], happened


def expected(happened, start):
    inside = [(node, event) for node, event in happened if start <= event.time < start + 1]
    alerts = [event.alert for _, event in inside if event.HasField("alert") and event.alert.sid != CANARY_SID]
    outcomes = Counter(event.request.outcome for _, event in inside)
    logins = Counter((node, event.login.accepted) for node, event in inside if event.HasField("login"))
    return {
        "alerts": sum({1: 4, 2: 3, 3: 2}.get(alert.priority, 1) for alert in alerts),
        "count": len(alerts),
        "blocked": sum(alert.blocked for alert in alerts),
        "unclocked": 0,
        "by_priority": Counter(str(alert.priority) for alert in alerts),
        "by_class": Counter(alert.class_name for alert in alerts),
        "by_node": {
            name: sum(at in (each.source, each.destination) for each in alerts) for at, name in SERVERS.items()
        },
        "by_node_class": Counter(
            f"{SERVERS[at]}/{each.class_name}" for each in alerts for at in {each.source, each.destination} & {*SERVERS}
        ),
        "requests": outcomes["begun"],
        "served": outcomes["served"],
        "failed": outcomes["failed"],
        "logins": {node: {"accepted": logins[node, True], "failed": logins[node, False]} for node, _ in logins},
    }


def test_spark_and_the_built_in_engine_give_the_same_right_steps(engine):
    records, happened = scenario()
    with broker(engine) as (address, send), ExitStack() as stack:
        send(records[: (most := len(records) * 3 // 4)])
        command = [*TWIN, "stream", "--bootstrap", address, "--topology", "small", "--step=1s"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        spark = stack.enter_context(ending(subprocess.Popen([*command, "--engine=spark"], **pipes)))
        by_spark = lines(spark, 1)
        assert by_spark, spark.stderr.read()

        family = [psutil.Process(spark.pid), *psutil.Process(spark.pid).children(recursive=True)]
        listening = [ip_address(each.laddr.ip) for each in psutil.net_connections() if listens(each, family)]
        assert listening
        assert all((getattr(each, "ipv4_mapped", None) or each).is_loopback for each in listening)

        # Spark gets the rest in a later batch, and the built-in engine gets all at once.
        send(records[most:])
        by_spark += lines(spark, STEPS - 1)
        built_in = subprocess.run([*command, f"--steps={STEPS}"], timeout=300, check=True, **pipes).stdout

        # It is stopped while it is busy with repeats.
        send(records)
        spark.terminate()
        assert spark.stdout.read() == ""
        assert "Traceback" not in spark.stderr.read()
        assert not psutil.wait_procs(family, 60)[1]

    assert by_spark == [json.loads(line) for line in built_in.splitlines()]
    assert [(step["start"] - BASE, step["end"] - BASE) for step in by_spark] == [(k, k + 1) for k in range(STEPS)]
    lost = "{}: 1 records were lost on the way through Kafka"
    faults = {k: [lost.format(node)] for node, steps in (("web", (2, 3)), ("gateway", (6, 7))) for k in steps}
    for k, step in enumerate(by_spark):
        assert (step["complete"], step["faults"]) == (k not in faults, faults.get(k, []))
        right = expected(happened, BASE + k)
        assert ({key: step[key] for key in right} == right) == step["complete"]


def listens(connection, processes):
    return connection.status == psutil.CONN_LISTEN and connection.pid in {process.pid for process in processes}


def test_the_stream_finds_a_twin_and_counts_what_its_clock_counts(lab):
    with ending(lab.cli("stream", "--step", "50ms")) as stream:
        streamed = lines(stream, 1)
        with lab.session() as session:
            # What earlier tests did, and the doubts that they raised, stay two marks behind.
            for _ in range(3):
                session.turn()
            steps = [session.turn(strikes=[Move(do="exploit", target="web", luck=1)]), session.turn()]
            session.turn()
        while streamed[-1]["end"] < steps[-1].end:
            (line,) = lines(stream, 1)
            streamed.append(line)
    name = "attempted-admin"
    during = [line for line in streamed if line["end"] > steps[0].start]
    assert all(line["complete"] for line in during)
    assert sum(line["by_class"].get(name, 0) for line in during) == sum(step.by_class[name] for step in steps) > 0
    assert any("web" in line["by_node"] for line in during)


def test_a_replicas_long_step_is_cut_short_and_the_stream_does_not_run_ahead(lab):
    with ThreadPoolExecutor() as pool, sessions(lab.twin, 1, partial(Session, step_seconds=600), print) as (session,):
        session.reset(0)
        lab.twin.act("block-gateway")
        watching = pool.submit(session.turn)
        time.sleep(0.2)
    assert isinstance(watching.exception(), TwinError)
    assert not lab.twin.status().responses
    with ending(lab.cli("stream", "--step", "1s")) as stream:
        end, later = 0, time.time() + 4
        while end < later:
            end = lines(stream, 1)[0]["end"]
            assert end <= time.time()
