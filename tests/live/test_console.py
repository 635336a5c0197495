"""The view Live, in a real browser. It has its own twin, with markup in a rule, which the last test restarts."""

import json
import re

import pytest
from playwright.sync_api import expect

from learners.observations import ObservationModel
from learners.response.sensors import NodeSensor, Sensors
from tests.console.browsing import another_site, chromium, serving, tab
from tests.live.lab import eventually, running, topology_of
from twin import client
from twin.files import write_json
from twin.training import response
from twin.training.common import Request
from twin.training.stopping import train_exact

MARKUP = "<img src=x onerror=alert(1) class=foreign>"
TOPOLOGY = f"""
name: tiny
step: 0.5s
zones: {{internet: {{subnet: 10.41.0.0/24, external: true}}, dmz: {{subnet: 10.41.1.0/24}}}}
defaults: {{link: {{loss: 0%}}}}
nodes:
  attacker: {{role: attacker, zone: internet}}
  clients: {{role: clients, zone: internet, traffic: {{arrivals: 3/s, stay: 1s}}}}
  gateway: {{role: gateway, serves: [internet, dmz]}}
  web: {{zone: dmz, services: [http], vulnerabilities: [CVE-2014-6271]}}
campaign: {{pace: 10/s, moves: [{{do: scan}}, {{do: exploit, tries: 5}}]}}
responses: [isolate web]
ids:
  rules: ['alert tcp any any -> any 80 (msg:"{MARKUP}"; content:"own-rule"; classtype:string-detect; sid:1;)']
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The stopping strategy acts on the beacon of a compromised node alone, and the other can only recover."""
    (folder := tmp_path_factory.mktemp("console")).joinpath("tiny.yaml").write_text(TOPOLOGY)
    model = ObservationModel(format=1, quiet=[1, 0], intrusion=[0.5, 0.5], features={"class:trojan-activity": 1})
    write_json(folder / "stopping.json", train_exact(model, stops=1, p=0.0001, r_intrusion=-2, r_stop=0))
    write_json(folder / "sensors.json", Sensors(nodes={"web": NodeSensor.alarm(0.01, 0.01, 0.01, 0.01, 0.99)}))
    settings = {"model": str(folder / "sensors.json"), "rounds": "4", "grid": "9", "workers": "1"}
    settings |= dict.fromkeys(("isolate", "redirect", "shut_down"), "1000") | {"recover": "0.5"}
    write_json(folder / "response.json", response.train(Request(folder / "tiny.yaml", "dfsp", settings)).strategy)
    return folder


@pytest.fixture(scope="module")
def own(folder):
    with running(folder / "tiny.yaml") as lab:
        yield lab


@pytest.fixture(scope="module")
def console(own, folder):
    with serving(folder, own.name) as found:
        yield found


@pytest.fixture(scope="module")
def page(console):
    with chromium() as browser, tab(browser) as found:
        found.goto(console.url("/"))
        expect_phase(found, "watching")
        yield found


@pytest.fixture(scope="module")
def rival(own, page, tmp_path_factory):
    """A second console's page. Its 15 s of waiting for the clock pass during the other tests."""
    with serving(tmp_path_factory.mktemp("empty"), own.name) as console, tab(page.context.browser) as found:
        found.goto(console.url("/"))
        expect_phase(found, "waiting")
        yield found


def expect_phase(page, phase):
    expect(page.locator("#scene")).to_have_attribute("data-phase", phase)


def reset(page):
    page.click("button:text('Reset')")
    expect(page.locator("#in-force")).to_contain_text("no response")


def test_a_second_console_waits_for_the_clock(rival):
    expect(rival.locator(".notice")).to_contain_text("twin collect")
    expect(rival.locator("text=Start campaign")).to_be_disabled()


def test_an_alert_shows_with_its_step_and_as_text(own, console, page):
    own.run("attacker", "curl", "-sm", "9", f"http://{own.address('web')}/own-rule")
    closed = int(re.search(r'data-step="(\d*)"', console.get("/")[1])[1] or -1)
    row = page.locator("#alerts tr", has_text=MARKUP).first
    expect(row).to_contain_text("attacker → web")
    # One step may have ended and not yet closed.
    assert int(row.locator("td").first.text_content()) <= closed + 2
    assert not page.locator(".foreign").count()
    expect(page.locator("#served b")).to_have_text(re.compile(r"[1-9]\d*%"))
    expect(page.locator("#figure svg")).to_contain_text("served")


def test_a_response_by_hand_takes_effect_but_not_from_another_site(own, console, page):
    order = json.dumps({"do": "respond", "response": "isolate", "target": "web"})
    with another_site() as (address, _), tab(page.context.browser) as other:
        other.goto(address)
        send = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})"
        other.evaluate(send, [console.url("/order"), order])
    assert not own.twin.status().responses

    page.fill("[name=target]", "wbe")
    page.click("text=Apply")
    expect(page.locator("#trouble")).to_contain_text("'wbe'")
    page.click("[data-node=web]")
    page.click("text=Apply")
    expect(page.locator("[data-node=web]")).to_contain_text("isolated")
    assert own.who_answers("clients", own.address("web")) is None
    reset(page)


def test_a_strategy_advises_and_then_takes_control(own, page):
    page.select_option("#strategy", "stopping.json")
    expect(page.locator("#why")).to_contain_text("is below the threshold")
    page.click("text=Start campaign")
    expect(page.locator("[data-node=web]")).to_contain_text("compromised")
    expect(page.locator("#events")).to_contain_text("stopping.json would stop")
    assert not own.twin.status().responses
    page.click("text=Hand over control")
    expect(page.locator("#in-force")).to_contain_text("isolate web")
    expect(page.locator("#why")).to_contain_text("its last stop")
    assert own.who_answers("clients", own.address("web")) is None
    page.click("text=Stop campaign")
    reset(page)


def test_a_response_strategy_heals_a_server(own, page):
    page.select_option("#strategy", "response.json")
    expect(page.locator("#why")).to_contain_text("web")
    assert own.strike("exploit", "web")
    expect(page.locator("#truth")).to_contain_text("compromised")
    resets = page.locator("#events li", has_text="Reset").count()
    page.click("text=Hand over control")
    expect(page.locator("#why")).to_contain_text("In control")
    # The handover resets the twin, so only a later compromise is the strategy's to heal.
    expect(page.locator("#truth")).to_contain_text("quiet")
    expect(page.locator("#events li", has_text="Reset")).to_have_count(resets + 1)
    assert own.strike("exploit", "web")
    eventually(lambda: own.run("web", "pgrep", "-f", "twin.actors.implant", root=True).returncode == 1)
    expect(page.locator("#events")).to_contain_text("response.json: recover web")
    assert page.locator("#events li", has_text="Reset").count() == resets + 1
    page.select_option("#strategy", "")


def test_a_console_that_waited_in_vain_takes_the_clock_only_when_asked(page, rival):
    expect_phase(rival, "paused")
    expect(rival.locator(".notice")).to_contain_text("has the clock")
    page.click("text=Let go of the clock")
    expect_phase(page, "paused")
    rival.click("text=Take the clock")
    expect_phase(rival, "watching")
    page.click("text=Take the clock")
    expect_phase(page, "waiting")
    rival.click("text=Let go of the clock")
    expect_phase(page, "watching")


def test_the_clock_goes_to_others_when_nobody_watches_and_is_not_snatched(own, console, page):
    page.goto(console.url("/results", file="sensors.json"))
    with own.session() as session:
        page.click("nav >> text=Live")
        expect_phase(page, "waiting")
        assert not session.watch(False, 0).by_hand
    expect_phase(page, "watching")


def test_the_page_recovers_when_the_twin_restarts(own, folder, page):
    client.down(own.name)
    expect(page.locator(".empty")).to_contain_text("No twin to watch")
    own.twin = client.up(topology_of(folder / "tiny.yaml"), own.name)
    expect_phase(page, "watching")
    own.strike("exploit", "web")
    expect(page.locator("[data-node=web]")).to_contain_text("compromised")
