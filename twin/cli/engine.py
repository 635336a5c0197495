from enum import StrEnum

from twin.cli.options import Json
from twin.output import result, say
lazy from twin.engine import connection, images, objects, private


class Task(StrEnum):
    START = "start"
    BUILD = "build"
    STOP = "stop"


def command(task: Task, as_json: Json = False) -> None:
    """Start a private Docker engine if none answers, build the images, or stop that engine."""
    with objects.docker_errors():
        if task is Task.START:
            engine = private.ensure_engine(say)
            data = {"DOCKER_HOST": engine.address, "TWIN_DOCKER_SOCKET": engine.socket_path}
            result(as_json, data, "\n".join(f"export {key}={value}" for key, value in data.items()))
        elif task is Task.BUILD:
            built = images.ensure_images(connection.find_engine(), say)
            result(as_json, built, "\n".join(built.values()))
        else:
            stopped = private.stop_engine()
            result(as_json, {"stopped": stopped}, "Stopped." if stopped else "No private engine is running.")
