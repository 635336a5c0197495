"""Run with a topology's name to start it at once, as Compose does; without, it waits for `Start`."""

import os
import secrets
import signal
import sys
import time
from pathlib import Path

from twin.controller.containers import Containers
from twin.controller.service import Controller
from twin.engine.connection import USUAL_SOCKET, Engine
from twin.engine.objects import docker_errors
from twin.errors import TwinError
from twin.rpc import CONTROLLER_PORT, TOKEN_FILE
from twin.rpc.controller_pb2_grpc import add_ControllerServicer_to_server
from twin.rpc.transport import guarded_server
from twin.topology.loading import load_topology

_READY = Path("/run/twin-ready")
_TEND_SECONDS = 2
_STOPS = {signal.SIGTERM, signal.SIGINT}


def serve(containers: Containers, config: str | None) -> None:
    token = secrets.token_urlsafe()
    os.umask(0o077)
    _READY.unlink(missing_ok=True)
    controller = Controller(containers)
    server = guarded_server(f"0.0.0.0:{CONTROLLER_PORT}", token)
    add_ControllerServicer_to_server(controller, server)
    server.start()
    Path(TOKEN_FILE).write_text(token + "\n")
    if config:
        controller.start(load_topology(config))
        print(f"{containers.name} is up", flush=True)
    _READY.touch()
    while True:
        time.sleep(_TEND_SECONDS)
        try:
            with docker_errors():
                controller.tend()
        except TwinError as error:
            print(error, flush=True)


def main() -> None:
    for number in _STOPS:
        signal.signal(number, signal.default_int_handler)
    try:
        with docker_errors():
            containers = Containers(Engine(f"unix://{USUAL_SOCKET}"))
    except TwinError as error:
        sys.exit(str(error))
    status = 1
    try:
        with docker_errors():
            serve(containers, next(iter(sys.argv[1:]), None))
    except KeyboardInterrupt:
        status = 0
    except TwinError as error:
        print(error, flush=True)
    finally:
        for number in _STOPS:
            signal.signal(number, signal.SIG_IGN)
        containers.close()
    # Calls under way hold threads that would never end.
    os._exit(status)


main()
