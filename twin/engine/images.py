"""Building the two images, again whenever what goes into them has changed."""

import hashlib
import io
import os
import shutil
import ssl
import subprocess
import tarfile
import tempfile
from collections import deque
from collections.abc import Callable
from pathlib import Path

from docker.errors import APIError, ImageNotFound

from twin import shipped
from twin.engine.connection import CannotRun, Engine
from twin.engine.private import install, may_install
from twin.errors import TwinError

_PULLED_BASE, _BOOTSTRAPPED_BASE = "debian:trixie-slim", "twin-base:trixie"
_INSIDE = ["actors", "agent", "alerts", "controller", "engine", "rpc", "topology"]
# The web proxy, with what it needs of the mathematics: numpy, and no numba.
_WEB = [
    *(f"twin/web/{name}.py" for name in ("__init__", "__main__", "checks", "defence", "driver", "generator", "proxy")),
    *(
        f"learners/{name}.py"
        for name in ("__init__", "alert_filter", "arrays", "observations", "strategy_file", "world")
    ),
    *(f"learners/web/{name}.py" for name in ("__init__", "cmabfas", "contexts", "strategy", "table")),
]
_PROXIES = ["http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"]
# A Python that is not the system's own has its own bundle, without a company's certificates.
_SYSTEM_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"]
_BUILD_SECONDS = 1800
Say = Callable[[str], None]


def _sources() -> dict[str, bytes]:
    package, root = shipped.PACKAGE, shipped.ROOT
    code = [*package.glob("*.py"), *(path for part in _INSIDE for path in (package / part).glob("*.py"))]
    data = [root / "pyproject.toml", *shipped.CONTAINERS.rglob("*"), *shipped.CONFIGS.rglob("*.yaml")]
    files = {f"twin/{path.relative_to(package)}": path for path in code}
    files |= {name: package.parent / name for name in _WEB}
    files |= {str(path.relative_to(root)): path for path in data if path.is_file()}
    return {name: path.read_bytes() for name, path in sorted(files.items())}


def has_image(engine: Engine, image: str) -> bool:
    try:
        engine.images.get(image)
    except ImageNotFound:
        return False
    return True


def pull(engine: Engine, image: str, say: Say) -> None:
    if not has_image(engine, image):
        say(f"Pulling {image}")
        try:
            engine.images.pull(image)
        except APIError as error:
            raise TwinError(
                f"the engine does not have the image {image}, and cannot pull it: {error.explanation}"
            ) from None


def image_names() -> dict[str, str]:
    digest = hashlib.sha256(repr(_sources()).encode()).hexdigest()[:12]
    return {target: f"twin-{target}:{digest}" for target in ("kafka", "node")}


def ensure_images(engine: Engine, say: Say) -> dict[str, str]:
    """Returns the image of each target. Each is also tagged `latest`, which Compose uses."""
    names = image_names()
    for target, name in names.items():
        if not has_image(engine, name):
            base = _base(engine, say)
            say(f"Building the {target} image")
            _build(engine, base, target, name)
        engine.api.tag(name, f"twin-{target}", "latest")
    return names


def _base(engine: Engine, say: Say) -> str:
    if has_image(engine, _BOOTSTRAPPED_BASE):
        return _BOOTSTRAPPED_BASE
    try:
        pull(engine, _PULLED_BASE, say)
        return _PULLED_BASE
    except TwinError as error:
        if not shutil.which("mmdebstrap"):
            if not may_install():
                raise CannotRun(f"{error}. Install mmdebstrap, and it is made from Debian's packages") from None
            install(say, "mmdebstrap", "debian-archive-keyring")
    say("No registry answers. Making the base image from Debian's packages")
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "base.tar")
        options = ["--variant=apt", f"--architectures={engine.version()['Arch']}", "--dpkgopt=force-unsafe-io"]
        done = subprocess.run(["mmdebstrap", *options, "trixie", archive], capture_output=True, text=True)
        if done.returncode:
            raise CannotRun(f"mmdebstrap failed: {done.stderr.strip()[-500:]}")
        engine.api.import_image_from_file(str(archive), *_BOOTSTRAPPED_BASE.split(":"))
    return _BOOTSTRAPPED_BASE


def _build(engine: Engine, base: str, target: str, name: str) -> None:
    files = _sources()
    # What this machine trusts, so that a build works behind a proxy that inspects TLS.
    bundles = map(Path, (ssl.get_default_verify_paths().cafile or "", *_SYSTEM_BUNDLES))
    files["containers/host.crt"] = b"\n".join(dict.fromkeys(path.read_bytes() for path in bundles if path.is_file()))
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    context.seek(0)
    log: deque[str] = deque(maxlen=15)
    for message in engine.api.build(
        fileobj=context,
        custom_context=True,
        dockerfile="containers/Dockerfile",
        target=target,
        tag=name,
        buildargs={"BASE": base} | {key: os.environ[key] for key in _PROXIES if key in os.environ},
        network_mode="host",
        forcerm=True,
        rm=True,
        decode=True,
        timeout=_BUILD_SECONDS,
    ):
        log.append(message.get("stream", ""))
        if "errorDetail" in message:
            raise TwinError(f"building the {target} image failed:\n{''.join(log)}{message['errorDetail']['message']}")
