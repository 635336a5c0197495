"""The engines that the controller works with: its own, and in a Swarm the others, each through a deputy."""

import socket
import subprocess
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

import docker
from docker.types import EndpointSpec, Mount, Resources, SecretReference, ServiceMode

from twin.controller import deputy
from twin.engine import images, objects, swarm
from twin.engine.connection import USUAL_SOCKET, Engine
from twin.engine.objects import NAME, PART
from twin.engine.placement import HELPER_MEMORY, Machine
from twin.errors import TwinError

_START_SECONDS = 90
_GREETING_SECONDS = 5
_SKEW_SECONDS = 0.05
# A slow engine has a minute for its answer, but one whose machine is silent is given up after 5 s.
_IMPATIENT = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 2),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 1),
    (socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 5000),
]


@dataclass(frozen=True, eq=False)
class Host(Machine):
    engine: Engine
    image: str
    """The twin's node image."""

    def errors(self) -> AbstractContextManager[None]:
        """Another engine's failure is a fault to repair; that of our own is the end."""
        return nullcontext() if self.home else objects.docker_errors(f"the engine {self.name}")

    def fetch(self, image: str, source: Host) -> None:
        with self.errors():
            if not images.has_image(self.engine, image):
                self.engine.images.load(source.engine.api.get_image(image))


class Deputies:
    """A Swarm service, with one task on each other engine. The nodes are not on its network."""

    def __init__(self, engine: Engine, own: dict[str, Any], network: dict[str, Any]) -> None:
        """`own` describes the controller's container. Returns once every engine's deputy answers."""
        self._engine, self._image, name = engine, own["Config"]["Image"], own["Config"]["Labels"][NAME]
        self._hosts: dict[str, Host] = {}
        subnet = IPv4Network(network["IPAM"]["Config"][0]["Subnet"])
        ours = _identity("controller", "DNS:controller")
        theirs = _identity("deputy", ",".join(f"IP:{address}" for address in subnet))
        self._tls = docker.TLSConfig((str(ours[0]), str(ours[1])), str(theirs[0]), verify=True)
        label: dict[str, Any] = {"name": f"twin_{name}__deputy", "labels": {NAME: name, PART: "deputy"}}
        secret = engine.secrets.create(data=b"".join(path.read_bytes() for path in theirs), **label)
        (socket_path,) = (mount["Source"] for mount in own["Mounts"] if mount["Destination"] == USUAL_SOCKET)
        self._service = engine.services.create(  # type: ignore[no-untyped-call]
            self._image,
            ["python", "-m", deputy.__name__, name],
            mode=ServiceMode("global"),
            constraints=[f"node.id!={engine.info()['Swarm']['NodeID']}", "node.platform.os==linux"],
            networks=[network["Id"]],
            endpoint_spec=EndpointSpec("dnsrr"),
            mounts=[Mount(USUAL_SOCKET, socket_path, "bind")],
            secrets=[SecretReference(str(secret.id), label["name"], Path(deputy.IDENTITY).name, mode=0o400)],
            env={"TWIN_CONTROLLER": ours[0].read_text()},
            container_labels=label["labels"],
            resources=Resources(mem_limit=HELPER_MEMORY),
            log_driver=objects.BOUNDED_LOG.type,
            log_driver_options=objects.BOUNDED_LOG.config,
            stop_grace_period=600 * 10**9,
            init=True,
            **label,
        )
        self._await_all()

    def hosts(self) -> list[Host]:
        """Those that the Swarm has not given up. An engine that has come back is a new one."""
        machines, hosts = swarm.machines(self._engine), {}
        for task in self._service.tasks({"desired-state": "running"}):
            if task["Status"]["State"] == "running":
                with suppress(TwinError, KeyError):
                    hosts[task["ID"]] = self._hosts.get(task["ID"]) or self._connect(task, machines[task["NodeID"]])
        self._hosts = hosts
        return list(hosts.values())

    def _connect(self, task: dict[str, Any], machine: Machine) -> Host:
        address = task["NetworksAttachments"][0]["Addresses"][0].partition("/")[0]
        with objects.docker_errors():
            engine = Engine(f"https://{address}:{deputy.PORT}", self._tls, _GREETING_SECONDS)
            engine.api.timeout = objects.CALL_SECONDS
            adapter: Any = engine.api.get_adapter(engine.api.base_url)
            adapter.poolmanager.connection_pool_kw["socket_options"] = _IMPATIENT
        return Host(**vars(machine), engine=engine, image=self._image)

    def _await_all(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while len(hosts := self.hosts()) < len(machines := swarm.machines(self._engine)) - 1:
            failed = {task.get("NodeID"): task["Status"] for task in self._service.tasks() if _has_failed(task)}
            if causes := [self._cause(machines[key].name, failed[key]) for key in machines if key in failed]:
                raise TwinError("; ".join(causes))
            if time.monotonic() > deadline:
                silent = {each.name for each in machines.values() if not each.home} - {host.name for host in hosts}
                raise TwinError(
                    f"no answer over the overlay from {', '.join(sorted(silent))}; "
                    "the engines must reach each other on TCP and UDP port 7946, and on UDP port 4789"
                )
            time.sleep(0.2)
        for host in hosts:
            _check_clock(host)

    def _cause(self, host: str, status: dict[str, Any]) -> str:
        if status.get("ContainerStatus", {}).get("ExitCode") == deputy.NAME_TAKEN:
            return f"a twin of this name is up already on {host}; give this one a --name"
        # Docker's words for a missing image depend on its version, and on what the registry said.
        return (
            f"the twin's deputy did not start on {host} ({status['Err']}). If that engine lacks the image, run "
            f"`docker save {self._image} | ssh {host} docker load`, or `twin engine build` there with this same twin"
        )


def _has_failed(task: dict[str, Any]) -> bool:
    return task["Status"]["State"] in ("failed", "rejected")


def _identity(name: str, addresses: str) -> tuple[Path, Path]:
    """A new certificate and its key. It is valid by any clock, and its only trust is that the peer was given it."""
    certificate, key = Path(f"/run/{name}.crt"), Path(f"/run/{name}.key")
    words = f"openssl req -x509 -newkey ed25519 -noenc -subj /CN={name} -addext subjectAltName={addresses}"
    words += f" -not_before 19700101000000Z -not_after 99991231235959Z -out {certificate} -keyout {key}"
    subprocess.run(words.split(), check=True, capture_output=True)
    return certificate, key


def _check_clock(host: Host) -> None:
    """An event belongs to a step by the clock of its own machine."""
    with host.errors():
        asked, theirs = time.time(), datetime.fromisoformat(host.engine.info()["SystemTime"]).timestamp()
    if (skew := max(asked - theirs, theirs - time.time())) > _SKEW_SECONDS:
        raise TwinError(f"the clock of {host.name} differs from this engine's by {skew:.2f} s or more; use NTP on both")
