import json
import os
import subprocess
import sys

from twin.shipped import ROOT


def test_the_generated_modules_match_the_protos(tmp_path):
    subprocess.run(["make", "--quiet", "protos", f"PROTO_OUT={tmp_path}"], cwd=ROOT, check=True)
    generated = {path.relative_to(tmp_path): path.read_text() for path in tmp_path.rglob("*.py*")}
    assert len(generated) == 10
    assert generated == {path: (ROOT / path).read_text() for path in generated}


def without_docker(*words, cwd):
    environment = os.environ | {"DOCKER_HOST": "unix:///nowhere"}
    return subprocess.run(
        [sys.executable, "-m", "twin", *words], cwd=cwd, env=environment, capture_output=True, text=True
    )


def test_without_docker_the_demo_uses_the_recorded_run_and_says_so(tmp_path):
    done = without_docker("demo", "--json", cwd=tmp_path)
    outcome = json.loads(done.stdout)
    assert outcome["live"] is False
    assert "simulated" not in outcome
    for text in (done.stderr, (tmp_path / outcome["report"]).read_text()):
        assert "Nothing was live" in text
        assert "Install and start Docker" in text


def test_without_docker_check_advises_and_up_explains(tmp_path):
    found = json.loads(without_docker("check", "--json", cwd=tmp_path).stdout)
    assert (found["live"], found["engine"]) == (False, None)
    assert "Install and start Docker" in found["advice"][-1]
    done = without_docker("up", "small", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith("twin: no Docker engine answers")
