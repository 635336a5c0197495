"""The whole loop on `small`, in short episodes."""

import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from twin import client
from twin.engine import images, objects, probe
from twin.engine.connection import CannotRun
from twin.engine.interrupts import interrupted_once
from twin.engine.private import ensure_engine
from twin.evaluation.common import Evaluated
from twin.evaluation.comparison import compare_with_baselines
from twin.files import write_json
from twin.identification.models import identify
from twin.output import LabelledProgress
from twin.reports.stopping import write_scores
from twin.shipped import CONFIGS
from twin.topology.schema import Topology
from twin.traces.collection import collect
from twin.training.stopping import train_exact

RECORDED_RUN = CONFIGS / "recorded" / "small.jsonl.gz"
STEP_SECONDS = 0.2
_ONSET_CHANCE = 0.1


def fresh_folder() -> Path:
    return Path("twin-demo", time.strftime("%Y%m%d-%H%M%S"))


def run_demo(
    topology: Topology,
    folder: Path,
    steps: int,
    episodes: int,
    seed: int,
    progress: LabelledProgress,
    say: Callable[[str], None],
) -> tuple[Evaluated, str]:
    """Leaves run.jsonl, model.json, strategy.json and report.html. Also returns why nothing was live, if so."""
    run, notice, world = folder / "run.jsonl", _why_not_live(say), None
    with interrupted_once(), ExitStack() as stack:
        if notice:
            say(notice)
            run = RECORDED_RUN
        else:
            # A name of its own, so that a twin of the user's is never touched.
            name = f"demo-{secrets.token_hex(3)}"
            stack.callback(client.down, name)
            twin = client.up(topology, name, say)
            collect(
                twin,
                run,
                steps,
                step_seconds=STEP_SECONDS,
                seed=seed,
                progress=lambda done: progress("collecting", done, steps),
                say=say,
            )
            world = stack.enter_context(closing(client.Session(twin, STEP_SECONDS)))
        model = identify([run])
        write_json(folder / "model.json", model)
        strategy = train_exact(model, p=_ONSET_CHANCE)
        write_json(folder / "strategy.json", strategy)
        say(f"Solved: the optimal return in the fitted model is from {strategy.lower:.3f} to {strategy.upper:.3f}")
        comparison = compare_with_baselines(strategy, world=world, live_episodes=episodes, seed=seed, progress=progress)
    comparison.notice = notice
    write_scores(folder / "report.html", comparison)
    return comparison.finish(), notice


def _why_not_live(say: Callable[[str], None]) -> str:
    """Only a machine that cannot run a twin is a reason. A build or a twin that fails is an error."""
    try:
        with objects.docker_errors():
            engine = ensure_engine(say)
            probe.require(probe.probe(engine, images.ensure_images(engine, say)["node"]))
    except CannotRun as error:
        return f"Nothing was live: the model is fitted to a run recorded from `small`, because {error}."
    return ""
