"""The observation model f(o | s): what the sensors report when quiet and under intrusion. This is the model file."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, NonNegativeInt, model_validator

from learners.alert_filter import AlertFilter
from learners.arrays import Floats
from learners.world import Reading, responses_in_force

MAX_BINS = 100_000
MAX_ALERTS = 2**53
MAX_REGIMES = 8


def _adds_up(shares: list[float]) -> list[float]:
    # Loose enough for 0.33, 0.33, 0.33; `tables` removes the rest.
    if abs(sum(shares) - 1) > 0.0101:
        raise ValueError(f"the probabilities add up to {sum(shares):.6g}, not 1")
    return shares


Distribution = Annotated[
    list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=1, max_length=MAX_BINS), AfterValidator(_adds_up)
]


class Record(BaseModel):
    """A part of a stored file. A misspelt key is an error, not a silent default."""

    # A default such as 1 has to become a float too, or compiled code would be compiled once more for it.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)


class Counts(Record):
    quiet: NonNegativeInt
    intrusion: NonNegativeInt


class Means(Record):
    quiet: float
    intrusion: float


class Level(Record):
    """The distributions while `level` of the topology's responses are in force."""

    level: NonNegativeInt
    quiet: Distribution
    intrusion: Distribution
    steps: Counts | None = None


class Distributions(Record):
    quiet: Distribution
    intrusion: Distribution
    levels: list[Level] = []

    def lists(self, place: str) -> Iterator[tuple[str, list[float]]]:
        parts: dict[str, Level | Self] = {f"{place}levels.{n}.": level for n, level in enumerate(self.levels)}
        for name, part in {place: self, **parts}.items():
            yield from ((f"{name}quiet", part.quiet), (f"{name}intrusion", part.intrusion))

    def at_levels(self, wanted: Sequence[int]) -> Floats:
        """f(o | s) as [wanted level, s, bin], each from the nearest level that was measured."""
        nearest = (min(self.levels, key=lambda own: (abs(own.level - n), own.level), default=self) for n in wanted)
        tables = np.array([(level.quiet, level.intrusion) for level in nearest])
        tables /= tables.sum(axis=2, keepdims=True)
        return tables


class Regime(Distributions):
    """A hidden condition of the traffic, with distributions of its own."""

    share: float = Field(ge=0, le=1, description="The chance that an episode starts in it")
    moves: Distribution = Field(description="The chance of each regime in the next step")


class Fit(Distributions):
    """With regimes, its own distributions are their average, for whatever takes steps to be independent."""

    regimes: list[Regime] = Field([], max_length=MAX_REGIMES)

    @model_validator(mode="after")
    def _closed_chain(self) -> Self:
        if any(len(regime.moves) != len(self.regimes) for regime in self.regimes):
            raise ValueError(f"each regime's moves needs {len(self.regimes)} entries, one per regime")
        if self.regimes and abs((total := sum(regime.share for regime in self.regimes)) - 1) > 0.0101:
            raise ValueError(f"the regimes' shares add up to {total:.6g}, not 1")
        return self

    def chain(self) -> Floats | None:
        """The regimes' moves and then their shares, or None if steps are independent."""
        if not self.regimes:
            return None
        rows = np.array([*(regime.moves for regime in self.regimes), [regime.share for regime in self.regimes]])
        return np.asarray(rows / rows.sum(axis=1, keepdims=True))


class Added(Record):
    """What an intrusion was assumed to add to a step."""

    mean: float
    variance: float
    run: str | None = Field(None, description="Where that was measured, if it was not stated")


class Origin(Record):
    """What a model was fitted to, and how."""

    sources: list[str]
    steps: Counts
    mean: Means = Field(description="Mean weighted alerts per step, before binning")
    incomplete: NonNegativeInt = Field(0, description="Steps that were left out")
    seeds: list[int] = []
    ids: str | None = None
    campaign: dict[str, JsonValue] | None = None
    topology: dict[str, JsonValue] | None = None
    labels: Literal["given", "guessed", "added"] = "given"
    added: Added | None = None
    node: str | None = Field(None, description="If set, the intrusion is that this node is compromised")
    seed: int | None = Field(None, description="Of the fit")
    estimator: str | None = None
    held_out: dict[str, float] = Field({}, description="Each candidate's log likelihood per held-out step")
    evidence: float | None = Field(None, description="That intrusion steps differ from quiet ones, in nats")
    separable: bool = Field(True, description="False if the data could not tell intrusion from quiet")


class ObservationModel(Fit):
    format: Literal[1]
    edges: list[Annotated[int, Field(ge=0, le=MAX_ALERTS)]] | None = Field(
        None, description="The bins' lower ends, by default 0, 1, 2, ...; the last bin is open"
    )
    responses: int | None = Field(None, gt=0, description="Length of the topology's list of responses")
    step_seconds: float | None = Field(None, gt=0)
    features: dict[str, Annotated[float, Field(ge=0, le=1e6)]] | None = Field(
        None, description="Weights. Their sum over a step's features is binned, in place of the weighted alerts"
    )
    filter: AlertFilter | None = None
    origin: Origin | None = None
    resamples: list[Fit] = Field([], max_length=100, description="The same fit to resampled data")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        parts: dict[str, Distributions] = {}
        fits: dict[str, Fit] = {f"resamples.{n}.": fit for n, fit in enumerate(self.resamples)}
        for place, fit in (fits | {"": self}).items():
            parts |= {place: fit, **{f"{place}regimes.{n}.": regime for n, regime in enumerate(fit.regimes)}}
        for place, part in parts.items():
            for name, values in [("edges", self.lower_ends if self.edges is None else self.edges), *part.lists(place)]:
                if len(values) != self.bins:
                    raise ValueError(f"{name} has {len(values)} entries, but quiet has {self.bins}")
            if part.levels and self.responses is None:
                raise ValueError(f"{place}levels needs responses, the length of the topology's list of responses")
            if len({level.level for level in part.levels}) < len(part.levels):
                raise ValueError(f"{place}levels lists a level twice")
        if self.lower_ends[0] != 0 or any(low >= high for low, high in pairwise(self.lower_ends)):
            raise ValueError("edges must start at 0 and rise")
        return self

    @property
    def bins(self) -> int:
        return len(self.quiet)

    @property
    def lower_ends(self) -> Sequence[int]:
        return self.edges or range(self.bins)

    def bin(self, alerts: float) -> int:
        return bisect_right(self.edges, alerts) - 1 if self.edges else min(int(alerts), len(self.quiet) - 1)

    def observed(self, reading: Reading) -> int:
        """The number that is binned. A reading without features, such as a simulated one, is that number already."""
        if self.features is None or reading.features is None:
            return reading.alerts
        return round(sum(weight * reading.features.get(name, 0) for name, weight in self.features.items()))

    def tables(self, stops: int) -> Floats:
        """f(o | s) as [stops left, s, bin]. The observation after a stop is drawn under the new stops left."""
        return self.at_levels(self._in_force(stops))

    def regime_tables(self, stops: int) -> Floats:
        """f(o | s, regime) as [stops left * regimes + regime, s, bin]. Without regimes these are `tables`."""
        return self.regimes_at_levels(self._in_force(stops))

    def regimes_at_levels(self, wanted: Sequence[int]) -> Floats:
        parts: Sequence[Distributions] = self.regimes or [self]
        return np.stack([part.at_levels(wanted) for part in parts], axis=1).reshape(-1, 2, self.bins)

    def resampled(self) -> list[Self]:
        return [self.model_copy(update={**dict(fit), "resamples": []}) for fit in self.resamples]

    def _in_force(self, stops: int) -> list[int]:
        return [responses_in_force(stops_left, stops, self.responses or 1) for stops_left in range(stops + 1)]
