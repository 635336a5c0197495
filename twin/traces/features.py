"""The counts of a step that a model may weigh. A defender's sensors see all of them: none is ground truth."""

from collections import Counter
from collections.abc import Mapping

from twin.alerts.classes import SIGNS
from twin.rpc.controller_pb2 import Step


def features(step: Step) -> dict[str, int]:
    known = {f"priority:{priority}": step.by_priority.get(priority, 0) for priority in (1, 2, 3)}
    return {
        "alerts": step.alerts,
        **known,
        "priority:other": sum(step.by_priority.values()) - sum(known.values()),
        "logins:accepted": sum(host.logins for host in step.hosts.values()),
        "logins:failed": sum(host.failed_logins for host in step.hosts.values()),
        **{f"node:{name}": count for name, count in step.by_node.items()},
        **{f"class:{name}": count for name, count in step.by_class.items()},
        **{f"signs:{name}": count for name, count in signs(step.by_node_class).items()},
    }


def signs(by_node_class: Mapping[str, int]) -> Counter[str]:
    """Each server's alerts that tell of a compromise."""
    found = Counter[str]()
    for key, count in by_node_class.items():
        node, _, class_name = key.partition("/")
        if class_name in SIGNS:
            found[node] += count
    return found
