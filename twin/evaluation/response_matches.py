"""Defenders of the response game, each against its attacker: the episode loop, and the figures that come of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from learners.arrays import Floats, Ints
from learners.progress import Progress
from learners.response.episode import Episodes
from learners.response.model import ResponseGame
from learners.response.players import Player
from learners.response.rules import Decomposition
from learners.response.simulator import TOTALS, Board, SimulatedWorld
from learners.response.strategy import Profile
from learners.response.world import ResponseWorld
from learners.threads import in_slices
from twin.errors import InputError
from twin.evaluation.intervals import Interval
from twin.evaluation.scores import Outcomes, Played, Scores, percent

COLUMNS = ("return", *TOTALS, "requests", "served", "incomplete")
LEARNED, BEST_RESPONSE, CAMPAIGN = ATTACKERS = "learned", "best-response", "campaign"
NODES_PER_BATCH = 2**15


class Batch(NamedTuple):
    episodes: Floats
    """[episode, column]"""
    timeline: Floats
    """[step, column], summed over the episodes."""
    first: Ints
    """[step, (state, status, response), node] of the first episode, as each step ends."""


class Agent(NamedTuple):
    """A user's callable. It may keep state, so it plays one episode at a time."""

    name: str
    call: Callable[[Floats], Any]

    def moves(self, side: str, episodes: Episodes, complete: bool) -> Ints:
        (seen,) = episodes.observation(side)
        action = self.call(np.hstack([seen, np.tile([complete, episodes.steps], (len(seen), 1))]))
        try:
            return episodes.moves(side, action)
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.name}: returned {action!r}; {error}") from None


def play(
    episodes: Episodes, gamma: float, horizon: int, seed: int, index: int | Ints, agents: Mapping[str, Agent] = {}
) -> Batch:
    """`agents` take the place of the players of their sides."""
    episodes.reset(seed, index)
    complete = True
    rows, sums, first = np.zeros((np.size(index), len(COLUMNS))), [np.zeros(len(COLUMNS))], []
    for step in range(horizon):
        moves = {side: agent.moves(side, episodes, complete) for side, agent in agents.items()}
        rewards, outcome = episodes.step(moves.get("defender"), moves.get("attacker"))
        complete = outcome.complete
        rows[:, 0] += gamma**step * rewards
        rows[:, 1:4] = episodes.totals.T
        if not np.ndim(index):  # A batch is simulated, and has neither clients nor lost records.
            rows[0, 4:] += int(outcome.requests.sum()), int(outcome.served.sum()), not complete
        sums.append(rows.sum(axis=0))
        first.append(np.array([episodes.states[:, 0], episodes.statuses[:, 0], episodes.responses[:, 0]], np.int8))
    return Batch(rows, np.diff(sums, axis=0), np.array(first))


@dataclass
class Match:
    parts: Decomposition
    board: Board
    horizon: int
    defender: Player
    attacker: Player
    guarantee: float | None
    agents: dict[str, Agent] = field(default_factory=dict)

    def simulate(self, seed: int, episodes: int, progress: Progress) -> Outcomes:
        batches = {}

        def job(part: slice) -> None:
            batches[part.start] = self.play(self.attacker, SimulatedWorld(self.board), seed, np.r_[part])

        size, workers = (1, 1) if self.agents else (max(NODES_PER_BATCH // len(self.board.kind), 1), None)
        in_slices(job, episodes, size, progress, workers)
        return _outcomes([batches[start] for start in sorted(batches)])

    def play(self, attacker: Player | None, world: ResponseWorld, seed: int, index: int | Ints) -> Batch:
        episodes = Episodes(self.board, self.defender, attacker, world)
        return play(episodes, self.parts.game.constants.gamma, self.horizon, seed, index, self.agents)


def _outcomes(batches: Sequence[Batch]) -> Outcomes:
    returns, *counts = np.concatenate([batch.episodes for batch in batches]).T
    timeline = np.sum([batch.timeline for batch in batches], axis=0)
    columns = dict(zip(COLUMNS, [returns, *np.array(counts, np.int64)], strict=True))
    return columns | {"steps": np.full(len(returns), len(timeline)), "timeline": timeline, "first": batches[0].first}


def timeline(played: Played, column: str) -> Floats:
    """By step, summed over the episodes."""
    return np.asarray(sum(part["timeline"][:, COLUMNS.index(column)] for part in played.parts))


@dataclass
class Matches(Scores):
    game: ResponseGame
    horizon: int
    opponent: str
    files: Mapping[str, Profile]
    matches: dict[str, Match] = field(default_factory=dict)
    problem = "response"
    columns = COLUMNS

    def play_live(self, world: ResponseWorld, name: str, index: int) -> Outcomes:
        attacker = None if self.opponent == CAMPAIGN else self.matches[name].attacker
        return _outcomes([self.matches[name].play(attacker, world, self.request.seed, index)])

    def setting(self) -> dict[str, object]:
        return {"horizon": self.horizon, "parameters": self.game.constants.model_dump()}

    def figures(self, played: Played) -> dict[str, object]:
        return {
            "attacker": LEARNED if (self.opponent, played.world) == (CAMPAIGN, "simulated") else self.opponent,
            "behind": (behind := self.behind(played)) and behind.as_json(),
            "guarantee": self.matches[played.name].guarantee,
            **{key: played.mean(key).as_json() for key in TOTALS},
            "served": played.served,
            "incomplete": played.total("incomplete"),
        }

    def cells(self, played: Played) -> dict[str, str | Interval | None]:
        guarantee = self.matches[played.name].guarantee
        return {
            "return": played.mean(),
            "behind": self.behind(played),
            "guarantee": None if guarantee is None else f"{guarantee:z.2f}",
            **{key: f"{played[key].mean():.1f}" for key in TOTALS},
            "served": percent(played.served),
        }

    def remarks(self) -> Iterator[str]:
        against = {
            LEARNED: "the learned attacker",
            BEST_RESPONSE: "each defender's worst attacker",
            CAMPAIGN: "the campaign live, and the learned attacker in the simulator",
        }.get(self.opponent, self.opponent)
        yield f"Discounted returns of {self.horizon} steps, with 95% intervals, against {against}."
        yield "Behind is the first strategy's return less this one's, in the same episodes."
        yield "A guarantee holds in the model against every attacker, over an endless game."
        yield (
            "Per episode: steps of compromised servers in service, steps of nodes cut off, and responses. "
            "Served is the share of real clients' requests that were answered."
        )
        for played in self.live:
            yield from played.faults("incomplete")
