"""Where a corpus comes from: the generator, an access log, or JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import chain
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field

from learners.web.contexts import Context
from learners.web.corpus import Corpus
from learners.web.strategy import Objective, Rewards
from twin.errors import InputError
from twin.files import validated
from twin.output import say
from twin.topology import document
from twin.web.generator import KINDS, Visit
lazy from twin.logs.reading import blocks_of

MAX_SESSIONS = 1_000_000
_SESSION_GAP = 1800
_ALIASES = {"benign": "reader", "hostile": "guesser"}
_QUOTED = r'"([^"\\]*(?:\\.[^"\\]*)*)"'
_ACCESS = re.compile(rf"(?:\S+ )?(\S+) \S+ \S+ \[([^\]]+)\] {_QUOTED} \d+ \S+(?: {_QUOTED} {_QUOTED})?(\s.*)?")
_ORIGIN = re.compile(r"^https?://[^/?]*")
_LABEL = re.compile(r'\s(?:class|label)="?([^\s"]+)')
Lines = Iterator[tuple[str, str]]
"""Each line's place and its text."""


class _Class(document.Strict):
    match: re.Pattern[str] | None = None
    rewards: Rewards | None = None


class _ClassFile(document.Strict):
    classes: dict[str, _Class]


class _Line(BaseModel):
    method: str = "GET"
    target: str = Field(validation_alias=AliasChoices("target", "path", "uri", "url"))
    query: str | None = None
    agent: str | None = Field(None, validation_alias=AliasChoices("agent", "user_agent", "user-agent"))
    referer: str | None = Field(None, validation_alias=AliasChoices("referer", "referrer"))
    label: str | None = Field(None, validation_alias=AliasChoices("class", "label"))


class Classes:
    """The generator's classes and a user's own."""

    def __init__(self, objective: Objective, path: Path | None = None) -> None:
        self.rewards = {name: KINDS[_ALIASES.get(name, name)].rewards(objective) for name in [*KINDS, *_ALIASES]}
        self._patterns: list[tuple[str, re.Pattern[str]]] = []
        if path:
            file = document.Document(path)
            with file.located():
                for written, own in document.validated(_ClassFile, file.data).classes.items():
                    if own.rewards:
                        self.rewards[written.lower()] = own.rewards
                    elif written.lower() not in self.rewards:
                        raise document.Problem(("classes", written), "a class of your own needs its three `rewards`")
                    self._patterns += [(written.lower(), own.match)] if own.match else []

    def of(self, place: str, line: str, label: str | None) -> tuple[int, str]:
        """A line's class, or "", and its rank: a label comes first, and then the patterns in their order."""
        if not label:
            matched = ((rank, name) for rank, (name, pattern) in enumerate(self._patterns) if pattern.search(line))
            return next(matched, (len(self._patterns), ""))
        if (name := label.strip().lower()) not in self.rewards:
            cause = document.unknown("class", label[:80], list(self.rewards))
            raise InputError(f"{place}: {cause} (`--set classes=FILE` adds your own)")
        return -1, name


def synthetic(visits: Iterable[Visit], objective: Objective) -> Corpus:
    sessions = ((visit.requests[0].fingerprint(), visit.kind) for visit in visits)
    return Corpus("synthetic", sessions, Classes(objective).rewards)


def read_corpus(path: Path, classes: Classes) -> Corpus:
    lines = _lines(path)
    if not (first := next(lines, None)):
        raise InputError(f"{path}: holds no requests")
    reader = _json_lines if first[1].startswith(("{", "[")) else _access_log
    sessions: list[tuple[bytes, str]] = []
    for place, context, name in reader(chain([first], lines), classes):
        if not name:
            raise InputError(
                f"{place}: this session has no class. Label it (class=NAME at the end of a log's line, or a key "
                '"class"), or give patterns with `--set classes=FILE`'
            )
        if len(sessions) == MAX_SESSIONS:
            raise InputError(f"{place}: more sessions than the limit of {MAX_SESSIONS:,}")
        sessions.append((context.fingerprint(), name))
    return Corpus(path.name, sessions, classes.rewards)


def _lines(path: Path) -> Lines:
    lines = chain.from_iterable(block.decode().removesuffix("\n").split("\n") for block in blocks_of(path))
    for number, line in enumerate(lines, 1):
        if (text := line.strip().removeprefix("\ufeff")) and not text.startswith("#"):
            yield f"{path}:{number}", text


def _json_lines(lines: Lines, classes: Classes) -> Iterator[tuple[str, Context, str]]:
    for place, text in lines:
        try:
            data = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{place}: expected one JSON object on each line: {error}") from None
        if isinstance(data, dict):
            data = {key.strip().lower(): value for key, value in data.items()}
        line = validated(data, _Line, place)
        target = line.target + (f"?{line.query}" if line.query else "")
        yield place, _context(line.method, target, line.agent, line.referer), classes.of(place, text, line.label)[1]


def _access_log(lines: Lines, classes: Classes) -> Iterator[tuple[str, Context, str]]:
    """A session is the requests of one address and agent, until half an hour of silence. Any may give its class."""
    sessions: list[tuple[str, Context, tuple[int, str]]] = []
    latest: dict[tuple[str, str], tuple[int, float]] = {}
    skipped, first_skipped = 0, ""
    for place, text in lines:
        if not (found := _ACCESS.fullmatch(text)) or (time := _seconds(found[2])) is None:
            skipped, first_skipped = skipped + 1, first_skipped or place
            continue
        address, _, request, referer, agent, rest = found.groups("")
        word = rest.rpartition(" ")[2].strip('"\t').lower()
        label = named[1] if (named := _LABEL.search(rest)) else word if word in classes.rewards else None
        ranked = classes.of(place, text, label)
        index, last = latest.get((address, agent), (0, float("inf")))
        # A label that differs from the session's begins another session.
        if abs(time - last) > _SESSION_GAP or (ranked[0] == sessions[index][2][0] and ranked != sessions[index][2]):
            method, target, *_ = *request.split(" ", 2), ""
            index = len(sessions)
            sessions.append((place, _context(method, target, agent, referer), ranked))
            if index == MAX_SESSIONS:
                break
        elif ranked < sessions[index][2]:
            sessions[index] = (*sessions[index][:2], ranked)
        latest[address, agent] = index, time
    if not sessions:
        raise InputError(f"{first_skipped}: expected UTF-8 JSON Lines, or an access log in the combined format")
    if skipped:
        say(f"Skipped {skipped:,} lines that are not in the combined format; the first is {first_skipped}")
    return ((place, context, name) for place, context, (_, name) in sessions)


def _context(method: str, target: str, agent: str | None, referer: str | None) -> Context:
    """As the proxy would see it."""
    headers = ("" if text is None or text == "-" else text.strip() for text in (agent, referer))
    return Context(method.strip(), _ORIGIN.sub("", target.strip()), *headers)


@lru_cache(1024)
def _seconds(stamp: str) -> float | None:
    try:
        return datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S %z").timestamp()
    except ValueError:
        return None
