"""Running the proxy: its saved state, and the socket through which it gets a strategy and the IDS's alerts."""

import argparse
import asyncio
import fcntl
import os
import signal
import sys
import time
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError
from yarl import URL

from learners.web.strategy import Strategy
from twin.errors import InputError, TwinError
from twin.files import read_json, write_json
from twin.web import SOCKET
from twin.web.defence import Defence, Watched
from twin.web.proxy import Proxy
lazy from twin.web import eve  # The node image lacks it, and what it imports.

_SAVE_SECONDS = 1


def _control(defence: Defence, state: Path) -> web.Application:
    async def status(request: web.Request) -> web.Response:
        if not (account := defence.status())["open"]:  # Whoever waits for the last session may then read the file.
            _try_saving(defence, state)
        return web.json_response(account)

    async def strategy(request: web.Request) -> web.Response:
        if request.method == "PUT":
            defence.adopt(Strategy.model_validate_json(await request.read()))
            _save(defence, state)
        _try_saving(defence, state)
        return web.json_response(text=defence.strategy().model_dump_json(exclude_none=True))

    async def alerts(request: web.Request) -> web.Response:
        defence.hear(Watched.model_validate_json(await request.read()))
        return await status(request)

    @web.middleware
    async def explained(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except ValidationError as error:
            raise web.HTTPBadRequest(text=error.json(include_input=False, include_url=False)) from None

    app = web.Application(middlewares=[explained], client_max_size=16 << 20)
    app.add_routes([web.get("/status", status), web.put("/alerts", alerts)])
    app.add_routes([web.get("/strategy", strategy), web.put("/strategy", strategy)])
    return app


def _save(defence: Defence, state: Path) -> None:
    if defence.unsaved:
        write_json(state, defence.strategy())
        defence.unsaved = False


def _try_saving(defence: Defence, state: Path) -> None:
    try:
        _save(defence, state)
    except OSError as error:  # A full disk is no reason to take the site down.
        print(f"twin: {state}: {error.strerror}", file=sys.stderr, flush=True)


async def serve(options: argparse.Namespace) -> None:
    state, stopping = options.state / "strategy.json", asyncio.Event()
    defence = Defence(read_json(state, Strategy) if state.exists() else Strategy(method="cmabfas"), options.idle)
    if options.alerts:
        eve.check(options.alerts)
    control = web.AppRunner(_control(defence, state), access_log=None)
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stopping.set)
    await control.setup()  # First, so that an open port means that all is ready.
    await web.UnixSite(control, options.state / SOCKET).start()
    proxy = Proxy(defence, options.site, options.bits)
    async with proxy.client, await loop.create_server(proxy, options.host, options.port) as server:
        print(f"Listening on port {server.sockets[0].getsockname()[1]}", flush=True)
        if options.alerts:  # Only now, so that the port is always the first line.
            following = asyncio.create_task(eve.follow(options.alerts, defence))
        saved = 0.0
        while not stopping.is_set():
            # One at a time, so that no request waits behind a batch of learning.
            await asyncio.sleep(0 if defence.close_oldest() else 0.05)
            if options.alerts and following.done():
                following.result()
            if time.monotonic() > saved + _SAVE_SECONDS:
                _try_saving(defence, state)
                saved = time.monotonic()
        _save(defence, state)
        server.close()
        proxy.pre_shutdown()
        await proxy.shutdown(1)


def main() -> None:
    parser = argparse.ArgumentParser("python -m twin.web", description="A reverse proxy that learns whom to check.")
    parser.add_argument("site", type=URL, help="the web server, such as http://127.0.0.1:8000")
    parser.add_argument("--state", type=Path, required=True, help="a folder for what it learns and its control socket")
    parser.add_argument("--alerts", type=Path, help="Suricata's eve.json; it learns only from what an IDS has seen")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--idle", type=float, default=300, help="the seconds of silence that end a session")
    parser.add_argument("--bits", type=int, default=12, choices=range(1, 25), metavar="1..24", help="the strict work")
    options = parser.parse_args()
    if options.site.scheme not in ("http", "https") or not options.site.host or options.site.path_qs != "/":
        parser.error("the site is http://HOST[:PORT], with no path")
    if not (options.idle > 0 and 0 <= options.port < 2**16):
        parser.error("--idle must be above 0, and --port from 0 to 65535")
    try:
        options.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (folder := options.state.stat()).st_mode & 0o077 or folder.st_uid != os.geteuid():
            raise InputError(f"{options.state}: other users could reach the control socket; own it, and chmod 700 it")
        with (options.state / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{options.state}: another proxy uses this folder") from None
            asyncio.run(serve(options))
    except (TwinError, OSError) as error:
        print(f"twin: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))


if __name__ == "__main__":
    main()
