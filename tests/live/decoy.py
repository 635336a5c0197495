"""A container that stands for the world outside a twin, and tells who reached it."""

from contextlib import contextmanager

from tests.live.lab import eventually
from twin.engine import objects

# The decoy holds this address too.
OUTSIDE = "198.18.77.7"
_LISTEN = f"""
import socket, subprocess
subprocess.run("ip address add {OUTSIDE}/32 dev lo".split(), check=True)
own = {{socket.gethostbyname(socket.gethostname()), "{OUTSIDE}"}}
frames = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(0x0800))
print("listening", flush=True)
while True:
    packet = frames.recv(64)
    if socket.inet_ntoa(packet[16:20]) in own:
        print("from", socket.inet_ntoa(packet[12:16]), flush=True)
"""


def knock(*addresses):
    """ICMP, TCP, and UDP from and to the links' own ports."""
    ways = ["ping -c 1 -W 0.3 {}", "nc -nz -w 1 {} 80", "nc -nz -w 1 {} 9092"]
    ways += ["echo x | nc -nu -w 1 {} 53", "echo x | nc -nu -w 1 -p 1 {} 4790"]
    return " & ".join([*(way.format(address) for address in addresses for way in ways), "wait"])


class Decoy:
    def __init__(self, container, network):
        self.container = container
        eventually(lambda: b"listening" in container.logs())
        container.reload()
        self.address = container.attrs["NetworkSettings"]["Networks"][network.name]["IPAddress"]
        self._checked = 1

    def _senders(self):
        return [line.split()[1] for line in self.container.logs().decode().splitlines()[self._checked :]]

    def assert_unreached(self, controller):
        """Since the last time. It does hear the controller, which is not contained."""
        assert self._senders() == []
        controller.exec_run(["ping", "-c", "1", self.address])
        assert len(eventually(self._senders)) == 1
        self._checked += 1


@contextmanager
def decoy_on(network, engine, image):
    options = {"cap_add": ["NET_ADMIN"], "mem_limit": "64m", "log_config": objects.BOUNDED_LOG, "detach": True}
    labels = {objects.NAME: network.attrs["Labels"][objects.NAME]}
    container = engine.containers.run(image, ["python", "-c", _LISTEN], network=network.name, labels=labels, **options)
    try:
        yield Decoy(container, network)
    finally:
        container.remove(force=True)
