"""The methods for the game, by their true exploitability."""

from collections.abc import Iterator

from learners.game.model import Game
from learners.game.strategy import Strategy
from learners.progress import Progress
from twin.studies.common import BaseStudy, Summary, described, medians
from twin.training.common import Trained, read_model
from twin.training.game import learn


class Study(BaseStudy[Trained[Strategy]]):
    problem = "game"
    header = ("median guarantee", "median exploitability", "worst exploitability", "median seconds")
    deterministic = ("exact",)

    def prepare(self) -> None:
        self.model = read_model(self.input)
        self.share_settings(["exact", "tfp"], Game)
        self.game = self.shared(Game)

    def train(self, method: str, seed: int, progress: Progress) -> Trained[Strategy]:
        return learn(self.model, method, self.own[method], seed, progress)

    def setting(self) -> dict[str, object]:
        return {"parameters": self.game.model_dump()}

    def summary(self, runs: list[Trained[Strategy]]) -> Summary:
        each = [described(run, [[at.steps, at.bounds.lower, at.bounds.upper] for at in run.curve]) for run in runs]
        worst = max(run["exploitability"] for run in each)
        return medians(each, "value", "exploitability", "seconds") | {"worst_exploitability": worst, "runs": each}

    def cells(self, summary: Summary) -> list[str]:
        figures = (f"{summary[key]:z.4f}" for key in ("value", "exploitability", "worst_exploitability"))
        return [*figures, f"{summary['seconds']:.2f}"]

    def remarks(self) -> Iterator[str]:
        yield "Guarantees and exploitabilities come from exact best responses. An equilibrium's exploitability is 0."
