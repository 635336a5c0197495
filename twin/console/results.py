"""The view Results. Its pages hold the same reports that `--report` writes."""

import os
import re
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from markupsafe import Markup
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from learners.response.sensors import CAUSES, Sensors
from learners.stopping.problem import Problem
from twin.console import figures, records
from twin.console.episodes import SERVICE_STEPS, share_served
from twin.console.recordings import recording, watched
from twin.console.workspace import PLAYABLE, File, Workspace
from twin.errors import InputError
from twin.evaluation.common import Request
from twin.evaluation.dispatch import evaluate
from twin.evaluation.intervals import Interval
from twin.files import fingerprint, read_json
from twin.identification.sources import read_sources
from twin.logs.options import LogOptions
from twin.reports import evaluation_figures, training_figures
from twin.reports.fit import write_fit
from twin.topology.drawing import as_svg

KINDS = {"strategy": "Strategies", "model": "Models", "run": "Runs", "report": "Saved reports"}
_STEPS_IN_A_FIGURE, _LARGEST_REPORT, _REPORT_SECONDS = 200, 32 * 2**20, 60
_SPENT = {"response": "rounds", "web": "simulated sessions used"}


class _Mean(BaseModel):
    mean: float
    ci95: tuple[float, float] | None = None

    @property
    def interval(self) -> Interval:
        return Interval(self.mean, self.ci95[1] - self.mean if self.ci95 else None)


class _Result(_Mean):
    """The keys that `evaluate --json` prints for every problem, and the stopping problem's regret."""

    episodes: int
    strategy: str = Field("this strategy", validation_alias=AliasChoices("strategy", "name"))
    regret: _Mean | None = None
    simulated: _Result | None = None
    strategies: list[_Result] = []


class _Kept(BaseModel):
    time: float = Field(ge=0, lt=1e11)
    sha256: str
    result: _Result


def results(workspace: Workspace, query: Mapping[str, str], page: dict[str, Any]) -> None:
    files = workspace.files(*KINDS)
    page.update(kinds={title: [file for file in files if file.kind == kind] for kind, title in KINDS.items()})
    page.update(file=None, describe=lambda file: _described(workspace, file))
    newest = next((files[0].name for files in page["kinds"].values() if files), None)
    if name := query.get("file", newest):
        file = workspace.find(name, *KINDS)
        details = {"strategy": _strategy, "model": _model, "run": _run, "report": _saved}[str(file.kind)]
        page.update(details(workspace, file), file=file)


def _described(workspace: Workspace, file: File) -> str:
    """One line for the list. A run is not read for it."""
    if file.kind == "strategy" and (own := file.heading).problem:
        worth = "" if own.value is None else f" · value {own.value:z.2f}"
        return f"{own.problem} · {own.method}{worth}" + " · tried live" * bool(_live(workspace, file)[0])
    if file.kind == "model" and isinstance(sources := (file.heading.origin or {}).get("sources"), list):
        return f"fitted to {', '.join(map(str, sources))}"
    return f"{_when(file.changed)} · {file.size / 1e6:.1f} MB"


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def _live(workspace: Workspace, file: File) -> tuple[list[_Kept], int]:
    """The live results of this version of a strategy, newest first, and how many are of other versions."""
    kept = []
    with suppress(InputError):
        lines = workspace.find(str(records.record_of(Path(file.name))), "live").path.read_bytes().splitlines()
        for line in reversed(lines):
            with suppress(ValidationError):  # A kill may have cut a line short.
                kept.append(_Kept.model_validate_json(line))
    version = fingerprint(file.path) if kept else ""
    return (own := [each for each in kept if each.sha256 == version]), len(kept) - len(own)


def _strategy(workspace: Workspace, file: File) -> dict[str, Any]:
    strategy, (kept, outdated), trials = file.load(), _live(workspace, file), list[object]()
    for each in kept:
        found = [
            (entry.strategy, world, result)
            for entry in each.result.strategies or [each.result]
            for world, result in ({"simulated": entry.simulated, "live": entry} if entry.simulated else {}).items()
        ]
        regrets = all(result.regret for _, _, result in found)
        header = ["strategy", "world", "episodes", "return", *["regret"] * regrets]
        means = [(name, world, ((regrets and result.regret) or result).interval) for name, world, result in found]
        rows = [
            [name, world, f"{result.episodes:,}", result.interval, *[mean] * regrets]
            for (name, world, result), (_, _, mean) in zip(found, means, strict=True)
        ]
        label = evaluation_figures.REGRET if regrets else "mean return (more is better)"
        figure = means and not trials and evaluation_figures.side_by_side(means, label)
        trials.append((_when(each.time), header, rows, figure))
    spent = _SPENT.get(strategy.problem, "simulated steps used")
    curve = strategy.curve and training_figures.learning_curve(strategy.curve, spent)
    playable = strategy.problem in PLAYABLE
    return {"strategy": strategy, "playable": playable, "trials": trials, "outdated": outdated, "curve": curve}


def _model(workspace: Workspace, file: File) -> dict[str, Any]:
    if not file.heading.nodes:
        return {"model": file.load(), "distributions": evaluation_figures.distributions(file.load())}
    rows = []
    for name, sensor in read_json(file.path, Sensors).nodes.items():
        rows.append([name, *(f"{mean:.2f}" for mean in sensor.counts() @ sensor.edges)])
        if sensor.signs:
            rows.append([f"{name}, signs", *(f"{chance:.1%}" for chance in sensor.signs)])
    return {"model": None, "sensors": (["node", *CAUSES], rows)}


def _sources(workspace: Workspace, model: File) -> tuple[File, ...]:
    """The runs that a model was fitted to, if all of them lie beside it."""
    origin = model.load().origin
    with suppress(InputError):
        return tuple(
            workspace.find(str(Path(model.name).parent / name), "run") for name in (origin and origin.sources) or ()
        )
    return ()


def _run(workspace: Workspace, file: File) -> dict[str, Any]:
    run = recording(file)
    rows = [row for episode in run.episodes for row in episode]
    tracks = (watched(run, None, index).frames for index in range(len(run.episodes)))
    frames = list(islice(chain.from_iterable(tracks), _STEPS_IN_A_FIGURE))
    served = [share_served(rows[max(n + 1 - SERVICE_STEPS, 0) : n + 1]) for n in range(len(frames))]
    timeline = frames and figures.timeline(frames, None, range(len(frames)), figures.WIDE, served)
    return {
        "run": run,
        "rows": rows,
        "timeline": timeline,
        "shown": len(frames),
        "map": run.topology and Markup(as_svg(run.topology, {})),
    }


def _saved(workspace: Workspace, file: File) -> dict[str, Any]:
    """Anyone may have written it, so it is shown in a sandbox."""
    if file.size > _LARGEST_REPORT:
        raise InputError(f"{file.name}: larger than the limit of {_LARGEST_REPORT >> 20} MiB")
    return {"html": file.path.read_text(encoding="utf-8-sig", errors="replace")}


def report(workspace: Workspace, name: str) -> Markup:
    """A strategy's evaluation or a model's fit report, made now."""
    file = workspace.find(name, "strategy", "model")
    return _evaluation(file) if file.kind == "strategy" else _fit(file, _sources(workspace, file))


@lru_cache(16)
def _evaluation(file: File) -> Markup:
    began = time.process_time()

    def in_time(label: str, done: int, total: int) -> None:
        """Leaving the page does not end the work, and a planner can take hours."""
        if time.process_time() - began > _REPORT_SECONDS:
            command = f"twin evaluate {file.name} --report report.html"
            raise InputError(f"This evaluation takes over {_REPORT_SECONDS} CPU-seconds. `{command}` saves it.")

    def write(path: Path) -> None:
        name = os.path.relpath(file.path)
        if ":" in name:  # Should the file vanish, such a name would be taken for a module:callable to run.
            name = str(shutil.copy(file.path, path.with_name("strategy.json")))
        evaluate(Request([name], report=path, progress=in_time))

    return _body(write)


@lru_cache(16)
def _fit(file: File, sources: tuple[File, ...]) -> Markup:
    model = file.load()
    if not sources:
        raise InputError("A fit report needs the runs of the fit beside the model. `twin identify --report` saves one.")
    measured = read_sources([source.path for source in sources], model.step_seconds, LogOptions(), model.features or ())
    series = measured.weighed(model.features)
    if [series.seen(state).sum() for state in (0, 1)] != [steps for _, steps in model.origin.steps]:
        raise InputError(f"{', '.join(model.origin.sources)} has changed since this fit. Run `twin identify` again.")
    return _body(lambda path: write_fit(path, model, series, Problem(), 0))


def _body(write: Callable[[Path], None]) -> Markup:
    """Our own templates wrote it a moment ago, so it is markup that can be trusted."""
    with TemporaryDirectory() as folder:
        write(path := Path(folder, "report.html"))
        return Markup(re.sub(r"(?s)^.*?<main>|</main>.*", "", path.read_text(encoding="utf-8")))
