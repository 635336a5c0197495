"""Up, down, and everything that can cut them short."""

import json
import os
import re
import signal
import subprocess
import time

import pytest
from docker.errors import ContainerError

from tests.live.lab import (
    LAB,
    LONG_EPISODE,
    TWIN,
    Lab,
    await_more,
    eventually,
    fresh_name,
    leftovers,
    running,
    topology_of,
)
from twin import client
from twin.engine import lifecycle, objects
from twin.errors import InputError, TwinError
from twin.shipped import ROOT
from twin.traces import read_run


def interrupt(process):
    """As an impatient person does."""
    for _ in range(3):
        process.send_signal(signal.SIGINT)
        time.sleep(0.1)
    return process.communicate()[1]


@pytest.mark.parametrize("objects_made", [1, 4, 6, 13])
def test_ctrl_c_during_up_leaves_nothing(engine, objects_made):
    name = fresh_name()
    process = Lab(name, None).cli("up", "small")
    try:
        eventually(lambda: len(leftovers(engine, name)) >= objects_made)
        said = interrupt(process)
        assert process.returncode in (130, -signal.SIGINT), said
        assert leftovers(engine, name) == []
        # Nor does a call that was under way create anything later.
        time.sleep(1)
        assert leftovers(engine, name) == []
    finally:
        client.down(name)


def test_ctrl_c_during_the_demo_leaves_nothing_but_the_steps(engine, tmp_path):
    run = tmp_path / "run.jsonl"
    process = subprocess.Popen([*TWIN, "demo", "-o", tmp_path], stderr=subprocess.PIPE, text=True)
    eventually(lambda: run.exists() and run.read_text().count("\n") > 5, 120)
    running_then = lifecycle.names(engine)
    # Another test's demo may be running too.
    (name,) = re.findall(r"Starting (demo-\w+)", interrupt(process))
    assert name in running_then
    assert leftovers(engine, name) == []
    assert len(read_run(run)[1]) >= 5


def test_a_node_that_cannot_start_rolls_everything_back(engine):
    name, topology = fresh_name(), topology_of("small")
    topology.ids.rules = ['alert tcp any any -> any any (msg:"x"; no_such_option; classtype:unknown; sid:1;)']
    with pytest.raises(TwinError, match=r"gateway\.ids died.*no_such_option"):
        client.up(topology, name)
    assert leftovers(engine, name) == []


def test_twins_run_side_by_side_under_their_names(lab):
    with running(LAB) as other:
        other.twin.act("block-gateway")
        assert other.who_answers("clients", other.address("web")) is None
        assert lab.who_answers("clients", lab.address("web")) == "web"
        with pytest.raises(InputError, match="choose one with --name"):
            client.connect()
        with pytest.raises(InputError, match="choose one with --name"):
            client.down()
        with pytest.raises(InputError, match="up already"):
            client.up(topology_of("small"), lab.name)
    assert lab.who_answers("clients", lab.address("web")) == "web"


def test_exec_passes_on_words_output_and_status(lab):
    process = lab.cli("exec", "web", "--", "sh", "-c", 'printf %s "$0"; echo oops >&2; exit 7', "$(id); *")
    assert (*process.communicate(), process.returncode) == ("$(id); *", "oops\n", 7)
    assert lab.run("web", "no-such-program").returncode == 127
    assert len(lab.shell("web", "yes | head -c 9000000").stdout) == 9_000_000
    assert lab.shell("web", "sleep 600 & echo left").stdout == "left\n"
    unknown = lab.cli("exec", "wbe", "--", "true")
    assert "did you mean 'web'" in unknown.communicate()[1]
    assert unknown.returncode == 2


def test_an_abandoned_command_is_ended(lab):
    process = lab.cli("exec", "files", "--", "sleep", "601")
    eventually(lambda: lab.run("files", "pgrep", "-xf", "sleep 601").returncode == 0)
    process.kill()
    process.communicate()
    eventually(lambda: lab.run("files", "pgrep", "-xf", "sleep 601").returncode == 1)


def test_inspect_shows_a_vanished_node_and_works_without_docker_through_a_token_file(engine, lab, tmp_path):
    (token := tmp_path / "token").write_text(lab.cli("inspect", "--token").communicate()[0])
    words = [*TWIN, "inspect", "--json", "--controller", lab.twin.address, "--token-file", token]
    with lab.session() as world:
        lab.container(engine, "switch").remove(force=True)
        nodes = json.loads(subprocess.check_output(words, env=os.environ | {"DOCKER_HOST": "unix:///nowhere"}))["nodes"]
        assert not world.watch(False, 0).complete
        assert "FLOOD" in lab.shell("switch", "ovs-ofctl -O OpenFlow13 dump-flows switch", root=True).stdout
    states = {node["name"]: node["state"] for node in nodes}
    assert states == dict.fromkeys(lab.twin.topology.nodes, "running") | {"switch": "missing"}
    assert lab.who_answers("clients", lab.address("web")) == "web"


@pytest.mark.parametrize("key", ["web.boxed", "openflow.controller"])
def test_a_death_that_no_agent_sees_spoils_the_step_and_is_mended(engine, lab, key):
    with lab.session() as world:
        lab.container(engine, key).kill()
        assert f"{key} does not run" in world.watch(False, 0).faults
        assert lab.run("clients", "nc", "-z", lab.address("web"), "4001").returncode == 0
        assert world.watch(False, 0).complete


def test_a_frozen_caller_loses_the_clock(lab, tmp_path):
    run = tmp_path / "run.jsonl"
    process = lab.cli("collect", "--steps", 100_000, "--step", "0.2s", "--seed", LONG_EPISODE, "-o", run)
    try:
        await_more(run, 1)
        process.send_signal(signal.SIGSTOP)
        lab.twin.act("block-gateway")
        eventually(lambda: not lab.twin.status().responses)
        with lab.session() as world:
            assert world.watch(False, 0).complete
        process.send_signal(signal.SIGCONT)
        assert "the same command carries on" in process.communicate(timeout=60)[1]
    finally:
        process.kill()


def test_kafka_knows_every_setting_to_be_current(engine, lab):
    assert b"deprecated" not in lab.container(engine, "_kafka").logs().lower()


def test_a_switch_forwards_by_the_flows_of_its_controller(lab):
    assert lab.who_answers("clients", lab.address("web")) == "web"
    flows = lab.shell("switch", "ovs-ofctl -O OpenFlow13 dump-flows switch", root=True).stdout
    assert "dl_dst=02:00:0a:28:01:03 actions=output:" in flows


@pytest.mark.alone
def test_enterprise_comes_up_and_its_firewall_and_honeypots_work():
    with running("enterprise") as lab:
        assert [node.state for node in lab.twin.status().nodes] == ["running"] * 66
        assert lab.who_answers("clients", lab.address("shop-1")) == "shop-1"
        assert lab.run("shop-1", "nc", "-zw2", lab.address("database-1"), "3306").returncode == 0
        assert lab.run("web-1", "nc", "-zw1", lab.address("database-1"), "3306").returncode == 1
        lab.twin.act("redirect shop-1 honeypot-2")
        assert lab.who_answers("clients", lab.address("shop-1")) == "honeypot-2"
        with lab.session(step=1) as world:
            steps = [world.watch(True, 0) for _ in range(3)]
        assert all(step.complete and len(step.hosts) == 66 and step.alerts for step in steps)


def test_check_tries_the_kernel(lab):
    found = lab.ask("check")
    assert found["live"] is found["vxlan"] is found["nfqueue"] is True
    assert isinstance(found["netem"], bool)


def test_compose_brings_up_small_and_leaves_nothing(engine, node_image, tmp_path):
    # Debian 13 has Compose 2, so it runs in a container and this machine need not have it.
    (tmp_path / "Dockerfile").write_text(f"FROM {node_image}\nRUN apt-get update && apt-get install -y docker-compose")
    image, _ = engine.images.build(path=str(tmp_path), network_mode="host", rm=True, forcerm=True)

    def compose(*words):
        engine.containers.run(
            image,
            ["docker-compose", "--project-directory", "/project", *words],
            volumes=[f"{engine.socket_path}:/var/run/docker.sock", f"{ROOT}:/project:ro"],
            environment={"TWIN_DOCKER_SOCKET": engine.socket_path},
            network_mode="none",
            remove=True,
        )

    if "small" in lifecycle.names(engine):
        pytest.fail("this test needs the name `small`; run `twin down --name small` first")
    try:
        compose("up", "--detach", "--wait")
        small = Lab("small", client.connect("small"))
        assert small.who_answers("clients", small.address("web")) == "web"
        assert len(objects.containers(engine, "small")) == 10
        compose("down")
        assert leftovers(engine, "small") == []

        small.twin = client.up(topology_of("small"))
        with pytest.raises(ContainerError):
            compose("up", "--detach", "--wait")
        compose("down")
        assert small.who_answers("clients", small.address("web")) == "web"
    finally:
        client.down("small")
