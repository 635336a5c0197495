"""`twin train markov`: one side of the Markov game learns against a fixed opponent."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from learners.markov.game import Game, Side
from learners.markov.matches import MODES, OTHER, Matches, measure
from learners.markov.priors import PLAYERS
from learners.markov.strategy import Player, Strategy, seat
from learners.observations import Record
from learners.progress import Progress
from learners.rl.learning import LEARNERS, Learned, learn
from learners.rl.network import Network
from learners.rl.run import Learner, Prior
from learners.rl.table import Table
from learners.sampling import stream
from twin.errors import InputError, naming
from twin.training.common import Request, Trained, apply_settings
from twin.training.markov_files import read_game, read_player, read_prior

__all__ = ["OPTIONS", "Plan", "Strategy", "Training", "read_game", "train"]

OPTIONS = {"reinforce": LEARNERS["reinforce"]} | LEARNERS
MEASURED_EPISODES, CHECKPOINTS, CHECKED_EPISODES = 20_000, 16, 1000
MAX_NUMBERS = 250_000_000


class Training(Record):
    side: Side = "attacker"
    episodes: int = Field(200_000, ge=1, le=10**9)
    opponent: str | None = None
    prior: str = "none"


@dataclass(frozen=True)
class Plan:
    """One run of one learner, checked and ready to start."""

    game: Game
    training: Training
    learner: Learner
    prior: Prior
    opponent: Player
    seed: int

    @classmethod
    def of(cls, game: Game, method: str, settings: Mapping[str, object], seed: int) -> Plan:
        kind = OPTIONS[method]
        kinds = Training, kind, Prior, Game
        training, learner = apply_settings(settings, Training, *kinds), apply_settings(settings, kind, *kinds)
        game, side = apply_settings({**dict(game.laid_out(seed)), **settings}, Game, *kinds), training.side
        prior = apply_settings({**dict(read_prior(training.prior, game, side)), **settings}, Prior, *kinds)
        opponent = read_player(training.opponent or PLAYERS[OTHER[side]][0], game, OTHER[side], settings)
        plan = cls(game, training, learner, prior, opponent, seed)
        matches = plan.matches()
        if (numbers := learner.numbers(matches.views.shape[1], matches.actions, game.rounds)) > MAX_NUMBERS:
            raise InputError(
                f"--set: an update of {method} could hold {numbers:,} numbers, past the limit of {MAX_NUMBERS:,}; "
                f"lower {' or '.join(key for key in ('batch', 'rollout', 'hidden') if key in kind.model_fields)}"
            )
        with naming(f"--set prior={training.prior}"):
            prior.means(matches.reset(np.arange(2), seed, 0), matches.actions)
        return plan

    def matches(self) -> Matches:
        side = self.training.side
        return Matches(self.game, side, seat(self.opponent, self.game, OTHER[side]))

    def run(self, check: Callable[[Learned], object], progress: Progress) -> Learned:
        """`check` is called at the checkpoints, which are evenly spaced on a log scale. The last is at the end."""
        arena, episodes = self.matches(), self.training.episodes
        marks = np.geomspace(min(50, episodes), episodes, CHECKPOINTS).round().tolist()

        def watch(so_far: Learned) -> None:
            if reached := sum(so_far.episodes >= mark for mark in marks):
                del marks[:reached]
                check(so_far)
            progress(min(so_far.episodes, episodes), episodes)

        with naming(f"--set prior={self.training.prior}"):
            return learn(arena, self.learner, episodes, prior=self.prior, seed=self.seed, watch=watch)

    @property
    def fresh_seed(self) -> int:
        """Of episodes that the learner has not met."""
        return stream(self.seed, 0) % 2**63


def train(request: Request) -> Trained[Strategy]:
    plan = Plan.of(read_game(request.input), request.method, request.settings, request.seed)
    side, matches = plan.training.side, plan.matches()
    curve: dict[float, float] = {}
    best: tuple[float, Network | Table] | None = None

    def check(so_far: Learned) -> None:
        nonlocal best
        # Not the fresh episodes, which would flatter a policy that was chosen on them.
        value = float(measure(matches, so_far.policy, CHECKED_EPISODES, plan.fresh_seed ^ 1).returns.mean())
        if best is None or value >= best[0]:
            best = value, deepcopy(so_far.policy)
        curve[so_far.steps] = value

    learned = plan.run(check, request.progress)
    kept, played = learned.policy, None
    if not learned.interrupted:
        with suppress(KeyboardInterrupt):
            played = {mode: measure(matches, kept, MEASURED_EPISODES, plan.fresh_seed, mode) for mode in MODES}
    interrupted = played is None
    if played is None:
        check(learned)
        kept = best[1] if best else kept
        played = {mode: measure(matches, kept, CHECKED_EPISODES, plan.fresh_seed, mode) for mode in MODES}
    settings = plan.training.model_dump(exclude={"side"}, exclude_none=True) | plan.learner.model_dump()
    settings |= plan.prior.model_dump(exclude={"mean"} if callable(plan.prior.mean) else None, exclude_none=True)
    value = float(played[kept.mode].returns.mean())
    strategy = Strategy(
        method=request.method,
        settings=settings,
        seed=request.seed,
        value=value,
        curve=list(curve.items()) if len(curve) > 1 else None,
        side=side,
        parameters=plan.game,
        opponent=plan.opponent,
        policy=kept.stored(),
    )
    wins = {f"win_probability_{mode}": float(each.won.mean()) for mode, each in played.items()}
    summary = {"side": side, "value": value, "win_probability": wins[f"win_probability_{kept.mode}"], **wins}
    spent = {"episodes": learned.episodes, "steps": learned.steps, "seconds": learned.seconds}
    return Trained(strategy, summary | spent, interrupted)
