"""`twin evaluate` for the web defense. All strategies meet the same sessions, and keep learning as they go."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from learners.arrays import Ints
from learners.observations import Record
from learners.web.cmabfas import CHEAP, STRICT, THROUGH
from learners.web.corpus import Corpus
from learners.web.simulator import Simulator
from learners.web.strategy import Objective, Strategy
from learners.web.table import MEMORY, Table
from twin.errors import InputError, TwinError
from twin.evaluation.common import Evaluated, Request
from twin.files import write_csv
from twin.output import table
from twin.training.common import apply_settings, read_strategy
from twin.web.corpora import MAX_SESSIONS, Classes, read_corpus, synthetic
from twin.web.generator import KINDS, episode_visits
from twin.web.scores import CSV_HEADER, HEADER, Score

if TYPE_CHECKING:
    from twin.web.trial import Outcome, Trial

_FIXED = {"never": THROUGH, "cheap": CHEAP, "always": STRICT}
_SIMULATED_EPISODES = 200


class Traffic(Record):
    sessions: int = Field(100, ge=1, le=1000, description="In an episode")
    pace: float = Field(100, ge=1, le=1000, description="Live sessions a second")
    classes: Path | None = None


def evaluate(request: Request) -> Evaluated:
    if request.attacker or (request.live or {}).get("campaign"):
        raise InputError("--attacker and --campaign do not apply to the web defense: its hostile sessions are scripted")
    if request.live and request.model:
        raise InputError("--model does not go with --live here: the twin's sessions are the synthetic ones")
    traffic, strategies = apply_settings(request.settings, Traffic), _strategies(request)
    first = next(strategy for name, strategy in strategies.items() if Path(name).is_file())
    corpus, episodes = _sessions(request, traffic, first)
    scores = [_simulate(name, strategy, corpus, episodes, request) for name, strategy in strategies.items()]
    interruption = None
    if request.live:
        try:
            _play_live(strategies, first.parameters, traffic, request, scores)
        except (KeyboardInterrupt, TwinError) as error:
            scores, interruption = [score for score in scores if score.rewards], error
            if len(scores) == len(strategies):
                raise
    scores.sort(key=lambda score: list(strategies).index(score.name))

    cells, remarks = [score.cells(scores) for score in scores], list(_remarks(corpus, scores, interruption))
    if request.csv:
        write_csv(request.csv, CSV_HEADER, (row for score in scores for row in score.csv_rows()))
    if request.report:
        from twin.reports.web import write_scores

        write_scores(request.report, first.parameters, scores, remarks)
    entries = []
    for name in strategies:
        worlds = {score.world: score.as_json(scores) for score in scores if score.name == name}
        entries.append({"strategy": name} | (worlds.pop("live") | worlds if "live" in worlds else worlds["simulated"]))
    run = {"seed": request.seed, "corpus": corpus.source, "parameters": first.parameters.model_dump()}
    data = entries[0] | run | {"interrupted": interruption is not None, "strategies": entries}
    columns = len(HEADER) - (0 if request.live else 2)
    text = table(HEADER[:columns], (row[:columns] for row in cells))
    return Evaluated(data, "\n".join([text, *remarks]), interruption)


def _strategies(request: Request) -> dict[str, Strategy]:
    files = {name: read_strategy(Path(name)) for name in request.strategies if Path(name).is_file()}
    first, found = next(iter(files.values())), {}
    assert isinstance(first, Strategy)
    baselines = {name: Strategy.fixed(action, first.parameters) for name, action in _FIXED.items()}
    baselines["untrained"] = first.model_copy(update={"cover": None})
    for name in request.strategies:
        if not isinstance(strategy := files.get(name) or baselines.get(name), Strategy):
            raise InputError(f"{name}: not a file of the web defense, and none of the baselines {', '.join(baselines)}")
        found[name] = strategy
    return found


def _sessions(request: Request, traffic: Traffic, first: Strategy) -> tuple[Corpus, Ints]:
    """The corpus, and the sessions of each episode. Synthetic ones are all new, and the same as live."""
    episodes = request.live_episodes or request.episodes or _SIMULATED_EPISODES
    if episodes * traffic.sessions > MAX_SESSIONS:
        raise InputError(f"--episodes {episodes}: more sessions than the limit of {MAX_SESSIONS:,}")
    if traffic.classes and not request.model:
        raise InputError("--set classes: only for a corpus file, given as --model")
    if request.model:
        corpus = read_corpus(request.model, Classes(first.parameters, traffic.classes))
    elif first.sample and not request.live:
        corpus = Corpus.of(first.sample)
    else:
        visits = (episode_visits(traffic.sessions, request.seed, episode) for episode in range(episodes))
        corpus = synthetic(chain.from_iterable(visits), first.parameters)
        return corpus, np.arange(len(corpus)).reshape(episodes, -1)
    return corpus, np.random.default_rng([request.seed, 1]).integers(len(corpus), size=(episodes, traffic.sessions))


def _simulate(name: str, strategy: Strategy, corpus: Corpus, episodes: Ints, request: Request) -> Score:
    """A session counts with its class's mean reward, so only the learner meets the luck of the draw."""
    began, score = time.perf_counter(), Score(name, "simulated", corpus.names)
    simulator, rng = Simulator(Table(strategy, MEMORY), corpus), np.random.default_rng(request.seed)
    for done, sessions in enumerate(episodes, 1):
        kinds, actions = corpus.kind[sessions], simulator.play(sessions, rng)
        score.add(kinds, actions, corpus.rewards[kinds, actions])
        request.progress(f"simulating {name}", done, len(episodes))
    score.seconds = time.perf_counter() - began
    return score


def _play_live(
    strategies: dict[str, Strategy], objective: Objective, traffic: Traffic, request: Request, scores: list[Score]
) -> None:
    from twin.web.trial import Trial

    with request.sessions() as (session,):
        trial, learnt = Trial(session), None
        try:
            for name, strategy in strategies.items():
                scores.append(Score(name, "live", list(KINDS)))
                trial.hand_over(strategy)
                _play(trial, scores[-1], objective, traffic, request)
                learnt = learnt or Strategy.model_validate(trial.ask("strategy"))
        finally:
            # The proxy is left with the first strategy, not with a baseline.
            if learnt and len(strategies) > 1:
                with suppress(TwinError):
                    trial.hand_over(learnt)


def _play(trial: "Trial", score: Score, objective: Objective, traffic: Traffic, request: Request) -> None:
    """Labels make the score, here and nowhere else. A session whose connection broke earns nothing."""
    began, seen = time.perf_counter(), np.zeros((2, 3), int)

    def finished(outcomes: "list[Outcome]") -> None:
        rewards = []
        for kind, action, admitted in outcomes:
            rewards.append(0.0 if admitted is None else objective.reward(action, admitted, KINDS[kind].hostile))
            seen[int(KINDS[kind].hostile), 2 if admitted is None else int(admitted)] += 1
        kinds, actions, _ = zip(*outcomes, strict=True)
        score.add(np.array([score.classes.index(kind) for kind in kinds]), np.array(actions), np.array(rewards))
        shares: Any = seen / seen.sum(1, keepdims=True).clip(1)
        score.extra |= {"benign_served": shares[0, 1], "hostile_stopped": shares[1, 0], "broken": int(seen[:, 2].sum())}
        score.seconds = time.perf_counter() - began
        request.progress(f"{score.name}, live", len(score.rewards), request.live_episodes)

    account = trial.play(request.seed, request.live_episodes, traffic.sessions, traffic.pace, finished)
    score.extra |= account


def _remarks(corpus: Corpus, scores: list[Score], interruption: BaseException | None) -> Iterator[str]:
    source = "new synthetic sessions" if corpus.source == "synthetic" else f"sessions drawn from {corpus.source}"
    yield f"Mean reward of a session, by its label, with 95% intervals over episodes of {source}."
    if any(score.world == "live" for score in scores):
        yield "Benign in and hostile out are the shares of such sessions that reached the site, and that did not."
    for score in scores:
        if (proxy := score.extra.get("proxy")) and proxy["learnt"] and score.name not in _FIXED:
            yield (
                f"{score.name}: the proxy learnt from {proxy['learnt']:,} sessions, in which it observed a reward of "
                f"{proxy['observed_reward']:.3f}. A decision took {proxy['decision_ms']:.2f} ms (median)."
            )
        if score.extra.get("broken") or score.extra.get("incomplete"):
            yield (
                f"{score.name}: {score.extra['broken']} sessions broke off and earned nothing; "
                f"{score.extra.get('incomplete', 0)} steps were incomplete."
            )
    if interruption:
        yield "Cut short: these are the episodes that had finished."
