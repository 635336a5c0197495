"""From each step's alerts to a belief and a recommended action."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic import BaseModel

from learners.stopping.episode import Evidence
from learners.stopping.strategy import Strategy
from learners.world import Reading
from twin.alerts.classes import weight

_SHOWN, _REMEMBERED = 5, 200


class Group(NamedTuple):
    """A step's alerts that are alike."""

    priority: int
    signature: str | None
    host: str | None
    alerts: int


class Memory(BaseModel):
    """All that an adviser needs to carry on."""

    evidence: dict[str, Any] = {}
    signatures: Counter[str] = Counter()
    hosts: Counter[str] = Counter()


class Adviser:
    def __init__(self, strategy: Strategy, memory: Memory) -> None:
        self._rule, self._evidence = strategy.rule, Evidence(strategy.model, strategy.parameters)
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
        features, signatures, hosts = defaultdict[str, int](int), self._behind["signatures"], self._behind["hosts"]
        for priority, signature, host, alerts in groups:
            features["alerts"] += alerts * weight(priority)
            features["count"] += alerts
            features[f"node:{host}"] += alerts
            features[f"priority:{priority if priority <= 3 else 'other'}"] += alerts
            if signature and complete:
                signatures[signature] += alerts
            if host and complete:
                hosts[host] += alerts
        for name, counts in self._behind.items():
            if len(counts) > 2 * _REMEMBERED:
                self._behind[name] = Counter(dict(counts.most_common(_REMEMBERED)))

        evidence.step += 1
        evidence.update(Reading(features["alerts"], complete, features=features))
        stop = self._rule.stops_at(getattr(evidence, self._rule.statistic), evidence.stops_left)
        evidence.stops_left -= stop
        advice: dict[str, Any] = {
            "alerts": features["alerts"],
            "count": features["count"],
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
