"""The learners of the web defense, by their mistakes on one corpus."""

from collections.abc import Iterator

from learners.progress import Progress
from learners.web.strategy import Objective, Strategy
from twin.evaluation.intervals import interval
from twin.studies.common import BaseStudy, Summary, described, medians
from twin.training.common import Trained
from twin.training.web import OPTIONS, Plan, learn


class Study(BaseStudy[Trained[Strategy]]):
    problem = "web"
    header = ("mistakes", "regret", "median value", "median balls", "median seconds")

    def prepare(self) -> None:
        self.share_settings(list(OPTIONS), Plan, Objective)
        self.plan, self.objective = self.shared(Plan), self.shared(Objective)
        self.corpus = self.plan.load(self.input, self.objective)

    def train(self, method: str, seed: int, progress: Progress) -> Trained[Strategy]:
        start = Strategy(method=method, parameters=self.objective, learner=self.shared(OPTIONS[method]))
        return learn(start, self.corpus, self.plan.rounds, seed, progress)

    def setting(self) -> dict[str, object]:
        return {"parameters": self.objective.model_dump(), "corpus": self.corpus.source, "rounds": self.plan.rounds}

    def summary(self, runs: list[Trained[Strategy]]) -> Summary:
        each = [described(run, run.curve) for run in runs]
        means = {key: interval([run[key] for run in each]).as_json() for key in ("mistakes", "regret")}
        return (
            runs[0].strategy.learner.model_dump() | means | medians(each, "value", "balls", "seconds") | {"runs": each}
        )

    def cells(self, summary: Summary) -> list[str]:
        means = (f"{interval([run[key] for run in summary['runs']]):,.0f}" for key in ("mistakes", "regret"))
        return [*means, f"{summary['value']:.4f}", f"{summary['balls']:.0f}", f"{summary['seconds']:.2f}"]

    def remarks(self) -> Iterator[str]:
        yield f"Means with 95% intervals, of {self.plan.rounds:,} rounds on the corpus {self.corpus.source}."
        yield "A mistake is an action whose mean reward is below the best for that request; regret adds up by how much."
