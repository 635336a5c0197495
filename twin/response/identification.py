"""Each server's sensor, from runs of `twin collect --problem response`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, NonNegativeInt

from learners.response.sensors import CAUSES, NodeSensor, Sensors
from twin.errors import InputError
from twin.files import write_json
from twin.output import table
from twin.traces.features import signs
from twin.traces.runs import Row, read_run_as

_EDGES = np.array([0, 1, 2, 3, 4, 6, 9, 14, 20, 30, 50])
_BORROWED, _ANYTHING = 1.0, 0.02
"""The weights, in steps, of all servers' counts and of an even spread in one server's distribution."""
_FEWEST_STEPS = 5
_LONGEST = 1.2
"""A step that slow moves stretched by more than this has more alerts for that reason alone."""


class _Move(BaseModel):
    kind: str
    target: str


class _Heard(NamedTuple):
    alerts: int
    sign: bool


class _Step(Row):
    start: float
    end: float
    by_node: dict[str, NonNegativeInt]
    by_node_class: dict[str, NonNegativeInt] | None = None
    compromised: list[str]
    moves: list[_Move]
    responses: list[str]

    def causes(self, servers: Sequence[str], with_signs: bool) -> Iterator[tuple[str, str, _Heard]]:
        """A node's count starts afresh at its recovery, so that step shows nothing."""
        moves = {move.target: move.kind for move in self.moves}
        marked = signs(self.by_node_class or {})
        for name in servers:
            if f"recover {name}" not in self.responses:
                heard = _Heard(self.by_node.get(name, 0), with_signs and marked[name] > 0)
                yield name, "compromised" if name in self.compromised else moves.get(name, "wait"), heard


def identify(sources: Sequence[Path], output: Path) -> tuple[dict[str, Any], str]:
    """Writes the model, and returns its summary as data and as text."""
    counts: dict[str, dict[str, list[_Heard]]] = defaultdict(lambda: defaultdict(list))
    runs = [read_run_as(path, _Step) for path in sources]
    first, left_out = runs[0][0], 0
    with_signs = all(step.by_node_class is not None for _, steps in runs for step in steps if step.complete)
    for path, (header, steps) in zip(sources, runs, strict=True):
        if header.step_seconds != first.step_seconds:
            raise InputError(f"{path}: its steps are not as long as those of {sources[0]}; fit them separately")
        servers = [name for name, node in header.topology.get("nodes", {}).items() if node.get("role") == "server"]
        usable = [step for step in steps if step.complete and step.end - step.start < _LONGEST * header.step_seconds]
        left_out += len(steps) - len(usable)
        for step in usable:
            for name, cause, heard in step.causes(servers, with_signs):
                counts[name][cause].append(heard)
    pooled = {cause: [heard for own in counts.values() for heard in own[cause]] for cause in CAUSES}
    for cause in ("wait", "scan", "compromised"):
        if len(pooled[cause]) < _FEWEST_STEPS:
            advice = f"collect more, and with a longer --step if the {left_out} that were slow or incomplete are many"
            raise InputError(f"{sources[0]}: only {len(pooled[cause])} steps show `{cause}`; {advice}")
    origin = {"sources": [path.name for path in sources], "seeds": [header.seed for header, _ in runs]}
    origin |= {"ids": first.ids, "topology": first.topology.get("name")}
    tallied = {cause: Counter(seen) for cause, seen in pooled.items()}
    nodes = {name: _sensor(own, tallied, with_signs) for name, own in counts.items()}
    write_json(output, Sensors.model_validate({"nodes": nodes, "step_seconds": first.step_seconds, "origin": origin}))

    sides = {"quiet": pooled["wait"], "intrusion": pooled["compromised"]}
    data = {
        "left_out": left_out,
        "steps": {side: len(seen) for side, seen in sides.items()},
        "mean": {side: _mean(seen) for side, seen in sides.items()},
        "signs": {cause: _share(seen) for cause, seen in pooled.items() if seen and with_signs},
        "nodes": {name: {cause: len(own[cause]) for cause in CAUSES} for name, own in counts.items()},
    }
    rows = [
        (name, *(f"{_mean(own[cause]):.2f} ({len(own[cause])})" if own[cause] else "" for cause in CAUSES))
        for name, own in counts.items()
    ]
    if with_signs:
        rows.append(("steps with a sign", *(f"{_share(seen):.1%}" if seen else "" for seen in pooled.values())))
    return data, f"{table(('mean alerts (steps)', *CAUSES), rows)}\nLeft out as slow or incomplete: {left_out} steps."


def _mean(seen: list[_Heard]) -> float:
    return float(np.mean([heard.alerts for heard in seen]))


def _share(seen: list[_Heard]) -> float:
    return float(np.mean([heard.sign for heard in seen]))


def _sensor(own: dict[str, list[_Heard]], pooled: dict[str, Counter[_Heard]], with_signs: bool) -> NodeSensor:
    """The last bin starts no higher than a usual compromise, so that anything louder counts as one too."""
    usual = np.median([heard.alerts for heard in own["compromised"] or pooled["compromised"].elements()])
    edges = _EDGES[: max(2, np.searchsorted(_EDGES, usual, "right"))]

    def binned(seen: Counter[_Heard]) -> np.ndarray:
        alerts, sign = np.array(list(seen), float).reshape(-1, 2).T
        bins = np.where(sign, len(edges), np.searchsorted(edges, alerts, "right") - 1)
        return np.bincount(bins, list(seen.values()), len(edges) + with_signs)

    # A move that no server met is taken to sound like a scan.
    others = {cause: binned(pooled[cause] or pooled["scan"]) for cause in CAUSES}
    rows = np.array([binned(Counter(own[c])) + _BORROWED * others[c] / others[c].sum() + _ANYTHING for c in CAUSES])
    counts, chances = rows[:, : len(edges)], np.round(rows[:, -1] / rows.sum(axis=1), 6).tolist()
    counts = np.round(counts / counts.sum(axis=1, keepdims=True), 6)
    return NodeSensor.of(edges.tolist(), counts, chances if with_signs else None)
