"""One twin on two engines. The tests follow one story, and each begins where the last ended."""

import io
import json
import os
import re
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

from tests.live.decoy import OUTSIDE, decoy_on, knock
from tests.live.lab import answer_of, at_once, await_more, doubts, eventually, leftovers, steps_of
from tests.live.machines import two_machines
from twin.engine import images, objects

CONFIG, NAME = Path(__file__).with_name("swarm.yaml"), "spread"


def listener():
    """A user's image, small enough to copy at once: this machine's Perl, which listens on port 4001."""
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/usr/bin/perl"], text=True))
    with tarfile.open(fileobj=(files := io.BytesIO()), mode="w", dereference=True) as archive:
        for path in ["/usr/bin/perl", *libraries]:
            archive.add(path)
    script = "socket S, 2, 1, 0; bind S, pack 'Snx12', 2, 4001; listen S, 9; sleep"
    return {"data": files.getvalue(), "changes": [f"CMD {json.dumps(['/usr/bin/perl', '-e', script])}"]}


def name_image(source, machine, image):
    machine.engine.api.tag(source.images.get(image).id, *image.split(":"))


@pytest.fixture(scope="module")
def machines(engine):
    if os.geteuid() or not shutil.which("dockerd") or engine.info()["Driver"] != "overlay2":
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs root, dockerd and its overlay2 driver")
    built = images.image_names().values()
    with two_machines(engine, built) as (manager, worker):
        for image in built:
            name_image(engine, manager, image)
        manager.engine.api.import_image_from_data(repository="listener", tag="test", **listener())
        yield manager, worker


def ask(machine, *words):
    return answer_of(machine.twin(*words, "--json"))


def refusal(machine, *words, status=1):
    process = machine.twin(*words)
    said = process.communicate()[1]
    assert process.returncode == status, said
    assert "Traceback" not in said
    return said


def everything_left(machines):
    api, filters = machines[0].engine.api, objects.labelled(NAME)
    return [*api.services(filters), *api.secrets(filters), *(x for m in machines for x in leftovers(m.engine, NAME))]


def parts(machine):
    """Part to container, of those that run."""
    found = machine.engine.containers.list(filters=objects.labelled(NAME))
    return {container.labels[objects.PART].removeprefix("node:"): container for container in found}


def faults_of(run):
    return [fault for step in steps_of(run) for fault in step["faults"]]


def test_what_cannot_work_is_refused_with_the_remedy(machines, node_image, tmp_path):
    manager, worker = machines
    assert "manages no Swarm" in refusal(worker, "up", CONFIG, "--swarm")
    (greedy := tmp_path / "greedy.yaml").write_text(
        CONFIG.read_text().replace("defaults:", "defaults:\n  memory: 1000GiB")
    )
    assert "limits add up to 8000.00 GiB" in refusal(manager, "up", greedy, "--swarm")
    assert f"docker save {node_image} | ssh worker docker load" in refusal(manager, "up", CONFIG, "--swarm")
    eventually(lambda: not everything_left(machines))


def test_up_spreads_the_nodes_and_says_where(engine, machines, node_image):
    manager, worker = machines
    name_image(engine, worker, node_image)
    where = {node["name"]: node["engine"] for node in ask(manager, "up", CONFIG, "--swarm")["nodes"]}
    running = {"manager": parts(manager), "worker": parts(worker)}
    assert set(where.values()) == set(running)
    for node, host in where.items():
        assert [name for name in running if node in running[name]] == [host]
    assert {"gateway", "gateway.ids", "deputy"} <= running["worker"].keys()
    assert any(part.endswith(".boxed") for part in running["worker"])
    # No node adds to the kernel's table of learned neighbours, which is small and shared.
    gateway = running["worker"]["gateway"].exec_run("ip neighbour show 198.19.0.0/16").output.decode().splitlines()
    assert [line.split()[-1] for line in gateway] == ["PERMANENT"] * 6
    assert "up already" in refusal(worker, "up", CONFIG, status=2)
    assert "out of reach, as it is in a Swarm" in refusal(manager, "stream")


def test_no_node_reaches_a_decoy_on_the_overlay_or_the_wire(machines, node_image):
    manager, worker = machines
    (network,) = manager.engine.networks.list(filters=objects.labelled(NAME, "management"))
    running = parts(manager) | parts(worker)
    with decoy_on(network, worker.engine, node_image) as decoy:

        def try_from(node):
            # Docker gives an ordinary overlay's containers a second interface, which leads to their host.
            assert len(re.findall(rb": eth\d", node.exec_run("ip link").output)) == 1
            assert node.exec_run("ip route show default").output == b""
            assert node.exec_run(f"ip route add {OUTSIDE} via {decoy.address}").exit_code == 0
            for user in ("guest", "root"):
                node.exec_run(["sh", "-c", knock(decoy.address, OUTSIDE)], user=user)
            node.exec_run(f"ip route delete {OUTSIDE}")

        at_once(try_from, [running[key] for key in ("attacker", "clients", "gateway", "web", "shell")])
        decoy.assert_unreached(running["controller"])

        # Even with no firewall, as in the decoy, the overlay leads neither to the engines' hosts nor to a deputy.
        (deputy,) = running["deputy"].attrs["NetworkSettings"]["Networks"].values()
        ends = ["192.0.2.1 7946", "192.0.2.2 7946", f"{deputy['IPAddress']} 2376"]
        gateway = network.attrs["IPAM"]["Config"][0]["Gateway"]
        assert decoy.container.exec_run(f"ip route replace default via {gateway}").exit_code == 0
        script = " & ".join([*(f"nc -nz -w 1 {end} && echo {end}" for end in ends), "wait"])
        assert decoy.container.exec_run(["sh", "-c", script]).output == b""


def test_a_deputy_answers_only_the_controllers_key(machines):
    manager, worker = machines
    (deputy,) = parts(worker)["deputy"].attrs["NetworkSettings"]["Networks"].values()
    controller, address = parts(manager)["controller"], f"{deputy['IPAddress']}:2376/_ping"

    def answer(scheme, key=None):
        options = f"--cert /run/{key}.crt --key /run/{key}.key" if key else ""
        return controller.exec_run(f"curl -sk -m 10 {options} {scheme}://{address}").output

    assert answer("https", "controller") == b"OK"
    assert answer("https", "deputy") == answer("https") == answer("http") == b""


def test_the_whole_loop(machines, tmp_path):
    manager, _ = machines
    run, model, strategy = (tmp_path / name for name in ("run.jsonl", "model.json", "strategy.json"))
    collected = ask(manager, "collect", "--steps", 50, "--stops", 1, "-o", run)
    assert collected["steps"] == 50
    assert doubts(faults_of(run)) == []
    assert sum(step["served"] for step in steps_of(run)) > 50
    fitted = ask(manager, "identify", run, "-o", model)
    assert fitted["mean"]["intrusion"] > fitted["mean"]["quiet"]
    ask(manager, "train", "stopping", model, "--set", "p=0.3", "--set", "stops=1", "-o", strategy)
    live = ask(manager, "evaluate", strategy, "--live", "--episodes", 2)
    assert (live["episodes"], "simulated" in live) == (2, True)


def test_down_clears_both_engines(machines):
    assert ask(machines[0], "down")["left"] == []
    assert [part for machine in machines for part in parts(machine)] == []
    eventually(lambda: not everything_left(machines))


def test_a_lost_engines_nodes_move_and_a_lost_controller_ends_the_run(machines, tmp_path):
    manager, worker = machines
    ask(manager, "up", CONFIG, "--swarm")
    process = manager.twin("collect", "--steps", 100_000, "-o", run := tmp_path / "run.jsonl")
    try:
        await_more(run, 3)
        worker.ip("link set wire down")
        cut = time.time()
        eventually(lambda: "the engine worker was lost, and its nodes were placed again" in faults_of(run), 150)
        assert not next(step for step in steps_of(run) if step["end"] > cut)["complete"]
        held = len(steps_of(run))
        eventually(lambda: any(step["complete"] and step["served"] and step["alerts"] for step in steps_of(run)[held:]))
        nodes = ask(manager, "inspect")["nodes"]
        assert {(node["engine"], node["state"]) for node in nodes} == {("manager", "running")}
        parts(manager)["controller"].kill()
        assert process.wait(60) == 1
    finally:
        process.kill()
        print(said := process.communicate()[1])
    assert "controller is down" in said


def test_down_names_a_lost_engine_which_clears_itself_when_it_is_back(machines):
    manager, worker = machines
    assert "Could not reach the engine worker" in ask(manager, "down")["left"][0]
    assert parts(manager) == {}
    assert "gateway" in parts(worker)
    worker.ip("link set wire up")
    eventually(lambda: not objects.containers(worker.engine, NAME))
    assert ask(manager, "down")["left"] == []
    eventually(lambda: not everything_left(machines))
