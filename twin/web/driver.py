"""Scripted users and bots. In a twin, `driver.py URL PACE SESSIONS SEED EPISODES` prints a line for each episode."""

import asyncio
import json
import sys
from collections.abc import Iterable

import aiohttp
from yarl import URL

from learners.web.cmabfas import CHEAP, STRICT, THROUGH
from twin.web import checks
from twin.web.generator import Visit, episode_visits

_AT_ONCE, _PATIENCE = 50, 20


async def visit(site: str, script: Visit) -> tuple[str, int, bool | None]:
    """Its class, the action that it met, and whether the site answered it. None stands for a broken connection."""
    jar = aiohttp.CookieJar(unsafe=True) if script.cookies else aiohttp.DummyCookieJar()
    action, admitted = THROUGH, False
    try:
        async with asyncio.timeout(_PATIENCE), aiohttp.ClientSession(cookie_jar=jar) as client:
            for method, target, agent, referer in script.requests:
                url, headers = URL(site + target, encoded=True), {"User-Agent": agent, "Referer": referer}
                for _ in range(3):
                    async with client.request(method, url, headers=headers, allow_redirects=False) as answer:
                        await answer.read()
                    if answer.status >= 500:
                        return script.kind, action, None
                    if not (check := answer.headers.get(checks.CHECK_HEADER)):
                        admitted = True
                        break
                    action = CHEAP if check == "cheap" else STRICT
                    if action == STRICT and script.works:
                        token = jar.filter_cookies(url)[checks.SESSION_COOKIE].value
                        jar.update_cookies({checks.PROOF_COOKIE: checks.work(token, int(check.split()[1]))}, URL(site))
                    elif action == STRICT or not script.cookies:
                        break
    except aiohttp.ClientError, OSError:
        return script.kind, action, None
    return script.kind, action, admitted


async def drive(site: str, pace: float, scripts: Iterable[Visit]) -> list[tuple[str, int, bool | None]]:
    """Sessions begin `pace` a second, or more slowly if too many are under way."""
    room, tasks = asyncio.Semaphore(_AT_ONCE), []
    for script in scripts:
        await asyncio.gather(room.acquire(), asyncio.sleep(1 / pace))
        tasks.append(asyncio.create_task(visit(site, script)))
        tasks[-1].add_done_callback(lambda _: room.release())
    return await asyncio.gather(*tasks)


def main(site: str, pace: str, sessions: str, seed: str, episodes: str) -> None:
    for episode in range(int(episodes)):
        scripts = episode_visits(int(sessions), int(seed), episode)
        print(json.dumps(asyncio.run(drive(site, float(pace), scripts))), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
