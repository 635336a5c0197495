import platform
from importlib.util import find_spec

from twin.cli.options import Json
from twin.errors import TwinError
from twin.output import result, say, table
lazy from twin.engine import connection, images, objects, probe


def command(as_json: Json = False) -> None:
    """Say what this machine offers, and how to get what is missing. Builds the images, to try the kernel with them."""
    found: dict[str, str | bool | None] = {
        "python": platform.python_version(),
        "rl": bool(find_spec("stable_baselines3")),
    }
    found |= dict.fromkeys(["engine", "swarm", *probe.FEATURES]) | {"live": False}
    advice = [] if found["rl"] else ["For PPO and NFSP, install this package with its extra `rl`."]
    try:
        with objects.docker_errors():
            engine = connection.find_engine()
            found["engine"] = "Docker {Version} on {Arch}".format_map(engine.version()) + f" at {engine.address}"
            found["swarm"] = engine.info()["Swarm"]["ControlAvailable"]
            features = probe.probe(engine, images.ensure_images(engine, say)["node"])
        found |= features
        probe.require(features)
        found["live"] = True
        if not features["netem"]:
            advice.append(
                "Without netem, a relay in user space gives delay and loss. `modprobe sch_netem` may load it."
            )
    except TwinError as error:
        advice.append(f"No twin can run: {error}. The commands that need no twin work all the same.")
    words = {True: "yes", False: "no", None: "unknown"}
    rows = [(key, value if isinstance(value, str) else words[value]) for key, value in found.items()]
    result(as_json, found | {"advice": advice}, "\n".join([table(["what", "here"], rows), *advice]))
