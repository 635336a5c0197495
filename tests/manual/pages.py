"""The manual's pages and their fenced blocks."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import typer
from markdown_it import MarkdownIt

from twin.cli import app

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
VERBS = typer.main.get_command(app).commands
_NEEDS_A_TWIN = r"^twin (up|down|inspect|exec|act|attack|collect|stream)\b|--live|live_world\(|connect\(|grpc"
_NEEDS_MORE = r"^(make|docker|ssh|eval|pip|twin (demo|engine))\b|--(swarm|all|controller|bootstrap)\b"


@dataclass
class Block:
    language: str
    text: str
    name: str | None
    """The file that a reader saves it as, if the paragraph before it ends with one and a colon."""

    @property
    def live(self):
        return bool(re.search(_NEEDS_A_TWIN, self.text, re.MULTILINE))

    @property
    def only_parsed(self):
        """It needs other machines, or changes this one."""
        return self.language == "sh" and bool(re.search(_NEEDS_MORE, self.text, re.MULTILINE))

    @property
    def lines(self):
        return [line for line in self.text.replace("\\\n", " ").splitlines() if shlex.split(line, comments=True)]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(PAGES[page].read_text())


def inline(page, kind):
    return [child for token in tokens(page) for child in token.children or () if child.type == kind]


def blocks(page):
    found, paragraph = [], ""
    for token in tokens(page):
        assert token.type != "code_block" or "twin " not in token.content, f"{page}: fence it, so that it is tested"
        if token.type == "fence":
            name = re.search(r"`([\w-]+\.\w+)`:$", paragraph)
            found.append(Block(token.info, token.content, name and name[1]))
        if token.content:
            paragraph = token.content
    return found


def twin_commands(line):
    """The arguments of each `twin` in a line of shell, also behind `ssh` or inside `$(...)`."""
    for found in re.finditer(r"(?<![\w./-])twin ([^|;&>)#]*)", re.sub(r"(^|\s)#.*", "", line)):
        yield shlex.split(found[1])


def rows(page, heading):
    """The cells in the body of each table whose header starts with `heading`."""
    tables = re.findall(rf"^\| {re.escape(heading)} \|.*\n.*\n((?:\|.*\n)+)", PAGES[page].read_text(), re.MULTILINE)
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in "".join(tables).splitlines()]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)
