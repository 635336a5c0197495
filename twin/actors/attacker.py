"""The attacker: follows its campaign, aiming each move by what its scans have found."""

import asyncio
import itertools
import random
import socket
import time
from collections import defaultdict
from ipaddress import IPv4Network
from typing import Any

import asyncssh  # noqa: F401  (now, so that the first guess does not hold up the campaign)

from twin.actors.footholds import Footholds
from twin.actors.job import Actor, emit
from twin.actors.moves import Order, perform
from twin.actors.phases import LUCK, MAX_ADDRESSES, Intruder
from twin.actors.plans import AttackerPlan
from twin.actors.synscan import SynScanner
from twin.topology.campaign import Move

_PATHS = ["/.git/config", "/.env", "/?id=1%27", "/customers.csv", "/robots.txt", "/backup.zip"]
_MOVES_AT_ONCE = 200


def _silent(source: str) -> dict[str, Any]:
    return {"error": f"the attacker hears no beacon from {source}: it is not compromised, or is cut off"}


class Attacker(Actor):
    def __init__(self) -> None:
        self._scanner = SynScanner()
        super().__init__()
        self._name = socket.gethostname()
        self._footholds = Footholds()
        self._intruders: dict[str, Intruder] = {}
        # By address, so that a node that moves has to be found again.
        self._open: defaultdict[str, set[int]] = defaultdict(set)

    def adopt(self, plan: dict[str, Any]) -> None:
        self._plan = AttackerPlan.model_validate(plan)
        self._scanner.listen(self._plan.address)

    def forget(self) -> None:
        self._open.clear()
        self._intruders.clear()
        self._footholds.forget()

    async def obey(self) -> None:
        async with await self._footholds.listen():
            await super().obey()

    async def act(self) -> None:
        campaign, due = self._plan.campaign, time.monotonic()
        for move in itertools.cycle([each for each in campaign.moves for _ in range(each.repeat)]):
            due += self.rng.expovariate(campaign.pace)
            await asyncio.sleep(due - time.monotonic())
            footholds = self._footholds.reachable() if move.pivot else []
            if len(self.tasks) < _MOVES_AT_ONCE:
                self.start(self._make(move, self.rng.choice(footholds or [self._name])))

    async def strike(self, requests: list[dict[str, Any]]) -> object:
        return await asyncio.gather(*map(self._strike, requests))

    async def _strike(self, request: dict[str, Any]) -> dict[str, Any]:
        source = request["source"] or self._name
        if source != self._name and not await self._footholds.answers(source):
            return _silent(source)
        return await self._make(Move.model_validate(request["move"]), source)

    async def _make(self, move: Move, source: str) -> dict[str, Any]:
        target = self._aim(move, source)
        if target is None:
            return {"error": f"no server is in {move.target}"}
        if move.do == "advance":
            return await self._advance(move, target)
        order = self._order(move, target) if move.luck is None else self._lucky_order(move, target, move.luck)
        emit(move={"kind": move.do, "technique": move.technique, "source": source, "target": target})
        if source != self._name:
            worked = await self._footholds.perform(source, order)
        elif move.do == "syn-scan":
            worked = await self._scanner.scan(self._plan.address, order.address, order.tries)
        else:
            worked = await perform(order)
        if worked is None:
            return _silent(source)
        if move.do in ("scan", "syn-scan"):
            self._open[order.address] = self._open[order.address].difference(order.tries).union(worked)
        return {"move": move.do, "technique": move.technique, "source": source, "target": target, "worked": worked}

    async def _advance(self, move: Move, name: str) -> dict[str, Any]:
        """It is given the target's subnet, never its address."""
        target = self._plan.targets[name]
        if not target.vulnerabilities or IPv4Network(target.subnet).num_addresses > MAX_ADDRESSES:
            return {"error": f"{name} needs a vulnerability, and a zone of at most {MAX_ADDRESSES} addresses"}
        if name not in self._intruders:
            self._intruders[name] = Intruder(name, random.Random(self.rng.random()))
        made = {"technique": move.technique, "source": self._name, "target": name}
        emit(move={"kind": move.do, **made})
        luck = LUCK if move.luck is None else move.luck
        phase = await self._intruders[name].advance(target.subnet, target.vulnerabilities, luck)
        return {"move": move.do, **made, "worked": [phase]}

    def _aim(self, move: Move, source: str) -> str | None:
        """Narrow the targets by each preference in turn, as far as any is left."""
        targets, held = self._plan.targets, self._footholds.reachable()
        needed = {"probe": {80}, "guess": {80 if move.service == "http" else 22}}
        ports = needed.get(move.do, set(self._plan.exploits.values()) if move.do == "exploit" else set())
        choices = self._plan.groups.get(move.target or "", [])
        for preferred in (
            {name for name in choices if targets[name].exposed == (source == self._name)},
            {name for name in choices if name not in held},
            {name for name in choices if ports & self._open[targets[name].address]},
        ):
            choices = [name for name in choices if name in preferred] or choices
        return self.rng.choice(choices) if choices else None

    def _order(self, move: Move, name: str) -> Order:
        target, plan = self._plan.targets[name], self._plan
        options: list[Any] = plan.ports
        match move.do:
            case "flood" | "script":
                return Order(move.do, target.address, script=move.script or "", count=move.tries)
            case "probe":
                options = _PATHS
            case "guess":
                options = list(itertools.product(target.accounts or ["admin"], plan.campaign.passwords))
            case "exploit":
                options = list(plan.exploits.items())
        tries = self.rng.sample(options, len(options))
        if move.do == "exploit":
            tries.sort(key=lambda exploit: exploit[1] not in self._open[target.address])
        return Order(move.do, target.address, tries[: move.tries], move.service)

    def _lucky_order(self, move: Move, name: str, luck: float) -> Order:
        """One try, which is a right one by `luck`. It still has to get through."""
        target, plan, rng = self._plan.targets[name], self._plan, self.rng
        right: list[Any] = list((target.accounts if move.do == "guess" else target.vulnerabilities).items())
        wrong: list[Any] = [(user, password + "x") for user, password in target.accounts.items()] or [("admin", "x")]
        if move.do == "exploit":
            wrong = [exploit for exploit in plan.exploits.items() if exploit not in right] or [("none", right[0][1])]
        if move.do == "scan":
            right = target.services or list(target.vulnerabilities.values())
            wrong = sorted(set(plan.ports).difference(target.services, target.vulnerabilities.values())) or [1]
        lucky = [rng.choice(right)] if right and rng.random() < luck else []
        if move.do == "scan":
            # The same closed port either way, so that the alerts do not tell whether it worked.
            return Order("knock", target.address, [*lucky, rng.choice(wrong)])
        return Order(move.do, target.address, lucky or [rng.choice(wrong)], move.service)


if __name__ == "__main__":
    asyncio.run(Attacker().obey())
