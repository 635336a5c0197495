import pytest

from learners.game.exact import solve
from learners.game.model import Arena, Game
from tests.stopping.conftest import beta, kth, layered, once, twin  # noqa: F401


@pytest.fixture(scope="session")
def arena(layered):  # noqa: F811
    return Arena(Game(stops=3, gamma=0.95), layered)


@pytest.fixture(scope="session")
def pair(arena):
    return solve(arena)


@pytest.fixture(scope="session")
def assert_mean():
    def check(samples, expected):
        assert abs(samples.mean() - expected) <= 4 * samples.std() / len(samples) ** 0.5 + 1e-6

    return check
