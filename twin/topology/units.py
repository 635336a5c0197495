"""Quantities that must be written with a unit. Each is held as a float in its base unit."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

_NUMBER = r"((?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?) ?"
_BITS = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "m": 1e6, "G": 1e9, "g": 1e9}
_RATES = {prefix + unit: size for prefix, size in _BITS.items() for unit in ("bit", "bit/s")}
_RATES |= {"kbps": 1e3, "Kbps": 1e3, "Mbps": 1e6, "Gbps": 1e9}
_DURATIONS = {"s": 1, "ms": 1e-3, "us": 1e-6, "min": 60, "h": 3600}
_SIZES = {"B": 1, "MB": 1e6, "GB": 1e9, "MiB": 2**20, "GiB": 2**30}


def _parser(units: dict[str, float], example: str, least: str, most: str) -> Callable[[object], float]:
    def read(text: object) -> float:
        found = re.fullmatch(_NUMBER + "(.+)", str(text).strip(), re.DOTALL)
        if not found or found[2] not in units:
            raise ValueError(f"{text!r} needs a number and a unit, as in {example}")
        return float(f"{float(found[1]) * units[found[2]]:.12g}")

    def parse(text: object) -> float:
        if not read(least) <= (value := read(text)) <= read(most):
            raise ValueError(f"{text} is outside {least} to {most}")
        return value

    return parse


class _Quantity:
    """The annotations that make pydantic read, write and describe one kind of quantity."""

    def __init__(self, units: dict[str, float], example: str, least: str, most: str) -> None:
        unit, size = next(iter(units.items()))
        self.parse = _parser(units, example, least, most)
        self.read = BeforeValidator(self.parse)
        self.write = PlainSerializer(lambda value: f"{value / size:.12g}{unit}")
        self.schema = WithJsonSchema({"type": "string", "pattern": f"^{_NUMBER}({'|'.join(units)})$"})


_rate = _Quantity(_RATES, "100Mbit/s", "8kbit/s", "10Gbit/s")
_delay = _Quantity(_DURATIONS, "20ms", "0s", "2s")
_duration = _Quantity(_DURATIONS, "0.5s, 200ms or 2min", "50ms", "1h")
# A response may wait for a service twice, before and after a repair, and its call has ten minutes.
_startup = _Quantity(_DURATIONS, "90s or 2min", "1s", "4min")
_share = _Quantity({"%": 0.01}, "0.1%", "0%", "100%")
_frequency = _Quantity({"/s": 1, "/min": 1 / 60, "/h": 1 / 3600}, "3/s or 10/min", "1/h", "200/s")
_memory = _Quantity(_SIZES, "256MiB", "128MiB", "1024GiB")

Rate = Annotated[float, _rate.read, _rate.write, _rate.schema]
Delay = Annotated[float, _delay.read, _delay.write, _delay.schema]
Duration = Annotated[float, _duration.read, _duration.write, _duration.schema]
Startup = Annotated[float, _startup.read, _startup.write, _startup.schema]
Share = Annotated[float, _share.read, _share.write, _share.schema]
Frequency = Annotated[float, _frequency.read, _frequency.write, _frequency.schema]
Memory = Annotated[float, _memory.read, _memory.write, _memory.schema]
parse_duration = _duration.parse


def written(default: str, description: str, exclude_if: Callable[[float], bool] | None = None) -> Any:
    """A field whose default is given as a user would write it."""
    return Field(default, description=description, exclude_if=exclude_if)
