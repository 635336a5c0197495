"""Follows a page as a reader would: saves its files, and runs its commands and programs in the current folder.

One rule changes a command: it gets the options of SMALLEST for its verb, which replace the page's own sizes. A command
whose comment is `# fails` must fail. One that runs until Ctrl-C gets that after its first line of output.
"""

import gzip
import json
import random
import re
import shlex
import signal
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jsonschema
import yaml
from typer.testing import CliRunner

from learners.observations import ObservationModel
from learners.response.sensors import Sensors
from learners.stopping.strategy import Rule
from twin.cli import app
from twin.demo import RECORDED_RUN
from twin.shipped import CONFIGS
from twin.topology.loading import load_topology

SMALLEST = {
    r"twin collect(?!.*--problem)": "--steps 40 --step 0.2s",
    r"twin collect.*--problem": "--steps 60",
    r"twin stream": "--steps 1",
    r"twin evaluate.*--live": "--episodes 1",
    r"twin evaluate game.*--live": "--set gamma=0.7",
    r"twin evaluate(?!.*--(live|replay))": "--episodes 4",
    r"twin compare": "--seeds 1",
    r"twin compare(?!.*--problem)": "--set iterations=5",
    r"twin compare.*--problem game": "--set rounds=2",
    r"twin (train|compare.*--problem) markov": "--set episodes=64",
    r"twin (train|compare.*--problem) web": "--set rounds=5000",
    r"twin train response": "--set rounds=3 --set grid=5",
    r"python -m twin\.web": "--port 0",
}
_ENDLESS = r"twin console|twin watch(?!.*--once)|python -m twin\.web"


def follow(blocks, skipped=None):
    """Returns what each command printed. Lines that match `skipped` are left out."""
    for block in blocks:
        if block.name:
            Path(block.name).write_text(block.text)
    printed = {}
    for block in blocks:
        if block.language == "sh":
            lines = [line for line in block.lines if not (skipped and re.search(skipped, line))]
            printed |= {line: run(line) for line in lines}
        elif block.language == "python":
            exec(compile(block.text, block.name or "the manual", "exec"), {})
        elif block.language == "json":
            data = json.loads(block.text)
            kind = Rule if "switches" in data else Sensors if "nodes" in data else ObservationModel
            kind.model_validate(data)
        elif block.language == "yaml" and ("zones:" in block.text or not block.name):
            _check_topology(yaml.safe_load(block.text))
    return printed


def run(line):
    command, _, comment = (part.strip() for part in line.partition(" #"))
    command = " ".join([command, *(options for verb, options in SMALLEST.items() if re.match(verb, command))])
    if re.match(_ENDLESS, command):
        with subprocess.Popen(shlex.split(command), stdout=subprocess.PIPE, text=True) as process:
            first = process.stdout.readline()
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=60)
        assert first and process.returncode in (0, 130), command
        return first
    if command.startswith("twin ") and not re.search(r"[*>|&$]", command):
        # In this process, which saves each command a second or more of imports.
        done = CliRunner().invoke(app, shlex.split(command)[1:], catch_exceptions=False)
        status, output = done.exit_code, done.output
    else:
        done = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        status, output = done.returncode, done.stdout
    assert bool(status) == (comment == "fails"), f"{command}\n{output}"
    return output


def _check_topology(part):
    """A block that shows only some keys is put into `small`, at the place where they belong."""
    whole = yaml.safe_load((CONFIGS / "small.yaml").read_text())
    if "name" in part:
        whole = part
    elif "moves" in part:
        whole["campaign"] = part
    elif "traffic" in part:
        whole["nodes"]["clients"] |= part
    else:
        whole |= {key: whole.get(key, {}) | value for key, value in part.items()}
    jsonschema.validate(whole, json.loads((CONFIGS / "topology.schema.json").read_text()))
    Path("checked.yaml").write_text(yaml.safe_dump(whole, sort_keys=False))
    load_topology("checked.yaml")


def write_own_files():
    """What the pages take a reader to have: logs, rules, a script, and the results of the walk-through."""
    Path("site.rules").write_text('alert tcp any any -> any 80 (msg:"Own"; classtype:misc-activity; sid:2;)\n')
    Path("look.sh").write_text("#!/bin/sh\necho $1\n")
    request = '10.0.0.{} - - [02/Jan/2026:10:00:00 +0000] "GET {} HTTP/1.1" 200 153 "-" "curl/8.5.0"\n'
    Path("access.log").write_text(request.format(7, "/.env") + request.format(8, "/about"))
    _write_log("eve.json", "attacks.csv", datetime(2024, 3, 4, 8, tzinfo=UTC))
    _write_log("next-week.json", "next-attacks.csv", datetime(2024, 3, 11, 8, tzinfo=UTC))
    Path("run.jsonl").write_bytes(gzip.decompress(RECORDED_RUN.read_bytes()))
    run("twin identify run.jsonl -o model.json")
    run("twin train stopping model.json --set p=0.1 -o strategy.json")
    run("twin train web -o web.json")


def _write_log(log, periods, first):
    """Four hours of Suricata's alerts, with an intrusion when the manual's example has one."""
    rng, lines = random.Random(log), []
    start, end = first + timedelta(minutes=135), first + timedelta(minutes=220)
    for second in range(4 * 3600):
        time = first + timedelta(seconds=second)
        if rng.random() < (0.3 if start <= time < end else 0.05):
            alert = {"signature_id": rng.choice([2013504, 2001219]), "signature": "A rule", "severity": 2}
            record = {"event_type": "alert", "src_ip": "10.0.0.7", "dest_ip": "10.0.1.2", "alert": alert}
            lines.append(json.dumps({"timestamp": time.strftime("%Y-%m-%dT%H:%M:%S.%f%z"), **record}) + "\n")
    Path(log).write_text("".join(lines))
    Path(periods).write_text(f"start,end\n{start.isoformat()},{end.isoformat()}\n")
