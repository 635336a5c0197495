"""What links do to real packets: in a twin, and with netem under user-mode-linux, whatever this kernel has."""

import platform

import pytest

from benchmarks.shaping import TRIALS, in_twin, live_twin, output, under_uml
from tests.live.lab import fresh_name
from twin.errors import TwinError

pytestmark = pytest.mark.alone
# Wide enough for a busy machine. Chance alone stays four deviations inside those of loss and bursts.
TOLERANCES = {"rate": 0.2, "delay": 0.25, "jitter": 0.3, "loss": 0.15, "burst": 0.25, "arrived": 0.25}


@pytest.fixture(scope="module")
def twin(engine):
    with live_twin(fresh_name()) as running:
        yield running


@pytest.fixture(scope="module")
def uml(engine, node_image):
    if platform.machine() != "x86_64":
        pytest.skip("Debian has user-mode-linux only for x86")
    return under_uml(engine, node_image, fresh_name())


def check(trial, found):
    assert found[trial.figure] == pytest.approx(trial.configured, rel=TOLERANCES[trial.figure]), found
    if not trial.configured:
        assert found["in flight"] > 1000, "too few packets were on their way to fill netem's usual queue"


@pytest.mark.parametrize("name", TRIALS)
def test_with_netem(uml, name):
    assert uml["figures"][name]["shaper"] == "netem"
    check(TRIALS[name], uml["figures"][name])


def test_each_setting_that_netem_does_not_hold_is_reported(uml):
    settings = {"rate", "queue", "delay", "jitter", "loss", "burst_loss", "burst_start", "burst_end"}
    assert uml["complaints"].keys() == settings
    assert uml["complaints"]["delay"] == "link1: the kernel holds a delay of 0.02, not 0.04"


@pytest.mark.parametrize("name", TRIALS)
def test_in_a_twin(twin, name):
    check(TRIALS[name], in_twin(twin, TRIALS[name]))


@pytest.mark.parametrize("name", ["rate, 10 Mbit/s", "delay, 100 ms"])
def test_the_other_direction_is_shaped_too(twin, name):
    check(TRIALS[name], in_twin(twin, TRIALS[name], inward=True))


def test_a_rate_that_the_kernel_does_not_hold_is_reported(twin):
    script = "from twin.agent.shaping import *; read_back({'link1': Shaping(rate=2e7, queue=1000)})"
    with pytest.raises(TwinError, match=r"link1: the kernel holds a rate of 1e\+07, not 2e\+07"):
        output(twin, "slow", "python", "-c", script)
