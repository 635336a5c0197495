"""Things die during a collection. The run goes on or says why not, and no step is lost or passes for sound."""

import json
import signal
import time
from ipaddress import ip_network

import pytest

from tests.live.lab import (
    LONG_EPISODE,
    await_more,
    doubts,
    ending,
    eventually,
    leftovers,
    lines,
    running,
    steps_of,
    topology_of,
)
from twin import client
from twin.engine import objects
from twin.shipped import CONFIGS


@pytest.fixture(scope="module")
def small(engine, tmp_path_factory):
    config = tmp_path_factory.mktemp("faults") / "mine.yaml"
    config.write_text((CONFIGS / "small.yaml").read_text())
    with running(config) as lab:
        config.unlink()
        yield lab
        assert lab.cli("down").wait() == 0
        assert leftovers(engine, lab.name) == []


def collect(lab, run, steps=100_000, seed=0):
    return lab.cli("collect", "--steps", steps, "--step", "0.2s", "--seed", seed, "-o", run, "--json")


def kill_inside(pattern):
    return lambda lab, engine, node: lab.container(engine, node).exec_run(["pkill", "-KILL", "-f", pattern])


def kill(lab, engine, key):
    lab.container(engine, key).kill()


def remove(lab, engine, key):
    lab.container(engine, key).remove(force=True)


@pytest.mark.parametrize(
    ("strike", "key", "named"),
    [
        pytest.param(kill, "_kafka", "Kafka", id="kafka"),
        pytest.param(kill, "gateway.ids", "gateway.ids had died", id="ids"),
        pytest.param(kill_inside("^python -m twin.agent"), "gateway", "gateway had died", id="agent"),
        pytest.param(lambda lab, *_: lab.twin.act("block-gateway"), "", "by hand: block-gateway", id="by hand"),
        pytest.param(remove, "web", "web had died", id="server"),
        pytest.param(kill_inside("^nginx"), "web", "service http died", id="service"),
        pytest.param(kill_inside("twin.actors.clients"), "clients", "clients died", id="clients"),
        pytest.param(kill_inside("relay.py"), "clients", "relay", id="relay"),
    ],
)
def test_the_run_goes_on_and_marks_the_step(small, engine, tmp_path, strike, key, named):
    if named == "relay" and "relay" not in {node.shaper for node in small.twin.status().nodes}:
        strike, named = kill, "clients had died"  # With netem in the kernel there is no relay.
    run = tmp_path / "run.jsonl"
    process = collect(small, run, seed=LONG_EPISODE)
    try:
        before = await_more(run, 3)
        strike(small, engine, key)
        struck = time.time()
        eventually(lambda: any(doubts(step["faults"]) for step in steps_of(run)), 120)
        after = await_more(run, 15)
    finally:
        process.send_signal(signal.SIGINT)
        said = process.communicate()[1]
    assert after[: len(before)] == before
    spoilt = [step for step in after if not step["complete"]]
    assert named in " ".join(fault for step in spoilt for fault in step["faults"])
    assert named in said
    assert spoilt[0]["end"] <= next(step["end"] for step in after if step["end"] > struck)
    assert sum(step["served"] for step in after[-15:]) > 20
    assert all(step["hosts"].keys() == small.twin.topology.nodes.keys() for step in after if step["complete"])


def test_the_controller_and_a_stream_follow_kafka_to_another_address(small, engine):
    kafka = small.container(engine, "_kafka")
    (network,) = engine.networks.list(filters=objects.labelled(small.name, "management"))
    with ending(small.cli("stream", "--step", "0.1s")) as stream:
        streamed = lines(stream, 1)
        with small.session() as world:
            kafka.kill()
            network.disconnect(kafka)
            network.connect(kafka, ipv4_address=str(ip_network(network.attrs["IPAM"]["Config"][0]["Subnet"])[200]))
            kafka.start()
            assert "Kafka" in " ".join(world.watch(False, 0).faults)
            # The doubts about a lost record reach two marks further.
            mended = [world.watch(False, 0) for _ in range(5)][1].end
        while streamed[-1]["start"] < mended or not streamed[-1]["complete"]:
            streamed += lines(stream, 1) or pytest.fail(stream.stderr.read())
    assert [line["end"] for line in streamed[:-1]] == [line["start"] for line in streamed[1:]]


def test_without_its_ids_the_gateway_passes_nothing_until_it_is_back(small, engine):
    web = small.address("web")
    with small.session() as world:
        kill(small, engine, "gateway.ids")
        assert small.who_answers("clients", web) is None
        assert not world.watch(False, 0).complete
        assert small.who_answers("clients", web) == "web"
    kill(small, engine, "gateway.ids")
    assert eventually(lambda: small.who_answers("clients", web)) == "web"


def test_an_overflowing_queue_spoils_the_step(small, engine):
    ids = small.container(engine, "gateway.ids")
    with small.session() as world:
        ids.pause()
        small.strike("flood", "web", tries=10_000)
        ids.unpause()
        step = world.watch(False, 0)
    assert not step.complete
    assert "overflowed" in " ".join(step.faults)


def test_a_relay_that_falls_behind_spoils_the_step(small):
    if "relay" not in {node.shaper for node in small.twin.status().nodes}:
        small.shell("attacker", "tc qdisc show | grep netem").check_returncode()
        return
    with small.session() as world:
        small.run("attacker", "pkill", "-STOP", "-f", "relay.py", root=True)
        small.strike("flood", "web", tries=6000)
        small.run("attacker", "pkill", "-CONT", "-f", "relay.py", root=True)
        assert "fell behind" in " ".join(world.watch(False, 0).faults)


def test_a_dead_implant_spoils_the_step_and_beacons_again(small):
    with small.session() as world:
        small.strike("exploit", "web")
        small.run("web", "pkill", "-KILL", "-f", "twin.actors.implant")
        assert "implant died" in " ".join(world.watch(False, 0).faults)
        eventually(lambda: world.watch(False, 0).by_class["trojan-activity"])


def test_changing_the_firewall_loses_no_packet_that_waits_for_the_ids(small, engine):
    ids = small.container(engine, "gateway.ids")
    waiting = "awk '{print $3}' /proc/net/netfilter/nfnetlink_queue"
    with small.session() as world:
        ids.pause()
        try:
            small.strike("flood", "web", tries=200)
            small.twin.act("block-gateway")
            assert int(small.shell("gateway", waiting, root=True).stdout) > 150
        finally:
            ids.unpause()
        assert doubts(world.watch(False, 0).faults) == []


def test_an_unreadable_line_in_the_ids_log_is_shown_and_skipped(small):
    with small.session() as world:
        small.shell("gateway", "for log in /ids/*json*; do echo garbled >> $log; done", root=True)
        assert "garbled" in " ".join(world.watch(False, 0).faults)
        assert doubts(world.watch(False, 0).faults) == []


def test_a_killed_client_leaves_the_twin_quiet_and_the_run_resumable(small, tmp_path):
    run = tmp_path / "run.jsonl"
    process = collect(small, run)
    eventually(lambda: [step for step in steps_of(run)[-1:] if step["intrusion"] and step["level"]])
    assert "another collection" in collect(small, run, 10).communicate()[1]
    process.kill()
    process.communicate()
    eventually(lambda: not small.twin.status().responses)
    kept = steps_of(run)
    with run.open("a") as file:
        file.write('{"episode": 9, "stops_le')
    summary = json.loads(collect(small, run, len(kept) + 5).communicate()[0])
    assert (summary["steps"], summary["resumed"]) == (len(kept) + 5, len(kept))
    assert not any(doubts(step["faults"]) for step in steps_of(run))
    assert summary["incomplete"] == sum(bool(step["faults"]) for step in steps_of(run))
    assert steps_of(run)[: len(kept)] == kept
    assert steps_of(run)[len(kept)]["episode"] == kept[-1]["episode"] + 1


def test_a_killed_controller_ends_the_run_with_its_cause_and_the_run_resumes(small, engine, tmp_path):
    run = tmp_path / "run.jsonl"
    process = collect(small, run)
    await_more(run, 3)
    kill(small, engine, "_controller")
    said, kept = process.communicate()[1], steps_of(run)
    assert process.returncode == 1
    assert "controller is down" in said
    assert f"keeps {len(kept)} steps" in said
    assert "Traceback" not in said
    assert "controller of" in small.cli("inspect").communicate()[1]

    small.twin = client.up(topology_of("small"), small.name)
    assert json.loads(collect(small, run, len(kept) + 5).communicate()[0])["resumed"] == len(kept)
    assert steps_of(run)[: len(kept)] == kept
    # The fixture's `twin down` now has no controller to help it.
    kill(small, engine, "_controller")
