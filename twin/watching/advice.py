"""From each step's alerts to a belief and a recommended action."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel

from learners.stopping.episode import Evidence
from learners.stopping.strategy import Strategy
from learners.world import Reading
from twin.alerts.classes import weight
from twin.logs.reading import PRIORITIES

_SHOWN, _REMEMBERED = 5, 200
Group = tuple[Literal[1, 2, 3, 4], str | None, str | None, int]
"""A step's alerts that are alike: their priority, signature and host, and how many they are."""


class Memory(BaseModel):
    """All that an adviser needs to carry on."""

    evidence: dict[str, Any] = {}
    signatures: Counter[str] = Counter()
    hosts: Counter[str] = Counter()


class Adviser:
    def __init__(self, strategy: Strategy, memory: Memory) -> None:
        self._rule, self._evidence = strategy.rule, Evidence(strategy.model, strategy.parameters)
        self._weighs_features = bool(strategy.model.features)
        vars(self._evidence).update(memory.evidence)
        self._behind = {"signatures": memory.signatures, "hosts": memory.hosts}

    def memory(self) -> Memory:
        public = {name: value for name, value in vars(self._evidence).items() if not name.startswith("_")}
        return Memory(evidence=public, **self._behind)

    def advise(self, groups: Iterable[Group], complete: bool) -> dict[str, Any]:
        evidence = self._evidence
        # CUSUM falls to even odds while there is no sign of an intrusion, so what came before is behind no stop.
        if evidence.cusum <= 0.5:
            self._behind = {name: Counter() for name in self._behind}
        by_priority, features = dict.fromkeys(PRIORITIES, 0), Counter[str]()
        signatures, hosts = self._behind["signatures"], self._behind["hosts"]
        for priority, signature, host, alerts in groups:
            by_priority[priority] += alerts
            if self._weighs_features:
                features[f"node:{host}"] += alerts
            # `get` is several times faster than a Counter's way with a new key.
            if signature and complete:
                signatures[signature] = signatures.get(signature, 0) + alerts
            if host and complete:
                hosts[host] = hosts.get(host, 0) + alerts
        for rank, alerts in by_priority.items():
            features["alerts"] += alerts * weight(rank)
            features[f"priority:{rank if rank <= 3 else 'other'}"] = alerts
        for name, counts in self._behind.items():
            if len(counts) > 2 * _REMEMBERED:
                self._behind[name] = Counter(dict(counts.most_common(_REMEMBERED)))

        evidence.step += 1
        evidence.update(Reading(features["alerts"], complete, features=features))
        stop = self._rule.stops_at(getattr(evidence, self._rule.statistic), evidence.stops_left)
        evidence.stops_left -= stop
        advice: dict[str, Any] = {
            "alerts": features["alerts"],
            "count": sum(by_priority.values()),
            "complete": complete,
            "belief": evidence.belief,
            "action": "stop" if stop else "continue",
            "stops_left": evidence.stops_left,
        }
        if stop:
            for name, key in (("signatures", "signature"), ("hosts", "host")):
                ranked = sorted(self._behind[name].items(), key=lambda entry: (-entry[1], entry[0]))
                advice[name] = [{key: each, "alerts": alerts} for each, alerts in ranked[:_SHOWN]]
        if not evidence.stops_left:
            evidence.rearm()
        return advice
