"""The real proxy, on loopback, before a site that the test starts."""

import asyncio
import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import wraps
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from learners.web.cmabfas import CHEAP, STRICT, THROUGH
from learners.web.contexts import Context
from learners.web.strategy import Objective, Strategy
from twin.engine import images
from twin.errors import InputError
from twin.web import __main__, checks, eve, proxy
from twin.web.defence import Defence, Watched
from twin.web.driver import drive, visit
from twin.web.generator import Visit, visits

PAGE = Context("GET", "/wiki/tea", "Firefox")


def asynchronous(test):
    return wraps(test)(lambda **fixtures: asyncio.run(asyncio.wait_for(test(**fixtures), 90)))


@asynccontextmanager
async def serving(action=THROUGH, **options):
    seen = []

    async def site(request):
        seen.append((request, await request.read()))
        if request.path == "/never":
            await asyncio.Event().wait()
        if request.path == "/half":
            response = web.StreamResponse()
            await response.prepare(request)
            await response.write(b"half")
            request.transport.close()
            return response
        headers = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Content-Encoding", "gzip")]
        return web.Response(
            status=404 if request.path == "/missing" else 200, body=gzip.compress(b"page"), headers=headers
        )

    loop, defence = asyncio.get_running_loop(), Defence(Strategy.fixed(action, Objective()), idle=0)
    async with await loop.create_server(web.Server(site), "127.0.0.1", 0) as back:
        server = proxy.Proxy(defence, URL(f"http://127.0.0.1:{back.sockets[0].getsockname()[1]}"), 8, **options)
        async with server.client, await loop.create_server(server, "127.0.0.1", 0) as front:
            port = front.sockets[0].getsockname()[1]
            yield SimpleNamespace(
                url=f"http://127.0.0.1:{port}", port=port, seen=seen, defence=defence, back=back, server=server
            )
            await server.shutdown(0.1)


async def exchange(port, text):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(text.encode("latin-1"))
    try:
        return (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
    finally:
        writer.close()


def settle(defence, alerts=(), start=0):
    defence.hear(Watched(start=start, end=time.time(), alerts=list(alerts)))
    while defence.close_oldest():
        pass
    return defence.status()


@pytest.mark.parametrize("action", [THROUGH, CHEAP, STRICT])
@asynchronous
async def test_clients_pass_the_checks_that_they_are_able_to(action):
    async with serving(action) as lab:
        for skill in range(3):
            lab.seen.clear()
            script = Visit("any", [PAGE, PAGE._replace(method="POST")], cookies=skill > 0, works=skill > 1)
            assert await visit(lab.url, script) == ("any", action, skill >= action)
            assert [request.method for request, _ in lab.seen] == (["GET", "POST"] if skill >= action else [])


@pytest.mark.parametrize("action", [THROUGH, CHEAP, STRICT])
@asynchronous
async def test_each_scripted_session_is_one_session_to_the_proxy(action):
    async with serving(action) as lab:
        assert None not in [admitted for *_, admitted in await drive(lab.url, 1000, visits(120, 0))]
        assert settle(lab.defence)["learnt"] == 120


@asynchronous
async def test_a_made_up_cookie_or_a_wrong_proof_gets_nowhere():
    async with serving(STRICT) as lab:
        ask = "GET / HTTP/1.1\r\nHost: x\r\nCookie: twin_session={}; twin_proof={}\r\n\r\n".format
        answer = await exchange(lab.port, ask("made-up", checks.work("made-up", 8)))
        token = answer.partition("twin_session=")[2].partition(";")[0]
        wrong = next(proof for proof in "0123456789" if not checks.proves(token, proof, 8))
        assert " 403 " in answer and " 403 " in await exchange(lab.port, ask(token, wrong)) and not lab.seen
        assert " 200 " in await exchange(lab.port, ask(token, checks.work(token, 8)))


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js to run the page's script")
def test_the_pages_script_finds_the_proof():
    script = checks.page("0123456789abcdef" * 2, 14).partition("<script>")[2].partition("</script>")[0]
    browser = "const document = {}, location = {reload: () => console.log(document.cookie)};"
    done = subprocess.run(["node", "-e", f"{{{browser}{script}}}"], capture_output=True, text=True, check=True)
    assert done.stdout.startswith(f"twin_proof={checks.work('0123456789abcdef' * 2, 14)};")


@asynchronous
async def test_requests_and_answers_pass_unchanged():
    async with serving() as lab, aiohttp.ClientSession() as client:
        headers = {"X-Forwarded-For": "forged", "Connection": "x-hop, host", "X-Hop": "1", "X-Own": "thé"}
        headers |= dict.fromkeys(["X_Forwarded_For", "X-Forwarded-Ssl", "Transfer_Encoding"], "forged")
        url, body = URL(f"{lab.url}//a/../b%2F?q=%27+x&q=2", encoded=True), bytes(range(256)) * 3000
        async with client.put(url, data=body, headers=headers, expect100=True) as answer:
            assert await answer.read() == b"page"
            assert answer.headers.getall("Set-Cookie")[:2] == ["a=1", "b=2"]
        ((request, received),) = lab.seen
        assert (request.raw_path, received, request.headers["X-Own"]) == ("//a/../b%2F?q=%27+x&q=2", body, "thé")
        assert "forged" not in request.headers.values() and request.host == f"127.0.0.1:{lab.port}"
        assert request.headers.getall("X-Forwarded-For") == ["127.0.0.1"] and "X-Hop" not in request.headers
        with pytest.raises(aiohttp.ClientError):
            await (await client.get(f"{lab.url}/half")).read()


@asynchronous
async def test_what_cannot_pass_unchanged_is_refused():
    async with serving() as lab:
        for rest in (
            "/a\xffb HTTP/1.1",
            "/ HTTP/1.1\r\nReferer: a\xffb",
            "/ HTTP/1.1\r\nTransfer-Encoding: gzip, chunked",
            "/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\nContent-Length: 3",
        ):
            assert " 400 " in await exchange(lab.port, f"POST {rest}\r\nHost: x\r\n\r\n0\r\n\r\n")
        assert not lab.seen


@asynchronous
async def test_a_body_that_the_site_leaves_unread_is_not_taken_for_a_request():
    class Careless(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            paths.append(self.path)
            self.wfile.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    paths, body = [], "GET /inner HTTP/1.1\r\nHost: x\r\n\r\n"
    with ThreadingHTTPServer(("127.0.0.1", 0), Careless) as site:
        Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        async with serving() as lab:
            lab.server._site = URL(f"http://127.0.0.1:{site.server_port}")
            await exchange(lab.port, f"GET /outer HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n{body}")
            await exchange(lab.port, "GET /next HTTP/1.1\r\nHost: x\r\n\r\n")
        site.shutdown()
    assert paths == ["/outer", "/next"]


@asynchronous
async def test_one_address_cannot_crowd_out_another(monkeypatch):
    monkeypatch.setattr(proxy, "MAX_CONNECTIONS", 5)
    async with serving(patience=60) as lab:
        reader, writer = await asyncio.open_connection("127.0.0.1", lab.port, local_addr=("127.0.0.2", 0))
        crowd = [await asyncio.open_connection("127.0.0.1", lab.port) for _ in range(20)]
        with suppress(ConnectionResetError):
            await crowd[0][0].read()
        writer.write(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
        assert b" 200 " in await reader.readline()


@asynchronous
async def test_no_target_leads_to_another_server():
    async with serving() as lab, serving(CHEAP) as other:
        for target in (f"{other.url}/x", f"//127.0.0.1:{other.port}/x", f"/@127.0.0.1:{other.port}", "/\xff?\xfe"):
            assert (await exchange(lab.port, f"GET {target} HTTP/1.1\r\nHost: x\r\n\r\n"))[9:12] in ("200", "400")
        assert " 400 " in await exchange(lab.port, f"CONNECT 127.0.0.1:{other.port} HTTP/1.1\r\nHost: x\r\n\r\n")
        assert other.defence.status()["open"] == 0
        assert "Location: //x//y/z\r\n" in await exchange(other.port, "GET //y/z HTTP/1.1\r\nHost: x\r\n\r\n")


@asynchronous
async def test_large_headers_and_slow_clients_are_cut_off(monkeypatch):
    monkeypatch.setattr(proxy, "MAX_CONNECTIONS", 5)
    async with serving(patience=3) as lab:
        for headers in ("A: " + "a" * 9000 + "\r\n", "A: a\r\n" * 70):
            assert " 400 " in await exchange(lab.port, f"GET / HTTP/1.1\r\nHost: x\r\n{headers}\r\n")
        slow = [await asyncio.open_connection("127.0.0.1", lab.port) for _ in range(20)]
        slow[-1][1].write(b"GET / HTTP/1.1\r\nHo")
        assert await visit(lab.url, Visit("any", [PAGE], False, False)) == ("any", THROUGH, True)
        assert len(lab.server.connections) <= 5
        for reader, _ in slow:
            with suppress(ConnectionResetError):
                assert await reader.read() == b""


@asynchronous
async def test_a_connection_may_carry_much_but_cannot_make_the_proxy_hold_it():
    async with serving() as lab, aiohttp.ClientSession(headers={"A": "a" * 8000}) as client:
        for body in [b""] * 100 + [bytes(900_000)] * 8:
            async with client.post(lab.url, data=body) as answer:
                assert await answer.read() == b"page"
        assert sum(len(body) for _, body in lab.seen) == 7_200_000
        request = "GET / HTTP/1.1\r\nHost: x\r\n" + f"A: {'a' * 8000}\r\n" * 60 + "\r\n"
        with pytest.raises((ConnectionError, asyncio.IncompleteReadError)):
            await exchange(lab.port, "GET /never HTTP/1.1\r\nHost: x\r\n\r\n" + request * 3)


@asynchronous
async def test_rewards_come_from_checks_alerts_and_the_sites_answers():
    async def observed(target="/", alerted=False, cookies=True):
        lab.defence.adopt(Strategy.fixed(CHEAP, Objective()))
        await visit(lab.url, Visit("any", [PAGE._replace(target=target)], cookies, False))
        return settle(lab.defence, lab.defence._peers if alerted else [("127.0.0.1", 1)])["observed_reward"]

    async with serving() as lab:
        assert await observed() == 0.75
        assert await observed(alerted=True) == await observed("/missing") == 0
        assert await observed(cookies=False) == await observed(alerted=True, cookies=False) == 0.5
    async with serving() as lab:
        lab.back.close()
        assert await observed() is None
        assert await observed(alerted=True) == 0


def test_nothing_is_learnt_while_the_ids_is_not_watching(monkeypatch):
    defence = Defence(Strategy(method="cmabfas"), idle=0)
    defence.session("", ("a", 1), False, PAGE)
    assert not defence.close_oldest()
    assert settle(defence, start=time.time())["unlearnt"] == 1
    defence.session("", ("a", 2), False, PAGE)
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert defence.close_oldest() and (defence.status()["learnt"], defence.status()["unlearnt"]) == (0, 2)


def test_sessions_are_bounded():
    defence = Defence(Strategy(method="cmabfas"), idle=100, max_sessions=10)
    kept = defence.session("", ("a", 0), False, PAGE)
    for port in range(1, 200):
        defence.session("", ("b", port), False, PAGE)
        assert defence.session(kept.token, ("a", port), False, PAGE) is kept
    assert (defence.status()["open"], len(defence._peers)) == (10, 40)


@contextmanager
def started(site, folder, *more):
    words = [sys.executable, "-m", "twin.web", site, "--state", folder, "--port", "0", "--idle", "0.05", *more]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, f"http://127.0.0.1:{process.stdout.readline().rpartition(' ')[2].strip()}"
        finally:
            process.kill()


async def control(folder, path, body=None):
    async with (
        aiohttp.ClientSession(connector=aiohttp.UnixConnector(f"{folder}/control.sock")) as client,
        client.request("PUT" if body else "GET", f"http://proxy/{path}", data=body) as answer,
    ):
        return await answer.json() if answer.ok else answer.status


@asynchronous
async def test_what_was_learnt_survives_a_kill_and_a_restart(trained):
    async def teach(url):
        await control(folder, "alerts", Watched(start=0, end=time.time() + 1000, alerts=[]).model_dump_json())
        await drive(url, 1000, visits(20, 1))
        while (await control(folder, "status"))["open"]:
            await asyncio.sleep(0.02)
        return await control(folder, "strategy")

    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder, "strategy.json")
        async with serving() as site:
            with started(site.url, folder) as (process, url):
                given = await control(folder, "strategy", trained.model_dump_json())
                assert await control(folder, "strategy", '{"method": 3}') == 400
                learnt = await teach(url)
                assert json.loads(state.read_text()) == learnt
            with started(site.url, folder) as (process, url):
                assert await control(folder, "strategy") == learnt != given
                with started(site.url, folder) as (second, _):
                    assert second.wait() == 2 and "another proxy" in second.stderr.read()
                later = await teach(url)
                process.terminate()
                assert process.wait() == 0 and json.loads(state.read_text()) == later != learnt
            state.write_text("{")
            with started(site.url, folder) as (process, _):
                assert process.wait() == 2 and "strategy.json:1" in process.stderr.read() and state.read_text() == "{"


def record(kind, address, port, severity=1):
    ends = {"src_ip": address, "src_port": port, "dest_ip": "127.0.0.1", "dest_port": 80}
    return json.dumps({"event_type": kind, **ends, kind: {"severity": severity}}) + "\n"


@asynchronous
async def test_the_proxy_learns_from_an_eve_log_through_its_rotation(tmp_path):
    async def session(*records):
        reader, writer = await asyncio.open_connection("127.0.0.1", URL(url).port)
        writer.write(b"GET / HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
        await reader.read()
        peer = writer.get_extra_info("sockname")
        with log.open("a") as file:
            file.write("[]\n{\n" + "".join(record(kind, *peer, severity) for kind, severity in records))
        while (status := await control(folder, "status"))["open"]:
            await asyncio.sleep(0.02)
        return status["learnt"], status["observed_reward"]

    log = tmp_path / "eve.json"
    log.write_text(record("stats", "", 0))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "strategy.json").write_text(Strategy.fixed(THROUGH, Objective()).model_dump_json())
        async with serving() as site:
            with started(site.url, folder, "--alerts", log) as (process, url):
                assert process.stdout.readline() == f"Following {log}\n"
                assert await session(("alert", 3), ("http", 0)) == (1, 1)
                log.rename(tmp_path / "eve.json.1")
                assert await session(("alert", 2), ("http", 0)) == (2, 0.5)
                process.terminate()
                assert process.wait() == 0


def test_only_an_http_record_after_its_last_request_vouches_for_a_session(monkeypatch):
    defence, full = Defence(Strategy(method="cmabfas"), idle=0), "2001:0db8:0000:0000:0000:0000:0000:0001"
    sessions = [defence.session("", ("2001:db8::1", port), False, PAGE) for port in range(4)]
    lines = [record(kind, full, port) for port, kind in enumerate(["http", "alert", "flow", "http"])]
    defence.note(*eve._connections("".join(lines).encode()))
    defence.touch(sessions[3])
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert defence.close_oldest() and defence.status()["learnt"] == 1
    while defence.close_oldest():
        pass
    assert defence.status()["unlearnt"] == 3


def test_another_kind_of_log_is_refused(tmp_path):
    (tmp_path / "fast.log").write_text("01/02-10:00:00.000000 [**] [1:1:1] Probe [**]\n")
    for name, cause in (("fast.log", "expected Suricata's EVE"), ("absent", "not a file")):
        with pytest.raises(InputError, match=cause):
            eve.check(tmp_path / name)


@pytest.mark.parametrize(("mode", "other"), [(0o750, 0), (0o700, 1)])
def test_a_state_folder_that_others_can_enter_is_refused(tmp_path, monkeypatch, capsys, mode, other):
    tmp_path.chmod(mode)
    monkeypatch.setattr(os, "geteuid", lambda: tmp_path.stat().st_uid + other)
    monkeypatch.setattr(sys, "argv", ["proxy", "http://127.0.0.1:1", "--state", str(tmp_path), "--port", "0"])
    with pytest.raises(SystemExit, match="2"):
        __main__.main()
    assert "other users" in capsys.readouterr().err


def test_the_node_image_has_all_that_the_proxy_imports(tmp_path):
    for name, content in images._sources().items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    script = "import sys, twin.web.__main__, twin.web.driver; print(twin.__file__, 'numba' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == f"{tmp_path}/twin/__init__.py False\n", done.stderr
