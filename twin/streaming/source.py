"""A broker, and what must be known of the twin that writes to it."""

import socket
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_network

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from twin.client.twin import choose, connect_through
from twin.engine import objects
from twin.engine.connection import Engine, find_engine
from twin.errors import InputError, TwinError
from twin.rpc import KAFKA_PORT, TOPIC
from twin.topology.loading import load_topology
from twin.topology.responses import Posture
from twin.topology.schema import SERVING_ROLES

_IMPATIENT = {"bootstrap_timeout_ms": 2000, "request_timeout_ms": 5000}


@dataclass(frozen=True)
class Broker:
    bootstrap: str
    advertised: frozenset[tuple[str, int]]
    """A client asks for these once, and never finds a broker that has left them."""


@dataclass
class Source:
    broker: Broker
    locate: Callable[[], str]
    """Where to ask for the broker now."""
    step: float
    sensors: Collection[str]
    owners: Callable[[], dict[str, str]]
    """The servers, by the addresses that they have now."""

    def follow(self) -> None:
        """Take the broker's new address, once it answers there. An engine then reads the topic from its start."""
        with suppress(TwinError):
            self.broker = _reach(self.locate())


def find_source(name: str | None, bootstrap: str | None, config: str | None) -> Source:
    if not (bootstrap or config):
        return _local(name)
    if not (bootstrap and config):
        raise InputError("--bootstrap and --topology go together: the topology says whose reports a step waits for")
    host, _, port = bootstrap.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise InputError(f"--bootstrap: expected HOST:PORT, not {bootstrap!r}")
    topology = load_topology(config)
    return Source(_reach(bootstrap), lambda: bootstrap, topology.step, topology.nodes, Posture().owners(topology).copy)


def _local(name: str | None) -> Source:
    engine = find_engine()
    with objects.docker_errors():
        brokers = {found["Labels"][objects.NAME]: found for found in objects.containers(engine, None, "kafka")}
    twin = connect_through(engine, name := choose(name, sorted(brokers)))
    topology, locate = twin.topology, partial(_address, engine, brokers[name]["Id"], name)

    def owners() -> dict[str, str]:
        return {node.address: node.name for node in twin.status().nodes if node.role in SERVING_ROLES}

    return Source(_reach(locate()), locate, topology.step, topology.nodes, owners)


def _address(engine: Engine, container: str, name: str) -> str:
    with objects.docker_errors():
        networks = engine.api.inspect_container(container)["NetworkSettings"]["Networks"]
    network = next((each for each in networks.values() if each["IPAddress"]), None)
    if not network:
        raise TwinError(f"Kafka of {name} is down; try again once the controller has restarted it")
    try:
        # Without an address of our own on that network, packets for it would leave this machine.
        with socket.socket() as trial:
            trial.bind((str(ip_network((network["IPAddress"], network["IPPrefixLen"]), False)[1]), 0))
    except OSError:
        raise TwinError(
            f"Kafka of {name} is out of reach, as it is in a Swarm, in Docker Desktop and under a rootless engine"
        ) from None
    return f"{network['IPAddress']}:{KAFKA_PORT}"


def _reach(bootstrap: str) -> Broker:
    try:
        with closing(KafkaAdminClient(bootstrap_servers=bootstrap, **_IMPATIENT)) as admin:
            topics, brokers = admin.list_topics(), admin.describe_cluster()["brokers"]
    except KafkaError:
        raise TwinError(f"no Kafka broker answers at {bootstrap}") from None
    if TOPIC not in topics:
        raise TwinError(f"the broker at {bootstrap} has no topic `{TOPIC}`")
    return Broker(bootstrap, frozenset((each["host"], each["port"]) for each in brokers))
