"""Every block that needs no twin is run, and every other is at least parsed."""

import re

import pytest

from tests.manual.pages import PAGES, ROOT, VERBS, blocks, inline, twin_commands
from tests.manual.reader import follow


def offline(page):
    return [block for block in blocks(page) if not (block.live or block.only_parsed)]


@pytest.mark.parametrize("page", [page for page in PAGES if page != "results" and offline(page)])
def test_a_page_can_be_followed(page, filled_folder, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{filled_folder}/none")
    follow(offline(page))


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse_and_scripts_exist(page):
    for block in blocks(page):
        if block.language == "python":
            compile(block.text, page, "exec")
        for line in block.lines if block.language == "sh" else ():
            for verb, *arguments in twin_commands(line):
                VERBS[verb].make_context(verb, arguments)

    # A sentence may name a command in part, so only its verb and options are checked.
    for code in inline(page, "code_inline"):
        if mentioned := re.match(r"twin ([a-z]+)\b(.*?)( -- .*)?$", code.content):
            known = {"--help", *(option for parameter in VERBS[mentioned[1]].params for option in parameter.opts)}
            assert set(re.findall(r"--[\w-]+", mentioned[2])) <= known, code.content

    text = PAGES[page].read_text()
    for script in re.findall(r"\b(?:benchmarks|tests|examples|twin|learners)/[\w/]+\.py\b", text):
        assert (ROOT / script).is_file()
    for target in re.findall(r"(?:^|`)make (\w+)", text, re.MULTILINE):
        assert re.search(rf"^{target}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
