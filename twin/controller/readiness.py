"""What a twin must show before it counts as up."""

import time

from twin.alerts.engines import DIRECTORY
from twin.alerts.rules import CANARY_SID, CANARY_TEXT
from twin.controller.network import Network
from twin.engine.objects import in_parallel
from twin.errors import TwinError
from twin.rpc import CANARY_PORT


def bring_up(network: Network) -> str:
    """Returns the IDS's name and version."""
    network.repair(patient=False)
    _await_canaries(network)
    network.reset()
    gateway = next(name for name, node in network.topology.with_role("gateway").items() if node.ids)
    number = network.agents.output(gateway, "grep", "-oPm1", r"(?i)version \K[\d.]+", f"{DIRECTORY}/version")
    return f"{network.topology.ids.engine} {number.strip()}"


def _await_canaries(network: Network) -> None:
    """Every host sends a canary over its links to its gateway, whose IDS must report it through Kafka."""
    topology = network.topology
    hosts = {
        str(node.address): (name, str(topology.router_address(node.zone)))
        for name, node in topology.nodes.items()
        if node.address and node.zone and topology.nodes[topology.gateway_of(node.zone)].ids
    }
    send = f'echo {CANARY_TEXT} | nc -n -N -w 10 "$0" {CANARY_PORT}'
    network.ledger.record(keep_events=True)
    for _ in range(3):
        in_parallel(lambda host: network.agents.output(host[0], "sh", "-c", send, host[1]), hosts.values())
        network.close_at(mark := time.time())
        for _, event in network.ledger.take_events(mark):
            if event.alert.sid == CANARY_SID:
                hosts.pop(event.alert.source, None)
        if not hosts:
            return network.ledger.record(keep_events=False)
    raise TwinError(f"the IDS saw no canary from {', '.join(name for name, _ in hosts.values())}")
