"""`twin train web`: CMABFAS, and fixed clusters with UCB."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import Field

from learners.observations import Record
from learners.progress import Progress, unwatched
from learners.web.corpus import Corpus
from learners.web.simulator import Simulator, shortfalls
from learners.web.strategy import Clusters, Cmabfas, Objective, Strategy
from learners.web.table import Table
from twin.errors import InputError
from twin.training.common import Request, Trained, apply_settings
from twin.web.corpora import MAX_SESSIONS, Classes, read_corpus, synthetic
from twin.web.generator import visits

__all__ = ["OPTIONS", "Plan", "Strategy", "learn", "train"]

OPTIONS: dict[str, type[Cmabfas | Clusters]] = {"cmabfas": Cmabfas, "clusters": Clusters}
_BATCH = 50_000


class Plan(Record):
    rounds: int = Field(10**6, ge=1, le=10**10)
    sessions: int = Field(1126, ge=1, le=MAX_SESSIONS, description="The size of the synthetic corpus")
    corpus: int = Field(2, description="Its seed. The learners' defaults were tuned on 1")
    classes: Path | None = None

    def load(self, path: Path | None, objective: Objective) -> Corpus:
        if misplaced := sorted(self.model_fields_set & ({"sessions", "corpus"} if path else {"classes"})):
            raise InputError(f"--set {misplaced[0]}: only for {'the synthetic corpus' if path else 'a corpus file'}")
        if path:
            return read_corpus(path, Classes(objective, self.classes))
        return synthetic(visits(self.sessions, self.corpus), objective)


class Checkpoint(NamedTuple):
    steps: int
    mistakes: int
    value: float
    """The best mean reward, less what the rounds since the last checkpoint fell short by."""


def train(request: Request) -> Trained[Strategy]:
    kind, settings = OPTIONS[request.method], request.settings
    plan, objective = apply_settings(settings, Plan, Objective, kind), apply_settings(settings, Objective, Plan, kind)
    learner, corpus = apply_settings(settings, kind, Plan, Objective), plan.load(request.input, objective)
    untrained = Strategy(
        method=request.method,
        settings=plan.model_dump(mode="json", exclude={"sessions", "corpus"} if request.input else {"classes"}),
        parameters=objective,
        learner=learner,
        sample=corpus.sample(request.seed) if request.input else None,
    )
    return learn(untrained, corpus, plan.rounds, request.seed, request.progress)


def learn(
    start: Strategy, corpus: Corpus, rounds: int, seed: int = 0, progress: Progress = unwatched
) -> Trained[Strategy]:
    """Each round draws a session at random. With one seed, all learners meet the same sessions and luck."""
    rng, table, short = np.random.default_rng(seed), Table(start), shortfalls(corpus)
    simulator, means = Simulator(table, corpus), corpus.means()[corpus.context]
    upper = float(means.max(1).mean())
    simulator.play(np.zeros(0, np.int64), rng)  # Loading compiled code is not solving.
    started, interrupted = time.perf_counter(), False
    done, mistakes, regret, curve = 0, 0, 0.0, []
    try:
        while done < rounds:
            sessions = rng.integers(len(corpus), size=min(max(done // 4, 10), _BATCH, rounds - done))
            lost = short[corpus.context[sessions], simulator.play(sessions, rng)]
            done, mistakes, regret = done + len(lost), mistakes + int(np.count_nonzero(lost)), regret + lost.sum()
            curve.append(Checkpoint(done, mistakes, upper - float(lost.mean())))
            progress(done, rounds)
    except KeyboardInterrupt:
        interrupted = True
    seconds = time.perf_counter() - started
    value = float(means[np.arange(len(corpus)), simulator.policy()[corpus.context]].mean())
    summary = {
        "corpus": corpus.source,
        "sessions": len(corpus),
        "classes": len(corpus.names),
        "rounds": done,
        "mistakes": mistakes,
        "regret": float(regret),
        "balls": table.size,
        "value": value,
        "upper": upper,
        "seconds": seconds,
    }
    learnt = {"seed": seed, "value": value, "upper": upper, "cover": table.cover()}
    return Trained(start.model_copy(update=learnt), summary, interrupted, curve)
