"""What has come from the sensors: each record once, with a note of any that never came."""

import threading
from collections.abc import Collection

from twin.rpc.records_pb2 import Event, Report, Sample


class Ledger:
    def __init__(self, most_events: int = 1_000_000) -> None:
        self._most_events = most_events
        self._changed = threading.Condition()
        self._numbers: dict[str, int] = {}
        self._boots: dict[str, str] = {}
        self._samples: dict[str, Sample] = {}
        self._events: list[tuple[str, Event]] | None = None
        self._faults: list[str] = []

    def record(self, keep_events: bool) -> None:
        """Events are kept only while someone is going to take them."""
        with self._changed:
            self._events = [] if keep_events else None
            self._faults = []

    def add(self, report: Report) -> bool:
        """False for a repeat, and for a record that comes after it was given up for lost."""
        with self._changed:
            number = self._numbers.get(report.boot, 0)
            if report.number <= number:
                return False
            if self._boots.get(report.node, report.boot) != report.boot:
                self._note(f"{report.node}: its agent was restarted")
            if report.number > number + 1:
                self._note(f"{report.node}: {report.number - number - 1} records were lost on the way through Kafka")
            self._numbers[report.boot], self._boots[report.node] = report.number, report.boot
            if self._events is not None:
                self._events += [(report.node, event) for event in report.events]
                if len(self._events) > self._most_events:
                    del self._events[: -self._most_events // 2]
                    self._note(f"over {self._most_events} events came since the last step, and the oldest were dropped")
            if report.HasField("sample"):
                self._samples[report.node] = report.sample
                for fault in report.sample.faults:
                    self._note(f"{report.node}: {fault}")
                self._changed.notify_all()
            return True

    def samples(self, mark: float, nodes: Collection[str], patience: float) -> dict[str, Sample]:
        """The answers of these nodes to a mark, as far as they come in time."""

        def arrived() -> dict[str, Sample]:
            return {node: sample for node, sample in self._samples.items() if sample.mark == mark}

        with self._changed:
            self._changed.wait_for(lambda: arrived().keys() >= set(nodes), patience)
            return arrived()

    def take_events(self, before: float) -> list[tuple[str, Event]]:
        with self._changed:
            if self._events is None:
                return []
            due = [entry for entry in self._events if entry[1].time < before]
            self._events = [entry for entry in self._events if entry[1].time >= before]
            return due

    def take_faults(self) -> list[str]:
        with self._changed:
            faults, self._faults = self._faults, []
            return faults

    def _note(self, fault: str) -> None:
        if len(self._faults) < 20 and fault not in self._faults:
            self._faults.append(fault)
