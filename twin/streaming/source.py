"""A broker, and what must be known of the twin that writes to it."""

from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass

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
    _check(bootstrap, "")
    return Source(bootstrap, topology.step, topology.nodes, Posture().owners(topology).copy)


def _local(name: str | None) -> Source:
    engine = find_engine()
    with objects.docker_errors():
        brokers = {found["Labels"][objects.NAME]: found for found in objects.containers(engine, None, "kafka")}
    twin = connect_through(engine, name := choose(name, sorted(brokers)))
    topology = twin.topology
    if twin.status().swarm:
        raise TwinError(f"{name} runs in a Swarm, where no host reaches Kafka; `twin collect` records its steps")
    (network,) = brokers[name]["NetworkSettings"]["Networks"].values()
    if not network["IPAddress"]:
        raise TwinError(f"Kafka of {name} is down; try again once the controller has restarted it")
    bootstrap = f"{network['IPAddress']}:{KAFKA_PORT}"
    _check(bootstrap, ". Only the Docker engine's own host reaches it: not Docker Desktop's, nor a rootless engine's")

    def owners() -> dict[str, str]:
        return {node.address: node.name for node in twin.status().nodes if node.role in SERVING_ROLES}

    return Source(bootstrap, topology.step, topology.nodes, owners)


def _check(bootstrap: str, advice: str) -> None:
    try:
        with closing(kafka_consumer(bootstrap)) as consumer:
            topics = consumer.topics()
    except KafkaError:
        raise TwinError(f"no Kafka broker answers at {bootstrap}{advice}") from None
    if TOPIC not in topics:
        raise TwinError(f"the broker at {bootstrap} has no topic `{TOPIC}`")
