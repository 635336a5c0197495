"""With `-n 2 --dist loadgroup` the tests run in two lanes, since most of their time is spent waiting."""

import fcntl
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.live.lab import LAB, Lab, running
from twin.engine import images, objects, probe
from twin.engine.connection import CannotRun
from twin.engine.private import ensure_engine

# These need every short step complete. The two largest groups start first, so they run beside the light tests of `lab`.
_STRICT = ("test_faults", "test_loop", "test_mtd")


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: needs all the cores, so no other live test runs meanwhile")


def pytest_itemcollected(item):
    item.add_marker("live")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("live"):
            module = "strict" if item.path.stem in _STRICT else item.path.stem
            item.add_marker(pytest.mark.xdist_group("lab" if "shared_lab" in item.fixturenames else module))


@contextmanager
def _locked(name, exclusive):
    with Path(tempfile.gettempdir(), f"twin-tests-{os.getuid()}.{name}").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if not item.get_closest_marker("live"):
        return (yield)
    with _locked("cores", exclusive=item.get_closest_marker("alone")):
        return (yield)


@pytest.fixture(scope="session", autouse=True)
def engine():
    try:
        with _locked("engine", exclusive=True), objects.docker_errors():
            found = ensure_engine(print)
            probe.require(probe.probe(found, images.ensure_images(found, print)["node"]))
    except CannotRun as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no twin can run here: {error}")
    return found


@pytest.fixture(scope="session")
def node_image(engine):
    return images.image_names()["node"]


@pytest.fixture(scope="session")
def shared_lab(engine):
    with running(LAB) as lab:
        yield lab


@pytest.fixture
def lab(shared_lab) -> Lab:
    """A twin with one of everything and no clients to speak of, reset for each test."""
    shared_lab.twin.act("reset")
    return shared_lab
