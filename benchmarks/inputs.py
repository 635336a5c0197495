"""Inputs of any size, made from a seed."""

import gzip
import json
from collections.abc import Callable, Iterator

import numpy as np

from twin.demo import RECORDED_RUN
from twin.topology.campaign import PHASES
from twin.topology.loading import load_topology
from twin.topology.schema import Topology

Random = np.random.Generator
START = 1_700_000_010
_CLASSES = ("attempted-recon", "misc-activity", "unsuccessful-user", "web-application-attack", "trojan-activity")


def topology(nodes: int) -> dict[str, object]:
    """Zones of about 16 nodes, two of them switches, and one gateway with an IDS for them all."""
    zones = [f"zone{number}" for number in range(max(1, nodes // 16))]
    members: dict[str, object] = {
        "attacker": {"role": "attacker", "zone": "internet"},
        "clients": {"role": "clients", "zone": "internet"},
        "gateway": {"role": "gateway", "serves": ["internet", *zones]},
    }
    for number, zone in enumerate(zones):
        members[f"{zone}-switch"] = {"role": "switch", "zone": zone, "count": 2}
        members[f"{zone}-server"] = {
            "zone": zone,
            "via": f"{zone}-switch",
            "count": len(range(number, nodes - 3, len(zones))) - 2,
        }
    return {
        "name": "generated",
        "zones": {"internet": {"subnet": "10.50.255.0/24", "external": True}}
        | {zone: {"subnet": f"10.50.{number}.0/24"} for number, zone in enumerate(zones)},
        "defaults": {
            "services": ["http", "ssh"],
            "accounts": {"alice": "blue-heron-41"},
            "vulnerabilities": ["CVE-2014-6271"],
        },
        "nodes": members,
    }


def model(random: Random, bins: int) -> dict[str, object]:
    """Ragged distributions, whose likelihood ratio rises only on the whole."""
    slope = np.linspace(0.01, 0.99, bins)
    quiet, intrusion = (random.dirichlet(20 * shape / shape.mean() + 0.1) for shape in ((1 - slope) ** 2, slope))
    return {"format": 1, "quiet": quiet.tolist(), "intrusion": intrusion.tolist()}


def mtd_model(random: Random, phases: int, defences: int) -> dict[str, object]:
    names = [f"phase{number}" for number in range(phases)]
    onward = random.uniform(0.1, 0.5, phases).tolist()
    strengths = random.uniform(0.3, 0.99, defences).tolist()
    return {
        "phases": names,
        "transitions": {at: {at: 1 - p, to: p} for at, to, p in zip(names, names[1:], onward, strict=False)},
        "defences": {f"defence{n}": {"success": each, "cost": 5 * each**3} for n, each in enumerate(strengths)},
        "detection": 0.8,
    }


def pomdp(random: Random, states: int) -> Iterator[str]:
    """Each of 4 actions leads to one of 3 states, and each state mostly shows one of 8 observations."""
    yield f"discount: 0.9\nvalues: reward\nstates: {states}\nactions: 4\nobservations: 8"
    for state in range(states):
        yield f"O: * : {state} {' '.join(map(str, random.permutation([0.93, *[0.01] * 7])))}"
        for action in range(4):
            yield f"R: {action} : {state} : * : * {random.normal():.3f}"
            for to, chance in zip(random.choice(states, 3, replace=False), (0.7, 0.2, 0.1), strict=True):
                yield f"T: {action} : {state} : {to} {chance}"


def bursts(random: Random, steps: int) -> Iterator[str]:
    """A CSV log whose rate wanders among three levels, with the attacks of `attacks`."""
    rates = np.repeat(random.choice([0.3, 3, 12], steps, p=[0.6, 0.3, 0.1]), random.geometric(0.03, steps))[:steps]
    counts = random.poisson(rates + 15 * (np.arange(steps) % 500 >= 480))
    times = np.sort(START + 30 * (np.repeat(np.arange(steps), counts) + random.random(counts.sum())))
    yield "time,sid,priority,dest_ip"
    for time, sid in zip(times, random.integers(50, size=len(times)), strict=True):
        yield f"{time:.3f},{sid},{1 + sid % 3},10.0.0.{sid % 7}"


def attacks(steps: int) -> Iterator[str]:
    yield "start,end"
    yield from (f"{START + 30 * (end - 20)},{START + 30 * end}" for end in range(500, steps + 1, 500))


def run(random: Random, steps: int, defender: str = "explore", config: str = "small") -> Iterator[str]:
    """Episodes of 25 steps, with the header and the hosts' samples of the recorded run."""
    header, like = map(json.loads, gzip.decompress(RECORDED_RUN.read_bytes()).splitlines()[:2])
    network = load_topology(config)
    yield _line(header | {"defender": defender, "topology": network.model_dump(mode="json", exclude_none=True)})
    like["hosts"] = dict.fromkeys(network.nodes, like["hosts"]["web"])
    step = {"explore": _stopping_steps, "response": _response_steps, "mtd": _mtd_steps}[defender](random, network)
    for number in range(steps):
        by_node, own = step(number % 25)
        count, start = sum(by_node.values()), START + number * header["step_seconds"]
        counts = {"count": count, "alerts": 3 * count, "by_priority": {2: count}, "by_node": by_node}
        counts["by_class"] = dict(zip(_CLASSES, random.multinomial(count, [0.2] * 5).tolist(), strict=True))
        clock = {"episode": number // 25, "start": start, "end": start + header["step_seconds"]}
        yield _line(like | clock | counts | own)


def _line(fields: dict[str, object]) -> str:
    return json.dumps(fields, separators=(",", ":"))


Steps = Callable[[int], tuple[dict[str, int], dict[str, object]]]
"""From a step's place in its episode to each server's alerts, and the problem's own fields."""


def _stopping_steps(random: Random, network: Topology) -> Steps:
    def step(place: int):
        stops, attacked = int(random.integers(3)), place >= 15
        by_node = {name: int(random.negative_binomial(1 + 2 * attacked, 0.6)) for name in network.with_role("server")}
        return by_node, {"intrusion": attacked, "stops_left": 3 - stops, "level": 6 * stops}

    return step


def _response_steps(random: Random, network: Topology) -> Steps:
    servers, causes = list(network.with_role("server")), ("wait", "scan", "guess", "exploit", "compromised")
    means = random.uniform(0.5, 1.5, (len(servers), 1)) * [0.1, 0.5, 0.7, 1, 5]

    def step(place: int):
        drawn = random.choice(5, len(servers), p=[0.6, 0.1, 0.1, 0.1, 0.1])
        moves = [{"kind": causes[n], "target": name} for name, n in zip(servers, drawn, strict=True) if 0 < n < 4]
        own = {"moves": moves, "compromised": np.compress(drawn == 4, servers).tolist(), "responses": []}
        return dict(zip(servers, random.poisson(means[range(len(servers)), drawn]).tolist(), strict=True)), own

    return step


def _mtd_steps(random: Random, network: Topology) -> Steps:
    phase = 0

    def step(place: int):
        nonlocal phase
        defence = [None, "rotate", "shuffle"][random.choice(3, p=[0.8, 0.1, 0.1])]
        phase = 0 if defence or not place else min(phase + (random.random() < 0.5), len(PHASES) - 1)
        service = {"web": {"requests": 8, "failed": int(random.poisson(bool(defence)))}}
        own = {
            "defence": defence,
            "target": "web",
            "service": service,
            "outcomes": [_line({"worked": [PHASES[phase]]})],
        }
        return {"web": int(random.poisson(1 + 3 * phase))}, own

    return step
