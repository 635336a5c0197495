"""Docker objects, found and removed by their labels."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import docker
import requests
from docker.errors import APIError, DockerException, NotFound

from twin.errors import TwinError

NAME, PART = "twin.name", "twin.part"
CALL_SECONDS = 60
THREADS = 8
BOUNDED_LOG = docker.types.LogConfig(type="json-file", config={"max-size": "1m"})
_ENDPOINTS: dict[str, threading.Lock] = {}


@contextmanager
def docker_errors(engine: str = "the Docker engine") -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise TwinError(f"{engine} refused: {error.explanation}") from None
    except (DockerException, requests.RequestException) as error:
        raise TwinError(f"{engine} does not answer: {error}") from None


def one_at_a_time(engine: docker.DockerClient) -> threading.Lock:
    """Docker 20.10 can miscount a network's containers if several join or leave at once, and then never removes it."""
    return _ENDPOINTS.setdefault(engine.api.base_url, threading.Lock())


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Returns or raises only when no call is under way any more, so that a clean-up afterwards misses nothing."""
    pool = ThreadPoolExecutor(THREADS)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def labelled(name: str | None, part: str | None = None) -> dict[str, Any]:
    return {"label": [f"{NAME}={name}" if name else NAME, *[f"{PART}={part}"] * bool(part)]}


def containers(engine: docker.DockerClient, name: str | None, part: str | None = None) -> list[dict[str, Any]]:
    """One call, with no look-up of each, so a container that vanishes meanwhile does no harm."""
    return list(engine.api.containers(all=True, filters=labelled(name, part)))


def _unplug(engine: docker.DockerClient, found: dict[str, Any], bridges: set[str]) -> bool:
    """Whether the container is now on no network, so that the rest of its removal need not wait its turn."""
    joined = found["NetworkSettings"]["Networks"].keys()
    if found["State"] == "running" and joined <= bridges:
        with suppress(APIError), one_at_a_time(engine):
            for network in joined:
                engine.api.disconnect_container_from_network(found["Id"], network)
            return True
    return False


def remove_container(engine: docker.DockerClient, container: str, unplugged: bool = False) -> None:
    try:
        with nullcontext() if unplugged else one_at_a_time(engine):
            engine.api.remove_container(container, force=True, v=True)
    except NotFound:
        pass
    except APIError as error:
        # Someone else is removing it.
        if error.status_code != 409:
            raise
        time.sleep(0.1)


def remove_containers(engine: docker.DockerClient, name: str | None, spared: Iterable[str] = ()) -> None:
    """Remove a twin's containers but for the spared parts, and its volumes."""
    bridges = {network["Name"] for network in engine.api.networks(filters=labelled(name) | {"scope": "local"})}
    for _ in range(100):
        doomed = [found for found in containers(engine, name) if found["Labels"].get(PART) not in spared]
        if not doomed:
            break
        in_parallel(lambda found: remove_container(engine, found["Id"], _unplug(engine, found, bridges)), doomed)
    else:
        raise TwinError("the Docker engine does not remove some of the twin's containers")
    for volume in engine.volumes.list(filters=labelled(name)):
        volume.remove(force=True)


def last_words(engine: docker.DockerClient, container: str) -> str:
    try:
        return " | ".join(engine.api.logs(container, tail=5).decode(errors="replace").split("\n")).strip(" |")
    except requests.RequestException:
        return ""
