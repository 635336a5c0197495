"""Running the trials against a clock, and finding them room."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from learners.arrays import Floats
from learners.observations import Record
from learners.pomdp import bounds
from learners.pomdp.bounds import Memory
from learners.pomdp.model import Controller, Pomdp
from learners.pomdp.outset import outset
from learners.pomdp.trials import SOLVED, Scratch, search
from learners.progress import Progress, unwatched

MAX_SEQUELS = 20_000_000
"""Plans times observations, so that a controller fits a strategy file."""
_DEEPEST = 10_000
_WORK = 20_000_000
"""Between two looks at the clock: about 20 ms."""


class Exact(Record):
    seconds: float = Field(10, gt=0, le=10**6)
    precision: float = Field(0.001, gt=0, description="How far apart the bounds may end")
    memory: int = Field(2000, ge=1, le=10**6, description="In MiB")


def _grown(array: NDArray[Any], needed: int) -> NDArray[Any]:
    if needed <= len(array):
        return array
    # Zeros take no memory until they are written.
    larger = np.zeros((2 * needed, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


class Solver:
    """`lower` and `upper` enclose the optimum at all times, and `controller()` earns at least `lower`."""

    def __init__(self, model: Pomdp, options: Exact) -> None:
        self.model, self._options, self._began = model, options, time.perf_counter()
        blind, informed, block_of = outset(model, options.precision, options.seconds / 2)
        actions, states = model.rewards.shape
        members, sizes = np.argsort(block_of, kind="stable"), np.bincount(block_of)
        blocks = np.zeros(len(sizes), bounds.BLOCK)
        blocks["size"], blocks["first"], blocks["point"] = sizes, np.cumsum(sizes) - sizes, -1
        blocks["vectors"], blocks["capacity"], blocks["count"] = blocks["first"] * actions, actions, actions
        plans, counts = np.zeros(actions, bounds.PLAN), np.zeros(1, bounds.COUNTS)
        plans["action"] = plans["slot"] = plans["better"] = np.arange(actions)
        counts["plans"], counts["rising"], counts["precision"] = actions, 1, options.precision
        self._vectors, self._owners = blind.size, actions
        self._memory = Memory(
            counts=counts,
            nodes=np.zeros(0, bounds.NODE),
            states=np.zeros(0, np.int64),
            masses=np.zeros(0),
            fans=np.zeros((0, actions + 1), np.int64),
            gains=np.zeros((0, actions)),
            edges=np.zeros(0, bounds.EDGE),
            points=np.zeros(0, bounds.POINT),
            corners=informed.max(0),
            informed=informed,
            plans=plans,
            sequels=np.repeat(np.arange(actions, dtype=np.int32)[:, None], model.observations, 1),
            blocks=blocks,
            block_of=block_of,
            members=members,
            places=np.argsort(members) - blocks["first"][block_of],
            vectors=blind.T[members].ravel(),
            owners=np.arange(actions),
            dense=np.zeros(states),
            scores=np.zeros(actions),
        )
        first, seen = np.flatnonzero(model.start), model.observations
        masses = _grown(model.start[first], len(model.signals.chances))
        self._scratch = Scratch(
            path=np.zeros(_DEEPEST, np.int64),
            known=np.full((1, 2), -1),
            touched=np.zeros(states, np.int64),
            by_observation=np.full(seen, -1),
            observations=np.zeros(seen, np.int64),
            cuts=_grown(np.array([0, len(first)]), seen + 1),
            chances=np.zeros(seen),
            states=_grown(first, len(masses)),
            masses=masses,
            bits=masses.view(np.int64),
            fresh=np.zeros(actions, bool),
        )
        self._widest, self._edges = int(sizes.max()), min(actions * seen, len(model.signals.chances))
        self._steps = int(np.clip(2**15 // max(self._widest, self._edges, seen), 1, 2000))
        self.ended = "interrupted"
        while not self._advance(1) and counts["rising"]:
            pass

    @property
    def lower(self) -> float:
        return float(self._memory.nodes[0]["lower"])

    @property
    def upper(self) -> float:
        return max(float(self._memory.nodes[0]["upper"]), self.lower)

    @property
    def beliefs(self) -> int:
        return int(self._memory.counts[0]["nodes"])

    def run(self, progress: Progress = unwatched) -> Solver:
        """Search until `ended` can say why it stopped: precision, seconds or memory."""
        while not self._advance(self._steps):
            if (spent := time.perf_counter() - self._began) >= self._options.seconds or self._full():
                self.ended = "memory" if self._full() else "seconds"
                return self
            if spent > 0.5:
                progress(int(spent), int(np.ceil(self._options.seconds)))
        self.ended = "precision"
        return self

    def controller(self) -> Controller:
        count = self._memory.counts[0]["plans"]
        plans = self._memory.plans[:count]
        better = plans["better"]
        while (better != better[better]).any():
            better = better[better]
        whole = Controller(plans["action"], better[self._memory.sequels[:count]])
        return whole.reachable_from(better[self._memory.nodes[0]["plan"]])

    def action(self, belief: Floats) -> int:
        """The first action of the best plan for any belief that can arise."""
        memory = self._memory
        block = memory.blocks[memory.block_of[belief.argmax()]]
        scores = belief[memory.members[block["first"] :][: block["size"]]] @ self._shelf(block)[:, : block["count"]]
        return int(memory.plans["action"][memory.owners[block["owners"] + scores.argmax()]])

    def _advance(self, steps: int) -> bool:
        memory, counts = self._memory, self._memory.counts[0]
        needs = {
            ("nodes", "fans", "gains"): counts["nodes"] + steps + 1,
            ("states", "masses"): counts["masses"] + (steps + 1) * self._widest,
            ("edges",): counts["edges"] + (steps + 1) * self._edges,
            ("points",): counts["points"] + steps,
            ("plans", "sequels"): counts["plans"] + steps,
        }
        grown = {name: _grown(getattr(memory, name), size) for names, size in needs.items() for name in names}
        self._memory = memory._replace(**grown)
        if len(self._scratch.known) < 2 * len(self._memory.nodes):
            self._rehash(2 * len(self._memory.nodes) + 1)
        outcome = search(self.model, self._memory, self._scratch, steps, _WORK)
        if outcome >= 0:
            self._prune(outcome)
        return bool(outcome == SOLVED)

    def _rehash(self, size: int) -> None:
        """Linear probing, all at once. An entry pushed off the end is lost, which only lets its belief recur."""
        known, table = self._scratch.known, np.full((size, 2), -1)
        known = known[known[:, 1] >= 0]
        slots = np.sort(known[:, 0] % size)
        slots = np.maximum.accumulate(slots - np.arange(len(slots))) + np.arange(len(slots))
        table[slots[slots < size]] = known[np.argsort(known[:, 0] % size)][slots < size]
        self._scratch = self._scratch._replace(known=table)

    def _shelf(self, block: Any) -> Floats:
        return self._memory.vectors[block["vectors"] :][: block["size"] * block["capacity"]].reshape(block["size"], -1)

    def _prune(self, index: int) -> None:
        """Keep the vectors that are best at some node. A plan outlives its vector, since others lead to it."""
        memory, block = self._memory, self._memory.blocks[index]
        bounds.refresh_block(memory, index)
        nodes, owners = memory.nodes[: self.beliefs], memory.owners[block["owners"] :][: block["count"]]
        keep = np.isin(owners, nodes["plan"][nodes["block"] == index]) | (owners < len(memory.informed))
        kept, vectors = owners[keep], self._shelf(block)[:, keep]
        if 3 * len(kept) > 2 * block["capacity"]:
            block["capacity"], block["vectors"], block["owners"] = 2 * len(kept) + 24, self._vectors, self._owners
            self._vectors += block["size"] * block["capacity"]
            self._owners += block["capacity"]
            self._memory = memory._replace(
                vectors=_grown(memory.vectors, self._vectors),
                owners=_grown(memory.owners, self._owners),
                scores=_grown(memory.scores, block["capacity"]),
            )
        memory.plans["slot"][owners] = -1
        memory.plans["slot"][kept], block["count"] = np.arange(len(kept)), len(kept)
        self._shelf(block)[:, : len(kept)] = vectors
        self._memory.owners[block["owners"] :][: len(kept)] = kept

    def _full(self) -> bool:
        used = sum(array.nbytes for array in self._memory)
        return bool(
            used > self._options.memory << 20 or self._memory.counts[0]["plans"] * self.model.observations > MAX_SEQUELS
        )
