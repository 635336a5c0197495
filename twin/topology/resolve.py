"""From a topology as written to one in which every node has its settings, address and uplink. Idempotent."""

from collections.abc import Collection, Iterator
from ipaddress import IPv4Address, IPv4Network
from itertools import combinations

from twin.topology.document import Place, Problem, Strict, unknown
from twin.topology.schema import MAX_NODES, SERVING_ROLES, Bursts, Link, Node, Topology
from twin.topology.traffic import Traffic

MANAGEMENT_RANGE = IPv4Network("198.19.0.0/16")
_RESERVED = [MANAGEMENT_RANGE, *map(IPv4Network, ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3"))]
_ROLES_WITH_KEY = {
    "services": SERVING_ROLES,
    "vulnerabilities": SERVING_ROLES,
    "accounts": SERVING_ROLES,
    "depends_on": ("server",),
    "serves": ("gateway",),
    "traffic": ("clients",),
    "address": (*SERVING_ROLES, "gateway", "attacker", "clients"),
}


def free_addresses(subnet: IPv4Network, taken: Collection[IPv4Address | None]) -> Iterator[IPv4Address]:
    """The first address is the gateway's."""
    return (address for address in subnet.hosts() if address != subnet[1] and address not in taken)


class Resolver:
    def __init__(self, written: Topology) -> None:
        self._written = written
        self._origin: dict[str, str] = {}
        self.topology = written.model_copy(update={"nodes": {}, "defaults": Node(), "groups": {}})
        self._check_zones()
        self._check_groups()
        self._expand()
        self._check_gateways()
        self._plug_in()
        self._give_addresses()

    def place(self, name: str, key: str) -> Place:
        """Where a node's key was written: on the node, in its group or in the defaults."""
        origin = self._origin.get(name, name)
        layers = reversed(self._layers(origin))
        return next(((*place, key) for place, node in layers if key in node.model_fields_set), ("nodes", origin))

    def _layers(self, name: str) -> list[tuple[Place, Node]]:
        node, groups = self._written.nodes[name], self._written.groups
        if node.group is not None and node.group not in groups:
            raise Problem(("nodes", name, "group"), unknown("group", node.group, list(groups)))
        group: list[tuple[Place, Node]] = [(("groups", node.group), groups[node.group])] if node.group else []
        return [(("defaults",), self._written.defaults), *group, (("nodes", name), node)]

    def _check_zones(self) -> None:
        zones = self._written.zones
        for name, zone in zones.items():
            if name in self._written.nodes:
                raise Problem(("nodes", name), "a zone has the same name")
            if zone.subnet.prefixlen > 30:
                raise Problem(("zones", name, "subnet"), "too small for a gateway and a node")
            if reserved := next(filter(zone.subnet.overlaps, _RESERVED), None):
                raise Problem(("zones", name, "subnet"), f"overlaps the reserved range {reserved}")
        for (first, earlier), (second, later) in combinations(zones.items(), 2):
            if earlier.subnet.overlaps(later.subnet):
                raise Problem(("zones", second, "subnet"), f"{later.subnet} overlaps {earlier.subnet} of zone {first}")

    def _check_groups(self) -> None:
        groups = {("groups", name): group for name, group in self._written.groups.items()}
        for place, layer in [(("defaults",), self._written.defaults), *groups.items()]:
            if layer.group is not None:
                raise Problem((*place, "group"), "only a node can be in a group")

    def _expand(self) -> None:
        nodes = self.topology.nodes
        for name in self._written.nodes:
            node = self._merged(name)
            if len(nodes) + (node.count or 1) > MAX_NODES:
                raise Problem(self.place(name, "count"), f"more nodes than the limit of {MAX_NODES}")
            for full in [f"{name}-{n}" for n in range(1, node.count + 1)] if node.count else [name]:
                if full in nodes or full in self.topology.zones or len(full) > 30:
                    raise Problem(("nodes", name), f"the name {full} is taken, or longer than 30 characters")
                self._origin[full] = name
                nodes[full] = node.model_copy(update={"count": None, "group": None})

    def _merged(self, name: str) -> Node:
        layers = [layer for _, layer in self._layers(name)]
        values = {key: getattr(layer, key) for layer in layers for key in layer.model_fields_set}
        role = values.get("role", "server")
        for key, roles in _ROLES_WITH_KEY.items():
            if role not in roles and values.pop(key, None) and self.place(name, key)[0] != "defaults":
                raise Problem(self.place(name, key), f"a node with the role {role} has no {key}")
        node = Node().model_copy(update=values)
        zones = self.topology.zones
        if node.zone is None and role != "gateway":
            raise Problem(("nodes", name), f"{name} is unreachable: it needs a zone")
        for key, zone in [("zone", node.zone), *(("serves", zone) for zone in node.serves)]:
            if zone is not None and zone not in zones:
                raise Problem(self.place(name, key), unknown("zone", zone, list(zones)))
        node.game = _merge([layer.game for layer in layers])
        link = _merge([layer.link for layer in layers])
        node.link = _with_default_shaping(link, bool(node.zone and zones[node.zone].external))
        if node.link.jitter > node.link.delay:
            raise Problem(self.place(name, "link"), "the jitter is larger than the delay")
        if role == "clients":
            node.traffic = node.traffic or Traffic()
        return node

    def _check_gateways(self) -> None:
        gateways = self.topology.with_role("gateway")
        served: dict[str, str] = {}
        for name, node in gateways.items():
            if not node.serves:
                raise Problem(self.place(name, "serves"), "a gateway needs `serves`, the zones behind it")
            for zone in node.serves:
                if zone in served:
                    raise Problem(self.place(name, "serves"), f"zone {zone} is already served by {served[zone]}")
                served[zone] = name
        for name, node in self.topology.nodes.items():
            if node.zone and node.zone not in served:
                raise Problem(self.place(name, "zone"), f"{name} is unreachable: no gateway serves zone {node.zone}")
        for zone in self.topology.zones:
            if zone not in served:
                raise Problem(("zones", zone), "no gateway serves this zone")
        outermost = [name for name, node in gateways.items() if node.zone is None]
        if len(outermost) > 1:
            cause = f"{outermost[1]} is unreachable from {outermost[0]}: only the outermost gateway has no zone"
            raise Problem(self.place(outermost[1], "zone"), cause)
        for name in outermost:
            if gateways[name].via or gateways[name].address:
                raise Problem(self.place(name, "zone"), "the outermost gateway has no `via` and no `address`")

    def _plug_in(self) -> None:
        nodes = self.topology.nodes
        for number, (name, node) in enumerate(nodes.items()):
            if node.zone is None:
                continue
            gateway = self.topology.gateway_of(node.zone)
            switches = [key for key, other in self.topology.with_role("switch").items() if other.zone == node.zone]
            choices = self.topology.members(node.via or gateway)
            if not choices or not set(choices) <= {gateway, *switches}:
                raise Problem(self.place(name, "via"), unknown(f"switch in zone {node.zone}", node.via, switches))
            node.via = choices[number % len(choices)]
        for name in nodes:
            path = [name]
            while via := nodes[path[-1]].via:
                if via in path:
                    cause = f"{name} is unreachable: its uplinks go in a circle ({' > '.join([*path, via])})"
                    raise Problem(self.place(path[-1], "via"), cause)
                path.append(via)

    def _give_addresses(self) -> None:
        topology = self.topology
        owners = {topology.router_address(zone): topology.gateway_of(zone) for zone in topology.zones}
        hosts = [
            (name, node, node.zone) for name, node in topology.nodes.items() if node.zone and node.role != "switch"
        ]
        for name, node, zone in sorted(hosts, key=lambda host: host[1].address is None):
            subnet = topology.zones[zone].subnet
            node.address = node.address or next(free_addresses(subnet, owners), None)
            if node.address is None:
                raise Problem(("zones", zone, "subnet"), f"no address is left for {name}")
            if node.address in owners:
                cause = f"duplicate address: {node.address} belongs to {owners[node.address]}"
                raise Problem(self.place(name, "address"), cause)
            if node.address not in subnet or node.address in (subnet[0], subnet[-1]):
                raise Problem(self.place(name, "address"), f"{node.address} is no host of {subnet}, zone {zone}")
            owners[node.address] = name


def _merge[Part: Strict](layers: list[Part]) -> Part:
    return layers[0].model_copy(update={key: getattr(each, key) for each in layers for key in each.model_fields_set})


def _with_default_shaping(link: Link, external: bool) -> Link:
    if link.loss is None:
        link.loss = 0.001 if external else 0
        link.bursts = link.bursts or (Bursts() if external else None)
    link.rate = link.rate or (100e6 if external else 1000e6)
    return link
