"""The defender's responses, and the posture that they add up to. Pure: the controller makes a posture real."""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from itertools import islice
from random import Random

from twin.alerts.classes import PRIORITIES
from twin.errors import InputError
from twin.topology.document import unknown
from twin.topology.resolve import free_addresses
from twin.topology.schema import SERVING_ROLES, Topology

SHUFFLED_ADDRESSES = 1024
USAGE = {
    "block-class": "CLASS",
    "block-address": "NODE",
    "revoke-credentials": "NODE",
    "block-gateway": "",
    "isolate": "NODE",
    "redirect": "NODE [HONEYPOT]",
    "migrate": "NODE ZONE",
    "relocate": "NODE ZONE",
    "shuffle": "NODE",
    "rotate": "NODE",
    "shut-down": "NODE",
    "recover": "NODE",
    "restore": "NODE",
    "admit": "NODE",
}
_ROLES = {
    "block-address": (*SERVING_ROLES, "attacker", "clients"),
    "revoke-credentials": SERVING_ROLES,
    "redirect": ("server",),
    "migrate": SERVING_ROLES,
    "relocate": SERVING_ROLES,
    "shuffle": SERVING_ROLES,
    "rotate": SERVING_ROLES,
    "admit": (*SERVING_ROLES, "attacker", "clients"),
    "recover": SERVING_ROLES,
}


@dataclass
class Posture:
    blocked_classes: set[str] = field(default_factory=set)
    blocked_nodes: set[str] = field(default_factory=set)
    revoked: set[str] = field(default_factory=set)
    gateway_blocked: bool = False
    out_of_service: dict[str, str] = field(default_factory=dict)
    """Node to "isolated", "redirected" or "shut down"."""
    honeypots: dict[str, str] = field(default_factory=dict)
    """Redirected node to the honeypot that answers for it."""
    moved: dict[str, tuple[str, IPv4Address]] = field(default_factory=dict)
    relocated: set[str] = field(default_factory=set)
    """Moved nodes that the firewall still treats as in their own zone."""
    admitted: set[str] = field(default_factory=set)
    recoveries: Counter[str] = field(default_factory=Counter)
    rotations: Counter[str] = field(default_factory=Counter)
    shuffles: int = 0
    seed: int = 0

    def zone(self, topology: Topology, node: str) -> str | None:
        return self.moved[node][0] if node in self.moved else topology.nodes[node].zone

    def address(self, topology: Topology, node: str) -> IPv4Address | None:
        return self.moved[node][1] if node in self.moved else topology.nodes[node].address

    def owners(self, topology: Topology) -> dict[str, str]:
        """The servers and honeypots, by address."""
        return {str(self.address(topology, name)): name for name in topology.with_role(*SERVING_ROLES)}

    def after(self, topology: Topology, *responses: str) -> Posture:
        posture = deepcopy(self)
        for response in responses:
            posture._take(topology, response)
        return posture

    def _take(self, topology: Topology, response: str) -> None:
        verb, *words = ["block-class", response] if response in PRIORITIES else response.split() or [""]
        if verb not in USAGE:
            raise InputError(unknown("response", verb, [*USAGE, *PRIORITIES]))
        usage = USAGE[verb].split()
        if not sum("[" not in word for word in usage) <= len(words) <= len(usage):
            raise InputError(f"this response is written `{' '.join([verb, *usage])}`")
        if verb == "block-gateway":
            self.gateway_blocked = True
        elif verb == "block-class":
            if words[0] not in PRIORITIES:
                raise InputError(unknown("alert class", words[0], list(PRIORITIES)))
            self.blocked_classes.add(words[0])
        else:
            if not (nodes := topology.members(words[0])):
                raise InputError(unknown("node", words[0], list(topology.nodes)))
            for node in nodes:
                role = topology.nodes[node].role
                if role not in _ROLES.get(verb, (role,)):
                    raise InputError(f"{verb} is for the roles {', '.join(_ROLES[verb])}, and {node} has {role}")
                self._take_at(topology, verb, node, *words[1:])

    def _take_at(self, topology: Topology, verb: str, node: str, to: str | None = None) -> None:
        if verb in ("isolate", "redirect", "shut-down", "restore"):
            self.honeypots.pop(node, None)
        match verb:
            case "block-address":
                self.blocked_nodes.add(node)
            case "revoke-credentials":
                self.revoked.add(node)
            case "isolate":
                self.out_of_service[node] = "isolated"
            case "redirect":
                self.out_of_service[node] = "redirected"
                self.honeypots[node] = _honeypot(topology, node, to)
            case "migrate":
                self._migrate(topology, node, str(to))
                self.relocated.discard(node)
            case "relocate":
                self._migrate(topology, node, str(to))
                self.relocated.add(node)
            case "shuffle":
                self._shuffle(topology, node)
            case "rotate":
                if "http" not in topology.nodes[node].services:
                    raise InputError(f"{node} has no service http to rotate")
                self.rotations[node] += 1
            case "admit":
                self.admitted.add(node)
            case "shut-down":
                self.recoveries[node] += self.out_of_service.get(node) != "shut down"
                self.out_of_service[node] = "shut down"
            case "recover":
                self.recoveries[node] += 1
            case "restore":
                self.out_of_service.pop(node, None)
                self.blocked_nodes.discard(node)
                self.revoked.discard(node)
                self.admitted.discard(node)

    def _migrate(self, topology: Topology, node: str, zone: str) -> None:
        if zone not in topology.zones:
            raise InputError(unknown("zone", zone, list(topology.zones)))
        if zone == topology.nodes[node].zone:
            self.moved.pop(node, None)
        elif zone != self.zone(topology, node):
            self.moved[node] = (zone, self._free(topology, node, zone, 1)[0])

    def _shuffle(self, topology: Topology, node: str) -> None:
        zone = str(self.zone(topology, node))
        self.shuffles += 1
        free = self._free(topology, node, zone, SHUFFLED_ADDRESSES)
        self.moved[node] = (zone, Random(f"{self.seed} {self.shuffles}").choice(free))

    def _free(self, topology: Topology, node: str, zone: str, most: int) -> list[IPv4Address]:
        taken = {other.address for other in topology.nodes.values()} | {place[1] for place in self.moved.values()}
        if not (free := list(islice(free_addresses(topology.zones[zone].subnet, taken), most))):
            raise InputError(f"zone {zone} has no address left for {node}")
        return free


def _honeypot(topology: Topology, node: str, chosen: str | None) -> str:
    honeypots = list(topology.with_role("honeypot"))
    if not honeypots:
        raise InputError("this topology has no honeypot to redirect to")
    if chosen is not None and chosen not in honeypots:
        raise InputError(unknown("honeypot", chosen, honeypots))
    return chosen or honeypots[list(topology.nodes).index(node) % len(honeypots)]
