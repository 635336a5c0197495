"""`twin compare --problem markov`: win probability against episodes and against time, sampled and greedy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from learners.arrays import Floats
from learners.markov.game import Game, Side
from learners.markov.matches import MODES, measure
from learners.markov.priors import PLAYERS, named_player
from learners.progress import Progress
from learners.rl.learning import LEARNERS, Learned, learn
from learners.rl.run import Prior
from twin.evaluation.common import LabelledProgress, unwatched
from twin.evaluation.markov import bound
from twin.output import table
from twin.training.common import apply_settings
from twin.training.markov import CHECKED_EPISODES, Plan, Training, learner_of, read_game

EPISODES = 10_000
COLUMNS = ("episodes", "seconds", *MODES)
HEADER = ("method", "runs", "sampled", "greedy", "worst greedy", "episodes to goal", "reached by", "CPU-seconds")


@dataclass
class Study:
    plan: Plan
    """The first run's. All share its side, its opponent and its rules."""
    baselines: dict[str, float]
    runs: dict[str, list[Floats]] = field(default_factory=dict)
    """A run has a row of COLUMNS for each checkpoint."""
    interrupted: bool = False

    @property
    def goal(self) -> float:
        """85% of the best scripted attacker's wins, or 75% of the best scripted defender's losses."""
        best = max(self.baselines.values())
        return 0.85 * best if self.plan.training.side == "attacker" else 1 - 0.75 * (1 - best)

    def summaries(self) -> list[dict[str, Any]]:
        found = []
        for method, runs in self.runs.items():
            last = np.array([run[-1] for run in runs])
            needed = [min(run[run[:, 2:].max(1) >= self.goal, 0], default=np.inf) for run in runs]
            median = float(np.median(needed))
            found.append(
                {"method": method, **dict(zip(COLUMNS, last.mean(0).tolist(), strict=True))}
                | {"worst_greedy": last[:, 3].min(), "reached": int(np.isfinite(needed).sum())}
                | {"episodes_to_goal": median if median < np.inf else None, "curves": [run.tolist() for run in runs]}
            )
        return found

    def as_json(self) -> dict[str, object]:
        setting = {"side": self.plan.training.side, "parameters": self.plan.game.model_dump()}
        marks = {"baselines": self.baselines, "goal": self.goal, "columns": COLUMNS}
        return setting | marks | {"interrupted": self.interrupted, "methods": self.summaries()}

    def cells(self) -> list[list[str]]:
        return [
            [
                each["method"],
                str(len(each["curves"])),
                *(f"{each[key]:.3f}" for key in (*MODES, "worst_greedy")),
                "-" if each["episodes_to_goal"] is None else f"{each['episodes_to_goal']:,.0f}",
                str(each["reached"]),
                f"{each['seconds']:.2f}",
            ]
            for each in self.summaries()
        ]

    def remarks(self) -> list[str]:
        plan, scripted = self.plan, ", ".join(f"{name} {wins:.3f}" for name, wins in self.baselines.items())
        side, opponent = plan.training.side, plan.training.opponent or plan.opponent
        return [
            f"The {side}'s mean win probability against {opponent} after {plan.training.episodes:,} episodes. "
            f"Scripted players: {scripted}.",
            *bound(plan.game, side, plan.opponent),
            f"Episodes to goal: the median of all that were begun until sampled or greedy play won {self.goal:.3f}.",
            f"Each checkpoint plays {CHECKED_EPISODES:,} other episodes, which no learner sees or pays for.",
            *self.interrupted * ["Cut short: these runs had finished."],
        ]

    def as_text(self) -> str:
        return "\n".join([table(HEADER, self.cells()), *self.remarks()])


def run_study(
    input: Path | None,
    methods: Sequence[str] | None,
    settings: Mapping[str, object],
    seeds: Sequence[int],
    progress: LabelledProgress = unwatched,
) -> Study:
    """A method may name its prior, as in `bql:vague`. A setting goes to the game, or to each method that has it."""
    game, shared = read_game(input), (Training, Prior, Game)
    side = apply_settings(settings, Training, *shared, *LEARNERS.values()).side
    if not methods:
        changed = apply_settings({**dict(game), **settings}, Game, *shared, *LEARNERS.values())
        methods = _usual(changed, side, "prior" not in settings)
    kinds = {name: learner_of(name.partition(":")[0]) for name in methods}
    apply_settings(settings, Training, *shared, *kinds.values())
    plans = []
    for name, kind in kinds.items():
        method, _, prior = name.partition(":")
        own = {key: value for key, value in settings.items() if any(key in k.model_fields for k in (kind, *shared))}
        own = {"episodes": EPISODES} | own | ({"prior": prior} if prior else {})
        plans += [(name, Plan.of(game, method, own, seed)) for seed in seeds]
    study = Study(plans[0][1], {name: _scripted(plans[0][1], name) for name in PLAYERS[side]})
    try:
        for name, plan in plans:
            curve = _curve(plan, partial(progress, f"{name}, seed {plan.seed}"))
            study.runs.setdefault(name, []).append(curve)
    except KeyboardInterrupt:
        study.interrupted = True
    return study


def _usual(game: Game, side: Side, with_priors: bool) -> list[str]:
    """Every method, and one of the thesis's priors under a Bayesian learner and under its plain counterpart."""
    plain = [method for method in LEARNERS if method != "ppo" or find_spec("stable_baselines3")]
    if side == "defender":
        primed = [f"{method}:risk-averse" for method in ("bql", "reinforce", "bpg", "bac")]
    elif game.layout == "fixed":
        primed = ["bql:vague", "bql:informed", "q:informed"]
    else:
        prior = "scan-first" if game.reconnaissance else "persistent"
        primed = [f"{method}:{prior}" for method in ("reinforce", "bpg", "bac")]
    return plain + primed * with_priors


def _scripted(plan: Plan, name: str) -> float:
    player = named_player(name, plan.game, plan.training.side)
    return float(measure(plan.matches(), player, 50 * CHECKED_EPISODES, plan.fresh_seed).won.mean())


def _curve(plan: Plan, progress: Progress) -> Floats:
    matches, points = plan.matches(), []

    def check(so_far: Learned) -> None:
        wins = [measure(matches, so_far.policy, CHECKED_EPISODES, plan.fresh_seed, mode).won.mean() for mode in MODES]
        points.append([so_far.episodes, so_far.seconds, *wins])

    learn(matches, plan.learner, 2)  # Loading compiled code is not learning. Nothing of this run is kept.
    if plan.run(check, progress).interrupted:
        raise KeyboardInterrupt
    return np.array(points)
