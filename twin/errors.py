"""The two kinds of failure that a user is told about without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class TwinError(Exception):
    """The work could not be done. The message names the cause."""

    exit_status = 1


class InputError(TwinError, ValueError):
    """The user's input is wrong. The message names the file, the place and the cause."""

    exit_status = 2


@contextmanager
def naming(source: object) -> Iterator[None]:
    """The mathematics refuses with a ValueError. This tells the user which of their inputs it was about."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
