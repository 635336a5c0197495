"""The game as it is stored: a tree of nodes, what each side can do at each, and the constants."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from learners.observations import Record
from learners.response.sensors import DEAF, NodeSensor

Attack = Literal["scan", "guess", "exploit"]
Response = Literal["recover", "migrate", "isolate", "redirect", "shut_down", "restore"]
STATES = ("healthy", "discovered", "compromised")
ATTACKS: tuple[str, ...] = ("wait", *get_args(Attack))
RESPONSES: tuple[str, ...] = ("wait", *get_args(Response))
HEALTHY, DISCOVERED, COMPROMISED = range(3)
WAIT, SCAN, GUESS, EXPLOIT = range(4)
RECOVER, MIGRATE, ISOLATE, REDIRECT, SHUT_DOWN, RESTORE = range(1, 7)

Chance = Annotated[float, Field(ge=0, le=1)]
Cost = Annotated[float, Field(ge=0, le=1e6)]


class NodeConstants(Record):
    r_compromised: Cost = 5
    scan: Chance = 0.1
    guess: Chance = 0.1
    exploit: Chance = 0.2
    recover: Cost = 4
    migrate: Cost = 1
    isolate: Cost = 0.2
    redirect: Cost = 0.5
    shut_down: Cost = 2
    restore: Cost = 0


class Constants(NodeConstants):
    eta: float = Field(0.4, gt=0, le=1, description="The weight of service against costs")
    gamma: float = Field(0.9, gt=0, le=0.99)


class Zone(Record):
    name: str
    exposure: float = Field(1, ge=0, le=1e6, description="Scales the chances of the attacks")
    hosts: bool = Field(True, description="Whether servers may migrate to it")


class Node(Record):
    """Only a server is attacked and defended. Switches and gateways count as service, and honeypots as nothing."""

    name: str
    role: Literal["server", "honeypot", "gateway", "switch"] = "server"
    parent: str | None = None
    zone: str | None = None
    can: tuple[Attack | Response, ...] = Field((*get_args(Attack), *get_args(Response)), description="Beside wait")
    own: dict[str, float] = Field({}, description="Constants that replace the game's at this node")
    sensor: NodeSensor = DEAF


class ResponseGame(Record):
    name: str = "game"
    constants: Constants = Constants()
    zones: list[Zone] = Field(min_length=1)
    nodes: list[Node] = Field(min_length=1)
    step_seconds: float | None = Field(None, gt=0, description="The step that the sensors were fitted with")

    @model_validator(mode="after")
    def _a_tree(self) -> Self:
        names, zones = {node.name for node in self.nodes}, {zone.name for zone in self.zones}
        if len(names) < len(self.nodes) or len(zones) < len(self.zones):
            raise ValueError("two nodes or two zones have the same name")
        for node in self.nodes:
            NodeConstants.model_validate(node.own)
            if node.parent is not None and node.parent not in names:
                raise ValueError(f"{node.name}: no node is called {node.parent}")
            if node.zone not in zones and (node.zone is not None or node.role == "server"):
                raise ValueError(f"{node.name}: no zone is called {node.zone}")
        if not any(node.role == "server" for node in self.nodes):
            raise ValueError("there is no server to defend")
        self.paths()
        return self

    def hearing(self, sensors: Mapping[str, NodeSensor]) -> Self:
        """The same game with other sensors at the nodes named."""
        nodes = [node.model_copy(update={"sensor": sensors.get(node.name, node.sensor)}) for node in self.nodes]
        return self.model_copy(update={"nodes": nodes})

    @property
    def hears_signs(self) -> bool:
        return any(node.sensor.signs for node in self.nodes)

    def paths(self) -> list[list[int]]:
        """For each node, the indices from itself up to the root."""
        index = {node.name: number for number, node in enumerate(self.nodes)}
        paths = [[number] for number in index.values()]
        for path in paths:
            while (parent := self.nodes[path[-1]].parent) is not None:
                if index[parent] in path:
                    raise ValueError(f"{parent} depends on itself")
                path.append(index[parent])
        return paths

    def route(self, node: Node) -> list[int]:
        """The zones that a node passes through as it migrates. After the last it returns to the one before.

        It goes to the least exposed other zone that hosts servers: home if that is one of them, or else the nearest.
        """
        home = next((number for number, zone in enumerate(self.zones) if zone.name == node.zone), -1)
        hosts = [number for number, zone in enumerate(self.zones) if zone.hosts]
        hosts.sort(key=lambda number: (self.zones[number].exposure, abs(number - home), -number))
        if node.role != "server" or "migrate" not in node.can:
            return [home]
        return [home, *(number for number in hosts[:2] if number != home)]
