"""Steps of a fixed length: which records count, when a step closes, and whether it is complete.

All of that follows from the records' order in the topic, never from how an engine cuts them into batches.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Mapping

from twin.controller.ledger import Ledger
from twin.controller.tally import Groups, weigh
from twin.errors import InputError
from twin.rpc.controller_pb2 import Step
from twin.rpc.records_pb2 import Report

# A mark is given up once another sensor has answered one this much later. The controller waits no longer either.
_PATIENCE_SECONDS = 15
# The year 2242. A time outside 0 to this, or that is no number, is no sensor's.
LATEST = 2**33
MAX_JUMP = 250_000
Closed = list[tuple[Step, Groups]]


class Windows:
    """Step k lasts from k to k + 1 times `seconds` after the epoch. Its events are in slot k."""

    def __init__(self, seconds: float, sensors: Collection[str]) -> None:
        self.seconds = seconds
        self._ledger = Ledger()
        self._answered = dict.fromkeys(sensors, 0.0)
        self._marks: deque[float] = deque()
        self._given_up = 0.0
        self._first = self._open = 0
        self._new_faults: defaultdict[str, list[str]] = defaultdict(list)
        self._old_faults: defaultdict[str, list[str]] = defaultdict(list)
        self._doubts: list[tuple[float, float, str]] = []
        self._groups: defaultdict[int, Groups] = defaultdict(Counter)
        self._closed: list[tuple[int, Step]] = []

    def slot(self, time: float) -> int:
        return math.floor(time / self.seconds) if 0 <= time < LATEST else 0

    def admit(self, report: Report) -> int | None:
        """Needs none of the record's events. Returns the earliest step that they can count in, or None to drop them."""
        # A record with an impossible mark is as one that is unreadable: the gap in the numbers tells.
        if not (0 <= report.sample.mark < LATEST and self._ledger.add(report)):
            return None
        if report.node not in self._answered:
            raise InputError(f"the topic has records from {report.node[:80]!r}, which is no node of this topology")
        earliest = self._open
        self._new_faults[report.node] += self._ledger.take_faults()
        if report.HasField("sample") and report.sample.mark > self._answered[report.node]:
            self._answer(report.node, report.sample.mark)
            self._close()
        return earliest

    def count(self, earliest: int, groups: Groups) -> None:
        for key, count in groups.items():
            self._groups[max(key[0], earliest)][key] += count

    def take(self) -> Closed:
        """Call it once the events of every admitted record have been counted."""
        closed, self._closed = [(step, self._groups.pop(slot, Counter())) for slot, step in self._closed], []
        for slot in [slot for slot in self._groups if slot < self._open]:
            del self._groups[slot]
        return closed

    def fill(self, step: Step, groups: Groups, owners: Mapping[str, str]) -> Step:
        since_first = Counter({key: count for key, count in groups.items() if key[0] >= self._first})
        weigh(step, since_first, lambda slot: slot * self.seconds, owners, {}, 0)
        return step

    def _answer(self, node: str, mark: float) -> None:
        last, faults = self._answered[node], self._new_faults.pop(node, [])
        # A sample is sent a moment after its mark, so what it tells of reaches into the time until the next.
        self._doubts += [(last, mark, fault) for fault in [*self._old_faults[node], *faults]]
        # Before a node's first sample, the gap is only what Kafka no longer holds.
        self._old_faults[node] = faults if last else []
        self._answered[node] = mark
        if not self._marks or mark > self._marks[-1]:
            # Some answers to the first mark may be gone from the topic, but nothing from after the second.
            if self._marks and not self._first:
                self._first = self._open = math.ceil(mark / self.seconds)
            self._marks.append(mark)
            while self._marks[0] < mark - _PATIENCE_SECONDS:
                self._given_up = self._marks.popleft()

    def _close(self) -> None:
        due = self.slot(max(min(self._answered.values()), self._given_up)) if self._first else 0
        if due > self._open + MAX_JUMP:
            raise InputError(f"the topic's clock jumps by more than {MAX_JUMP:,} steps; start the stream again")
        while self._open < due:
            start, end = self._open * self.seconds, (self._open + 1) * self.seconds
            self._doubts = [doubt for doubt in self._doubts if doubt[1] > start]
            faults = [fault for since, _, fault in self._doubts if since < end]
            if silent := sorted(node for node, mark in self._answered.items() if self.slot(mark) <= self._open):
                faults.append(f"nothing came through Kafka from {', '.join(silent[:5])}")
            step = Step(start=start, end=end, complete=not faults, faults=dict.fromkeys(faults))
            self._closed.append((self._open, step))
            self._open += 1
