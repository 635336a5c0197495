"""What Docker is asked for, for each kind of container: all that it may do and use. Pure."""

from typing import Any

from docker.types import Mount

from twin.alerts.engines import DIRECTORY, ENGINES
from twin.engine.objects import BOUNDED_LOG
from twin.engine.placement import HELPER_MEMORY
from twin.rpc import LAST_PRIVILEGED_PORT
from twin.topology.schema import Node, Service, Topology

Options = dict[str, Any]
COMMON: Options = {"security_opt": ["no-new-privileges"], "log_config": BOUNDED_LOG, "pids_limit": 2048}
OPENFLOW: Options = {
    "command": ["python", "-m", "twin.controller.openflow"],
    "user": "nobody",
    "mem_limit": HELPER_MEMORY,
}
_SYSCTLS = {
    "net.ipv6.conf.all.disable_ipv6": "1",
    "net.ipv6.conf.default.disable_ipv6": "1",
    "net.ipv4.ip_unprivileged_port_start": str(LAST_PRIVILEGED_PORT + 1),
    "net.ipv4.ping_group_range": "0 65535",
    # A honeypot that stands in for a server answers from where that server is not.
    **{
        f"net.ipv4.conf.{interfaces}.{setting}": "0"
        for interfaces in ("all", "default")
        for setting in ("rp_filter", "send_redirects", "accept_redirects")
    },
}


def limits(node: Node, cores: float) -> Options:
    """Of a node, and again of each sidecar."""
    return {"nano_cpus": int(min(node.cpus, cores) * 1e9), "mem_limit": int(node.memory)}


def node(name: str, token: str, gateway: bool, volume: str, labels: dict[str, str]) -> Options:
    """A gateway shares the volume with its IDS."""
    return {
        "hostname": name,
        "dns": ["127.0.0.1"],
        "environment": {"TWIN_TOKEN": token},
        "cap_add": ["NET_ADMIN"],
        "devices": ["/dev/net/tun"],
        "sysctls": _SYSCTLS | {"net.ipv4.ip_forward": str(int(gateway))},
        "mounts": [Mount(DIRECTORY, volume, labels=labels)] if gateway else [],
        "init": True,
    }


def ids(topology: Topology, gateway: str) -> Options:
    image = {"image": topology.ids_image} if topology.ids_image else {}
    return {
        **_beside(gateway),
        **image,
        "entrypoint": ["sh", "-c", ENGINES[topology.ids.engine].script()],
        "user": "0",
        "cap_add": ["NET_ADMIN"],
        "volumes_from": [gateway],
    }


def users_image(service: Service, owner: str) -> Options:
    return _beside(owner) | {
        "image": service.image,
        "entrypoint": ["sh", "-c", service.command] if service.command else None,
        "environment": service.environment,
        # With it, the image could open a packet socket and pass the firewall.
        "cap_drop": ["NET_RAW"],
    }


def _beside(container: str) -> Options:
    return dict.fromkeys(("network_mode", "pid_mode"), f"container:{container}")
