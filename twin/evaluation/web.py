"""`twin evaluate` for the web defense. All strategies meet the same sessions, and keep learning as they go."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from learners.arrays import Floats, Ints
from learners.observations import Record
from learners.web.cmabfas import ACTIONS, CHEAP, STRICT, THROUGH
from learners.web.corpus import Corpus
from learners.web.simulator import Simulator
from learners.web.strategy import Objective, Strategy
from learners.web.table import MEMORY, Table
from twin.errors import InputError, TwinError
from twin.evaluation.common import Evaluated, Request
from twin.evaluation.intervals import Interval
from twin.evaluation.scores import Outcomes, Played, Scores, percent
from twin.training.common import apply_settings
from twin.web.corpora import MAX_SESSIONS, Classes, read_corpus, synthetic
from twin.web.generator import KINDS, episode_visits
lazy from twin.web.trial import Outcome, Trial

_FIXED = {"never": THROUGH, "cheap": CHEAP, "always": STRICT}
_BASELINES = [*_FIXED, "untrained"]
_SIMULATED_EPISODES = 200


class Traffic(Record):
    sessions: int = Field(100, ge=1, le=1000, description="In an episode")
    pace: float = Field(100, ge=1, le=1000, description="Live sessions a second")
    classes: Path | None = None


def evaluate(request: Request) -> Evaluated:
    if request.attacker or (request.live or {}).get("campaign"):
        raise InputError("--attacker and --campaign do not apply to the web defense: its hostile sessions are scripted")
    if request.live is not None and request.model:
        raise InputError("--model does not go with --live here: the twin's sessions are the synthetic ones")
    if request.replicas > 1:
        raise InputError("--replicas does not go with the web defense: one proxy learns from all the episodes")
    traffic, (first, strategies) = apply_settings(request.settings, Traffic), _strategies(request)
    corpus, episodes = _sessions(request, traffic, first)
    scores = Rewards(request, first.parameters, corpus, traffic)
    with scores.keeping():
        for name, strategy in strategies.items():
            scores.play_simulated(name, strategy, episodes)
        if request.live is not None:
            scores.play_live(strategies)
    return scores.finish()


def _strategies(request: Request) -> tuple[Strategy, dict[str, Strategy]]:
    """The first that is in a file, and all by name."""
    named = [name for name in request.strategies if name not in _BASELINES or Path(name).is_file()]
    files = {name: request.player(name, _BASELINES, Strategy) for name in named}
    first = next(iter(files.values()))
    baselines = {name: Strategy.fixed(action, first.parameters) for name, action in _FIXED.items()}
    baselines["untrained"] = first.model_copy(update={"cover": None})
    return first, {name: files.get(name) or baselines[name] for name in request.strategies}


def _sessions(request: Request, traffic: Traffic, first: Strategy) -> tuple[Corpus, Ints]:
    """The corpus, and the sessions of each episode. Synthetic ones are all new, and the same as live."""
    episodes = request.live_episodes or request.episodes or _SIMULATED_EPISODES
    if episodes * traffic.sessions > MAX_SESSIONS:
        raise InputError(f"--episodes {episodes}: more sessions than the limit of {MAX_SESSIONS:,}")
    if traffic.classes and not request.model:
        raise InputError("--set classes: only for a corpus file, given as --model")
    if request.model:
        corpus = read_corpus(request.model, Classes(first.parameters, traffic.classes))
    elif first.sample and request.live is None:
        corpus = Corpus.of(first.sample)
    else:
        visits = (episode_visits(traffic.sessions, request.seed, episode) for episode in range(episodes))
        corpus = synthetic(chain.from_iterable(visits), first.parameters)
        return corpus, np.arange(len(corpus)).reshape(episodes, -1)
    return corpus, np.random.default_rng([request.seed, 1]).integers(len(corpus), size=(episodes, traffic.sessions))


@dataclass
class Rewards(Scores):
    objective: Objective
    corpus: Corpus
    traffic: Traffic
    accounts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By strategy, what else is known of its live sessions."""
    problem = "web"
    columns = ("reward", *ACTIONS)

    def play_simulated(self, name: str, strategy: Strategy, episodes: Ints) -> None:
        """A session counts with its class's mean reward, so only the learner meets the luck of the draw."""
        began, corpus, actions = time.perf_counter(), self.corpus, np.zeros_like(episodes)
        simulator, rng = Simulator(Table(strategy, MEMORY), corpus), np.random.default_rng(self.request.seed)
        for number, sessions in enumerate(episodes):
            actions[number] = simulator.play(sessions, rng)
            self.request.progress(f"simulating {name}", number + 1, len(episodes))
        kinds = corpus.kind[episodes]
        outcomes = _outcomes(corpus.names, kinds, actions, corpus.rewards[kinds, actions])
        self.add(name, "simulated", outcomes, time.perf_counter() - began)

    def play_live(self, strategies: dict[str, Strategy]) -> None:
        with self.request.sessions() as (session,):
            trial, learnt = Trial(session), None
            try:
                for name, strategy in strategies.items():
                    trial.hand_over(strategy)
                    self._try(trial, name)
                    learnt = learnt or Strategy.model_validate(trial.ask("strategy"))
            finally:
                # The proxy is left with the first strategy, not with a baseline.
                if learnt and len(strategies) > 1:
                    with suppress(TwinError):
                        trial.hand_over(learnt)

    def _try(self, trial: Trial, name: str) -> None:
        """Labels make the score, here and nowhere else. A session whose connection broke earns nothing."""
        request, classes, account = self.request, list(KINDS), self.accounts.setdefault(name, {})
        ends, seen = [time.perf_counter()], np.zeros((2, 3), int)

        def finished(sessions: list[Outcome]) -> None:
            rows = []
            for kind, action, admitted in sessions:
                reward = 0.0 if admitted is None else self.objective.reward(action, admitted, KINDS[kind].hostile)
                rows.append((classes.index(kind), action, reward))
                seen[int(KINDS[kind].hostile), 2 if admitted is None else int(admitted)] += 1
            shares: Any = seen / seen.sum(1, keepdims=True).clip(1)
            account.update(benign_served=shares[0, 1], hostile_stopped=shares[1, 0], broken=int(seen[:, 2].sum()))
            ends.append(time.perf_counter())
            kinds, actions, rewards = (np.array([column]) for column in zip(*rows, strict=True))
            self.add(name, "live", _outcomes(classes, kinds, actions, rewards), ends[-1] - ends[-2])
            request.progress(f"{name}, live", len(ends) - 1, request.live_episodes)

        account |= trial.play(request.seed, request.live_episodes, self.traffic.sessions, self.traffic.pace, finished)

    def _difference(self, played: Played) -> Interval | None:
        return None if (first := self.first(played.world)) is played else played.less(first)

    def setting(self) -> dict[str, object]:
        return {"corpus": self.corpus.source, "parameters": self.objective.model_dump()}

    def figures(self, played: Played) -> dict[str, object]:
        account, difference = self.accounts[played.name] if played.world == "live" else {}, self._difference(played)
        return account | {"difference": difference and difference.as_json(), "actions": by_class(played)}

    def cells(self, played: Played) -> dict[str, str | None]:
        difference = self._difference(played)
        shares = {action.removeprefix("let ").removesuffix(" check"): played[action].mean() for action in ACTIONS}
        if played.world == "live":
            account = self.accounts[played.name]
            shares |= {"benign in": account["benign_served"], "hostile out": account["hostile_stopped"]}
        means = {"reward": f"{played.mean():.3f}", "vs. first": f"{difference:.3f}" if difference else None}
        return means | {title: percent(share) for title, share in shares.items()}

    def remarks(self) -> Iterator[str]:
        source = self.corpus.source
        source = "new synthetic sessions" if source == "synthetic" else f"sessions drawn from {source}"
        yield f"Mean reward of a session, by its label, with 95% intervals over episodes of {source}."
        if self.live:
            yield "Benign in and hostile out are the shares of such sessions that reached the site, and that did not."
        for name, account in self.accounts.items():
            if (proxy := account.get("proxy")) and proxy["learnt"] and name not in _FIXED:
                yield (
                    f"{name}: the proxy learnt from {proxy['learnt']:,} sessions, in which it observed a reward of "
                    f"{proxy['observed_reward']:.3f}. A decision took {proxy['decision_ms']:.2f} ms (median)."
                )
            if account.get("broken") or account.get("incomplete"):
                yield (
                    f"{name}: {account['broken']} sessions broke off and earned nothing; "
                    f"{account.get('incomplete', 0)} steps were incomplete."
                )


def _outcomes(classes: Sequence[str], kinds: Ints, actions: Ints, rewards: Floats) -> Outcomes:
    """From arrays of [episode, session]."""
    counts, means = np.zeros((len(classes), len(ACTIONS)), int), rewards.mean(axis=1)
    np.add.at(counts, (kinds, actions), 1)
    shares = {name: (actions == action).mean(axis=1) for action, name in enumerate(ACTIONS)}
    steps = np.full(len(means), rewards.shape[1])
    return {"return": means, "reward": means, "steps": steps, "classes": classes, "counts": counts, **shares}


def by_class(played: Played) -> dict[str, list[int]]:
    """How often each class met each action."""
    counts = np.sum([part["counts"] for part in played.parts], axis=0)
    return {
        name: row for name, row in sorted(zip(played.parts[0]["classes"], counts.tolist(), strict=True)) if any(row)
    }
