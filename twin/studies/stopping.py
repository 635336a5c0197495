"""The methods for the stopping problem, against the optimum."""

from collections.abc import Iterator

from learners.progress import Progress
from learners.stopping.baselines import BASELINES
from learners.stopping.exact import solve
from learners.stopping.problem import Problem
from learners.stopping.strategy import Strategy
from twin.studies.common import BaseStudy, Summary, described, medians
from twin.training.common import Trained, read_model
from twin.training.stopping import OPTIONS, learn


class Study(BaseStudy[Trained[Strategy]]):
    problem = "stopping"
    header = ("median value", "median shortfall", "worst shortfall", "median seconds")
    deterministic = ("exact", *BASELINES)

    def prepare(self) -> None:
        self.model = read_model(self.input)
        self.share_settings([method for method in OPTIONS if method not in ("bo", "ppo", "randomised")], Problem)
        self.parameters = self.shared(Problem)
        self.optimum = solve(self.model, self.parameters)

    def train(self, method: str, seed: int, progress: Progress) -> Trained[Strategy]:
        return learn(self.model, method, self.own[method], seed, progress)

    def shortfall(self, value: float) -> float:
        """How far a value is below the upper bound on the optimum, as a share of it."""
        return (self.optimum.upper - value) / (abs(self.optimum.upper) or 1)

    def setting(self) -> dict[str, object]:
        return {"lower": self.optimum.lower, "upper": self.optimum.upper, "parameters": self.parameters.model_dump()}

    def summary(self, runs: list[Trained[Strategy]]) -> Summary:
        each = [described(run, [[point.steps, point.value] for point in run.curve]) for run in runs]
        middle, worst = medians(each, "value", "seconds"), min(run["value"] for run in each)
        shortfalls = {"median": self.shortfall(middle["value"]), "worst": self.shortfall(worst)}
        return middle | {"shortfall": shortfalls, "runs": each}

    def cells(self, summary: Summary) -> list[str]:
        shortfalls = (f"{share:z.2%}" for share in summary["shortfall"].values())
        return [f"{summary['value']:.2f}", *shortfalls, f"{summary['seconds']:.2f}"]

    def remarks(self) -> Iterator[str]:
        yield f"The optimum is between {self.optimum.lower:.4f} and {self.optimum.upper:.4f}."
        yield "All values but the exact solver's are simulated, so a shortfall can come out just below zero."
