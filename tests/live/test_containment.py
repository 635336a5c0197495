"""Nothing from a node reaches a decoy, which the test starts in a namespace of its own on the management network."""

import grpc
import pytest

from tests.live.decoy import OUTSIDE, decoy_on, knock
from tests.live.lab import at_once
from twin.client import Twin
from twin.engine import objects
from twin.errors import TwinError
from twin.rpc.agent_pb2 import Command, Json, Nothing
from twin.rpc.controller_pb2 import Action, StrikeRequest, Turn


@pytest.fixture(scope="module")
def shared_decoy(engine, shared_lab, node_image):
    (network,) = engine.networks.list(filters=objects.labelled(shared_lab.name, "management"))
    with decoy_on(network, engine, node_image) as decoy:
        yield decoy


@pytest.fixture
def decoy(engine, lab, shared_decoy):
    """A test that uses it fails if anything has reached it."""
    yield shared_decoy
    shared_decoy.assert_unreached(lab.container(engine, "_controller"))


@pytest.mark.parametrize("node", ["attacker", "clients", "gateway", "switch", "web"])
def test_neither_a_user_nor_root_reaches_the_decoy(lab, decoy, node):
    assert lab.shell(node, "ip route show default").stdout == ""
    route = f"{OUTSIDE} via {decoy.address}"
    assert lab.shell(node, f"ip route add {route}", root=True).returncode == 0
    at_once(lambda root: lab.shell(node, knock(decoy.address, OUTSIDE), root=root), (False, True))
    lab.shell(node, f"ip route delete {route}", root=True)


def test_a_gateway_forwards_nothing_onto_the_management_network(lab, decoy):
    route = f"{decoy.address} via 10.40.0.1"
    assert lab.shell("attacker", f"ip route add {route}", root=True).returncode == 0
    lab.shell("attacker", knock(decoy.address))
    lab.shell("attacker", f"ip route delete {route}", root=True)


def test_scapys_scanner_obeys_the_firewall(lab, decoy):
    scan = f"asyncio.run(SynScanner().scan('10.40.0.2', '{decoy.address}', [80]))"
    script = f"import asyncio; from twin.actors.synscan import SynScanner; print({scan})"
    assert lab.run("attacker", "python", "-c", script, root=True).stdout == "[]\n"


def test_a_users_image_is_contained_too(engine, lab, decoy):
    boxed = lab.container(engine, "web.boxed")
    boxed.exec_run(["sh", "-c", knock(decoy.address)])
    for command in ("python -c 'import socket; socket.socket(socket.AF_PACKET, socket.SOCK_RAW)'", "iptables -F"):
        assert b"ermi" in boxed.exec_run(["sh", "-c", command]).output
    assert b"TWIN_TOKEN" not in boxed.exec_run(["sh", "-c", "cat /proc/*/environ"]).output


def test_no_name_is_resolved(lab):
    assert lab.shell("web", "cat /etc/resolv.conf").stdout == ""
    ports = lab.shell("web", "ss -Hltn src 127.0.0.11 | grep -oP '11:\\K\\d+'").stdout.split()
    assert all(lab.shell("web", f"nc -nz -w 1 127.0.0.11 {port}").returncode for port in ["53", *ports])


def test_a_user_has_no_powers_and_no_way_to_the_token_the_agent_or_kafka(engine, lab):
    status = lab.shell("attacker", "cat /proc/self/status /proc/$(pgrep -f 'twin.actors.attacke[r]')/status").stdout
    assert status.count("CapEff:\t0000000000000000") == status.count("NoNewPrivs:\t1") == 2
    assert "TWIN_TOKEN" not in lab.shell("attacker", "env; cat /proc/*/environ").stdout

    def status_of_knock(end):
        networks = lab.container(engine, end[0]).attrs["NetworkSettings"]["Networks"]
        address = networks[f"twin_{lab.name}__management"]["IPAddress"]
        return lab.shell("attacker", f"nc -nz -w 1 {address} {end[1]}").returncode

    ends = [("_kafka", 9092), ("attacker", 7000), ("gateway", 7000), ("_controller", 7100)]
    assert at_once(status_of_knock, ends) == [1] * 4


def test_containers_are_limited_and_only_the_controller_publishes_a_port(engine, lab):
    published = []
    for found in objects.containers(engine, lab.name):
        settings = engine.api.inspect_container(found["Id"])["HostConfig"]
        assert not settings["Privileged"]
        assert settings["Memory"] > 0
        published += [(found["Labels"][objects.PART], port["IP"]) for port in found["Ports"] if "PublicPort" in port]
    assert published == [("controller", "127.0.0.1")]
    limits = "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes"
    assert lab.shell("web", limits).stdout.strip() == str(512 << 20)


@pytest.mark.parametrize("metadata", [(), (("authorization", "Bearer wrong"),), (("authorization", ""),)])
def test_the_controller_refuses_every_call_without_the_token(lab, metadata):
    stub = lab.twin.stub
    for call in (
        lambda: stub.Start(Json(), 10, metadata),
        lambda: stub.Inspect(Nothing(), 10, metadata),
        lambda: stub.Act(Action(text="block-gateway"), 10, metadata),
        lambda: stub.Strike(StrikeRequest(), 10, metadata),
        lambda: list(stub.Exec(Command(node="web", words=["true"]), 10, metadata)),
        lambda: list(stub.Play(iter([Turn()]), 10, metadata)),
    ):
        with pytest.raises(grpc.RpcError) as refusal:
            call()
        assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED
    assert not lab.twin.status().responses
    with pytest.raises(TwinError, match="token is missing or wrong"):
        Twin(lab.twin.address, "wrong").status()


def test_an_agent_refuses_a_call_without_its_token(engine, lab):
    (network,) = lab.container(engine, "web").attrs["NetworkSettings"]["Networks"].values()
    script = f"""
from twin.rpc import agent_pb2, agent_pb2_grpc, transport
stub = agent_pb2_grpc.AgentStub(transport.channel("{network["IPAddress"]}:7000"))
list(stub.Exec(agent_pb2.Command(words=["true"]), 10))
"""
    assert b"UNAUTHENTICATED" in lab.container(engine, "_controller").exec_run(["python", "-c", script]).output
