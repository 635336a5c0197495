"""What the engine's kernel offers a node, found by trying it in a container with no network."""

from twin.engine.connection import CannotRun, Engine
from twin.engine.interrupts import uninterrupted
from twin.engine.objects import BOUNDED_LOG, NAME

# Each with the kernel modules that it needs, and a command that tries it.
FEATURES = {
    "vxlan": ("vxlan", "ip link add trial type vxlan id 1 dstport 4790"),
    "nfqueue": ("xt_NFQUEUE nfnetlink_queue", "iptables -A FORWARD -j NFQUEUE"),
    "tbf": ("sch_tbf", "tc qdisc replace dev lo root tbf rate 1mbit burst 10000 limit 10000"),
    "tun": ("tun", "ip tuntap add trial-tap mode tap"),
    "netem": ("sch_netem", "tc qdisc replace dev lo root netem delay 1ms"),
}


def probe(engine: Engine, image: str) -> dict[str, bool]:
    script = "; ".join(f"{trial} 2>/dev/null && echo {feature}" for feature, (_, trial) in FEATURES.items())
    with uninterrupted():
        output = engine.containers.run(
            image,
            ["sh", "-c", f"{script}; true"],
            network_mode="none",
            cap_add=["NET_ADMIN"],
            devices=["/dev/net/tun"],
            labels={NAME: "check"},
            log_config=BOUNDED_LOG,
            remove=True,
        )
    return {feature: feature.encode() in output.split() for feature in FEATURES}


def require(features: dict[str, bool]) -> None:
    """Raise unless a twin can run. For netem there is a stand-in."""
    if modules := [FEATURES[name][0] for name, present in features.items() if not present and name != "netem"]:
        raise CannotRun(f"the engine's kernel lacks modules; on its host, run `modprobe -a {' '.join(modules)}`")
