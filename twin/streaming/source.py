"""A broker, and what must be known of the twin that writes to it."""

import socket
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from ipaddress import ip_network

from kafka.errors import KafkaError

from twin.client.twin import choose, connect_through
from twin.controller.consumer import kafka_consumer
from twin.engine import objects
from twin.engine.connection import find_engine
from twin.errors import InputError, TwinError
from twin.rpc import KAFKA_PORT, TOPIC
from twin.topology.loading import load_topology
from twin.topology.responses import Posture
from twin.topology.schema import SERVING_ROLES


@dataclass(frozen=True)
class Source:
    bootstrap: str
    step: float
    sensors: Collection[str]
    owners: Callable[[], dict[str, str]]
    """The servers, by the addresses that they have now."""


def find_source(name: str | None, bootstrap: str | None, config: str | None) -> Source:
    if not (bootstrap or config):
        return _local(name)
    if not (bootstrap and config):
        raise InputError("--bootstrap and --topology go together: the topology says whose reports a step waits for")
    host, _, port = bootstrap.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise InputError(f"--bootstrap: expected HOST:PORT, not {bootstrap!r}")
    topology = load_topology(config)
    _check(bootstrap)
    return Source(bootstrap, topology.step, topology.nodes, Posture().owners(topology).copy)


def _local(name: str | None) -> Source:
    engine = find_engine()
    with objects.docker_errors():
        brokers = {found["Labels"][objects.NAME]: found for found in objects.containers(engine, None, "kafka")}
    twin = connect_through(engine, name := choose(name, sorted(brokers)))
    topology = twin.topology
    (network,) = brokers[name]["NetworkSettings"]["Networks"].values()
    if not network["IPAddress"]:
        raise TwinError(f"Kafka of {name} is down; try again once the controller has restarted it")
    try:
        # Without an address of our own on that network, packets for it would leave this machine.
        with socket.socket() as trial:
            trial.bind((str(ip_network((network["IPAddress"], network["IPPrefixLen"]), False)[1]), 0))
    except OSError:
        raise TwinError(
            f"Kafka of {name} is out of reach, as it is in a Swarm, in Docker Desktop and under a rootless engine"
        ) from None
    _check(bootstrap := f"{network['IPAddress']}:{KAFKA_PORT}")

    def owners() -> dict[str, str]:
        return {node.address: node.name for node in twin.status().nodes if node.role in SERVING_ROLES}

    return Source(bootstrap, topology.step, topology.nodes, owners)


def _check(bootstrap: str) -> None:
    try:
        with closing(kafka_consumer(bootstrap)) as consumer:
            topics = consumer.topics()
    except KafkaError:
        raise TwinError(f"no Kafka broker answers at {bootstrap}") from None
    if TOPIC not in topics:
        raise TwinError(f"the broker at {bootstrap} has no topic `{TOPIC}`")
