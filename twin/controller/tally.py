"""From a step's events to its counts. Events that are alike are grouped first, here or by Spark, and weighed once."""

import heapq
import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from operator import attrgetter
from typing import Any

from twin.alerts.classes import weight
from twin.alerts.rules import CANARY_SID
from twin.rpc.controller_pb2 import Step
from twin.rpc.records_pb2 import Event

Events = Iterable[tuple[str, Event]]
# How many events have the same slot of time, node, kind and values of that kind's FIELDS.
Groups = Counter[tuple[int, str, str, Any]]

FIELDS = {
    "alert": ("sid", "priority", "class_name", "source", "destination", "blocked"),
    "login": ("accepted",),
    "request": ("outcome", "server"),
}
_VALUES = {kind: attrgetter(*names) for kind, names in FIELDS.items()}


def group(events: Events, slot: Callable[[float], int]) -> Groups:
    return Counter(
        (slot(event.time), node, kind, _VALUES[kind](getattr(event, kind)))
        for node, event in events
        if (kind := event.WhichOneof("kind")) in _VALUES
    )


def weigh(
    step: Step,
    groups: Groups,
    slot_start: Callable[[int], float],
    owners: Mapping[str, str],
    renewed: Mapping[str, float],
    episode_start: float,
) -> None:
    """`owners` maps addresses to the servers that alerts are counted against, and `renewed` says from when."""
    for (slot, node, kind, values), count in groups.items():
        time = slot_start(slot)
        if kind == "alert":
            sid, priority, class_name, source, destination, blocked = values
            if sid == CANARY_SID:
                continue
            if time < step.start:
                step.unclocked += count
                continue
            step.alerts += count * weight(priority)
            step.count += count
            step.blocked += count * blocked
            step.by_priority[priority] += count
            step.by_class[class_name] += count
            for server in {owners.get(source), owners.get(destination)}:
                if server and time >= renewed.get(server, 0):
                    step.by_node[server] += count
                    step.by_node_class[f"{server}/{class_name}"] += count
        elif kind == "login" and time >= step.start:
            step.hosts[node].logins += count * values
            step.hosts[node].failed_logins += count * (not values)
        elif kind == "request" and time >= episode_start:
            outcome, server = values
            for counts in (step, step.service[server]):
                counts.requests += count * (outcome == "begun")
                counts.served += count * (outcome == "served")
                counts.failed += count * (outcome == "failed")


def tally(
    step: Step,
    events: Collection[tuple[str, Event]],
    owners: Mapping[str, str],
    renewed: Mapping[str, float],
    episode_start: float,
) -> None:
    # Between two of these moments, an event's time makes no difference.
    moments = sorted([step.start, episode_start, *renewed.values()])
    groups = group(events, partial(bisect_right, moments))
    weigh(step, groups, [-math.inf, *moments].__getitem__, owners, renewed, episode_start)
    step.moves.extend(event.move for _, event in events if event.HasField("move") and event.time >= episode_start)


def list_alerts(step: Step, events: Events, most: int, messages: Mapping[int, str]) -> None:
    """The latest alerts since the last step, those between the steps included."""
    alerts = (event for _, event in events if event.HasField("alert") and event.alert.sid != CANARY_SID)
    for event in reversed(heapq.nlargest(most, alerts, key=lambda event: event.time)):
        step.listed.add(time=event.time, alert=event.alert, message=messages.get(event.alert.sid, ""))
