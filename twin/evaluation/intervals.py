"""Means with their 95% intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import stdtrit


@dataclass(frozen=True)
class Interval:
    mean: float
    margin: float | None
    """Half of the interval's width. One sample has none."""

    @property
    def ci95(self) -> list[float] | None:
        return None if self.margin is None else [self.mean - self.margin, self.mean + self.margin]

    def as_json(self) -> dict[str, object]:
        return {"mean": self.mean, "ci95": self.ci95}

    def __format__(self, spec: str) -> str:
        spec = spec or ".2f"
        return f"{self.mean:z{spec}}" + ("" if self.margin is None else f" ± {self.margin:{spec}}")

    def __str__(self) -> str:
        return format(self)


def interval(samples: ArrayLike) -> Interval:
    """Student's interval, for independent samples."""
    values = np.asarray(samples, float)
    if len(values) == 1:
        return Interval(float(values[0]), None)
    error = values.std(ddof=1) / np.sqrt(len(values))
    return Interval(float(values.mean()), float(stdtrit(len(values) - 1, 0.975) * error))
