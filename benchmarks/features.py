"""What `python -m benchmarks` times, at the scale n of 1 or 10. Each row runs in the folder of its inputs."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import closing
from importlib import import_module
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import gymnasium
import numpy as np

from benchmarks import inputs, logs
from learners.stopping.problem import Problem
from twin import client
from twin.evaluation.common import Request as Evaluation
from twin.evaluation.replay import evaluate_on
from twin.identification.models import Options, fit_model
from twin.identification.sources import read_sources
from twin.logs.options import LogOptions
from twin.logs.summary import summarise
from twin.reports.fit import write_fit
from twin.streaming.source import find_source
from twin.streaming.steps import stream
from twin.topology.campaign import Move
from twin.topology.drawing import as_svg
from twin.topology.loading import load_topology
from twin.traces.collection import collect
from twin.traces.export import export
from twin.training import problem_module
from twin.training.common import Request
from twin.watching import session

# Each limit is a whole Python process that does no more than this, and collects no garbage.
LIMITS = {
    "typer": "import typer",
    "YAML": "import typer, pydantic, yaml; pydantic.create_model('A', a=int); yaml.safe_load(open('FILE'))",
    "lines": "import typer, polars; polars.scan_lines('FILE').select(polars.first().hash().max()).collect()",
    "JSON": "import typer, json; all(map(json.loads, open('FILE')))",
    "numba": "import typer, pydantic, numpy; pydantic.create_model('A', a=int); "
    "from learners.belief import posterior; posterior(0.1, 0.1, 0.5, 0.5)",
    "client": "import typer, docker, grpc",
}


class Row(NamedTuple):
    name: str
    size: str
    command: str = ""
    """The words after `twin`, or an address in the console. What it writes with -o is there for other rows."""
    call: Callable[[], object] | None = None
    limit: str = ""
    """A key of LIMITS, and its FILE."""
    reads: str = ""
    """The files of a row that has no command."""

    @property
    def is_page(self) -> bool:
        return self.command.startswith("/")


def files(n: int, seed: int) -> dict[str, Callable[[Path], object]]:
    def lines(make: Callable[[np.random.Generator], Iterable[str]]) -> Callable[[Path], object]:
        return lambda path: path.write_text("\n".join(make(np.random.default_rng(seed))) + "\n")

    def document(make: Callable[[np.random.Generator], object]) -> Callable[[Path], object]:
        return lines(lambda random: [json.dumps(make(random))])

    return {
        "network.yaml": document(lambda _: inputs.topology(20 * n)),
        "live.yaml": document(lambda _: inputs.topology(6 * n)),
        "model.json": document(lambda random: inputs.model(random, 20 * n)),
        "mtd.yaml": document(lambda random: inputs.mtd_model(random, *((3, 1), (6, 5))[n > 1])),
        "random.pomdp": lines(lambda random: inputs.pomdp(random, 500 * n)),
        "bursts.csv": lines(lambda random: inputs.bursts(random, 1000 * n)),
        "attacks.csv": lines(lambda _: inputs.attacks(1000 * n)),
        "run.jsonl": lines(lambda random: inputs.run(random, 2000 * n)),
        "mtd.jsonl": lines(lambda random: inputs.run(random, 2000 * n, "mtd")),
        "response.jsonl": lines(lambda random: inputs.run(random, 200, "response", "network.yaml")),
    } | {f"{name}.log": lambda path, name=name: logs.generate(name, 100_000 * n, path, seed) for name in logs.FORMATS}


def _sets(settings: dict[str, object]) -> str:
    return "".join(f" --set {key}={value}" for key, value in settings.items())


def _train(name: str, size: str, source: str, **settings: object) -> Row:
    problem, _, method = name.partition("-")
    trainer = problem_module(problem)
    request = Request(Path(source) if source else None, method or next(iter(trainer.OPTIONS)), settings)
    command = f"train {problem} {source} --method {request.method} -o {name}.json{_sets(settings)}"
    return Row(f"train-{name}", size, command, lambda: trainer.train(request), "numba")


def _evaluate(problem: str, others: str, episodes: int, on: str = "", report: bool = False) -> Row:
    strategies, page = [f"{problem}.json", *others.split()], Path("report.html") if report else None
    command = f"evaluate {' '.join(strategies)} --episodes {episodes}" + f" --report {page}" * report
    request = Evaluation(strategies, episodes=episodes, report=page)
    module, name = import_module(f"twin.evaluation.{problem}"), f"{'report' if report else 'evaluate'}-{problem}"
    return Row(name, f"{on}{episodes:,} episodes", command, lambda: module.evaluate(request), "numba")


def _compare(problem: str, source: str, method: str, seeds: int, **settings: object) -> Row:
    def call() -> object:
        study = import_module(f"twin.studies.{problem}").Study
        return study(Path(source) if source else None, [method], settings, range(seeds)).run()

    command = f"compare {source} --problem {problem} --method {method} --seeds {seeds}{_sets(settings)}"
    return Row(
        f"compare-{problem}",
        f"{20 * seeds} bins, " * source.endswith(".json") + f"{seeds} seed of `{method}`",
        command,
        call,
        "numba",
    )


def _identify(name: str, size: str, source: str, flags: str = "", options: Options | None = None, **reading) -> Row:
    def call() -> object:
        if name in ("response", "mtd"):
            return import_module(f"twin.{name}.identification").identify([Path(source)], Path("called.json"))
        chosen = options or Options()
        return fit_model(read_sources([Path(source)], None, LogOptions(**reading), chosen.observed), chosen)

    limit = f"{'JSON' if source.endswith('.jsonl') else 'lines'} {source}"
    return Row(f"identify-{name}", size, f"identify {source} {flags} -o {name}-fit.json", call, limit)


def _alerts(name: str, size: str) -> Row:
    log = Path(f"{name}.log")
    return Row(f"alerts-{name}", size, f"alerts {log}", lambda: summarise([log], LogOptions(), 10), f"lines {log}")


def _watch() -> None:
    request = session.Request(Path("stopping.json"), Path("eve.log"), LogOptions(), 1, None, True, None, False, None)
    session.watch(request, print)


def _environment(name: str, on: str, steps: int, count: int, **options: str) -> Row:
    def play() -> None:
        module = f"learners.{name.removesuffix('Defender').lower()}.env:twin/{name}-v0"
        env = gymnasium.make_vec(module, count, **options) if count > 1 else gymnasium.make(module, **options)
        env.reset(seed=0)
        idle = 0 * env.action_space.sample()
        for _ in range(steps):
            _, _, ended, cut, _ = env.step(idle)
            if count == 1 and (ended or cut):
                env.reset()

    label, size = f"env-{name.removesuffix('Defender').lower()}" + "-vector" * (count > 1), f"{steps:,} steps"
    size = f"{on} for {size}" if "Response" in name else f"{on}, {size}".lstrip(", ")
    return Row(label, size + f" for {count:,} at once" * (count > 1), call=play, reads=" ".join(options.values()))


def _replay() -> object:
    options = LogOptions(intrusions=Path("attacks.csv"))
    return evaluate_on(Evaluation(["stopping.json"]), [Path("bursts.csv")], None, options)


def _fit_report() -> None:
    fit = fit_model(read_sources([Path("run.jsonl")], None, LogOptions()), Options())
    write_fit(Path("report.html"), *fit, Problem(), 0)


def offline(n: int) -> list[Row]:
    """In a size, each number before "for" grows with n."""
    nodes, bins, steps, alerts = f"{20 * n} nodes", f"{20 * n} bins", f"{2000 * n:,} steps", f"{100_000 * n:,} alerts"
    network, run, labels = "network.yaml", [Path("run.jsonl")], "--intrusions attacks.csv"
    bursts, states, entries = f"{1000 * n:,} steps with bursts", f"{500 * n:,} states", f"{3 * n} phases times defences"
    rounds, episodes, tables = 100_000 * n, 5000 * n, [(kind, Path(f"steps.{kind}")) for kind in ("parquet", "csv")]
    watch, weighed = "watch stopping.json eve.log --once --step 1s", Options(features=["node", "class"])
    return [
        Row("help", "", "--help", limit="typer"),
        Row("validate", nodes, f"validate {network}", lambda: load_topology(network), f"YAML {network}"),
        Row("graph", nodes, f"graph {network} --svg", lambda: as_svg(load_topology(network)), f"YAML {network}"),
        *(_alerts(name, alerts) for name in ("eve", "snort3-json", "suricata-fast", "csv-dates")),
        Row("watch", f"{alerts} in {5000 * n:,} steps", watch, _watch, "lines eve.log"),
        *(
            Row(f"export-{kind}", steps, f"export run.jsonl -o {to}", lambda to=to: export(run, to), "JSON run.jsonl")
            for kind, to in tables
        ),
        _identify("run", steps, "run.jsonl"),
        _identify("features", steps, "run.jsonl", "--feature node --feature class", weighed),
        _identify("log", bursts, "bursts.csv", labels, intrusions=Path("attacks.csv")),
        _identify("response", f"{nodes} for 200 steps", "response.jsonl"),
        _identify("mtd", steps, "mtd.jsonl"),
        _train("stopping", bins, "model.json"),
        _train("stopping-spsa", f"{bins}, {60 * n} iterations", "model.json", iterations=60 * n),
        _train("game", bins, "model.json"),
        _train("game-tfp", f"{bins} for 5 rounds", "model.json", rounds=5),
        _train("response", f"{nodes} for 3 rounds", network, model="response-fit.json", rounds=3),
        _train("mtd", entries, "mtd.yaml"),
        _train("pomdp", f"{states} for a gap of 10", "random.pomdp", precision=10),
        _train("web", f"{rounds:,} rounds", "", rounds=rounds),
        _train("markov", f"{episodes:,} episodes", "env1", episodes=episodes),
        _evaluate("stopping", "any-alert timer", episodes, f"{bins}, "),
        _evaluate("game", "any-alert", episodes, f"{bins}, "),
        _evaluate("response", "", 200, f"{nodes} for "),
        _evaluate("mtd", "never always", episodes, f"{entries}, "),
        _evaluate("pomdp", "", 10_000, f"{states} for "),
        _evaluate("web", "never always", 20 * n),
        _evaluate("markov", "maximal", episodes),
        Row("evaluate-replay", bursts, f"evaluate stopping.json --replay bursts.csv {labels}", _replay, "numba"),
        _evaluate("stopping", "any-alert timer", episodes, f"{bins}, ", report=True),
        _evaluate("response", "", 20, f"{nodes} for ", report=True),
        Row("report-fit", steps, "identify run.jsonl -o reported.json --report report.html", _fit_report, "numba"),
        _compare("stopping", "model.json", "spsa", n, iterations=10),
        _compare("game", "model.json", "tfp", n, rounds=1),
        _compare("web", "", "cmabfas", n, rounds=10_000),
        _compare("markov", "env1", "bql", n, episodes=200),
        *(_environment("Stopping", bins, *shape, model="model.json") for shape in ((5000 * n, 1), (1000 * n, 1024))),
        *(_environment("GameDefender", bins, *shape, model="model.json") for shape in ((5000 * n, 1), (500 * n, 1024))),
        *(_environment("ResponseDefender", nodes, *shape, game="response.json") for shape in ((1000, 1), (100, 16))),
        *(_environment("MarkovDefender", "", *shape, game="env2") for shape in ((5000 * n, 1), (500 * n, 1024))),
        Row("console-examine-run", steps, "/examine?run=run.jsonl&first="),
        Row("console-examine-stopping", bins, "/examine?first=stopping.json&second=any-alert"),
        Row("console-examine-game", bins, "/examine?first=game.json"),
        Row("console-examine-response", nodes, "/examine?first=response.json"),
        Row("console-results-run", steps, "/results?file=mtd.jsonl"),
        Row("console-results-strategy", bins, "/results?file=game-tfp.json"),
        Row("console-report-game", bins, "/report?file=game.json"),
        Row("console-report-mtd", entries, "/report?file=mtd.json"),
        Row("console-report-pomdp", states, "/report?file=pomdp.json"),
        Row("console-report-web", f"a strategy of {rounds:,} rounds", "/report?file=web.json"),
        Row("console-report-markov", f"a strategy of {episodes:,} episodes", "/report?file=markov.json"),
    ]


def live(n: int) -> list[Row]:
    """In this order, in the twin that TWIN_NAME names."""

    def twin() -> client.Twin:
        return client.connect(os.environ["TWIN_NAME"])

    def collected() -> None:
        with TemporaryDirectory() as folder:
            collect(twin(), Path(folder, "run.jsonl"), 5, step_seconds=1)

    def streamed() -> None:
        with closing(stream(find_source(os.environ["TWIN_NAME"], None, None), 1, None, print)) as lines:
            list(islice(lines, 2))

    nodes, probe = f"{6 * n} nodes", Move(do="probe", target="zone0-server", tries=1)
    evaluate = "evaluate timer --model model.json --live --episodes 1 --step 1s --set p=1"
    return [
        Row("live-up", nodes, "up live.yaml"),
        Row("live-inspect", nodes, "inspect", lambda: twin().status(), "client"),
        Row("live-exec", nodes, "exec clients true", lambda: list(twin().run("clients", ["true"])), "client"),
        Row("live-attack", nodes, f"attack probe {probe.target} --tries 1", lambda: twin().strike(probe), "client"),
        Row("live-act", nodes, "act block-address attacker", lambda: twin().act("block-address clients"), "client"),
        Row("live-reset", nodes, "act reset", limit="client"),
        Row("live-collect", f"{nodes} for 5 steps of 1 s", "collect --steps 5 --step 1s -o live.jsonl", collected),
        Row("live-evaluate", f"{nodes} for 1 short episode", evaluate),
        Row("live-stream", f"{nodes} for its first 2 steps", "stream --steps 2 --step 1s", streamed),
        Row("console-live", nodes, "/?"),
        Row("live-down", nodes, "down"),
    ]
