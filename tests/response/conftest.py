import pytest

from learners.response.dfsp import Method
from learners.response.rules import Decomposition
from tests.game.conftest import assert_mean  # noqa: F401
from tests.response.games import SHARP, tree
from tests.stopping.conftest import layered, once, twin  # noqa: F401


@pytest.fixture(scope="session")
def solved():
    """Two leaves in zones that differ, which have three places to be."""
    return Method(grid=13, rounds=24).solve(Decomposition(tree(None, None, sensor=SHARP, exposures=(2, 1, 0.5))))
