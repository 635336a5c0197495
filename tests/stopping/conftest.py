import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from learners.observations import ObservationModel
from twin.cli import app
from twin.files import read_json

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def beta():
    return read_json(ROOT / "tests/data/beta_binomial.json", ObservationModel)


@pytest.fixture(scope="session")
def kth():
    path = ROOT.parent / "shared/data/models/kth_snort.json"
    if not path.exists():
        pytest.skip("../shared is absent")
    return read_json(path, ObservationModel)


@pytest.fixture(scope="session")
def layered():
    """Not TP2, with bins that one state or both rule out, and other traffic at each level of response."""
    first = {"quiet": [0.5, 0.1, 0.4, 0, 0], "intrusion": [0.3, 0.5, 0.1, 0.1, 0]}
    second = {"quiet": [0.8, 0.1, 0.05, 0.05, 0], "intrusion": [0.2, 0, 0.4, 0.4, 0]}
    levels = [{"level": 0, **first}, {"level": 3, **second}]
    return ObservationModel(format=1, edges=[0, 1, 4, 9, 20], responses=6, levels=levels, **first)


@pytest.fixture
def twin(tmp_path, monkeypatch, layered):
    """Runs the command in a folder that holds model.json, and returns its JSON."""
    monkeypatch.chdir(tmp_path)
    Path("model.json").write_text(layered.model_dump_json())

    def run(line, *more):
        result = CliRunner().invoke(app, [*line.split(), *map(str, more), "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run


_TRAINED = {}


@pytest.fixture
def once(twin):
    """`twin` for a training that ends with `-o FILE`, whose inputs are the same in every test. It is done only once."""

    def run(line):
        output = Path(line.split()[-1])
        if line not in _TRAINED:
            _TRAINED[line] = twin(line), output.read_bytes()
        output.write_bytes(_TRAINED[line][1])
        return _TRAINED[line][0]

    return run
