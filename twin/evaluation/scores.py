"""A comparison in figures: as JSON, as a table, and episode by episode."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from learners.stopping.simulator import OUTCOME
from twin.evaluation.comparison import Comparison, Played
from twin.evaluation.intervals import Interval, interval
from twin.output import table

HEADER = ("strategy", "world", "episodes", "return", "regret", "intrusion steps", "false stops", "served")
CSV_HEADER = ("strategy", "world", "episode", *OUTCOME.names)  # type: ignore[misc]


@dataclass(frozen=True)
class Score:
    name: str
    world: str
    episodes: int
    seconds: float
    means: Mapping[str, Interval]
    totals: Mapping[str, int]
    behind_first: Interval | None
    """Its regret less the first contender's, episode by episode."""

    @property
    def served(self) -> float | None:
        # A request may be answered in the step after the one it began in.
        return min(self.totals["served"] / self.totals["requests"], 1) if self.totals["requests"] else None

    def as_json(self) -> dict[str, object]:
        return {
            **self.means["return"].as_json(),
            "episodes": self.episodes,
            "seconds": self.seconds,
            **{key: self.totals[key] for key in ("steps", "incomplete", "late", "cut")},
            **{key: self.means[key].as_json() for key in ("regret", "intrusion_steps", "false_stops")},
            "served": self.served,
            "behind_first": self.behind_first and self.behind_first.as_json(),
        }

    def cells(self) -> list[str]:
        served = "-" if self.served is None else f"{self.served:.1%}"
        return [self.name, self.world, f"{self.episodes:,}", *map(str, self.means.values()), served]


def scores(comparison: Comparison) -> list[Score]:
    found = []
    for name, world, played in _results(comparison):
        outcomes, behind = played.outcomes(), None
        first = getattr(comparison, world).get(comparison.contenders[0].name)
        if first and first is not played:
            reference = first.outcomes()["regret"][: len(outcomes)]
            behind = interval(outcomes["regret"][: len(reference)] - reference)
        means = {key: interval(outcomes[key]) for key in ("return", "regret", "intrusion_steps", "false_stops")}
        totals = {key: int(outcomes[key].sum()) for key in ("steps", "incomplete", "late", "cut", "requests", "served")}
        found.append(Score(name, world, len(outcomes), played.seconds, means, totals, behind))
    return found


def as_json(comparison: Comparison) -> dict[str, object]:
    """The first contender's figures, and everyone's under `strategies`. Live ones carry theirs as `simulated`."""
    entries: dict[str, dict[str, object]] = {}
    for score in scores(comparison):
        simulated = entries.get(score.name)
        entries[score.name] = {"strategy": score.name, "live": score.world == "live", **score.as_json()}
        if simulated:
            entries[score.name]["simulated"] = simulated
    run = {"seed": comparison.seed, "parameters": comparison.problem.model_dump()}
    strategies = list(entries.values())
    return strategies[0] | run | {"interrupted": comparison.interruption is not None, "strategies": strategies}


def as_text(comparison: Comparison) -> str:
    found = scores(comparison)
    return "\n".join([table(HEADER, [score.cells() for score in found]), *remarks(comparison, found)])


def remarks(comparison: Comparison, found: list[Score]) -> Iterator[str]:
    yield "Means with 95% intervals. Regret is how much more a clairvoyant defender earns on the same onset."
    for score in found:
        who = f"{score.name}, {score.world}"
        if score.behind_first and score.name != "clairvoyant":
            yield f"{who}: {score.behind_first} more regret than {comparison.contenders[0].name} on the same onsets."
        if count := score.totals["incomplete"]:
            yield f"{who}: {count} of {score.totals['steps']} steps were incomplete and gave no evidence."
        if count := score.totals["late"]:
            yield f"{who}: the clock waited for {count} of {score.totals['steps']} decisions."
        if count := score.totals["cut"]:
            yield f"{who}: {count} episodes were cut at {comparison.problem.horizon} steps, with stops left."
    if comparison.interruption:
        yield "Cut short: these are the episodes that had finished."


def csv_rows(comparison: Comparison) -> Iterator[tuple[object, ...]]:
    for name, world, played in _results(comparison):
        for index, outcome in enumerate(played.outcomes()):
            yield name, world, index, *outcome.item()


def _results(comparison: Comparison) -> Iterator[tuple[str, str, Played]]:
    for contender in comparison.contenders:
        for world in ("simulated", "live"):
            if played := getattr(comparison, world).get(contender.name):
                yield contender.name, world, played
