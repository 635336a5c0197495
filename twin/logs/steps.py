"""A log as steps. Step k covers [kΔ, (k+1)Δ) in epoch time, from the first alert's step to the last alert's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from learners.arrays import Flags, Ints
from twin.alerts.classes import weight
from twin.errors import InputError
from twin.logs.intervals import read_intervals
from twin.logs.options import LogOptions
from twin.logs.reading import PRIORITIES, Reader
from twin.logs.times import SECOND, iso

MAX_STEPS = 10_000_000


@dataclass(frozen=True)
class Steps:
    alerts: Ints
    """Weighted by priority."""
    by_priority: Ints
    """Counts as [step, priority 1, 2, 3, any other or none]."""
    by_host: dict[str, Ints]
    """For the hosts with the most alerts, if asked for. Plain counts, like those of a run's nodes."""
    intrusion: Flags | None
    """None without a file of intrusions."""
    complete: Flags
    """False for a step that overlaps an outage."""
    notes: list[str]
    """To tell the user: what was assumed, and what was skipped."""


def read_steps(
    paths: Sequence[Path], step_seconds: float, options: LogOptions, hosts: int = 0, first_hosts: Sequence[str] = ()
) -> Steps:
    """Logs as one series, with `by_host` for that many hosts: `first_hosts`, then the busiest.

    The path - is standard input. An alert that the filter drops still shows that the sensor was running, so the filter
    does not shorten the series.
    """
    step, reader = round(step_seconds * SECOND), Reader(options)
    periods = {path: read_intervals(path, options) for path in (options.intrusions, options.outages) if path}
    keys = [pl.col("time") // step, pl.col("priority"), *([pl.col("host")] if hosts else [])]
    counts = reader.count(paths, keys)
    assert reader.span
    first, length = reader.span[0] // step, check_length(paths[0], reader.span, step)
    index, priority, count = (counts[name].to_numpy().astype(np.int64) for name in ("time", "priority", "count"))
    index -= first
    weights = np.array([weight(each) for each in PRIORITIES])
    by_priority = np.zeros((length, len(PRIORITIES)), np.int64)
    np.add.at(by_priority, (index, priority - 1), count)
    by_host = {}
    if hosts:
        rows = counts.with_columns(index=index).drop_nulls("host")
        busiest = (
            rows.group_by("host")
            .agg(pl.sum("count"))
            .sort(~pl.col("host").is_in(first_hosts), -pl.col("count"), "host")
            .head(hosts)
        )
        for host in busiest["host"]:
            own = rows.filter(host=host)
            by_host[host] = np.bincount(own["index"], own["count"], length).astype(np.int64)

    notes = reader.notes()
    flags = {}
    for path, (intervals, assumed) in periods.items():
        flags[path] = overlaps(intervals - first * step, step, length)
        notes += assumed
        if len(intervals) and not flags[path].any():
            notes.append(f"{path}: no period overlaps the log, {iso(reader.span[0])} to {iso(reader.span[1])}.")
    return Steps(
        alerts=by_priority @ weights,
        by_priority=by_priority,
        by_host=by_host,
        intrusion=flags[options.intrusions] if options.intrusions else None,
        complete=~flags[options.outages] if options.outages else np.ones(length, np.bool_),
        notes=notes,
    )


def check_length(path: Path, span: tuple[int, int], step: int) -> int:
    """How many steps it takes to cover the span."""
    if (length := span[1] // step - span[0] // step + 1) > MAX_STEPS:
        raise InputError(
            f"{path}: from {iso(span[0])} to {iso(span[1])} is {length:,} steps, and the limit is {MAX_STEPS:,}; "
            "use longer steps, or remove alerts with a wrong time"
        )
    return length


def overlaps(intervals: Ints, step: int, length: int) -> Flags:
    """Which steps meet one of the intervals. One of no length marks the step that it falls in."""
    begin = intervals[:, 0] // step
    end = np.maximum(-(-intervals[:, 1] // step), begin + 1)
    begun, ended = (np.bincount(edge.clip(0, length), minlength=length + 1) for edge in (begin, end))
    return np.asarray(np.cumsum(begun - ended)[:length] > 0)
