"""Compiled code that works in arrays of records which its caller provides."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Records = NDArray[Any]
Record = Any


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """For code that allocates nothing: counting references to so many arrays would cost more than its work."""
    options: dict[str, Any] = {"cache": True, "error_model": "numpy", "nogil": True, "_nrt": False}
    compiled: Function = njit(**options)(function)
    return compiled


def records(whole: str, real: str = "") -> np.dtype[Any]:
    return np.dtype([(name, np.int64) for name in whole.split()] + [(name, float) for name in real.split()])
