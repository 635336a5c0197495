"""From each step's alerts to a belief and a recommended action."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import polars as pl
from pydantic import BaseModel

from learners.arrays import Flags
from learners.stopping.episode import Evidence
from learners.stopping.strategy import Strategy
from learners.world import Reading
from twin.alerts.classes import weight
from twin.logs.reading import PRIORITIES

_SHOWN, _REMEMBERED = 5, 200
_NAMED = {"signatures": "signature", "hosts": "host"}


class Memory(BaseModel):
    """All that an adviser needs to carry on."""

    evidence: dict[str, Any] = {}
    signatures: Counter[str] = Counter()
    hosts: Counter[str] = Counter()


class Adviser:
    def __init__(self, strategy: Strategy, memory: Memory) -> None:
        self._rule, self._evidence = strategy.rule, Evidence(strategy.model, strategy.parameters)
        self._sums = {name: _summed(name) for name in ("count", "alerts", *(strategy.model.features or ()))}
        vars(self._evidence).update(memory.evidence)
        self._behind = {"signatures": memory.signatures, "hosts": memory.hosts}

    def memory(self) -> Memory:
        public = {name: value for name, value in vars(self._evidence).items() if not name.startswith("_")}
        return Memory(evidence=public, **self._behind)

    def advise(self, steps: range, groups: pl.DataFrame, complete: Flags) -> Iterator[dict[str, Any]]:
        """For each step. Most alerts lie behind no stop, so their names are counted only once they are needed."""
        evidence, groups = self._evidence, groups.sort("step")
        sums = groups.group_by("step", maintain_order=True).agg(rows=pl.len(), **self._sums).iter_rows(named=True)
        is_seen = pl.Series(complete[groups["step"].to_numpy() - steps.start])
        seen = groups.with_columns(pl.when(is_seen).then(pl.col(*_NAMED.values())))
        coming, empty = next(sums, None), {"rows": 0, "count": 0, "alerts": 0}
        counted = played = 0
        for step, whole in zip(steps, map(bool, complete), strict=True):
            # CUSUM falls to even odds while there is no sign of an intrusion, so what came before is behind no stop.
            if evidence.cusum <= 0.5:
                counted = played
                for counts in self._behind.values():
                    counts.clear()
            own, coming = (coming, next(sums, None)) if coming and coming["step"] == step else (empty, coming)
            played += own["rows"]
            evidence.step += 1
            evidence.update(Reading(own["alerts"], whole, features=own))
            stop = self._rule.stops_at(getattr(evidence, self._rule.statistic), evidence.stops_left)
            evidence.stops_left -= stop
            advice: dict[str, Any] = {
                "alerts": own["alerts"],
                "count": own["count"],
                "complete": whole,
                "belief": evidence.belief,
                "action": "stop" if stop else "continue",
                "stops_left": evidence.stops_left,
            }
            if stop:
                self._remember(seen.slice(counted, played - counted))
                counted = played
                for name, key in _NAMED.items():
                    advice[name] = [{key: each, "alerts": n} for each, n in _ranked(self._behind[name])[:_SHOWN]]
            if not evidence.stops_left:
                evidence.rearm()
            yield advice
        self._remember(seen.slice(counted))
        for name, counts in self._behind.items():
            if len(counts) > 2 * _REMEMBERED:
                self._behind[name] = Counter(dict(_ranked(counts)[:_REMEMBERED]))

    def _remember(self, groups: pl.DataFrame) -> None:
        for name, key in _NAMED.items():
            counts = self._behind[name]
            for each, alerts in zip(groups[key].to_list(), groups["n"].to_list(), strict=True):
                if each:  # `get` is several times faster than a Counter's way with a new key.
                    counts[each] = counts.get(each, 0) + alerts


def _ranked(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))


def _summed(feature: str) -> pl.Expr:
    priority = pl.col("priority")
    shares = {f"priority:{rank if rank <= 3 else 'other'}": priority == rank for rank in PRIORITIES}
    shares |= {"count": pl.lit(1), "alerts": priority.replace_strict({rank: weight(rank) for rank in PRIORITIES})}
    return (pl.col("n") * shares.get(feature, "node:" + pl.col("host") == feature)).sum()
