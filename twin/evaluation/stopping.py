"""`twin evaluate` for the stopping problem: from the names that a user gives to a comparison and its files."""

from pathlib import Path

from learners.observations import ObservationModel
from learners.stopping.baselines import BASELINES
from learners.stopping.problem import Problem
from learners.stopping.strategy import Strategy
from twin.errors import InputError
from twin.evaluation.common import Evaluated, Request, load_agent
from twin.evaluation.comparison import USUAL_BASELINES, Contender, baselines, compare
from twin.evaluation.scores import CSV_HEADER, as_json, as_text, csv_rows
from twin.files import read_json, write_csv
from twin.training.common import apply_settings, read_strategy


def contenders_of(request: Request) -> tuple[list[Contender], ObservationModel, Problem]:
    """Who plays, and the model and problem of their world."""
    if request.attacker:
        raise InputError("--attacker needs a strategy of the game; here the intrusion starts by chance")
    names = list(dict.fromkeys(request.strategies))
    files = {name: _read(Path(name)) for name in names if name not in BASELINES and not _is_agent(name)}
    model, problem = setting(request, files)
    contenders = []
    for name in names:
        if strategy := files.get(name):
            contenders.append(Contender(name, strategy.rule, strategy.model, strategy.parameters))
        elif name in BASELINES:
            contenders += baselines([name], model, problem)
        else:
            contenders.append(Contender(name, load_agent(name), model, problem))
    return contenders, model, problem


def evaluate(request: Request) -> Evaluated:
    contenders, model, problem = contenders_of(request)
    names = [contender.name for contender in contenders]
    if request.report:
        contenders += baselines([name for name in USUAL_BASELINES if name not in names], model, problem)

    with request.worlds(model) as worlds:
        comparison = compare(
            contenders,
            model,
            problem,
            episodes=request.simulated_episodes,
            worlds=worlds,
            live_episodes=dict.fromkeys(names, request.live_episodes),
            seed=request.seed,
            progress=request.progress,
        )
    if request.csv:
        write_csv(request.csv, CSV_HEADER, csv_rows(comparison))
    if request.report:
        from twin.reports import write_report

        write_report(request.report, comparison)
    return Evaluated(as_json(comparison), as_text(comparison), comparison.interruption)


def _is_agent(name: str) -> bool:
    return ":" in name and not Path(name).exists()


def _read(path: Path) -> Strategy:
    if not path.exists():
        raise InputError(f"{path}: no such file, no module:callable, and none of the baselines {', '.join(BASELINES)}")
    strategy = read_strategy(path)
    if not isinstance(strategy, Strategy):
        raise InputError(f"{path}: not a strategy of the stopping problem, so it cannot be compared with one")
    return strategy


def setting(request: Request, files: dict[str, Strategy]) -> tuple[ObservationModel, Problem]:
    """The world of the first strategy file, changed by --model and --set."""
    first = next(iter(files.values()), None)
    model = read_json(request.model, ObservationModel) if request.model else first.model if first else None
    if model is None:
        raise InputError("baselines and agents need a model: name a strategy file beside them, or give --model")
    problem = apply_settings({**(first.parameters.model_dump() if first else {}), **request.settings}, Problem)
    for name, strategy in files.items():
        if strategy.parameters.stops != problem.stops:
            raise InputError(f"{name}: made for {strategy.parameters.stops} stops, but this run has {problem.stops}")
        if strategy.model.features != model.features:
            raise InputError(f"{name}: observes other features than this run's model, so evaluate it by itself")
    return model, problem
