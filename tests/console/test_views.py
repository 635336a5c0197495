"""Examine and Results, and the states of all three views without a twin, in a real browser."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.console.browsing import serving
from twin.console.records import keep


def number(page, selector):
    return float(page.inner_text(selector).split()[0])


def test_stepping_through_a_recorded_episode_shows_what_the_file_holds(console, page):
    rows = [json.loads(line) for line in (console.workspace / "run.jsonl").read_text().splitlines()[1:]]
    episode = next(row["episode"] for row in rows if row["compromised"])
    rows = [row for row in rows if row["episode"] == episode]
    page.goto(console.url("/results", file="run.jsonl"))
    expect(page.locator(".tiles")).to_contain_text("1,200")
    page.click("text=Step through it")
    page.wait_for_url("**/examine?*")  # Until its script has loaded, the page does not hear what is typed.
    page.fill("#episode", str(episode))
    expect(page.locator("#step")).to_have_attribute("max", str(len(rows) - 1))
    page.click("h2")
    last = next(step for step, row in enumerate(rows) if row["compromised"])
    for key, step in [*(("ArrowRight", step) for step in range(1, last + 1)), ("ArrowLeft", last - 1)]:
        page.keyboard.press(key)
        expect(page.locator("#now")).to_have_text(str(step))
        assert number(page, ".saw b") == rows[step]["alerts"]
        assert page.inner_text(".truth b") == ("intrusion" if rows[step]["intrusion"] else "quiet")
        marked = page.locator("[data-node]", has_text="compromised").all()
        assert sorted(node.get_attribute("data-node") for node in marked) == rows[step]["compromised"]
    page.reload()
    expect(page.locator("#now")).to_have_text(str(last - 1))


def test_a_stop_has_its_reason_and_two_strategies_meet_the_same_intrusion(console, page):
    threshold = json.loads((console.workspace / "strategy.json").read_text())["rule"]["switches"][2][0]
    page.goto(console.url("/examine", first="strategy.json", episode=2))
    page.click("text=Next action")
    expect(page.locator(".did b")).to_have_text("stop")
    assert number(page, ".believed b") >= threshold
    expect(page.locator(".why")).to_contain_text(f"has reached the threshold of {threshold:.3f}")
    page.select_option("#second", "timer")
    expect(page.locator(".card h2")).to_have_text(["strategy.json", "timer"])
    assert len(set(page.locator(".truth").all_inner_texts())) == 1
    page.locator(".axes").first.click(position={"x": 1, "y": 9})
    expect(page.locator("#now")).to_have_text("0")


def test_moving_a_threshold_gives_the_return_of_such_a_strategy(console, page, twin, tmp_path):
    strategy = json.loads((console.workspace / "strategy.json").read_text())
    page.goto(console.url("/examine", first="strategy.json"))
    trained = page.inner_text("#expected")
    assert number(page, "#expected") == pytest.approx(strategy["value"], abs=0.1)
    page.locator("[data-for=t3]").fill("0.05")
    expect(page.locator("#gain")).to_contain_text("from the move")
    strategy["rule"]["switches"][2] = [0.05]
    (tmp_path / "moved.json").write_text(json.dumps(strategy))
    mean = twin(f"evaluate {tmp_path}/moved.json --episodes 400000")["mean"]
    assert mean < strategy["value"] - 1
    assert number(page, "#expected") == pytest.approx(mean, abs=0.2)
    page.click("text=Undo the moves")
    expect(page.locator("#expected")).to_have_text(trained)


@pytest.mark.parametrize(("name", "slider"), [("game.json", "t3"), ("response.json", "t1")])
def test_moving_a_curve_lowers_the_guarantee(console, page, name, slider):
    page.goto(console.url("/examine", first=name, second="any-alert"))
    guarantee = number(page, "#guarantee")
    assert guarantee == pytest.approx(json.loads((console.workspace / name).read_text())["value"], abs=1e-3)
    page.fill(f"#{slider}", "0")
    expect(page.locator("#gain")).to_contain_text("from the move")
    assert number(page, "#guarantee") < guarantee - 0.01


def test_a_response_strategy_is_examined_server_by_server(console, page):
    page.goto(console.url("/examine", run="run.jsonl", first="response.json", episode=1, step=3))
    page.click(".servers [data-node=files]")
    expect(page.locator(".card h2")).to_have_text("response.json at files")
    assert page.inner_text(".believed b") == page.inner_text(".servers [data-node=files] td:nth-child(3)")


def test_results_have_reports_curves_and_live_beside_simulated(console, page, twin):
    simulated = twin("evaluate cem.json")
    del simulated["strategies"]
    path = console.workspace / "cem.json"
    keep(path, simulated)
    assert not path.with_suffix(".live.jsonl").exists()
    keep(path, simulated | {"live": True, "mean": 12.5, "ci95": [10, 15], "episodes": 7, "simulated": simulated})
    page.goto(console.url("/results"))
    page.click("aside >> text=cem.json")
    expect(page.locator("#trials tr.live")).to_contain_text("12.50 ± 2.50")
    expect(page.locator("#curve svg")).to_contain_text("simulated steps used")
    expect(page.locator(".report")).to_contain_text(f"{simulated['mean']:.2f} ±")
    path.write_text(path.read_text() + " ")
    page.reload()
    expect(page.locator("#trials")).to_contain_text("an earlier version of this file")
    expect(page.locator("#trials tr")).to_have_count(0)
    for name, text in [("model.json", "Held-out likelihood"), ("game.json", "guarantee"), ("sensors.json", "exploit")]:
        page.click(f"aside >> text='{name}'")
        expect(page.locator("article")).to_contain_text(text)


@pytest.mark.parametrize(("problem", "options"), [("mtd", ""), ("markov", "env1 --method bql --set episodes=200")])
def test_a_strategy_of_another_problem_has_results_but_no_episodes(console, page, twin, problem, options):
    name = f"{problem}.json"
    value = twin(f"train {problem} {options} -o {name}")["value"]
    page.goto(console.url("/results", file=name))
    expect(page.locator("article > .tiles")).to_contain_text(f"{value:.5g}")
    expect(page.locator(".report table").first).to_contain_text(name)
    page.goto(console.url("/examine", first=name))
    expect(page.locator(".notice")).to_contain_text(f"a strategy of the problem {problem}")


def test_empty_and_broken_workspaces_say_what_to_do(page, workspace, tmp_path):
    with serving(tmp_path) as console:
        page.goto(console.url("/"))
        expect(page.locator(".empty")).to_contain_text("No Docker engine answers")
        for view in ("Examine", "Results"):
            page.click(f"nav >> text={view}")
            expect(page.locator(".empty")).to_contain_text("twin demo")

        shutil.copy(workspace / "model.json", tmp_path)
        (tmp_path / "cut.json").write_text((workspace / "strategy.json").read_text()[:900])
        (tmp_path / "run.jsonl").write_text((workspace / "run.jsonl").read_text().replace('"level":6', '"level":-1'))
        for name, cause in [("cut.json", r"cut.json:1:\d+: not valid JSON"), ("model.json", r"run.jsonl:\d+: level")]:
            page.goto(console.url("/results", file=name))
            expect(page.locator(".notice")).to_contain_text(re.compile(cause))
        page.goto(console.url("/examine"))
        expect(page.locator(".notice")).to_contain_text(re.compile(r"run.jsonl:\d+: level"))
        page.goto(console.url("/"))
    expect(page.locator("#trouble")).to_contain_text("The console does not answer")
