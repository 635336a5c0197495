"""The topic, read and grouped by a Structured Streaming job.

The executors decode the events and count those that are alike. They run no Python, and know nothing of what an event
means: the driver admits each record by its header, and weighs the groups as the built-in engine does.
"""

import json
import os
import queue
import re
import shutil
import signal
import tempfile
import threading
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from operator import itemgetter
from typing import IO

import pyspark
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.protobuf.functions import from_protobuf
from pyspark.sql.streaming.query import StreamingQuery

from twin.controller.consumer import PARTITION
from twin.controller.tally import FIELDS
from twin.errors import TwinError
from twin.rpc.records_pb2 import DESCRIPTOR, Report
from twin.streaming.source import Source
from twin.streaming.windows import LATEST, Closed, Windows

_CONNECTORS = ("spark-sql-kafka-0-10", "spark-protobuf")
_RECORDS_PER_BATCH = 2000
_DEFAULTS = {
    "spark.app.name": "twin stream",
    "spark.master": "local[*]",
    "spark.jars.packages": ",".join(f"org.apache.spark:{name}_2.13:{pyspark.__version__}" for name in _CONNECTORS),
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    # Both cost time in every batch, and gain nothing here.
    "spark.sql.adaptive.enabled": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.streaming.forceDeleteTempCheckpointLocation": "true",
}
_COLUMNS = [f"{kind}.{name}" for kind, names in FIELDS.items() for name in names]
_VALUES = {kind: itemgetter(*(_COLUMNS.index(f"{kind}.{name}") for name in names)) for kind, names in FIELDS.items()}


def batches(source: Source, windows: Windows, conf: Mapping[str, str]) -> Generator[Closed]:
    """The steps that have closed since the last, at least once a second."""
    with _session(conf) as spark:
        cores = spark.sparkContext.defaultParallelism
        spark.conf.set("spark.sql.shuffle.partitions", conf.get("spark.sql.shuffle.partitions", cores))
        while True:
            yield from _query(spark, source, windows)


def _query(spark: SparkSession, source: Source, windows: Windows) -> Iterator[Closed]:
    """Until the broker has moved."""
    results: queue.SimpleQueue[Closed | Exception] = queue.SimpleQueue()
    # Taken for good at the end, so that no record is admitted and then left uncounted.
    counting = threading.Lock()

    def each_batch(records: DataFrame, _: int) -> None:
        try:
            # Kept for both passes, since Kafka may delete a record between them.
            headers = records.persist().select("offset", _decoded(events=False)).collect()
            if counting.acquire(blocking=False):
                _count(records, sorted(headers, key=itemgetter(0)), windows)
                results.put(windows.take())
                counting.release()
            records.unpersist()
        except Exception as error:
            # Raised by the reader. Spark would wrap it, and print it even when the cause is that we stop.
            results.put(error)

    broker, ended = source.broker, False
    reader = spark.readStream.format("kafka").options(
        **{"kafka.bootstrap.servers": broker.bootstrap},
        assign=json.dumps({PARTITION.topic: [PARTITION.partition]}),
        startingOffsets="earliest",
        # The records' numbers tell of a loss, and whose it is.
        failOnDataLoss=False,
        # The topic has one partition, which the executors share by ranges of offsets.
        minPartitions=spark.sparkContext.defaultParallelism,
        maxOffsetsPerTrigger=_RECORDS_PER_BATCH,
    )
    writer = reader.load().select("offset", "value").writeStream.foreachBatch(each_batch)
    query = writer.trigger(processingTime="100 milliseconds").start()
    try:
        while not (ended and results.empty()):
            try:
                result = results.get(timeout=1)
            except queue.Empty:
                result = query.exception() or []
            if isinstance(result, Exception):
                raise result
            yield result
            ended = ended or (broker != source.broker and counting.acquire(blocking=False))
    finally:
        # A query that waits for a lost broker takes a minute to stop, and the next must not wait for that.
        (stopping := threading.Thread(target=_stop, args=(query,), daemon=True)).start()
        stopping.join(0 if ended else None)


def _stop(query: StreamingQuery) -> None:
    with suppress(PySparkException, Py4JError):  # The session may end first.
        query.stop()


def _count(records: DataFrame, headers: list[Row], windows: Windows) -> None:
    # Admitted records with the same node and earliest step get the same tag.
    tags: dict[tuple[str, int], int] = {}
    # A constant of a fixed size: a table to join would need Python on the executors, and a number that differs
    # between batches would make Spark compile new code for each.
    tagged: list[int | None] = [None] * (2 * _RECORDS_PER_BATCH)
    for offset, header in headers:
        if header and (earliest := windows.admit(Report(**header.asDict(recursive=True)))) is not None:
            tagged[offset % len(tagged)] = tags.setdefault((header.node, earliest), len(tags))
    if not tags:
        return
    listed = sql.from_json(sql.lit(json.dumps(tagged)), "array<int>")
    tag = sql.get(listed, (sql.col("offset") % len(tagged)).cast("int"))
    events = (
        records.withColumn("tag", tag)
        .dropna(subset="tag")
        .select("tag", sql.inline(_decoded(events=True)["events"]))
        .where(f"time >= 0 AND time < {LATEST}")
        .withColumn("slot", sql.floor(sql.col("time") / windows.seconds))
    )
    origins = list(tags)
    for *values, index, slot, count in events.groupBy(*_COLUMNS, "tag", "slot").count().collect():
        node, earliest = origins[index]
        for kind, names in FIELDS.items():
            if values[_COLUMNS.index(f"{kind}.{names[0]}")] is not None:
                windows.count(earliest, Counter({(slot, node, kind, _VALUES[kind](values)): count}))


def _decoded(events: bool) -> Column:
    """A record. Without its events it is quick to decode, and null if it is unreadable."""
    files = FileDescriptorSet()
    file = files.file.add()
    DESCRIPTOR.CopyToProto(file)
    if not events:
        (fields,) = [message.field for message in file.message_type if message.name == Report.DESCRIPTOR.name]
        fields.remove(next(field for field in fields if field.name == "events"))
    options = {"emit.default.values": "true", "upcast.unsigned.ints": "true"} if events else {"mode": "PERMISSIVE"}
    schema = files.SerializeToString()
    return from_protobuf("value", Report.DESCRIPTOR.full_name, options=options, binaryDescriptorSet=schema)


@contextmanager
def _session(conf: Mapping[str, str]) -> Iterator[SparkSession]:
    if not shutil.which(java := f"{home}/bin/java" if (home := os.environ.get("JAVA_HOME")) else "java"):
        raise TwinError(f"Spark needs Java 17 or later, in JAVA_HOME or else on the PATH, and there is no {java}")
    with tempfile.TemporaryFile() as log:
        try:
            on_interrupt = signal.getsignal(signal.SIGINT)
            with _output_to(log):
                spark = SparkSession.builder.config(map={**_DEFAULTS, **conf}).getOrCreate()
            # Spark's own handler calls Java, even in the middle of another call.
            signal.signal(signal.SIGINT, on_interrupt)
            with spark:
                yield spark
        except (PySparkException, Py4JError) as error:
            log.seek(0)
            said = log.read().decode(errors="replace")
            causes = re.findall(r"^(?:Caused by: |Exception in thread |Error: ).*", said, re.MULTILINE)
            lines = [*str(error).splitlines()[:2], *causes[-1:]]
            raise TwinError(f"Spark failed: {' | '.join(line.strip()[:400] for line in lines)}") from None


@contextmanager
def _output_to(log: IO[bytes]) -> Iterator[None]:
    """Java inherits our output when it starts, and would write among the steps."""
    kept = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        for stream in kept:
            os.dup2(log.fileno(), stream)
        yield
    finally:
        for stream, copy in kept.items():
            os.dup2(copy, stream)
            os.close(copy)
