"""The learners of the Markov game: win probability against episodes and against time, sampled and greedy."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from learners.arrays import Floats
from learners.markov.game import Game, Side
from learners.markov.matches import MODES, measure
from learners.markov.priors import PLAYERS, named_player
from learners.observations import Record
from learners.progress import Progress
from learners.rl.learning import LEARNERS, Learned, learn
from learners.rl.run import Prior
from twin.evaluation.markov import bound
from twin.studies.common import BaseStudy, Summary
from twin.training.markov import CHECKED_EPISODES, Plan, Training, read_game

EPISODES = 10_000
COLUMNS = ("episodes", "seconds", *MODES)


class Run(NamedTuple):
    curve: Floats
    """A row of COLUMNS for each checkpoint."""
    interrupted: bool


class Study(BaseStudy[Run]):
    """A method may name its prior, as in `bql:vague`."""

    problem = "markov"
    header = ("sampled", "greedy", "worst greedy", "episodes to goal", "reached by", "CPU-seconds")

    def prepare(self) -> None:
        game, side = read_game(self.input), self.shared(Training).side
        usual = _usual(self.shared(Game, dict(game)), side, "prior" not in self.settings)
        self.share_settings(usual, Training, Prior, Game)
        self._plans = {}
        for name, own in self.own.items():
            method, _, prior = name.partition(":")
            settings = {"episodes": EPISODES} | own | ({"prior": prior} if prior else {})
            self._plans[name] = {seed: Plan.of(game, method, settings, seed) for seed in self.seeds}
        self.plan = next(iter(self._plans.values()))[self.seeds[0]]
        """The first run's. All share its side, its opponent and its rules."""
        self.baselines = {name: _scripted(self.plan, name) for name in PLAYERS[side]}
        best = max(self.baselines.values())
        self.goal = 0.85 * best if side == "attacker" else 1 - 0.75 * (1 - best)
        """85% of the best scripted attacker's wins, or 75% of the best scripted defender's losses."""

    def options_of(self, method: str) -> type[Record]:
        return super().options_of(method.partition(":")[0])

    def train(self, method: str, seed: int, progress: Progress) -> Run:
        plan, points = self._plans[method][seed], []
        matches = plan.matches()

        def check(so_far: Learned) -> None:
            played = (measure(matches, so_far.policy, CHECKED_EPISODES, plan.fresh_seed, mode) for mode in MODES)
            points.append([so_far.episodes, so_far.seconds, *(each.won.mean() for each in played)])

        # Loading compiled code is not learning. Nothing of the first run is kept.
        interrupted = learn(matches, plan.learner, 2).interrupted or plan.run(check, progress).interrupted
        return Run(np.array(points), interrupted)

    def setting(self) -> dict[str, object]:
        marks = {"baselines": self.baselines, "goal": self.goal, "columns": COLUMNS}
        return {"side": self.plan.training.side, "parameters": self.plan.game.model_dump(), **marks}

    def summary(self, runs: list[Run]) -> Summary:
        curves = [run.curve for run in runs]
        last = np.array([curve[-1] for curve in curves])
        needed = [min(curve[curve[:, 2:].max(1) >= self.goal, 0], default=np.inf) for curve in curves]
        median = float(np.median(needed))
        return dict(zip(COLUMNS, last.mean(0).tolist(), strict=True)) | {
            "worst_greedy": last[:, 3].min(),
            "reached": int(np.isfinite(needed).sum()),
            "episodes_to_goal": median if median < np.inf else None,
            "curves": [curve.tolist() for curve in curves],
        }

    def cells(self, summary: Summary) -> list[str]:
        wins = (f"{summary[key]:.3f}" for key in (*MODES, "worst_greedy"))
        needed = "-" if summary["episodes_to_goal"] is None else f"{summary['episodes_to_goal']:,.0f}"
        return [*wins, needed, str(summary["reached"]), f"{summary['seconds']:.2f}"]

    def remarks(self) -> Iterator[str]:
        plan, scripted = self.plan, ", ".join(f"{name} {wins:.3f}" for name, wins in self.baselines.items())
        side, opponent = plan.training.side, plan.training.opponent or plan.opponent
        yield (
            f"The {side}'s mean win probability against {opponent} after {plan.training.episodes:,} episodes. "
            f"Scripted players: {scripted}."
        )
        yield from bound(plan.game, side, plan.opponent)
        yield f"Episodes to goal: the median of all that were begun until sampled or greedy play won {self.goal:.3f}."
        yield f"Each checkpoint plays {CHECKED_EPISODES:,} other episodes, which no learner sees or pays for."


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
