"""The blocks that need a twin. The walk-through starts its own, and the other pages share one `small`."""

import json
import re

import pytest

from tests.live.conftest import engine  # noqa: F401
from tests.live.lab import fresh_name, running
from tests.manual.pages import PAGES, blocks
from tests.manual.reader import follow
from twin import client
from twin.client import twin as connections

pytestmark = pytest.mark.live
# These take minutes, or a twin each. tests/live plays the same problems, and Spark.
ONLY_PARSED = ("results", "response", "mtd", "web")


def live(page):
    return [block for block in blocks(page) if block.live and not block.only_parsed]


def test_the_walk_through_leads_from_an_empty_folder_to_a_live_result(folder, monkeypatch):
    monkeypatch.setenv("TWIN_NAME", name := fresh_name())
    try:
        printed = follow(blocks("walkthrough"))
    finally:
        left = client.down(name)
    assert not left

    refused, exploited, pivoted = (text for line, text in printed.items() if line.startswith("twin attack"))
    assert "nothing worked" in refused and "nothing worked" not in exploited
    assert re.findall(r"\b\d+$", pivoted, re.MULTILINE) == ["22", "445"]
    result = json.loads((folder / "strategy.live.jsonl").read_text())["result"]
    played = [each["strategy"] for each in result["strategies"] if each["live"] and "simulated" in each]
    assert played == ["strategy.json", "any-alert", "timer"]
    assert all("<svg" in (folder / page).read_text() for page in ("shop.svg", "fit.html", "report.html"))


@pytest.fixture(scope="module")
def small():
    with running("small") as lab:
        yield lab


@pytest.mark.parametrize("page", [page for page in PAGES if page not in ("walkthrough", *ONLY_PARSED) and live(page)])
def test_a_page_can_be_followed_on_small(page, small, filled_folder, monkeypatch):
    # The reader has one twin. Whoever runs the tests may have others, which must not be touched.
    monkeypatch.setenv("TWIN_NAME", small.name)
    monkeypatch.setattr(connections, "choose", lambda name, known: small.name)
    if any("twin collect" in block.text for block in live(page)):
        (filled_folder / "run.jsonl").unlink()
    follow([block for block in blocks(page) if block.name] + live(page), r"^twin (up small|down)\b|--engine spark")
