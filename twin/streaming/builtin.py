"""The topic, read and grouped in this process as the controller does it."""

from collections.abc import Generator
from contextlib import closing
from itertools import repeat

from twin.controller.consumer import PARTITION, kafka_consumer, poll
from twin.controller.tally import group
from twin.streaming.source import Source
from twin.streaming.windows import Closed, Windows


def batches(source: Source, windows: Windows) -> Generator[Closed]:
    """The steps that have closed since the last, several times a second."""
    while True:
        broker = source.broker
        with closing(kafka_consumer(broker.bootstrap)) as consumer:
            consumer.assign([PARTITION])
            while broker == source.broker:
                for report in poll(consumer):
                    if (earliest := windows.admit(report)) is not None:
                        windows.count(earliest, group(zip(repeat(report.node), report.events), windows.slot))
                yield windows.take()
