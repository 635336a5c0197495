"""On which engine each node runs. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from twin.errors import TwinError
from twin.topology.schema import Topology

# Memory limits. A helper is the OpenFlow controller, or a deputy.
KAFKA_MEMORY, CONTROLLER_MEMORY, HELPER_MEMORY = 768 << 20, 1 << 30, 512 << 20


@dataclass(frozen=True, eq=False)
class Machine:
    name: str
    cores: float
    memory: int
    home: bool
    """Whether Kafka and the controller run here."""

    @property
    def own_load(self) -> tuple[float, float]:
        """The cores and memory that are not for nodes."""
        return (2, KAFKA_MEMORY + CONTROLLER_MEMORY + HELPER_MEMORY) if self.home else (0, HELPER_MEMORY)


def place[Kind: Machine](topology: Topology, machines: Sequence[Kind], before: Mapping[str, Kind]) -> dict[str, Kind]:
    """Nodes whose machine is still there stay. The others go, largest first, to the one that is then least loaded."""
    needs = {name: _need(topology, name) for name in topology.nodes}
    loads = {machine: machine.own_load for machine in machines}
    placed: dict[str, Kind] = {}

    def with_node(machine: Kind, name: str) -> tuple[float, float]:
        return loads[machine][0] + needs[name][0], loads[machine][1] + needs[name][1]

    def share(machine: Kind, name: str) -> float:
        cores, memory = with_node(machine, name)
        return max(cores / machine.cores, memory / machine.memory)

    for name in sorted(needs, key=lambda name: (before.get(name) not in loads, -needs[name][1], -needs[name][0])):
        # Cores can be shared, and memory cannot.
        roomy = [machine for machine in machines if with_node(machine, name)[1] <= machine.memory]
        if not roomy:
            offers = {machine: max(0, machine.memory - machine.own_load[1]) for machine in machines}
            each = ", ".join(f"{machine.name} {_gib(offer)}" for machine, offer in offers.items())
            raise TwinError(
                f"too little memory: the nodes' limits add up to {_gib(sum(need[1] for need in needs.values()))}, "
                f"the engines have {_gib(sum(offers.values()))} for them ({each}), and none has room for the "
                f"{_gib(needs[name][1])} of {name}. Lower `memory` in the topology, or add an engine"
            )
        placed[name] = before[name] if before.get(name) in loads else min(roomy, key=lambda each: share(each, name))
        loads[placed[name]] = with_node(placed[name], name)
    return placed


def _need(topology: Topology, name: str) -> tuple[float, float]:
    """Each sidecar has its node's limits again."""
    node = topology.nodes[name]
    count = 1 + (node.role == "gateway" and node.ids) + sum(bool(topology.service(key).image) for key in node.services)
    return count * node.cpus, count * node.memory


def _gib(size: float) -> str:
    return f"{size / 2**30:.2f} GiB"
