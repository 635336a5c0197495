"""The containers of the nodes and of what runs beside them."""

import socket
import threading
from collections import Counter
from contextlib import suppress
from typing import Any

from docker.errors import APIError, ImageNotFound

from twin.controller import options
from twin.controller.hosts import Deputies, Host
from twin.controller.plan import Addresses
from twin.engine import objects, swarm
from twin.engine.connection import Engine
from twin.engine.objects import NAME, PART
from twin.engine.placement import place
from twin.errors import TwinError
from twin.topology.responses import Posture
from twin.topology.schema import Topology

KAFKA, _OPENFLOW = "_kafka", "openflow.controller"
_ALIVE = ("running", "paused")


class Containers:
    """Keeps them running. Each has a key: its node's name, and for a sidecar a dot and the service's name after it."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._own = own = engine.api.inspect_container(socket.gethostname())
        self.name: str = own["Config"]["Labels"][NAME]
        controllers = objects.containers(engine, self.name, "controller")
        if any(found["State"] == "running" and found["Id"] != own["Id"] for found in controllers):
            raise TwinError(f"a twin named {self.name} is up already; run `twin down` first")
        self._networks = {
            found["Labels"][PART]: found
            for found in engine.api.networks(filters=objects.labelled(self.name))
            if found["Name"] in own["NetworkSettings"]["Networks"]
        }
        self._network: str = self._networks["management"]["Name"]
        self.across_swarm = "deputies" in self._networks
        self._deputies: Deputies | None = None
        about = engine.info()
        self._home = Host(about["Name"], about["NCPU"], about["MemTotal"], True, engine, own["Image"])
        self._hosts = [self._home]
        self._placed: dict[str, Host] = {}
        self._started_on: dict[str, Host] = {}
        self._recoveries: Counter[str] = Counter()
        self._closed = False
        self._creating = threading.Lock()
        self.ids: dict[str, str] = {}
        """Key to container id, as last seen running."""
        self.own_address: str = own["NetworkSettings"]["Networks"][self._network]["IPAddress"]
        self.macs: dict[str, str] = {}
        """By address on the management network."""

    @property
    def management_subnet(self) -> str:
        return str(self._networks["management"]["IPAM"]["Config"][0]["Subnet"])

    def host(self, key: str) -> Host:
        """Where a container belongs. A sidecar is with its node."""
        return self._placed.get(key.partition(".")[0], self._home)

    def states(self) -> dict[str, str]:
        """Without the containers of an engine that does not answer."""
        states: dict[str, str] = {}
        for host in self._hosts:
            with suppress(TwinError):
                states |= {key: found["State"] for key, found in self._list([host]).items()}
        return states

    def ensure_nodes(self, topology: Topology, token: str) -> tuple[Addresses, list[str]]:
        """Start whatever does not run. Returns where everything is, and what had died."""
        if self.across_swarm:
            self._place(topology)
        found = self._list(self._hosts)
        if KAFKA not in found:
            raise TwinError("Kafka's container is gone; run `twin down` and `twin up`")
        deaths, self.ids[KAFKA] = [], found[KAFKA]["Id"]
        if found[KAFKA]["State"] == "exited":
            deaths.append("Kafka had died and was restarted")
            self._engine.api.start(self.ids[KAFKA])
        wanted = {_OPENFLOW: options.OPENFLOW} if topology.with_role("switch") else {}
        for name, node in topology.nodes.items():
            wanted[name] = options.node(name, token, node.role == "gateway", self._full_name(name), {NAME: self.name})
        deaths += self._ensure(topology, {key: wanted[key] | {"network": self._network} for key in wanted}, found)
        where = {}
        for key, container in self._list(self._hosts).items():
            if (end := container["NetworkSettings"]["Networks"].get(self._network, {})).get("IPAddress"):
                where[key], self.macs[end["IPAddress"]] = end["IPAddress"], end["MacAddress"]
        for key in [KAFKA, *wanted]:
            if key not in where:
                raise TwinError(f"{key.lstrip('_')} does not run: {self.last_words(key)}")
        return Addresses(where[KAFKA], where.get(_OPENFLOW, ""), {key: where[key] for key in topology.nodes}), deaths

    def ensure_sidecars(self, topology: Topology, posture: Posture, check: bool) -> list[str]:
        """Call it once their nodes are contained. Unless `check`, Docker is asked only if a response needs it."""
        gateways = [name for name, node in topology.with_role("gateway").items() if node.ids]
        wanted = {f"{name}.ids": options.ids(topology, self.ids[name]) for name in gateways}
        ended = []
        for name, node in topology.nodes.items():
            for service in filter(lambda service: topology.service(service).image, node.services):
                key, off = f"{name}.{service}", posture.out_of_service.get(name) == "shut down"
                if key in self.ids and (off or posture.recoveries[name] > self._recoveries[name]):
                    ended.append((self.host(key), self.ids.pop(key)))
                if not off:
                    wanted[key] = options.users_image(topology.service(service), self.ids[name])
        self._recoveries = posture.recoveries
        for host, container in ended:
            with host.errors():
                objects.remove_container(host.engine, container)
        if check or wanted.keys() - self.ids.keys():
            return self._ensure(topology, wanted, self._list(self._hosts))
        return []

    def running(self) -> set[str]:
        return {key for key, state in self.states().items() if state in _ALIVE}

    def stopped_services(self) -> list[str]:
        """Only Docker knows of users' images and of the OpenFlow controller; the agents watch all else."""
        services = [key for key in self.ids if "." in key and not key.endswith(".ids")]
        states = self.states() if services else {}
        return [f"{key} does not run" for key in services if states.get(key) != "running"]

    def last_words(self, key: str) -> str:
        return objects.last_words(self.host(key).engine, self.ids.get(key, self._full_name(key)))

    def remove_all(self) -> None:
        objects.remove_containers(self._engine, self.name, spared=("kafka", "controller"))
        self.ids.clear()

    def close(self) -> None:
        """Remove everything, once no other thread can create more."""
        self._closed = True
        with self._creating:
            if self.across_swarm:
                # A Swarm that has lost most of its managers refuses. `twin down` says so.
                with suppress(APIError):
                    swarm.dismiss(self._engine, self.name)
            self.remove_all()

    def _place(self, topology: Topology) -> None:
        self._deputies = self._deputies or Deputies(self._engine, self._own, self._networks["deputies"])
        self._hosts = [self._home, *self._deputies.hosts()]
        self._placed = place(topology, self._hosts, self._placed)

    def _full_name(self, key: str) -> str:
        return f"twin_{self.name}_{key}"

    def _list(self, hosts: list[Host]) -> dict[str, dict[str, Any]]:
        found = {}
        for host in hosts:
            with host.errors():
                for item in objects.containers(host.engine, self.name):
                    # The Swarm looks after deputies, and keeps those that have ended.
                    if (part := item["Labels"].get(PART, "")) != "deputy":
                        found[f"_{part}".removeprefix("_node:")] = item
        return found

    def _death(self, key: str) -> str:
        if (host := self._started_on[key]) not in self._hosts:
            return f"the engine {host.name} was lost, and its nodes were placed again"
        return f"{key} had died and was restarted ({self.last_words(key) or 'no message'})"

    def _ensure(self, topology: Topology, wanted: dict[str, options.Options], found: dict[str, Any]) -> list[str]:
        missing = [key for key in wanted if found.get(key, {}).get("State") not in _ALIVE]
        deaths = [self._death(key) for key in missing if key in self.ids]
        for host, image in {(self.host(key), wanted[key].get("image")) for key in missing}:
            if image and not host.home:
                host.fetch(image, self._home)

        def replace(key: str) -> None:
            if self._closed:
                raise TwinError("the twin is going down")
            host, node = self.host(key), topology.nodes.get(key.partition(".")[0])
            asked: options.Options = {"image": host.image, "name": self._full_name(key), **options.COMMON}
            asked["labels"] = {NAME: self.name, PART: f"node:{key}"}
            asked |= (options.limits(node, host.cores) if node else {}) | wanted[key]
            with host.errors():
                if key in found:
                    objects.remove_container(host.engine, found[key]["Id"])
                try:
                    container = host.engine.containers.create(**asked)
                except ImageNotFound:
                    raise TwinError(f"{key} needs the image {asked['image']}, which the engine lacks") from None
                with objects.one_at_a_time(host.engine):
                    container.start()
            self.ids[key], self._started_on[key] = str(container.id), host

        with self._creating:
            objects.in_parallel(replace, missing)
        return deaths
