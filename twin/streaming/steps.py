"""Each step's counts, from either engine."""

import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from importlib.util import find_spec
from typing import Any

from google.protobuf.json_format import MessageToDict
from kafka.errors import KafkaError

from twin.errors import TwinError
from twin.rpc.controller_pb2 import Step
from twin.streaming import builtin
from twin.streaming.source import Source
from twin.streaming.windows import Windows
lazy from twin.streaming import spark

_KEYS = """start end complete faults alerts count blocked unclocked by_priority by_class by_node by_node_class
    requests served failed service"""
_QUIET_SECONDS, _FOLLOW_SECONDS = 30, 3


def stream(
    source: Source, seconds: float, spark_conf: Mapping[str, str] | None, say: Callable[[str], None]
) -> Generator[dict[str, Any]]:
    """With `spark_conf` None, by the built-in engine. Close it to stop the engine."""
    windows = Windows(seconds, source.sensors)
    if spark_conf is None:
        batches = builtin.batches(source, windows)
    elif find_spec("pyspark"):
        say("Starting Spark. The first time, it fetches its Kafka and protobuf connectors")
        batches = spark.batches(source, windows, spark_conf)
    else:
        raise TwinError("Spark needs the extra `spark`: run `pip install '.[spark]'` in the project's folder")
    owners, heard, followed = source.owners(), 0.0, 0.0
    try:
        with closing(batches):
            for closed in batches:
                heard = heard or time.monotonic()
                if not closed and time.monotonic() > max(heard, followed) + _FOLLOW_SECONDS:
                    source.follow()
                    followed = time.monotonic()
                if closed or time.monotonic() > heard + seconds + _QUIET_SECONDS:
                    # This also ends the stream of a twin that has gone.
                    before, owners, heard = owners, source.owners(), time.monotonic()
                    if not closed:
                        say(f"Waiting for every node to report through {source.broker.bootstrap}")
                    yield from (_line(windows.fill(step, groups, before | owners)) for step, groups in closed)
    except KafkaError as error:
        raise TwinError(f"reading from {source.broker.bootstrap} failed: {error}") from None


def _line(step: Step) -> dict[str, Any]:
    fields = MessageToDict(step, True, preserving_proto_field_name=True)
    logins = {node: {"accepted": host.logins, "failed": host.failed_logins} for node, host in step.hosts.items()}
    return {key: fields[key] for key in _KEYS.split()} | {"logins": logins}
