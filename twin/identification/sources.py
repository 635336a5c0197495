"""Reading the runs of `twin collect`, or a team's own logs, as one series."""

import gzip
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from learners.arrays import Ints
from learners.observations import MAX_ALERTS
from twin.errors import InputError
from twin.identification.series import Measured, Series
from twin.logs.options import DEFAULT_STEP_SECONDS, LogOptions
from twin.traces import Header, Row
from twin.traces.features import features
from twin.traces.runs import stream_run
from twin.traces.whole import WholeRow
lazy from twin.logs.steps import read_steps  # Runs do without polars, which is slow to import.

OTHER_PROBLEMS = ("response", "mtd")
"""Their runs have models of their own, which twin.PROBLEM.identification fits."""
_HOSTS = 32


def read_sources(
    paths: Sequence[Path], step_seconds: float | None, options: LogOptions, wanted: Collection[str] = ()
) -> Measured:
    """Features are read only if some are `wanted`."""
    runs = [path for path in paths if _header(path)]
    if problem := other_problem(runs):
        raise InputError(f"{runs[0]}: a run of the {problem} problem; here one of the stopping problem is needed")
    if not runs:
        return _read_logs(paths, step_seconds or DEFAULT_STEP_SECONDS, options, wanted)
    if len(runs) < len(paths):
        raise InputError(f"{runs[0]} is a run, and cannot be mixed with logs; to take its attack, use --added-from")
    if options.filter or options.intrusions or options.outages:
        raise InputError(f"{runs[0]}: a run has its own labels and no signatures; filters and intervals are for logs")
    measured = _read_runs(runs, bool(wanted))
    if step_seconds and not np.isclose(step_seconds, measured.step_seconds):
        raise InputError(f"{runs[0]}: its steps last {measured.step_seconds:g} s, not {step_seconds:g} s")
    return measured


def other_problem(paths: Sequence[Path]) -> str | None:
    """The problem that these runs were collected for, if it is not the stopping problem."""
    for problem in OTHER_PROBLEMS:
        if own := [path for path in paths if re.search(rf'"defender":\s*"{problem}"'.encode(), _header(path))]:
            if len(own) < len(paths):
                raise InputError(f"{own[0]} is a run of the {problem} problem, and cannot be mixed with other sources")
            return problem
    return None


def _header(path: Path) -> bytes:
    """A run's first line, or nothing for a log. A pipe can be read only once, so it is taken for a log."""
    if path.is_file():
        opener = gzip.open if path.suffix == ".gz" else open
        with opener(path, "rb") as file, suppress(EOFError, gzip.BadGzipFile, zlib.error):
            if re.search(rb'"kind":\s*"run"', line := file.readline(2**20)):
                return line
    return b""


def _read_logs(paths: Sequence[Path], step_seconds: float, options: LogOptions, wanted: Collection[str]) -> Measured:
    named = [name.removeprefix("node:") for name in wanted if name.startswith("node:")]
    steps = read_steps(paths, step_seconds, options, len(named) + _HOSTS * ("node" in wanted), named)
    state = np.zeros_like(steps.alerts) if steps.intrusion is None else steps.intrusion
    series = Series.of(steps.alerts, state)
    series.complete[:] = steps.complete
    columns: dict[str, Ints] = {"alerts": steps.alerts}
    columns |= {f"priority:{name}": steps.by_priority[:, n] for n, name in enumerate((1, 2, 3, "other"))}
    columns |= {f"node:{name}": column for name, column in steps.by_host.items()}
    origin = {"sources": [path.name for path in paths]}
    return Measured(series, step_seconds, steps.intrusion is not None, columns, None, origin, steps.notes)


def _read_runs(paths: Sequence[Path], with_features: bool) -> Measured:
    headers: list[Header] = []
    rows: Iterator[Any]
    parts, counts, fallen = [], [], []
    for path in paths:
        header, rows = stream_run(path, WholeRow if with_features else Row)
        headers.append(header)
        for key in ("step_seconds", "responses"):
            if (own := getattr(header, key)) != (first := getattr(headers[0], key)):
                raise InputError(f"{path}: {key} is {own}, but {first} in {paths[0]}; fit them separately")
        steps = []
        for row in rows:
            if row.level > header.responses or row.alerts >= MAX_ALERTS:
                raise InputError(f"{path}: episode {row.episode}: a step's level or alerts are out of range")
            counted, nodes = (features(row), row.compromised) if with_features else ({}, ())
            steps.append((row.episode, (row.alerts, row.intrusion, row.level, row.complete), counted, nodes))
        steps.sort(key=itemgetter(0))
        alerts, state, level, complete = np.array([step[1] for step in steps], np.int64).reshape(-1, 4).T
        begins = np.array([now[0] != before[0] for before, now in pairwise([(None,), *steps])], bool)
        parts.append(Series(alerts, state, level, complete == 1, begins))
        counts += [step[2] for step in steps]
        fallen += [step[3] for step in steps]
    compromised = {node: np.array([node in step for step in fallen]) for node in sorted(set().union(*fallen))}
    names = sorted({name for step in counts for name in step})
    columns = {name: np.array([step.get(name, 0) for step in counts]) for name in names}
    origin = {"sources": [path.name for path in paths], "seeds": [header.seed for header in headers]}
    origin |= {key: _if_shared(headers, key) for key in ("ids", "campaign", "topology")}
    series, first = Series.joined(parts), headers[0]
    return Measured(series, first.step_seconds, True, columns, first.responses, origin, compromised=compromised)


def _if_shared(headers: list[Header], key: str) -> Any:
    first, *others = (getattr(header, key) for header in headers)
    return first if all(other == first for other in others) else None
