"""The node's firewall. Whatever else it is told, nothing leaves by the management interface but the twin's own."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path

from twin.agent.processes import run
from twin.rpc import AGENT_PORT, CANARY_PORT, KAFKA_PORT, LAST_PRIVILEGED_PORT, OPENFLOW_PORT, VXLAN_PORT

# Only a process with NET_ADMIN or NET_RAW can put this mark on a socket.
AGENT_MARK = 0x7717
# Only root can send from these ports.
_LINK = f"-p udp --sport 1:{LAST_PRIVILEGED_PORT} --dport {VXLAN_PORT}"
_ESTABLISHED = "-m conntrack --ctstate ESTABLISHED"


class Containment:
    def __init__(self) -> None:
        # Interfaces are found by what they are, as their names and order vary.
        (interface,) = [
            found
            for found in json.loads(run("ip", "-json", "address"))
            if found["link_type"] == "ether" and found["addr_info"]
        ]
        self.interface: str = interface["ifname"]
        self.address: str = interface["addr_info"][0]["local"]
        self.mtu: int = interface["mtu"]
        self._loaded: list[str] = []
        self.allow()
        run("ip", "route", "flush", "exact", "0.0.0.0/0")
        Path("/etc/resolv.conf").write_text("")

    def allow(
        self,
        kafka: str = "",
        openflow: str = "",
        peers: Collection[str] = (),
        bridges: Collection[str] = (),
        forwarding: Sequence[str] = (),
        inspected: bool = False,
    ) -> None:
        """Replace all the rules at once. In each chain, the first rule that matches decides."""
        # Some kernels show bridged frames to iptables. They stay in their zone, so a gateway leaves them alone.
        bridged = [f"-A FORWARD -i {bridge} -o {bridge} -j ACCEPT" for bridge in sorted(bridges)]
        rules = [
            "*filter",
            ":FORWARD DROP",
            *self._input(sorted(peers)),
            *self._output(sorted(peers), kafka, openflow),
            *self._forward([*bridged, *forwarding]),
            "COMMIT",
            *(_inspection(bridged) if inspected else []),
        ]
        if rules != self._loaded:
            # Replacing whole tables would unhook their chains, which drops queued packets, and Snort exits on that.
            run("iptables-restore", "--noflush", lines=rules)
            self._loaded = rules

    def _input(self, peers: list[str]) -> list[str]:
        inward = f"-A INPUT -i {self.interface}"
        return [
            "-F INPUT",
            *(f"{inward} -s {peer} {_LINK} -j ACCEPT" for peer in peers),
            f"{inward} -p tcp {_ESTABLISHED} -j ACCEPT",
            f"{inward} -p tcp --dport {AGENT_PORT} -j ACCEPT",
            f"{inward} -j DROP",
            # From inside the node or over its links, neither the agent nor the links' port can be reached.
            f"-A INPUT -d {self.address} -j DROP",
            f"-A INPUT -p udp --dport {VXLAN_PORT} -j DROP",
        ]

    def _output(self, peers: list[str], kafka: str, openflow: str) -> list[str]:
        ways_out = [
            *(f"-d {peer} {_LINK}" for peer in peers),
            f"-p tcp --sport {AGENT_PORT} -m conntrack --ctdir REPLY {_ESTABLISHED}",
        ]
        if kafka:
            ways_out.append(f"-d {kafka} -p tcp --dport {KAFKA_PORT} -m mark --mark {AGENT_MARK}")
        if openflow:
            ways_out.append(f"-d {openflow} -p tcp --dport {OPENFLOW_PORT} -m owner --uid-owner 0")
        return [
            "-F OUTPUT",
            *(f"-A OUTPUT -o {self.interface} {way} -j ACCEPT" for way in ways_out),
            f"-A OUTPUT -o {self.interface} -j DROP",
            # Docker's resolver, which would ask outside servers on the node's behalf.
            "-A OUTPUT -d 127.0.0.11 -j REJECT",
        ]

    def _forward(self, topologys_rules: list[str]) -> list[str]:
        return [
            "-F FORWARD",
            f"-A FORWARD -i {self.interface} -j DROP",
            f"-A FORWARD -o {self.interface} -j DROP",
            *topologys_rules,
        ]


def _inspection(bridged: list[str]) -> list[str]:
    """The IDS sees routed packets and the canaries. What it lets pass still meets the rules above."""
    return [
        "*mangle",
        *(f"-F {chain}" for chain in ("PREROUTING", "FORWARD", "OUTPUT")),
        *bridged,
        "-A FORWARD -j NFQUEUE",
        f"-A PREROUTING -p tcp --dport {CANARY_PORT} -m addrtype --dst-type LOCAL -j NFQUEUE",
        f"-A OUTPUT -p tcp --sport {CANARY_PORT} -j NFQUEUE",
        "COMMIT",
    ]
