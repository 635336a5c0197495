from collections import Counter

from twin.cli.options import Config, Json
from twin.output import result
lazy from twin.topology.loading import load_topology


def command(config: Config, as_json: Json = False) -> None:
    """Check a topology. Needs no Docker."""
    topology = load_topology(config)
    roles = Counter(node.role for node in topology.nodes.values())
    data = {"valid": True, "name": topology.name, "nodes": roles.total(), "zones": len(topology.zones), "roles": roles}
    counts = ", ".join(f"{role} {count}" for role, count in roles.items())
    result(as_json, data, f"{topology.name} is valid: {len(topology.zones)} zones, {roles.total()} nodes ({counts})")
